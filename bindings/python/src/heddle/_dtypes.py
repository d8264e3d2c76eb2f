"""Element types, by their names in NumPy, DLPack and ONNX."""

import functools
from typing import Any, NamedTuple

import numpy as np

Dlpack = tuple[int, int]  # A DLDataTypeCode, and the bits of an element.


class DType(NamedTuple):
    name: str  # In NumPy, or else in ml_dtypes.
    dlpack: Dlpack
    onnx: str


STRING = DType("str", (3, 128), "string")

_IN_NUMPY = (
    DType("bool", (6, 8), "bool"),
    *(DType(f"int{bits}", (0, bits), f"int{bits}") for bits in (8, 16, 32, 64)),
    *(DType(f"uint{bits}", (1, bits), f"uint{bits}") for bits in (8, 16, 32, 64)),
    DType("float16", (2, 16), "float16"),
    DType("float32", (2, 32), "float"),
    DType("float64", (2, 64), "double"),
)
_IN_ML_DTYPES = (
    DType("bfloat16", (4, 16), "bfloat16"),
    *(DType(f"int{bits}", (0, bits), f"int{bits}") for bits in (2, 4)),
    *(DType(f"uint{bits}", (1, bits), f"uint{bits}") for bits in (2, 4)),
    DType("float8_e4m3fn", (10, 8), "float8e4m3fn"),
    DType("float8_e4m3fnuz", (11, 8), "float8e4m3fnuz"),
    DType("float8_e5m2", (12, 8), "float8e5m2"),
    DType("float8_e5m2fnuz", (13, 8), "float8e5m2fnuz"),
    DType("float8_e8m0fnu", (14, 8), "float8e8m0"),
    DType("float4_e2m1fn", (17, 4), "float4e2m1"),
)

BY_NAME = {dtype.name: dtype for dtype in (*_IN_NUMPY, *_IN_ML_DTYPES, STRING)}
BY_DLPACK = {dtype.dlpack: dtype for dtype in BY_NAME.values()}


@functools.cache
def to_numpy(dlpack: Dlpack) -> np.dtype[Any]:
    dtype = BY_DLPACK[dlpack]
    if dtype == STRING:
        return np.dtype(object)
    if dtype in _IN_NUMPY:
        return np.dtype(dtype.name)
    import ml_dtypes

    scalar: type[np.generic] = getattr(ml_dtypes, dtype.name)
    return np.dtype(scalar)


@functools.cache
def from_numpy(dtype: np.dtype[Any]) -> Dlpack:
    if dtype.kind in "OSTU":
        return STRING.dlpack
    if dtype.name not in BY_NAME or not dtype.isnative:
        raise TypeError(f"Heddle has no element type {dtype}")
    return BY_NAME[dtype.name].dlpack
