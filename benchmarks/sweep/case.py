"""A small model, written as nodes in ONNX's text syntax and the values that they read."""

import dataclasses
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from benchmarks.tensors import Array, Tensors

_OPSETS = {"": 21, "ai.onnx.ml": 3, "com.microsoft": 1}

Draw = Callable[[np.random.Generator, list[int]], Array]


@dataclasses.dataclass(frozen=True)
class Input:
    """Its shape is like "n1 3 h224 w224". In the dynamic model, the letters name dimensions."""

    shape: str
    draw: Draw
    is_weight: bool = False

    def dimensions(self) -> list[tuple[str, int]]:
        return [(name, int(size)) for name, size in re.findall(r"([a-z]*)(\d+)", self.shape)]


def normal(shape: str, dtype: Any = np.float32, scale: float = 1) -> Input:
    return Input(shape, lambda random, size: (scale * random.normal(size=size)).astype(dtype))


def uniform(shape: str, low: float, high: float, dtype: Any = np.float32) -> Input:
    return Input(shape, lambda random, size: random.uniform(low, high, size).astype(dtype))


def integers(shape: str, low: int, high: int, dtype: Any = np.int64) -> Input:
    return Input(shape, lambda random, size: random.integers(low, high, size).astype(dtype))


def flags(shape: str, share: float = 0.5) -> Input:
    return Input(shape, lambda random, size: random.random(size) < share)


def words(shape: str, count: int) -> Input:
    """Of w0, w1 and so on."""
    vocabulary = np.array([f"w{i}" for i in range(count)], object)
    return Input(shape, lambda random, size: vocabulary[random.integers(0, count, size)])


def fixed(values: Input) -> Input:
    return dataclasses.replace(values, is_weight=True)


def weights(shape: str, dtype: Any = np.float32) -> Input:
    return fixed(normal(shape, dtype, scale=0.05))


class Case:
    """The outputs are the values whose names start with y.

    A value that is no Input is a constant, of int64 or float32 unless it is an array.
    """

    def __init__(self, name: str, nodes: str | Callable[[], onnx.NodeProto], /, **values: Any):
        self.name = name
        self._nodes = nodes
        self._values = values

    def forms(self) -> Iterator[tuple[str, bool]]:
        """The name of the static model and of the dynamic one, if there is one, and which it is."""
        yield self.name, False
        if any(isinstance(v, Input) and v.shape.islower() for v in self._values.values()):
            yield f"{self.name}, dynamic", True

    def build(self, dynamic: bool) -> tuple[onnx.ModelProto, Tensors]:
        if isinstance(self._nodes, str):
            graph = onnx.parser.parse_graph(f"g () => () {{ {self._nodes} }}")
        else:
            graph = helper.make_graph([self._nodes()], "g", [], [])
        random = np.random.default_rng(zlib.crc32(self.name.encode()))
        inputs = {}
        for name, value in self._values.items():
            if not isinstance(value, Input):
                graph.initializer.append(numpy_helper.from_array(_constant(value), name))
                continue
            dimensions = value.dimensions()
            array = np.asarray(value.draw(random, [size for _, size in dimensions]))
            if value.is_weight:
                graph.initializer.append(numpy_helper.from_array(array, name))
                continue
            inputs[name] = array
            shape = [symbol if dynamic and symbol else size for symbol, size in dimensions]
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(helper.make_tensor_value_info(name, element, shape))
        results = [name for node in graph.node for name in node.output if name.startswith("y")]
        graph.output.extend(map(helper.make_empty_tensor_value_info, results))
        # ONNX Runtime lacks the newest versions of some older ops.
        is_new = any(not n.domain and not onnx.defs.has(n.op_type, _OPSETS[""]) for n in graph.node)
        versions = _OPSETS | ({"": 23} if is_new else {})
        opsets = [helper.make_opsetid(*opset) for opset in versions.items()]
        return helper.make_model(graph, ir_version=10, opset_imports=opsets), inputs


def _constant(value: Any) -> Array:
    array = np.asarray(value)
    is_typed = isinstance(value, np.ndarray | np.generic)
    return array.astype(np.float32) if array.dtype == np.float64 and not is_typed else array
