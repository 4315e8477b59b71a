"""The training, validation and test conversations of a run."""

import hashlib
import random
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from ..data.conversation import Conversation
from ..data.exchanges import exchanges_in
from ..data.options import SPLIT_NAMES
from ..data.reading import NoLabelsError, load_splits, read_chats, read_dataset
from ..data.tables.chat_table import ChatTable
from ..errors import InputError
from ..evaluation.scores import check_labels, labels_in
from ..hub.card import public_name
from .arguments import DataArguments

MAX_LABELS = 1000

Item = TypeVar("Item")


@dataclass
class Splits:
    labels: list[str]
    train: list[Conversation]
    validation: list[Conversation]
    test: list[Conversation]
    sources: dict[str, str]
    linked: bool = False
    unlabelled: list[Conversation] = field(default_factory=list)

    def digest(self) -> str:
        """A hash of all that a run learns and chooses by."""
        digest = hashlib.sha256()
        for conversations in filter(None, (self.train, self.validation, self.unlabelled)):
            for conversation in conversations:
                digest.update(ascii([(turn.speaker, turn.text, turn.label) for turn in conversation.turns]).encode())
                if self.linked:
                    links = [(turn.reply_to, turn.distractors, turn.context_only) for turn in conversation.turns]
                    digest.update(ascii((conversation.persona, links)).encode())
            digest.update(b"\n")
        return digest.hexdigest()

    def describe(self) -> dict[str, dict[str, Any]]:
        """Where each split came from and its size, with none of its text."""
        sizes = {split: [len(chat.turns) for chat in getattr(self, split)] for split in self.sources}
        return {
            split: {"source": source, "conversations": len(sizes[split]), "turns": sum(sizes[split])}
            for split, source in self.sources.items()
        }


def read_splits(data: DataArguments, seed: int, *, labelled: bool = True, linked: bool = False) -> Splits:
    """A file takes the place of the dataset's split of the same name.

    If `labelled`, the labels are the training data's; otherwise the conversations are those with a reply to learn.
    """
    useful = _labelled if labelled else _with_replies
    if data.train_file is None and data.dataset_name is None:
        raise InputError("name the training data with --train_file or --dataset_name")
    dataset = load_splits(data.dataset_name, data.dataset_config_name) if data.dataset_name else {}
    read: dict[str, list[Conversation]] = {}
    sources: dict[str, str] = {}
    for split, names in SPLIT_NAMES.items():
        name = next((name for name in names if name in dataset), None)
        read[split] = []
        if (file := getattr(data, f"{split}_file")) is not None:
            read[split] = useful(read_chats(file, data, labelled=labelled, linked=linked, split=split))
            sources[split] = Path(file).resolve().name if Path(file).is_dir() else Path(file).name
        elif name is not None:
            try:
                read[split] = useful(read_dataset(dataset[name], data, labelled=labelled, linked=linked))
            except NoLabelsError:
                if split == "test":  # many datasets keep these labels secret
                    continue
                raise
            parts = (public_name(str(data.dataset_name)), data.dataset_config_name, name)
            sources[split] = ", ".join(filter(None, parts))
        if split in sources and not read[split]:
            raise InputError(f"the {split} data has no reply to learn: each conversation needs two turns or more")
    if not read["train"]:
        raise InputError(f"the dataset has no 'train' split (splits found: {', '.join(dataset)})")
    labels = labels_in(read["train"])
    if labelled and not 2 <= len(labels) <= MAX_LABELS:
        raise InputError(
            f"training needs 2 to {MAX_LABELS:,} labels and the data has {len(labels):,}; check --label_column"
        )
    for split in ("validation", "test"):
        check_labels(read[split], labels, f"the {split} data")
    if not read["validation"]:
        if len(read["train"]) < 2:
            raise InputError(
                "the training data is one conversation, so none can be split off for validation; "
                "give --validation_file, or tell conversations apart with --conversation_column"
            )
        read["train"], read["validation"] = split_off(read["train"], data.validation_fraction, seed)
        sources["validation"] = f"split off {sources['train']} by conversation"
    unlabelled = []
    if data.unlabelled_file is not None:
        chats = read_chats(data.unlabelled_file, data, linked=linked)
        unlabelled = _unseen(chats, [conversation for split in read.values() for conversation in split])
        sources["unlabelled"] = Path(data.unlabelled_file).resolve().name
    return Splits(labels, read["train"], read["validation"], read["test"], sources, linked, unlabelled)


def _unseen(chats: ChatTable, others: list[Conversation]) -> list[Conversation]:
    """The conversations that are not among `others`. A whole export often holds the held-out ones too."""

    def words(conversation: Conversation) -> tuple[str, ...]:
        return tuple(" ".join(turn.text.casefold().split()) for turn in conversation.turns)

    seen = set(map(words, others))
    spoken = (conversation.without_blank_turns() for conversation in chats.conversations)
    return [conversation for conversation in spoken if conversation.turns and words(conversation) not in seen]


def _labelled(chats: ChatTable) -> list[Conversation]:
    """The conversations that have a label, without their blank turns."""
    spoken = (conversation.without_blank_turns() for conversation in chats.conversations)
    return [conversation for conversation in spoken if any(turn.label for turn in conversation.turns)]


def _with_replies(chats: ChatTable) -> list[Conversation]:
    return [conversation for conversation in chats.conversations if exchanges_in(conversation)]


def split_off(items: list[Item], fraction: float, seed: int) -> tuple[list[Item], list[Item]]:
    """What stays for training and what is held out, at least one item each."""
    if not 0 < fraction < 1:
        raise InputError(f"--validation_fraction is {fraction}; it must lie between 0 and 1")
    count = min(max(1, round(fraction * len(items))), len(items) - 1)
    held_out = set(random.Random(seed).sample(range(len(items)), count))
    return [item for index, item in enumerate(items) if index not in held_out], [items[i] for i in sorted(held_out)]
