"""Keeps the vectors of COSMIC's frozen encoders on disk, under a digest of all that they depend on."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from datasets.utils import tqdm
from safetensors.torch import load_file, save_file
from torch import Tensor

from ..data.atomic import replacing
from ..errors import InputError

TURNS_PER_FILE = 1024


class FeatureCache:
    """A file holds one encoder's vectors for a run of conversations, so a killed run loses little."""

    def __init__(self, model: Any, processor: Any, folder: Path) -> None:
        self.model, self.processor, self.folder = model, processor, folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot keep the features in {folder}: {error.strerror}") from None
        digest = _digest(model.utterance_encoder, model.config.format_version)
        self.parts = [("utterance_vectors", model.encode_utterances, ["input_ids", "attention_mask"], digest)]
        if model.comet is not None:
            inputs = ["sentence_ids", "sentence_mask", "sentence_counts"]
            digest = _digest(model.comet, model.config.format_version, model.config.comet_prompts)
            self.parts.append(("commonsense_vectors", model.encode_commonsense, inputs, digest))

    def with_features(self, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """The processor's rows, each with its `features`."""
        featured = []
        for chunk in tqdm(_chunks(rows), desc="Computing features", unit="file"):
            tokens, turns = self.processor.collate_texts(chunk), [len(row["speaker_ids"]) for row in chunk]
            vectors = {
                name: self._vectors(encode, digest, [tokens[key] for key in inputs]).split(turns)
                for name, encode, inputs, digest in self.parts
            }
            featured += [
                {**row, "features": {name: parts[index] for name, parts in vectors.items()}}
                for index, row in enumerate(chunk)
            ]
        return featured

    def _vectors(self, encode: Any, weights_digest: str, tokens: list[Tensor]) -> Tensor:
        device = self.model.device
        precision = torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else None
        key = hashlib.sha256(f"{weights_digest} {precision} {[tensor.shape for tensor in tokens]}".encode())
        for tensor in tokens:
            key.update(tensor.numpy().tobytes())
        path = self.folder / f"{key.hexdigest()}.safetensors"
        if not path.exists():
            with replacing(path) as temporary:
                save_file({"vectors": encode(*(tensor.to(device) for tensor in tokens)).float().cpu()}, temporary)
        return load_file(path)["vectors"]


def _chunks(rows: Sequence[Mapping[str, Any]]) -> list[list[Mapping[str, Any]]]:
    chunks: list[list[Mapping[str, Any]]] = []
    turns = TURNS_PER_FILE
    for row in rows:
        if turns >= TURNS_PER_FILE:
            chunks.append([])
            turns = 0
        chunks[-1].append(row)
        turns += len(row["speaker_ids"])
    return chunks


def _digest(encoder: Any, *settings: Any) -> str:
    config = {name: value for name, value in encoder.config.to_dict().items() if name != "_name_or_path"}
    digest = hashlib.sha256(json.dumps([config, settings], sort_keys=True, default=str).encode())
    for name, weight in encoder.state_dict().items():
        digest.update(name.encode())
        digest.update(weight.cpu().flatten().view(torch.uint8).numpy())
    return digest.hexdigest()
