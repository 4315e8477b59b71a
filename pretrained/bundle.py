"""The bundled models: a LoRA run's trained parts, joined to their backbone from the Hub."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file

from ..errors import InputError
from ..modeling_compm import CoMPMForTurnClassification
from ..models.base.configuration_base import EMOTION, RESPONSE
from ..models.base.file_modes import with_usual_modes
from ..models.base.modeling_base import ConversationPreTrainedModel
from ..models.base.processing_base import ConversationProcessor
from ..models.encoders.backbones import hub_id
from ..models.transfertransfo.modeling_transfertransfo import TransferTransfoDoubleHeadsModel

DEFAULT_MODEL, MULTILINGUAL = "default", "multilingual"

_HERE = Path(__file__).parent
_BACKBONE_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
_SETTINGS = "settings.json"
_ADAPTER_CONFIG = "adapter_config.json"
_ADAPTER_WEIGHTS = "adapter_model.safetensors"


@dataclass(frozen=True)
class Bundle:
    """`fields` are those of the config that, with the backbones, rebuild the untrained model."""

    folder: Path
    card: Path
    task: str
    model: Any
    fields: tuple[str, ...]

    def settings(self) -> dict[str, Any]:
        return json.loads((self.folder / _SETTINGS).read_text(encoding="utf-8"))

    def digest(self) -> str:
        """A hash of the weights and settings, which changes when a release replaces them."""
        return hashlib.sha256(
            b"".join((self.folder / name).read_bytes() for name in (_ADAPTER_WEIGHTS, _SETTINGS))
        ).hexdigest()


_EMOTION_FIELDS = ("context_mode", "turn_decay", "spell_emoji", "memory_size", "calibration_temperature")
_REPLY_FIELDS = ("max_context_length", "max_context_turns", "max_reply_length", "lowercase", "rerank_weight")

# A task's own name holds its `default`.
BUNDLES = {
    name: Bundle(_HERE / name, card, task, model, fields)
    for name, card, task, model, fields in (
        (EMOTION, _HERE.parent / "model_card.md", EMOTION, CoMPMForTurnClassification, _EMOTION_FIELDS),
        (MULTILINGUAL, _HERE / MULTILINGUAL / "README.md", EMOTION, CoMPMForTurnClassification, _EMOTION_FIELDS),
        (RESPONSE, _HERE / RESPONSE / "README.md", RESPONSE, TransferTransfoDoubleHeadsModel, _REPLY_FIELDS),
    )
}


def find_bundle(model: str | os.PathLike | None, task: str | None) -> Bundle | None:
    """The bundled model that a name stands for. A model's folder of that name wins."""
    name = DEFAULT_MODEL if model is None else os.fspath(model)
    if name not in (DEFAULT_MODEL, MULTILINGUAL) or (model is not None and Path(name, "config.json").is_file()):
        return None
    if name == MULTILINGUAL and task == RESPONSE:
        raise InputError(f"'{MULTILINGUAL}' labels emotions, and this needs one that writes replies")
    return BUNDLES[(task or EMOTION) if name == DEFAULT_MODEL else name]


def load_bundle(bundle: Bundle, **hub: Any) -> tuple[ConversationPreTrainedModel, ConversationProcessor]:
    """The model with its trained parts merged in, and its processor. `hub` says how to fetch the backbones."""
    from peft import PeftModel  # slow to import, and no other model needs it to predict

    settings = bundle.settings()
    name, revisions = settings["backbone"], settings.pop("revisions")
    settings |= {role: _pinned(settings[role], revision, hub) for role, revision in revisions.items() if revision}
    untrained = bundle.model.from_backbones(**settings)
    untrained.config.backbone = name
    model: Any = PeftModel.from_pretrained(untrained, bundle.folder, torch_device="cpu")
    merged = model.merge_and_unload().eval()
    return merged, merged.find_processor()


def _pinned(name: str, revision: str, hub: Mapping[str, Any]) -> str:
    """That commit's folder in the cache. Loading by name would retry for minutes when there is no network."""
    paths = [hf_hub_download(name, file, revision=revision, **hub) for file in _BACKBONE_FILES]
    return str(Path(paths[0]).parent)


def export_bundle(run: str | Path, revision: str | None, bundle: Bundle) -> None:
    """Writes, in float16, the best checkpoint of a finished LoRA run, pinned to the commits that it started from."""
    run = Path(run)
    config = bundle.model.config_class.from_pretrained(run)
    best = run / Path(json.loads((run / "trainer_state.json").read_text())["best_model_checkpoint"]).name
    recipe = json.loads((run / "run.json").read_text(encoding="utf-8"))
    settings = {
        name: recipe[name] for name in ("backbone", "memory_backbone", "memory_encoder_layers") if name in recipe
    }
    commits = {
        role: recipe["weights"][recipe[role]] for role in settings if role.endswith("backbone") and hub_id(recipe[role])
    }
    settings["revisions"] = commits | ({"backbone": revision} if revision else {})
    if config.conversation_task == EMOTION:
        settings["labels"] = list(config.label2id)
    settings |= {name: getattr(config, name) for name in bundle.fields}
    adapter = json.loads((best / _ADAPTER_CONFIG).read_text())
    # Only the fields that every supported peft knows.
    kept = ("peft_type", "r", "lora_alpha", "target_modules", "modules_to_save", "fan_in_fan_out")
    bundle.folder.mkdir(exist_ok=True)
    for name, content in ((_SETTINGS, settings), (_ADAPTER_CONFIG, {name: adapter[name] for name in kept})):
        (bundle.folder / name).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
    weights = load_file(best / _ADAPTER_WEIGHTS)
    if config.conversation_task == EMOTION:  # the run has since added any --label_odds
        weights["base_model.model.classifier.bias"] = load_file(run / "model.safetensors")["classifier.bias"]
    save_file({name: tensor.half() for name, tensor in weights.items()}, bundle.folder / _ADAPTER_WEIGHTS)
    with_usual_modes(bundle.folder / _ADAPTER_WEIGHTS)
