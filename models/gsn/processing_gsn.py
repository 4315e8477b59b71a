"""Turns conversations into GSN's turns and its two graphs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import AutoTokenizer, BatchFeature, PreTrainedConfig, PreTrainedTokenizerBase

from ...data.conversation import Conversation, Turn
from ...data.exchanges import Exchange, model_text, next_exchanges
from ...data.reply_links import with_links
from ..base.configuration_base import EMOTION
from ..base.processing_base import EmotionProcessor, Encoded, ReplyProcessor, check_tensor_type, check_vocabulary
from ..base.token_rows import (
    IGNORED_LABEL,
    RowBuilder,
    label_ids,
    length_mask,
    numbered,
    padded,
    padded_with_mask,
)
from ..encoders.backbones import load_tokenizer
from .configuration_gsn import SCRATCH_TURN_LENGTH, GSNConfig
from .encoder_decoders import is_encoder_decoder

Graph = dict[str, Any]


@dataclass(eq=False, repr=False)
class GSNProcessor(EmotionProcessor, ReplyProcessor):
    """Builds a batch of graphs: whole conversations for emotions, and each reply's context for replies.

    | Tensor | Shape | Holds |
    |---|---|---|
    | `input_ids`, `attention_mask` | rows, tokens | a row per turn, shared by the graphs that hold it |
    | `speaker_ids` | graphs, turns | by first appearance or, for replies, back from the replier; -1 past the end |
    | `turn_rows` | nodes | each node's row; nodes are the graphs' turns, counted through the batch |
    | `reply_edges`, `speaker_edges` | 2, edges | an earlier node above a later one |
    | `answered` (replies) | graphs | the node being answered |
    | `labels` (emotions) | graphs, turns | with `label2id` only; -100 where unlabelled |
    | `labels` (candidates) | candidates, tokens | a reply's tokens and its end token; -100 after them |
    | `candidate_mask` (candidates) | graphs, candidates | False past a graph's last candidate |
    """

    tokenizer: PreTrainedTokenizerBase
    conversation_task: str = EMOTION
    max_turn_length: int = SCRATCH_TURN_LENGTH
    cls_last: bool = False
    speaker_window: int = GSNConfig.speaker_window
    max_context_turns: int = GSNConfig.max_context_turns
    max_reply_length: int = GSNConfig.max_reply_length
    lowercase: bool = GSNConfig.lowercase
    spell_emoji: bool = False
    has_pretrained_decoder: bool = False

    def __post_init__(self) -> None:
        super().__init__(self.tokenizer)
        self._builder().pieces([""])  # settles the tokenizer's settings, before any thread shares it

    @classmethod
    def from_backbones(cls, config: GSNConfig, tokenizer: PreTrainedTokenizerBase | None = None) -> "GSNProcessor":
        """The processor for a model that has just been started. A BiLSTM has no tokenizer but the one given."""
        return cls(
            backbone_tokenizer(config.word_config) if tokenizer is None else tokenizer, **cls.settings_from(config)
        )

    def __call__(  # pyright: ignore[reportIncompatibleMethodOverride]
        self,
        conversations: Any,
        return_tensors: str = "pt",
        label2id: Mapping[str, int] | None = None,
        *,
        speaker: str | None = None,
        reply_to: int | None = None,
    ) -> BatchFeature:
        """Takes one conversation or a list of them. `label2id` is for emotions, and the rest for replies."""
        if self.conversation_task == EMOTION:
            return super().__call__(conversations, return_tensors, label2id)
        check_tensor_type(return_tensors)
        return self.prompts(next_exchanges(conversations, speaker, reply_to, None)[0])

    def check_tokenizers(self, config: GSNConfig) -> None:
        check_vocabulary(self.tokenizer, config.vocab_size)

    def encode(self, conversation: Conversation, label2id: Mapping[str, int] | None = None) -> Encoded:
        """One conversation as lists of integers: a dataset row for `collate`."""
        turns = with_links(conversation).turns
        everything = list(range(len(turns)))
        graph = {"turn_rows": everything, "speaker_ids": numbered([turn.speaker for turn in turns])}
        encoded: dict[str, Any] = {
            "input_ids": self._rows([turn.text for turn in turns]),
            "graphs": [graph | self._edges(turns, everything)],
        }
        if label2id is not None:
            encoded["labels"] = [label_ids(conversation, label2id)]
        return encoded

    def prompts(self, exchanges: Sequence[Exchange]) -> BatchFeature:
        return self.collate([self._contexts(exchanges)])

    def encode_replies(
        self, exchanges: Sequence[Exchange], candidates: Sequence[Sequence[str]], likelihoods: int | None = None
    ) -> Encoded:
        """A dataset row for `collate`. GSN scores a candidate by its likelihood alone, so all get labels."""
        replies = self._builder().pieces([self._text(text) for texts in candidates for text in texts])
        # A reply that is cut does not end there.
        labels = [[*pieces, end_id(self.tokenizer)][: self.max_reply_length + 1] for pieces in replies]
        return self._contexts(exchanges) | {"labels": labels, "candidate_counts": list(map(len, candidates))}

    def collate(self, encoded: Sequence[Mapping[str, Any]]) -> BatchFeature:
        """Pads the results of `encode` or `encode_replies` into one batch."""
        rows: list[list[int]] = []
        speakers: list[list[int]] = []
        numbers: dict[str, list[int]] = {"turn_rows": [], "reply_edges": [], "speaker_edges": [], "answered": []}
        for part in encoded:
            for graph in part["graphs"]:
                nodes = len(numbers["turn_rows"])
                for name, values in numbers.items():
                    values += [value + (len(rows) if name == "turn_rows" else nodes) for value in graph.get(name, ())]
                speakers.append(graph["speaker_ids"])
            rows += part["input_ids"]
        batch = {name: torch.tensor(values, dtype=torch.long) for name, values in numbers.items()}
        batch |= {name: batch[name].view(-1, 2).T.contiguous() for name in ("reply_edges", "speaker_edges")}
        if self.conversation_task == EMOTION:
            del batch["answered"]
        batch["input_ids"], batch["attention_mask"] = padded_with_mask(rows, self.tokenizer)
        batch["speaker_ids"] = padded(speakers, -1)
        if encoded and "labels" in encoded[0]:
            batch["labels"] = padded([labels for part in encoded for labels in part["labels"]], IGNORED_LABEL)
        if encoded and "candidate_counts" in encoded[0]:
            batch["candidate_mask"] = length_mask([count for part in encoded for count in part["candidate_counts"]])
        return BatchFeature(batch)

    def _builder(self) -> RowBuilder:
        return RowBuilder(self.tokenizer, self.max_turn_length, self.cls_last, self.spell_emoji)

    def _rows(self, texts: Sequence[str]) -> list[list[int]]:
        if not self.has_pretrained_decoder:
            return self._builder().rows_alone(texts)
        # As in pretraining: BART reads "<s> words </s>", and T5 "words </s>".
        tokenizer: Any = self.tokenizer
        opening = [] if tokenizer.cls_token_id is None else [tokenizer.cls_token_id]
        room = self.max_turn_length - len(opening) - 1
        return [[*opening, *pieces[-room:], end_id(tokenizer)] for pieces in self._builder().pieces(texts)]

    def _text(self, text: str) -> str:
        return model_text(text, self.lowercase)

    def _contexts(self, exchanges: Sequence[Exchange]) -> dict[str, Any]:
        """A graph per exchange, of its latest turns. An answered turn older than those takes the first one's place."""
        row_of: dict[str, int] = {}
        graphs: list[Graph] = []
        for exchange in exchanges:
            turns = exchange.conversation.turns
            kept = list(range(max(0, exchange.heard - self.max_context_turns), exchange.heard))
            kept[0] = min(kept[0], exchange.reply_to)
            speakers = numbered([exchange.speaker, *(turns[index].speaker for index in reversed(kept))])
            graph = {
                "turn_rows": [row_of.setdefault(turns[index].text, len(row_of)) for index in kept],
                "speaker_ids": speakers[:0:-1],
                "answered": [kept.index(exchange.reply_to)],
            }
            graphs.append(graph | self._edges(turns, kept))
        return {"input_ids": self._rows(list(map(self._text, row_of))), "graphs": graphs}

    def _edges(self, turns: Sequence[Turn], kept: Sequence[int]) -> Graph:
        """Each edge as two entries, the earlier node and the later. A link to a turn that is not kept is dropped."""
        node_of: dict[int | None, int] = {index: node for node, index in enumerate(kept)}
        spoken: dict[str, list[int]] = defaultdict(list)
        reply_edges: list[int] = []
        speaker_edges: list[int] = []
        for node, turn in enumerate(turns[index] for index in kept):
            if turn.reply_to in node_of:
                reply_edges += [node_of[turn.reply_to], node]
            for earlier in spoken[turn.speaker][-self.speaker_window :]:
                speaker_edges += [earlier, node]
            spoken[turn.speaker].append(node)
        return {"reply_edges": reply_edges, "speaker_edges": speaker_edges}


def backbone_tokenizer(config: PreTrainedConfig) -> PreTrainedTokenizerBase:
    return AutoTokenizer.from_pretrained(config.name_or_path) if is_encoder_decoder(config) else load_tokenizer(config)


def start_id(tokenizer: Any) -> int:
    """The token before a reply's first. T5 has no CLS, and starts from its padding token."""
    return tokenizer.pad_token_id if tokenizer.cls_token_id is None else tokenizer.cls_token_id


def end_id(tokenizer: Any) -> int:
    return tokenizer.sep_token_id if tokenizer.eos_token_id is None else tokenizer.eos_token_id
