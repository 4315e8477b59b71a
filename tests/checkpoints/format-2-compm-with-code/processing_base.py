"""What the processors of CoMPM and COSMIC share. Each has a tokenizer for either of its two encoders."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from transformers import AutoTokenizer, BatchFeature, PreTrainedConfig, ProcessorMixin

from .conversation import Conversation, as_conversations
from .token_rows import check_tensor_type


class TwoEncoderProcessor(ProcessorMixin):
    _auto_class = "AutoProcessor"

    def __call__(  # pyright: ignore[reportIncompatibleMethodOverride]
        self, conversations: Any, return_tensors: str = "pt", label2id: Mapping[str, int] | None = None
    ) -> BatchFeature:
        """Takes one conversation or a list of them. With `label2id`, the turns' labels are included."""
        check_tensor_type(return_tensors)
        return self.collate([self.encode(chat, label2id) for chat in as_conversations(conversations)[0]])

    def encode(self, conversation: Conversation, label2id: Mapping[str, int] | None = None) -> dict[str, Any]:
        raise NotImplementedError

    def collate(self, encoded: Sequence[Mapping[str, Any]]) -> BatchFeature:
        raise NotImplementedError

    @classmethod
    def _load_tokenizer_from_pretrained(
        cls, sub_processor_type: str, pretrained_model_name_or_path: Any, subfolder: str = "", **kwargs: Any
    ) -> Any:
        """If the second tokenizer fails to load, transformers would take the first, and give wrong scores."""
        name = pretrained_model_name_or_path
        if sub_processor_type == "tokenizer":
            return super()._load_tokenizer_from_pretrained(sub_processor_type, name, subfolder, **kwargs)
        folder = os.path.join(subfolder, sub_processor_type)
        try:
            # The folder has no config.json, and under `pipeline` transformers 5.17 fails on looking for one.
            return AutoTokenizer.from_pretrained(name, subfolder=folder, **{**kwargs, "config": PreTrainedConfig()})
        except (OSError, ValueError) as error:
            raise OSError(f"the folder '{folder}' of {name} is missing, damaged or out of reach") from error
