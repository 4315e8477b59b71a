"""How the trainer builds GSN, for emotions and for replies."""

from typing import Any

from transformers import AutoConfig, PreTrainedModel

from ...errors import InputError
from ...models.gsn.configuration_gsn import GSNConfig
from ...models.gsn.encoder_decoders import is_encoder_decoder
from ...models.gsn.modeling_gsn import GSNForResponseGeneration, GSNForTurnClassification
from ...models.gsn.processing_gsn import GSNProcessor
from ..arguments import ModelArguments
from ..model_flags import BackboneSettings, check_flags, flags_of
from ..splits import Splits
from .family import Built, Family
from .vocabulary import train_tokenizer

_NEW_PARTS = ("reply_decoder", "conditioner", "turn_encoder", "speaker_embeddings", "place_embeddings")


class GSNEmotionFamily(Family):
    config = GSNConfig
    flags = flags_of(BackboneSettings, GSNConfig, groups=("emotions",))

    def build(self, arguments: ModelArguments, splits: Splits) -> Built:
        settings = {"backbone": BackboneSettings.backbone, **arguments.settings}
        model = GSNForTurnClassification.from_backbones(**settings, labels=splits.labels)
        return model, GSNProcessor.from_backbones(model.config)

    def lora_parts(self, model: Any, arguments: ModelArguments) -> tuple[list[PreTrainedModel], list[str]]:
        return [model.gsn.word_encoder], ["classifier", "turn_encoder"]

    def recurrent_parts(self, model: Any) -> tuple[str, ...]:
        return ("turn_encoder",)


class GSNResponseFamily(Family):
    """Without a `--backbone`, its word encoder is a BiLSTM with a new tokenizer. A BART or T5 is its decoder too."""

    config = GSNConfig
    flags = flags_of(BackboneSettings, GSNConfig, groups=("replies", "gru", "bilstm"))

    def build(self, arguments: ModelArguments, splits: Splits) -> Built:
        settings, tokenizer = dict(arguments.settings), None
        if "backbone" in settings:
            decoder = () if is_encoder_decoder(AutoConfig.from_pretrained(settings["backbone"])) else ("gru",)
            check_flags(arguments, flags_of(BackboneSettings, GSNConfig, groups=("replies", *decoder)))
        else:
            check_flags(arguments, flags_of(GSNConfig, groups=("replies", "gru", "bilstm")))
            size = settings.pop("vocab_size", GSNConfig.vocab_size)
            tokenizer = train_tokenizer(splits.train, size, lowercase=settings.get("lowercase", GSNConfig.lowercase))
        model = GSNForResponseGeneration.from_backbones(**settings, tokenizer=tokenizer)
        return model, GSNProcessor.from_backbones(model.config, tokenizer)

    def lora_parts(self, model: Any, arguments: ModelArguments) -> tuple[list[PreTrainedModel], list[str]]:
        if model.config.word_config is None:
            raise InputError("--lora_rank needs a pretrained --backbone; a BiLSTM trains whole")
        decoders = [model.gsn.encoder_decoder.get_decoder()] if model.config.has_pretrained_decoder else []
        return [model.gsn.get_word_encoder(), *decoders], list(_NEW_PARTS)

    def learning_rate(self, arguments: ModelArguments) -> float:
        from_scratch = "backbone" not in arguments.settings and arguments.model == GSNConfig.model_type
        return 1e-3 if from_scratch else super().learning_rate(arguments)

    def head_parts(self, model: Any) -> tuple[str, ...]:
        return () if model.config.word_config is None else _NEW_PARTS

    def recurrent_parts(self, model: Any) -> tuple[str, ...]:
        return ("turn_encoder",) if model.config.has_pretrained_decoder else ()
