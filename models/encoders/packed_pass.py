"""Runs an encoder on tokens laid end to end, so that no layer computes on padding."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .attention_masks import Reach, turn_causal_mask
from .backbones import backbone_kind, first_position, layer_reaches
from .cpu_kernels import cpu_kernels
from .lent_attention import Attend, forward_attending

# Enough for a product to run at full speed, and few enough for its result to stay in the processor's cache.
MAX_PACK_TOKENS = 1024
# glibc keeps up to twice the largest block that it has freed, and returns more to the system. Without this one, which
# is never touched, it would return and refetch each layer's memory, and a pass would take half as long again.
torch.empty(31 * 2**20, dtype=torch.uint8, device="cpu")
# Queries attend in spans of this many, so that most of the later turns' keys are skipped rather than masked.
QUERY_SPAN = 64


def packs(attention_mask: Tensor) -> Iterator[tuple[Tensor, int]]:
    """Yields row indices, longest first, in packs of about equal numbers of tokens, with each pack's width."""
    lengths, order = attention_mask.sum(1).sort(descending=True, stable=True)
    sizes = pack_sizes(lengths)
    for rows, row_lengths in zip(order.split(sizes), lengths.split(sizes), strict=True):
        yield rows, int(row_lengths[0])


def pack_sizes(lengths: Tensor) -> list[int]:
    """How many neighbouring rows go into each pack."""
    total = int(lengths.sum())
    if total <= MAX_PACK_TOKENS:
        return [len(lengths)] if total else []
    count = -(-total // MAX_PACK_TOKENS)
    return ((lengths.cumsum(0) - 1) * count // total).unique_consecutive(return_counts=True)[1].tolist()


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
    attend = _WithinRows(encoder, real.sum(1), turn_ids[real], turn_decay)
    return run_layers(encoder, input_ids[real], real.nonzero()[:, 1], attend, wanted[real].nonzero()[:, 0], layers)


def run_layers(encoder: Any, tokens: Tensor, places: Tensor, attend: Attend, read: Tensor, layers: int = 1) -> Tensor:
    """The mean state, in the last `layers` layers, of the tokens at `read`. `places` count from each row's start."""
    positions = places + first_position(encoder.config)
    with cpu_kernels(encoder, tokens.device, own_attention=True):
        if backbone_kind(encoder.config).bert_layers:
            return _run_bert_layers(encoder, tokens, positions, attend, read, layers)
        output = forward_attending(encoder, tokens, positions, attend, output_hidden_states=layers > 1)
    return last_layers_mean(output, (0, read), layers)


def last_layers_mean(output: Any, index: Any, layers: int) -> Tensor:
    """The mean over the last `layers` layers of an encoder's output, at `index`."""
    last = output.hidden_states[1:][-layers:] if layers > 1 else [output.last_hidden_state]
    return torch.stack([states[index] for states in last]).mean(0)


def head_counts(config: Any) -> list[int]:
    """Of the queries, the keys and the values."""
    shared = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    return [config.num_attention_heads, shared, shared]


def _run_bert_layers(
    encoder: Any, tokens: Tensor, positions: Tensor, attend: Attend, read: Tensor, layers: int
) -> Tensor:
    types = torch.zeros_like(tokens)[None]
    states = encoder.embeddings(input_ids=tokens[None], position_ids=positions[None], token_type_ids=types)[0]
    if hasattr(encoder, "embeddings_project"):  # ELECTRA
        states = encoder.embeddings_project(states)
    outputs = []
    for depth, layer in enumerate(encoder.encoder.layer):
        later, own = len(encoder.encoder.layer) - 1 - depth, layer.attention.self
        attended = attend(depth, _projected(own, states), own.dropout.p if own.training else 0.0).to(states.dtype)
        if not later:  # past the last attention, no token affects another
            attended, states = attended[read], states[read]
        states = layer.attention.output(attended, states)
        states = layer.output(layer.intermediate(states), states)
        if later < layers:
            outputs.append(states[read] if later else states)
    return torch.stack(outputs).mean(0)


def _projected(attention: Any, states: Tensor) -> Tensor:
    shape = (len(states), 3 * attention.num_attention_heads, -1)
    if hasattr(attention, "query_key_value"):  # in int8 they are one product
        return attention.query_key_value(states).view(shape)
    return torch.cat([attention.query(states), attention.key(states), attention.value(states)], 1).view(shape)


class _WithinRows:
    """Each row attends to itself. Neighbouring rows of equal length do so as one batch, which needs no padding."""

    def __init__(self, encoder: Any, lengths: Tensor, turn_ids: Tensor, turn_decay: float | None) -> None:
        widths, counts = lengths.unique_consecutive(return_counts=True)
        self.shapes = list(zip(counts.tolist(), widths.tolist(), strict=True))
        self.sizes = [count * width for count, width in self.shapes]
        self.dtype = torch.promote_types(encoder.dtype, torch.float32)  # the CPU's attention is slower in bfloat16
        self.heads, self.reaches = head_counts(encoder.config), layer_reaches(encoder.config)
        blocks = [turns.view(shape) for shape, turns in zip(self.shapes, turn_ids.split(self.sizes), strict=True)]
        self.masks = {
            reach: [_span_masks(turns, turn_decay, reach, self.dtype) for turns in blocks]
            for reach in set(self.reaches)
        }

    def __call__(self, depth: int, projected: Tensor, rate: float) -> Tensor:
        attended, group = [], self.heads[0] // self.heads[1]
        with torch.autocast("cpu", enabled=False):
            blocks = projected.to(self.dtype).split(self.sizes)
            for shape, masks, block in zip(self.shapes, self.masks[self.reaches[depth]], blocks, strict=True):
                query, key, value = block.unflatten(0, shape).transpose(1, 2).split(self.heads, 1)
                if group > 1:
                    key, value = key.repeat_interleave(group, 1), value.repeat_interleave(group, 1)
                if masks is None:
                    rows = functional.scaled_dot_product_attention(query, key, value, None, rate).transpose(1, 2)
                else:
                    spans = zip(query.split(QUERY_SPAN, 2), masks, strict=True)
                    rows = torch.cat([_attend_up_to(span, key, value, mask, rate) for span, mask in spans], 1)
                attended.append(rows.reshape(len(block), -1))
        return attended[0] if len(attended) == 1 else torch.cat(attended)


def _span_masks(turns: Tensor, turn_decay: float | None, reach: Reach, dtype: torch.dtype) -> list[Tensor] | None:
    """A mask for each span of queries, over the keys up to the end of its last turn. None if all see all."""
    if turn_decay is None and reach.is_whole:
        return None
    masks = []
    for number, span in enumerate(turns.split(QUERY_SPAN, 1)):
        start = number * QUERY_SPAN
        end = start + span.shape[1] if reach.one_way else int((turns <= span[:, -1:]).sum(1).max())
        masks.append(reach.limit(turn_causal_mask(span, turns[:, :end], turn_decay or 0.0, dtype), start))
    return masks


def _attend_up_to(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, rate: float) -> Tensor:
    key, value = key[:, :, : mask.shape[-1]], value[:, :, : mask.shape[-1]]
    if rate or torch.is_grad_enabled():  # the fused kernel keeps no weights for the backward pass
        return functional.scaled_dot_product_attention(query, key, value, mask, rate).transpose(1, 2)
    # On so few queries, plain products share the cores better.
    scores = query @ key.mT
    return (torch.add(mask, scores, alpha=query.shape[-1] ** -0.5, out=scores).softmax(-1) @ value).transpose(1, 2)
