"""ONNX's own runner must pass and fail the cases that `heddle check` does."""

import fnmatch
import re
import warnings
from pathlib import Path

import heddle
import onnx.backend.test
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, on NaN.

WRONG_ANSWER = "differs in"  # How `heddle check` reports one.


# Where the answer is 0, these expect NumPy's rounding error of 2e-7. They get the `atol` of
# `heddle check`, and all others keep the runner's 1e-7.
SETTINGS = {name: {"atol": 1e-5} for name in ("test_dft_inverse", "test_dft_inverse_opset19")}


class Runner(onnx.backend.test.BackendTest):
    @classmethod
    def assert_similar_outputs(cls, expected, actual, *args, **kwargs):
        """ONNX's takes a sequence's tensors for lists, and so cannot compare a scalar in one."""
        for wanted, got in zip(expected, actual, strict=True):
            if isinstance(wanted, list):
                assert isinstance(got, list)
                cls.assert_similar_outputs(wanted, got, *args, **kwargs)
            else:
                super().assert_similar_outputs([wanted], [got], *args, **kwargs)


def known_failures():
    """The text that the error must hold, by pattern."""
    failures, reason = {}, None
    path = Path(__file__).parents[3] / "tests/onnx/known_failures.txt"
    for line in path.read_text().splitlines():
        if line.startswith(" "):
            failures |= {f"test_{pattern}_cpu": reason for pattern in line.split()}
        elif not line.startswith("#"):
            reason = line
    return failures


def cases():
    with warnings.catch_warnings(action="ignore"):
        suites = Runner(heddle.backend, __name__, SETTINGS).test_cases
    del suites["OnnxBackendRealModelTest"]  # It is no set of test folders.
    return [
        pytest.param(suite, name, id=name)
        for suite in suites.values()
        for name in vars(suite)
        if name.endswith("_cpu")
    ]


KNOWN_FAILURES = known_failures()


@pytest.mark.parametrize(("suite", "name"), cases())
def test_case(suite, name):
    run = suite(name).debug
    reason = next((r for p, r in KNOWN_FAILURES.items() if fnmatch.fnmatch(name, p)), None)
    if reason is None:
        run()
    elif reason != WRONG_ANSWER:
        with pytest.raises(heddle.Error, match=re.escape(reason)):
            run()
    else:
        try:
            run()
        except AssertionError as error:
            assert "Not equal to tolerance" in str(error)
        else:  # These flip ten coins with no seed.
            assert "bernoulli" in name and "seed" not in name
