"""CoMPM's speaker memory: a GRU over each speaker's own turns."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from .configuration_compm import CoMPMConfig


class SpeakerMemory(nn.Module):
    """Turns the memory encoder's vectors into the term that is added to each turn's context vector."""

    def __init__(self, config: CoMPMConfig) -> None:
        super().__init__()
        dropout = config.memory_dropout if config.memory_layers > 1 else 0.0
        self.gru = nn.GRU(config.memory_config.hidden_size, config.memory_size, config.memory_layers, dropout=dropout)
        self.projection = nn.Linear(config.memory_size, config.hidden_size) if config.project_memory else nn.Identity()

    def forward(self, vectors: Tensor, speaker_ids: Tensor) -> Tensor:
        """Runs the GRU once over every speaker's turns.

        Args:
            vectors: (remembered turns, hidden), one for each turn whose speaker speaks again, in reading order.
            speaker_ids: (conversations, turns), -1 for padding.

        Returns:
            (real turns, hidden), from the GRU's output after the same speaker's previous turn.
        """
        # The bookkeeping stays on the CPU, where a packed sequence wants its batch sizes.
        conversation, turn = (speaker_ids >= 0).cpu().nonzero(as_tuple=True)
        chain, by_chain = (conversation * speaker_ids.shape[1] + speaker_ids.cpu()[conversation, turn]).sort(
            stable=True
        )
        _, which, sizes = chain.unique_consecutive(return_inverse=True, return_counts=True)
        step = torch.arange(len(chain)) - (sizes.cumsum(0) - sizes)[which]
        links = (step < sizes[which] - 1).nonzero()[:, 0]
        if len(links) != len(vectors):
            raise ValueError(f"these speakers need {len(links)} memory rows, but {len(vectors)} were given")

        memory = vectors.new_zeros(len(chain), self.gru.hidden_size)
        if len(links):
            # A packed sequence goes step by step, with the longest chains first within a step.
            links = links[sizes[which[links]].argsort(descending=True, stable=True)]
            links = links[step[links].argsort(stable=True)]
            vector_rows = by_chain[links].argsort().argsort().to(vectors.device)
            with torch.autocast(vectors.device.type, enabled=False):
                outputs, _ = self.gru(PackedSequence(vectors[vector_rows], step[links].bincount()))
            memory[by_chain[links + 1].to(vectors.device)] = outputs.data
        elif self.training:
            # A zero gradient rather than none, for which other processes would wait.
            memory = memory + 0 * self.gru(vectors.reshape(-1, self.gru.input_size).sum(0, keepdim=True))[0]
        return self.projection(memory)

    def recall(self, state: Tensor | None) -> Tensor:
        """One speaker's term, from their GRU state (None before their first turn)."""
        return self.projection(
            self.gru.all_weights[0][0].new_zeros(self.gru.hidden_size) if state is None else state[-1]
        )

    def update(self, vectors: Tensor, state: Tensor | None) -> Tensor:
        """One speaker's GRU state after further turns of theirs."""
        return self.gru(vectors, state)[1]
