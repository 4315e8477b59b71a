"""What learning emotions and learning replies share: conversations, and a model of one of the families."""

from typing import Any

from torch import nn

from ..models.base.modeling_base import ConversationPreTrainedModel
from ..models.encoders.backbones import hub_id
from ..pretrained.loading import explain_failure, load_model
from .arguments import Arguments, ModelArguments
from .families.family import Family
from .families.registry import FAMILIES, find_family
from .lora import with_lora
from .model_flags import Flags
from .splits import Splits, read_splits
from .task import Processor, Task

HEAD_LEARNING_RATE = 5e-4


class ConversationTask(Task):
    splits: Splits

    def __init__(self, arguments: Arguments, splits: Splits | None = None) -> None:
        """`splits` are those that another stage of the same run has read."""
        super().__init__(arguments)
        self.family: Family = find_family(arguments.model)
        self.splits = splits or self.read_splits()

    @property
    def is_new_model(self) -> bool:
        return self.arguments.model.model in FAMILIES[self.name]

    def can_save_adapter(self) -> bool:
        backbone = self.arguments.model.settings.get("backbone")
        return bool(self.arguments.tuning.lora_rank and self.is_new_model and backbone and hub_id(backbone))

    def read_splits(self) -> Splits:
        linked = self.family.config.reads_reply_links
        return read_splits(self.arguments.data, self.arguments.split_seed, labelled=False, linked=linked)

    @classmethod
    def new_models(cls) -> dict[str, Flags]:
        return {name: family.flags for name, family in FAMILIES[cls.name].items()}

    @classmethod
    def default_rate(cls, model: ModelArguments, lora: bool) -> float:
        return find_family(model).default_rate(model, lora)

    def test_data(self) -> Any:
        return [part.conversations for part in self.splits.parts.get("test", ())], self.arguments.data.sample

    def stages(self) -> list[Task]:
        stages = self.family.stages(self.arguments)
        if len(stages) > 1:
            self._without_lora()  # a wrong flag is refused now, not hours later
        return [self if stage is self.arguments else type(self)(stage, self.splits) for stage in stages]

    def starting_model(self) -> tuple[Any, Processor]:
        model, processor = self._without_lora()
        model.find_processor = None  # or each checkpoint would load it again
        if self.arguments.tuning.lora_rank:
            model = with_lora(model, *self.family.lora_parts(model, self.arguments.model), self.arguments.tuning)
        return model, processor

    def adapt(self, model: ConversationPreTrainedModel) -> None:
        """Readies a trained model for this run's data."""

    def learning_rates(self, model: nn.Module) -> dict[str, float]:
        tuning, head_rate = self.arguments.tuning, self.arguments.tuning.head_learning_rate
        if head_rate is None:
            head_rate = max(HEAD_LEARNING_RATE, self.arguments.training.learning_rate)
        rates = dict.fromkeys(self.family.head_parts(model), head_rate)
        return rates | dict.fromkeys(self.family.recurrent_parts(model), tuning.memory_learning_rate)

    def _without_lora(self) -> tuple[ConversationPreTrainedModel, Processor]:
        arguments = self.arguments.model
        if self.is_new_model:
            with explain_failure("cannot load the backbone from a folder or from huggingface.co"):
                return self.family.build(arguments, self.splits)
        model, processor = load_model(arguments.model, arguments.task, arguments.revision)
        self.adapt(model.float().requires_grad_(True).eval())
        return model, processor
