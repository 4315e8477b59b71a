"""Masks that are added to attention scores."""

import torch
from torch import Tensor


def additive_mask(visible: Tensor, dtype: torch.dtype) -> Tensor:
    """Eager attention would add a boolean mask as 0 and 1."""
    return torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, torch.finfo(dtype).min)


def turn_causal_mask(query_turns: Tensor, key_turns: Tensor, decay: float, dtype: torch.dtype) -> Tensor:
    """(rows, 1, queries, keys). It hides later turns, and weighs a turn d back by (1 + d) ** -decay.

    CLS is turn -1 and keeps its full weight.
    """
    distance = query_turns[:, None, :, None] - key_turns[:, None, None, :]
    fading = (distance.clamp(min=0) * (key_turns >= 0)[:, None, None, :]).log1p() * -decay
    return fading.to(dtype).masked_fill_(distance < 0, torch.finfo(dtype).min)
