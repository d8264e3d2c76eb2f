"""Heddle compiles ONNX models to native code for CPUs and GPUs.

model = heddle.compile("model.onnx")
probabilities = model(image)
"""

from heddle import _native, backend
from heddle._compile import compile
from heddle._error import CancelledError, Error
from heddle._model import Context, Model, load
from heddle._ports import Port
from heddle._session import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    NodeArg,
    SessionOptions,
    get_available_providers,
)

__version__: str = _native.version()

__all__ = [
    "CancelledError",
    "Context",
    "Error",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "Model",
    "NodeArg",
    "Port",
    "SessionOptions",
    "backend",
    "compile",
    "get_available_providers",
    "load",
]

# Tracebacks and pickles then hold the public names, which stay when the files change.
for _name in set(__all__) - {"backend"}:
    globals()[_name].__module__ = __name__
