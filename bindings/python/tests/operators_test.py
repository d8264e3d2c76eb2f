"""Single nodes beside ONNX Runtime, for the ops and forms that ONNX's own suites leave out."""

import heddle
import numpy as np
import onnxruntime
import pytest
from onnx import helper

MS, ML = "com.microsoft", "ai.onnx.ml"
RANDOM = np.random.default_rng(0)


def reals(*shape, dtype=np.float32):
    return RANDOM.uniform(-1, 1, shape).astype(dtype)


def codes(*shape, dtype=np.uint8, most=100):
    return RANDOM.integers(0, most, shape).astype(dtype)


def f32(values):
    return np.array(values, np.float32)


def i32(values):
    return np.array(values, np.int32)


def i64(values):
    return np.array(values, np.int64)


def texts(values):
    return np.array(values, object)


def declare(name, value):
    if isinstance(value, dict):
        key, element = next(iter(value.items()))
        kinds = {str: 8, int: 7, float: 1}
        values = helper.make_tensor_type_proto(kinds[type(element)], [])
        return helper.make_value_info(name, helper.make_map_type_proto(kinds[type(key)], values))
    dtype = helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_value_info(name, dtype, value.shape)


def case(op, *inputs, domain="", opset=21, outputs=1, **attributes):
    feed = {f"x{i}": x for i, x in enumerate(inputs) if x is not None}
    names = [f"x{i}" if x is not None else "" for i, x in enumerate(inputs)]
    results = [f"y{i}" for i in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, names, results, domain=domain, **attributes)],
        op,
        [declare(*item) for item in feed.items()],
        [helper.make_empty_tensor_value_info(name) for name in results],
    )
    opsets = [helper.make_opsetid(*x) for x in [("", opset), (MS, 1), (ML, 3)]]
    model = helper.make_model(graph, ir_version=10, opset_imports=opsets)
    return pytest.param(model.SerializeToString(), feed, id=op)


def attention(*rest, tokens=1, past=3, **attributes):
    """Four heads in two groups, for a batch of two."""
    caches = [reals(2, 2, past, 16), reals(2, 2, past, 16)] if past else [None, None]
    total = past + tokens
    inputs = [reals(2, tokens, 64), reals(2, tokens, 32), reals(2, tokens, 32), *caches]
    inputs += [i32([total - 1] * 2), i32(total), *rest]
    attributes |= {"num_heads": 4, "kv_num_heads": 2}
    return case("GroupQueryAttention", *inputs, domain=MS, outputs=3, **attributes)


def experts(op, *layers, **attributes):
    """Five tokens of 32 features each go to two of four experts."""
    return case(op, reals(5, 32), reals(5, 4), *layers, domain=MS, k=2, **attributes)


