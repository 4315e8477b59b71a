"""Forward-only COSMIC, one turn at a time."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ...data.conversation import Turn
from ..base.modeling_base import StreamState
from .processing_cosmic import CosmicProcessor

_PERSONAL_STATES = ("internal", "external", "intent")


class CosmicStreamState(StreamState):
    """The recurrence's state. Its last participant is one who has only listened, as every newcomer has."""

    def __init__(self, classifier: Any, processor: CosmicProcessor) -> None:
        self.classifier = classifier
        self.model = classifier.cosmic
        self.processor = processor
        self.speakers: dict[str, int] = {}
        self.state = self.model.onwards.start(rows=1, participants=1)

    def skip(self, turns: Sequence[Turn]) -> None:
        self._advance(turns, *self._turn_inputs(turns))

    @classmethod
    def score(cls, states: Sequence["CosmicStreamState"], turns: Sequence[Turn]) -> Tensor:
        utterances, commonsense = states[0]._turn_inputs(turns)
        each = zip(states, turns, utterances.split(1), commonsense.split(1), strict=True)
        emotions = [state._advance([turn], *inputs) for state, turn, *inputs in each]
        return states[0].classifier.classify(torch.cat(emotions), utterances)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.state)

    def _turn_inputs(self, turns: Sequence[Turn]) -> tuple[Tensor, Tensor]:
        inputs = self.processor.collate_texts([self.processor.encode_texts([turn.text for turn in turns])])
        return self.model.turn_inputs(**{name: value.to(self.model.device) for name, value in inputs.items()})

    def _advance(self, turns: Sequence[Turn], utterances: Tensor, commonsense: Tensor) -> Tensor:
        device, listener = self.model.device, len(self.speakers)
        speakers = [self.speakers.setdefault(turn.speaker, len(self.speakers)) for turn in turns]
        if len(self.speakers) > listener:
            copies = torch.arange(len(self.speakers) + 1, device=device).clamp(max=listener)
            self.state = self.state._replace(
                **{name: getattr(self.state, name)[:, copies] for name in _PERSONAL_STATES}
            )
        with torch.autocast(device.type, enabled=False):  # as offline
            emotions, self.state = self.model.onwards.advance(
                self.state, utterances, commonsense, torch.tensor(speakers, device=device), [1] * len(turns)
            )
        return emotions
