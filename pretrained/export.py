"""Makes a finished LoRA run a bundled model, and scores the result for its card.

python -m compm.pretrained.export RUN [--name multilingual] [--test_file F] [--validation_file F] [--revision COMMIT]
"""

import argparse
import json
from pathlib import Path
from typing import Any

from ..data.conversation import Conversation
from ..data.reading import read_chats
from ..evaluation.reply_evaluation import evaluate_replies, write_generations
from ..evaluation.scores import WEIGHTED_F1, LabelledTurns
from ..hub.card import model_card
from ..models.base.configuration_base import EMOTION, RESPONSE
from .bundle import BUNDLES, DEFAULT_MODEL, MULTILINGUAL, export_bundle
from .loading import model_kind, open_pipeline

SCORED_REPLIES = 1000

_TITLES = {
    EMOTION: "compm-chats-roberta-base",
    MULTILINGUAL: "compm-chats-multilingual",
    RESPONSE: "compm-personachat-distilgpt2",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--name", choices=(DEFAULT_MODEL, MULTILINGUAL), default=DEFAULT_MODEL)
    parser.add_argument("--revision", help="the backbone's commit (default: the one that the run started from)")
    parser.add_argument("--test_file")
    parser.add_argument("--validation_file", help="(default: the run's own validation scores)")
    arguments = parser.parse_args()

    _, task = model_kind(arguments.run, None)
    key = task if arguments.name == DEFAULT_MODEL else arguments.name
    export_bundle(arguments.run, arguments.revision, BUNDLES[key])
    pipeline = open_pipeline(arguments.name, task)
    run, scores = (json.loads((arguments.run / f"{n}.json").read_text(encoding="utf-8")) for n in ("run", "scores"))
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
        pipeline,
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


def _report(pipeline: Any, chats: list[Conversation], generations: Path) -> dict[str, Any]:
    if pipeline.conversation_task == EMOTION:
        turns = LabelledTurns(chats, pipeline.logits(chats), pipeline.labels)
        return turns.report(WEIGHTED_F1, pipeline.model.config.calibration_temperature)
    report, records = evaluate_replies(pipeline, chats, sample=SCORED_REPLIES)
    write_generations(generations, records)
    return report


if __name__ == "__main__":
    main()
