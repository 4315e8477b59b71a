"""CoMPM (Lee and Lee, 2022): a context encoder plus a memory of each speaker's own turns."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_sequence
from transformers import AutoConfig, PreTrainedModel, PreTrainedTokenizerBase

from .configuration_compm import CoMPMConfig
from .data.conversation import Turn
from .errors import InputError
from .models.base.configuration_base import label_fields
from .models.base.modeling_base import (
    ConversationPreTrainedModel,
    StreamState,
    TurnClassifier,
    TurnClassifierOutput,
    TurnEncoderOutput,
    pad_by_mask,
    turn_loss,
)
from .models.base.token_rows import padded_with_mask
from .models.encoders.backbones import build_encoder, first_layers, hub_id, load_encoder, set_attention_dropout
from .models.encoders.cached_pass import WindowCache, encode_next_turns
from .models.encoders.encoder_passes import encode_cls, encode_turn_means, is_sharded
from .processing_compm import CoMPMProcessor

MEMORY_KINDS = ("frozen", "trained", "scratch", "none")
# A stream's memory encoder reads the waiting turns once one is needed, or once there are this many.
MAX_WAITING_TURNS = 8

Model = TypeVar("Model", bound="CoMPMPreTrainedModel")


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

    def recall(self, states: Sequence[Tensor | None]) -> Tensor:
        """Each speaker's term, from their GRU state (None before their first turn)."""
        return self.projection(self._stacked(states)[-1])

    def update(self, vectors: Sequence[Tensor], states: Sequence[Tensor | None]) -> list[Tensor]:
        """Each speaker's GRU state after the `vectors` of further turns of theirs."""
        with torch.autocast(vectors[0].device.type, enabled=False):
            _, updated = self.gru(pack_sequence(list(vectors), enforce_sorted=False), self._stacked(states))
        return [state.clone() for state in updated.unbind(1)]  # a view would keep the whole batch alive

    def _stacked(self, states: Sequence[Tensor | None]) -> Tensor:
        start = self.gru.all_weights[0][0].new_zeros(self.gru.num_layers, self.gru.hidden_size)
        return torch.stack([start if state is None else state for state in states], 1)


class CoMPMPreTrainedModel(ConversationPreTrainedModel):
    config: CoMPMConfig
    processor_class = CoMPMProcessor
    base_model_prefix = "compm"

    @classmethod
    def from_backbones(
        cls: type[Model],
        backbone: str,
        *,
        labels: Sequence[str] | None = None,
        context_mode: str = "one_pass",
        memory: str | None = None,
        memory_backbone: str | None = None,
        memory_encoder_layers: int | None = None,
        attention_dropout: float | None = None,
        **config_fields: Any,
    ) -> Model:
        """Starts an untrained model from pretrained encoders, named by Hub id or path.

        Args:
            backbone: The context encoder.
            labels: The classes, in order.
            context_mode: See `CoMPMConfig`.
            memory: The memory encoder is "frozen" (the default), "trained", or trained from "scratch";
                "none" leaves out the speaker memory, as "target_only" does.
            memory_backbone: The memory encoder, if it differs from `backbone`.
            memory_encoder_layers: Keeps only the memory encoder's first layers, which makes it cheaper.
            attention_dropout: Replaces the backbones' own; 0 trains faster on a CPU.
            config_fields: Other fields of `CoMPMConfig`.
        """
        memory = memory or ("none" if context_mode == "target_only" else "frozen")
        if memory not in MEMORY_KINDS:
            raise InputError(f"memory is '{memory}'; use one of: {', '.join(MEMORY_KINDS)}")
        if memory == "none" and (memory_backbone or memory_encoder_layers):
            raise InputError("memory_backbone or memory_encoder_layers is set, but this model has no speaker memory")
        context_config = memory_config = AutoConfig.from_pretrained(backbone)
        differ = memory_backbone is not None and memory_backbone != backbone
        if memory_backbone and differ:
            memory_config = AutoConfig.from_pretrained(memory_backbone)
        if memory_encoder_layers is not None:
            memory_config = first_layers(memory_config, memory_encoder_layers)
        for encoder_config in (context_config, memory_config):
            set_attention_dropout(encoder_config, attention_dropout)
        config = CoMPMConfig(
            backbone=hub_id(backbone),
            context_config=context_config,
            memory_config=None if memory == "none" else memory_config,
            context_mode=context_mode,
            freeze_memory_encoder=memory == "frozen",
            **{"project_memory": differ, **config_fields, **label_fields(labels)},
        )
        context_encoder = load_encoder(config.context_config)
        config.context_config = context_encoder.config
        memory_encoder = None
        if config.memory_config is not None:
            memory_encoder = load_encoder(config.memory_config, pretrained=memory != "scratch")
            config.memory_config = memory_encoder.config
        model = cls(config, context_encoder, memory_encoder).eval()
        model.find_processor = partial(CoMPMProcessor.from_backbones, config)
        return model


