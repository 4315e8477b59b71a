"""Writes a model's card. Its examples are fixed sentences, never the user's data."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import EvalResult, ModelCard, ModelCardData

from ..pipeline_emotion import ConversationEmotionPipeline
from ..training.scores import METRIC_NAMES, percent

WIDGET_TRANSCRIPTS = (
    "Ana: It broke again!\nBen: Oh no, I'm so sorry.",
    "Ana: I got the job!\nBen: You did?!",
    "Ana: We fixed it this morning.\nBen: That's wonderful, thank you!",
)

_USAGE = """<!-- usage -->
```python
{setup}
chat = [{{"speaker": "Ana", "text": "It broke again!"}}, {{"speaker": "Ben", "text": "Oh no, I'm so sorry."}}]
for turn in classify(chat):
    print(turn["speaker"], turn["label"], round(turn["score"], 2))
```
<!-- /usage -->"""
_NAMED_MODELS = ("model", "backbone", "memory_backbone")
_NOT_RECIPE = ("data", "splits", "world_size", "selected_by")


def model_card(
    classify: ConversationEmotionPipeline,
    name: str,
    *,
    location: str | None,
    run: Mapping[str, Any] | None = None,
    scores: Mapping[str, Any] | None = None,
    dataset: str | None = None,
    notes: str = "",
    **metadata: Any,
) -> ModelCard:
    """Builds the card, running the model for its examples.

    Args:
        classify: The model's pipeline.
        name: The card's title.
        location: What the usage snippet loads: a Hub id, a folder, or None for the bundled model.
        run: The content of a training run's `run.json`.
        scores: The content of its `scores.json`.
        dataset: The data's name in the results; by default each split's source.
        notes: Further sections, in Markdown.
        metadata: Further fields of the card's header, such as `language`.
    """
    run, scores, config = run or {}, scores or {}, classify.model.config
    examples = classify(list(WIDGET_TRANSCRIPTS))
    data = ModelCardData(
        model_name=name,
        library_name="transformers",
        pipeline_tag="text-classification",
        tags=["compm", "conversation-emotion", "emotion-recognition"],
        base_model=config.backbone,
        eval_results=[
            EvalResult(
                task_type="text-classification",
                task_name="Emotion recognition in conversation",
                dataset_type=dataset or run["splits"][split]["source"],
                dataset_name=dataset or run["splits"][split]["source"],
                dataset_split=split,
                metric_type=report["metric"],
                metric_name=METRIC_NAMES[report["metric"]],
                metric_value=round(report[report["metric"]], 4),
            )
            for split, report in scores.items()
        ]
        or None,
        widget=[
            {"text": text, "output": _widget_output(turns[-1]["scores"])}
            for text, turns in zip(WIDGET_TRANSCRIPTS, examples, strict=True)
        ],
        **metadata,
    )
    return ModelCard.from_template(
        data,
        template_str=Path(__file__).with_name("card_template.md").read_text(encoding="utf-8"),
        name=_cell(name),
        cell=_cell,
        labels=list(map(_cell, classify.labels)),
        model_type=config.model_type,
        reads_later_turns=config.reads_later_turns,
        usage=_usage(location),
        example=examples[0],
        notes=notes,
        splits=run.get("splits"),
        selected_by=run.get("selected_by"),
        scores=scores,
        score_rows=_score_rows(list(scores.values())) if scores else [],
        recipe=_recipe(run),
    )


def with_location(card: str, location: str) -> str:
    """The same card, with any edits, and a usage snippet that loads `location`."""
    return re.sub(r"<!-- usage -->.*?<!-- /usage -->", lambda _: _usage(location), card, flags=re.DOTALL)


def public_name(name: str) -> str:
    """A Hub id as it is, and a local path without the folders above it."""
    return Path(name).resolve().name if Path(name).exists() else name


def _usage(location: str | None) -> str:
    if location is None:
        return _USAGE.format(setup="import compm\n\nclassify = compm.emotion_pipeline()")
    load = f"pipeline('conversation-emotion', model={location!r}, trust_remote_code=True)".replace("'", '"')
    return _USAGE.format(setup=f"from transformers import pipeline\n\nclassify = {load}")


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
        rows.append(percents(f"F1 of {_cell(label)}", [r["per_class"][label]["f1"] for r in reports]))
    for when in ("before", "after"):
        errors = (f"{report['calibration'][f'error_{when}']:.3f}" for report in reports)
        rows.append(
            [f"Calibration error {when} the temperature of {reports[0]['calibration']['temperature']:.2f}", *errors]
        )
    return rows


def _recipe(run: Mapping[str, Any]) -> str:
    recipe = {name: value for name, value in run.items() if value is not None and name not in _NOT_RECIPE}
    recipe |= {name: public_name(recipe[name]) for name in _NAMED_MODELS if name in recipe}
    return f"# processes: {run.get('world_size')}\n{yaml.safe_dump(recipe, sort_keys=False, allow_unicode=True)}"


def _cell(text: str) -> str:
    """Labels and file names stay text in Markdown."""
    return re.sub(r"([\\`*\[\]<>|&])", r"\\\1", " ".join(text.split()))
