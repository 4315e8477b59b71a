"""A COMET's card. Its examples are fixed events, never the user's data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from huggingface_hub import ModelCard, ModelCardData

from ..data.relations import RELATIONS
from ..models.encoders.backbones import hub_id
from .card import recipe_text
from .card_parts import markdown_text

EVENTS = ("PersonX loses PersonY's keys", "I got the job!")


def comet_card(
    model: Any, tokenizer: Any, backbone: str, folder: Path, run: Mapping[str, Any], scores: Mapping[str, Any]
) -> ModelCard:
    data = ModelCardData(
        library_name="transformers",
        pipeline_tag="text-generation",
        tags=["compm", "comet", "commonsense"],
        base_model=hub_id(backbone),
    )
    return ModelCard.from_template(
        data,
        template_str=Path(__file__).with_name("comet_template.md").read_text(encoding="utf-8"),
        name=markdown_text(folder.resolve().name),
        cell=markdown_text,
        relations=RELATIONS,
        tokens=", ".join(f"`<{relation}>`" for relation in model.config.comet_relations),
        examples={
            event: [markdown_text(infer(model, tokenizer, event, name)) for name in RELATIONS] for event in EVENTS
        },
        splits=run["splits"],
        scores=scores,
        recipe=recipe_text(run),
    )


def infer(model: Any, tokenizer: Any, event: str, relation: str) -> str:
    prompt = tokenizer(f"{event}<{relation}>", return_tensors="pt", return_token_type_ids=False).to(model.device)
    written = model.generate(**prompt, max_new_tokens=12, do_sample=False)[0, prompt["input_ids"].shape[1] :]
    return tokenizer.decode(written, skip_special_tokens=True).strip()
