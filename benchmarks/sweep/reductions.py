"""Reductions, normalisations, pooling, scans and selections."""

from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.case import Case, Input, fixed, flags, integers, normal, uniform, weights

_IMAGE = normal("n1 64 h56 w56")
_TOKENS = normal("n1 t128 768")
_MATRIX = normal("m256 k512")


def _reductions() -> Iterator[Case]:
    layouts = {
        "rows": (_MATRIX, [1]),
        "columns": (_MATRIX, [0]),
        "all": (_MATRIX, [0, 1]),
        "short rows": (normal("m30000 4"), [1]),
        "few columns": (normal("m30000 4"), [0]),
        "pixels": (_IMAGE, [2, 3]),
        "channels": (_IMAGE, [1]),
        "around channels": (normal("n8 64 h14 w14"), [0, 2, 3]),
    }
    for op in ("ReduceSum", "ReduceMax"):
        for name, (x, axes) in layouts.items():
            yield Case(f"{op} {name}", f"y = {op}(x, a)", x=x, a=axes)
    for kind in ("Mean", "Min", "L1", "L2", "SumSquare", "LogSumExp"):
        yield Case(f"Reduce{kind}", f"y = Reduce{kind}(x, a)", x=normal("256 512"), a=[1])
    yield Case("ReduceProd", "y = ReduceProd(x, a)", x=uniform("256 512", 0.99, 1.01), a=[1])
    for dtype in (np.int32, np.int64, np.float64):
        x = uniform("256 512", 0, 100, dtype)
        for op in ("ReduceSum", "ReduceMax"):
            yield Case(f"{op} {dtype.__name__}", f"y = {op}(x, a)", x=x, a=[1])
    for name, shape, axis in (
        ("logits", "n1 50000", 1),
        ("rows", "m256 1000", 1),
        ("short rows", "m20000 5", 1),
        ("channels", "n1 21 h128 w128", 1),
    ):
        for op in ("ArgMax", "Softmax"):
            yield Case(f"{op} {name}", f"y = {op}<axis={axis}>(x)", x=normal(shape))
    yield Case("Softmax scores", "y = Softmax(x)", x=normal("n1 12 t100 t100"))
    yield Case("Softmax f64", "y = Softmax(x)", x=normal("64 1000", np.float64))
    yield Case("LogSoftmax", "y = LogSoftmax(x)", x=normal("m64 1000"))
    yield Case("Hardmax", "y = Hardmax(x)", x=normal("m64 1000"))
    labelled = {"x": normal("m128 1000"), "l": integers("m128", 0, 1000)}
    for op in ("SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss"):
        yield Case(op, f"y = {op}(x, l)", **labelled)
    distances = "d = Sub(a, b) y = ReduceSumSquare<keepdims=0>(d, k)"
    yield Case("Distances", distances, a=normal("m128 1 32"), b=normal("1 j128 32"), k=[2])
    pool = "w = Mul(x, m) s = ReduceSum(w, a) c = ReduceSum(m, a) y = Div(s, c)"
    yield Case("Masked mean", pool, x=normal("n4 t64 384"), m=uniform("n4 t64 1", 0, 1), a=[1])


def _normalisations() -> Iterator[Case]:
    for width, x in ((768, _TOKENS), (16, normal("n1 t4096 16"))):
        affine = {"g": weights(str(width)), "b": weights(str(width))}
        yield Case(f"LayerNormalization {width}", "y = LayerNormalization(x, g, b)", x=x, **affine)
    yield Case("RMSNormalization", "y = RMSNormalization(x, g)", x=_TOKENS, g=weights("768"))
    affine = {"g": weights("64"), "b": weights("64")}
    yield Case("InstanceNormalization", "y = InstanceNormalization(x, g, b)", x=_IMAGE, **affine)
    nodes = "y = GroupNormalization<num_groups=8>(x, g, b)"
    yield Case("GroupNormalization", nodes, x=_IMAGE, **affine)
    moments = {"m": weights("64"), "v": fixed(uniform("64", 1, 2))}
    nodes = "y = BatchNormalization(x, g, b, m, v)"
    yield Case("BatchNormalization", nodes, x=_IMAGE, **affine, **moments)
    yield Case("LpNormalization", "y = LpNormalization(x)", x=_MATRIX)
    yield Case("MeanVarianceNormalization", "y = MeanVarianceNormalization(x)", x=_IMAGE)
    yield Case("LRN", "y = LRN<size=5>(x)", x=normal("n1 64 h28 w28"))


