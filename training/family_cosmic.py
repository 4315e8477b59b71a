"""How the trainer builds COSMIC: an utterance encoder first, and then the recurrence on kept features."""

import copy
import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from datasets import Dataset
from torch import Tensor
from transformers import AutoConfig, PreTrainedModel

from ..configuration_base import EMOTION, ConversationConfig
from ..configuration_cosmic import CosmicConfig
from ..conversation import Conversation
from ..errors import InputError
from ..modeling_cosmic import CosmicForTurnClassification
from ..pretrained.loading import describe_failure, explain_failure, load_model
from ..processing_cosmic import CosmicProcessor
from .cosmic_features import CosmicFeatures
from .family import Family
from .family_compm import DEFAULT_BACKBONE, CoMPMFamily
from .flags import CurriculumArguments, ModelArguments
from .splits import Splits

if TYPE_CHECKING:
    from .arguments import Arguments

logger = logging.getLogger(__name__)

ENCODER_FOLDER = "utterance_encoder"
ENCODER_EPOCHS, ENCODER_BATCH_SIZE = 3, 4

_CONFIG_FLAGS = (
    *("max_turn_length", "utterance_size", "state_size", "emotion_size"),
    *("bidirectional", "residual", "dropout", "recurrent_dropout"),
)
_ENCODER_FLAGS = ("backbone", "attention_dropout", "encoder_epochs", "encoder_learning_rate", "encoder_batch_size")


class CosmicFamily(Family):
    config = CosmicConfig

    def build(self, arguments: ModelArguments, splits: Splits) -> tuple[Any, Any]:
        given = arguments.shaping_among((*_CONFIG_FLAGS, *_ENCODER_FLAGS, "comet", "utterance_encoder"))
        if arguments.comet is None:
            raise InputError(
                "name a COMET model with --comet, which `compm train --model comet` makes; "
                "or go without commonsense with --comet none"
            )
        comet = None if arguments.comet.lower() == "none" else arguments.comet
        encoder, tokenizer, settings = _utterance_encoder(
            arguments.utterance_encoder or arguments.backbone or DEFAULT_BACKBONE
        )
        if comet is not None:
            with explain_failure(describe_failure("COMET", comet)):
                AutoConfig.from_pretrained(comet)
        settings |= {name: given[name] for name in _CONFIG_FLAGS if name in given}
        model = CosmicForTurnClassification.from_backbones(encoder, comet=comet, labels=splits.labels, **settings)
        return model, CosmicProcessor.from_backbones(model.config, tokenizer)

    def stages(self, arguments: "Arguments") -> list["Arguments"]:
        model, tuning = arguments.model, arguments.tuning
        if model.model.lower() != CosmicConfig.model_type:
            return [arguments]
        recurrence = arguments._replace(tuning=replace(tuning, lora_rank=0))
        if model.utterance_encoder is not None:
            logger.info("The utterance encoder is given, so it is not fine-tuned")
            return [recurrence]
        if any(value is not None and value <= 0 for value in (model.encoder_epochs, model.encoder_batch_size)):
            raise InputError("--encoder_epochs and --encoder_batch_size must be above 0")
        encoder = ModelArguments("compm", EMOTION, model.backbone, model.attention_dropout, context_mode="target_only")
        family, training = CoMPMFamily(), copy.copy(arguments.training)
        usual_rate = family.default_rate(encoder, tuning)
        training.learning_rate = usual_rate if model.encoder_learning_rate is None else model.encoder_learning_rate
        training.num_train_epochs = model.encoder_epochs or ENCODER_EPOCHS
        training.per_device_train_batch_size = model.encoder_batch_size or ENCODER_BATCH_SIZE
        training.output_dir, training.resume_from_checkpoint = str(Path(str(training.output_dir), ENCODER_FOLDER)), None
        return [
            arguments._replace(model=encoder, curriculum=CurriculumArguments(), training=training, family=family),
            recurrence._replace(model=replace(model, utterance_encoder=training.output_dir)),
        ]

    def lora_parts(self, model: Any, arguments: ModelArguments) -> tuple[list[PreTrainedModel], list[str]]:
        raise InputError("a trained COSMIC keeps its encoders frozen and trains the rest whole; leave out --lora_rank")

    def learning_rate(self, arguments: ModelArguments) -> float:
        return 4e-4

    def head_parts(self, model: Any) -> tuple[str, ...]:
        return ()

    def precompute(self, model: Any, processor: Any, splits: list[Dataset], cache: Path) -> list[Any]:
        features = CosmicFeatures(model.cosmic, processor, cache)
        rows = [features.with_features(split.to_list()) for split in splits]
        # Or every checkpoint would hold them. The finished model is built afresh around the trained weights.
        model.cosmic.utterance_encoder = model.cosmic.comet = None
        return rows

    @torch.no_grad()
    def logits(self, classify: Any, conversations: list[Conversation], cache: Path) -> Iterator[Tensor]:
        model, processor = classify.model, classify.processor
        rows = CosmicFeatures(model.cosmic, processor, cache).with_features(list(map(processor.encode, conversations)))
        for row in rows:
            yield model(**processor.collate([row]).to(model.device)).logits[0].float().cpu()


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
    if isinstance(config, CosmicConfig):
        encoder, closes_turns = model.cosmic.utterance_encoder, config.closes_turns
    else:
        encoder, closes_turns = model.compm.context_encoder, False
    return encoder.float(), processor.tokenizer, {"backbone": config.backbone, "closes_turns": closes_turns}
