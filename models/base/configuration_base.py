"""What every family's saved config carries: a format version and the way to its remote code."""

from collections.abc import Sequence
from typing import Any, ClassVar

from transformers import PreTrainedConfig
from transformers.pipelines import PIPELINE_REGISTRY

from ...errors import InputError
from ...remote_code import CarriesOwnCode
from .settings import setting

FORMAT_VERSION = 4

EMOTION, RESPONSE = "emotion", "response"
EMOTION_TASK, RESPONSE_TASK = "conversation-emotion", "conversation-response"
# Each task's second pipeline is the one in a card's `pipeline_tag`, from which the Hub derives its code snippet.
_PIPELINES = {
    EMOTION: {EMOTION_TASK: "ConversationEmotionPipeline", "text-classification": "TextEmotionPipeline"},
    RESPONSE: {RESPONSE_TASK: "ConversationResponsePipeline", "text-generation": "TextResponsePipeline"},
}
_PURPOSES = {EMOTION: "labels emotions", RESPONSE: "writes replies"}


class ConversationConfig(CarriesOwnCode, PreTrainedConfig):
    """Base of the families' configs.

    Args:
        format_version: The layout of the saved folder. A newer one than this code knows is refused.
        conversation_task: "emotion" or "response".
        backbone: The Hub id of the pretrained model that this one started from, for its card.
        adapter_sources: If the folder holds only an adapter, the Hub id and commit of each part's backbone.
        reads_later_turns: Whether a turn's scores depend on the turns after it. Such a model cannot stream.
        calibration_temperature: Divides the logits. Training fits it on validation data.
    """

    shared_classes: ClassVar[dict[str, str]] = {}
    task_classes: ClassVar[dict[str, tuple[str, str]]] = {}  # per task, an Auto class and what it loads
    reads_reply_links: ClassVar[bool] = False
    reads_persona: ClassVar[bool] = False
    has_choice_head: ClassVar[bool] = False
    has_no_defaults_at_init = True

    format_version: int = FORMAT_VERSION
    conversation_task: str = EMOTION
    backbone: str | None = None
    adapter_sources: dict[str, dict[str, str]] | None = None
    reads_later_turns: bool = False
    calibration_temperature: float = 1.0
    spell_emoji: bool = setting(True, "Reads each emoji as its Unicode name in brackets.", "emotions")

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise InputError(
                f"the checkpoint has format {self.format_version}, and this compm reads up to {FORMAT_VERSION}; "
                "upgrade compm"
            )
        # Format 2 added CoMPM's `turn_decay`, whose default of 0 is what format 1 computes.
        # Format 3 added `spell_emoji`, which earlier models did not learn. A reply model must write emoji as they are.
        # Format 4 added backbones, adapters and CoMPM's `carried_tokens`, whose default of 0 is the earlier rule.
        self.spell_emoji = self.spell_emoji and self.format_version >= 3 and self.conversation_task == EMOTION
        self.format_version = FORMAT_VERSION
        if self.conversation_task not in self.task_classes:
            raise InputError(f"the task is '{self.conversation_task}'; use one of: {', '.join(self.task_classes)}")
        # `pipeline()` demands trust_remote_code for any task named here, even one that the installed package serves.
        installed = EMOTION_TASK in PIPELINE_REGISTRY.get_supported_tasks()
        kwargs["custom_pipelines"] = {} if installed else self._pipelines()
        super().__post_init__(**kwargs)

    @property
    def label_names(self) -> list[str]:
        names: Any = self.id2label or {}
        return [names[index] for index in range(len(names))]

    @property
    def task_auto_class(self) -> str:
        return self.task_classes[self.conversation_task][0]

    @property
    def code_references(self) -> list[str]:
        """The `module.Class` of all that opens a saved folder, the model first."""
        pipelines = [how["impl"] for how in self._pipelines().values()]
        return [self.task_classes[self.conversation_task][1], *self.shared_classes.values(), *pipelines]

    def processor_setting(self, name: str) -> Any:
        """The value that the processor's field of this name must have."""
        return getattr(self, name)

    def require_positive(self, *names: str) -> None:
        for name in names:
            if getattr(self, name) < 1:
                raise InputError(f"{name} is {getattr(self, name)}; it must be 1 or more")

    def _pipelines(self) -> dict[str, dict[str, Any]]:
        task = self.conversation_task
        return {
            name: {"impl": f"pipeline_{task}.{pipeline}", "pt": [self.task_auto_class]}
            for name, pipeline in _PIPELINES[task].items()
        }

    def to_dict(self) -> dict[str, Any]:
        """The saved fields. They name the whole family, so any Auto class opens the folder, whichever saved it."""
        auto_map = self.shared_classes | dict([self.task_classes[self.conversation_task]])
        fields = super().to_dict() | {"auto_map": auto_map, "custom_pipelines": self._pipelines()}
        for name in self.sub_configs:
            if fields.get(name):
                fields[name].pop("_name_or_path", None)  # may be a path on the trainer's machine
        return fields


def check_task(config: ConversationConfig, task: str, name: str) -> None:
    if config.conversation_task != task:
        raise InputError(f"{name} {_PURPOSES[config.conversation_task]}, and this needs one that {_PURPOSES[task]}")


def label_fields(labels: Sequence[str] | None) -> dict[str, Any]:
    if labels is None:
        return {}
    return {"id2label": dict(enumerate(labels)), "label2id": {label: index for index, label in enumerate(labels)}}
