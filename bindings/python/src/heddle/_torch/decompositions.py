"""What brings a graph down to the ops that the importer has, which are nearly Core ATen."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp import get_decompositions

aten = torch.ops.aten


@functools.cache
def table() -> dict[Any, Callable[..., Any]]:
    core = dict(torch.export.default_decompositions().items())
    beyond_core = get_decompositions(
        [
            aten._adaptive_avg_pool2d,
            aten._native_batch_norm_legit.no_stats,
            aten._native_batch_norm_legit_functional,
            aten.grid_sampler_2d,
            aten.upsample_bicubic2d,
            aten.upsample_bilinear2d,
            aten.upsample_nearest2d,
        ]
    )
    attention = aten._scaled_dot_product_flash_attention_for_cpu.default
    return {
        op: rule
        for op, rule in (core | beyond_core).items()
        # A random op would draw other numbers if it were spelled otherwise.
        if op != attention and not _draws(op)
    } | {
        aten._scaled_dot_product_flash_attention_for_cpu_backward.default: _attention_backward,
        aten.native_dropout.default: _dropout,
    }


def _draws(op: Any) -> bool:
    return torch.Tag.nondeterministic_seeded in op.tags and not op._can_decompose()


def _dropout(x: Tensor, p: float, train: bool | None) -> Any:
    """The mask is PyTorch's own. It waits for no tensor, so drawing it splits no graph."""
    if train is False:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    kept = aten.bernoulli.p(torch.empty(x.shape, dtype=torch.bool, device=x.device), 1 - p)
    return x * kept * (0.0 if p == 1 else 1 / (1 - p)), kept


def _attention_backward(
    head: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    out: Tensor,
    logsumexp: Tensor,
    dropout_p: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor, ...]:
    """It takes the softmax again. Without `logsumexp`, the forward graph need store no scores."""
    wide = torch.promote_types(query.dtype, torch.float32)
    group = query.shape[1] // key.shape[1]
    head, q, k, v, out = (x.to(wide) for x in (head, query, key, value, out))
    k, v = (x.unsqueeze(2).expand(-1, -1, group, -1, -1).flatten(1, 2) for x in (k, v))
    scale = 1 / math.sqrt(q.shape[3]) if scale is None else scale

    scores = q @ k.mT * scale
    if attn_mask is not None:
        scores = scores + attn_mask
    if is_causal:
        rows, columns = (torch.arange(n, device=q.device) for n in scores.shape[2:])
        scores = torch.where(columns <= rows.unsqueeze(1), scores, -math.inf)
    weights = aten._safe_softmax(scores, -1)
    slopes = weights * (head @ v.mT - (head * out).sum(-1, keepdim=True)) * scale

    shared = (x.unflatten(1, (-1, group)).sum(2) for x in (slopes.mT @ q, weights.mT @ head))
    # The op's results have their positions outermost, and the graph's views count on that.
    return tuple(
        x.to(query.dtype).transpose(1, 2).contiguous().transpose(1, 2)
        for x in (slopes @ k, *shared)
    )
