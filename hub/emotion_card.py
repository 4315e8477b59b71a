"""An emotion model's part of its card."""

from collections.abc import Mapping
from typing import Any

from ..evaluation.scores import METRIC_NAMES, percent
from ..models.base.configuration_base import EMOTION_TASK
from ..pipelines.pipeline_emotion import ConversationEmotionPipeline
from .card_parts import CardParts, markdown_text

WIDGET_TRANSCRIPTS = (
    "Ana: It broke again!\nBen: Oh no, I'm so sorry.",
    "Ana: I got the job!\nBen: You did?!",
    "Ana: We fixed it this morning.\nBen: That's wonderful, thank you!",
)

_USAGE = """chat = [{"speaker": "Ana", "text": "It broke again!"}, {"speaker": "Ben", "text": "Oh no, I'm so sorry."}]
for turn in classify(chat):
    print(turn["speaker"], turn["label"], round(turn["score"], 2))"""
_READS_LATER_TURNS = {
    True: "It **reads later turns**: a turn's scores can change as the conversation goes on, so it cannot stream.",
    False: "It **does not read later turns**, so it can label a live chat as each message arrives.",
}


def emotion_parts(classify: ConversationEmotionPipeline, scores: Mapping[str, Any]) -> CardParts:
    examples = classify(list(WIDGET_TRANSCRIPTS))
    labels = ", ".join(map(markdown_text, classify.labels))
    rows = (f"| {t['speaker']} | {t['text']} | {markdown_text(t['label'])} | {t['score']:.2f} |" for t in examples[0])
    return CardParts(
        pipeline_tag="text-classification",
        task_name="Emotion recognition in conversation",
        tags=[EMOTION_TASK, "emotion-recognition"],
        summary=f"Labels the emotion of each turn of a conversation, as one of: {labels}.\n"
        + _READS_LATER_TURNS[classify.model.config.reads_later_turns],
        variable="classify",
        usage=_USAGE,
        example="\n".join(["| Speaker | Text | Label | Score |", "|---|---|---|---|", *rows]),
        widget=[
            {"text": text, "output": _widget_output(turns[-1]["scores"])}
            for text, turns in zip(WIDGET_TRANSCRIPTS, examples, strict=True)
        ],
        headline_metrics={report["metric"]: METRIC_NAMES[report["metric"]] for report in scores.values()},
        score_notes="The validation data set the temperature, unless the run rehearsed.",
        score_rows=_score_rows(list(scores.values())) if scores else [],
    )


def _widget_output(scores: Mapping[str, float]) -> list[dict[str, Any]]:
    ranked = sorted(scores.items(), key=lambda item: -item[1])
    return [{"label": label, "score": round(score, 4)} for label, score in ranked]


def _score_rows(reports: list[Any]) -> list[list[str]]:
    def percents(title: str, fractions: list[float | None]) -> list[str]:
        return [title, *map(percent, fractions)]

    metric = reports[0]["metric"]
    rows = [percents(title, [r[name] for r in reports]) for name, title in METRIC_NAMES.items() if name in reports[0]]
    rows.append(
        percents(f"{METRIC_NAMES[metric]} where the emotion shifts", [r["emotion_shift"][metric] for r in reports])
    )
    for label in reports[0]["per_class"]:
        rows.append(percents(f"F1 of {markdown_text(label)}", [r["per_class"][label]["f1"] for r in reports]))
    for when in ("before", "after"):
        errors = (f"{report['calibration'][f'error_{when}']:.3f}" for report in reports)
        rows.append(
            [f"Calibration error {when} the temperature of {reports[0]['calibration']['temperature']:.2f}", *errors]
        )
    return rows
