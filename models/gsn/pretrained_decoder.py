"""Lets a pretrained decoder attend to the words of all of a reply's context turns."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import DynamicCache, EncoderDecoderCache, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import ModelOutput

from ..base.modeling_base import CACHE_ARGUMENT, pad_by_mask
from ..base.token_rows import IGNORED_LABEL
from ..encoders.cpu_kernels import cpu_kernels
from ..encoders.encoder_passes import length_groups
from .configuration_gsn import GSNConfig
from .thread_places import THREAD_PLACES

# The most reply tokens in one call, and the padding that costs as much as one more call.
_DECODER_GROUP = (512, 48)


@dataclass
class ContextWords(ModelOutput):
    """What a reply is written from, a row per reply: `generate`'s `encoder_outputs`.

    Attributes:
        last_hidden_state: The word states of its context's turns, end to end.
        mask: False at the padding after them.
    """

    last_hidden_state: Tensor = None  # pyright: ignore[reportAssignmentType]
    mask: Tensor = None  # pyright: ignore[reportAssignmentType]


class TurnConditioner(nn.Module):
    """Adds to each word a projection of its turn's state, and vectors for its turn's places. All start at zero."""

    def __init__(self, config: GSNConfig) -> None:
        super().__init__()
        self.projection = nn.Parameter(torch.empty(config.hidden_size, config.hidden_size))
        self.places = nn.Parameter(torch.empty(config.place_count, config.hidden_size))
        if config.turn_encoder == "graph":
            self.thread_places = nn.Parameter(torch.empty(THREAD_PLACES, config.hidden_size))

    def forward(
        self, words: Tensor, is_word: Tensor, states: Tensor, places: Tensor, in_thread: Tensor | None, is_turn: Tensor
    ) -> ContextWords:
        """All but `is_turn`, which is (replies, turns), have a row per turn, counted through the batch."""
        # At length 1, neither a turn's number of neighbours nor the model's width sets the size of a training step.
        from_states = nn.functional.linear(nn.functional.normalize(states), self.projection)
        shifts = from_states + self.places.index_select(0, places)
        if in_thread is not None:
            shifts = shifts + self.thread_places.index_select(0, in_thread)
        lengths = pad_by_mask(is_word.sum(1), is_turn).sum(1, keepdim=True)
        mask = torch.arange(int(lengths.max()), device=lengths.device) < lengths
        return ContextWords(pad_by_mask((words + shifts[:, None])[is_word], mask), mask)


class ContextCache(EncoderDecoderCache):
    """A cache that leaves the context's keys and values in place, since all beams of a reply have the same."""

    @classmethod
    def empty(cls) -> "ContextCache":
        return cls(DynamicCache(), DynamicCache())

    def reorder_cache(self, beam_idx: Any) -> None:
        self.self_attention_cache.reorder_cache(beam_idx)


def decoder_logits(backbone: PreTrainedModel, ids: Tensor, context: ContextWords, start: int, cache: Any) -> Tensor:
    """The logits after each of `ids`, which go on from `cache` or else open with the token `start`."""
    count, lead = ids.shape[1], getattr(backbone.config, "decoder_start_token_id", None)
    if lead not in (None, start) and (cache is None or not cache.get_seq_length()):
        ids = nn.functional.pad(ids, (1, 0), value=lead)  # BART learnt to write after "</s><s>"
    return backbone(
        encoder_outputs=BaseModelOutput(last_hidden_state=context.last_hidden_state),  # pyright: ignore[reportArgumentType]
        attention_mask=context.mask,
        decoder_input_ids=ids,
        use_cache=cache is not None,
        **{CACHE_ARGUMENT: cache},
    ).logits[:, -count:]


def reply_losses(
    backbone: PreTrainedModel, ids: Tensor, labels: Tensor, context: ContextWords, owners: Tensor, start: int
) -> Tensor:
    """The loss of each reply's `labels` after its `ids`, summed. Reply i reads row `owners[i]` of the context."""
    losses = torch.zeros(len(labels), device=labels.device)
    with cpu_kernels(backbone, labels.device):
        for rows, width in length_groups(backbone, labels != IGNORED_LABEL, _DECODER_GROUP):
            words = int(context.mask[owners[rows]].sum(1).max())
            read = ContextWords(*(part[:, :words].index_select(0, owners[rows]) for part in context.to_tuple()))
            logits = decoder_logits(backbone, ids[rows, :width], read, start, None).flatten(0, 1).float()
            token_losses = nn.functional.cross_entropy(logits, labels[rows, :width].flatten(), reduction="none")
            losses[rows] = token_losses.view(-1, width).sum(1)
    return losses
