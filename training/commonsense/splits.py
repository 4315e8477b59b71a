"""The training, validation and test events of a COMET run."""

import hashlib
from dataclasses import dataclass
from typing import Any

from ...data.corpora.inferences import Inference, read_inferences
from ...errors import InputError
from ..arguments import DataArguments
from ..sources import Source
from ..splits import split_off

Events = dict[str, list[Inference]]


@dataclass
class EventSplits:
    events: dict[str, Events]
    sources: dict[str, str]

    def digest(self) -> str:
        return hashlib.sha256(ascii([self.events["train"], self.events["validation"]]).encode()).hexdigest()

    def describe(self) -> dict[str, dict[str, Any]]:
        """Where each split came from and its size, with none of its text."""
        return {
            split: {"source": self.sources[split], "events": len(events), "inferences": sum(map(len, events.values()))}
            for split, events in self.events.items()
        }


def read_event_splits(data: DataArguments, seed: int) -> EventSplits:
    """Reads the files. A held-out event leaves the training split, which has it too if it is ATOMIC's whole file."""
    if not data.train_file or data.dataset_name is not None:
        raise InputError("--model comet learns from ATOMIC's CSV; name it with --train_file")
    files = {split: data.sources(split) for split in ("train", "validation", "test")}
    read = {split: _events(own, data) for split, own in files.items() if own}
    sources = {split: ", ".join(source.name for source in files[split]) for split in read}
    held_out = {event for split, events in read.items() if split != "train" for event in events}
    train = [(event, inferences) for event, inferences in read["train"].items() if event not in held_out]
    if len(train) < (1 if "validation" in read else 2):
        raise InputError("the training file has too few events beside those that are held out")
    if "validation" not in read:
        train, validation = split_off(train, data.validation_fraction, seed)
        read["validation"], sources["validation"] = dict(validation), f"split off {sources['train']} by event"
    read["train"] = dict(train)
    return EventSplits({split: read[split] for split in files if split in read}, sources)


def _events(sources: list[Source], data: DataArguments) -> Events:
    events: Events = {}
    for source in sources:
        for file in source.files():
            for event, inferences in read_inferences(file, source.read_options(data).encoding).items():
                events[event] = list(dict.fromkeys([*events.get(event, ()), *inferences]))
    return events
