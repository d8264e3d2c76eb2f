"""Heddle compiles ONNX models to native code for CPUs and GPUs.

model = heddle.compile("model.onnx")
probabilities = model(image)
"""

from heddle import _native, backend, capi, ort
from heddle._compile import compile
from heddle._error import CancelledError, Error
from heddle._generate import Generator, generate
from heddle._io_binding import IOBinding
from heddle._metadata import ModelMetadata
from heddle._model import Context, Model, load
from heddle._ort_value import OrtValue
from heddle._ports import Port
from heddle._session import InferenceSession, NodeArg, get_available_providers, get_device
from heddle._session_options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    disable_telemetry_events,
    enable_telemetry_events,
    set_default_logger_severity,
    set_default_logger_verbosity,
)

__version__: str = _native.version()

__all__ = [
    "CancelledError",
    "Context",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "Generator",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "Model",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "Port",
    "RunOptions",
    "SessionOptions",
    "backend",
    "capi",
    "compile",
    "generate",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_available_providers",
    "get_device",
    "load",
    "ort",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]

# Tracebacks and pickles then hold the public names, which stay when the files change.
for _name in set(__all__) - {"backend", "capi", "ort"}:
    globals()[_name].__module__ = __name__
