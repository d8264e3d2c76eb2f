"""Stands in for `onnxruntime.capi`, from which programs import ONNX Runtime's exceptions."""

from . import onnxruntime_pybind11_state

__all__ = ["onnxruntime_pybind11_state"]
