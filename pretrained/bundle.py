"""The bundled models: a LoRA run's trained parts, joined to their backbone from the Hub."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file

from ..modeling_compm import CoMPMForTurnClassification
from ..models.base.configuration_base import EMOTION, RESPONSE
from ..models.transfertransfo.modeling_transfertransfo import TransferTransfoDoubleHeadsModel
from ..models.transfertransfo.processing_transfertransfo import TransferTransfoProcessor
from ..processing_compm import CoMPMProcessor

_HERE = Path(__file__).parent
_BACKBONE_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
_SETTINGS = "settings.json"
_ADAPTER_CONFIG = "adapter_config.json"
_ADAPTER_WEIGHTS = "adapter_model.safetensors"


@dataclass(frozen=True)
class Bundle:
    """`fields` are those of the config that, with the backbone, rebuild the untrained model."""

    folder: Path
    card: Path
    model: Any
    processor: Any
    fields: tuple[str, ...]

    def digest(self) -> str:
        """A hash of the weights, which changes when a release replaces them."""
        return hashlib.sha256((self.folder / _ADAPTER_WEIGHTS).read_bytes()).hexdigest()


BUNDLES = {
    EMOTION: Bundle(
        _HERE / "emotion",
        _HERE.parent / "model_card.md",
        CoMPMForTurnClassification,
        CoMPMProcessor,
        ("context_mode", "turn_decay", "memory_size", "calibration_temperature"),
    ),
    RESPONSE: Bundle(
        _HERE / "response",
        _HERE / "response" / "README.md",
        TransferTransfoDoubleHeadsModel,
        TransferTransfoProcessor,
        ("max_context_length", "max_context_turns", "max_reply_length", "lowercase", "rerank_weight"),
    ),
}


def load_bundle(bundle: Bundle) -> tuple[Any, Any]:
    from peft import PeftModel  # slow to import, and no other model needs it to predict

    settings = json.loads((bundle.folder / _SETTINGS).read_text(encoding="utf-8"))
    name, revision = settings.pop("backbone"), settings.pop("revision")
    untrained = bundle.model.from_backbones(_pinned(name, revision) if revision else name, **settings)
    untrained.config.backbone = name
    model: Any = PeftModel.from_pretrained(untrained, bundle.folder, torch_device="cpu")
    merged = model.merge_and_unload().eval()
    return merged, bundle.processor.from_backbones(merged.config)


def _pinned(name: str, revision: str) -> str:
    """That commit's folder in the cache. Loading by name would retry for minutes when there is no network."""
    paths = [hf_hub_download(name, file, revision=revision) for file in _BACKBONE_FILES]
    return str(Path(paths[0]).parent)


def export_bundle(run: str | Path, revision: str | None, bundle: Bundle) -> None:
    """Writes, in float16, the best checkpoint of a finished LoRA run on one backbone."""
    run = Path(run)
    config = bundle.model.config_class.from_pretrained(run)
    best = run / Path(json.loads((run / "trainer_state.json").read_text())["best_model_checkpoint"]).name
    settings = {"backbone": json.loads((run / "run.json").read_text())["backbone"], "revision": revision}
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
    save_file({name: tensor.half() for name, tensor in weights.items()}, bundle.folder / _ADAPTER_WEIGHTS)
