"""Keeps what a frozen model computes on disk, under a digest of all that it depends on."""

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from ..data.atomic import replacing
from ..errors import InputError


class TensorCache:
    """One model's results, a file per batch, so a killed run loses little. `settings` are all else that moves them."""

    def __init__(self, folder: Path, model: Any, *settings: Any) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot keep the features in {folder}: {error.strerror}") from None
        self.folder = folder
        config = {name: value for name, value in model.config.to_dict().items() if name != "_name_or_path"}
        self._digest = hashlib.sha256(json.dumps([config, settings], sort_keys=True, default=str).encode())
        for name, weight in model.state_dict().items():
            self._digest.update(name.encode())
            self._digest.update(weight.cpu().flatten().view(torch.uint8).numpy())

    def result(
        self, inputs: Sequence[Tensor], precision: torch.dtype | str | None, compute: Callable[[], Tensor]
    ) -> Tensor:
        key = self._digest.copy()
        key.update(f"{precision} {[tensor.shape for tensor in inputs]}".encode())
        for tensor in inputs:
            key.update(tensor.numpy().tobytes())
        path = self.folder / f"{key.hexdigest()}.safetensors"
        if not path.exists():
            with replacing(path) as temporary:
                save_file({"result": compute().float().cpu()}, temporary)
        return load_file(path)["result"]
