"""With no option set, results are right, and nothing is lost or leaks."""

import ctypes
import os
import platform
import shutil
import subprocess
import sys

import heddle
import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_array_equal

# These have one FNV-1a hash.
TWINS = ["gMPflVXtwGDXbIhP73TX", "LtHf1prlU1bCeYZEdqWf"]


@pytest.fixture
def scaled(parse):
    """Makes a model that multiplies by one large weight."""

    def make(factor):
        model = parse("g (float[1] x) => (y) { y = Mul(x, w) }")
        weight = np.full(4096, factor, np.float32)
        weight[0] = 0  # So that it cannot be folded into the code.
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
        return model

    return make


def save_with_data(model, folder):
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights")
    return folder / "model.onnx"


def run_python(script, *arguments):
    return subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split()


def test_a_seed_starts_a_stream(parse):
    proto = parse("""g (int64 n) => (y) <bool yes = {1}> {
        y = Loop(n, yes) <body = b (int64 i, bool c) => (d, r)
          { d = Identity(c) r = RandomUniform<shape = [4], seed = 1.0>() }> }""")
    model = heddle.compile(proto)
    drawn = np.concatenate([model(3), model(2), model.context()(1)])
    assert np.unique(drawn).size == drawn.size
    assert_array_equal(heddle.compile(proto)(6), drawn)


def test_outputs_share_no_memory(parse):
    model = heddle.compile(parse("g (float[2] x) => (a, b) { a = Relu(x) b = Identity(a) }"))
    a, b = model([1, 2])
    a[:] = 0
    assert_array_equal(b, [1, 2])


def test_strings_that_share_a_hash_are_different(parse):
    model = heddle.compile(
        parse(f"""g (string[n] x) => (same, echo) <string[2,1] k = {{"{TWINS[1]}", "{TWINS[0]}"}}>
            {{ same = Equal(x, k) echo = Identity(x) }}""")
    )
    same, echo = model(TWINS)
    assert_array_equal(same, [[False, True], [True, False]])
    assert list(echo) == TWINS


def test_a_string_does_not_outlast_its_run(parse):
    model = heddle.compile(parse("g (string[1] x) => (y) { y = Identity(x) }"))
    assert [model([text])[0] for text in TWINS] == TWINS


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it sets the MXCSR")
def test_flush_to_zero_does_not_leak_in(parse):
    proto = parse("""g (float[n] x) => (folded, y) <float a = {1e-20}, float b = {1e-19}>
        { folded = Mul(a, b) y = Mul(x, b) }""")
    x = np.full(1 << 20, 1e-20, np.float32)
    libm = ctypes.CDLL("libm.so.6")
    usual, flushing, after = ((ctypes.c_uint32 * 8)() for _ in range(3))
    libm.fegetenv(usual)
    libm.fegetenv(flushing)
    flushing[7] |= 0x8040
    libm.fesetenv(flushing)
    try:
        model = heddle.compile(proto, threads=2)
        during = model(x)
        libm.fegetenv(after)
    finally:
        libm.fesetenv(usual)
    assert after[7] & 0x8040 == 0x8040
    assert all(
        np.all(y == x[0] * np.float32(1e-19)) and np.all(y > 0) for y in [*during, *model(x)]
    )


def test_a_daemon_may_close_its_descriptors():
    script = """if True:
        import os, heddle
        def model(op):
            text = b"func @main(%x: f32[1]) { %y = " + op + b"(%x) return %y }"
            return heddle.Model(heddle._native.compile_memory(text, b"m.hir", [], None), 1, ())
        first = model(b"neg")
        first([2])
        os.closerange(3, 1024)
        print(model(b"abs")([2])[0], first([2])[0])"""
    assert run_python(script) == ["2.0", "-2.0"]


def test_copying_over_a_loaded_file_changes_nothing(scaled, tmp_path):
    for factor in [2, 3]:
        heddle.compile(scaled(factor)).save(tmp_path / f"{factor}.heddle")
    model = heddle.load(tmp_path / "2.heddle")
    shutil.copyfile(tmp_path / "3.heddle", tmp_path / "2.heddle")
    assert model([1])[-1] == 2
    assert heddle.load(tmp_path / "2.heddle", map=True)([1])[-1] == 3


def test_saving_spares_the_source(scaled, tmp_path):
    path = save_with_data(scaled(2), tmp_path)
    (tmp_path / "link").symlink_to("weights")
    for _ in ["compiled", "found in the cache"]:
        model = heddle.compile(path, cache=tmp_path / "cache")
        for name in ["model.onnx", "weights", "link"]:
            with pytest.raises(heddle.Error, match="would replace the model"):
                model.save(tmp_path / name)
    assert heddle.compile(path)([1])[-1] == 2


