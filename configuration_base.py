"""What every family's saved config carries: a format version and the way to its remote code."""

import copy
from typing import Any, ClassVar

from transformers import PreTrainedConfig
from transformers.pipelines import PIPELINE_REGISTRY

from .errors import InputError

FORMAT_VERSION = 1

EMOTION_TASK = "conversation-emotion"
# The second is the task in a card's `pipeline_tag`, from which the Hub derives its code snippet.
EMOTION_PIPELINES = {
    task: {"impl": f"pipeline_emotion.{name}", "pt": ["AutoModelForSequenceClassification"]}
    for task, name in ((EMOTION_TASK, "ConversationEmotionPipeline"), ("text-classification", "TextEmotionPipeline"))
}


class ConversationConfig(PreTrainedConfig):
    """Base of the families' configs.

    Args:
        format_version: The layout of the saved folder. A newer one than this code knows is refused.
        backbone: The Hub id of the pretrained model that this one started from, for its card.
        reads_later_turns: Whether a turn's scores depend on the turns after it. Such a model cannot stream.
        calibration_temperature: Divides the logits. Training fits it on validation data.
    """

    remote_classes: ClassVar[dict[str, str]] = {}
    remote_pipelines: ClassVar[dict[str, dict[str, Any]]] = {}
    has_no_defaults_at_init = True

    format_version: int = FORMAT_VERSION
    backbone: str | None = None
    reads_later_turns: bool = False
    calibration_temperature: float = 1.0

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise InputError(
                f"the checkpoint has format {self.format_version}, and this compm reads up to {FORMAT_VERSION}; "
                "upgrade compm"
            )
        # `pipeline()` demands trust_remote_code for any task named here, even one that the installed package serves.
        served = {EMOTION_TASK}.intersection(PIPELINE_REGISTRY.get_supported_tasks())
        # A copy, because `pipeline()` writes classes into these entries.
        unserved = {task: how for task, how in self.remote_pipelines.items() if task not in served}
        kwargs["custom_pipelines"] = copy.deepcopy(unserved)
        super().__post_init__(**kwargs)

    def to_dict(self) -> dict[str, Any]:
        """Names the whole family, so that any Auto class opens the folder, whichever class saved it."""
        remote_code = {"auto_map": self.remote_classes, "custom_pipelines": self.remote_pipelines}
        fields = super().to_dict() | copy.deepcopy(remote_code)
        for name in self.sub_configs:
            if fields.get(name):
                fields[name].pop("_name_or_path", None)  # may be a path on the trainer's machine
        return fields
