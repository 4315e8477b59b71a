"""An n-gram filter that lets a reply state its persona."""

from collections.abc import Callable

import torch
from torch import Tensor
from transformers import LogitsProcessor, NoRepeatNGramLogitsProcessor

from .layout_transfertransfo import PERSONA_STATE


class RepeatFilter(LogitsProcessor):
    """Forbids the n-grams of the reply so far, and those of earlier turns unless the persona has them too.

    Args:
        size: The n.
        ids: The prompts, a row per beam.
        states: Their dialogue states.
        filler: A token that is never written.
    """

    def __init__(self, size: int, ids: Tensor, states: Tensor, filler: int) -> None:
        self.forbid: Callable[..., Tensor] = NoRepeatNGramLogitsProcessor(size)
        self.persona = ids.where(states == PERSONA_STATE, filler)
        self.context = ids.clone()
        self.context[:, -1] = filler  # counting the speaker's token would let only one reply open with "i am a"

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:  # pyright: ignore[reportIncompatibleMethodOverride]
        reply = input_ids[:, self.context.shape[1] :]
        in_persona = self.forbid(torch.cat([self.persona, reply], 1), scores).isinf()
        in_context = self.forbid(torch.cat([self.context, reply], 1), scores)
        return torch.where(in_persona, self.forbid(reply, scores), in_context)
