"""Makes a finished run a bundled model, and scores the result for its card.

python -m compm.pretrained.export RUN [--name NAME] [--test_file F] [--validation_file F] [--dtype TYPE]
"""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from ..data.conversation import Conversation
from ..data.reading import read_chats
from ..evaluation.reply_evaluation import evaluate_replies, write_generations
from ..evaluation.scores import WEIGHTED_F1, LabelledTurns
from ..hub.card import model_card
from ..models.base.configuration_base import EMOTION, RESPONSE
from ..models.base.file_modes import with_usual_modes
from ..models.encoders.backbones import hub_id
from .bundle import (
    ADAPTER_CONFIG,
    ADAPTER_WEIGHTS,
    BUNDLE_NAMES,
    BUNDLES,
    DEFAULT_MODEL,
    MULTILINGUAL,
    PEFT_PREFIX,
    SETTINGS,
    SMALL,
    Bundle,
    untrained_model,
)
from .loading import model_kind, open_pipeline

SCORED_REPLIES = 1000

_BACKBONE_SETTINGS = ("backbone", "memory", "memory_backbone", "memory_encoder_layers")
_ADAPTER_FIELDS = ("peft_type", "r", "lora_alpha", "target_modules", "modules_to_save", "fan_in_fan_out")
_TITLES = {
    EMOTION: "compm-chats-roberta-base",
    MULTILINGUAL: "compm-chats-multilingual",
    SMALL: "compm-chats-small",
    RESPONSE: "compm-personachat-smollm2",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--name", choices=BUNDLE_NAMES, default=DEFAULT_MODEL)
    parser.add_argument("--revision", help="the backbone's commit (default: the one that the run started from)")
    parser.add_argument("--test_file")
    parser.add_argument("--validation_file", help="(default: the run's own validation scores)")
    parser.add_argument("--dtype", help="scores the model in this type, such as bfloat16 (default: float32)")
    arguments = parser.parse_args()

    _, task = model_kind(arguments.run, None)
    key = task if arguments.name == DEFAULT_MODEL else arguments.name
    export_bundle(arguments.run, arguments.revision, BUNDLES[key])
    pipeline = open_pipeline(arguments.name, task, dtype=arguments.dtype)
    run, scores = _read(arguments.run / "run.json"), _read(arguments.run / "scores.json")
    scores = {} if arguments.validation_file else {t: own for t, own in scores.items() if t.startswith("validation")}
    for split, file in (("validation", arguments.validation_file), ("test", arguments.test_file)):
        if file is not None:
            chats = read_chats(file, labelled=task == EMOTION, linked=task == RESPONSE).conversations
            scores[split] = _report(pipeline, chats, arguments.run / f"bundled_generations_{split}.jsonl")
            turns = sum(len(chat.turns) for chat in chats)
            run["splits"][split] = {"source": Path(file).name, "conversations": len(chats), "turns": turns}
    notes = Path(__file__).with_name(f"{key}_notes.md").read_text(encoding="utf-8").strip()
    language = MULTILINGUAL if key == MULTILINGUAL else "en"
    card = model_card(
        open_pipeline(arguments.name, task),  # its examples are what a user gets
        _TITLES[key],
        location=arguments.name,
        bundled=True,
        run=run,
        scores=scores,
        notes=notes,
        language=language,
    )
    card.save(BUNDLES[key].card)
    print(json.dumps(scores))


def export_bundle(run: Path, revision: str | None, bundle: Bundle) -> None:
    """Writes, in float16, what a finished run has learnt, pinned to the commits that it started from."""
    recipe, config = _read(run / "run.json"), bundle.model.config_class.from_pretrained(run)
    settings = {name: recipe[name] for name in _BACKBONE_SETTINGS if name in recipe}
    commits = {
        role: recipe["weights"][recipe[role]] for role in settings if role.endswith("backbone") and hub_id(recipe[role])
    }
    settings["revisions"] = commits | ({"backbone": revision} if revision else {})
    if config.conversation_task == EMOTION:
        settings["labels"] = list(config.label2id)
    bundle.folder.mkdir(exist_ok=True)
    for old in (bundle.weights, bundle.folder / ADAPTER_CONFIG):
        old.unlink(missing_ok=True)
    _write(bundle.folder / SETTINGS, settings | {name: getattr(config, name) for name in bundle.fields})
    best = run / Path(_read(run / "trainer_state.json")["best_model_checkpoint"]).name
    finished = load_file(run / "model.safetensors")
    if (best / ADAPTER_CONFIG).exists():
        adapter, weights = _read(best / ADAPTER_CONFIG), load_file(best / ADAPTER_WEIGHTS)
        _write(bundle.folder / ADAPTER_CONFIG, {name: adapter[name] for name in _ADAPTER_FIELDS})
        if config.conversation_task == EMOTION:  # the run has since added any --label_odds
            weights[f"{PEFT_PREFIX}classifier.bias"] = finished["classifier.bias"]
    else:
        start = untrained_model(bundle).state_dict()
        weights = {name: tensor for name, tensor in finished.items() if not torch.equal(tensor, start[name])}
    save_file({name: tensor.half() for name, tensor in weights.items()}, bundle.weights)
    with_usual_modes(bundle.weights)


def _read(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def _write(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def _report(pipeline: Any, chats: list[Conversation], generations: Path) -> dict[str, Any]:
    if pipeline.conversation_task == EMOTION:
        turns = LabelledTurns(chats, pipeline.logits(chats), pipeline.labels)
        return turns.report(WEIGHTED_F1, pipeline.model.config.calibration_temperature)
    report, records = evaluate_replies(pipeline, chats, sample=SCORED_REPLIES)
    write_generations(generations, records)
    return report


if __name__ == "__main__":
    main()
