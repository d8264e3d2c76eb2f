"""Hundreds of small models across ONNX's ops, raced against ONNX Runtime to find cliffs."""
