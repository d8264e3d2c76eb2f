"""The back end of `torch.compile`, which finds it by the wheel's entry point."""

import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from functorch.compile import make_boxed_func, min_cut_rematerialization_partition
from torch._dynamo.backends.common import aot_autograd
from torch.fx import GraphModule

from heddle._error import Error
from heddle._torch import decompositions, partition, survey
from heddle._torch.segment import Segment

# Of `heddle.compile`'s, those that leave a graph's inputs and outputs as they are.
_OPTIONS = (
    *("target", "host", "default_device", "place", "placement", "precision", "keep_float"),
    *("pass_option", "threads", "plugin_path", "cache", "cache_limit", "progress"),
)


def backend(
    module: GraphModule,
    example_inputs: Sequence[object],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
    name: str | None = None,
) -> Any:
    """Heddle has no modes, and no use for the name of a region."""
    options = {"fallback": True, "fold_weights": True, **(options or {})}
    if unknown := options.keys() - {"fallback", "fold_weights", *_OPTIONS}:
        raise Error(
            f'there is no option "{min(unknown)}". '
            f"The options are fallback, fold_weights, {', '.join(_OPTIONS)}"
        )
    for_training = functools.partial(_compile, **options | {"fold_weights": False})
    return aot_autograd(
        inference_compiler=functools.partial(_compile, **options),
        fw_compiler=for_training,
        bw_compiler=for_training,
        partition_fn=min_cut_rematerialization_partition,
        decompositions=decompositions.table(),
    )(module, example_inputs)


def _compile(
    module: GraphModule, _: Sequence[object], /, fallback: bool, fold_weights: bool, **options: Any
) -> Callable[[list[Any]], Any]:
    refusals = survey.refusals(module.graph)
    reasons = survey.by_op(refusals)
    if reasons and not fallback:
        raise survey.as_error(reasons)
    for op, reason in reasons.items():
        _report(op, reason)

    weights = set(module.graph.find_nodes(op="get_attr"))
    if fold_weights:
        inputs = module.graph.find_nodes(op="placeholder")
        parameters = torch._guards.TracingContext.get().fw_metadata.static_input_indices
        weights.update(inputs[i] for i in parameters)
    graph = partition.split(module.graph, refusals, lambda part: Segment(part, weights, options))
    boxed: Callable[[list[Any]], Any] = make_boxed_func(GraphModule(module, graph).forward)
    return boxed


_reported: set[str] = set()


def _report(op: str, reason: str) -> None:
    if op not in _reported:
        _reported.add(op)
        logging.getLogger("heddle").warning("%s runs in PyTorch: %s", op, reason)
