"""Converts callers' values to and from the forms that values.h describes."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heddle import _dtypes, _native
from heddle._error import Error
from heddle._ports import Port

Dense = tuple[_dtypes.Dlpack, Sequence[int], Any]
FromDlpack = Callable[[object], object]

_STRING = _dtypes.STRING.dlpack


def encode(port: Port, value: Any) -> object:
    try:
        if value is None:
            if not port.is_optional:
                raise ValueError("it is missing")
            return None
        if port.key_dtype:
            return _encode_map(port.key_dtype, port.dtype, value)
        if not port.is_sequence:
            return _encode_tensor(port, value)
        if not isinstance(value, list | tuple):
            raise TypeError(f"a sequence must be a list, not {type(value).__name__}")
        return [_encode_tensor(port, item) for item in value]
    except (BufferError, OverflowError, TypeError, ValueError) as error:
        raise Error(f'input "{port.name}": {error}') from error


def to_dicts(port: Port, parts: list[Any]) -> Any:
    """Makes a map, or a sequence of them, of its decoded keys and values."""
    keys, values = (part.tolist() for part in parts)
    if port.is_sequence:
        return [dict(zip(keys, row, strict=True)) for row in values]
    return dict(zip(keys, values, strict=True))


def decode(value: Any, from_dlpack: FromDlpack | None) -> Any:
    """Tensors become NumPy's, unless `from_dlpack` is given and DLPack has their type."""
    if value is None:
        return None
    if type(value) is list:
        return [decode(item, from_dlpack) for item in value]
    if type(value) is not tuple:  # It is on a GPU.
        return from_dlpack(value) if from_dlpack else value
    dtype, shape, elements = value
    if dtype == _STRING:
        return np.fromiter(elements, object, len(elements)).reshape(shape)
    if dtype[1] < 8:
        elements = _unpack(elements, dtype[1], math.prod(shape))
    elif from_dlpack:
        return from_dlpack(_native.to_dlpack(value))
    return np.ndarray(shape, _dtypes.to_numpy(dtype), elements)


def library_of(value: Any) -> FromDlpack | None:
    """The `from_dlpack` of the library that made `value`, unless that is NumPy or has none."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return None
    if hasattr(value, "__array_namespace__"):
        libraries = [value.__array_namespace__()]
    else:  # PyTorch has no such method.
        libraries = [sys.modules.get(t.__module__.partition(".")[0]) for t in type(value).__mro__]
    return next((x.from_dlpack for x in libraries if hasattr(x, "from_dlpack")), None)


def _encode_map(key_dtype: str, dtype: str, value: object) -> list[Dense]:
    if isinstance(value, list) and len(value) == 1:  # As ONNX Runtime allows.
        [value] = value
    if not isinstance(value, Mapping):
        raise TypeError(f"a map must be a dict, not {type(value).__name__}")
    return [
        _encode_array(_convert(list(part), _dtypes.BY_NAME[name]))
        for part, name in ((value.keys(), key_dtype), (value.values(), dtype))
    ]


def _encode_tensor(port: Port, value: Any) -> object:
    if isinstance(value, np.ndarray):
        return _encode_array(value)
    if not hasattr(value, "__dlpack__"):
        return _encode_array(_convert(value, _dtypes.BY_NAME[port.dtype]))
    try:
        capsule = value.__dlpack__(max_version=(1, 0))
    except TypeError:  # How the protocol says that a producer is older than version 1.
        capsule = value.__dlpack__()
    return _native.check_dlpack(capsule)


def _convert(value: object, dtype: _dtypes.DType) -> NDArray[Any]:
    """Python's numbers and lists have no element type, so they take the input's."""
    with np.errstate(over="ignore", invalid="ignore"):
        array = np.array(value, _dtypes.to_numpy(dtype.dlpack))
    if dtype == _dtypes.STRING:
        return array
    given = np.array(value)
    is_float = "float" in dtype.name
    if given.dtype.kind in "OSU" or not (is_float or np.array_equal(array, given)):
        raise ValueError(f"its elements are not all of type {dtype.name}")
    if is_float and not _only_rounds(given, array):
        raise OverflowError(f"it has an element that {dtype.name} cannot hold")
    return array


def _only_rounds(given: NDArray[Any], rounded: NDArray[Any]) -> bool:
    """Some types overflow to infinity, some to NaN, and one to its largest number."""
    with np.errstate(over="ignore", invalid="ignore"):
        largest = float(np.array(np.inf).astype(rounded.dtype))
    wide = rounded.astype(np.float64)
    same_kind = (np.isnan(given) == np.isnan(wide)) & (np.isinf(given) == np.isinf(wide))
    return bool(np.all(same_kind & ~(np.abs(given) > largest)))


def _encode_array(array: NDArray[Any]) -> Dense:
    dtype = _dtypes.from_numpy(array.dtype)
    if dtype == _STRING:
        return dtype, array.shape, _native.check_strings(array.ravel().tolist())
    elements = np.ascontiguousarray(array)
    return dtype, array.shape, _pack(elements, dtype[1]) if dtype[1] < 8 else elements


# ml_dtypes gives each element a byte. Heddle packs them, with the first in the lowest bits.
def _pack(array: NDArray[Any], bits: int) -> NDArray[np.uint8]:
    rows = np.unpackbits(array.view(np.uint8).reshape(-1, 1), 1, bits, bitorder="little")
    return np.packbits(rows, bitorder="little")


def _unpack(packed: Any, bits: int, count: int) -> NDArray[np.uint8]:
    rows = np.unpackbits(np.asarray(packed), count=count * bits, bitorder="little")
    return np.packbits(rows.reshape(count, bits), 1, bitorder="little")
