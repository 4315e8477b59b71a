"""Runs a BERT-shaped encoder on rows laid end to end, so that no layer computes on padding."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .attention_masks import turn_causal_mask
from .backbones import first_position

MAX_PACK_TOKENS = 2048


def packs(attention_mask: Tensor) -> Iterator[tuple[Tensor, int]]:
    """Yields row indices, longest first, in packs of about equal numbers of tokens, with each pack's width."""
    lengths, order = attention_mask.sum(1).sort(descending=True, stable=True)
    if total := int(lengths.sum()):
        count = -(-total // MAX_PACK_TOKENS)
        sizes = ((lengths.cumsum(0) - 1) * count // total).unique_consecutive(return_counts=True)[1].tolist()
        for rows, row_lengths in zip(order.split(sizes), lengths.split(sizes), strict=True):
            yield rows, int(row_lengths[0])


def encode_packed(
    encoder: Any,
    input_ids: Tensor,
    attention_mask: Tensor,
    wanted: Tensor,
    turn_ids: Tensor,
    turn_decay: float | None,
    layers: int,
) -> Tensor:
    """The `wanted` tokens' mean state in the last `layers` layers. With a `turn_decay`, attention is turn-causal."""
    real = attention_mask.bool()
    positions = real.nonzero()[:, 1] + first_position(encoder.config)
    states = encoder.embeddings(input_ids=input_ids[real][None], position_ids=positions[None])[0]
    if hasattr(encoder, "embeddings_project"):  # ELECTRA
        states = encoder.embeddings_project(states)

    blocks = _Blocks(real.sum(1), turn_ids[real], turn_decay, states.dtype)
    read = wanted[real].nonzero()[:, 0]
    *earlier, last = encoder.encoder.layer
    outputs = []
    for depth, layer in enumerate(earlier):
        states = _finish_layer(layer, blocks.attend(layer.attention.self, states), states)
        if depth > len(earlier) - layers:
            outputs.append(states[read])
    # Past the last attention, no token affects another.
    outputs.append(_finish_layer(last, blocks.attend(last.attention.self, states)[read], states[read]))
    return torch.stack(outputs).mean(0)


def _finish_layer(layer: Any, attended: Tensor, states: Tensor) -> Tensor:
    states = layer.attention.output(attended, states)
    return layer.output(layer.intermediate(states), states)


class _Blocks:
    """Neighbouring rows of equal length attend as one batch, which needs no padding either."""

    def __init__(self, lengths: Tensor, turn_ids: Tensor, turn_decay: float | None, dtype: torch.dtype) -> None:
        widths, counts = lengths.unique_consecutive(return_counts=True)
        self.shapes = list(zip(counts.tolist(), widths.tolist(), strict=True))
        self.sizes = [count * width for count, width in self.shapes]
        self.dtype = torch.promote_types(dtype, torch.float32)  # the CPU's attention is slower in bfloat16
        self.masks: list[Tensor | None] = [None] * len(self.sizes)
        if turn_decay is not None:
            for index, turns in enumerate(turn_ids.split(self.sizes)):
                turns = turns.view(self.shapes[index])
                self.masks[index] = turn_causal_mask(turns, turns, turn_decay, self.dtype)

    def attend(self, attention: Any, states: Tensor) -> Tensor:
        heads = attention.num_attention_heads
        rate = attention.dropout.p if attention.training else 0.0
        projections = (attention.query, attention.key, attention.value)
        projected = [project(states).to(self.dtype).split(self.sizes) for project in projections]
        attended = []
        with torch.autocast("cpu", enabled=False):
            for shape, mask, *parts in zip(self.shapes, self.masks, *projected, strict=True):
                query, key, value = (part.view(*shape, heads, -1).transpose(1, 2) for part in parts)
                block = functional.scaled_dot_product_attention(query, key, value, mask, rate)
                attended.append(block.transpose(1, 2).flatten(2).flatten(0, 1))
        return torch.cat(attended).to(states.dtype)
