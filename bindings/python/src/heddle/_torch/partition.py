"""Divides a graph between Heddle and PyTorch.

Heddle takes the longest runs of nodes that it can. PyTorch's nodes keep their order, and one that
needs nothing from the run in progress goes ahead of it.

A view belongs to neither side. Each run repeats those that it uses, and PyTorch takes any other
from its base. So no view is copied, and results share memory and have strides as they would
without Heddle.
"""

import dataclasses
import operator
from collections.abc import Callable, Collection
from typing import Any

from torch.fx import Graph, Node

from heddle._torch import nodes


@dataclasses.dataclass(eq=False)
class Part:
    """A run of nodes, in order. The lists that are dicts have no repeats."""

    body: dict[Node, None] = dataclasses.field(default_factory=dict)
    inputs: dict[Node, None] = dataclasses.field(default_factory=dict)
    outputs: dict[Node, None] = dataclasses.field(default_factory=dict)


# Its `run` takes the part's inputs and then the values of its `sizes`, and returns the outputs.
Compile = Callable[[Part], Any]


def split(graph: Graph, refused: Collection[Node], compile: Compile) -> Graph:
    """Returns a graph in which each run of nodes is one call."""
    return _Partition(graph, refused).rebuild(compile)


class _Partition:
    def __init__(self, graph: Graph, refused: Collection[Node]) -> None:
        self._refused = refused
        self._steps: list[Node | Part] = []
        self._owners: dict[Node, Part] = {}
        # The nodes that are computed only on demand, with those that they are computed from.
        self._bases: dict[Node, set[Node]] = {}
        self._symbols: dict[Any, tuple[Node, int | None]] = {}
        self._open = Part()
        for node in graph.nodes:
            self._place(node)
            for symbol, axis in nodes.bindings(node):
                if symbol not in self._symbols:
                    self._symbols[symbol] = node, axis

    def rebuild(self, compile: Compile) -> Graph:
        graph = Graph()
        copies: dict[Node, Node] = {}

        def copy(node: Node) -> Node:
            if node not in copies:
                copies[node] = graph.node_copy(node, copy)
            return copies[node]

        def size(symbol: Any) -> Node:
            node, axis = self._symbols[symbol]
            return copy(node) if axis is None else graph.call_method("size", (copy(node), axis))

        for step in self._steps:
            if isinstance(step, Node):
                copy(step)
            elif step.outputs:
                segment = compile(step)
                arguments = (*map(copy, step.inputs), *map(size, segment.sizes))
                results = graph.call_function(_as_function(segment.run), arguments)
                for i, node in enumerate(step.outputs):
                    copies[node] = graph.call_function(operator.getitem, (results, i))
        return graph

    def _place(self, node: Node) -> None:
        source = node.args[0] if nodes.is_item(node) else node
        is_ours = node.op == "call_function" and source not in self._refused
        if is_ours and (nodes.is_view(source) or nodes.is_number(node)):
            self._bases[node] = self._needs(node)
        elif is_ours:
            part = self._owners[node] = self._owners.get(source, self._open)
            self._include(part, node)
        else:
            needs = sorted(self._needs(node))
            if node.op == "output" or any(self._owners.get(x) is self._open for x in needs):
                self._steps.append(self._open)
                self._open = Part()
            for base in needs:
                self._export(base)
            self._steps.append(node)

    def _needs(self, node: Node) -> set[Node]:
        return {base for x in node.all_input_nodes for base in self._bases.get(x, [x])}

    def _include(self, part: Part, node: Node) -> None:
        for x in node.all_input_nodes:
            if x in part.body or nodes.is_number(x):
                continue
            if x in self._bases:
                self._include(part, x)
            else:
                part.inputs[x] = None
                self._export(x)
        part.body[node] = None

    def _export(self, node: Node) -> None:
        if node in self._owners:
            self._owners[node].outputs[node] = None


def _as_function(method: Callable[..., Any]) -> Callable[..., Any]:
    """FX calls only what has a name of its own."""

    def heddle_segment(*arguments: object) -> Any:
        return method(*arguments)

    return heddle_segment
