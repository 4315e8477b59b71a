"""The bundled models: a run's trained parts, joined to their backbone from the Hub."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from ..errors import InputError
from ..modeling_compm import CoMPMForTurnClassification
from ..models.base.configuration_base import EMOTION, RESPONSE
from ..models.base.modeling_base import ConversationPreTrainedModel
from ..models.base.processing_base import ConversationProcessor
from ..models.transfertransfo.modeling_transfertransfo import TransferTransfoDoubleHeadsModel

DEFAULT_MODEL, MULTILINGUAL, SMALL = BUNDLE_NAMES = ("default", "multilingual", "small")

_HERE = Path(__file__).parent
_BACKBONE_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
SETTINGS = "settings.json"
ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = "adapter_model.safetensors"
CHANGED_WEIGHTS = "changed.safetensors"
PEFT_PREFIX, _LORA_A, _LORA_B = "base_model.model.", ".lora_A.weight", ".lora_B.weight"


@dataclass(frozen=True)
class Bundle:
    """`fields` are those of the config that, with the backbones, rebuild the untrained model."""

    folder: Path
    card: Path
    task: str
    model: Any
    fields: tuple[str, ...]

    def settings(self) -> dict[str, Any]:
        return json.loads((self.folder / SETTINGS).read_text(encoding="utf-8"))

    @property
    def weights(self) -> Path:
        """A LoRA run's adapter, or else the weights that differ from the backbone's."""
        return self.folder / (ADAPTER_WEIGHTS if (self.folder / ADAPTER_CONFIG).exists() else CHANGED_WEIGHTS)

    def digest(self) -> str:
        """A hash of the weights and settings, which changes when a release replaces them."""
        return hashlib.sha256(self.weights.read_bytes() + (self.folder / SETTINGS).read_bytes()).hexdigest()


_EMOTION_FIELDS = (
    *("context_mode", "turn_decay", "max_context_length", "carried_tokens"),
    *("spell_emoji", "memory_size", "calibration_temperature"),
)
_REPLY_FIELDS = (
    "max_context_length",
    "max_context_turns",
    "max_reply_length",
    "lowercase",
    "rerank_weight",
    "persona_focus",
)

# A task's own name holds its `default`.
BUNDLES = {
    name: Bundle(_HERE / name, card, task, model, fields)
    for name, card, task, model, fields in (
        (EMOTION, _HERE.parent / "model_card.md", EMOTION, CoMPMForTurnClassification, _EMOTION_FIELDS),
        (MULTILINGUAL, _HERE / MULTILINGUAL / "README.md", EMOTION, CoMPMForTurnClassification, _EMOTION_FIELDS),
        (SMALL, _HERE / SMALL / "README.md", EMOTION, CoMPMForTurnClassification, _EMOTION_FIELDS),
        (RESPONSE, _HERE / RESPONSE / "README.md", RESPONSE, TransferTransfoDoubleHeadsModel, _REPLY_FIELDS),
    )
}


def find_bundle(model: str | os.PathLike | None, task: str | None) -> Bundle | None:
    """The bundled model that a name stands for. A model's folder of that name wins."""
    name = DEFAULT_MODEL if model is None else os.fspath(model)
    if name not in BUNDLE_NAMES or (model is not None and Path(name, "config.json").is_file()):
        return None
    if name != DEFAULT_MODEL and task == RESPONSE:
        raise InputError(f"'{name}' labels emotions, and this needs one that writes replies")
    return BUNDLES[(task or EMOTION) if name == DEFAULT_MODEL else name]


def load_bundle(bundle: Bundle, **hub: Any) -> tuple[ConversationPreTrainedModel, ConversationProcessor]:
    """The model with its trained parts merged in, and its processor. `hub` says how to fetch the backbones."""
    model = untrained_model(bundle, **hub)
    trained = {name.removeprefix(PEFT_PREFIX): tensor for name, tensor in load_file(bundle.weights).items()}
    if bundle.weights.name == ADAPTER_WEIGHTS:
        _merge_lora(model, trained, json.loads((bundle.folder / ADAPTER_CONFIG).read_text(encoding="utf-8")))
    if unknown := model.load_state_dict(trained, strict=False).unexpected_keys:
        raise ValueError(f"its backbone has no place for {min(unknown)}")
    return model.eval(), model.find_processor()


def untrained_model(bundle: Bundle, **hub: Any) -> Any:
    settings = bundle.settings()
    name, revisions = settings["backbone"], settings.pop("revisions")
    settings |= {role: _pinned(settings[role], revision, hub) for role, revision in revisions.items() if revision}
    model = bundle.model.from_backbones(**settings)
    model.config.backbone = name
    return model


@torch.no_grad()
def _merge_lora(model: ConversationPreTrainedModel, trained: dict[str, Tensor], adapter: Mapping[str, Any]) -> None:
    """Takes LoRA's factors out of `trained`, and adds their products. Importing peft would take longer than this."""
    for layer in [name.removesuffix(_LORA_A) for name in trained if name.endswith(_LORA_A)]:
        weight = model.get_parameter(f"{layer}.weight")
        factors = trained.pop(layer + _LORA_B).float(), trained.pop(layer + _LORA_A).float()
        (weight.T if adapter["fan_in_fan_out"] else weight).addmm_(*factors, alpha=adapter["lora_alpha"] / adapter["r"])


def _pinned(name: str, revision: str, hub: Mapping[str, Any]) -> str:
    """That commit's folder in the cache. Loading by name would retry for minutes when there is no network."""
    paths = [hf_hub_download(name, file, revision=revision, **hub) for file in _BACKBONE_FILES]
    return str(Path(paths[0]).parent)
