"""The `onnx.backend` interface. Give this module wherever ONNX takes a `Backend`.

A device is "CPU", "CUDA" or "CUDA:N". Further keyword arguments are those of `heddle.compile`.
"""

import inspect
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from heddle import _devices
from heddle._compile import compile
from heddle._error import Error
from heddle._model import Model

if TYPE_CHECKING:
    import onnx

__all__ = ["BackendRep", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]

# ONNX's test runner also passes its own settings, such as rtol, to `prepare`.
_OPTIONS = inspect.signature(compile).parameters.keys()


class BackendRep:
    """A model from `prepare`."""

    def __init__(self, model: Model) -> None:
        from onnx.backend.base import namedtupledict

        self._model = model
        self._outputs = namedtupledict("Outputs", [port.name for port in model.outputs])

    def run(self, inputs: Any, **ignored: object) -> Any:
        """Takes a list, a dict or one tensor. Returns a tuple that output names also index."""
        if isinstance(inputs, Mapping):
            return self._outputs(*self._model._run((), inputs))
        in_order = inputs if isinstance(inputs, list | tuple) else [inputs]
        return self._outputs(*self._model._run(in_order, {}))


def supports_device(device: str) -> bool:
    try:
        return all(map(_devices.is_usable, _targets(device)))
    except Error:
        return False


def is_compatible(model: "onnx.ModelProto", device: str = "CPU", **options: Any) -> bool:
    """Only compiling can tell whether a model is supported, so `prepare` reports that."""
    return supports_device(device)


def prepare(model: "onnx.ModelProto", device: str = "CPU", **options: Any) -> BackendRep:
    options = {"target": _targets(device)} | {
        key: options[key] for key in options.keys() & _OPTIONS
    }
    return BackendRep(compile(model, **options))


def run_model(model: "onnx.ModelProto", inputs: Any, device: str = "CPU", **options: Any) -> Any:
    return prepare(model, device, **options).run(inputs)


def run_node(
    node: "onnx.NodeProto",
    inputs: Sequence[Any] | Mapping[str, Any],
    device: str = "CPU",
    outputs_info: object = None,
    opset_version: int | None = None,
    **options: Any,
) -> Any:
    """Runs one node on tensors, by default as the latest version of its op."""
    from onnx import defs, helper

    if not isinstance(inputs, Mapping):
        inputs = dict(zip(filter(None, node.input), inputs, strict=True))
    arrays = {name: np.asarray(value) for name, value in inputs.items()}
    graph = helper.make_graph(
        [node],
        node.op_type,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in node.output if name],
    )
    version = opset_version or defs.get_schema(node.op_type, node.domain).since_version
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, version)])
    return run_model(model, arrays, device, **options)


def _targets(device: str) -> list[str]:
    kind, _, ordinal = device.partition(":")
    if kind == "CPU":
        return []
    if kind == "CUDA":
        return [_devices.gpu_target("cuda", ordinal or 0)]
    raise Error(f'unknown device "{device}": use "CPU", "CUDA" or "CUDA:N"')
