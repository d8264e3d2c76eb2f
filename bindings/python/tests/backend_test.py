"""The parts of `onnx.backend` that ONNX's runner leaves out."""

import heddle
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import helper


def test_inputs_and_outputs_by_name(affine_proto, x):
    rep = heddle.backend.prepare(affine_proto, "CPU", dim={"n": 2})
    outputs = rep.run({"b": x[0], "x": x})
    assert outputs["y"] is outputs[0]
    assert_array_equal(outputs.y, [[3, 8], [7, 14]])
    with pytest.raises(heddle.Error, match='"x"'):
        rep.run([x[:1], x[0]])


def test_run_model(parse, x):
    model = parse("g (float[2,2] x) => (float[2,2] y) { y = Neg(x) }")
    assert_array_equal(heddle.backend.run_model(model, x), [-x])
    assert not heddle.backend.supports_device("TPU")
    with pytest.raises(heddle.Error, match="TPU"):
        heddle.backend.run_model(model, x, "TPU")


def test_run_node(x):
    clip = helper.make_node("Clip", ["x", "", "high"], ["y"])
    assert_array_equal(heddle.backend.run_node(clip, [x, np.float32(2)]), [[[1, 2], [2, 2]]])
    old_clip = helper.make_node("Clip", ["x"], ["y"], max=1.0)
    assert_array_equal(heddle.backend.run_node(old_clip, [x], opset_version=6), [np.ones((2, 2))])
