"""What the emotion and response pipelines share."""

import os
from typing import Any, ClassVar

from transformers import Pipeline

from ..models.base.configuration_base import check_task
from ..models.base.modeling_base import ConversationPreTrainedModel
from ..models.base.processing_base import ConversationProcessor


class ConversationPipeline(Pipeline):
    """A model with its processor. Subclasses replace `__call__`, which would take each turn as a separate input."""

    conversation_task: ClassVar[str]

    _load_processor = True
    _load_tokenizer = False
    _load_image_processor = False
    _load_video_processor = False
    _load_feature_extractor = False
    _pipeline_calls_generate = False  # the model's own generation config holds, not a pipeline's

    model: ConversationPreTrainedModel
    processor: ConversationProcessor

    def __init__(self, *args: Any, batch_size: int | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        check_task(self.model.config, self.conversation_task, "this model")
        self.processor.check_matches(self.model.config)
        self.batch_size = batch_size
        self.model.eval()

    def save_pretrained(self, save_directory: str | os.PathLike, **kwargs: Any) -> None:
        """Writes a self-contained checkpoint: weights, processor and code."""
        self.model.save_pretrained(save_directory, **kwargs)
        self.processor.save_pretrained(save_directory)

    def _sanitize_parameters(self, **parameters: Any) -> tuple[dict, dict, dict]:
        return {}, {}, {}
