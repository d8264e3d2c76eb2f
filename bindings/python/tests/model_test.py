"""Compiling, calling, saving and pickling."""

import concurrent.futures
import gc
import itertools
import json
import multiprocessing
import operator
import pickle
import platform
import signal
import sys
import threading

import heddle
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def test_a_model_takes_any_batch(digits, images, probabilities):
    for count in (10, 1, 0):
        assert_allclose(digits(images[:count]), probabilities[:count], rtol=1e-3, atol=1e-5)


def test_ports(affine):
    assert affine.inputs == (
        heddle.Port(name="x", dtype="float32", shape=("n", 2)),
        heddle.Port(name="b", dtype="float32", shape=(2,)),
    )
    assert affine.weights == (heddle.Port(name="scale", dtype="float32", shape=(2,)),)
    assert repr(affine) == "<heddle.Model (x: float32[n, 2], b: float32[2]) -> (y: float32[n, 2])>"


def test_inputs_go_by_position_or_name(affine, x):
    for y in (affine(x, [1, 0]), affine(x, b=[1, 0]), affine(b=[1, 0], x=x)):
        assert_array_equal(y, [[3, 6], [7, 12]])


def test_a_weight_is_replaced_for_one_call(affine, x):
    assert_array_equal(affine(x, [0, 0], scale=[10, 100]), [[10, 200], [30, 400]])
    assert_array_equal(affine(x, [0, 0]), [[2, 6], [6, 12]])
    assert_array_equal(affine(x, [0, 0], scale=[1, 1]), x)


@pytest.mark.parametrize(
    ("count", "named", "cause"),
    [
        (1, {}, '"b": it is missing'),
        (3, {}, r"got 3 inputs: the model takes \(x: float32\[n, 2\], b"),
        (1, {"x": 0}, '"x" twice'),
        (1, {"bias": 0}, '"bias" is neither'),
        (1, {"b": np.zeros(2)}, '"b".*f64'),
        (1, {"b": [1, 2, 3]}, r'"b".*\[3\]'),
        (1, {"b": np.zeros(2, np.complex64)}, '"b".*complex64'),
        (1, {"b": np.zeros(2, ">f4")}, '"b".*>f4'),
        (1, {"b": ["1", "2"]}, '"b".*float32'),
        (1, {"b": [1, None]}, '"b".*float32'),
        (1, {"b": [0, 0], "scale": [1]}, '"scale"'),
    ],
)
def test_a_wrong_call_names_its_cause_and_does_no_harm(affine, x, count, named, cause):
    with pytest.raises(heddle.Error, match=cause):
        affine(*[x] * count, **named)
    assert_array_equal(affine(x, [0, 0]), [[2, 6], [6, 12]])


def test_a_failed_run_names_its_node(parse):
    proto = parse("g (float[2] x, int64 i) => (float y) { y = Gather(x, i) }")
    proto.graph.node[0].name = "lookup"
    model = heddle.compile(proto)
    with pytest.raises(heddle.Error, match="lookup"):
        model([5, 6], 2)
    assert model([5, 6], 1) == 6


def test_wrong_models_and_options(digits_path, tmp_path):
    with pytest.raises(heddle.Error, match="absent.onnx"):
        heddle.compile(tmp_path / "absent.onnx")
    with pytest.raises(heddle.Error, match=r"\\xff"):
        heddle.load(tmp_path / "\udcff")
    with pytest.raises(heddle.Error, match="ONNX"):
        heddle.compile(b"not a model")
    with pytest.raises(heddle.Error, match="abacus"):
        heddle.compile(digits_path, target="abacus")
    with pytest.raises(ValueError, match="null"):
        heddle.compile(f"{digits_path}\0.old")
    with pytest.raises(TypeError, match="not int"):
        heddle.compile(3)


def test_fixed_dimensions(affine_proto):
    assert heddle.compile(affine_proto.SerializeToString(), dim={"n": 5}).outputs[0].shape == (5, 2)


def test_a_range_leaves_a_dimension_free(affine_proto):
    assert heddle.compile(affine_proto, dim={"n": (1, 512)}).outputs[0].shape == ("n", 2)
    with pytest.raises(heddle.Error, match=r"--dim n=9\.\.1"):
        heddle.compile(affine_proto, dim={"n": (9, 1)})


def test_gradients(affine_proto, x):
    model = heddle.compile(affine_proto, wrt=["x", "scale"])
    y, x_grad, scale_grad = model(x, [0, 0], y_grad=np.ones_like(x), scale=[5, 7])
    assert_array_equal(y, [[5, 14], [15, 28]])
    assert_array_equal(x_grad, [[5, 7], [5, 7]])
    assert_array_equal(scale_grad, [4, 6])


def test_placement_is_explained_with_no_device_present(digits_path):
    model = heddle.compile(
        digits_path, target=["llvm", "opencl"], place={"*Conv": "opencl:1"}, explain=True
    )
    nodes = json.loads(model.explain("json"))["nodes"]
    pinned = [node for node in nodes if node["name"].endswith("Conv")]
    assert [node["device"] for node in pinned] == ["opencl:1"] * 2
    assert "*Conv" in pinned[0]["reason"]
    assert "opencl:1" in model.explain()


