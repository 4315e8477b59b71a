"""The named ways to decode a reply, as settings of `generate`, and seeding."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import torch

from ...errors import InputError
from .modeling_base import ReplyWriter

# Each sets every field that another does. 50 and 1.0 are the values that `generate` counts as unset.
DECODINGS: dict[str, dict[str, Any]] = {
    "greedy": {"do_sample": False, "num_beams": 1, "temperature": 1.0, "top_k": 50, "top_p": 1.0},
    "beam": {"do_sample": False, "num_beams": 3, "temperature": 1.0, "top_k": 50, "top_p": 1.0},
    "beam_sampling": {"do_sample": True, "num_beams": 4, "temperature": 0.7, "top_k": 50, "top_p": 1.0},
    "nucleus": {"do_sample": True, "num_beams": 1, "temperature": 0.7, "top_k": 0, "top_p": 0.9},
}

# TransferTransfo's as published, which is these settings with the whole persona, filtered like any other text.
PAPER = "paper"
PAPER_DECODING = {**DECODINGS["beam_sampling"], "no_repeat_ngram_size": 4}
_PAPER_PERSONA = {"persona_focus": 0, "copies_persona": False}

_CALLBACKS = ("logits_processor", "streamer")

# `generate` draws from torch's global generator, which all threads share.
_SAMPLING = threading.RLock()


def generation_settings(model: ReplyWriter, decoding: str | None, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A named decoding with the caller's own settings, which are checked.

    They are arguments of `generate` and, for a model that reads a persona, `persona_focus` and `copies_persona`.
    """
    decodings, persona = DECODINGS, {}
    if model.config.reads_persona:
        decodings = {**DECODINGS, PAPER: PAPER_DECODING | _PAPER_PERSONA}
        persona = {name: getattr(model.config, name) for name in _PAPER_PERSONA}
    if decoding is not None and decoding not in decodings:
        raise InputError(f"decoding is '{decoding}'; use one of: {', '.join(decodings)}")
    own = model.generation_config
    for name in overrides:
        if name in ("max_length", "num_return_sequences") or not (
            hasattr(own, name) or name in (*_CALLBACKS, *persona)
        ):
            raise InputError(f"'{name}' is not a setting of this pipeline or one that it passes to generate")
    settings = {"num_beams": own.num_beams or 1, **persona, **decodings.get(decoding or "", {}), **overrides}
    check_persona_focus(settings.get("persona_focus", 0))
    if not 1 <= settings.get("max_new_tokens", 1) <= model.config.max_reply_length:
        raise InputError(f"max_new_tokens must be 1 to {model.config.max_reply_length}, the model's longest reply")
    if settings.get("streamer") is not None and settings["num_beams"] > 1:
        raise InputError("a streamer cannot follow several beams; use decoding='nucleus' or 'greedy'")
    return settings


def check_persona_focus(count: Any) -> None:
    if not isinstance(count, Integral) or int(count) < 0:
        raise InputError(f"persona_focus is {count!r}; give a number of sentences, or 0 for all")


@contextmanager
def seeded(seed: int | None, device: torch.device) -> Iterator[None]:
    """Makes sampling in the block repeatable, if there is a seed, and then restores the caller's random numbers."""
    devices = [] if device.type == "cpu" else [device]
    with _SAMPLING, torch.random.fork_rng(devices, enabled=seed is not None, device_type=device.type):
        if seed is not None:
            torch.manual_seed(seed)
        yield
