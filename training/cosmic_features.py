"""The vectors of COSMIC's frozen encoders, each computed once."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from datasets.utils import tqdm
from torch import Tensor

from ..pipeline_emotion import batches
from .tensor_cache import TensorCache

Row = Mapping[str, Any]


class CosmicFeatures:
    def __init__(self, model: Any, processor: Any, folder: Path) -> None:
        self.model, self.processor = model, processor
        cache = TensorCache(folder, model.utterance_encoder, model.config.format_version)
        self.parts = [("utterance_vectors", model.encode_utterances, ["input_ids", "attention_mask"], cache)]
        if model.comet is not None:
            inputs = ["sentence_ids", "sentence_mask", "sentence_counts"]
            cache = TensorCache(folder, model.comet, model.config.format_version, model.config.comet_prompts)
            self.parts.append(("commonsense_vectors", model.encode_commonsense, inputs, cache))

    def with_features(self, rows: Sequence[Row]) -> list[dict[str, Any]]:
        """The processor's rows, each with its `features`."""
        featured = []
        for batch in tqdm(list(batches(rows, _turns)), desc="Computing features", unit="file"):
            tokens, turns = self.processor.collate_texts(batch), list(map(_turns, batch))
            vectors = {
                name: self._vectors(encode, cache, [tokens[key] for key in inputs]).split(turns)
                for name, encode, inputs, cache in self.parts
            }
            featured += [
                {**row, "features": {name: parts[index] for name, parts in vectors.items()}}
                for index, row in enumerate(batch)
            ]
        return featured

    def _vectors(self, encode: Any, cache: TensorCache, tokens: list[Tensor]) -> Tensor:
        device = self.model.device
        precision = torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else None
        return cache.result(tokens, precision, lambda: encode(*(tensor.to(device) for tensor in tokens)))


def _turns(row: Row) -> int:
    return len(row["speaker_ids"])
