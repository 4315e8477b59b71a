"""What a run needs of the thing that it learns."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Protocol

from torch import nn
from transformers import PreTrainedTokenizerBase

from ..errors import InputError
from ..models.base.processing_base import ConversationProcessor
from .arguments import Arguments, ModelArguments
from .model_flags import Flags
from .trainer import ConversationTrainer

Processor = ConversationProcessor | PreTrainedTokenizerBase


class DescribedSplits(Protocol):
    def digest(self) -> str:
        """A hash of all that a run learns and chooses by."""
        ...

    def describe(self) -> dict[str, dict[str, Any]]:
        """Where each split came from and its size, with none of its text."""
        ...


class Task(ABC):
    """One run's data, model, trainer and final scores. Building it reads the data.

    Attributes:
        selected_by: The name of the validation score that chooses the checkpoint.
    """

    name: ClassVar[str]

    splits: DescribedSplits
    selected_by: str = "loss"

    def __init__(self, arguments: Arguments) -> None:
        self.arguments = arguments
        if arguments.tuning.adapter_only and not self.can_save_adapter():
            raise InputError(
                "--adapter_only needs --lora_rank, and a new compm, gsn or transfertransfo whose --backbone is a Hub id"
            )

    def can_save_adapter(self) -> bool:
        return False

    @classmethod
    @abstractmethod
    def new_models(cls) -> dict[str, Flags]:
        """The values of `--model` that start a new model for this task, each with the flags that shape it."""

    @classmethod
    @abstractmethod
    def default_rate(cls, model: ModelArguments, lora: bool) -> float:
        """The learning rate where none is given."""

    def test_data(self) -> Any:
        """All that the final scores depend on beside the model, as values whose `repr` tells them apart."""
        return self.splits.describe()

    def stages(self) -> list["Task"]:
        """The runs that make the model, in order. Each but the last leaves a model in a folder of its own."""
        return [self]

    @abstractmethod
    def starting_model(self) -> tuple[Any, Processor]:
        """The whole model before training, with any LoRA, and its processor."""

    @abstractmethod
    def trainer(self, model: Any, processor: Any, **common: Any) -> ConversationTrainer:
        """The trainer of what `starting_model` gave. `common` are further arguments of `Trainer`."""

    def learning_rates(self, model: nn.Module) -> dict[str, float]:
        """The modules, by name, that learn at a rate of their own."""
        return {}

    @abstractmethod
    def assess(self, folder: Path, run: dict[str, Any]) -> dict[str, Any]:
        """Scores the saved model and writes its card. The result is `scores.json`."""
