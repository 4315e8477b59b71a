"""Hybrid curriculum learning (Yang et al., 2022): easy conversations first, and soft targets that harden.

Both follow from the share of the run that is done, so they keep no state for processes to share or a resume to restore.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import count, islice

import numpy as np
import yaml

from ...data.conversation import Conversation
from ...errors import InputError
from ...evaluation.emotion_wheel import place_labels, similarities
from ..arguments import CurriculumArguments

Span = tuple[float, float]

# Per schedule, the parts of the curriculum in which the buckets open and in which the targets harden.
SCHEDULES: dict[str, tuple[Span | None, Span | None]] = {
    "cc": ((0, 1), None),
    "uc": (None, (0, 1)),
    "ccf": ((0, 0.5), (0.5, 1)),
    "ucf": ((0.5, 1), (0, 0.5)),
    "hcl": ((0, 1), (0, 1)),
}
SHIFT_KINDS = ("adjacent", "speaker")


def difficulty(conversation: Conversation, shifts: str = "adjacent") -> float:
    """(shifts + speakers) / (turns + speakers), over the labelled turns."""
    turns = [turn for turn in conversation.turns if turn.label is not None]
    latest: dict[str | None, str | None] = {}
    changes = 0
    for turn in turns:
        chain = turn.speaker if shifts == "speaker" else None
        changes += latest.get(chain, turn.label) != turn.label
        latest[chain] = turn.label
    speakers = len({turn.speaker for turn in turns})
    return (changes + speakers) / (len(turns) + speakers)


def hardened(targets: np.ndarray, decay: float) -> np.ndarray:
    """One update of the soft targets, which have a row per gold label."""
    others = targets * (1 - np.eye(len(targets)))
    return (np.eye(len(targets)) + decay * others) / (1 + decay * others.sum(1, keepdims=True))


class Curriculum:
    """Which conversations a run draws, and what it takes as their targets.

    Attributes:
        buckets: Indices of the conversations, easiest first; empty if the schedule draws from all alike.
    """

    def __init__(
        self, settings: CurriculumArguments, conversations: Sequence[Conversation], labels: Sequence[str]
    ) -> None:
        _check(settings)
        self.settings = settings
        self.bucket_span, self.target_span = (
            span and (span[0] * settings.curriculum_share, span[1] * settings.curriculum_share)
            for span in SCHEDULES[settings.curriculum]
        )
        self.buckets: list[np.ndarray] = []
        if self.bucket_span is not None:
            order = np.argsort([difficulty(chat, settings.curriculum_shifts) for chat in conversations], kind="stable")
            size = math.ceil(len(order) / settings.curriculum_buckets)
            self.buckets = [order[start : start + size] for start in range(0, len(order), size)]
        self.label_count = len(labels)
        if self.target_span is not None:
            alike = similarities(place_labels(labels, _given_angles(settings.label_angles)))
            self.first_targets = alike / alike.sum(1, keepdims=True)

    def draws(self, total: int, seed: int) -> Iterator[int]:
        """An endless order of conversations, for a run that takes `total` of them.

        Each stage lasts in proportion to its size, so all make as many passes over their conversations.
        """
        assert self.bucket_span is not None
        start, end = (share * total for share in self.bucket_span)
        pools = [np.concatenate(self.buckets[: stage + 1]) for stage in range(len(self.buckets))]
        sizes = np.cumsum([0, *map(len, pools)])
        edges = np.round(start + (end - start) * sizes / sizes[-1]).astype(int).tolist()
        shuffler = np.random.default_rng(seed)
        # The last stage holds every conversation, so it also fills the time before and after the buckets.
        everything = _passes(pools[-1], shuffler)
        yield from islice(everything, edges[0])
        for pool, first, last in zip(pools[:-1], edges, edges[1:], strict=False):
            yield from islice(_passes(pool, shuffler), last - first)
        yield from everything

    def targets(self, done: float) -> np.ndarray:
        """Each gold label's target, once a share `done` of the run has passed."""
        start, end = self.target_span or (0, 0)
        if not start <= done < end:
            return np.eye(self.label_count)
        targets = self.first_targets
        for _ in range(int((done - start) / (end - start) * self.settings.curriculum_updates)):
            targets = hardened(targets, self.settings.curriculum_decay)
        return targets


def _passes(pool: np.ndarray, shuffler: np.random.Generator) -> Iterator[int]:
    for _ in count():
        yield from shuffler.permutation(pool).tolist()


def _check(settings: CurriculumArguments) -> None:
    if settings.curriculum not in SCHEDULES:
        raise InputError(f"--curriculum is '{settings.curriculum}'; use one of: none, {', '.join(SCHEDULES)}")
    if settings.curriculum_shifts not in SHIFT_KINDS:
        raise InputError(f"--curriculum_shifts is '{settings.curriculum_shifts}'; use {' or '.join(SHIFT_KINDS)}")
    if settings.curriculum_buckets < 1 or not 1 <= settings.curriculum_updates <= 1000:
        raise InputError("--curriculum_buckets must be 1 or more, and --curriculum_updates 1 to 1000")
    if not (0 < settings.curriculum_decay < 1 and 0 < settings.curriculum_share <= 1):
        raise InputError("--curriculum_decay must be above 0 and under 1, and --curriculum_share above 0 and up to 1")


def _given_angles(text: str | None) -> dict[str, str]:
    try:
        # All as text, or labels such as `no` and `01` would turn into something else.
        angles = yaml.load(text or "{}", yaml.BaseLoader)
    except yaml.YAMLError:
        angles = None
    if not isinstance(angles, dict):
        raise InputError("label_angles must look like {grateful: 315, worried: fear}")
    return angles