def test_saving_keeps_a_file_private(scaled, tmp_path):
    path = tmp_path / "model.heddle"
    path.touch(0o600)
    heddle.compile(scaled(2)).save(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_bytes_are_cached_only_if_asked(scaled, tmp_path, monkeypatch):
    monkeypatch.setenv("HEDDLE_CACHE", str(tmp_path))
    heddle.compile(scaled(2))
    assert os.listdir(tmp_path) == []
    heddle.compile(scaled(2), cache=True)
    assert len(os.listdir(tmp_path)) == 1


def test_bytes_read_no_file_unless_asked(scaled, tmp_path, monkeypatch):
    model = save_with_data(scaled(2), tmp_path).read_bytes()
    monkeypatch.chdir(tmp_path)
    assert heddle.compile(model, external_data=".", cache="cache")([1])[-1] == 2
    with pytest.raises(heddle.Error, match="given as bytes.*external-data"):
        heddle.compile(model, cache="cache")


@pytest.mark.parametrize("ort", [heddle, onnxruntime])
def test_a_session_reads_external_data_from_the_folder_in_its_options(scaled, tmp_path, ort):
    model = save_with_data(scaled(2), tmp_path).read_bytes()
    options = ort.SessionOptions()
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(tmp_path)
    )
    assert heddle.InferenceSession(model, options).run(None, {"x": [1]})[0][-1] == 2


def test_an_added_initializer_is_honoured_or_refused(scaled, tmp_path):
    value = onnxruntime.OrtValue.ortvalue_from_numpy(np.full(4096, 5, np.float32))
    ours, theirs = heddle.SessionOptions(), onnxruntime.SessionOptions()
    theirs.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    for options in [ours, theirs]:
        options.add_initializer("another model's", value)
        assert heddle.InferenceSession(scaled(2), options).run(None, {"x": [1]})[0][-1] == 2
        options.add_initializer("w", value)
    assert heddle.InferenceSession(scaled(2), ours).run(None, {"x": [1]})[0][-1] == 5
    with pytest.raises(heddle.Error, match="heddle.SessionOptions"):
        heddle.InferenceSession(scaled(2), theirs)
    assert os.listdir(tmp_path) == []


def test_an_adapter_is_refused(parse, tmp_path):
    session = heddle.InferenceSession(
        parse("g (float[1] x, float[k] w) => (y) <float[1] w = {1}> { y = Add(x, w) }")
    )
    file, adapter = onnxruntime.AdapterFormat(), onnxruntime.LoraAdapter()
    file.set_parameters({"w": onnxruntime.OrtValue.ortvalue_from_numpy(np.ones(1, np.float32))})
    file.export_adapter(str(tmp_path / "adapter"))
    adapter.Load(str(tmp_path / "adapter"))
    options = onnxruntime.RunOptions()
    assert session.run(None, {"x": [1]}, options) == [2]
    options.add_active_adapter(adapter)
    with pytest.raises(heddle.Error, match="adapter"):
        session.run(None, {"x": [1]}, options)


@pytest.mark.parametrize("name", ["float8e4m3fn", "float4e2m1", "float16"])
def test_a_list_that_overflows_is_refused(parse, name):
    proto = parse(f"g ({name}[1] x) => (y) {{ y = Cast<to = 1>(x) }}")
    proto.opset_import[0].version = 23
    model = heddle.compile(proto)
    assert model([6.0]) == 6
    with pytest.raises(heddle.Error, match="cannot hold"):
        model([1e6])


@pytest.mark.parametrize(
    ("fields", "message"),
    # The major version, or else the flags and the bits of an element.
    [({0: 2}, "version is 2"), ({24: 4, 53: 4}, "padded")],
)
def test_a_dlpack_tensor_that_would_be_misread_is_refused(parse, fields, message):
    class Producer:
        def __dlpack__(self, max_version):
            capsule = np.ones(2, np.uint8).__dlpack__(max_version=max_version)
            address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            address = address_of(("PyCapsule_GetPointer", ctypes.pythonapi))(
                capsule, b"dltensor_versioned"
            )
            for offset, byte in fields.items():
                ctypes.c_uint8.from_address(address + offset).value = byte
            return capsule

    model = heddle.compile(parse("g (uint4[2] x) => (y) { y = Cast<to = 1>(x) }"))
    with pytest.raises(heddle.Error, match=message):
        model(Producer())


@pytest.mark.parametrize("name", ["model", "model.bin", "model.pb"])
def test_a_model_may_have_any_name(scaled, tmp_path, name):
    (tmp_path / name).write_bytes(scaled(2).SerializeToString())
    assert heddle.compile(tmp_path / name)([1])[-1] == 2