class CoMPMModel(CoMPMPreTrainedModel):
    """One vector per turn: its context vector plus its speaker's memory."""

    _keys_to_ignore_on_load_unexpected = [r"^classifier\."]

    def __init__(
        self,
        config: CoMPMConfig,
        context_encoder: PreTrainedModel | None = None,
        memory_encoder: PreTrainedModel | None = None,
    ) -> None:
        super().__init__(config)
        # `from_pretrained(path, context_mode=...)` changes fields after the config has checked them.
        config.prepare_backbones()
        self.context_encoder = context_encoder or build_encoder(config.context_config)
        self.memory_encoder = self.speaker_memory = None
        if config.memory_config is not None:
            self.memory_encoder = memory_encoder or build_encoder(config.memory_config)
            self.memory_encoder.requires_grad_(not config.freeze_memory_encoder)
            self.speaker_memory = SpeakerMemory(config)
        self.post_init()

    def get_input_embeddings(self) -> nn.Module:
        return self.context_encoder.get_input_embeddings()

    def train(self, mode: bool = True) -> "CoMPMModel":
        super().train(mode)
        if self.memory_encoder is not None and self.config.freeze_memory_encoder:
            # `from_pretrained` ends here too, with every weight trainable again.
            self.memory_encoder.eval().requires_grad_(False)
        return self

    def encode_memory(self, memory_input_ids: Tensor, memory_attention_mask: Tensor) -> Tensor:
        """The memory encoder's vector for each row. If it is frozen, keep these and pass them as `memory_vectors`."""
        assert self.memory_encoder is not None
        with torch.set_grad_enabled(torch.is_grad_enabled() and not self.config.freeze_memory_encoder):
            if not len(memory_input_ids) and (self.training or is_sharded(self.memory_encoder)):
                # Other processes wait for this encoder's gradients, so it runs even with nothing to read.
                placeholder = memory_input_ids.new_ones(1, 1)
                return encode_cls(self.memory_encoder, placeholder, placeholder)[:0]
            return encode_cls(self.memory_encoder, memory_input_ids, memory_attention_mask)

    def forward(
        self,
        speaker_ids: Tensor,
        input_ids: Tensor,
        attention_mask: Tensor,
        turn_ids: Tensor | None = None,
        target_mask: Tensor | None = None,
        memory_input_ids: Tensor | None = None,
        memory_attention_mask: Tensor | None = None,
        memory_vectors: Tensor | None = None,
    ) -> TurnEncoderOutput:
        """Takes the tensors that `CoMPMProcessor` builds and describes."""
        if (turn_ids is not None) != (self.config.context_mode == "one_pass"):
            raise ValueError(f"the processor's context_mode is not the model's ('{self.config.context_mode}')")
        if turn_ids is not None and target_mask is not None:
            turns = encode_turn_means(
                self.context_encoder, input_ids, attention_mask, turn_ids, target_mask, self.config.turn_decay
            )
        else:
            turns = encode_cls(self.context_encoder, input_ids, attention_mask)
        if self.speaker_memory is not None:
            if memory_vectors is None:
                if memory_input_ids is None or memory_attention_mask is None:
                    raise ValueError("this model has a speaker memory, but the processor built no memory_input_ids")
                memory_vectors = self.encode_memory(memory_input_ids, memory_attention_mask)
            turns = turns + self.speaker_memory(memory_vectors.to(turns.dtype), speaker_ids)
        return TurnEncoderOutput(last_hidden_state=pad_by_mask(turns, speaker_ids >= 0))


class CoMPMForTurnClassification(CoMPMPreTrainedModel, TurnClassifier):
    """CoMPM with a linear head that labels every turn."""

    def __init__(
        self,
        config: CoMPMConfig,
        context_encoder: PreTrainedModel | None = None,
        memory_encoder: PreTrainedModel | None = None,
    ) -> None:
        super().__init__(config)
        self.compm = CoMPMModel(config, context_encoder, memory_encoder)
        self.classifier = nn.Linear(config.hidden_size, len(config.id2label or ()))
        self.post_init()

    def classify(self, states: Tensor) -> Tensor:
        return self.classifier(states) / self.config.calibration_temperature

    def start_stream(self, processor: CoMPMProcessor, cache_dtype: torch.dtype) -> StreamState:
        return CoMPMStreamState(self, processor, cache_dtype)

    def forward(
        self,
        speaker_ids: Tensor,
        input_ids: Tensor,
        attention_mask: Tensor,
        turn_ids: Tensor | None = None,
        target_mask: Tensor | None = None,
        memory_input_ids: Tensor | None = None,
        memory_attention_mask: Tensor | None = None,
        memory_vectors: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
    ) -> TurnClassifierOutput:
        """`labels` is (conversations, turns), -100 where unlabelled. `num_items_in_batch` counts a whole step's."""
        states = self.compm(
            speaker_ids,
            input_ids,
            attention_mask,
            turn_ids,
            target_mask,
            memory_input_ids,
            memory_attention_mask,
            memory_vectors,
        ).last_hidden_state
        logits = self.classify(states)
        loss = None if labels is None else turn_loss(logits, labels, num_items_in_batch)
        return TurnClassifierOutput(loss=loss, logits=logits)


