"""How the trainer builds GSN, for emotions and for replies."""

from typing import Any

from transformers import PreTrainedModel

from ..configuration_gsn import GSNConfig
from ..errors import InputError
from ..modeling_gsn import GSNForResponseGeneration, GSNForTurnClassification
from ..processing_gsn import GSNProcessor
from .family import Family
from .family_compm import DEFAULT_BACKBONE
from .flags import ModelArguments
from .splits import Splits
from .vocabulary import train_tokenizer

_GRAPH_FLAGS = ("graph_iterations", "speaker_flow", "speaker_window", "max_turn_length", "dropout")
_REPLY_FLAGS = (
    *("turn_encoder", "backward_flow", "speaker_embeddings", "embedding_size", "decoder_size", "decoder_layers"),
    *("max_context_turns", "max_reply_length", "lowercase"),
)
_BACKBONE_FLAGS = ("backbone", "attention_dropout")
_BILSTM_FLAGS = ("vocab_size", "encoder_size", "encoder_layers")
_NEW_PARTS = ("reply_decoder", "turn_encoder", "speaker_embeddings")


class GSNEmotionFamily(Family):
    config = GSNConfig

    def build(self, arguments: ModelArguments, splits: Splits) -> tuple[Any, Any]:
        settings = {"backbone": DEFAULT_BACKBONE, **arguments.shaping_among(_GRAPH_FLAGS + _BACKBONE_FLAGS)}
        model = GSNForTurnClassification.from_backbones(**settings, labels=splits.labels)
        return model, GSNProcessor.from_backbones(model.config)

    def lora_parts(self, model: Any, arguments: ModelArguments) -> tuple[list[PreTrainedModel], list[str]]:
        return [model.gsn.word_encoder], ["classifier", "turn_encoder"]

    def recurrent_parts(self, model: Any) -> tuple[str, ...]:
        return ("turn_encoder",)


class GSNResponseFamily(Family):
    config = GSNConfig

    def build(self, arguments: ModelArguments, splits: Splits) -> tuple[Any, Any]:
        word_flags = _BILSTM_FLAGS if arguments.backbone is None else _BACKBONE_FLAGS
        settings = arguments.shaping_among(_GRAPH_FLAGS + _REPLY_FLAGS + word_flags)
        tokenizer = None
        if arguments.backbone is None:
            size = settings.pop("vocab_size", GSNConfig.vocab_size)
            tokenizer = train_tokenizer(splits.train, size, lowercase=bool(arguments.lowercase))
        model = GSNForResponseGeneration.from_backbones(**settings, tokenizer=tokenizer)
        return model, GSNProcessor.from_backbones(model.config, tokenizer)

    def lora_parts(self, model: Any, arguments: ModelArguments) -> tuple[list[PreTrainedModel], list[str]]:
        if model.config.word_config is None:
            raise InputError("--lora_rank needs a pretrained --backbone; a BiLSTM trains whole")
        return [model.gsn.word_encoder], list(_NEW_PARTS)

    def learning_rate(self, arguments: ModelArguments) -> float:
        from_scratch = arguments.backbone is None and arguments.model.lower() == GSNConfig.model_type
        return 1e-3 if from_scratch else super().learning_rate(arguments)

    def head_parts(self, model: Any) -> tuple[str, ...]:
        return () if model.config.word_config is None else _NEW_PARTS
