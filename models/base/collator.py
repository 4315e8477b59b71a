"""Batches for a plain `transformers.Trainer`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ...data.conversation import as_conversation
from ...data.exchanges import exchanges_in
from ...errors import InputError
from .configuration_base import EMOTION, ConversationConfig
from .processing_base import ConversationProcessor, EmotionProcessor, Encoded, ReplyProcessor


@dataclass(frozen=True)
class ConversationCollator:
    """Makes a batch of conversations, with the `labels` of an emotion model or the true replies of a reply model.

    Args:
        processor: The model's.
        config: The model's, for its task and its labels. A turn's `label` is a class's name or its number.
    """

    processor: ConversationProcessor
    config: ConversationConfig

    def __call__(self, rows: Sequence[Any]) -> dict[str, Tensor]:
        if any(row == {} for row in rows):
            raise InputError(
                "Trainer has removed the rows' turns; pass remove_unused_columns=False to TrainingArguments"
            )
        return dict(self.processor.collate(list(map(self._encode, rows))))

    def _encode(self, row: Any) -> Encoded:
        conversation = as_conversation(row).without_blank_turns()
        if self.config.conversation_task == EMOTION and isinstance(self.processor, EmotionProcessor):
            return self.processor.encode(conversation, {name: i for i, name in enumerate(self.config.label_names)})
        assert isinstance(self.processor, ReplyProcessor)
        if not (exchanges := exchanges_in(conversation)):
            raise InputError("a conversation has no reply to learn; each needs two turns or more")
        return self.processor.encode_replies(exchanges, [[exchange.reply] for exchange in exchanges])
