"""Writes a model's card. Its examples are fixed sentences, never the user's data."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import EvalResult, ModelCard, ModelCardData

from ..models.base.configuration_base import EMOTION, RESPONSE
from ..pretrained.bundle import DEFAULT_MODEL
from .card_parts import markdown_text
from .emotion_card import emotion_parts
from .response_card import response_parts

_PARTS = {EMOTION: emotion_parts, RESPONSE: response_parts}
NAMED_MODELS = ("model", "backbone", "memory_backbone", "comet", "utterance_encoder")
_NOT_RECIPE = ("data", "test_data", "splits", "world_size", "selected_by", "weights")
_HUB_ID = re.compile(r"(?:[\w-]+/)?[\w.-]+", re.ASCII)
_USAGE = re.compile(r"<!-- usage -->.*?<!-- /usage -->", re.DOTALL)
_SET_UP = re.compile(r"(?:import compm|from transformers import pipeline)\n\n(\w+) = .*?(emotion|response).*")


def model_card(
    pipeline: Any,
    name: str,
    *,
    location: str,
    bundled: bool = False,
    run: Mapping[str, Any] | None = None,
    scores: Mapping[str, Any] | None = None,
    notes: str = "",
    **metadata: Any,
) -> ModelCard:
    """Builds the card, running the model for its examples.

    Args:
        pipeline: The model's pipeline.
        name: The card's title.
        location: What the usage snippet loads: a Hub id, a folder, or with `bundled` such a model's name.
        bundled: Whether the model comes with the package.
        run: The content of a training run's `run.json`.
        scores: The content of its `scores.json`.
        notes: Further sections, in Markdown.
        metadata: Further fields of the card's header, such as `language`.
    """
    run, scores, config = run or {}, scores or {}, pipeline.model.config
    parts = _PARTS[config.conversation_task](pipeline, scores)
    results = [
        EvalResult(
            task_type=parts.pipeline_tag,
            task_name=parts.task_name,
            dataset_type=dataset_id(run["splits"][split]["source"]),
            dataset_name=run["splits"][split]["source"],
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
        set_up=_set_up(parts.variable, config.conversation_task, location, bundled),
        notes=notes,
        splits=run.get("splits"),
        selected_by=run.get("selected_by"),
        scores=scores,
        recipe=recipe_text(run),
    )


def with_location(card: str, location: str) -> str:
    """The same card, with any edits, and a usage snippet that loads `location`."""
    return _USAGE.sub(lambda usage: _SET_UP.sub(lambda old: _set_up(old[1], old[2], location), usage[0]), card)


def dataset_id(source: str) -> str:
    """A description of data as an id that the Hub accepts in a card's results. A dataset's own id is kept."""
    name = re.sub(r"^split off (.*) by conversation$", r"\1", source).partition(", ")[0]
    if _HUB_ID.fullmatch(name):
        return name
    return re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII).strip("-.") or "data"


def with_dataset_ids(card: str) -> str:
    """The same card, unless the Hub would refuse its results for their data's ids, as it does 0.5.0's."""
    parsed = ModelCard(card, ignore_metadata_errors=True)
    results = parsed.data.get("eval_results") or ()
    refused = [result for result in results if not _HUB_ID.fullmatch(str(result.dataset_type))]
    for result in refused:
        result.dataset_type = dataset_id(str(result.dataset_type))
    return str(parsed) if refused else card


def public_name(name: str) -> str:
    """A Hub id as it is, and a local path without the folders above it."""
    return Path(name).resolve().name if Path(name).exists() else name


def _set_up(variable: str, task: str, location: str, bundled: bool = False) -> str:
    if bundled:
        name = "" if location == DEFAULT_MODEL else f'"{location}"'
        return f"import compm\n\n{variable} = compm.{task}_pipeline({name})"
    load = f"pipeline('conversation-{task}', model={location!r}, trust_remote_code=True)".replace("'", '"')
    return f"from transformers import pipeline\n\n{variable} = {load}"


def recipe_text(run: Mapping[str, Any]) -> str:
    recipe = {name: value for name, value in run.items() if value is not None and name not in _NOT_RECIPE}
    recipe |= {name: public_name(recipe[name]) for name in NAMED_MODELS if name in recipe}
    if "teacher" in recipe:
        recipe["teacher"] = list(map(public_name, recipe["teacher"]))
    if any("settings" in part for part in run.get("splits", {}).values()):
        for title, part in run["splits"].items():
            if title == "rehearsal":  # a run adds it by itself
                continue
            entry = {"path": part["source"], **part.get("settings", {})}
            recipe.setdefault(f"{title.partition('_')[0]}_file", []).append(entry)
    return f"# processes: {run.get('world_size')}\n{yaml.safe_dump(recipe, sort_keys=False, allow_unicode=True)}"
