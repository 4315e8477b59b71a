"""Masks that are added to attention scores."""

import torch
from torch import Tensor


def additive_mask(visible: Tensor, dtype: torch.dtype) -> Tensor:
    """0 where `visible` and the lowest number elsewhere. Eager attention would add a boolean mask as 0 and 1."""
    return torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, torch.finfo(dtype).min)


def shared_prefix_mask(
    branches: Tensor, prefix_starts: Tensor | int, prefix_ends: Tensor, dtype: torch.dtype
) -> Tensor:
    """(rows, 1, queries, keys), for endings that follow one copy of their prefix as if each had its own.

    A token sees the earlier tokens of its own branch, and those from its `prefix_starts` up to its `prefix_ends`. All
    three are given per token, or broadcast to (rows, tokens).
    """
    keys = torch.arange(branches.shape[1], device=branches.device)
    starts = torch.as_tensor(prefix_starts, device=keys.device)
    in_prefix = (starts[..., None] <= keys) & (keys < prefix_ends[..., None])
    return additive_mask(((branches[:, :, None] == branches[:, None]) | in_prefix).tril(), dtype)[:, None]


def turn_causal_mask(query_turns: Tensor, key_turns: Tensor, decay: float, dtype: torch.dtype) -> Tensor:
    """Hides later turns, and weighs a turn d back by (1 + d) ** -decay: (rows, 1, queries, keys).

    CLS is turn -1 and keeps its full weight.
    """
    distance = query_turns[:, None, :, None] - key_turns[:, None, None, :]
    fading = (distance.clamp(min=0) * (key_turns >= 0)[:, None, None, :]).log1p() * -decay
    return fading.to(dtype).masked_fill_(distance < 0, torch.finfo(dtype).min)
