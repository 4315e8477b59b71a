"""The bundled model: a LoRA run's trained parts, joined to their backbone from the Hub."""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file

from ..configuration_compm import CoMPMConfig
from ..modeling_compm import CoMPMForTurnClassification
from ..processing_compm import CoMPMProcessor

BUNDLE = Path(__file__).parent / "emotion"
BUNDLED_CARD = Path(__file__).parents[1] / "model_card.md"

_BACKBONE_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
_SETTINGS = "settings.json"
_ADAPTER_CONFIG = "adapter_config.json"
_ADAPTER_WEIGHTS = "adapter_model.safetensors"


def load_bundle(folder: Path = BUNDLE) -> tuple[CoMPMForTurnClassification, CoMPMProcessor]:
    from peft import PeftModel  # slow to import, and no other model needs it to predict

    settings = json.loads((folder / _SETTINGS).read_text(encoding="utf-8"))
    name, revision = settings.pop("backbone"), settings.pop("revision")
    untrained = CoMPMForTurnClassification.from_backbones(_pinned(name, revision) if revision else name, **settings)
    untrained.config.backbone = name
    model: Any = PeftModel.from_pretrained(untrained, folder, torch_device="cpu")
    merged = model.merge_and_unload().eval()
    return merged, CoMPMProcessor.from_backbones(merged.config)


def _pinned(name: str, revision: str) -> str:
    """That commit's folder in the cache. Loading by name would retry for minutes when there is no network."""
    paths = [hf_hub_download(name, file, revision=revision) for file in _BACKBONE_FILES]
    return str(Path(paths[0]).parent)


def export_bundle(run: str | Path, revision: str | None, folder: Path = BUNDLE) -> None:
    """Writes, in float16, the best checkpoint of a finished LoRA run with one backbone and a frozen memory encoder."""
    run = Path(run)
    config = CoMPMConfig.from_pretrained(run)
    best = run / Path(json.loads((run / "trainer_state.json").read_text())["best_model_checkpoint"]).name
    settings = {
        "backbone": json.loads((run / "run.json").read_text())["backbone"],
        "revision": revision,
        "labels": list(config.label2id or ()),
        "context_mode": config.context_mode,
        "memory_size": config.memory_size,
        "calibration_temperature": config.calibration_temperature,
    }
    adapter = json.loads((best / _ADAPTER_CONFIG).read_text())
    # Only the fields that every supported peft knows.
    adapter = {name: adapter[name] for name in ("peft_type", "r", "lora_alpha", "target_modules", "modules_to_save")}
    folder.mkdir(exist_ok=True)
    for name, content in ((_SETTINGS, settings), (_ADAPTER_CONFIG, adapter)):
        (folder / name).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
    weights = load_file(best / _ADAPTER_WEIGHTS)
    save_file({name: tensor.half() for name, tensor in weights.items()}, folder / _ADAPTER_WEIGHTS)
