"""Encodes the newest turn of many windows in one pass, against the keys and values that each window has kept."""

import math
import mmap
from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .attention_masks import Reach, turn_causal_mask
from .backbones import layer_reaches
from .packed_pass import head_counts, pack_sizes, run_layers

# A cache grows by this many tokens at a time, so that most turns copy nothing.
CACHE_STEP = 128


class WindowCache:
    """One window's keys and values, as (layers, 1, heads of both, tokens, size), and the turn of each token."""

    def __init__(self, dtype: torch.dtype) -> None:
        self.stored = torch.empty(0, 0, 0, 0, 0, dtype=dtype)
        self.turns: list[int] = []

    @property
    def nbytes(self) -> int:
        return self.stored.nbytes

    def clear(self) -> None:
        """Starts a new window, in the same memory."""
        self.turns = []

    def extend(self, segments: Sequence[Sequence[int]], config: Any, device: torch.device) -> None:
        """Makes room for these turns. A window's first segment is its CLS token, which is turn -1."""
        used, first = len(self.turns), self.turns[-1] + 1 if self.turns else -1
        self.turns += [turn for turn, tokens in enumerate(segments, first) for _ in tokens]
        if len(self.turns) > self.stored.shape[-2]:
            old, room = self.stored, -(-len(self.turns) // CACHE_STEP) * CACHE_STEP
            size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
            shape = (config.num_hidden_layers, 1, sum(head_counts(config)[1:]), room, size)
            self.stored = _own_block(shape, old.dtype, device)
            if used:
                self.stored[..., :used, :] = old[..., :used, :]


def _own_block(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """Memory that returns to the system when it is freed. On the heap, many streams leave gigabytes of gaps."""
    if device.type != "cpu":
        return torch.empty(shape, dtype=dtype, device=device)
    block = mmap.mmap(-1, math.prod(shape) * dtype.itemsize, access=mmap.ACCESS_COPY)
    return torch.frombuffer(block, dtype=dtype).view(shape)


def encode_next_turns(
    encoder: Any, caches: Sequence[WindowCache], unread: Sequence[Sequence[Sequence[int]]], turn_decay: float
) -> Tensor:
    """Adds each window's `unread` segments to its cache, and gives the last one's mean state: (windows, hidden)."""
    config, device, reaches = encoder.config, encoder.device, layer_reaches(encoder.config)
    for cache, segments in zip(caches, unread, strict=True):
        cache.extend(segments, config, device)
    steps = (_Step(cache, segments, turn_decay, reaches) for cache, segments in zip(caches, unread, strict=True))
    sizes = pack_sizes(torch.tensor([sum(map(len, segments)) for segments in unread]))
    return torch.cat([_encode_steps(encoder, list(islice(steps, size))) for size in sizes])


class _Step:
    """The new tokens of one window, for which its cache has made room."""

    def __init__(
        self, cache: WindowCache, segments: Sequence[Sequence[int]], turn_decay: float, reaches: list[Reach]
    ) -> None:
        self.tokens = list(chain(*segments))
        start = len(cache.turns) - len(self.tokens)
        self.places = range(start, len(cache.turns))
        self.is_read = [turn == cache.turns[-1] for turn in cache.turns[start:]]
        seen = cache.stored[..., : len(cache.turns), :]
        self.new = seen[..., start:, :].unbind()
        self.keys, self.values = (half.unbind() for half in seen.chunk(2, 2))
        self.masks: list[Tensor | None] = [None] * len(reaches)
        if turn_decay or len(segments) > 1 or not all(reach.is_whole for reach in reaches):
            turns = torch.tensor([cache.turns], device=seen.device)
            mask = turn_causal_mask(turns[:, start:], turns, turn_decay, seen.dtype)
            limited = {reach: reach.limit(mask, start) for reach in set(reaches)}
            self.masks = [limited[reach] for reach in reaches]

    def attend(self, depth: int, queries: Tensor, keys_and_values: Tensor) -> Tensor:
        """Both are (1, heads, tokens, size)."""
        self.new[depth].copy_(keys_and_values)
        keys, values, mask = self.keys[depth], self.values[depth], self.masks[depth]
        grouped = keys.shape[1] < queries.shape[1]
        return functional.scaled_dot_product_attention(queries, keys, values, mask, enable_gqa=grouped)


def _encode_steps(encoder: Any, steps: list[_Step]) -> Tensor:
    device, dtype, sizes = steps[0].keys[0].device, steps[0].keys[0].dtype, [len(step.tokens) for step in steps]

    def attend(depth: int, projected: Tensor, _: float) -> Tensor:
        halves = projected.to(dtype)[None].transpose(1, 2).tensor_split([encoder.config.num_attention_heads], 1)
        parts = zip(steps, *(half.split(sizes, 2) for half in halves), strict=True)
        attended = [step.attend(depth, queries, others).transpose(1, 2) for step, queries, others in parts]
        return torch.cat(attended, 1).view(len(projected), -1)

    def joined(name: str) -> Tensor:
        return torch.tensor([value for step in steps for value in getattr(step, name)], device=device)

    states = run_layers(encoder, joined("tokens"), joined("places"), attend, joined("is_read").nonzero()[:, 0])
    return torch.stack([turn.mean(0) for turn in states.split([sum(step.is_read) for step in steps])])
