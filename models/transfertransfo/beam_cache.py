"""A key-value cache in which the beams of a reply share one copy of their context."""

import torch
from torch import Tensor
from transformers import DynamicCache

from ..encoders.attention_masks import additive_mask


class BeamCache(DynamicCache):
    """Holds a row per prompt: its context, then the tokens of all its beams in the order that they were written.

    A beam is a mask over that row, so following another beam's history moves no keys or values.

    Attributes:
        seen: (prompts * beams, keys), True for the beam's context and its own tokens.
    """

    def __init__(self, context_mask: Tensor, beams: int) -> None:
        super().__init__()
        self.beams = beams
        self.seen = context_mask.bool().repeat_interleave(beams, 0)

    def next_mask(self, dtype: torch.dtype) -> Tensor:
        """Adds a token to each beam, and gives those tokens' mask: (prompts, 1, beams, keys)."""
        prompts = len(self.seen) // self.beams
        own = torch.eye(self.beams, dtype=torch.bool, device=self.seen.device).repeat(prompts, 1)
        self.seen = torch.cat([self.seen, own], 1)
        return additive_mask(self.seen.view(prompts, 1, self.beams, -1), dtype)

    def reorder_cache(self, beam_idx: torch.LongTensor) -> None:
        self.seen = self.seen[beam_idx.to(self.seen.device)]
