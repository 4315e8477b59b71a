"""The chats, the model and the output that a command names."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
import transformers

from compm import Conversation, ConversationEmotionPipeline, InputError
from compm.data.options import ReadOptions
from compm.data.reading import load_splits, read_chats, read_dataset
from compm.data.streams import STANDARD_INPUT
from compm.data.tables.chat_table import ChatTable
from compm.models.base.configuration_base import RESPONSE
from compm.pretrained.by_language import BundledByLanguage
from compm.pretrained.loading import open_pipeline

from .progress import progress_bar


def read_input(arguments: Namespace, *, labelled: bool, linked: bool, part: str | None = None) -> ChatTable:
    """Reads the chats and says how. `part` is what to read of a file with several splits, unless --split is given."""
    check_one_source(arguments.file, arguments.dataset_name)
    if arguments.file is None:
        chats = read_named_dataset(arguments, labelled=labelled, linked=linked)
    else:
        options, split = read_options(arguments), arguments.split or part
        chats = read_chats(arguments.file, options, labelled=labelled, linked=linked, split=split)
    print(chats.summary, file=sys.stderr)
    return chats


def check_one_source(files: object, dataset_name: str | None) -> None:
    if bool(files) == (dataset_name is not None):
        raise InputError("name either a FILE (- for standard input) or a --dataset_name")


def read_options(arguments: Namespace) -> ReadOptions:
    return ReadOptions(**{field.name: getattr(arguments, field.name, None) for field in fields(ReadOptions)})


def read_named_dataset(arguments: Namespace, *, labelled: bool, linked: bool) -> ChatTable:
    splits = load_splits(arguments.dataset_name, arguments.dataset_config_name)
    split = arguments.split or (next(iter(splits)) if len(splits) == 1 else "test")
    if split not in splits:
        raise InputError(
            f"the dataset has no split '{split}' (splits found: {', '.join(splits)}); name one with --split"
        )
    return read_dataset(splits[split], read_options(arguments), labelled=labelled, linked=linked)


def load_pipeline(arguments: Namespace, task: str | None, announce: Callable[[str], Any] | None = None) -> Any:
    """The named model's pipeline. Without a name, emotions go by language, and `announce` is told the choice."""
    if arguments.device is not None:
        try:
            torch.empty(0, device=arguments.device)
        except (RuntimeError, AssertionError, ImportError):
            raise InputError(f"the device '{arguments.device}' is not available") from None
    quiet_libraries()
    settings = {"revision": arguments.revision, "device": arguments.device}
    if precision := getattr(arguments, "precision", None):
        if task == RESPONSE and precision == "int8":
            raise InputError("--precision int8 is for emotion models; a reply model takes float32 or bfloat16")
        settings["dtype" if task == RESPONSE else "precision"] = precision
    if arguments.model is None and task != RESPONSE:
        return BundledByLanguage(announce or partial(print, file=sys.stderr), **settings)
    return open_pipeline(arguments.model, task, **settings)


def quiet_libraries() -> None:
    """Silences the libraries' warnings and bars. We report a failure ourselves, and only a transfer needs a bar."""
    huggingface_hub.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if sys.stderr.isatty():
        huggingface_hub.utils.enable_progress_bars()


def logits_with_progress(
    classify: ConversationEmotionPipeline, conversations: Sequence[Conversation]
) -> Iterator[torch.Tensor]:
    turns = sum(len(conversation.turns) for conversation in conversations)
    return with_progress(classify.logits(conversations), "Labelling", turns, len)


def with_progress(
    items: Iterable[Any], title: str, total: int, size: Callable[[Any], int] = lambda _: 1
) -> Iterator[Any]:
    with progress_bar(title, total) as bar:
        for item in items:
            bar.advance(size(item))
            yield item


def checked_output(output: Path, source: str | None, suffixes: Sequence[str]) -> Path:
    """Refuses an output that cannot be written, before the slow part."""
    if output.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {output}: its name must end in one of {', '.join(suffixes)}")
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"cannot write {output}: " + ("it is a folder" if output.is_dir() else "no such folder"))
    if not os.access(output.parent, os.W_OK) or (output.exists() and not os.access(output, os.W_OK)):
        raise InputError(f"cannot write {output}: permission denied")
    source = "/dev/stdin" if source == STANDARD_INPUT else source
    if source is not None and output.exists() and Path(source).exists() and output.samefile(source):
        raise InputError(f"{output} is the input; name another file for --output")
    return output
