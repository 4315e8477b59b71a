"""What pipelines and the trainer need of a processor."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, ClassVar

import torch
from torch import Tensor
from transformers import AutoTokenizer, BatchFeature, PreTrainedConfig, PreTrainedTokenizerBase, ProcessorMixin

from ...data.conversation import Conversation, as_conversations
from ...data.exchanges import Exchange
from ...errors import InputError
from ...remote_code import CarriesOwnCode, write_code
from .configuration_base import ConversationConfig

Encoded = dict[str, Any]  # a conversation, or a run of its replies, as lists of integers


class ConversationProcessor(CarriesOwnCode, ProcessorMixin, ABC):
    """A family's processor is a dataclass of its tokenizers and of the settings that it shares with its config."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    tokenizer: PreTrainedTokenizerBase

    @abstractmethod
    def collate(self, encoded: Sequence[Mapping[str, Any]]) -> BatchFeature:
        """Pads dataset rows into one batch."""

    @abstractmethod
    def check_tokenizers(self, config: Any) -> None:
        """Refuses tokenizers that are not those of the family's `config`."""

    def check_matches(self, config: ConversationConfig) -> None:
        """Refuses a processor that is not the model's."""
        if any(getattr(self, name) != value for name, value in self.settings_from(config).items()):
            raise InputError("the checkpoint is damaged: its processor's settings are missing or another model's")
        self.check_tokenizers(config)

    @classmethod
    def settings_from(cls, config: ConversationConfig) -> dict[str, Any]:
        names = (field.name for field in fields(cls) if not field.name.endswith("tokenizer"))
        return {name: config.processor_setting(name) for name in names}

    def to_dict(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return super().to_dict(*args, **kwargs) | {"auto_map": {"AutoProcessor": self._code_reference()}}

    def save_pretrained(self, save_directory: str | os.PathLike, push_to_hub: bool = False, **kwargs: Any) -> Any:
        """Saves the settings, the tokenizers and the processor's code."""
        write_code(save_directory, [self._code_reference()])
        return super().save_pretrained(os.fspath(save_directory), push_to_hub, **kwargs)

    def _code_reference(self) -> str:
        """That of the family's own class, if this is a user's subclass of it."""
        package = __name__.partition(".")[0]
        own = next(kind for kind in type(self).__mro__ if kind.__module__.partition(".")[0] == package)
        return f"{own.__module__.rpartition('.')[2]}.{own.__name__}"

    @classmethod
    def _load_tokenizer_from_pretrained(
        cls, sub_processor_type: str, pretrained_model_name_or_path: Any, subfolder: str = "", **kwargs: Any
    ) -> Any:
        """Loads a tokenizer or fails. transformers would put the first in the place of a lost second one."""
        name = pretrained_model_name_or_path
        if sub_processor_type == "tokenizer":
            return super()._load_tokenizer_from_pretrained(sub_processor_type, name, subfolder, **kwargs)
        folder = os.path.join(subfolder, sub_processor_type)
        try:
            # The folder has no config.json, and under `pipeline` transformers 5.17 fails on looking for one.
            return AutoTokenizer.from_pretrained(name, subfolder=folder, **{**kwargs, "config": PreTrainedConfig()})
        except (OSError, ValueError) as error:
            raise OSError(f"the folder '{folder}' of {name} is missing, damaged or out of reach") from error


class EmotionProcessor(ConversationProcessor):
    """Builds batches of whole conversations for a `TurnClassifier`."""

    def __call__(  # pyright: ignore[reportIncompatibleMethodOverride]
        self, conversations: Any, return_tensors: str = "pt", label2id: Mapping[str, int] | None = None
    ) -> BatchFeature:
        """Takes one conversation or a list of them. With `label2id`, the turns' labels are included."""
        check_tensor_type(return_tensors)
        return self.collate([self.encode(chat, label2id) for chat in as_conversations(conversations)[0]])

    @abstractmethod
    def encode(self, conversation: Conversation, label2id: Mapping[str, int] | None = None) -> Encoded:
        """One conversation as a dataset row for `collate`."""


class ReplyProcessor(ConversationProcessor):
    """Builds prompts, and batches of candidate replies, for a `ReplyWriter`."""

    @abstractmethod
    def prompts(self, exchanges: Sequence[Exchange]) -> BatchFeature:
        """What the model writes each exchange's reply from."""

    @abstractmethod
    def encode_replies(
        self, exchanges: Sequence[Exchange], candidates: Sequence[Sequence[str]], likelihoods: int | None = None
    ) -> Encoded:
        """A dataset row for `collate`. Each exchange's first `likelihoods` candidates get labels; by default all."""

    def decode_replies(self, ids: Tensor) -> list[str]:
        """The text of the tokens that the model wrote."""
        return [text.strip() for text in self.tokenizer.batch_decode(ids, skip_special_tokens=True)]


def joined_features(encoded: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
    """One batch of the vectors that training has kept with each row, under `features`."""
    return {name: torch.cat([row["features"][name] for row in encoded]) for name in encoded[0]["features"]}


def check_vocabulary(tokenizer: Any, size: int) -> None:
    """Refuses a tokenizer that does not fit. One whose vocabulary is lost still loads, and knows no word."""
    if not len(tokenizer.all_special_ids) < len(tokenizer) <= size:
        raise InputError("the checkpoint is damaged: its tokenizer's vocabulary does not fit the model")


def check_tensor_type(return_tensors: str) -> None:
    if return_tensors != "pt":
        raise InputError(f"return_tensors is {return_tensors!r}; only 'pt' is supported")
