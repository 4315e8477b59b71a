"""The training, validation and test conversations of a run."""

import hashlib
import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ..data.conversation import Conversation
from ..data.exchanges import exchanges_in
from ..data.options import SPLIT_NAMES
from ..data.reading import NoLabelsError, load_splits, read_chats, read_dataset
from ..errors import InputError
from ..evaluation.scores import check_labels, labels_in
from ..hub.card import public_name
from .arguments import DataArguments
from .sources import Source

logger = logging.getLogger(__name__)

MAX_LABELS = 1000
# Shorter conversations, such as a lone "thanks", recur by chance.
MIN_REPEATED_CHARACTERS = 50

Item = TypeVar("Item")


@dataclass(frozen=True)
class Part:
    """The conversations that one source gives to one split. `name` says where they came from.

    Attributes:
        held_out: Those that the source itself keeps for scores, as a review sheet does.
    """

    name: str
    source: Source
    conversations: list[Conversation]
    held_out: Sequence[Conversation] = ()


@dataclass
class Splits:
    """`parts` has those of "train" and "validation" and, if there are any, of "test", "unlabelled" and "rehearsal"."""

    labels: list[str]
    parts: dict[str, list[Part]]
    linked: bool = False

    @property
    def train(self) -> list[Conversation]:
        return self.conversations("train")

    @property
    def validation(self) -> list[Conversation]:
        return self.conversations("validation")

    @property
    def test(self) -> list[Conversation]:
        return self.conversations("test")

    @property
    def unlabelled(self) -> list[Conversation]:
        return self.conversations("unlabelled")

    def conversations(self, split: str) -> list[Conversation]:
        return [conversation for part in self.parts.get(split, ()) for conversation in part.conversations]

    def titled(self, split: str) -> dict[str, Part]:
        """A split's parts under the titles that scores and cards give them: the split's own if it has one part."""
        parts = self.parts.get(split, [])
        if len(parts) == 1:
            return {split: parts[0]}
        return {f"{split}_{number}": part for number, part in enumerate(parts, start=1)}

    def digest(self) -> str:
        """A hash of all that a run learns and chooses by."""
        digest = hashlib.sha256()
        for part in (part for split in self.parts if split != "test" for part in self.parts.get(split, ())):
            for conversation in part.conversations:
                said = [(turn.speaker, turn.text, turn.shares or turn.label) for turn in conversation.turns]
                digest.update(ascii(said).encode())
                if self.linked:
                    links = [(turn.reply_to, turn.distractors, turn.context_only) for turn in conversation.turns]
                    digest.update(ascii((conversation.persona, links)).encode())
            digest.update(f"{part.source.own_settings() or ''}\n".encode())
        return digest.hexdigest()

    def describe(self) -> dict[str, dict[str, Any]]:
        """Where each part came from, its size and any settings of its own, with none of its text."""
        return {
            title: {
                "source": part.name,
                "conversations": len(part.conversations),
                "turns": sum(len(conversation.turns) for conversation in part.conversations),
                **({"settings": settings} if (settings := part.source.own_settings()) else {}),
            }
            for split in self.parts
            for title, part in self.titled(split).items()
        }


def read_splits(
    data: DataArguments, seed: int, *, labelled: bool = True, linked: bool = False, known_labels: Sequence[str] = ()
) -> Splits:
    """Reads the run's files. They take the place of the dataset's split of the same name.

    If `labelled`, the labels are the training data's, or all `known_labels` if it has no others. Otherwise the
    conversations are those with a reply to learn.
    """
    if not data.train_file and data.dataset_name is None:
        raise InputError("name the training data with --train_file or --dataset_name")
    dataset = load_splits(data.dataset_name, data.dataset_config_name) if data.dataset_name else {}
    parts = {split: _read_parts(split, data, dataset, labelled, linked) for split in SPLIT_NAMES}
    if not parts["train"]:
        raise InputError(f"the dataset has no 'train' split (splits found: {', '.join(dataset)})")
    splits = Splits([], parts, linked)
    parts["train"] = _without_held_out(parts["train"], [*splits.validation, *splits.test])
    splits.labels = labels_in(splits.train)
    if set(splits.labels) <= set(known_labels):
        splits.labels = list(known_labels)
    if labelled and not 2 <= len(splits.labels) <= MAX_LABELS:
        raise InputError(
            f"training needs 2 to {MAX_LABELS:,} labels and the data has {len(splits.labels):,}; check --label_column"
        )
    if not parts["validation"]:
        parts["train"], parts["validation"] = _with_validation(parts["train"], data.validation_fraction, seed)
    for split in ("validation", "test"):
        check_labels(splits.conversations(split), splits.labels, f"the {split} data")
    others = [*splits.train, *splits.validation, *splits.test]
    parts["unlabelled"] = [
        replace(part, conversations=_unseen(part.conversations, others))
        for part in (_read(source, data, "train", False, linked) for source in data.sources("unlabelled"))
    ]
    return splits


