"""These tests run against an installed wheel. tests/consumers/wheel.sh installs one."""

from pathlib import Path

import heddle
import numpy as np
import onnx
import pytest

DIGITS = Path(__file__).parents[3] / "examples/digits"


@pytest.fixture(scope="session", autouse=True)
def no_compile_cache():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEDDLE_CACHE", "off")
        yield


@pytest.fixture(scope="session")
def parse():
    """Makes a model from a graph in ONNX's text syntax."""
    header = '<ir_version: 10, opset_import: ["" : 21]>'
    return lambda graph: onnx.parser.parse_model(header + graph)


@pytest.fixture(scope="session")
def digits_path():
    return DIGITS / "model.onnx"


@pytest.fixture(scope="session")
def digits(digits_path):
    return heddle.compile(digits_path)


@pytest.fixture(scope="session")
def images():
    """One of each digit, in order."""
    return onnx.numpy_helper.to_array(onnx.load_tensor(DIGITS / "test_data_set_0/input_0.pb"))


@pytest.fixture(scope="session")
def probabilities():
    return onnx.numpy_helper.to_array(onnx.load_tensor(DIGITS / "test_data_set_0/output_0.pb"))


@pytest.fixture(scope="session")
def affine_proto(parse):
    return parse("""affine (float[n,2] x, float[2] b) => (float[n,2] y)
        <float[2] scale = {2, 3}> { t = Mul(x, scale) y = Add(t, b) }""")


@pytest.fixture(scope="session")
def affine(affine_proto):
    return heddle.compile(affine_proto, replaceable="scale")


@pytest.fixture
def x():
    return np.array([[1, 2], [3, 4]], np.float32)
