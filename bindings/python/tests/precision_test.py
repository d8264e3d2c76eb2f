"""Rounding to bytes: `precision="int8"`, and MatMulNBits with an `accuracy_level` of 4."""

import subprocess
import sys

import heddle
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def deviation(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.fixture(scope="module")
def outliers(parse):
    """One feature is 64 times the others, and the node `first` gives it little weight."""
    model = parse("g (float[n,64] x) => (float[n,16] y) { h = MatMul(x, v) y = MatMul(h, w) }")
    x, v, w = normal(40, 64), normal(64, 32, seed=1), normal(32, 16, seed=2)
    x[:, 0] *= 64
    v[0] /= 64
    model.graph.node[0].name, model.graph.node[1].name = "first", "second"
    model.graph.initializer.extend(map(numpy_helper.from_array, (v, w), "vw"))
    return model, x, x @ v @ w


def test_a_row_does_not_depend_on_its_batch(outliers):
    model, x, _ = outliers
    quantised = heddle.compile(model, precision="int8")
    np.testing.assert_allclose(quantised(x[3:4]), quantised(x)[3:4], rtol=1e-6)


def test_calibration_or_an_exemption_saves_a_layer_with_outliers(outliers):
    model, x, y = outliers

    def harm(**options):
        return deviation(heddle.compile(model, precision="int8", **options)(x[20:]), y[20:])

    assert harm() > 0.1
    assert 1e-3 < harm(keep_float="fi*") < 0.02
    assert 1e-3 < harm(calibration=[[x[:10]], [x[10:20]]]) < harm() / 4
    with pytest.raises(heddle.Error, match='no node\'s name matches "third"'):
        harm(keep_float="third")


@pytest.mark.parametrize("calibrated", [False, True])
def test_convolutions(digits_path, images, probabilities, calibrated):
    calibration = digits_path.parent if calibrated else None
    model = heddle.compile(digits_path, precision="int8", calibration=calibration)
    assert 0 < deviation(model(images), probabilities) < 0.01


def test_check_names_the_layer_to_blame(outliers, tmp_path):
    model, x, y = outliers
    onnx.save(model, tmp_path / "model.onnx")
    (data := tmp_path / "test_data_set_0").mkdir()
    onnx.save_tensor(numpy_helper.from_array(x), data / "input_0.pb")
    onnx.save_tensor(numpy_helper.from_array(y), data / "output_0.pb")

    def check(*options):
        words = [sys.executable, "-m", "heddle", "check", tmp_path, "--precision", "int8", *options]
        return subprocess.run(words, capture_output=True, text=True)

    failure = check()
    assert failure.returncode == 1 and 'these nodes give the most: "first"' in failure.stdout
    assert check("--keep-float", "first").stdout.startswith(f"PASS {tmp_path}: it deviates by 0.0")
    assert check("--deviation", "2").returncode == 0


@pytest.mark.parametrize("zeros", [None, "packed", "floats"])
@pytest.mark.parametrize(("bits", "block"), [(4, 32), (4, 16), (8, 32), (8, 128)])
def test_activations_in_blocks_of_bytes(bits, block, zeros):
    random = np.random.default_rng(0)
    columns, blocks = 45, 256 // block
    codes = random.integers(2**bits, size=(columns, blocks, block), dtype=np.uint8)
    points = random.integers(2**bits, size=(columns, blocks), dtype=np.uint8)
    scales = (normal(columns, blocks) / 2**bits).astype(np.float16).astype(np.float32)

    def packed(x):
        return x if bits == 8 else x[..., 0::2] | x[..., 1::2] << 4

    weights = {"codes": packed(codes), "scales": scales}
    if zeros is None:
        points = np.full_like(points, 2 ** (bits - 1))
    else:
        weights["points"] = packed(points) if zeros == "packed" else points.astype(np.float32)
    sizes = {"K": 256, "N": columns, "bits": bits, "block_size": block, "accuracy_level": 4}
    graph = helper.make_graph(
        [helper.make_node("MatMulNBits", ["x", *weights], ["y"], domain="com.microsoft", **sizes)],
        "g",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["b", "n", 256])],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = heddle.compile(helper.make_model(graph, opset_imports=opsets))

    w = ((codes - points[..., None].astype(float)) * scales[..., None]).reshape(columns, -1)
    for batch, tokens in [(1, 1), (2, 1), (1, 3), (1, 5), (3, 37), (1, 0)]:
        x = normal(batch, tokens, blocks, block)
        peaks = abs(x).max(-1, keepdims=True)
        rounded = (np.rint(x * (127 / peaks)) * peaks / 127).reshape(batch, tokens, 256)
        np.testing.assert_allclose(model(x.reshape(rounded.shape)), rounded @ w.T, atol=1e-4)
