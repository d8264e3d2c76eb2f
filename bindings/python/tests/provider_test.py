"""Heddle as an execution provider of the stock onnxruntime package."""

import concurrent.futures
import subprocess
import sys
import warnings

import heddle.ort
import numpy as np
import onnx
import onnx.backend.test.case.node
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

NAME = heddle.ort.get_ep_name()


@pytest.fixture(scope="module", autouse=True)
def registered():
    onnxruntime.register_execution_provider_library(NAME, heddle.ort.get_library_path())
    yield
    onnxruntime.unregister_execution_provider_library(NAME)


def start(model, provider=NAME, **provider_options):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    providers = [(provider, provider_options)]
    return onnxruntime.InferenceSession(source, options, providers, enable_fallback=0)


def division(session):
    """The ops of each of Heddle's subgraphs, and those that are left."""
    taken, left = [], []
    for part in session.get_provider_graph_assignment_info():
        ops = sorted(node.op_type for node in part.get_nodes())
        taken.append(ops) if part.ep_name == NAME else left.extend(ops)
    return taken, sorted(left)


def check(model, *feeds):
    """Compares with ONNX Runtime alone, and returns the division."""
    ours, theirs = start(model), start(model, "CPUExecutionProvider")
    for feed in feeds:
        assert_same(ours.run(None, feed), theirs.run(None, feed), 1e-5, 1e-6)
    return division(ours)


def assert_same(actual, expected, rtol, atol):
    if isinstance(expected, onnx.TensorProto):
        expected = onnx.numpy_helper.to_array(expected)
    if isinstance(expected, list | tuple):
        for a, b in zip(actual, expected, strict=True):
            assert_same(a, b, rtol, atol)
    elif expected is None or isinstance(expected, dict):
        assert actual == expected
    elif np.asarray(expected).dtype.kind in "OSU":
        assert_array_equal(actual, expected)
    else:
        assert_allclose(actual, expected, rtol, atol, strict=True)


def with_opsets(graph):
    imports = '["" : 21, "com.microsoft" : 1, "ai.onnx.ml" : 3]'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: {imports}> {graph}")


def test_a_whole_model_at_any_size(digits_path, images):
    taken, left = check(digits_path, *({"image": images[:n]} for n in (1, 10, 3)))
    assert (len(taken), left) == (1, [])


def test_it_is_listed_as_a_device(digits_path, images, probabilities):
    [device] = [d for d in onnxruntime.get_ep_devices() if d.ep_name == NAME]
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices([device], {"threads": "2"})
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    [y] = onnxruntime.InferenceSession(digits_path, options).run(None, {"image": images})
    assert_allclose(y, probabilities, rtol=1e-3, atol=1e-5)


def test_an_op_that_heddle_lacks_is_left(x, capfd):
    model = with_opsets("""g (float[n,2] x) => (float[n,2] y) {
        a = Sin(x)  side = Cos(x)  b = com.microsoft.SampleOp(a)  c = Mul(b, side)  y = Add(c, a)
    }""")
    assert check(model, {"x": x}) == ([["Cos", "Sin"], ["Add", "Mul"]], ["SampleOp"])
    onnxruntime.set_default_logger_severity(1)
    start(model)
    onnxruntime.set_default_logger_severity(2)
    assert 'Heddle leaves node "SampleOp_b"' in capfd.readouterr().err


def test_a_node_that_heddle_refuses_is_left_alone(x):
    model = with_opsets("""g (float[1,2,4] x, int64[1,2] at, float[2,2] table) => (float[1,2,4] y) {
        a = com.microsoft.RotaryEmbedding(x, at, table, table)
        y = com.microsoft.RotaryEmbedding<is_packed_batching = 1>(a, at, table, table)
    }""")
    feed = {"x": np.tile(x, (1, 1, 2)), "at": np.array([[0, 1]]), "table": x}
    assert check(model, feed) == ([["RotaryEmbedding"]], ["RotaryEmbedding"])


