"""heddle.InferenceSession, beside the one that it stands in for."""

import pickle

import heddle
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def describe(session):
    return [(x.name, x.type, x.shape) for x in [*session.get_inputs(), *session.get_outputs()]]


def test_one_program_runs_on_either(digits_path, images):
    def program(ort):
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers = ort.get_available_providers()[-1:]
        session = ort.InferenceSession(digits_path, sess_options=options, providers=providers)
        return describe(session), session.get_providers(), session.run(None, {"image": images})

    ours, theirs = program(heddle), program(onnxruntime)
    assert ours[:2] == theirs[:2]
    assert type(ours[2]) is list
    assert_allclose(ours[2], theirs[2], rtol=1e-3, atol=1e-5)


def test_types_and_chosen_outputs(parse):
    model = parse("""g (seq(double[?]) xs, optional(string[1]) o) => (int64 n, bool has)
        { n = SequenceLength(xs) has = OptionalHasElement(o) }""").SerializeToString()
    session = heddle.InferenceSession(model, onnxruntime.SessionOptions())
    theirs = onnxruntime.InferenceSession(model)
    assert [x[:2] for x in describe(session)] == [x[:2] for x in describe(theirs)]
    assert session.run(["has", "n"], {"xs": [[1], [2]]}) == [False, 2]
    with pytest.raises(heddle.Error, match="'m'.*'n', 'has'"):
        session.run(["m"], {"xs": []})


def test_providers_that_are_absent_are_skipped(affine_proto, x):
    providers = ["TensorrtExecutionProvider", ("CUDAExecutionProvider", {"device_id": 99})]
    with pytest.warns(UserWarning) as caught:
        session = heddle.InferenceSession(affine_proto, providers=providers)
    assert [str(w.message).split()[0] for w in caught] == [providers[0], providers[1][0]]
    assert session.get_providers() == ["CPUExecutionProvider"]
    copy = pickle.loads(pickle.dumps(session))
    assert_array_equal(copy.run(["y"], {"x": x, "b": x[0]})[0], [[3, 8], [7, 14]])


def test_the_probe_for_devices_can_succeed():
    assert heddle._devices.is_usable("llvm")
