"""Ops that move elements: views, padding, indexing and resampling."""

from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.case import Case, Input, fixed, integers, normal, uniform, weights

_IMAGE = normal("n1 64 h56 w56")
_TOKENS = normal("n1 t128 768")
_END = 2**62


def _views() -> Iterator[Case]:
    for shape, order in (
        ("m512 k512", [1, 0]),
        ("n1 64 h56 w56", [0, 2, 3, 1]),
        ("n1 h56 w56 64", [0, 3, 1, 2]),
        ("n1 3 h224 w224", [0, 2, 3, 1]),
        ("n1 h224 w224 3", [0, 3, 1, 2]),
        ("n1 t128 12 64", [0, 2, 1, 3]),
        ("n1 t128 12 64", [0, 2, 3, 1]),
        ("n1 84 k8400", [0, 2, 1]),
        ("n1 h8 7 w8 7 96", [0, 1, 3, 2, 4, 5]),
        ("m50000 2", [1, 0]),
    ):
        yield Case(
            f"Transpose {shape} by {order}", f"y = Transpose<perm={order}>(x)", x=normal(shape)
        )
    for dtype in (np.uint8, np.float64):
        x = uniform("m512 k512", 0, 100, dtype)
        yield Case(f"Transpose {dtype.__name__}", "y = Transpose(x)", x=x)
    for name, (x, start, end, axes, step) in {
        "channels": (_IMAGE, [16], [48], [1], [1]),
        "a crop": (_IMAGE, [4, 4], [-4, -4], [2, 3], [1, 1]),
        "every other pixel": (_IMAGE, [0, 0], [_END, _END], [2, 3], [2, 2]),
        "backwards": (_TOKENS, [-1], [-_END], [2], [-1]),
        "channels backwards": (normal("n1 h224 w224 3"), [-1], [-_END], [3], [-1]),
        "one column": (normal("m20000 6"), [4], [5], [1], [1]),
    }.items():
        yield Case(f"Slice {name}", "y = Slice(x, b, e, a, s)", x=x, b=start, e=end, a=axes, s=step)
    corners = {"p": [0, 0], "q": [1, 0], "r": [0, 1], "t": [1, 1]}
    slices = " ".join(f"c{name} = Slice(x, {name}, e, a, s)" for name in corners)
    for name, shape, axes, axis in (
        ("Focus", "n1 3 h320 w320", [2, 3], 1),
        ("Merge patches", "n1 h56 w56 96", [1, 2], 3),
    ):
        nodes = f"{slices} y = Concat<axis={axis}>(cp, cq, cr, ct)"
        yield Case(name, nodes, x=normal(shape), e=[_END] * 2, a=axes, s=[2, 2], **corners)
    for name, shape, axis in (
        ("channels", "n1 64 h40 w40", 1),
        ("tokens", "n1 12 t128 64", 2),
        ("features", "n1 t128 256", 2),
        ("columns", "m10000 1", 1),
        ("boxes", "m10000 2", 1),
    ):
        three = dict.fromkeys("abc", normal(shape))
        yield Case(f"Concat {name}", f"y = Concat<axis={axis}>(a, b, c)", **three)
    for name, shape, axis in (
        ("channels", "n1 96 h40 w40", 1),
        ("features", "n1 t128 2304", 2),
        ("columns", "m20000 3", 1),
    ):
        nodes = f"y1, y2, y3 = Split<axis={axis}, num_outputs=3>(x)"
        yield Case(f"Split {name}", nodes, x=normal(shape))
    yield Case("Tile rows", "y = Tile(x, r)", x=normal("m64 k256"), r=[8, 1])
    yield Case("Tile columns", "y = Tile(x, r)", x=normal("m1024 k10"), r=[1, 12])
    yield Case("Tile an image", "y = Tile(x, r)", x=normal("n1 16 h28 w28"), r=[1, 2, 2, 2])
    yield Case("Expand rows", "y = Expand(x, s)", x=normal("1 k768"), s=[128, 1])
    yield Case("Expand columns", "y = Expand(x, s)", x=normal("m512 1"), s=[1, 256])
    yield Case("Expand heads", "y = Expand(x, s)", x=normal("1 4 1 t256 64"), s=[1, 1, 4, 1, 1])
    yield Case("Reshape", "y = Reshape(x, s)", x=_TOKENS, s=[-1, 12, 64])
    for mode in ("DCR", "CRD"):
        nodes = f'y = DepthToSpace<blocksize=2, mode="{mode}">(x)'
        yield Case(f"DepthToSpace {mode}", nodes, x=_IMAGE)
    nodes = 'y = DepthToSpace<blocksize=3, mode="CRD">(x)'
    yield Case("DepthToSpace by 3", nodes, x=normal("n1 9 h112 w112"))
    yield Case("SpaceToDepth", "y = SpaceToDepth<blocksize=2>(x)", x=_IMAGE)
    shuffle = "g = Reshape(x, s) t = Transpose<perm=[0,2,1,3]>(g) f = Shape(x) y = Reshape(t, f)"
    yield Case("Shuffle channels", shuffle, x=_IMAGE, s=[0, 2, 32, -1])
    roll = "l = Slice(x, k, e, a) r = Slice(x, z, k, a) y = Concat<axis=3>(l, r)"
    yield Case("Roll", roll, x=_IMAGE, k=[3], e=[_END], a=[3], z=[0])
    yield Case("Trilu", "y = Trilu(x)", x=normal("t512 t512"))
    yield Case("EyeLike", "y = EyeLike(x)", x=normal("t512 t512"))
    yield Case("ConstantOfShape", "s = Shape(x) y = ConstantOfShape(s)", x=_TOKENS)
    yield Case("Range", "y = Range(a, b, c)", a=0, b=integers("", 50000, 50001), c=1)
    yield Case("CenterCropPad", "y = CenterCropPad<axes=[2,3]>(x, s)", x=_IMAGE, s=[48, 64])


