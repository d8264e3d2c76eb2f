"""heddle.InferenceSession, beside the one that it stands in for."""

import pickle
import queue
import subprocess
import sys

import heddle
import numpy as np
import onnx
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


@pytest.mark.parametrize("ort", [heddle, onnxruntime])
class TestEither:
    """What holds of ONNX Runtime holds of its stand-in."""

    @pytest.fixture
    def session(self, ort, affine_proto):
        return ort.InferenceSession(affine_proto.SerializeToString())

    def test_what_programs_ask_first(self, ort, session):
        ort.disable_telemetry_events()
        assert ort.get_device() == "CPU"
        assert ort.SessionOptions().enable_cpu_mem_arena
        session.set_providers(["CPUExecutionProvider"])
        assert session.get_provider_options() == {"CPUExecutionProvider": {}}

    def test_metadata(self, ort, affine_proto, session, tmp_path):
        model = onnx.ModelProto.FromString(affine_proto.SerializeToString())
        model.producer_name, model.domain, model.doc_string, model.graph.doc_string = "pdDg"
        model.model_version = -300
        onnx.helper.set_model_props(model, {"character": "a\n\u00e9" * 100, "empty": ""})
        onnx.save(model, tmp_path / "model.onnx")
        meta = ort.InferenceSession(tmp_path / "model.onnx").get_modelmeta()
        assert (meta.producer_name, meta.domain, meta.description) == ("p", "d", "D")
        assert (meta.graph_name, meta.graph_description, meta.version) == ("affine", "g", -300)
        assert meta.custom_metadata_map == {"character": "a\n\u00e9" * 100, "empty": ""}
        assert session.get_modelmeta().version == 2**63 - 1

    def test_a_dimension_can_be_fixed(self, ort, affine_proto):
        options = ort.SessionOptions()
        options.add_free_dimension_override_by_name("n", 5)
        options.add_free_dimension_override_by_name("another model's", 1)
        session = ort.InferenceSession(affine_proto.SerializeToString(), options)
        assert session.get_inputs()[0].shape == [5, 2]

    def test_values(self, ort, session, x):
        value = ort.OrtValue.ortvalue_from_numpy(x)
        assert (value.shape(), value.data_type()) == ([2, 2], "tensor(float)")
        assert (value.element_type(), value.tensor_size_in_bytes()) == (1, 16)
        assert (value.data_ptr(), value.device_name()) == (x.ctypes.data, "cpu")
        b = ort.OrtValue.ortvalue_from_shape_and_type([2], onnx.TensorProto.FLOAT)
        b.update_inplace(x[0])
        [y] = session.run_with_ort_values(None, {"x": value, "b": b})
        assert y.is_tensor() and y.has_value() and not y.is_tensor_sequence()
        assert_array_equal(y.numpy(), [[3, 8], [7, 14]])
        assert_array_equal(session.run(None, {"x": y, "b": x[0]}), [[[7, 26], [15, 44]]])

    def test_binding(self, ort, session, x):
        binding, y = session.io_binding(), np.zeros_like(x)
        binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
        binding.bind_cpu_input("b", np.zeros(2, np.float32))
        binding.bind_output("y")
        session.run_with_iobinding(binding)
        assert_array_equal(binding.copy_outputs_to_cpu(), [[[2, 6], [6, 12]]])

        x += 1
        binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
        session.run_with_iobinding(binding)
        assert_array_equal(y, [[4, 9], [8, 15]])
        assert binding.get_outputs()[0].data_ptr() == y.ctypes.data

        binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(y[:1]))
        with pytest.raises(RuntimeError):
            session.run_with_iobinding(binding)
        binding.clear_binding_outputs()
        with pytest.raises(RuntimeError, match="output"):
            session.run_with_iobinding(binding)

    def test_run_options(self, ort, session, x):
        options = ort.RunOptions()
        options.add_run_config_entry("key", "value")
        assert options.get_run_config_entry("key") == "value"
        assert session.run(None, {"x": x, "b": x[0]}, options)[0][0, 0] == 3
        options.terminate = True
        with pytest.raises(ort.capi.onnxruntime_pybind11_state.Fail, match="terminate"):
            session.run(None, {"x": x, "b": x[0]}, options)


def test_run_async(affine_proto, x):
    session, results = heddle.InferenceSession(affine_proto), queue.Queue()
    session.run_async(None, {"x": x, "b": x[0]}, lambda *given: results.put(given), "mine")
    outputs, *rest = results.get(timeout=60)
    assert (outputs[0].tolist(), rest) == ([[3, 8], [7, 14]], ["mine", ""])
    session.run_async(None, {"x": x}, lambda *given: results.put(given), None)
    assert '"b"' in results.get(timeout=60)[2]


def test_a_gpus_address_is_never_read_as_the_hosts(affine_proto):
    binding = heddle.InferenceSession(affine_proto).io_binding()
    with pytest.raises(heddle.Error, match='not "cuda".*DLPack'):
        binding.bind_input("x", "cuda", 0, np.float32, [2, 2], 4096)


def test_the_module_can_be_swapped():
    program = """
import sys, heddle
sys.modules["onnxruntime"] = heddle
from onnxruntime import InferenceSession
from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile
try:
    InferenceSession("missing.onnx")
except NoSuchFile as error:
    print(error)
"""
    assert b"missing.onnx" in subprocess.check_output([sys.executable, "-c", program])
