"""The emotion of every turn in a conversation, and replies. Importing this registers its classes with transformers."""

from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    AutoProcessor,
)

from .analysis.frames import label, summarize
from .configuration_compm import CoMPMConfig
from .data.conversation import Conversation, Turn
from .data.tables.columns import ColumnNames
from .errors import InputError
from .modeling_compm import CoMPMForTurnClassification, CoMPMModel
from .models.base.collator import ConversationCollator
from .models.cosmic.configuration_cosmic import CosmicConfig
from .models.cosmic.modeling_cosmic import CosmicForTurnClassification, CosmicModel
from .models.cosmic.processing_cosmic import CosmicProcessor
from .models.gsn.configuration_gsn import GSNConfig
from .models.gsn.modeling_gsn import GSNForResponseGeneration, GSNForTurnClassification, GSNModel
from .models.gsn.processing_gsn import GSNProcessor
from .models.transfertransfo.configuration_transfertransfo import TransferTransfoConfig
from .models.transfertransfo.modeling_transfertransfo import TransferTransfoDoubleHeadsModel, TransferTransfoModel
from .models.transfertransfo.processing_transfertransfo import TransferTransfoProcessor
from .pipelines.pipeline_emotion import ConversationEmotionPipeline, EmotionStream
from .pipelines.pipeline_response import ConversationResponsePipeline
from .pretrained.loading import emotion_pipeline, response_pipeline
from .pretrained.registry import register_pipelines
from .processing_compm import CoMPMProcessor

for _config, _model, _processor in (
    (CoMPMConfig, CoMPMModel, CoMPMProcessor),
    (CosmicConfig, CosmicModel, CosmicProcessor),
    (GSNConfig, GSNModel, GSNProcessor),
    (TransferTransfoConfig, TransferTransfoModel, TransferTransfoProcessor),
):
    AutoConfig.register(_config.model_type, _config, exist_ok=True)
    AutoModel.register(_config, _model, exist_ok=True)
    AutoProcessor.register(_config, _processor, exist_ok=True)
AutoModelForSequenceClassification.register(CoMPMConfig, CoMPMForTurnClassification, exist_ok=True)
AutoModelForSequenceClassification.register(CosmicConfig, CosmicForTurnClassification, exist_ok=True)
AutoModelForSequenceClassification.register(GSNConfig, GSNForTurnClassification, exist_ok=True)
AutoModelForSeq2SeqLM.register(GSNConfig, GSNForResponseGeneration, exist_ok=True)
AutoModelForCausalLM.register(TransferTransfoConfig, TransferTransfoDoubleHeadsModel, exist_ok=True)
# `pipeline("text-generation")` tries no other Auto class.
AutoModelForCausalLM.register(GSNConfig, GSNForResponseGeneration, exist_ok=True)
register_pipelines()

__all__ = [
    "CoMPMConfig",
    "CoMPMForTurnClassification",
    "CoMPMModel",
    "CoMPMProcessor",
    "ColumnNames",
    "Conversation",
    "ConversationCollator",
    "ConversationEmotionPipeline",
    "ConversationResponsePipeline",
    "CosmicConfig",
    "CosmicForTurnClassification",
    "CosmicModel",
    "CosmicProcessor",
    "EmotionStream",
    "GSNConfig",
    "GSNForResponseGeneration",
    "GSNForTurnClassification",
    "GSNModel",
    "GSNProcessor",
    "InputError",
    "TransferTransfoConfig",
    "TransferTransfoDoubleHeadsModel",
    "TransferTransfoModel",
    "TransferTransfoProcessor",
    "Turn",
    "emotion_pipeline",
    "label",
    "response_pipeline",
    "summarize",
]
