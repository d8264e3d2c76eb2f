"""ONNX Runtime's wrapper of a value."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from heddle import _dtypes
from heddle._error import Error

ElementType: TypeAlias = DTypeLike | int  # A number is one of `onnx.TensorProto`'s.

# From 1 on, in the order of those numbers.
_ONNX_TYPES = (
    *("float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "str", "bool", "float16"),
    *("float64", "uint32", "uint64", "complex64", "complex128", "bfloat16"),
    *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"),
)


class OrtValue:
    """Stands in for `onnxruntime.OrtValue`, in the host's memory. A tensor shares its array's."""

    def __init__(self, value: Any) -> None:
        self._value = value

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        check_device(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
    ) -> "OrtValue":
        check_device(device_type)
        return cls(np.zeros(shape, _to_numpy(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any) -> "OrtValue":
        return cls(np.from_dlpack(data))

    def numpy(self) -> NDArray[Any]:
        if not isinstance(self._value, np.ndarray):
            raise Error(f"the value is not a tensor, but a {type(self._value).__name__}")
        return self._value

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        target, source = self.numpy(), np.asarray(data)
        if (target.dtype, target.shape) != (source.dtype, source.shape):
            raise Error(
                f"a buffer of {target.dtype}{list(target.shape)} cannot take "
                f"{source.dtype}{list(source.shape)}"
            )
        target[...] = source

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        return f"tensor({self._dtype().onnx})"

    def element_type(self) -> int:
        return _ONNX_TYPES.index(self._dtype().name) + 1

    def data_ptr(self) -> int:
        return int(self.numpy().ctypes.data)

    def tensor_size_in_bytes(self) -> int:
        return int(self.numpy().nbytes)

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list) and not any(isinstance(x, dict) for x in self._value)

    def is_sparse_tensor(self) -> bool:
        return False

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> object:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> object:
        return self.numpy().__dlpack_device__()

    def _dtype(self) -> _dtypes.DType:
        return _dtypes.BY_DLPACK[_dtypes.from_numpy(self.numpy().dtype)]


def unwrap(value: object) -> object:
    return value._value if isinstance(value, OrtValue) else value


def at_address(address: int, element_type: ElementType, shape: Sequence[int]) -> OrtValue:
    """A tensor in memory that the caller owns."""
    dtype = _to_numpy(element_type)
    size = math.prod(shape) * dtype.itemsize
    if dtype.kind in "OSTU":
        raise Error("strings cannot be bound by their address")
    if size > 0 and not address:
        raise Error("the address of a tensor that has elements is null")
    memory = memoryview((ctypes.c_char * size).from_address(address)) if size else None
    return OrtValue(np.ndarray(tuple(shape), dtype, memory))


def check_device(device_type: str) -> None:
    if device_type != "cpu":
        raise Error(
            f'an OrtValue or a binding must be on "cpu", not "{device_type}". '
            "To keep tensors on a GPU, call a model from `heddle.compile` on DLPack tensors"
        )


def _to_numpy(element_type: ElementType) -> np.dtype[Any]:
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    name = dict(enumerate(_ONNX_TYPES, 1)).get(element_type, "")
    if name not in _dtypes.BY_NAME:
        raise Error(f"an OrtValue cannot have ONNX's element type {element_type}")
    return _dtypes.to_numpy(_dtypes.BY_NAME[name].dlpack)
