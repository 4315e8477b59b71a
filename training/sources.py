"""The files of a run, each with how it is to be read and learnt."""

import difflib
import glob
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import torch
import yaml
from torch import Tensor

from ..data.conversation import Conversation, Turn, as_label
from ..data.options import ReadOptions
from ..errors import InputError, errors_naming
from ..hub.card import public_name

MAX_WEIGHT = 100

_READ_OPTIONS = [option.name for option in fields(ReadOptions)]


@dataclass(frozen=True)
class Source:
    """One entry of `--train_file` or its like. A setting that is None is the run's own.

    Attributes:
        path: A file, a folder, or a pattern such as `chats/*.jsonl`.
        weight: How many times an epoch holds each conversation. Under 1, every epoch draws others.
        labels: Renames labels. One that is mapped to None is left out.
        odds: Multiplies these labels' shares in each target, once any teacher has had its say.
        reading: The `ReadOptions` that are its own.
    """

    path: str
    weight: float = 1.0
    labels: Mapping[str, str | None] = field(default_factory=dict)
    odds: Mapping[str, float] = field(default_factory=dict)
    teacher: tuple[str, ...] | None = None
    teacher_weight: float | None = None
    typed_share: float | None = None
    reading: Mapping[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """What a card may say of it: no folder above it."""
        return Path(self.path).resolve().name if Path(self.path).is_dir() else Path(self.path).name

    def files(self) -> list[str]:
        return [self.path] if Path(self.path).exists() else sorted(glob.glob(self.path)) or [self.path]

    def read_options(self, shared: ReadOptions) -> ReadOptions:
        return ReadOptions(**{name: self.reading.get(name, getattr(shared, name)) for name in _READ_OPTIONS})

    def own_settings(self) -> dict[str, Any]:
        """The settings that it was given, as a recipe writes them, with no local path."""
        plain = asdict(Source(self.path))
        own = {name: value for name, value in asdict(self).items() if value != plain[name] and name != "reading"}
        if self.teacher:
            own["teacher"] = list(map(public_name, self.teacher))
        return own | dict(self.reading)

    def relabelled(self, conversation: Conversation) -> Conversation:
        return (
            replace(conversation, turns=tuple(map(self._relabelled, conversation.turns)))
            if self.labels
            else conversation
        )

    def _relabelled(self, turn: Turn) -> Turn:
        shares: dict[str, float] = {}
        for label, share in turn.label_shares.items():
            if (new := self.labels.get(label, label)) is not None:
                shares[new] = shares.get(new, 0) + share
        return turn.with_label(shares)


def as_source(entry: str) -> Source:
    """Reads a path, or a mapping such as `{path: chats.csv, weight: 2}`."""
    if not entry.lstrip().startswith("{") or Path(entry[:255]).exists():
        return Source(entry)
    given = _parsed(entry)
    if not isinstance(given, dict) or not isinstance(given.get("path"), str):
        raise InputError(f"a file with settings looks like {{path: chats.csv, weight: 2}}, but this is {entry[:80]}")
    path = given.pop("path")
    with errors_naming(path):
        reading = {name: str(given.pop(name)) for name in _READ_OPTIONS if name in given}
        return Source(path, reading=reading, **{name: _setting(name, value) for name, value in given.items()})


def as_odds(text: str | None) -> dict[str, float]:
    """Reads a factor per label, such as `{anger: 2}`."""
    return _setting("odds", _parsed(text or "{}"))


def odds_by_class(odds: Mapping[str, float], labels: Sequence[str]) -> Tensor:
    if unknown := set(odds) - set(labels):
        raise InputError(f"its odds name '{min(unknown)}', which is not one of: {', '.join(labels)}")
    return torch.tensor([odds.get(label, 1.0) for label in labels])


def _parsed(text: str) -> Any:
    try:
        # All as text, or labels such as `no` and `01` would turn into something else.
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError:
        return None


def _setting(name: str, value: Any) -> Any:
    if name in ("teacher_weight", "typed_share"):
        return _number(name, value, 1)
    if name == "weight":
        return _number(name, value, MAX_WEIGHT)
    if name == "teacher":
        return tuple(map(str, value if isinstance(value, list) else [value]))
    if name in ("labels", "odds"):
        if not isinstance(value, dict):
            raise InputError(f"{name} must look like {{annoyance: {'anger' if name == 'labels' else 2}}}")
        if name == "odds":
            return {as_label(label): _number(f"the odds of {label}", odds, MAX_WEIGHT) for label, odds in value.items()}
        return {as_label(old): None if new in ("null", "~") else as_label(new) for old, new in value.items()}
    known = [*(setting.name for setting in fields(Source) if setting.name != "reading"), *_READ_OPTIONS]
    close = difflib.get_close_matches(name, known, n=1)
    raise InputError(
        f"'{name}' is not a setting of a file; "
        + (f"did you mean {close[0]}?" if close else f"use: {', '.join(known)}")
    )


def _number(name: str, value: Any, most: float) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not 0 <= number <= most or (most > 1 and number == 0):
        raise InputError(
            f"{name} is {value}; it must lie {'above 0 and up to' if most > 1 else 'between 0 and'} {most}"
        )
    return number
