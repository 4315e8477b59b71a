"""The emotion of every turn in a conversation. Importing this registers its classes with transformers."""

from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoProcessor
from transformers.pipelines import PIPELINE_REGISTRY

from .columns import ColumnNames
from .configuration_base import EMOTION_TASK
from .configuration_compm import CoMPMConfig
from .conversation import Conversation, Turn
from .errors import InputError
from .modeling_compm import CoMPMForTurnClassification, CoMPMModel
from .pipeline_emotion import ConversationEmotionPipeline, EmotionStream
from .pretrained.loading import emotion_pipeline
from .processing_compm import CoMPMProcessor

AutoConfig.register(CoMPMConfig.model_type, CoMPMConfig, exist_ok=True)
AutoModel.register(CoMPMConfig, CoMPMModel, exist_ok=True)
AutoModelForSequenceClassification.register(CoMPMConfig, CoMPMForTurnClassification, exist_ok=True)
AutoProcessor.register(CoMPMConfig, CoMPMProcessor, exist_ok=True)
PIPELINE_REGISTRY.register_pipeline(
    EMOTION_TASK, ConversationEmotionPipeline, pt_model=AutoModelForSequenceClassification, type="text"
)

__all__ = [
    "CoMPMConfig",
    "CoMPMForTurnClassification",
    "CoMPMModel",
    "CoMPMProcessor",
    "ColumnNames",
    "Conversation",
    "ConversationEmotionPipeline",
    "EmotionStream",
    "InputError",
    "Turn",
    "emotion_pipeline",
]
