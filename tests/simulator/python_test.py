"""Tensors on a GPU, from Python. tests/consumers/wheel.sh runs this under the simulator."""

import ctypes
import types

import heddle
import numpy as np
import onnx
import pytest

_CPU, _CUDA, _ROCM = 1, 2, 10
_DEVICE_TYPE = 40  # Its offset in a DLManagedTensorVersioned.


def _retag(capsule, device_type):
    address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = address_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    ctypes.c_int32.from_address(address + _DEVICE_TYPE).value = device_type
    return capsule


class Tensor:
    """Says that it is on a GPU. The simulator's memory is the host's."""

    def __init__(self, array, device_type):
        self.array, self.device_type = array, device_type

    def __dlpack__(self, max_version):
        return _retag(self.array.__dlpack__(max_version=max_version), self.device_type)

    def __array_namespace__(self):
        return types.SimpleNamespace(from_dlpack=self._from_dlpack)

    @staticmethod
    def _from_dlpack(other):
        device_type, _ = other.__dlpack_device__()  # The capsule shares its tag with `other`.
        capsule = _retag(other.__dlpack__(stream=1, max_version=(1, 0)), _CPU)  # As PyTorch asks.
        array = np.from_dlpack(types.SimpleNamespace(__dlpack__=lambda **_: capsule))
        return Tensor(array, device_type)


@pytest.mark.parametrize(("target", "device_type"), [("cuda", _CUDA), ("rocm", _ROCM)])
def test_outputs_are_where_the_inputs_are(target, device_type):
    graph = '<ir_version: 10, opset_import: ["" : 21]> g (float[n] x) => (y) { y = Neg(x) }'
    model = heddle.compile(onnx.parser.parse_model(graph), target=target)
    x = np.array([1, 2], np.float32)
    y = model(Tensor(x, device_type))
    assert (y.device_type, y.array.tolist()) == (device_type, [-1, -2])
    assert model(y).array.tolist() == [1, 2]
    assert model(x).tolist() == [-1, -2]
    with pytest.raises(heddle.Error, match=f"{target}:0, which the model does not use"):
        heddle.compile(onnx.parser.parse_model(graph))(y)
