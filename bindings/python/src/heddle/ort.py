"""Finds Heddle's execution provider, for ONNX Runtime 1.23 and later.

name = heddle.ort.get_ep_name()
onnxruntime.register_execution_provider_library(name, heddle.ort.get_library_path())
"""

from pathlib import Path

__all__ = ["get_ep_name", "get_library_path"]


def get_library_path() -> str:
    """The library to register with ONNX Runtime."""
    return str(Path(__file__).parent / "lib" / "libheddle_onnxruntime.so")


def get_ep_name() -> str:
    """The provider's name, as a session takes it and as `onnxruntime.get_ep_devices` lists it."""
    return "HeddleExecutionProvider"
