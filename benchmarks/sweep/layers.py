"""Products and convolutions of all shapes, and a few blocks that are made of them."""

from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.case import Case, fixed, integers, normal, uniform, weights


def _products() -> Iterator[Case]:
    for a, b in (
        ("m1 1024", "1024 1024"),
        ("m4 1024", "1024 1024"),
        ("n1 t128 384", "384 384"),
        ("m2000 256", "256 1"),
        ("m2000 256", "256"),
        ("m2000 128", "128 3"),
        ("m10000 3", "3 3"),
        ("m4000 8", "8 64"),
        ("m1000 30", "30 17"),
    ):
        yield Case(f"MatMul {a} by weights {b}", "y = MatMul(a, b)", a=normal(a), b=weights(b))
    for a, b in (
        ("m256 k256", "k256 j256"),
        ("m1 1024", "1024 j1024"),
        ("m2 k512", "k512 j512"),
        ("m1024 k1024", "k1024 j1"),
        ("m1024 k512", "k512"),
        ("m16 k8192", "k8192 j16"),
        ("m512 1", "1 j512"),
        ("n1 12 t128 64", "n1 12 64 t128"),
        ("n1 12 m1 t512", "n1 12 t512 64"),
        ("n2000 4 4", "n2000 4 4"),
        ("n2000 3 3", "n2000 3 1"),
        ("n64 16 32", "n64 32 16"),
    ):
        yield Case(f"MatMul {a} by {b}", "y = MatMul(a, b)", a=normal(a), b=normal(b))
    nodes = "y = MatMul(a, b)"
    yield Case("MatMul weights first", nodes, a=weights("80 201"), b=normal("n1 201 t500"))
    for dtype in (np.float64, np.float16, np.int32):
        x, w = (integers(shape, -3, 4, dtype) for shape in ("m128 256", "256 128"))
        yield Case(f"MatMul {dtype.__name__}", nodes, a=x, b=fixed(w))
    nodes = "y = Gemm<transB=1>(a, b)"
    yield Case("A query by documents", nodes, a=normal("n1 1024"), b=normal("m1000 1024"))
    yield Case("Queries by documents", nodes, a=normal("n32 384"), b=normal("m1000 384"))
    yield Case("Gram matrix", "y = Gemm<transA=1>(a, a)", a=normal("m1000 128"))
    last = "l = Slice(x, b, e, a)"
    bounds = {"x": normal("n1 t16 512"), "b": [-1], "e": [2**62], "a": [1]}
    yield Case("Last position", f"{last} y = MatMul(l, w)", w=weights("512 4000"), **bounds)
    packed = {"w": fixed(integers("4000 16 16", 0, 256, np.uint8)), "s": weights("64000")}
    product = "y = com.microsoft.MatMulNBits<K=512, N=4000, bits=4, block_size=32>(l, w, s)"
    yield Case("Last position, 4-bit", f"{last} {product}", **packed, **bounds)
    yield Case("MatMulNBits", product, l=normal("n1 t8 512"), **packed)
    for rows in (1, 64):
        yield Case(
            f"MatMulInteger {rows}",
            "y = MatMulInteger(a, b, z)",
            a=integers(f"m{rows} 768", 0, 128, np.uint8),
            b=fixed(integers("768 768", -64, 64, np.int8)),
            z=np.uint8(64),
        )
    for equation, a, b in (
        ("bhid,bhjd->bhij", "n1 8 t128 32", "n1 8 t128 32"),
        ("bqc,bchw->bqhw", "n1 100 64", "n1 64 h32 w32"),
        ("bd,bd->b", "m1000 128", "m1000 128"),
        ("bi,bj->bij", "m64 48", "m64 48"),
        ("bhwc,hkc->bhwk", "n12 14 14 64", "14 14 64"),
    ):
        nodes = f'y = Einsum<equation="{equation}">(a, b)'
        yield Case(f"Einsum {equation}", nodes, a=normal(a), b=normal(b))
    yield Case("Det", "y = Det(x)", x=normal("m2000 3 3"))


