"""Runs an encoder over padded rows of tokens without paying for the padding."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import PreTrainedModel

from .attention_masks import turn_causal_mask
from .backbones import backbone_kind, first_position, layer_reaches
from .cpu_kernels import cpu_kernels, recomputes_layers
from .packed_pass import encode_packed, last_layers_mean, packs

# Per device type: the most tokens in one encoder call, and the padding that costs as much as one more call.
_CPU_GROUP = (2048, 48)
_ACCELERATOR_GROUP = (16_384, 4096)
# Past this many tokens, training recomputes activations, so that one long conversation cannot exhaust memory.
MAX_TOKENS_WITH_ACTIVATIONS = 8192


def encode_cls(encoder: PreTrainedModel, input_ids: Tensor, attention_mask: Tensor, layers: int = 1) -> Tensor:
    """The mean state of each row's CLS token in the last `layers` layers: (rows, hidden)."""
    rows = torch.arange(len(input_ids), device=input_ids.device)[:, None]
    place = attention_mask.sum(1, keepdim=True) - 1 if backbone_kind(encoder.config).cls_last else rows * 0
    is_cls = torch.arange(input_ids.shape[1], device=input_ids.device) == place
    return _mean_states(encoder, input_ids, attention_mask, is_cls, rows.expand_as(input_ids), layers=layers)


def encode_row_means(encoder: PreTrainedModel, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
    """The mean last-layer state of each row: (rows, hidden)."""
    rows = torch.arange(len(input_ids), device=input_ids.device)[:, None]
    return _mean_states(encoder, input_ids, attention_mask, attention_mask.bool(), rows.expand_as(input_ids))


def encode_turn_means(
    encoder: PreTrainedModel,
    input_ids: Tensor,
    attention_mask: Tensor,
    turn_ids: Tensor,
    target_mask: Tensor,
    turn_decay: float,
) -> Tensor:
    """The mean last-layer state of each turn, under the turn-causal mask: (turns, hidden)."""
    return _mean_states(encoder, input_ids, attention_mask, target_mask, turn_ids, turn_decay)


def _mean_states(
    encoder: PreTrainedModel,
    input_ids: Tensor,
    attention_mask: Tensor,
    wanted: Tensor,
    owners: Tensor,
    turn_decay: float | None = None,
    layers: int = 1,
) -> Tensor:
    """For each number in `owners`, the mean state of its `wanted` tokens.

    With a `turn_decay`, the owners are turns and attention is turn-causal.
    """
    packed = can_pack(encoder, input_ids.device)

    def encode(ids: Tensor, mask: Tensor, read: Tensor, owned_by: Tensor) -> Tensor:
        return (encode_packed if packed else _encode_padded)(encoder, ids, mask, read, owned_by, turn_decay, layers)

    run = with_bounded_memory(encode, encoder, attention_mask)
    counts = torch.bincount(owners[wanted])
    exact = torch.promote_types(encoder.dtype, torch.float32)
    sums = torch.zeros(len(counts), encoder.config.hidden_size, dtype=exact, device=input_ids.device)
    for rows, width in packs(attention_mask) if packed else length_groups(encoder, attention_mask):
        ids, mask, read, owned_by = (grid[rows, :width] for grid in (input_ids, attention_mask, wanted, owners))
        sums.index_add_(0, owned_by[read], run(ids, mask, read, owned_by).to(exact))
    return (sums / counts[:, None]).to(encoder.dtype)


def can_pack(encoder: PreTrainedModel, device: torch.device) -> bool:
    """Whether rows can be laid end to end: on a CPU, unless FSDP or checkpointing hooks into the layers' calls."""
    if device.type != "cpu" or not backbone_kind(encoder.config).turn_causal or is_sharded(encoder):
        return False
    return not recomputes_layers(encoder)


def _encode_padded(
    encoder: PreTrainedModel,
    input_ids: Tensor,
    attention_mask: Tensor,
    wanted: Tensor,
    turn_ids: Tensor,
    turn_decay: float | None,
    layers: int,
) -> Tensor:
    """What `encode_packed` gives, through the encoder's own `forward`."""
    with cpu_kernels(encoder, input_ids.device):
        if turn_decay is not None:
            return encode_turn_causal(encoder, input_ids, attention_mask, turn_ids, turn_decay)[wanted]
        # DeBERTa cannot take a boolean mask.
        output = encoder(input_ids=input_ids, attention_mask=attention_mask.long(), output_hidden_states=layers > 1)
    return last_layers_mean(output, wanted, layers)


def encode_turn_causal(
    encoder: PreTrainedModel,
    input_ids: Tensor,
    attention_mask: Tensor,
    turn_ids: Tensor,
    turn_decay: float = 0.0,
) -> Tensor:
    """Token states where a token sees its whole turn and all earlier ones, as far as the backbone's layers reach."""
    mask = turn_causal_mask(turn_ids, turn_ids, turn_decay, encoder.dtype)
    mask.masked_fill_(~attention_mask.bool()[:, None, None], torch.finfo(mask.dtype).min)
    reaches = layer_reaches(encoder.config)
    masks = {("full" if own.window is None else "sliding") + "_attention": own.limit(mask) for own in set(reaches)}
    positions = torch.arange(input_ids.shape[1], device=input_ids.device) + first_position(encoder.config)
    return encoder(
        input_ids=input_ids,
        attention_mask=masks if "sliding_attention" in masks else masks["full_attention"],
        position_ids=positions.expand_as(input_ids),
    ).last_hidden_state


def is_sharded(encoder: nn.Module) -> bool:
    """Whether FSDP holds it. Each call then gathers weights from all processes, so all must make the same calls."""
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return False
    from torch.distributed.fsdp import FSDPModule, FullyShardedDataParallel

    return any(isinstance(module, FSDPModule | FullyShardedDataParallel) for module in encoder.modules())


def length_groups(
    encoder: nn.Module, attention_mask: Tensor, cpu_group: tuple[int, int] | None = None
) -> Iterator[tuple[Tensor, int]]:
    """Yields the indices of rows of similar length, with the width that holds them."""
    if is_sharded(encoder):
        yield torch.arange(len(attention_mask), device=attention_mask.device), attention_mask.shape[1]
        return
    max_tokens, max_padding = (cpu_group or _CPU_GROUP) if attention_mask.device.type == "cpu" else _ACCELERATOR_GROUP
    sorted_lengths, order = attention_mask.sum(1).sort(descending=True, stable=True)
    lengths = sorted_lengths.tolist()
    start = padding = 0
    for end, length in enumerate(lengths):
        width = lengths[start]
        padding += width - length
        if end > start and (padding > max_padding or (end - start + 1) * width > max_tokens):
            yield order[start:end], width
            start, padding = end, 0
    if lengths:
        yield order[start:], lengths[start]


def with_bounded_memory(encode: Callable[..., Any], encoder: nn.Module, attention_mask: Tensor) -> Callable[..., Any]:
    training = encoder.training and torch.is_grad_enabled()
    if training and attention_mask.sum() > MAX_TOKENS_WITH_ACTIVATIONS and not is_sharded(encoder):
        return partial(checkpoint, encode, use_reentrant=False)
    return encode
