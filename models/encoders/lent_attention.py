"""An attention in transformers' registry that a caller can take over for one call. Otherwise it is "sdpa"."""

from collections.abc import Callable
from itertools import count
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface

from ...errors import InputError

LENT_ATTENTION = "compm_lent"

# Takes a layer's depth, the tokens' (tokens, heads, size) with the queries' heads, then the keys' and then the
# values', and the rate of dropout. Gives (tokens, queries' heads times size).
Attend = Callable[[int, Tensor, float], Tensor]


def forward_attending(encoder: Any, tokens: Tensor, positions: Tensor, attend: Attend, **arguments: Any) -> Any:
    """The encoder's own output for one row of `tokens`, with `attend` as every layer's attention."""
    depths = count()

    def borrower(query: Tensor, key: Tensor, value: Tensor, rate: float) -> Tensor:
        return attend(next(depths), torch.cat([query[0], key[0], value[0]]).transpose(0, 1), rate).to(value.dtype)

    unused = torch.zeros(1, 1, 1, 1, device=tokens.device)  # keeps transformers from building a mask
    output = encoder(
        input_ids=tokens[None], position_ids=positions[None], attention_mask=unused, borrower=borrower, **arguments
    )
    if next(depths) != encoder.config.num_hidden_layers:
        raise InputError(f"this model needs its backbone's attention implementation to stay '{LENT_ATTENTION}'")
    return output


def _attention(module: Any, query: Tensor, key: Tensor, value: Tensor, *args: Any, **kwargs: Any) -> Any:
    if (borrower := kwargs.get("borrower")) is None:
        return AttentionInterface()["sdpa"](module, query, key, value, *args, **kwargs)
    usual = query.shape[-1] ** -0.5
    if (scaling := kwargs.get("scaling") or usual) != usual:
        query = query * (scaling / usual)
    return borrower(query, key, value, kwargs.get("dropout", 0.0)).view(1, query.shape[2], query.shape[1], -1), None


AttentionInterface.register(LENT_ATTENTION, _attention)
AttentionMaskInterface.register(LENT_ATTENTION, AttentionMaskInterface()["sdpa"])