def test_only_tensors_of_numbers_cross_the_border(x):
    model = with_opsets("""g (float[n,2] x, int64 i) => (string[?,2] text, seq(float[?,2]) rows) {
        inner = SplitToSequence(x)  row = SequenceAt(inner, i)  whole = Cast<to = 7>(row)
        text = Cast<to = 8>(whole)  rows = SequenceConstruct(row, x)
    }""")
    taken, left = check(model, {"x": x, "i": np.array(1)})
    assert taken == [["Cast", "SequenceAt", "SplitToSequence"]]
    assert left == ["Cast", "SequenceConstruct"]


def test_seeded_numbers_stay_onnxruntimes(x):
    model = with_opsets("""g (float[2,2] x) => (float[2,2] y)
        { noise = RandomUniformLike<seed = 1.0>(x)  y = Add(x, noise) }""")
    assert check(model, {"x": x}, {"x": x}) == ([["Add"]], ["RandomUniformLike"])


@pytest.mark.parametrize(("scale", "left"), [(2, []), (1.5, ["Resize"])])
def test_a_resize_that_would_differ_is_left(scale, left):
    model = with_opsets(f"""g (float[1,1,3,3] x) => (y) <float[4] s = {{1, 1, {scale}, {scale}}}> {{
        y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, , s) }}""")
    assert check(model, {"x": np.arange(9, dtype=np.float32).reshape(1, 1, 3, 3)})[1] == left


def test_external_initializers_replace_the_models(x):
    model = with_opsets("g (float[2,2] x) => (float[2,2] y) { y = Mul(x, w) }")
    weight = model.graph.initializer.add(name="w", dims=[2, 2], data_type=1, data_location=1)
    weight.external_data.add(key="location", value="nowhere")
    options, value = onnxruntime.SessionOptions(), onnxruntime.OrtValue.ortvalue_from_numpy(x)
    options.add_external_initializers(["w"], [value])
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, [NAME])
    assert_array_equal(session.run(None, {"x": x}), [x * x])


def test_a_node_that_is_left_and_then_inlined(x):
    model = with_opsets("""g (float[2,2] x) => (float[2,2] y)
        { a = Sigmoid(x)  coins = Bernoulli<seed = 1.0>(a)  y = Add(coins, a) }""")
    assert check(model, {"x": x})[1] == ["RandomUniformLike"]


def test_branches_read_outer_values_and_differ_in_rank(x):
    model = with_opsets("""g (float[2,2] x, bool flat) => (float[] y) <float[2] w = {5, 7}> {
        y = If(flat) <
            then_branch = a () => (float[] t) <int64[1] s = {4}> { t = Reshape(x, s) },
            else_branch = b () => (float[] e) { e = Mul(x, w) }>
    }""")
    feeds = ({"x": x, "flat": np.array(flat)} for flat in (True, False))
    assert check(model, *feeds) == ([["If"]], [])


def test_outputs_whose_shapes_only_a_run_tells(x):
    model = with_opsets("""g (float[n] a, float[n] b) => (float[?] sum, int64[1,?] at)
        { sum = Add(a, b)  at = NonZero(sum) }""")
    pairs = [(x[0], x[1]), (x[0, :1], x[1]), (x[0], -x[0]), (x[0, :0], x[0, :0])]
    assert check(model, *({"a": a, "b": b} for a, b in pairs)) == ([["Add", "NonZero"]], [])


def test_a_default_can_be_fed(x):
    model = with_opsets("""g (float[2,2] x, float[2] w) => (float[2,2] y)
        <float[2] w = {5, 7}> { y = Mul(x, w) }""")
    assert check(model, {"x": x}, {"x": x, "w": x[0]}, {"x": x}) == ([["Mul"]], [])


def test_one_buffer_is_bound_as_input_and_output(x):
    session = start(with_opsets("g (float[2,2] x) => (float[2,2] y) { y = MatMul(x, x) }"))
    expected, value = x @ x, onnxruntime.OrtValue.ortvalue_from_numpy(x)
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", value)
    binding.bind_ortvalue_output("y", value)
    session.run_with_iobinding(binding)
    assert_array_equal(x, expected)


