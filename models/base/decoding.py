"""The named ways to decode a reply, as settings of `generate`, and seeding."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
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

# `generate` draws from torch's global generator, which all threads share.
_SAMPLING = threading.RLock()


def generation_settings(model: ReplyWriter, decoding: str | None, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `generate` for a named decoding with the caller's own settings, which are checked."""
    if decoding is not None and decoding not in DECODINGS:
        raise InputError(f"decoding is '{decoding}'; use one of: {', '.join(DECODINGS)}")
    own = model.generation_config
    for name in overrides:
        if name in ("max_length", "num_return_sequences") or not (hasattr(own, name) or name == "logits_processor"):
            raise InputError(f"'{name}' is not a setting of this pipeline or one that it passes to generate")
    settings = {"num_beams": own.num_beams or 1, **DECODINGS.get(decoding or "", {}), **overrides}
    if not 1 <= settings.get("max_new_tokens", 1) <= model.config.max_reply_length:
        raise InputError(f"max_new_tokens must be 1 to {model.config.max_reply_length}, the model's longest reply")
    return settings


@contextmanager
def seeded(seed: int | None, device: torch.device) -> Iterator[None]:
    """Makes sampling in the block repeatable, if there is a seed, and then restores the caller's random numbers."""
    devices = [] if device.type == "cpu" else [device]
    with _SAMPLING, torch.random.fork_rng(devices, enabled=seed is not None, device_type=device.type):
        if seed is not None:
            torch.manual_seed(seed)
        yield
