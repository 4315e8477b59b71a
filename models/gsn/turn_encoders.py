"""GSN's turn-level encoders: information flow along a graph, and HRED's GRU."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from ..base.gru_gates import gru_update
from ..base.modeling_base import pad_by_mask
from .configuration_gsn import GSNConfig

EDGES_PER_CALL = 32_768  # keeps the memory of a very long conversation flat


class EdgeGRU(nn.GRUCell):
    """A GRU cell whose input is the receiver of an edge and whose hidden state is the sender."""

    def received(self, states: Tensor, senders: Tensor, receivers: Tensor) -> Tensor:
        """The sum of the cell's outputs at each node. Its two projections are made per node, not per edge."""
        as_input = nn.functional.linear(states, self.weight_ih, self.bias_ih)
        as_hidden = nn.functional.linear(states, self.weight_hh, self.bias_hh)
        total = torch.zeros_like(states)
        for sender, receiver in zip(senders.split(EDGES_PER_CALL), receivers.split(EDGES_PER_CALL), strict=True):
            projections = as_input.index_select(0, receiver), as_hidden.index_select(0, sender)
            total.index_add_(0, receiver, gru_update(*projections, states.index_select(0, sender)))
        return total


class GraphFlow(nn.Module):
    """Backward and then forward flow over all edges of all conversations at once."""

    def __init__(self, config: GSNConfig) -> None:
        super().__init__()
        self.iterations, self.alpha = config.graph_iterations, config.alpha
        self.directions = ("backward", "forward") if config.backward_flow else ("forward",)
        self.kinds = ("reply", "speaker") if config.speaker_flow else ("reply",)
        size = config.hidden_size
        self.cells = nn.ModuleDict({f"{d}_{kind}": EdgeGRU(size, size) for d in self.directions for kind in self.kinds})

    def forward(self, states: Tensor, is_turn: Tensor, reply_edges: Tensor, speaker_edges: Tensor) -> list[Tensor]:
        """The (turns, hidden) states after each iteration. An edge is a column of an earlier and a later turn."""
        edges = {"reply": reply_edges, "speaker": speaker_edges}
        history = []
        for direction in self.directions:
            for _ in range(self.iterations):
                previous = states
                for kind in self.kinds:
                    earlier, later = edges[kind]
                    cell = self.cells[f"{direction}_{kind}"]
                    assert isinstance(cell, EdgeGRU)
                    change = cell.received(
                        previous, *((later, earlier) if direction == "backward" else (earlier, later))
                    )
                    size = change.detach().norm(dim=1, keepdim=True)  # a norm has no gradient at 0
                    states = states + (self.alpha + size) / (1 + size) * change
                history.append(states)
        return history


class TimeOrderGRU(nn.Module):
    """HRED's encoder, which ignores both graphs."""

    def __init__(self, config: GSNConfig) -> None:
        super().__init__()
        self.gru = nn.GRU(config.hidden_size, config.hidden_size, batch_first=True)

    def forward(self, states: Tensor, is_turn: Tensor, reply_edges: Tensor, speaker_edges: Tensor) -> list[Tensor]:
        packed = pack_padded_sequence(pad_by_mask(states, is_turn), is_turn.sum(1).cpu(), True, enforce_sorted=False)
        return [pad_packed_sequence(self.gru(packed)[0], batch_first=True)[0][is_turn].to(states.dtype)]
