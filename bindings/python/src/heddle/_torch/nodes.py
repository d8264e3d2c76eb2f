"""What tracing has noted on the nodes of an FX graph."""

import operator
from collections.abc import Iterator
from typing import Any

import sympy
import torch
from torch.fx import Node
from torch.utils._pytree import tree_leaves

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def value(node: Node) -> Any:
    """A fake tensor, a number, a list of those, or None."""
    return node.meta.get("val")


def is_number(node: Node) -> bool:
    return isinstance(value(node), (*SYMBOLIC, int, float))


def is_item(node: Node) -> bool:
    """Whether it picks one of another node's results."""
    return node.target is operator.getitem


def is_view(node: Node) -> bool:
    """Whether PyTorch runs it without touching any elements."""
    empty = torch.ops.aten.empty.memory_format
    return bool(getattr(node.target, "is_view", False) or node.target is empty)


def formula(number: Any) -> Any:
    return number.node.expr if isinstance(number, SYMBOLIC) else sympy.sympify(number)


def bindings(node: Node) -> Iterator[tuple[Any, int | None]]:
    """The symbols that are the node's number, or one of its dimensions, each with that axis."""
    x = value(node)
    for axis, size in enumerate(x.shape) if isinstance(x, torch.Tensor) else [(None, x)]:
        if isinstance(size, torch.SymInt) and formula(size).is_Symbol:
            yield formula(size), axis


def symbols(node: Node) -> set[Any]:
    """Those in the node's numbers and shapes, and in its operands'."""
    values = tree_leaves([value(x) for x in (node, *node.all_input_nodes)])
    sizes = (size for x in values for size in (x.shape if isinstance(x, torch.Tensor) else [x]))
    return {s for size in sizes if isinstance(size, SYMBOLIC) for s in formula(size).free_symbols}


def axis_order(x: torch.Tensor) -> list[int] | None:
    """The axes from the outermost in memory to the innermost, unless there are gaps or overlaps."""
    order = list(range(x.ndim))
    sizes, strides = ([_unclamped(n) for n in numbers] for numbers in (x.shape, x.stride()))
    if 0 in sizes:
        return order
    places = [axis for axis in order if sizes[axis] != 1]
    left, step = set(places), 1
    for place in reversed(places):
        axis = next((axis for axis in left if strides[axis] == step), None)
        if axis is None:
            return None
        left.remove(axis)
        order[place] = axis
        step *= sizes[axis]
        step = step if isinstance(step, int) else sympy.expand(step)
    return order


def _unclamped(size: Any) -> Any:
    """Strides have `max(1, n)` for a dimension that may be 0, and then they do not matter."""
    if isinstance(size, int):
        return size
    plain = formula(size).replace(
        lambda e: e.func.__name__ == "Max" and len(e.args) == 2 and e.args[0] == 1,
        lambda e: e.args[1],
    )
    return sympy.expand(plain)
