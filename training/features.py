"""Keeps what a frozen model computes on disk, under a digest of all that it depends on."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from datasets.utils import tqdm
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers import PreTrainedModel

from ..data.atomic import replacing
from ..errors import InputError
from ..models.base.file_modes import with_usual_modes
from ..models.base.processing_base import EmotionProcessor, Encoded
from ..pipelines.pipeline_emotion import batches


class TensorCache:
    """One model's results, a file per batch, so a killed run loses little. `settings` are all else that moves them."""

    def __init__(self, folder: Path, model: PreTrainedModel, *settings: Any) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot keep the features in {folder}: {error.strerror}") from None
        self.folder = folder
        config = model.config.to_dict() | {"_name_or_path": None}
        self._digest = hashlib.sha256(json.dumps([config, settings], sort_keys=True, default=str).encode())
        for name, weight in model.state_dict().items():
            self._digest.update(name.encode())
            self._digest.update(weight.cpu().flatten().view(torch.uint8).numpy())

    def result(
        self, inputs: Sequence[Tensor], precision: torch.dtype | str | None, compute: Callable[[], Tensor]
    ) -> Tensor:
        """What `compute` gives for these inputs, from the folder if it has been computed before."""
        key = self._digest.copy()
        key.update(f"{precision} {[tensor.shape for tensor in inputs]}".encode())
        for tensor in inputs:
            key.update(tensor.numpy().tobytes())
        path = self.folder / f"{key.hexdigest()}.safetensors"
        if not path.exists():
            with replacing(path) as temporary:
                save_file({"result": compute().float().cpu()}, temporary)
                with_usual_modes(temporary)
        return load_file(path)["result"]


@dataclass(frozen=True)
class Feature:
    """An input of a model that one of its frozen encoders computes.

    Attributes:
        name: The argument of the model's `forward` that takes it.
        encode: Computes it, as rows, from the processor's tensors that `inputs` names.
        counted_by: The list in a dataset row that has an entry for each of those rows.
        settings: What else, beside the encoder and the tokens, moves the result.
    """

    name: str
    encoder: PreTrainedModel
    encode: Callable[..., Tensor]
    inputs: tuple[str, ...]
    counted_by: str
    settings: tuple[Any, ...] = ()


class FeatureStore:
    """Computes a model's features once, for all runs that share a folder."""

    def __init__(self, features: Sequence[Feature], processor: EmotionProcessor, folder: Path) -> None:
        self.processor = processor
        self.caches = [(feature, TensorCache(folder, feature.encoder, *feature.settings)) for feature in features]

    def with_features(self, rows: Sequence[Encoded]) -> list[Encoded]:
        """The processor's rows, each with its `features`, which `collate` then takes in place of their tokens."""
        if not self.caches:
            return list(rows)
        featured = []
        for batch in tqdm(list(batches(rows, lambda row: len(row["speaker_ids"]))), desc="Computing features"):
            tokens = self.processor.collate(batch)
            vectors = {
                feature.name: _computed(feature, cache, tokens).split([len(row[feature.counted_by]) for row in batch])
                for feature, cache in self.caches
            }
            featured += [
                {**row, "features": {name: parts[index] for name, parts in vectors.items()}}
                for index, row in enumerate(batch)
            ]
        return featured


@torch.no_grad()
def _computed(feature: Feature, cache: TensorCache, tokens: Mapping[str, Tensor]) -> Tensor:
    device, inputs = feature.encoder.device, [tokens[name] for name in feature.inputs]
    precision = torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else None
    return cache.result(inputs, precision, lambda: feature.encode(*(tensor.to(device) for tensor in inputs)))