def _padding() -> Iterator[Case]:
    for mode in ("constant", "reflect", "edge", "wrap"):
        nodes = f'y = Pad<mode="{mode}">(x, p)'
        yield Case(f"Pad {mode}", nodes, x=_IMAGE, p=[0, 0, 3, 3] * 2)
    nodes = 'y = Pad<mode="reflect">(x, p)'
    yield Case("Pad a signal", nodes, x=normal("n1 1 t160000"), p=[0, 0, 200] * 2)
    yield Case("Pad channels last", "y = Pad(x, p)", x=normal("n1 h224 w224 3"), p=[0, 3, 3, 0] * 2)


def _distinct(shape: str, count: int) -> Input:
    """Indices that differ along the first axis."""
    return Input(shape, lambda random, size: random.permutation(count)[: size[0]].reshape(size))


def _indexing() -> Iterator[Case]:
    gather = "y = Gather<axis={}>(x, i)".format
    yield Case("Embedding", gather(0), x=weights("8000 384"), i=integers("n1 t256", 0, 8000))
    yield Case("Narrow embedding", gather(0), x=weights("8000 4"), i=integers("m20000", 0, 8000))
    yield Case("Gather scalars", gather(0), x=normal("k8000"), i=integers("m50000", 0, 8000))
    yield Case("Gather columns", gather(1), x=normal("m256 k512"), i=integers("j128", 0, 512))
    yield Case("Gather channels", gather(1), x=_IMAGE, i=fixed(integers("32", 0, 64)))
    yield Case("Gather one column", gather(1), x=normal("m20000 4"), i=2)
    for axis in (0, 1):
        nodes = f"y = GatherElements<axis={axis}>(x, i)"
        indices = integers("m256 k256", 0, 256)
        yield Case(f"GatherElements {axis}", nodes, x=normal("m256 k256"), i=indices)
    for name, shape in (("rows", "128 128 32"), ("scalars", "128 128")):
        indices = integers("m4000 2", 0, 128)
        yield Case(f"GatherND {name}", "y = GatherND(x, i)", x=normal(shape), i=indices)
    rows = {"x": normal("k2000 128"), "i": _distinct("m500 1", 2000), "u": normal("m500 128")}
    yield Case("ScatterND rows", "y = ScatterND(x, i, u)", **rows)
    scalars = {"x": normal("k50000"), "i": _distinct("m10000 1", 50000), "u": normal("m10000")}
    yield Case("ScatterND scalars", "y = ScatterND(x, i, u)", **scalars)
    for axis, reduction in ((0, "add"), (1, "add"), (1, "max")):
        yield Case(
            f"ScatterElements {reduction} {axis}",
            f'y = ScatterElements<axis={axis}, reduction="{reduction}">(x, i, u)',
            x=normal("m256 k256"),
            i=integers("m256 k256", 0, 256),
            u=normal("m256 k256"),
        )
    yield Case("OneHot", "y = OneHot(i, d, v)", i=integers("m1000", 0, 100), d=100, v=[0.0, 1.0])
    nodes = "y = ReverseSequence(x, l)"
    yield Case("ReverseSequence", nodes, x=normal("t64 n8 256"), l=integers("n8", 1, 65))
    nodes = "y = Col2Im(x, s, k)"
    yield Case("Col2Im", nodes, x=normal("n1 144 900"), s=[32, 32], k=[3, 3])


