"""Checkpoints that hold only what LoRA has learnt, and take the rest from their backbones on the Hub."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from transformers import AutoConfig, AutoModel, AutoModelForSeq2SeqLM

from ...errors import InputError
from ..encoders.backbones import quiet_transformers

# In this file, an empty tensor stands for the backbone's, and a weight's two factors are multiplied and added to it.
ADAPTER_FILE = "adapter.safetensors"
LEFT, RIGHT = ".lora_left", ".lora_right"

# For the name of a part of the model, its backbone's Hub `id` and `revision`.
Sources = Mapping[str, Mapping[str, str]]


def without_backbones(weights: Mapping[str, Tensor], sources: Sources) -> dict[str, Tensor]:
    """The weights, with an empty tensor for each one that its backbone has just so."""
    original = _backbone_weights(sources, {})
    return {
        name: torch.empty(0) if name in original and torch.equal(weight, original[name]) else weight.clone()
        for name, weight in weights.items()
    }


def with_backbones(adapter: Mapping[str, Tensor], sources: Sources, hub: Mapping[str, Any]) -> dict[str, Tensor]:
    """The whole model's weights. `hub` says how to fetch the backbones."""
    original, weights = _backbone_weights(sources, hub), {}
    for name, own in adapter.items():
        if name.endswith((LEFT, RIGHT)):
            continue
        if not own.numel() and name not in original:
            raise InputError(f"the adapter is damaged: neither it nor its backbone has {name}")
        weight = own.clone() if own.numel() else original.pop(name)
        weights[name] = weight.addmm(adapter[name + LEFT], adapter[name + RIGHT]) if name + LEFT in adapter else weight
    return weights


def _backbone_weights(sources: Sources, hub: Mapping[str, Any]) -> dict[str, Tensor]:
    weights: dict[str, Tensor] = {}
    for part, source in sources.items():
        place = {**hub, "revision": source["revision"], "trust_remote_code": False}
        with quiet_transformers():
            config = AutoConfig.from_pretrained(source["id"], **place)
            backbone = (AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModel).from_pretrained(
                source["id"], config=config, dtype=torch.float32, use_safetensors=True, **place
            )
        weights |= backbone.state_dict(prefix=f"{part}.")
    return weights
