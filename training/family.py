"""All that the trainer knows about one `model_type` at one task."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from datasets import Dataset
from torch import Tensor
from transformers import PreTrainedModel

from ..configuration_base import ConversationConfig
from ..conversation import Conversation
from .flags import ModelArguments, TuningArguments
from .splits import Splits

if TYPE_CHECKING:
    from .arguments import Arguments

LORA_LEARNING_RATE = 4e-4


class Family(ABC):
    """An emotion model's linear layer with a row per label is called `classifier`."""

    config: ClassVar[type[ConversationConfig]]

    @abstractmethod
    def build(self, arguments: ModelArguments, splits: Splits) -> tuple[Any, Any]:
        """A new model and its processor."""

    @abstractmethod
    def lora_parts(self, model: Any, arguments: ModelArguments) -> tuple[list[PreTrainedModel], list[str]]:
        """The backbones that get LoRA, and the names of the modules that train whole beside it."""

    def stages(self, arguments: "Arguments") -> list["Arguments"]:
        """The runs that make the model, in order. Each but the last leaves a model in a folder of its own."""
        return [arguments]

    def learning_rate(self, arguments: ModelArguments) -> float:
        """The default when all weights train."""
        return 3e-5

    def default_rate(self, arguments: ModelArguments, tuning: TuningArguments) -> float:
        return LORA_LEARNING_RATE if tuning.lora_rank else self.learning_rate(arguments)

    def head_parts(self, model: Any) -> tuple[str, ...]:
        """The names of the modules that learn at `--head_learning_rate`."""
        return ("classifier",)

    def recurrent_parts(self, model: Any) -> tuple[str, ...]:
        """The names of the modules that learn at `--memory_learning_rate`."""
        return ()

    def precompute(self, model: Any, processor: Any, splits: list[Dataset], cache: Path) -> list[Any]:
        """An emotion model's rows, with whatever no training step changes already computed."""
        return splits

    def logits(self, classify: Any, conversations: list[Conversation], cache: Path) -> Iterator[Tensor]:
        """What the finished emotion model's pipeline gives."""
        return classify.logits(conversations)
