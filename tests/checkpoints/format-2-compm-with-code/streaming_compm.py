"""CoMPM one turn at a time, with cached keys and values and a GRU state per speaker."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from torch import Tensor
from transformers import DynamicCache

from .conversation import Turn
from .cpu_kernels import cpu_kernels
from .encoder_passes import encode_cls, encode_turn_causal
from .layout_compm import OnePassContext
from .processing_compm import CoMPMProcessor
from .token_rows import padded_with_mask


class CoMPMStreamState:
    """All that one live conversation needs: its current window and one state per speaker. The model holds none."""

    def __init__(self, classifier: Any, processor: CoMPMProcessor) -> None:
        self.classifier = classifier
        self.model = classifier.compm
        self.processor = processor
        # Told by name, not by class: under trust_remote_code the processor has its own copy of each class.
        self.one_pass = processor.context_mode == "one_pass"
        self.context: Any = processor.new_context()
        self.speakers: dict[str, int] = {}
        self.gru_states: dict[str, Tensor] = {}
        self.cache: DynamicCache | None = None
        self.latest_row: list[int] = []

    def skip(self, turns: Sequence[Turn]) -> None:
        """Takes in earlier turns without scoring them, so no past window is encoded."""
        self._lay_out(turns)
        self.cache = None
        self._remember(turns)

    def score(self, turn: Turn) -> Tensor:
        """Takes in the next turn and returns its logits."""
        self._lay_out([turn])
        if self.one_pass:
            state = self._encode_in_window(self.context)
        else:
            inputs = self._on_device([self.latest_row], self.processor.tokenizer)
            state = encode_cls(self.model.context_encoder, *inputs)[0]
        if self.model.speaker_memory is not None:
            state = state + self.model.speaker_memory.recall(self.gru_states.get(turn.speaker))
        self._remember([turn])
        return self.classifier.classify(state)

    def _lay_out(self, turns: Sequence[Turn]) -> None:
        speakers = [self.speakers.setdefault(turn.speaker, len(self.speakers)) for turn in turns]
        texts = [turn.text for turn in turns]
        if self.one_pass:
            for segment in self.context.segments(speakers, texts):
                if self.context.add(segment):
                    self.cache = None
        else:
            self.latest_row = self.context.rows(speakers, texts)[-1]

    def _encode_in_window(self, context: OnePassContext) -> Tensor:
        segments = context.window[-1:]
        if self.cache is None:
            self.cache = DynamicCache()
            segments = [[context.builder.cls_id], *context.window]
        input_ids, mask = self._on_device([[t for segment in segments for t in segment]], self.processor.tokenizer)
        turn_ids = input_ids.new_tensor([[-1, *(turn for turn, tokens in enumerate(context.window) for _ in tokens)]])
        encoder, decay = self.model.context_encoder, self.model.config.turn_decay
        with cpu_kernels(input_ids.device):
            states = encode_turn_causal(encoder, input_ids, mask, turn_ids, decay, self.cache)
        return states[0, -len(segments[-1]) :].mean(0)

    def _remember(self, turns: Sequence[Turn]) -> None:
        if self.model.speaker_memory is None:
            return
        rows = self.processor.memory_rows([turn.text for turn in turns])
        vectors = self.model.encode_memory(*self._on_device(rows, self.processor.memory_tokenizer))
        own_turns = defaultdict(list)
        for index, turn in enumerate(turns):
            own_turns[turn.speaker].append(index)
        for speaker, indices in own_turns.items():
            self.gru_states[speaker] = self.model.speaker_memory.update(vectors[indices], self.gru_states.get(speaker))

    def _on_device(self, rows: list[list[int]], tokenizer: Any) -> tuple[Tensor, Tensor]:
        ids, mask = padded_with_mask(rows, tokenizer)
        return ids.to(self.model.device), mask.to(self.model.device)