def test_a_warning_points_at_the_caller(tmp_path):
    path = tmp_path / "placed.hir"
    path.write_text("""func @main(%x: f32[2]) {
        %y = on_device(%x, body = on(type = "cpu"), result = on())
        return %y
    }""")
    with pytest.warns(UserWarning, match="not placed by cost") as caught:
        heddle.compile(path, target=["llvm", "opencl"], placement="auto")
    assert caught[0].filename == __file__


def test_the_cache(affine_proto, x, tmp_path, monkeypatch):
    def entries():
        return {path.name: path.stat().st_ino for path in tmp_path.rglob("*.heddle")}

    monkeypatch.setenv("HEDDLE_CACHE", str(tmp_path / "default"))
    heddle.compile(affine_proto, cache=False)
    assert not entries()
    heddle.compile(affine_proto, cache=True)
    first = entries()
    assert len(first) == 1
    assert_array_equal(heddle.compile(affine_proto, cache=True)(x, [0, 0]), [[2, 6], [6, 12]])
    assert entries() == first
    monkeypatch.chdir(tmp_path)
    heddle.compile(affine_proto, cache="off")
    assert len(list((tmp_path / "off").rglob("*.heddle"))) == 1
    heddle.compile(affine_proto, cache="off", cache_limit=1, dim={"n": 1})
    assert not list((tmp_path / "off").rglob("*.heddle"))


def test_save_and_load(digits, images, tmp_path):
    path = tmp_path / "chiffres é.heddle"
    digits.save(path)
    for file in (path, str(path), path.read_bytes()):
        assert_array_equal(heddle.load(file, threads=1)(images), digits(images))
    with pytest.raises(heddle.Error, match="truncated"):
        heddle.load(path.read_bytes()[:-1])


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_model_pickles_to_another_process(digits, images, method):
    expected = digits(images)
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert_array_equal(pool.submit(digits, images).result(), expected)
        with pytest.raises(heddle.Error, match="missing"):
            pool.submit(operator.call, digits).result()


def test_a_pickle_for_another_cpu_is_refused(affine_proto, x):
    arch = "x86_64" if platform.machine() == "aarch64" else "aarch64"
    data = pickle.dumps(heddle.compile(affine_proto, target=f"llvm:arch={arch}"))
    with pytest.raises(heddle.Error, match=arch):
        pickle.loads(data)(x, [0, 0])


def test_outputs_outlive_later_calls_and_their_model(affine_proto, x):
    model = heddle.compile(affine_proto)
    outputs = [model(x, [i, i]) for i in range(4)]
    del model
    gc.collect()
    outputs[0] += 1
    assert [y[0, 0] for y in outputs] == [3, 3, 4, 5]


def test_threads_share_a_model(affine, x):
    def call(i):
        rows = np.tile(x, (i % 7, 1))
        weights = {"scale": [i, i]} if i % 2 else {}
        expected = rows * weights.get("scale", [2, 3]) + i
        assert_array_equal(affine(rows, [i, i], **weights), expected)

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(call, range(2000)))


def test_a_call_releases_the_gil(parse):
    model = heddle.compile(parse("g (float[512,512] x) => (float[512,512] y) { y = MatMul(x, x) }"))
    x = np.ones((512, 512), np.float32)
    model(x)
    done, witnessed = False, False

    def call():
        nonlocal done
        for _ in range(1000):
            if not witnessed:
                model(x)
        done = True

    # With this interval a thread loses the GIL only by giving it up.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread = threading.Thread(target=call)
        thread.start()
        witnessed = not done
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert witnessed


FOREVER = 2**63 - 1


@pytest.fixture(scope="module")
def countdown(parse):
    return heddle.compile(
        parse("""g (int64 trips, int64 x) => (int64 y) {
            y = Loop(trips, , x) <body = b (int64 i, bool go, int64 a) => (bool on, int64 sum) {
                on = Identity(go) sum = Add(a, i)
            }>
        }""")
    )


def test_another_thread_cancels_a_call(countdown):
    context = countdown.context()
    threading.Timer(0.01, context.cancel).start()  # Whenever it comes, it ends one call.
    with pytest.raises(heddle.CancelledError):
        context(FOREVER, 0)
    assert context(4, 0) == 6


def test_progress_names_each_step_and_can_end_the_compilation(digits_path):
    steps = []
    heddle.compile(digits_path, progress=lambda step, done, total: steps.append(step))
    assert steps.index("simplify") < steps.index("fuse")

    def give_up(step, done, total):
        if step == "fuse":
            raise TimeoutError

    with pytest.raises(TimeoutError):
        heddle.compile(digits_path, progress=give_up)


def test_a_signal_handler_can_end_a_compilation(digits_path):
    steps = []
    old_handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.001)
            heddle.compile(digits_path, progress=lambda step, done, total: steps.append(step))
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, old_handler)
    assert "emit" not in steps


def test_signal_handlers_run_during_a_call_and_can_end_it(countdown):
    handled = itertools.count()

    def interrupt_the_third_time(*args):
        if next(handled) == 2:
            signal.default_int_handler(*args)

    old_handler = signal.signal(signal.SIGVTALRM, interrupt_the_third_time)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.02, 0.02)
            countdown(FOREVER, 0)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, old_handler)
    assert countdown(4, 0) == 6