def quantised_layer(outputs, inputs, bits, blocks=()):
    weights = codes(4, outputs, inputs * bits // 8, most=256)
    return weights, (reals(4, outputs, *blocks) + 2) / 2 ** (bits + 3), reals(4, outputs)


def stump(**attributes):
    nodes = {"treeids": [0] * 3, "nodeids": [0, 1, 2], "featureids": [0] * 3, "values": [0.0] * 3}
    nodes |= {"modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "truenodeids": [1, 0, 0]}
    nodes |= {"falsenodeids": [2, 0, 0]}
    attributes |= {f"nodes_{name}": value for name, value in nodes.items()}
    return case("TreeEnsembleClassifier", f32([[-1], [1]]), domain=ML, outputs=2, **attributes)


IMAGE = reals(2, 3, 5, 6)
WITHDRAWN = [
    case("Affine", IMAGE, opset=8, alpha=2.0, beta=-1.0),
    case("Crop", IMAGE, opset=8, border=[1, 2, 3, 0]),
    case("Crop", IMAGE, opset=8, border=[1, 2, 0, 0], scale=[2, 3]),
    case("DynamicSlice", IMAGE, i64([1, -3]), i64([99, -1]), i64([1, 3]), opset=9),
    case("ImageScaler", IMAGE, opset=8, scale=0.5, bias=[1.0, 2.0, 3.0]),
    case("MeanVarianceNormalization", IMAGE, opset=8),
    case("MeanVarianceNormalization", IMAGE, opset=8, across_channels=1, normalize_variance=0),
    case("ParametricSoftplus", IMAGE, opset=8, alpha=2.0, beta=3.0),
    case("Scale", IMAGE, opset=8, scale=3.0),
    case("ScaledTanh", IMAGE, opset=8, alpha=2.0, beta=3.0),
    case("ThresholdedRelu", IMAGE, opset=8, alpha=0.25),
]

OPSET_28 = [
    case("BitShift", i32([-8, 5, -1, 3, -3]), i32([1, 2, 40, -1, -1]), opset=28, direction=way)
    for way in ["LEFT", "RIGHT"]
] + [
    case("Mod", f32([5.5, -5.5, 4, 1]), f32([-2, 2, -2, np.inf]), opset=28),
    case("SpaceToDepth", reals(1, 2, 4, 6), opset=28, blocksize=2, mode="CRD"),
]

ROWS = f32([[0.1, 0, 0.7], [0.9, 0.5, 0.2]])
DIAGONAL = np.eye(3).ravel().tolist()
CLASSICAL = [
    *(
        case("LinearRegressor", ROWS, domain=ML, targets=3, coefficients=DIAGONAL, post_transform=t)
        for t in ["LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"]
    ),
    *(
        case("LinearClassifier", f32([[-1], [0.25]]), domain=ML, outputs=2, post_transform=t, **a)
        for t in ["NONE", "LOGISTIC"]
        for a in [{"coefficients": [1.0], "intercepts": [0.0], "classlabels_strings": ["a", "b"]}]
    ),
    stump(
        class_treeids=[0, 0],
        class_nodeids=[1, 2],
        class_ids=[0, 0],
        class_weights=[0.25, 0.75],
        base_values=[-0.5],
        classlabels_int64s=[3, 4],
    ),
    case(
        "SVMRegressor",
        ROWS,
        domain=ML,
        coefficients=[1.0, 2, 3],
        rho=[0.5],
        kernel_params=[0.0] * 3,
    ),
    case("Imputer", ROWS, domain=ML, imputed_value_floats=[7.0], replaced_value_float=0.5),
    case(
        "Imputer",
        i64([[1, -1], [-1, 2]]),
        domain=ML,
        imputed_value_int64s=[8, 9],
        replaced_value_int64=-1,
    ),
    case("OneHotEncoder", f32([[2.5, 7], [0, 9]]), domain=ML, cats_int64s=[7, 2, 0]),
    case("FeatureVectorizer", ROWS, reals(2, 2, 2), domain=ML, inputdimensions=[2, 5]),
    case("ZipMap", ROWS, domain=ML, classlabels_strings=["z", "a", "m"]),
    case("ZipMap", ROWS[0], domain=ML, classlabels_int64s=[5, -1, 2]),
    case(
        "DictVectorizer",
        {"b": 2.0, "x": 9.0, "a": 1.0},
        domain=ML,
        string_vocabulary=["a", "c", "b"],
    ),
    *(
        case("CastMap", {3: 1.5, 1: -2.0}, domain=ML, cast_to=to, map_form=form, max_map=5)
        for to in ["TO_FLOAT", "TO_STRING", "TO_INT64"]
        for form in ["DENSE", "SPARSE"]
    ),
]

SENTENCES = texts([["Zoë's café;; a  bc", ""], ["x", "one,two three"]])
BOXES = f32([[0, 0, 1, 1], [0.1, 0.8, 0.7, 0.2], [-0.2, 0.3, 0.9, 1.3]])
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1, "activation_alpha": 1.7}
SWIGLU |= {"activation_beta": 1.0, "swiglu_limit": 1.5, "normalize_routing_weights": 1}
CONTRIB = [
    *(
        experts("MoE", reals(4, 16, 32), reals(4, 16), reals(4, 32, 16), reals(4, 32), **attributes)
        for attributes in [
            {"activation_type": "relu"},
            {"activation_type": "gelu"},
            {"activation_type": "silu", "normalize_routing_weights": 1},
        ]
    ),
    experts("MoE", reals(4, 32, 32), None, reals(4, 32, 16), None, **SWIGLU),
    *(
        experts(
            "QMoE",
            *quantised_layer(64, 32, bits, blocks),
            *quantised_layer(32, 32, bits, blocks),
            expert_weight_bits=bits,
            block_size=16 * len(blocks),
            **SWIGLU,
        )
        for bits in [4, 8]
        for blocks in [(), (2,)]
    ),
    *(
        case("Tokenizer", SENTENCES, domain=MS, pad_value="#", **a)
        for a in [
            {"mark": 0, "mincharnum": 1, "separators": [" ", ";", ","]},
            {"mark": 1, "mincharnum": 2, "separators": ["[ ;,]+"]},
            {"mark": 1, "mincharnum": 1, "separators": [""]},
            {"mark": 0, "mincharnum": 1, "tokenexp": "."},
            {"mark": 0, "mincharnum": 2, "tokenexp": r"\b[a-zA-Z]+|é"},
        ]
    ),
    *(
        case("MurmurHash3", x, domain=MS, seed=7, positive=positive)
        for x in [SENTENCES, i32([-1, 5]), i64([-1, 1 << 40]), f32([0.5]), np.array([0.5])]
        for positive in [0, 1]
    ),
    case("CDist", reals(4, 3), reals(5, 3), domain=MS, metric="euclidean"),
    case(
        "ConvTransposeWithDynamicPads",
        IMAGE,
        reals(3, 2, 3, 3),
        i64([1, 0, 2, 1]),
        reals(2),
        domain=MS,
        strides=[2, 2],
    ),
    *(
        case(
            "CropAndResize",
            IMAGE,
            BOXES,
            i32([1, 0, 1]),
            i32(size),
            domain=MS,
            mode=mode,
            extrapolation_value=9.0,
        )
        for size, mode in [([3, 4], "bilinear"), ([1, 4], "nearest")]
    ),
    case("ExpandDims", IMAGE, i32(-2), domain=MS),
    case("GatherND", IMAGE, i32([[1, 2], [0, 1]]), domain=MS),
    case("GridSample", IMAGE, reals(2, 4, 4, 2), domain=MS, padding_mode="border"),
    case("Inverse", reals(2, 4, 4) + 2 * np.eye(4, dtype=np.float32)[::-1], domain=MS),
    *(
        case(
            "MatMulBnb4",
            reals(2, 24),
            codes(60, most=256),
            reals(8),
            domain=MS,
            K=24,
            N=5,
            block_size=16,
            quant_type=kind,
        )
        for kind in [0, 1]
    ),
    case(
        "MatMulNBits",
        reals(2, 32),
        codes(3, 2, 8, most=256),
        reals(3, 2),
        None,
        codes(32, dtype=np.int32, most=2),
        domain=MS,
        K=32,
        N=3,
        block_size=16,
    ),
    case(
        "MatMulInteger16",
        codes(2, 3, dtype=np.int16, most=9999),
        codes(3, 4, dtype=np.int16),
        domain=MS,
    ),
    case(
        "NGramRepeatBlock",
        i64([[1, 2, 3, 1, 2], [0, 0, 0, 4, 0]]),
        reals(2, 5),
        domain=MS,
        ngram_size=2,
    ),
    case(
        "NhwcMaxPool",
        codes(1, 5, 6, 3),
        domain=MS,
        kernel_shape=[2, 3],
        strides=[2, 2],
        pads=[1, 0, 0, 1],
    ),
    case("Pad", ROWS, i64([0, 1, 1, 2]), f32([5]), domain=MS),
    case(
        "QLinearConv",
        *(codes(1, 5, 6, 3), f32(0.5), codes(), codes(4, 3, 2, 2), f32(0.25), codes()),
        *(f32(32), codes(), codes(4, dtype=np.int32)),
        domain=MS,
        channels_last=1,
    ),
    case("Range", i32(2), i32(7), domain=MS),
    case("TransposeMatMul", reals(3, 2), reals(3, 4), domain=MS, transA=1, alpha=2.0),
    case("Trilu", IMAGE, i64(1), domain=MS, upper=0),
    case("UnfoldTensor", IMAGE, domain=MS, dim=2, size=2, step=2),
    case("Unique", f32([2, 1, 1, 3, 4, 3]), domain=MS, outputs=3),
    *(attention(local_window_size=size) for size in [0, 1, 2]),
    attention(tokens=4, past=0, local_window_size=0),
    attention(tokens=4, past=0, causal=0),
    attention(smooth_softmax=1),
    attention(None, None, None, reals(2, 1, 1, 4), reals(4)),
    attention(reals(9, 8), reals(9, 8), i64([[7], [2]]), do_rotary=1),
]


def assert_same(ours, theirs):
    if isinstance(theirs, list):
        assert [list(row) for row in ours] == [list(row) for row in theirs]
        assert ours == [pytest.approx(row) for row in theirs]
    elif theirs.dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, strict=True)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize(("model", "feed"), [*WITHDRAWN, *OPSET_28, *CLASSICAL, *CONTRIB])
