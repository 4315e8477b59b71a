"""Turns conversations into CoMPM's context and speaker-memory tensors."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from transformers import BatchFeature, PreTrainedTokenizerBase

from .backbones import backbone_kind, load_tokenizer
from .configuration_compm import DEFAULT_MAX_LENGTH, CoMPMConfig, default_length
from .conversation import Conversation
from .layout_compm import OnePassContext, PerTurnContext, TargetOnlyContext
from .processing_base import TwoEncoderProcessor
from .token_rows import (
    IGNORED_LABEL,
    RowBuilder,
    check_settings,
    check_vocabulary,
    label_ids,
    numbered,
    padded,
    padded_with_mask,
)

_CONTEXTS = {"one_pass": OnePassContext, "per_turn": PerTurnContext, "target_only": TargetOnlyContext}


class CoMPMProcessor(TwoEncoderProcessor):
    """Builds a batch of conversations. Rows are padded on the right.

    | Tensor | Shape | Holds |
    |---|---|---|
    | `speaker_ids` | conversations, turns | speakers by first appearance; -1 past the end |
    | `input_ids`, `attention_mask` | rows, tokens | a row per window (`one_pass`) or per turn |
    | `turn_ids` (`one_pass`) | rows, tokens | the token's turn, counted through the batch; -1 for CLS and padding |
    | `target_mask` (`one_pass`) | rows, tokens | False where a window only repeats a turn as context |
    | `memory_input_ids`, `memory_attention_mask` | rows, tokens | each turn whose speaker speaks again |
    | `labels` | conversations, turns | with `label2id` only; -100 where unlabelled |
    """

    tokenizer: Any
    memory_tokenizer: Any

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        memory_tokenizer: PreTrainedTokenizerBase | None = None,
        context_mode: str = "one_pass",
        max_context_length: int = DEFAULT_MAX_LENGTH,
        context_cls_last: bool = False,
        use_memory: bool = True,
        max_memory_length: int = DEFAULT_MAX_LENGTH,
        memory_cls_last: bool = False,
    ) -> None:
        if memory_tokenizer is None or memory_tokenizer is tokenizer:
            # Saving fails if both attributes are one object.
            memory_tokenizer = copy.deepcopy(tokenizer)
        super().__init__(tokenizer, memory_tokenizer)
        self.context_mode = context_mode
        self.max_context_length = max_context_length
        self.context_cls_last = context_cls_last
        self.use_memory = use_memory
        self.max_memory_length = max_memory_length
        self.memory_cls_last = memory_cls_last
        # The first call settles the tokenizers' settings, before any thread shares them.
        self.new_context().builder.pieces([""])
        self.memory_rows([""])

    @classmethod
    def from_backbones(cls, config: CoMPMConfig) -> "CoMPMProcessor":
        """The processor for a model that its own `from_backbones` has just started."""
        context = config.context_config
        memory = config.memory_config or context
        return cls(
            load_tokenizer(context),
            None if memory.name_or_path == context.name_or_path else load_tokenizer(memory),
            context_mode=config.context_mode,
            max_context_length=config.max_context_length,
            context_cls_last=backbone_kind(context).cls_last,
            use_memory=config.memory_config is not None,
            max_memory_length=default_length(memory),
            memory_cls_last=backbone_kind(memory).cls_last,
        )

    def check_matches(self, config: CoMPMConfig) -> None:
        expected = {"context_mode": config.context_mode, "max_context_length": config.max_context_length}
        check_settings(self, {**expected, "use_memory": config.memory_config is not None})
        for tokenizer, encoder in (
            (self.tokenizer, config.context_config),
            (self.memory_tokenizer, config.memory_config),
        ):
            if encoder is not None:
                check_vocabulary(tokenizer, encoder.vocab_size)

    def new_context(self) -> OnePassContext | PerTurnContext | TargetOnlyContext:
        return _CONTEXTS[self.context_mode](RowBuilder(self.tokenizer, self.max_context_length, self.context_cls_last))

    def memory_rows(self, texts: Sequence[str]) -> list[list[int]]:
        return RowBuilder(self.memory_tokenizer, self.max_memory_length, self.memory_cls_last).rows_alone(texts)

    def encode(self, conversation: Conversation, label2id: Mapping[str, int] | None = None) -> dict[str, Any]:
        """One conversation as lists of integers: a dataset row for `collate`."""
        speakers = numbered([turn.speaker for turn in conversation.turns])
        texts = [turn.text for turn in conversation.turns]
        encoded: dict[str, Any] = {"speaker_ids": speakers}
        context = self.new_context()
        if isinstance(context, OnePassContext):
            encoded |= _windows(context, speakers, texts)
        else:
            encoded["input_ids"] = context.rows(speakers, texts)
        if self.use_memory:
            last_turn = {speaker: index for index, speaker in enumerate(speakers)}
            encoded["memory_input_ids"] = self.memory_rows(
                [text for index, text in enumerate(texts) if index < last_turn[speakers[index]]]
            )
        if label2id is not None:
            encoded["labels"] = label_ids(conversation, label2id)
        return encoded

    def collate(self, encoded: Sequence[Mapping[str, Any]]) -> BatchFeature:
        """Pads the results of `encode` into one batch."""

        def rows(name: str) -> list[Any]:
            return [row for conversation in encoded for row in conversation[name]]

        def has(name: str) -> bool:
            return all(name in conversation for conversation in encoded)

        batch = {"speaker_ids": padded([conversation["speaker_ids"] for conversation in encoded], -1)}
        batch["input_ids"], batch["attention_mask"] = padded_with_mask(rows("input_ids"), self.tokenizer)
        if self.context_mode == "one_pass":
            turn_ids = padded(rows("turn_ids"), -1)
            turns = (batch["speaker_ids"] >= 0).sum(1)
            windows = torch.tensor([len(conversation["input_ids"]) for conversation in encoded], dtype=torch.long)
            offsets = (turns.cumsum(0) - turns).repeat_interleave(windows)
            batch["turn_ids"] = torch.where(turn_ids >= 0, turn_ids + offsets[:, None], -1)
            batch["target_mask"] = turn_ids >= torch.tensor(rows("first_targets"), dtype=torch.long)[:, None]
        if encoded and has("memory_vectors"):
            batch["memory_vectors"] = torch.tensor(rows("memory_vectors"))
        elif self.use_memory:
            batch["memory_input_ids"], batch["memory_attention_mask"] = padded_with_mask(
                rows("memory_input_ids"), self.memory_tokenizer
            )
        if encoded and has("labels"):
            batch["labels"] = padded([conversation["labels"] for conversation in encoded], IGNORED_LABEL)
        return BatchFeature(batch)


def _windows(context: OnePassContext, speakers: Sequence[int], texts: Sequence[str]) -> dict[str, list[Any]]:
    input_ids: list[list[int]] = []
    turn_ids: list[list[int]] = []
    first_targets: list[int] = []
    for index, segment in enumerate(context.segments(speakers, texts)):
        new_segments = [segment]
        if context.add(segment) or index == 0:
            input_ids.append([context.builder.cls_id])
            turn_ids.append([-1])
            first_targets.append(index)
            new_segments = context.window
        for turn, tokens in enumerate(new_segments, start=index + 1 - len(new_segments)):
            input_ids[-1] += tokens
            turn_ids[-1] += [turn] * len(tokens)
    return {"input_ids": input_ids, "turn_ids": turn_ids, "first_targets": first_targets}
