"""The chats and the model that a command names."""

import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import fields

import huggingface_hub
import torch
import transformers
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from compm import Conversation, ConversationEmotionPipeline, InputError, emotion_pipeline
from compm.chat_table import ChatTable
from compm.data.options import ReadOptions
from compm.data.reading import load_splits, read_chats, read_dataset


def read_input(arguments: Namespace, *, labelled: bool) -> ChatTable:
    options = ReadOptions(**{field.name: getattr(arguments, field.name, None) for field in fields(ReadOptions)})
    if (arguments.file is None) == (arguments.dataset_name is None):
        raise InputError("name either a FILE or a --dataset_name")
    if arguments.file is not None:
        return read_chats(arguments.file, options, labelled=labelled)
    splits = load_splits(arguments.dataset_name, arguments.dataset_config_name)
    split = arguments.split or (next(iter(splits)) if len(splits) == 1 else "test")
    if split not in splits:
        raise InputError(
            f"the dataset has no split '{split}' (splits found: {', '.join(splits)}); name one with --split"
        )
    return read_dataset(splits[split], options, labelled=labelled)


def load_pipeline(arguments: Namespace) -> ConversationEmotionPipeline:
    if arguments.device is not None:
        try:
            torch.empty(0, device=arguments.device)
        except (RuntimeError, AssertionError, ImportError):
            raise InputError(f"the device '{arguments.device}' is not available") from None
    quiet_libraries()
    return emotion_pipeline(arguments.model, device=arguments.device)


def quiet_libraries() -> None:
    """A failure is reported once, in our own line, and only a transfer is slow enough for a bar."""
    huggingface_hub.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if sys.stderr.isatty():
        huggingface_hub.utils.enable_progress_bars()


def logits_with_progress(
    classify: ConversationEmotionPipeline, conversations: Sequence[Conversation]
) -> Iterator[torch.Tensor]:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        task = progress.add_task("Labelling", total=sum(len(conversation.turns) for conversation in conversations))
        for logits in classify.logits(conversations):
            progress.advance(task, len(logits))
            yield logits
