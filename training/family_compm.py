"""How the trainer builds and feeds CoMPM."""

from pathlib import Path
from typing import Any

import torch
from datasets import Dataset, Features, List, Value
from transformers import PreTrainedModel

from ..configuration_compm import CoMPMConfig
from ..modeling_compm import CoMPMForTurnClassification
from ..processing_compm import CoMPMProcessor
from ..token_rows import padded_with_mask
from .family import Family
from .flags import ModelArguments
from .splits import Splits

DEFAULT_BACKBONE = "FacebookAI/roberta-base"

_FLAGS = (
    *("backbone", "context_mode", "turn_decay", "max_context_length", "attention_dropout"),
    *("memory", "memory_backbone", "memory_size", "memory_dropout"),
)


class CoMPMFamily(Family):
    config = CoMPMConfig

    def build(self, arguments: ModelArguments, splits: Splits) -> tuple[Any, Any]:
        settings = {"backbone": DEFAULT_BACKBONE, **arguments.shaping_among(_FLAGS)}
        model = CoMPMForTurnClassification.from_backbones(**settings, labels=splits.labels)
        return model, CoMPMProcessor.from_backbones(model.config)

    def recurrent_parts(self, model: Any) -> tuple[str, ...]:
        return ("speaker_memory",)

    def lora_parts(self, model: Any, arguments: ModelArguments) -> tuple[list[PreTrainedModel], list[str]]:
        encoders, whole = [model.compm.context_encoder], ["classifier"]
        if model.compm.memory_encoder is not None:
            whole.append("speaker_memory")
            if arguments.memory == "scratch":
                whole.append("memory_encoder")
            elif not model.config.freeze_memory_encoder:
                encoders.append(model.compm.memory_encoder)
        return encoders, whole

    def precompute(self, model: Any, processor: Any, splits: list[Dataset], cache: Path) -> list[Any]:
        """A frozen memory encoder reads each turn once for the whole run."""
        if model.compm.memory_encoder is None or not model.config.freeze_memory_encoder:
            return splits

        @torch.no_grad()
        def encode(conversations: list[list[list[int]]]) -> dict[str, list[Any]]:
            turns = [turn for conversation in conversations for turn in conversation]
            ids, mask = padded_with_mask(turns, processor.memory_tokenizer)
            vectors = model.compm.encode_memory(ids.to(model.device), mask.to(model.device)).float().cpu()
            return {"memory_vectors": [list(part.numpy()) for part in vectors.split(list(map(len, conversations)))]}

        def features(rows: Dataset) -> Features:
            kept = {name: feature for name, feature in rows.features.items() if name != "memory_input_ids"}
            return Features({**kept, "memory_vectors": List(List(Value("float32")))})

        return [
            rows.map(
                encode,
                batched=True,
                batch_size=128,
                input_columns="memory_input_ids",
                remove_columns="memory_input_ids",
                features=features(rows),
                keep_in_memory=True,
                new_fingerprint="memory-vectors",  # or `datasets` would hash the whole model
                desc="Encoding the speaker memory",
            )
            for rows in splits
        ]
