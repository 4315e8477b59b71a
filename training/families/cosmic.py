"""How the trainer builds COSMIC: an utterance encoder first, and then the recurrence on kept features."""

import copy
import logging
from dataclasses import dataclass, replace
from typing import Any

from transformers import AutoConfig, PreTrainedModel

from ...errors import InputError
from ...models.base.configuration_base import EMOTION, ConversationConfig
from ...models.base.settings import setting
from ...models.cosmic.configuration_cosmic import CosmicConfig
from ...models.cosmic.modeling_cosmic import CosmicForTurnClassification
from ...models.cosmic.processing_cosmic import CosmicProcessor
from ...pretrained.loading import describe_failure, explain_failure, load_model
from ..arguments import Arguments, CurriculumArguments, ModelArguments
from ..features import Feature
from ..model_flags import BackboneSettings, flags_of, given
from ..splits import Splits
from .compm import CoMPMFamily
from .family import Built, Family

logger = logging.getLogger(__name__)

ENCODER_FOLDER = "utterance_encoder"

_CONFIG_FLAGS = flags_of(CosmicConfig, groups=("emotions",))


@dataclass(frozen=True)
class CosmicSettings(BackboneSettings):
    comet: str | None = setting(None, "The commonsense model, by Hub id or path, or 'none'.")
    utterance_encoder: str | None = setting(None, "An encoder that is already fine-tuned, in place of the first stage.")
    encoder_epochs: float = setting(3, "The epochs of the first stage.")
    encoder_learning_rate: float | None = setting(None, "The first stage's. By default 3e-5, or 4e-4 with LoRA.")
    encoder_batch_size: int = setting(4, "The first stage's, in conversations per device.")


class CosmicFamily(Family):
    config = CosmicConfig
    flags = flags_of(CosmicSettings) | _CONFIG_FLAGS

    def build(self, arguments: ModelArguments, splits: Splits) -> Built:
        own = CosmicSettings(**given(CosmicSettings, arguments))
        if own.comet is None:
            raise InputError(
                "name a COMET model with --comet, which `compm train --model comet` makes; "
                "or go without commonsense with --comet none"
            )
        comet = None if own.comet.lower() == "none" else own.comet
        encoder, tokenizer, settings = _utterance_encoder(own.utterance_encoder or own.backbone)
        if comet is not None:
            with explain_failure(describe_failure("COMET", comet)):
                AutoConfig.from_pretrained(comet)
        settings |= {name: value for name, value in arguments.settings.items() if name in _CONFIG_FLAGS}
        model = CosmicForTurnClassification.from_backbones(encoder, comet=comet, labels=splits.labels, **settings)
        return model, CosmicProcessor.from_backbones(model.config, tokenizer)

    def stages(self, arguments: Arguments) -> list[Arguments]:
        model, own = arguments.model, CosmicSettings(**given(CosmicSettings, arguments.model))
        if model.model != CosmicConfig.model_type:
            return [arguments]
        recurrence = replace(arguments, tuning=replace(arguments.tuning, lora_rank=0))
        if own.utterance_encoder is not None:
            logger.info("The utterance encoder is given, so it is not fine-tuned")
            return [recurrence]
        if min(own.encoder_epochs, own.encoder_batch_size) <= 0:
            raise InputError("--encoder_epochs and --encoder_batch_size must be above 0")
        first = _encoder_stage(arguments, own)
        tuned = replace(model, settings={**model.settings, "utterance_encoder": str(first.output_dir)})
        return [first, replace(recurrence, model=tuned)]

    def lora_parts(self, model: Any, arguments: ModelArguments) -> tuple[list[PreTrainedModel], list[str]]:
        raise InputError("a trained COSMIC keeps its encoders frozen and trains the rest whole; leave out --lora_rank")

    def learning_rate(self, arguments: ModelArguments) -> float:
        return 4e-4

    def head_parts(self, model: Any) -> tuple[str, ...]:
        return ()

    def features(self, model: Any) -> list[Feature]:
        cosmic, prompts = model.cosmic, (model.config.comet_prompts,)
        turns, sentences = ("input_ids", "attention_mask"), ("sentence_ids", "sentence_mask", "sentence_counts")
        features = [
            Feature("utterance_vectors", cosmic.utterance_encoder, cosmic.encode_utterances, turns, "input_ids")
        ]
        if cosmic.comet is not None:
            encode = cosmic.encode_commonsense
            features.append(Feature("commonsense_vectors", cosmic.comet, encode, sentences, "input_ids", prompts))
        return features

    def trained_part(self, model: Any) -> PreTrainedModel:
        return model.without_encoders()


def _encoder_stage(arguments: Arguments, own: CosmicSettings) -> Arguments:
    """The run that fine-tunes the backbone on single turns."""
    settings = given(BackboneSettings, arguments.model) | given(ConversationConfig, arguments.model)
    settings["context_mode"] = "target_only"
    encoder, rate = ModelArguments("compm", EMOTION, settings), own.encoder_learning_rate
    # A copy, because building `TrainingArguments` again would set up the devices again.
    training = copy.copy(arguments.training)
    training.learning_rate = (
        CoMPMFamily().default_rate(encoder, arguments.tuning.lora_rank > 0) if rate is None else rate
    )
    training.num_train_epochs, training.per_device_train_batch_size = own.encoder_epochs, own.encoder_batch_size
    training.output_dir, training.resume_from_checkpoint = str(arguments.output_dir / ENCODER_FOLDER), None
    return replace(arguments, model=encoder, curriculum=CurriculumArguments(), training=training)


def _utterance_encoder(name: str) -> tuple[Any, Any, dict[str, Any]]:
    """The encoder or its name, any tokenizer that is not the backbone's, and the config fields that go with them."""
    with explain_failure(describe_failure("encoder", name)):
        config = AutoConfig.from_pretrained(name)
    if not isinstance(config, ConversationConfig):
        return name, None, {}
    if not isinstance(config, CosmicConfig) and getattr(config, "context_mode", None) != "target_only":
        raise InputError(
            f"'{name}' did not learn from single turns; as --utterance_encoder give a model of --context_mode "
            "target_only, a COSMIC or a text classifier"
        )
    model, processor = load_model(name, EMOTION)
    cosmic = isinstance(config, CosmicConfig)
    encoder = model.get_submodule("cosmic.utterance_encoder" if cosmic else "compm.context_encoder").float()
    fields = {"backbone": config.backbone, "closes_turns": cosmic and config.closes_turns}
    return encoder, processor.tokenizer, fields | {"spell_emoji": config.spell_emoji}
