"""Writes nodes of an FX graph in the form that frontends/aten/importer.h describes."""

import ctypes
import itertools
import json
from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch.fx import Node

from heddle._torch import nodes

_DTYPES = {
    torch.bool: "bool",
    torch.uint8: "u8",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.bfloat16: "bf16",
    torch.float16: "f16",
    torch.float32: "f32",
    torch.float64: "f64",
}

# By the names of SymPy's classes.
_INFIXES = {
    **{"Add": "+", "Mul": "*", "And": "&&", "Or": "||", "Equality": "==", "Unequality": "!="},
    **{"StrictLessThan": "<", "LessThan": "<=", "StrictGreaterThan": ">", "GreaterThan": ">="},
    **{"IntTrueDiv": "/", "FloatTrueDiv": "/"},
}
_DIVISIONS = {"FloorDiv": "//", "CleanDiv": "//", "Mod": "%", "PythonMod": "%"}
_FUNCTIONS = {"Min": "min", "Max": "max"}
_REAL_FUNCTIONS = {"ToFloat": "", "FloatPow": "pow", "OpaqueUnaryFn_sqrt": "sqrt"}

_COMPARISONS = {f"aten::{name}" for name in ("eq", "ne", "lt", "le", "gt", "ge")}


class Unwritable(Exception):
    """Says what of a node the form cannot hold."""


class Writer:
    def __init__(self, kind: str = "graph", dimensions: Collection[Any] = ()) -> None:
        """`dimensions` are the symbols that are an input's dimension, and so never negative."""
        self._lines = [f"aten {kind}"]
        self._weights: list[torch.Tensor] = []
        self._dimensions = dimensions
        self._outputs = itertools.count()
        self._references: dict[Node, str] = {}

    def finish(self) -> bytes:
        # NumPy would ask for pointers that can write, and the weights would count as changed.
        elements = (
            (ctypes.c_char * x.nbytes).from_address(x.const_data_ptr()) for x in self._weights
        )
        return b"".join(["\n".join(self._lines).encode(), b"\n\0", *elements])

    def size(self, symbol: Any) -> None:
        self._lines.append(f'size "{symbol}": {self._formula(symbol)}')

    def input(self, node: Node, order: Sequence[int] | None = None) -> None:
        type = self._type(nodes.value(node))
        self._lines.append(f"input {self._define(node, node.name)}: {type}{_spell_order(order)}")

    def weight(self, node: Node, tensor: torch.Tensor, name: str) -> None:
        self._lines.append(f"weight {self._define(node, name)}: {self._type(tensor)}")
        self._weights.append(tensor.detach().contiguous())

    def require(self, condition: Any, message: str) -> None:
        self._lines.append(f"require {self._formula(condition)} {_quote(message)}")

    def node(self, node: Node) -> None:
        if nodes.is_item(node):
            source, index = node.args
            self._references[node] = f"%{_quote(source.name)}[{index}]"
            return
        arguments = ", ".join(f"{name} = {self._argument(x)}" for name, x in _arguments(node))
        results = nodes.value(node)
        if isinstance(results, list | tuple):
            used = {item.args[1] for item in node.users if item.users}
            results = [x if i in used else None for i, x in enumerate(results)]
        else:
            results = [results]
        types = ", ".join("none" if x is None else self._type(x) for x in results)
        name = self._define(node, node.name)
        self._lines.append(f'node {name} "{node.target}" ({arguments}) -> [{types}]')

    def output(self, node: Node, order: Sequence[int] | None = None) -> None:
        name = f"output_{next(self._outputs)}"
        self._lines.append(f'output "{name}" = {self._references[node]}{_spell_order(order)}')

    def knows(self, node: Node) -> bool:
        return node in self._references

    def _define(self, node: Node, name: str) -> str:
        self._references[node] = f"%{_quote(name)}[0]"
        return _quote(name)

    def _argument(self, x: object) -> str:
        match x:
            case Node() if nodes.is_number(x):
                return self._argument(nodes.value(x))
            case Node():
                return self._references[x]
            case None:
                return "none"
            case bool():
                return str(x).lower()
            case int() if -(2**63) <= x < 2**63:
                return str(x)
            case float():
                return f"f64({x})"
            case list() | tuple():
                return f"[{', '.join(map(self._argument, x))}]"
            case str() | torch.device() | torch.layout() | torch.memory_format() | torch.dtype():
                return _quote(_DTYPES.get(x, str(x)))
            case _ if isinstance(x, nodes.SYMBOLIC):
                return self._formula(nodes.formula(x))
        raise Unwritable(f"Heddle takes no argument like {x}")

    def _type(self, x: object) -> str:
        if not isinstance(x, torch.Tensor) or x.layout != torch.strided or x.is_neg():
            raise Unwritable("Heddle takes only plain tensors")
        if x.dtype not in _DTYPES or x.device.type != "cpu":
            raise Unwritable(f"Heddle takes no {x.dtype} tensor on {x.device}")
        return f"{_DTYPES[x.dtype]}[{','.join(map(self._argument, x.shape))}]"

    def _formula(self, e: Any) -> str:
        kind = type(e).__name__
        if e.is_Symbol and e.is_integer:
            return str(e) if e.is_nonnegative or e in self._dimensions else f"signed({e})"
        if e.is_Integer or kind in ("BooleanTrue", "BooleanFalse"):
            return str(e).lower()
        if e.is_Number:
            return f"f64({float(e)})"
        if kind == "Pow" and e.exp.is_Integer and e.exp > 0:
            return f"({' * '.join([self._formula(e.base)] * int(e.exp))})"
        if kind == "TruncToInt" and (scaled := _as_scaled_size(e.args[0])):
            return "({} * {} // {})".format(self._formula(scaled[0]), *scaled[1:])

        parts = [self._formula(part) for part in e.args]
        if kind in _REAL_FUNCTIONS or kind.endswith("TrueDiv") or any(map(_is_real, e.args)):
            parts = [f"f64({part})" for part in parts]
        if kind in _INFIXES:
            return f"({f' {_INFIXES[kind]} '.join(parts)})"
        if kind in _DIVISIONS and e.args[1].is_positive:
            return f"({parts[0]} {_DIVISIONS[kind]} {parts[1]})"
        if (function := (_FUNCTIONS | _REAL_FUNCTIONS).get(kind)) is not None:
            nested = "".join(f"{function}({part}, " for part in parts[:-1]) + parts[-1]
            return nested + ")" * (len(parts) - 1) if parts[1:] else f"{function}({nested})"
        raise Unwritable(f"Heddle cannot compute {e}")


