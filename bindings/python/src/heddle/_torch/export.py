"""Writes a whole `ExportedProgram` for the importer."""

from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node

from heddle._error import Error
from heddle._torch import decompositions, nodes, survey
from heddle._torch.writer import Unwritable, Writer


def serialize(program: ExportedProgram) -> bytes:
    program = program.run_decompositions(decompositions.table())
    if reasons := survey.by_op(survey.refusals(program.graph)):
        raise survey.as_error(reasons)
    try:
        return _write(program)
    except Unwritable as error:
        raise Error(str(error)) from None


def _write(program: ExportedProgram) -> bytes:
    signature = program.graph_signature
    for spec in signature.output_specs:
        if spec.kind != OutputKind.USER_OUTPUT:
            raise Unwritable(f'the program changes "{spec.target}" in place. Return the new value')

    inputs = program.graph.find_nodes(op="placeholder")
    writer = Writer(dimensions={symbol for x in inputs for symbol, _ in nodes.bindings(x)})
    weights = {**program.state_dict, **program.constants}
    for node, spec in zip(inputs, signature.input_specs, strict=True):
        if spec.kind != InputKind.USER_INPUT:
            if node.users:
                writer.weight(node, weights[spec.target], spec.target)
        elif isinstance(nodes.value(node), (torch.Tensor, *nodes.SYMBOLIC)):
            writer.input(node)  # Any other was a constant of the export.
    for condition in _assumptions(program):
        writer.require(condition, f"the program was exported for {condition}")

    for node in program.graph.nodes:
        if node.target is torch.ops.aten._assert_scalar.default:
            condition, message = node.args
            if isinstance(condition, Node):
                writer.require(nodes.formula(nodes.value(condition)), message)
        elif node.op == "call_function" and not (
            nodes.is_number(node) or survey.is_size_check(node)
        ):
            writer.node(node)
    for result in program.graph.output_node().args[0]:
        if result is not None:
            if not isinstance(result, Node) or nodes.is_number(result):
                raise Unwritable(f"the output {result} is not a tensor")
            writer.output(result)
    return writer.finish()


def _assumptions(program: ExportedProgram) -> list[Any]:
    """As in PyTorch, a least size of 2 is only how tracing keeps a dimension symbolic."""
    conditions = []
    for size, bounds in program.range_constraints.items():
        if bounds.lower > 2:
            conditions.append(size >= bounds.lower)
        if bounds.upper.is_Integer:
            conditions.append(size <= bounds.upper)
    values = [nodes.value(x) for x in program.graph.find_nodes(op="placeholder")]
    if (tracing := torch._guards.detect_fake_mode(values)) and tracing.shape_env:
        conditions += (tracing.shape_env.replace(guard.expr) for guard in tracing.shape_env.guards)
    return conditions