def test_a_failed_run_names_the_node_and_leaves_the_session_usable(x):
    session = start(with_opsets("g (float[n] a, float[m] b) => (float[?] y) { y = Add(a, b) }"))
    with pytest.raises(Exception, match="Add_y"):
        session.run(None, {"a": x[0], "b": x.ravel()})
    assert_array_equal(session.run(None, {"a": x[0], "b": x[1]}), [[4, 6]])


def test_concurrent_runs(digits_path, images, probabilities):
    session = start(digits_path)
    sizes = list(range(1, 11)) * 40
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda n: session.run(None, {"image": images[:n]}), sizes)
    for n, [y] in zip(sizes, results, strict=True):
        assert_allclose(y, probabilities[:n], rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "cause"), [({"thread": "1"}, 'no option "thread"'), ({"threads": "x"}, "threads x")]
)
def test_a_wrong_option(digits_path, options, cause):
    with pytest.raises(Exception, match=cause):
        start(digits_path, **options)


def test_the_cache(digits_path, images, tmp_path, monkeypatch):
    def entries():
        return {path: path.stat().st_ino for path in tmp_path.rglob("*") if path.is_file()}

    monkeypatch.setenv("HEDDLE_CACHE", str(tmp_path))
    start(digits_path.read_bytes())
    assert not entries()
    start(digits_path)
    first = entries()
    session = start(digits_path)
    for n in (1, 5):
        session.run(None, {"image": images[:n]})
    assert entries() == first != {}


MEMORY = """
import ctypes, sys, heddle.ort, numpy as np, onnxruntime as ort

def resident():
    ctypes.CDLL(None).malloc_trim(0)
    return int(open("/proc/self/statm").read().split()[1]) * 4096

def start(path):
    session = ort.InferenceSession(path, providers=[heddle.ort.get_ep_name()], enable_fallback=0)
    x = np.ones((2, 4096), np.float32)
    assert (session.run(None, {"a": x, "b": x})[0] == 8192).all()
    return session, x

ort.register_execution_provider_library("heddle", heddle.ort.get_library_path())
first = start(sys.argv[1])
before = resident()
session, x = start(sys.argv[1])
print(resident() - before)
assert (session.run(None, {"a": x, "b": x[:1]})[0] == 8192).all()  # This needs another variant.
"""


def test_weights_are_held_once(tmp_path):
    model = with_opsets("""g (float[n,4096] a, float[n,4096] b) => (float[n,4096] y)
        { sum = Add(a, b)  y = MatMul(sum, w) }""")
    weight = np.ones((4096, 4096), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    onnx.save(model, tmp_path / "model.onnx")
    command = [sys.executable, "-c", MEMORY, tmp_path / "model.onnx"]
    assert 0.9 < int(subprocess.check_output(command)) / weight.nbytes < 1.3


def run_case(case, provider):
    session = start(case.model, provider)
    for inputs, outputs in case.data_sets:
        values = [
            onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in inputs
        ]
        feed = {
            port.name: np.asarray(value) if isinstance(value, np.generic) else value
            for port, value in zip(session.get_inputs(), values, strict=True)
        }
        assert_same(session.run(None, feed), outputs, case.rtol, case.atol)
    return session


def test_onnxs_node_cases_pass_wherever_onnxruntime_alone_does():
    with warnings.catch_warnings(action="ignore"):
        cases = onnx.backend.test.case.node.collect_testcases(None)
    failures, tried, shared = {}, 0, []
    for case in cases:
        try:
            run_case(case, "CPUExecutionProvider")
        except Exception:  # It has no base class of its own for its errors.
            continue
        tried += 1
        try:
            if division(run_case(case, NAME))[1]:
                shared.append(case.name)
        except Exception as error:
            failures[case.name] = str(error)
    print(f"{tried} cases, of which ONNX Runtime had a part in {len(shared)}: {shared}")
    assert not failures
    assert tried > 1000 and len(shared) < tried / 10
