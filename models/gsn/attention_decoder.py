"""GSN's decoder: a GRU that attends to the turn being answered."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence
from transformers.utils import ModelOutput

from .configuration_gsn import GSNConfig


@dataclass
class ReplyMemory(ModelOutput):
    """What a reply is written from, a row per reply: `generate`'s `encoder_outputs`.

    Attributes:
        last_hidden_state: The answered turn's states from the turn-level encoder, and its word states.
        attention_keys: Their projections for attention.
        blocked: 0 at a real entry and -inf at padding.
        start: The decoder's state before the first token.
    """

    last_hidden_state: Tensor = None  # pyright: ignore[reportAssignmentType]
    attention_keys: Tensor = None  # pyright: ignore[reportAssignmentType]
    blocked: Tensor = None  # pyright: ignore[reportAssignmentType]
    start: Tensor = None  # pyright: ignore[reportAssignmentType]


class AttentionDecoder(nn.Module):
    """Writes a reply word by word. Its state joins every layer's hidden state and the last attention context."""

    def __init__(self, config: GSNConfig) -> None:
        super().__init__()
        size, memory = config.decoder_size, config.hidden_size
        self.state_widths = [*[size] * config.decoder_layers, memory]
        # The BiLSTM lends its embeddings. A backbone cannot, because FSDP may shard them apart.
        self.own_embeddings = (
            None if config.word_config is None else nn.Embedding(config.vocab_size, config.embedding_size)
        )
        # The graph adds up its messages, so a turn's state grows with its number of neighbours.
        self.memory_norm = nn.LayerNorm(memory)
        self.reduce = nn.Linear(memory, size)
        self.from_word, self.from_context = nn.Linear(config.embedding_size, size), nn.Linear(memory, size, bias=False)
        self.cells = nn.ModuleList(nn.GRUCell(size, size) for _ in range(config.decoder_layers))
        self.key, self.query = nn.Linear(memory, size, bias=False), nn.Linear(size, size)
        self.score = nn.Linear(size, 1, bias=False)
        self.mix, self.vocabulary = nn.Linear(size + memory, size), nn.Linear(size, config.vocab_size)
        self.dropout = nn.Dropout(config.dropout)

    def remember(self, entries: Tensor, mask: Tensor, summary: Tensor) -> ReplyMemory:
        entries = self.memory_norm(entries)
        hidden = self.reduce(self.memory_norm(summary)).relu().to(entries.dtype)
        start = torch.cat([*[hidden] * len(self.cells), torch.zeros_like(entries[:, 0])], 1)
        blocked = torch.zeros_like(mask, dtype=entries.dtype).masked_fill(~mask, -torch.inf)
        return ReplyMemory(entries, self.key(entries), blocked, start)

    def forward(self, words: Tensor, mask: Tensor, memory: ReplyMemory, owners: Tensor) -> Tensor:
        """The logits after each real word of whole replies, in order. Reply i reads row `owners[i]` of the memory."""
        inputs = self.from_word(self.dropout(words))
        packed = pack_padded_sequence(inputs, mask.sum(1).cpu(), batch_first=True, enforce_sorted=False)
        *parts, start = (part.index_select(0, owners[packed.sorted_indices]) for part in memory.to_tuple())
        state = list(start.split(self.state_widths, 1))
        outputs = []
        for step_inputs in packed.data.split(packed.batch_sizes.tolist()):
            if (going := len(step_inputs)) < len(state[0]):  # replies that have ended cost nothing more
                parts, state = [part[:going] for part in parts], [part[:going] for part in state]
            state = self._step(step_inputs, state, *parts)
            outputs.append(torch.cat(state[-2:], 1))
        unpacked, _ = pad_packed_sequence(PackedSequence(torch.cat(outputs), *packed[1:]), batch_first=True)
        return self._logits(unpacked[mask])

    def advance(self, words: Tensor, state: Tensor, memory: ReplyMemory) -> tuple[Tensor, Tensor]:
        """The logits after each of `words`, read on from `state`, and the state after the last."""
        parts, outputs = list(state.split(self.state_widths, 1)), []
        for step_inputs in self.from_word(self.dropout(words)).unbind(1):
            parts = self._step(step_inputs, parts, *memory.to_tuple()[:-1])
            outputs.append(torch.cat(parts[-2:], 1))
        return self._logits(torch.stack(outputs, 1)), torch.cat(parts, 1)

    def _step(
        self, inputs: Tensor, state: list[Tensor], entries: Tensor, keys: Tensor, blocked: Tensor
    ) -> list[Tensor]:
        hidden = [inputs + self.from_context(state[-1])]
        for cell, previous in zip(self.cells, state, strict=False):
            hidden.append(cell(hidden[-1], previous))
        weights = (self.score((keys + self.query(hidden[-1])[:, None]).tanh())[..., 0] + blocked).softmax(1)
        return [*hidden[1:], torch.bmm(weights[:, None], entries)[:, 0]]

    def _logits(self, outputs: Tensor) -> Tensor:
        return self.vocabulary(self.mix(self.dropout(outputs))).float()