class CoMPMStreamState(StreamState):
    """The current window with its keys and values, a GRU state per speaker, and the turns that those still lack."""

    def __init__(self, classifier: CoMPMForTurnClassification, processor: CoMPMProcessor, dtype: torch.dtype) -> None:
        self.classifier, self.model, self.processor = classifier, classifier.compm, processor
        self.context: Any = processor.new_context()
        self.cache = WindowCache(dtype)
        self.speakers: dict[str, int] = {}
        self.gru_states: dict[str, Tensor] = {}
        self.waiting: list[tuple[str, list[int]]] = []

    @property
    def nbytes(self) -> int:
        return self.cache.nbytes + sum(state.nbytes for state in self.gru_states.values())

    def skip(self, turns: Sequence[Turn]) -> None:
        """Takes in earlier turns without scoring them, so no past window is encoded."""
        self._lay_out(turns)
        self.cache.clear()
        if self.model.speaker_memory is not None:
            rows = self.processor.memory_rows([turn.text for turn in turns])
            self.waiting += zip((turn.speaker for turn in turns), rows, strict=True)
            self._remember([self])

    @classmethod
    def score(cls, states: Sequence["CoMPMStreamState"], turns: Sequence[Turn]) -> Tensor:
        first, pairs = states[0], list(zip(states, turns, strict=True))
        model, processor = first.model, first.processor
        unread = [state._lay_out([turn]) for state, turn in pairs]
        if processor.context_mode == "one_pass":
            caches = [state.cache for state in states]
            vectors = encode_next_turns(model.context_encoder, caches, unread, model.config.turn_decay)
        else:
            vectors = encode_cls(
                model.context_encoder, *first._on_device([row for [row] in unread], processor.tokenizer)
            )
        if model.speaker_memory is not None:
            first._remember([state for state, turn in pairs if state._must_remember(turn.speaker)])
            vectors = vectors + model.speaker_memory.recall(
                [state.gru_states.get(turn.speaker) for state, turn in pairs]
            )
            for (state, turn), row in zip(pairs, processor.memory_rows([turn.text for turn in turns]), strict=True):
                state.waiting.append((turn.speaker, row))
        return first.classifier.classify(vectors)

    def _lay_out(self, turns: Sequence[Turn]) -> list[list[int]]:
        """Takes in the turns. Gives the segments that the last one's window has not cached, or else that turn's row."""
        speakers = [self.speakers.setdefault(turn.speaker, len(self.speakers)) for turn in turns]
        context, texts = self.context, [turn.text for turn in turns]
        # Told by name, not by class: under trust_remote_code the processor has its own copy of each class.
        if self.processor.context_mode != "one_pass":
            return context.rows(speakers, texts)[-1:]
        for segment in context.segments(speakers, texts):
            if context.add(segment):
                self.cache.clear()
        return context.window[-1:] if self.cache.turns else [[context.builder.opening_id], *context.window]

    def _must_remember(self, speaker: str) -> bool:
        return len(self.waiting) >= MAX_WAITING_TURNS or any(who == speaker for who, _ in self.waiting)

    def _remember(self, states: Sequence["CoMPMStreamState"]) -> None:
        """Puts the waiting turns of `states` into their speakers' GRU states."""
        waiting = [(state, speaker, row) for state in states for speaker, row in state.waiting]
        if not waiting or self.model.speaker_memory is None:
            return
        inputs = self._on_device([row for *_, row in waiting], self.processor.memory_tokenizer)
        vectors, own_turns = self.model.encode_memory(*inputs), defaultdict(list)
        for index, (state, speaker, _) in enumerate(waiting):
            own_turns[state, speaker].append(index)
        before = [state.gru_states.get(speaker) for state, speaker in own_turns]
        after = self.model.speaker_memory.update([vectors[indices] for indices in own_turns.values()], before)
        for (state, speaker), gru_state in zip(own_turns, after, strict=True):
            state.gru_states[speaker], state.waiting = gru_state, []

    def _on_device(self, rows: list[list[int]], tokenizer: PreTrainedTokenizerBase) -> tuple[Tensor, Tensor]:
        ids, mask = padded_with_mask(rows, tokenizer)
        return ids.to(self.model.device), mask.to(self.model.device)
