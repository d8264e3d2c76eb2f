"""Compiles and runs one part of a graph."""

import logging
import threading
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import sympy
import torch
from torch.fx import Node

from heddle._compile import compile
from heddle._model import Model
from heddle._torch import nodes, watch
from heddle._torch.partition import Part
from heddle._torch.writer import Writer

# After this many compilations, no weight is trusted to stay as it is.
_MOST_FOLDS = 2


class _Build(NamedTuple):
    model: Model
    folded: dict[int, watch.Stamp]  # By their places among the inputs.


class Segment:
    """Compiles at the first call, when it sees the weights, and again if they change.

    A weight that is folded into the code is packed once, which is what makes inference fast. One
    that has changed is an ordinary input from then on.
    """

    def __init__(self, part: Part, weights: Collection[Node], options: Mapping[str, Any]) -> None:
        self._part = part
        self._options = options
        self._steady = {
            i for i, x in enumerate(part.inputs) if x in weights and not nodes.symbols(x)
        }
        self._dimensions = {symbol for x in part.inputs for symbol, _ in nodes.bindings(x)}
        self.sizes = sorted(set().union(*map(nodes.symbols, part.body)) - self._dimensions, key=str)
        self._input_orders = [_order(x) for x in part.inputs]
        self._output_inverses = [_inverse(_order(y)) for y in part.outputs]
        self._build: _Build | None = None
        self._builds = 0
        self._lock = threading.Lock()

    def run(self, *arguments: Any) -> list[torch.Tensor]:
        build = self._build
        if build is None or _changed(build, arguments):
            with self._lock:
                build = self._refresh(arguments)
        inputs = [torch.tensor(size) for size in arguments[len(self._input_orders) :]]
        for i, order in enumerate(self._input_orders):
            if i not in build.folded:
                x = arguments[i].detach()
                inputs.append((x.permute(order) if order else x).contiguous())
        outputs = build.model(*inputs or [torch.tensor(0)])
        if not isinstance(outputs, tuple):
            outputs = (outputs,)
        pairs = zip(outputs, self._output_inverses, strict=True)
        # Autograd would let nobody change a result in place if it knew that for a view.
        return [y.permute(inverse).detach() if inverse else y for y, inverse in pairs]

    def _refresh(self, arguments: Sequence[Any]) -> _Build:
        if self._build is not None:
            if not (changed := _changed(self._build, arguments)):
                return self._build  # Another thread has done it.
            logging.getLogger("heddle").info("%d weights changed: compiling again", len(changed))
            self._steady = self._steady - changed if self._builds < _MOST_FOLDS else set()
        stamps = watch.start({i: arguments[i] for i in self._steady})
        source = self._write({i: arguments[i] for i in stamps})
        self._build = _Build(compile(source, **self._options), stamps)
        self._builds += 1
        return self._build

    def _write(self, folded: Mapping[int, torch.Tensor]) -> bytes:
        writer = Writer(dimensions=self._dimensions)
        for symbol in self.sizes:
            writer.size(symbol)
        if not self.sizes and len(folded) == len(self._part.inputs):
            writer.size(
                sympy.Symbol("unused", integer=True)
            )  # An input tells whose tensors to return.
        for i, node in enumerate(self._part.inputs):
            if i in folded:
                writer.weight(node, folded[i], node.name)
            else:
                writer.input(node, self._input_orders[i])
        for node in self._part.body:
            writer.node(node)
        for node in self._part.outputs:
            writer.output(node, _order(node))
        return writer.finish()


def _changed(build: _Build, arguments: Sequence[Any]) -> set[int]:
    return {i for i, stamp in build.folded.items() if watch.stamp(arguments[i]) != stamp}


def _order(node: Node) -> list[int] | None:
    """None for the usual one. Tensors cross as they lie in memory, and Heddle transposes them."""
    order = nodes.axis_order(nodes.value(node))
    return order if order and order != sorted(order) else None


def _inverse(order: list[int] | None) -> list[int] | None:
    return order and sorted(range(len(order)), key=order.__getitem__)
