"""The wheel as a whole, in processes of its own."""

import importlib.metadata
import subprocess
import sys
import sysconfig
from pathlib import Path

import heddle
import pytest

COMMAND = Path(sysconfig.get_path("scripts"), "heddle")


def run(*command, cwd=None):
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


def test_the_command(digits_path):
    assert run(COMMAND, "check", digits_path.parent).stdout.endswith("1 passed, 0 failed\n")
    assert run(COMMAND, "frobnicate").returncode == 2


def test_metadata():
    assert importlib.metadata.version("heddle") == heddle.__version__
    assert importlib.metadata.requires("heddle") == ["numpy>=1.26"]


PROGRAM = """
import importlib, sys
import numpy as np

def use(name):
    module = importlib.import_module(name)
    x = np.zeros((1, 1, 8, 8), np.float32)
    if name == "onnx":
        module.checker.check_model(sys.argv[1], full_check=True)
    elif name == "torch":
        assert module.from_numpy(x + 1).sum() == 64
    else:
        [y] = module.InferenceSession(sys.argv[1]).run(None, {"image": x})
        assert abs(y.sum() - 1) < 1e-5

for name in sys.argv[2:] * 2:
    use(name)
"""


@pytest.mark.parametrize("heddle_first", [True, False])
@pytest.mark.parametrize("others", ["onnx onnxruntime", "torch onnxruntime onnx"])
def test_other_libraries_share_the_process(digits_path, others, heddle_first):
    pytest.importorskip(others.split()[0])
    order = f"heddle {others}" if heddle_first else f"{others} heddle"
    result = run(sys.executable, "-c", PROGRAM, digits_path, *order.split())
    assert (result.returncode, result.stderr) == (0, "")


def test_only_numpy_and_the_c_library_are_needed(digits_path):
    program = """
import sys
sys.modules.update(onnx=None, ml_dtypes=None)
import numpy as np

def mapped():
    return {line.split(maxsplit=5)[-1].strip() for line in open("/proc/self/maps") if ".so" in line}

before = mapped()
import heddle
heddle.compile(sys.argv[1])(np.zeros((1, 1, 8, 8), np.float32))
print(*mapped() - before, sep="\\n")
"""
    result = run(sys.executable, "-c", program, digits_path)
    assert result.stderr == ""
    own = (str(Path(heddle.__file__).parent), sysconfig.get_path("stdlib") + "/lib-dynload/")
    others = {Path(path).name for path in result.stdout.splitlines() if not path.startswith(own)}
    assert others <= {"libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"}


def test_types(tmp_path):
    (tmp_path / "use.py").write_text("""
import heddle
options = heddle.SessionOptions()
options.log_severity_level = 3
model = heddle.compile("m.onnx", dim={"n": 1})
reveal_type(model.inputs[0].dtype)
heddle.compile("m.onnx", threads="2")
""")
    lines = run(
        sys.executable, "-m", "mypy", "--strict", "use.py", cwd=tmp_path
    ).stdout.splitlines()
    assert len(lines) == 3
    assert lines[0].startswith("use.py:6: note") and 'str"' in lines[0]
    assert lines[1].startswith('use.py:7: error: Argument "threads"')
    # The lint step has no NumPy to check the package against. PyTorch would take minutes to read.
    (tmp_path / "mypy.ini").write_text("""
[mypy]
[mypy-torch.*,functorch.*,sympy.*]
follow_imports = skip
follow_imports_for_stubs = True
ignore_missing_imports = True
""")
    result = run(sys.executable, "-m", "mypy", "--strict", "--package", "heddle", cwd=tmp_path)
    assert result.returncode == 0, result.stdout
