"""Masks that are added to attention scores."""

from typing import NamedTuple

import torch
from torch import Tensor


class Reach(NamedTuple):
    """What a backbone's own layer sees: only earlier tokens if `one_way`, and none further than `window`."""

    one_way: bool = False
    window: int | None = None

    @property
    def is_whole(self) -> bool:
        return not self.one_way and self.window is None

    def limit(self, mask: Tensor, first_query: int = 0) -> Tensor:
        """Hides the rest from a (..., queries, keys) mask whose queries start at the key `first_query`."""
        if self.is_whole:
            return mask
        queries, keys = (torch.arange(size, device=mask.device) for size in mask.shape[-2:])
        distance = first_query + queries[:, None] - keys
        hidden = (distance < 0) & self.one_way
        if self.window is not None:
            hidden |= distance.abs() > self.window
        return mask.masked_fill(hidden, torch.finfo(mask.dtype).min)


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
