"""A GRU cell's update, for cells that project their inputs once and use them many times."""

import torch
from torch import Tensor


def gru_update(from_input: Tensor, from_hidden: Tensor, hidden: Tensor) -> Tensor:
    """The next hidden state. The two projections hold the reset, update and new parts in `nn.GRUCell`'s order."""
    widths = [2 * hidden.shape[-1], hidden.shape[-1]]
    input_gates, input_new = from_input.split(widths, -1)
    hidden_gates, hidden_new = from_hidden.split(widths, -1)
    reset, update = (input_gates + hidden_gates).sigmoid().to(hidden.dtype).chunk(2, -1)
    return torch.addcmul(input_new, reset, hidden_new).tanh().lerp(hidden, update)