def test_agrees_with_onnxruntime(model, feed):
    theirs = onnxruntime.InferenceSession(model).run(None, feed)
    ours = heddle.InferenceSession(model).run(None, feed)
    for pair in zip(ours, theirs, strict=True):
        assert_same(*pair)


# ONNX Runtime's Python package takes no map of texts, and it has no kernel for SwiGLU.
@pytest.mark.parametrize(
    ("node", "expected"),
    [
        (case("DictVectorizer", {4: "d"}, domain=ML, int64_vocabulary=[3, 4]), texts([["", "d"]])),
        (case("CastMap", {2: "7", 0: "8"}, domain=ML, cast_to="TO_INT64"), i64([[8, 7]])),
        (
            case("CastMap", {2: "7.5"}, domain=ML, map_form="SPARSE", max_map=4),
            f32([[0, 0, 7.5, 0]]),
        ),
        (case("SwiGLU", ROWS, -ROWS, opset=28, alpha=2.0), -ROWS * ROWS / (1 + np.exp(-2 * ROWS))),
    ],
)
def test_agrees_with_the_standard(node, expected):
    model, feed = node.values
    assert_same(heddle.InferenceSession(model).run(None, feed)[0], expected)


def test_an_unknown_category_can_be_an_error():
    model, feed = case("OneHotEncoder", texts(["b"]), domain=ML, cats_strings=["a"], zeros=0).values
    with pytest.raises(heddle.Error, match="OneHotEncoder_y0.*none of the categories"):
        heddle.InferenceSession(model).run(None, feed)
