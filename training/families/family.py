"""All that the trainer knows about one `model_type` at one task."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from transformers import PreTrainedModel

from ...models.base.configuration_base import ConversationConfig
from ...models.base.modeling_base import ConversationPreTrainedModel
from ...models.base.processing_base import ConversationProcessor
from ..arguments import Arguments, ModelArguments
from ..features import Feature
from ..model_flags import Flags
from ..splits import Splits

LORA_LEARNING_RATE = 4e-4

Built = tuple[ConversationPreTrainedModel, ConversationProcessor]


class Family(ABC):
    """Where a method takes a `model`, it is one of the family's own, perhaps inside peft's wrapper.

    Attributes:
        flags: The settings that shape a new model.
    """

    config: ClassVar[type[ConversationConfig]]
    flags: ClassVar[Flags]

    @abstractmethod
    def build(self, arguments: ModelArguments, splits: Splits) -> Built:
        """A new model and its processor."""

    @abstractmethod
    def lora_parts(self, model: Any, arguments: ModelArguments) -> tuple[list[PreTrainedModel], list[str]]:
        """The backbones that get LoRA, and the names of the modules that train whole beside it."""

    def stages(self, arguments: Arguments) -> list[Arguments]:
        """The arguments of the runs that make the model, in order."""
        return [arguments]

    def learning_rate(self, arguments: ModelArguments) -> float:
        """The default when all weights train."""
        return 3e-5

    def default_rate(self, arguments: ModelArguments, lora: bool) -> float:
        return LORA_LEARNING_RATE if lora else self.learning_rate(arguments)

    def head_parts(self, model: Any) -> tuple[str, ...]:
        """The names of the modules that learn at `--head_learning_rate`."""
        return ("classifier",)

    def recurrent_parts(self, model: Any) -> tuple[str, ...]:
        """The names of the modules that learn at `--memory_learning_rate`."""
        return ()

    def features(self, model: Any) -> list[Feature]:
        """The inputs of an emotion model that no training step changes."""
        return []

    def trained_part(self, model: Any) -> PreTrainedModel:
        """What the trainer is given, once the features are computed. Its weights have the whole model's names."""
        return model