def _is_real(e: Any) -> bool:
    return not (e.is_integer or e.is_Boolean or e.is_Relational)


def _as_scaled_size(e: Any) -> tuple[Any, int, int] | None:
    """Takes `1.5 * float(n)` apart as n, 3 and 2, if no rounding can set the two apart."""
    factor, rest = e.as_coeff_Mul()
    if type(rest).__name__ != "ToFloat" or not (factor > 0 and rest.args[0].is_nonnegative):
        return None
    numerator, denominator = float(factor).as_integer_ratio()
    return (rest.args[0], numerator, denominator) if numerator < 2**16 else None


def _arguments(node: Node) -> list[tuple[str, object]]:
    """All of them by name, defaults included, and then what else the converter needs to know."""
    schema = node.target._schema
    given = dict(zip((x.name for x in schema.arguments), node.args, strict=False)) | node.kwargs
    arguments = [(x.name, given.get(x.name, x.default_value)) for x in schema.arguments]
    if schema.name in _COMPARISONS:
        operands = (nodes.value(x) if isinstance(x, Node) else x for x in node.args)
        default = torch._prims_common.ELEMENTWISE_TYPE_PROMOTION_KIND.DEFAULT
        _, common = torch._prims_common.elementwise_dtypes(*operands, type_promotion_kind=default)
        arguments.append(("common_type", common))
    if schema.name == "aten::as_strided":
        arguments.append(("order", nodes.axis_order(nodes.value(node.args[0]))))
    return arguments


def _spell_order(order: Sequence[int] | None) -> str:
    return f" order {list(order)}" if order and order != sorted(order) else ""


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