def _pooling() -> Iterator[Case]:
    windows = {
        "2x2": ("kernel_shape=[2,2], strides=[2,2]", _IMAGE),
        "3x3, stride 2": ("kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]", _IMAGE),
        "3x3": ("kernel_shape=[3,3], pads=[1,1,1,1]", _IMAGE),
        "3x3, rounded up": ("kernel_shape=[3,3], strides=[2,2], ceil_mode=1", _IMAGE),
        "5x5": ("kernel_shape=[5,5], pads=[2,2,2,2]", normal("n1 128 h20 w20")),
        "13x13": ("kernel_shape=[13,13], pads=[6,6,6,6]", normal("n1 128 h13 w13")),
        "one channel": ("kernel_shape=[9,9], pads=[4,4,4,4]", normal("n1 1 h120 w160")),
        "1-D": ("kernel_shape=[4], strides=[4]", normal("n1 64 t2000")),
        "3-D": ("kernel_shape=[2,2,2], strides=[2,2,2]", normal("n1 16 d16 h28 w28")),
    }
    for op in ("MaxPool", "AveragePool"):
        for name, (attributes, x) in windows.items():
            yield Case(f"{op} {name}", f"y = {op}<{attributes}>(x)", x=x)
    halve = windows["2x2"][0]
    yield Case("MaxPool with indices", f"y, yi = MaxPool<{halve}>(x)", x=_IMAGE)
    yield Case("MaxUnpool", f"p, i = MaxPool<{halve}>(x) y = MaxUnpool<{halve}>(p, i)", x=_IMAGE)
    yield Case("LpPool", f"y = LpPool<{halve}>(x)", x=_IMAGE)
    for op in ("GlobalAveragePool", "GlobalMaxPool"):
        yield Case(op, f"y = {op}(x)", x=normal("n1 2048 h7 w7"))


def _boxes(random: np.random.Generator, size: list[int]) -> np.ndarray:
    corners = 500 * random.random([*size[:-1], 2], np.float32)
    return np.concatenate(
        [corners, corners + 20 + 80 * random.random(corners.shape, np.float32)], -1
    )


def _selections() -> Iterator[Case]:
    for name, x, axis in (
        ("rows", _MATRIX, 1),
        ("columns", _MATRIX, 0),
        ("a vector", normal("t100000"), 0),
        ("phases", normal("n1 t10000 9"), 1),
        ("positions", integers("n8 t512", 0, 2), 1),
    ):
        yield Case(f"CumSum {name}", "y = CumSum(x, a)", x=x, a=axis)
    yield Case("CumSum backwards", "y = CumSum<reverse=1, exclusive=1>(x, a)", x=_MATRIX, a=1)
    for name, shape, axis, count in (
        ("logits", "n1 50000", 1, 50),
        ("rows", "m128 1000", 1, 5),
        ("one", "m128 1000", 1, 1),
        ("experts", "m4096 8", 1, 2),
        ("proposals", "n1 k20000", 1, 1000),
        ("all", "m8 2000", 1, 2000),
        ("columns", "m500 k128", 0, 10),
    ):
        yield Case(f"TopK {name}", f"y, yi = TopK<axis={axis}>(x, k)", x=normal(shape), k=[count])
    for name, share in (("sparse", 0.01), ("dense", 0.5)):
        yield Case(f"NonZero {name}", "y = NonZero(x)", x=flags("m256 k256", share))
        nodes = "y = Compress(x, c)"
        yield Case(f"Compress {name}", nodes, x=normal("m65536"), c=flags("m65536", share))
    yield Case("NonZero of floats", "y = NonZero(x)", x=integers("m65536", 0, 2, np.float32))
    yield Case(
        "Compress rows", "y = Compress<axis=0>(x, c)", x=normal("m2000 64"), c=flags("m2000")
    )
    keep = "c = Greater(s, t) z = NonZero(c) i = Transpose(z) y = GatherND(x, i)"
    yield Case("Keep boxes", keep, x=normal("m20000 4"), s=normal("m20000"), t=1.0)
    yield Case("Unique", "y, yi, yj, yc = Unique(x)", x=integers("m10000", 0, 1000))
    yield Case(
        "NonMaxSuppression",
        "y = NonMaxSuppression(b, s, k, i, t)",
        b=Input("1 m2000 4", _boxes),
        s=uniform("1 4 m2000", 0, 1),
        k=[100],
        i=[0.5],
        t=[0.3],
    )


def cases() -> Iterator[Case]:
    for family in (_reductions, _normalisations, _pooling, _selections):
        yield from family()
