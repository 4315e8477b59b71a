"""Writes a model's card. Its examples are fixed sentences, never the user's data."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import EvalResult, ModelCard, ModelCardData

from ..models.base.configuration_base import EMOTION, RESPONSE
from .card_parts import markdown_text
from .emotion_card import emotion_parts
from .response_card import response_parts

_PARTS = {EMOTION: emotion_parts, RESPONSE: response_parts}
_NAMED_MODELS = ("model", "backbone", "memory_backbone", "comet", "utterance_encoder")
_NOT_RECIPE = ("data", "splits", "world_size", "selected_by", "bundled_weights")
_USAGE = re.compile(r"<!-- usage -->.*?<!-- /usage -->", re.DOTALL)
_SET_UP = re.compile(r"(?:import compm|from transformers import pipeline)\n\n(\w+) = .*?(emotion|response).*")


def model_card(
    pipeline: Any,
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
        pipeline: The model's pipeline.
        name: The card's title.
        location: What the usage snippet loads: a Hub id, a folder, or None for the bundled model.
        run: The content of a training run's `run.json`.
        scores: The content of its `scores.json`.
        dataset: The data's name in the results; by default each split's source.
        notes: Further sections, in Markdown.
        metadata: Further fields of the card's header, such as `language`.
    """
    run, scores, config = run or {}, scores or {}, pipeline.model.config
    parts = _PARTS[config.conversation_task](pipeline, scores)
    results = [
        EvalResult(
            task_type=parts.pipeline_tag,
            task_name=parts.task_name,
            dataset_type=dataset or run["splits"][split]["source"],
            dataset_name=dataset or run["splits"][split]["source"],
            dataset_split=split.partition("_")[0],
            metric_type=metric,
            metric_name=title,
            metric_value=round(report[metric], 4),
        )
        for split, report in scores.items()
        for metric, title in parts.headline_metrics.items()
    ]
    data = ModelCardData(
        model_name=name,
        library_name="transformers",
        pipeline_tag=parts.pipeline_tag,
        tags=["compm", *parts.tags],
        base_model=config.backbone,
        eval_results=results or None,
        widget=parts.widget,
        **metadata,
    )
    return ModelCard.from_template(
        data,
        template_str=Path(__file__).with_name("card_template.md").read_text(encoding="utf-8"),
        name=markdown_text(name),
        cell=markdown_text,
        parts=parts,
        model_type=config.model_type,
        set_up=_set_up(parts.variable, config.conversation_task, location),
        notes=notes,
        splits=run.get("splits"),
        selected_by=run.get("selected_by"),
        scores=scores,
        recipe=recipe_text(run),
    )


def with_location(card: str, location: str) -> str:
    """The same card, with any edits, and a usage snippet that loads `location`."""
    return _USAGE.sub(lambda usage: _SET_UP.sub(lambda old: _set_up(old[1], old[2], location), usage[0]), card)


def public_name(name: str) -> str:
    """A Hub id as it is, and a local path without the folders above it."""
    return Path(name).resolve().name if Path(name).exists() else name


def _set_up(variable: str, task: str, location: str | None) -> str:
    if location is None:
        return f"import compm\n\n{variable} = compm.{task}_pipeline()"
    load = f"pipeline('conversation-{task}', model={location!r}, trust_remote_code=True)".replace("'", '"')
    return f"from transformers import pipeline\n\n{variable} = {load}"


def recipe_text(run: Mapping[str, Any]) -> str:
    recipe = {name: value for name, value in run.items() if value is not None and name not in _NOT_RECIPE}
    recipe |= {name: public_name(recipe[name]) for name in _NAMED_MODELS if name in recipe}
    if "teacher" in recipe:
        recipe["teacher"] = list(map(public_name, recipe["teacher"]))
    if any("settings" in part for part in run.get("splits", {}).values()):
        for title, part in run["splits"].items():
            entry = {"path": part["source"], **part.get("settings", {})}
            recipe.setdefault(f"{title.partition('_')[0]}_file", []).append(entry)
    return f"# processes: {run.get('world_size')}\n{yaml.safe_dump(recipe, sort_keys=False, allow_unicode=True)}"
