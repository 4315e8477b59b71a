"""Makes a finished LoRA run the bundled model of its task, and scores the result for its card.

python -m compm.pretrained.export RUN --revision BACKBONE_COMMIT --test_file F [--validation_file F]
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
from .bundle import BUNDLES, export_bundle
from .loading import model_kind, open_pipeline

SCORED_REPLIES = 1000

_NAMES = {EMOTION: ("compm-meld-roberta-base", "MELD"), RESPONSE: ("compm-personachat-distilgpt2", "PersonaChat")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    for flag in ("--revision", "--test_file", "--validation_file"):
        parser.add_argument(flag, required=flag != "--validation_file")
    arguments = parser.parse_args()

    _, task = model_kind(arguments.run, None)
    export_bundle(arguments.run, arguments.revision, BUNDLES[task])
    pipeline = open_pipeline(None, task)
    run = json.loads((arguments.run / "run.json").read_text(encoding="utf-8"))
    scores = {}
    for split, file in (("validation", arguments.validation_file), ("test", arguments.test_file)):
        if file is not None:
            chats = read_chats(file, labelled=task == EMOTION, linked=task == RESPONSE).conversations
            scores[split] = _report(pipeline, chats, arguments.run / f"bundled_generations_{split}.jsonl")
            turns = sum(len(chat.turns) for chat in chats)
            run["splits"][split] = {"source": Path(file).name, "conversations": len(chats), "turns": turns}
    name, dataset = _NAMES[task]
    notes = Path(__file__).with_name(f"{task}_notes.md").read_text(encoding="utf-8").strip()
    card = model_card(
        pipeline, name, location=None, run=run, scores=scores, dataset=dataset, notes=notes, language="en"
    )
    card.save(BUNDLES[task].card)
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
