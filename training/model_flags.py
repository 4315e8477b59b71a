"""The flags that shape a new model, gathered from the `setting` fields of its config and of its family."""

from collections.abc import Collection, Mapping
from dataclasses import Field, dataclass, fields, make_dataclass
from typing import Any, get_args

from ..errors import InputError
from ..models.base.settings import setting
from .arguments import ModelArguments

Flags = dict[str, Field]


@dataclass(frozen=True)
class BackboneSettings:
    backbone: str = setting("FacebookAI/roberta-base", "The pretrained model to start from, by Hub id or path.")
    attention_dropout: float | None = setting(None, "Replaces the backbone's own. 0 is faster on a CPU.")


@dataclass(frozen=True)
class LanguageModelSettings(BackboneSettings):
    backbone: str = setting(
        "openai-community/gpt2", "The GPT-2 or OpenAI GPT to start from; for TransferTransfo, also a Llama or Qwen."
    )
    dropout: float | None = setting(None, "Replaces the backbone's own on embeddings and residuals.")


def flags_of(*holders: Any, groups: Collection[str] = ()) -> Flags:
    """The `setting` fields of these dataclasses that are in no group, or in one of `groups`."""
    settings = (field for holder in holders for field in fields(holder) if "help" in field.metadata)
    return {field.name: field for field in settings if field.metadata.get("group") in (None, *groups)}


def given(holder: Any, arguments: ModelArguments) -> dict[str, Any]:
    """The run's values for the fields of one dataclass."""
    return {field.name: arguments.settings[field.name] for field in fields(holder) if field.name in arguments.settings}


def check_flags(arguments: ModelArguments, accepted: Collection[str]) -> None:
    for name in arguments.settings:
        if name not in accepted:
            raise InputError(f"--{name} does not apply to this {arguments.model} {arguments.task} model; leave it out")


def joined_flags(flags_by_model: Mapping[str, Flags]) -> type:
    """One dataclass for the parser. A flag is None unless given, and its help has what each model says of it."""
    types: dict[str, Any] = {}
    meanings: dict[str, dict[str, list[str]]] = {}
    for model, flags in flags_by_model.items():
        for name, field in flags.items():
            types[name] = (get_args(field.type) or [field.type])[0]
            meaning = field.metadata["help"] + ("" if field.default is None else f" Default: {field.default}.")
            meanings.setdefault(name, {}).setdefault(meaning, []).append(model)
    helps = {
        name: " ".join(f"{', '.join(who)}: {text}" for text, who in said.items()) for name, said in meanings.items()
    }
    return make_dataclass("ModelFlags", [(name, types[name] | None, setting(None, helps[name])) for name in types])