def _convolutions() -> Iterator[Case]:
    same = "pads=[1,1,1,1]"
    for name, x, w, attributes in (
        ("3x3", "n1 64 h28 w28", "64 64 3 3", same),
        ("3x3, small", "n1 256 h7 w7", "256 256 3 3", same),
        ("3x3, stride 2", "n1 32 h56 w56", "64 32 3 3", f"{same}, strides=[2,2]"),
        ("1x1", "n1 96 h28 w28", "128 96 1 1", "group=1"),
        ("1x1 of a pixel", "n1 960 h1 w1", "240 960 1 1", "group=1"),
        ("stem", "n1 3 h112 w112", "32 3 7 7", "pads=[3,3,3,3], strides=[2,2]"),
        ("patches", "n1 3 h112 w112", "192 3 16 16", "strides=[16,16]"),
        ("to three channels", "n1 32 h64 w64", "3 32 3 3", same),
        ("to one channel", "n1 32 h64 w64", "1 32 1 1", "group=1"),
        ("of one channel", "n1 1 h128 w128", "1 1 5 5", "pads=[2,2,2,2]"),
        ("digits", "n16 1 28 28", "8 1 5 5", "group=1"),
        ("odd channels", "n1 17 h30 w30", "23 17 3 3", same),
        ("dilated", "n1 64 h28 w28", "32 64 3 3", "pads=[4,4,4,4], dilations=[4,4]"),
        ("1x7", "n1 64 h17 w17", "64 64 1 7", "pads=[0,3,0,3]"),
        ("depthwise", "n1 96 h56 w56", "96 1 3 3", f"{same}, group=96"),
        ("depthwise, stride 2", "n1 96 h56 w56", "96 1 3 3", f"{same}, group=96, strides=[2,2]"),
        ("depthwise 7x7", "n1 192 h14 w14", "192 1 7 7", "pads=[3,3,3,3], group=192"),
        ("blur", "n1 3 h128 w128", "3 1 5 5", "pads=[2,2,2,2], group=3"),
        ("32 groups", "n1 128 h28 w28", "128 4 3 3", f"{same}, group=32"),
        ("4 groups", "n1 96 h28 w28", "96 24 1 1", "group=4"),
        ("1-D", "n1 80 t500", "128 80 3", "pads=[1,1]"),
        ("1-D, dilated", "n1 32 t2000", "32 32 7", "pads=[9,9], dilations=[3]"),
        ("1-D, depthwise", "n1 256 t200", "256 1 31", "pads=[15,15], group=256"),
        ("1-D, 128 taps", "n1 768 t50", "768 48 128", "pads=[64,64], group=16"),
        ("1-D of a waveform", "n1 1 t16000", "64 1 10", "strides=[5]"),
        ("1-D as a transform", "n1 1 t16000", "258 1 256", "strides=[128]"),
        ("1-D to a waveform", "n1 32 t8000", "1 32 7", "pads=[3,3]"),
        ("3-D", "n1 16 d8 h16 w16", "16 16 3 3 3", "pads=[1,1,1,1,1,1]"),
    ):
        yield Case(f"Conv {name}", f"y = Conv<{attributes}>(x, w)", x=normal(x), w=weights(w))
    nodes = f"y = Conv<{same}>(x, w)"
    yield Case("Conv by an input", nodes, x=normal("n1 64 h28 w28"), w=normal("64 64 3 3"))
    for name, x, w, attributes in (
        ("2x2", "n1 64 h28 w28", "64 32 2 2", "strides=[2,2]"),
        ("4x4", "n1 64 h16 w16", "64 32 4 4", f"{same}, strides=[2,2]"),
        ("3x3", "n1 32 h28 w28", "32 16 3 3", f"{same}, strides=[2,2], output_padding=[1,1]"),
        ("depthwise", "n1 32 h28 w28", "32 1 4 4", f"{same}, strides=[2,2], group=32"),
        ("1-D", "n1 128 t100", "128 64 16", "pads=[4,4], strides=[8]"),
        ("1-D to a waveform", "n1 22 t2000", "22 1 20", "strides=[5]"),
    ):
        nodes = f"y = ConvTranspose<{attributes}>(x, w)"
        yield Case(f"ConvTranspose {name}", nodes, x=normal(x), w=weights(w))
    yield Case(
        "ConvInteger",
        f"y = ConvInteger<{same}>(x, w, z)",
        x=integers("n1 64 h28 w28", 0, 128, np.uint8),
        w=fixed(integers("64 64 3 3", 0, 64, np.uint8)),
        z=np.uint8(64),
    )


def _blocks() -> Iterator[Case]:
    for name, queries, keys, causal in (
        ("", 128, 128, 0),
        (", causal", 128, 128, 1),
        (", one query", 1, 512, 0),
    ):
        q, k = normal(f"n1 8 m{queries} 64"), normal(f"n1 8 t{keys} 64")
        yield Case(f"Attention{name}", f"y = Attention<is_causal={causal}>(q, k, v)", q=q, k=k, v=k)
    angles = normal("n1 t128 32")
    for interleaved in (0, 1):
        nodes = f"y = RotaryEmbedding<interleaved={interleaved}>(x, c, s)"
        x = normal("n1 12 t128 64")
        yield Case(f"RotaryEmbedding {interleaved}", nodes, x=x, c=angles, s=angles)
    yield Case(
        "A small perceptron",
        "h = Gemm(x, u) a = Relu(h) g = Gemm(a, v) b = Relu(g) o = Gemm(b, w) y = Softmax(o)",
        x=normal("m256 20"),
        u=weights("20 64"),
        v=weights("64 32"),
        w=weights("32 3"),
    )
    yield Case(
        "Squeeze and excite",
        """p = GlobalAveragePool(x) h = Conv(p, u) a = Relu(h) e = Conv(a, v) s = Sigmoid(e)
           y = Mul(x, s)""",
        x=normal("n1 240 h28 w28"),
        u=weights("60 240 1 1"),
        v=weights("240 60 1 1"),
    )
    yield Case(
        "A norm before a convolution",
        """m = ReduceMean(x, a) d = Sub(x, m) q = Mul(d, d) v = ReduceMean(q, a) r = Sqrt(v)
           i = Reciprocal(r) s = Mul(i, g) o = Mul(d, s) t = Transpose<perm=[0,2,1]>(o)
           c = Conv(t, w) y = ReduceMax(c, l)""",
        x=normal("n1 256 128"),
        a=[1],
        g=fixed(uniform("1 256 1", 1, 2)),
        w=weights("256 128 5"),
        l=[2],
    )
    yield Case(
        "Upsample, join and convolve",
        """u = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(x, , s)
           j = Concat<axis=1>(u, k) y = Conv(j, w)""",
        x=normal("n1 64 h20 w20"),
        k=normal("n1 64 i40 j40"),
        s=[1.0, 1, 2, 2],
        w=weights("64 128 1 1"),
    )
    yield Case(
        "Reflect and convolve",
        'p = Pad<mode="reflect">(x, b) y = Conv(p, w)',
        x=normal("n1 32 h40 w40"),
        b=[0, 0, 1, 1] * 2,
        w=weights("32 32 3 3"),
    )


def cases() -> Iterator[Case]:
    for family in (_products, _convolutions, _blocks):
        yield from family()