def _resampling() -> Iterator[Case]:
    maps = normal("n1 128 h40 w40")
    photo = normal("n1 3 h480 w640")
    floor = 'coordinate_transformation_mode="asymmetric", nearest_mode="floor"'
    corners = 'mode="linear", coordinate_transformation_mode="align_corners"'
    for name, attributes, x, scale in (
        ("nearest 2x", floor, maps, 2.0),
        ("nearest 2x, half pixel", 'mode="nearest"', maps, 2.0),
        ("nearest 4x", floor, normal("n1 32 h32 w32"), 4.0),
        ("nearest 1.5x", floor, maps, 1.5),
        ("nearest down", floor, photo, 0.5),
        ("linear 2x", 'mode="linear"', maps, 2.0),
        ("linear 8x", 'mode="linear"', normal("n1 8 h32 w32"), 8.0),
        ("linear 2x, corners", corners, maps, 2.0),
        ("cubic 2x", 'mode="cubic"', normal("n1 16 h40 w40"), 2.0),
    ):
        nodes = f"y = Resize<{attributes}>(x, , s)"
        yield Case(f"Resize {name}", nodes, x=x, s=[1, 1, scale, scale])
    for name, attributes in (("linear", ""), ("antialiased", ", antialias=1")):
        nodes = f'y = Resize<mode="linear"{attributes}>(x, , , s)'
        yield Case(f"Resize a photo, {name}", nodes, x=photo, s=[1, 3, 224, 224])
    nodes = 'y = Resize<mode="linear">(x, , s)'
    yield Case("Resize channels last", nodes, x=normal("n1 h40 w40 64"), s=[1.0, 2, 2, 1])
    for mode in ("nearest", "linear"):
        nodes = f'y = Resize<mode="{mode}">(x, , s)'
        yield Case(f"Resize a signal, {mode}", nodes, x=normal("n1 8 t200"), s=[1.0, 1, 128])
    grid = uniform("n1 j40 k40 2", -1, 1)
    for mode in ("linear", "nearest"):
        nodes = f'y = GridSample<mode="{mode}">(x, g)'
        yield Case(f"GridSample {mode}", nodes, x=normal("n1 32 h40 w40"), g=grid)
    yield Case("AffineGrid", "y = AffineGrid(t, s)", t=normal("2 2 3"), s=[2, 1, 128, 128])
    yield Case(
        "RoiAlign",
        "y = RoiAlign<output_height=7, output_width=7, sampling_ratio=2>(x, b, i)",
        x=normal("1 64 h50 w50"),
        b=Input("m50 4", lambda random, size: np.sort(50 * random.random(size, np.float32))),
        i=integers("m50", 0, 1),
    )


def cases() -> Iterator[Case]:
    for family in (_views, _padding, _indexing, _resampling):
        yield from family()
