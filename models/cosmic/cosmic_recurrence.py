"""COSMIC's five recurrent states, for all conversations and participants of a batch at once."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..base.gru_gates import gru_update
from .configuration_cosmic import CosmicConfig


class CosmicState(NamedTuple):
    """A row per conversation.

    Attributes:
        history: The latest context states: (rows, turns, state).
        keys: Their projections for attention.
        internal: Like `external` and `intent`, (rows, participants, state).
    """

    context: Tensor
    history: Tensor
    keys: Tensor
    internal: Tensor
    external: Tensor
    intent: Tensor
    emotion: Tensor


class TwoPartGRU(nn.GRUCell):
    """A GRU cell whose input is a part that the turn gives, projected before the loop, and then a part from states."""

    def __init__(self, turn_size: int, state_size: int, hidden_size: int) -> None:
        super().__init__(turn_size + state_size, hidden_size)
        self.widths = [turn_size, state_size]

    def prepare(self, from_turns: Tensor) -> tuple[Tensor, Tensor]:
        """The gates that the turns give, and the weights for the other part."""
        turn_weight, state_weight = self.weight_ih.split(self.widths, 1)
        return nn.functional.linear(from_turns, turn_weight, self.bias_ih), state_weight.T.contiguous()

    def advance(self, gates: Tensor, hidden: Tensor) -> Tensor:
        return gru_update(gates, nn.functional.linear(hidden, self.weight_hh, self.bias_hh), hidden)


class CosmicRecurrence(nn.Module):
    """One direction."""

    def __init__(self, config: CosmicConfig) -> None:
        super().__init__()
        utterance, commonsense, state = config.utterance_size, config.commonsense_size, config.state_size
        self.context = TwoPartGRU(utterance, 2 * state, state)
        self.key = nn.Linear(state, utterance)
        self.internal = TwoPartGRU(commonsense, state, state)
        self.external = TwoPartGRU(utterance + commonsense, state, state)
        self.intent = TwoPartGRU(commonsense, state, state)
        self.emotion = TwoPartGRU(utterance, 3 * state, config.emotion_size)
        self.dropout = nn.Dropout(config.recurrent_dropout)
        self.window = config.attention_window

    def forward(self, utterances: Tensor, commonsense: Tensor, speaker_ids: Tensor, backwards: bool = False) -> Tensor:
        """The emotion state at each real turn. The turns are counted through the batch, here and in the inputs."""
        is_turn = speaker_ids >= 0
        lengths = is_turn.sum(1)
        steps = torch.arange(is_turn.shape[1], device=is_turn.device)
        turns = (lengths.cumsum(0) - lengths)[:, None] + (lengths[:, None] - 1 - steps if backwards else steps)
        # Step by step with the longest conversations first, so that those that have ended cost nothing more.
        longest_first = lengths.argsort(descending=True, stable=True)
        order = turns[longest_first].T[is_turn[longest_first].T]
        if not len(order):
            return utterances.new_zeros(0, self.emotion.hidden_size)
        state = self.start(len(speaker_ids), int(speaker_ids.max()) + 1)
        emotions, state = self.advance(
            state, utterances[order], commonsense[order], speaker_ids[is_turn][order], is_turn.sum(0).tolist()
        )
        if self.training:
            # Only a later turn reads the context. A zero gradient rather than none, for which others would wait.
            emotions = emotions + 0 * state.keys.sum()
        return emotions[order.argsort()]

    def start(self, rows: int, participants: int) -> CosmicState:
        zeros, size = self.key.weight.new_zeros, self.context.hidden_size
        people = zeros(rows, participants, size)
        history, keys = zeros(rows, 0, size), zeros(rows, 0, self.key.out_features)
        emotion = zeros(rows, self.emotion.hidden_size)
        return CosmicState(zeros(rows, size), history, keys, people, people, people, emotion)

    def advance(
        self, state: CosmicState, utterances: Tensor, commonsense: Tensor, speakers: Tensor, sizes: Sequence[int]
    ) -> tuple[Tensor, CosmicState]:
        """Reads turns that are listed step by step, `sizes[t]` conversations at step t. Also gives the last state."""
        intents, effects, reactions = commonsense[:, 0], commonsense[:, [1, 3]], commonsense[:, [2, 4]]
        from_turns, (to_context, to_internal, to_external, to_intent, to_emotion) = zip(
            self.context.prepare(utterances),
            self.internal.prepare(effects),
            self.external.prepare(torch.cat([utterances[:, None].expand(-1, 2, -1), reactions], 2)),
            self.intent.prepare(intents),
            self.emotion.prepare(utterances),
            strict=True,
        )
        everyone = torch.arange(state.internal.shape[1], device=speakers.device)
        all_rows = torch.arange(len(state.context), device=speakers.device)
        emotions = []
        by_step = (tensor.split(list(sizes)) for tensor in (utterances, speakers, *from_turns))
        for query, speaker, *gates in zip(*by_step, strict=True):
            if len(query) < len(state.context):
                state = CosmicState(*(part[: len(query)] for part in state))
            own, speaks = (all_rows[: len(query)], speaker), (everyone == speaker[:, None])[..., None]
            context_gates, internal_gates, external_gates, intent_gates, emotion_gates = gates

            before = torch.cat([state.internal[own], state.external[own]], 1)
            context = self.context.advance(context_gates.addmm(before, to_context), state.context)
            attended = (query[:, None] @ state.keys.mT).softmax(2) @ state.history
            internal = self.internal.advance(_by_role(internal_gates + attended @ to_internal, speaks), state.internal)
            external = self.external.advance(_by_role(external_gates + attended @ to_external, speaks), state.external)
            own_internal = internal[own]
            own_intent = self.intent.advance(intent_gates.addmm(own_internal, to_intent), state.intent[own])
            after = torch.cat([own_internal, external[own], own_intent], 1)
            emotion = self.emotion.advance(emotion_gates.addmm(after, to_emotion), state.emotion)

            intent = torch.where(speaks, own_intent[:, None], state.intent)
            context, *others = map(self.dropout, (context, internal, external, intent, emotion))
            history = torch.cat([state.history, context[:, None]], 1)[:, -self.window :]
            keys = torch.cat([state.keys, self.key(context).tanh()[:, None]], 1)[:, -self.window :]
            state = CosmicState(context, history, keys, *others)
            emotions.append(state.emotion)
        return torch.cat(emotions), state


def _by_role(gates: Tensor, speaks: Tensor) -> Tensor:
    """Each participant's gates, from the speaker's and the listeners'."""
    return torch.where(speaks, *gates.chunk(2, 1))
