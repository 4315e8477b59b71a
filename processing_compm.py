"""Turns conversations into CoMPM's tensors. Each context mode lays out one turn at a time, offline and live alike."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

import torch
from transformers import BatchFeature, PreTrainedTokenizerBase

from .configuration_compm import DEFAULT_MAX_LENGTH, CoMPMConfig
from .data.conversation import Conversation
from .models.base.processing_base import EmotionProcessor, Encoded, check_vocabulary, joined_features
from .models.base.token_rows import (
    IGNORED_LABEL,
    RowBuilder,
    label_ids,
    numbered,
    padded,
    padded_with_mask,
)
from .models.encoders.backbones import load_tokenizer


class TargetOnlyContext:
    """CLS and the turn alone."""

    def __init__(self, builder: RowBuilder) -> None:
        self.builder = builder

    def rows(self, speakers: Sequence[int], texts: Sequence[str]) -> list[list[int]]:
        return self.builder.rows_alone(texts)


class PerTurnContext:
    """The paper's layout: CLS and the end of `<s1> first turn <s2> second turn <s1> target turn`."""

    def __init__(self, builder: RowBuilder) -> None:
        self.builder = builder
        self.history: list[int] = []

    def rows(self, speakers: Sequence[int], texts: Sequence[str]) -> list[list[int]]:
        """Takes further turns and gives one row for each."""
        # Tokenizers split at spaces, so the turns' pieces join into the pieces of the whole prefix.
        marked = [f" <s{speaker + 1}> {text}".rstrip() for speaker, text in _stripped(speakers, texts)]
        if marked and not self.history:
            marked[0] = marked[0].lstrip()
        rows = []
        for pieces in self.builder.pieces(marked):
            self.history = (self.history + pieces)[-self.builder.room :]
            rows.append(self.builder.row(self.history))
        return rows


class OnePassContext:
    """The current window: CLS, then ` A: text` and SEP for each turn. Its edges depend only on the past."""

    def __init__(self, builder: RowBuilder, carried_tokens: int) -> None:
        self.builder = builder
        self.carried_tokens = carried_tokens or builder.room // 2
        self.window: list[list[int]] = []
        self.used = 0

    def segments(self, speakers: Sequence[int], texts: Sequence[str]) -> list[list[int]]:
        """Each turn's tokens. A turn that overflows a whole window keeps its start and its end."""
        marked = [f" {speaker_letters(speaker)}: {text}".rstrip() for speaker, text in _stripped(speakers, texts)]
        room = self.builder.room - 1
        return [
            [*(p if len(p) <= room else p[: room - room // 2] + p[-(room // 2) :]), self.builder.sep_id]
            for p in self.builder.pieces(marked)
        ]

    def add(self, segment: list[int]) -> bool:
        """Appends a turn. Returns True if it opened a new window, which starts with the latest whole turns."""
        overflows = self.used + len(segment) > self.builder.room
        if overflows:
            room = min(self.carried_tokens, self.builder.room - len(segment))
            while self.used > room:
                self.used -= len(self.window.pop(0))
        self.window.append(segment)
        self.used += len(segment)
        return overflows


def speaker_letters(index: int) -> str:
    """A to Z, then AA, AB and so on."""
    rest, last = divmod(index, len(ascii_uppercase))
    return (speaker_letters(rest - 1) if rest else "") + ascii_uppercase[last]


def _stripped(speakers: Sequence[int], texts: Sequence[str]) -> list[tuple[int, str]]:
    return [(speaker, text.strip()) for speaker, text in zip(speakers, texts, strict=True)]


@dataclass(eq=False, repr=False)
class CoMPMProcessor(EmotionProcessor):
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

    tokenizer: PreTrainedTokenizerBase
    memory_tokenizer: PreTrainedTokenizerBase = None  # pyright: ignore[reportAssignmentType]
    context_mode: str = CoMPMConfig.context_mode
    max_context_length: int = DEFAULT_MAX_LENGTH
    context_cls_last: bool = False
    use_memory: bool = True
    max_memory_length: int = DEFAULT_MAX_LENGTH
    memory_cls_last: bool = False
    spell_emoji: bool = False
    carried_tokens: int = 0

    def __post_init__(self) -> None:
        if self.memory_tokenizer is None or self.memory_tokenizer is self.tokenizer:
            # Saving fails if both attributes are one object.
            self.memory_tokenizer = copy.deepcopy(self.tokenizer)
        super().__init__(self.tokenizer, self.memory_tokenizer)
        # The first call settles the tokenizers' settings, before any thread shares them.
        self.new_context().builder.pieces([""])
        self.memory_rows([""])

    @classmethod
    def from_backbones(cls, config: CoMPMConfig) -> "CoMPMProcessor":
        """The processor for a model that its own `from_backbones` has just started."""
        context = config.context_config
        memory = config.memory_config or context
        tokenizer = load_tokenizer(context)
        memory_tokenizer = tokenizer if memory.name_or_path == context.name_or_path else load_tokenizer(memory)
        return cls(tokenizer, memory_tokenizer, **cls.settings_from(config))

    def check_tokenizers(self, config: CoMPMConfig) -> None:
        for tokenizer, encoder in (
            (self.tokenizer, config.context_config),
            (self.memory_tokenizer, config.memory_config),
        ):
            if encoder is not None:
                check_vocabulary(tokenizer, encoder.vocab_size)

    def new_context(self) -> OnePassContext | PerTurnContext | TargetOnlyContext:
        builder = RowBuilder(self.tokenizer, self.max_context_length, self.context_cls_last, self.spell_emoji)
        if self.context_mode == "one_pass":
            return OnePassContext(builder, self.carried_tokens)
        return PerTurnContext(builder) if self.context_mode == "per_turn" else TargetOnlyContext(builder)

    def memory_rows(self, texts: Sequence[str]) -> list[list[int]]:
        builder = RowBuilder(self.memory_tokenizer, self.max_memory_length, self.memory_cls_last, self.spell_emoji)
        return builder.rows_alone(texts)

    def encode(self, conversation: Conversation, label2id: Mapping[str, int] | None = None) -> Encoded:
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
        """Pads the results of `encode` into one batch. A row may hold its memory's vectors as `features`."""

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
        if encoded and has("features"):
            batch |= joined_features(encoded)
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
            input_ids.append([context.builder.opening_id])
            turn_ids.append([-1])
            first_targets.append(index)
            new_segments = context.window
        for turn, tokens in enumerate(new_segments, start=index + 1 - len(new_segments)):
            input_ids[-1] += tokens
            turn_ids[-1] += [turn] * len(tokens)
    return {"input_ids": input_ids, "turn_ids": turn_ids, "first_targets": first_targets}
