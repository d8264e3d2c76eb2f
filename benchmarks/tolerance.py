"""The test of whether an engine's outputs match ONNX Runtime's."""

import math

import numpy as np

from benchmarks.tensors import Array

RTOL = 1e-3
ATOL_FRACTION = 1e-4  # Of the largest magnitude in the expected output.


class MismatchError(Exception):
    """An engine's outputs are not the expected ones."""


def check(actual: list[Array], expected: list[Array]) -> float:
    """Returns the worst error as a fraction of the tolerance, and raises if that is over 1."""
    if len(actual) != len(expected):
        raise MismatchError(f"got {len(actual)} outputs, expected {len(expected)}")
    worst = 0.0
    for index, (got, want) in enumerate(zip(actual, expected, strict=True)):
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            raise MismatchError(
                f"output {index} is {got.dtype}{list(got.shape)}, "
                f"expected {want.dtype}{list(want.shape)}"
            )
        error = _scaled_error(got, want)
        if math.isnan(error):
            raise MismatchError(f"output {index} has NaN")
        if error > 1:
            raise MismatchError(f"output {index} is off by {error:.3g} times the tolerance")
        worst = max(worst, error)
    return worst


def _scaled_error(got: Array, want: Array) -> float:
    if want.dtype == object or want.size == 0:
        return 0 if np.array_equal(got, want) else math.inf
    magnitude = np.abs(want.astype(np.float64))
    allowed = RTOL * magnitude + ATOL_FRACTION * magnitude.max()
    difference = np.abs(got.astype(np.float64) - want)
    return float((difference / np.maximum(allowed, np.finfo(np.float32).tiny)).max())