def _read_parts(
    split: str, data: DataArguments, dataset: Mapping[str, Any], labelled: bool, linked: bool
) -> list[Part]:
    parts = [_read(source, data, split, labelled, linked) for source in data.sources(split)]
    name = next((name for name in SPLIT_NAMES[split] if name in dataset), None)
    if not parts and name is not None:
        try:
            conversations = read_dataset(dataset[name], data, labelled=labelled, linked=linked).conversations
        except NoLabelsError:
            if split == "test":  # many datasets keep these labels secret
                return []
            raise
        title = ", ".join(filter(None, (public_name(str(data.dataset_name)), data.dataset_config_name, name)))
        parts = [Part(title, Source(str(data.dataset_name)), conversations)]
    parts = [
        replace(part, conversations=(_labelled if labelled else _with_replies)(part.conversations)) for part in parts
    ]
    for part in parts:
        if not part.conversations:
            lack = "label left" if labelled else "reply to learn: each conversation needs two turns or more"
            raise InputError(f"{part.name}: the {split} data has no {lack}")
    return parts


def _read(source: Source, data: DataArguments, split: str, labelled: bool, linked: bool) -> Part:
    conversations, held_out = [], []
    for file in source.files():
        chats = read_chats(file, source.read_options(data), labelled=labelled, linked=linked, split=split)
        conversations += map(source.relabelled, chats.conversations)
        held_out += map(source.relabelled, chats.held_out)
    return Part(source.name, source, conversations, _labelled(held_out))


def _with_validation(parts: list[Part], fraction: float, seed: int) -> tuple[list[Part], list[Part]]:
    """Takes what each part holds out, or else splits conversations off one that has several."""
    train, validation = [], []
    for part in parts:
        if part.held_out:
            validation.append(Part(f"the random turns of {part.name}", Source(part.source.path), list(part.held_out)))
        elif len(part.conversations) > 1:
            kept, held_out = split_off(part.conversations, fraction, seed)
            validation.append(Part(f"split off {part.name} by conversation", Source(part.source.path), held_out))
            part = replace(part, conversations=kept)
        train.append(part)
    if not validation:
        raise InputError(
            "the training data is one conversation, so none can be split off for validation; "
            "give --validation_file, or tell conversations apart with --conversation_column"
        )
    return train, validation


def _without_held_out(parts: list[Part], held_out: list[Conversation]) -> list[Part]:
    """Leaves out of training the conversations that are also scored."""
    scored = {said for said in map(_words, held_out) if sum(map(len, said)) >= MIN_REPEATED_CHARACTERS}
    kept = []
    for part in parts:
        unseen = [conversation for conversation in part.conversations if _words(conversation) not in scored]
        if not unseen:
            raise InputError(f"{part.name}: all its conversations are validation or test data too; give separate files")
        if repeats := len(part.conversations) - len(unseen):
            logger.warning(
                "%s: %d conversations are validation or test data too, and are not learnt", part.name, repeats
            )
        kept.append(replace(part, conversations=unseen))
    return kept


def _unseen(conversations: list[Conversation], others: list[Conversation]) -> list[Conversation]:
    """The conversations that are not among `others`. A whole export often holds the held-out ones too."""
    seen = set(map(_words, others))
    spoken = (conversation.without_blank_turns() for conversation in conversations)
    return [conversation for conversation in spoken if conversation.turns and _words(conversation) not in seen]


def _words(conversation: Conversation) -> tuple[str, ...]:
    return tuple(" ".join(turn.text.casefold().split()) for turn in conversation.turns)


def _labelled(conversations: list[Conversation]) -> list[Conversation]:
    """The conversations that have a label, without their blank turns."""
    spoken = (conversation.without_blank_turns() for conversation in conversations)
    return [conversation for conversation in spoken if any(turn.label for turn in conversation.turns)]


def _with_replies(conversations: list[Conversation]) -> list[Conversation]:
    return [conversation for conversation in conversations if exchanges_in(conversation)]


def split_off(items: list[Item], fraction: float, seed: int) -> tuple[list[Item], list[Item]]:
    """What stays for training and what is held out, at least one item each."""
    if not 0 < fraction < 1:
        raise InputError(f"--validation_fraction is {fraction}; it must lie between 0 and 1")
    count = min(max(1, round(fraction * len(items))), len(items) - 1)
    held_out = set(random.Random(seed).sample(range(len(items)), count))
    return [item for index, item in enumerate(items) if index not in held_out], [items[i] for i in sorted(held_out)]
