"""Finds the nodes of a graph that Heddle cannot take, by asking the importer."""

from collections.abc import Mapping
from typing import Any

import torch
from torch.fx import Graph, Node

from heddle._compile import compile
from heddle._error import Error
from heddle._torch import nodes
from heddle._torch.writer import Unwritable, Writer


def refusals(graph: Graph) -> dict[Node, str]:
    """Gives the reason for each. It first drops the checks that tracing has already made."""
    checked = torch.ops.aten._assert_tensor_metadata.default
    for node in graph.find_nodes(op="call_function", target=checked):
        graph.erase_node(node)

    writer = Writer("survey")
    reasons: dict[Node, str] = {}
    asked = []
    known: set[Any] = set()
    for node in graph.nodes:
        if nodes.is_item(node):
            if writer.knows(node.args[0]):
                writer.node(node)
        elif node.op == "call_function" and not _is_arithmetic(node):
            try:
                _ask(writer, node, known)
                asked.append(node)
            except Unwritable as error:
                reasons[node] = str(error)
        known.update(symbol for symbol, _ in nodes.bindings(node))
    answers = compile(writer.finish())()
    return reasons | {node: answer for node, answer in zip(asked, answers, strict=True) if answer}


def by_op(reasons: Mapping[Node, str]) -> dict[str, str]:
    """Leaves out mere checks of sizes."""
    return {str(node.target): why for node, why in reasons.items() if not is_size_check(node)}


def as_error(reasons: Mapping[str, str]) -> Error:
    return Error("\n".join(f"{op} cannot be compiled: {why}" for op, why in reasons.items()))


def is_size_check(node: Node) -> bool:
    return nodes.value(node) is None and all(map(nodes.is_number, node.all_input_nodes))


def _is_arithmetic(node: Node) -> bool:
    """Whether it works a number out from sizes, rather than from a tensor's elements."""
    return nodes.is_number(node) and torch.Tag.data_dependent_output not in getattr(
        node.target, "tags", ()
    )


def _ask(writer: Writer, node: Node, known: set[Any]) -> None:
    if not isinstance(node.target, torch._ops.OpOverload) or nodes.value(node) is None:
        raise Unwritable("Heddle has no such op")
    if not nodes.symbols(node) <= known:
        raise Unwritable("one of its sizes does not follow from the inputs' dimensions")
    for operand in node.all_input_nodes:
        if not nodes.is_number(operand) and not writer.knows(operand):
            writer.input(operand)
    if not nodes.is_view(node) and _shows_memory(node) and not _fills_storage(nodes.value(node)):
        raise Unwritable("as_strided would see gaps in its result")
    writer.node(node)


def _shows_memory(node: Node) -> bool:
    return any(
        "as_strided" in str(user.target) or (nodes.is_view(user) and _shows_memory(user))
        for user in node.users
    )


def _fills_storage(x: torch.Tensor) -> bool:
    return nodes.formula(x.storage_offset()) == 0 and nodes.axis_order(x) is not None
