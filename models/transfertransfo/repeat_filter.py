"""An n-gram filter that lets a reply state its persona."""

from collections.abc import Callable

import torch
from torch import Tensor
from transformers import LogitsProcessor, NoRepeatNGramLogitsProcessor


class RepeatFilter(LogitsProcessor):
    """Forbids the n-grams of the reply so far, and those of earlier turns unless the persona has them too.

    Args:
        size: The n.
        persona_ids: The prompts, a row per beam, with a token that is never written in place of all but the persona.
    """

    def __init__(self, size: int, persona_ids: Tensor) -> None:
        self.forbid: Callable[..., Tensor] = NoRepeatNGramLogitsProcessor(size)
        self.persona_ids = persona_ids

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:  # pyright: ignore[reportIncompatibleMethodOverride]
        reply = input_ids[:, self.persona_ids.shape[1] :]
        in_persona_or_reply = self.forbid(torch.cat([self.persona_ids, reply], 1), scores).isinf()
        return torch.where(in_persona_or_reply, self.forbid(reply, scores), self.forbid(input_ids, scores))
