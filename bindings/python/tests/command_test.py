"""What the command does with NumPy's archives, and beside ONNX Runtime."""

import re
import subprocess
import sys
import zipfile
from pathlib import Path

import heddle
import numpy as np
import onnx
import pytest

Y = "y: f32[2,2] {3, 8, 7, 14}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, affine_proto):
    monkeypatch.chdir(tmp_path)
    onnx.save(affine_proto, "affine.onnx")


def command(line):
    words = [sys.executable, "-m", "heddle", *line.split()]
    return subprocess.run(words, capture_output=True, text=True)


def test_the_only_input_needs_no_name(digits_path, images):
    np.save("x.npy", images[:1])
    named = command(f"run {digits_path} --input image=x.npy")
    assert command(f"run {digits_path} --input x.npy").stdout == named.stdout != ""
    assert command(f"run {digits_path} --input x.npy --wrt image").returncode == 0
    assert "the model has the inputs x, b" in command("run affine.onnx --input x.npy").stderr


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive(save, x):
    save("named.npz", b=x[0], x=x.astype(np.float64))
    save("placed.npz", x, x[0])
    save("weight.npz", scale=np.zeros(2, np.float32))
    assert command("run affine.onnx --input named.npz").stdout == Y
    assert command("run affine.onnx --input placed.npz").stdout == Y
    assert command("run affine.onnx --input x=named.npz --input b=named.npz").stdout == Y
    replaced = command("run affine.onnx --input named.npz --input weight.npz")
    assert replaced.stdout == "y: f32[2,2] {1, 2, 1, 2}\n"
    assert "The arrays are: arr_0, arr_1" in command("run affine.onnx --input x=placed.npz").stderr


def test_an_archive_with_64_bit_sizes(monkeypatch):
    x = np.random.default_rng(0).random((50_000, 2), np.float32)
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    np.savez_compressed("wide.npz", x=x, b=np.zeros(2, np.float32))
    assert b"PK\6\7" in Path("wide.npz").read_bytes()
    assert command("run affine.onnx --input wide.npz --output-dir .").stderr == ""
    np.testing.assert_array_equal(np.load("output_0.npy"), x * np.float32([2, 3]))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("harm", [lambda b: b[:-30], lambda b: b[:99] + bytes(8) + b[107:]])
def test_a_damaged_archive(save, harm, x):
    save("bad.npz", x=x, b=x[0])
    Path("bad.npz").write_bytes(harm(Path("bad.npz").read_bytes()))
    result = command("run affine.onnx --input bad.npz")
    assert result.returncode == 1
    assert re.match("heddle: bad.npz: .*damaged", result.stderr)


def test_the_profile_is_sorted_and_fits(digits_path):
    model = onnx.load(digits_path)
    for number, node in enumerate(model.graph.node):
        node.name = f"/{'layer/' * 20}{node.op_type}_{number}"
    onnx.save(model, "long.onnx")
    table = command("bench long.onnx --dim batch=64 --profile").stdout.split("\n\n")[0]
    rows = table.splitlines()[1:]
    times = [float(row.split()[0]) for row in rows]
    assert len(rows) > 2 and times == sorted(times, reverse=True)
    assert max(map(len, rows)) == 100
    assert re.search(r" \.\.\..*/Conv_0 \+\d$", table, re.MULTILINE)


def test_compare_where_they_agree(digits_path, x):
    np.savez("inputs.npz", x, x[0].astype(np.float64))
    result = command("compare affine.onnx --input inputs.npz --runs 1")
    pattern = r"y: the same\nONNX Runtime .* ms\nHeddle .* times as fast\nThey agree.\n"
    assert result.returncode == 0 and re.fullmatch(pattern, result.stdout)
    assert command(f"compare {digits_path.parent} --runs 1").stdout.endswith("They agree.\n")


def test_compare_finds_the_first_node_that_differs(parse):
    model = parse("""g (float[64] x) => (float[64] y) {
        a = Sin(x)  noise = RandomUniformLike<seed = 1.0>(a)  b = Add(a, noise)  y = Relu(b) }""")
    model.graph.node.reverse()
    onnx.save(model, "noisy.onnx")
    result = command("compare noisy.onnx --runs 1")
    assert result.returncode == 1
    assert result.stdout.startswith("y: differs by")
    assert 'They part at node "RandomUniformLike_noise"' in result.stdout


def test_what_compare_lacks():
    assert 'input "x" has no fixed shape' in command("compare affine.onnx").stderr
    program = Path(heddle.__file__).parent / "bin/heddle"
    result = subprocess.run([program, "compare", "a", "--runs", "1"], capture_output=True)
    assert result.returncode == 1 and b"python -m heddle compare" in result.stderr
    Path("onnxruntime.py").write_text("raise ModuleNotFoundError(name='onnxruntime')")
    assert "pip install onnxruntime" in command("compare affine.onnx").stderr
