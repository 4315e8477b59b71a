"""What the emotion and response pipelines share."""

import difflib
import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import chain, islice
from numbers import Integral
from typing import Any, ClassVar

import torch
from transformers import Pipeline

from ..data.conversation import is_turn
from ..data.transcript import is_transcript, split_transcript
from ..errors import InputError
from ..models.base.configuration_base import check_task
from ..models.base.modeling_base import ConversationPreTrainedModel
from ..models.base.processing_base import ConversationProcessor

DATASET_BATCH = 128


class ConversationPipeline(Pipeline):
    """A model with its processor. Subclasses replace `__call__`, which would take each turn as a separate input."""

    conversation_task: ClassVar[str]

    _load_processor = True
    _load_tokenizer = False
    _load_image_processor = False
    _load_video_processor = False
    _load_feature_extractor = False
    _pipeline_calls_generate = False  # the model's own generation config holds, not a pipeline's

    model: ConversationPreTrainedModel
    processor: ConversationProcessor

    def __init__(
        self,
        model: ConversationPreTrainedModel,
        *,
        processor: ConversationProcessor | None = None,
        device: Any = None,
        dtype: torch.dtype | str | None = None,
        batch_size: int | None = None,
        task: str = "",
        **settings: Any,
    ) -> None:
        """`settings` are keywords of a call, which then hold for every call that does not give its own."""
        check_task(model.config, self.conversation_task, "this model")
        if (processor := processor or model.own_processor()) is None:
            raise InputError(missing_processor(str(model.name_or_path)))
        processor.check_matches(model.config)
        # `pipeline()` has already used these, and passes them on.
        self.defaults = {name: v for name, v in settings.items() if name not in ("local_files_only", "torch_dtype")}
        self.batch_size = checked_batch_size(batch_size)
        if dtype not in (None, "auto"):
            _convert(model, _floating_type(dtype))
        if device is not None and torch.distributed.is_available() and torch.distributed.is_initialized():
            # transformers then takes the model's device in place of the one that it is given.
            model.to("cpu" if device == -1 else device)  # pyright: ignore[reportArgumentType]
        super().__init__(model, processor=processor, device=device, task=task)
        self.model.eval()
        self.check_settings(**self.defaults)

    def check_settings(self, **settings: Any) -> None:
        """Refuses the keywords of a call that would not be honoured."""
        raise NotImplementedError

    def call_settings(self, given: Mapping[str, Any]) -> dict[str, Any]:
        settings = {**self.defaults, **given}
        self.check_settings(**settings)
        return settings

    def save_pretrained(self, save_directory: str | os.PathLike, **kwargs: Any) -> None:
        """Writes a self-contained checkpoint: weights, processor and code."""
        self.model.save_pretrained(save_directory, processor=self.processor, **kwargs)

    def _sanitize_parameters(self, **parameters: Any) -> tuple[dict, dict, dict]:
        return {}, {}, {}


def missing_processor(name: str) -> str:
    return (
        f"the checkpoint '{name}' has no processor, or a damaged one; add it with processor.save_pretrained('{name}') "
        "or, on the Hub, processor.push_to_hub"
    )


def unknown_setting(name: str, known: Iterable[str]) -> InputError:
    close = difflib.get_close_matches(name, [*known, "batch_size", "device", "dtype"], n=1)
    return InputError(f"'{name}' is not a setting of this pipeline" + (f"; did you mean {close[0]}?" if close else ""))


def checked_batch_size(size: Any) -> int | None:
    if size is not None and (not isinstance(size, Integral) or int(size) < 1):
        raise InputError(f"batch_size is {size!r}; it must be 1 or more")
    return None if size is None else int(size)


def check_truncation(truncation: Any) -> None:
    if truncation is not True:
        raise InputError("truncation can only be True: text that is too long for the model is always cut")


def as_stream(inputs: Any, batch_size: int | None) -> tuple[Any, Iterator[list[Any]] | None]:
    """The inputs or else, for a generator or a `KeyDataset` of conversations, their batches as they arrive.

    A generator's next item may be long in coming, so it gives one at a time unless there is a `batch_size`.
    """
    if isinstance(inputs, torch.utils.data.Dataset) and isinstance(inputs, Sized) and not isinstance(inputs, Iterable):
        items, size = (inputs[index] for index in range(len(inputs))), batch_size or DATASET_BATCH
    elif isinstance(inputs, Iterator | torch.utils.data.IterableDataset):
        items, size = iter(inputs), batch_size or 1
    else:
        return inputs, None
    first = list(islice(items, 1))
    items = chain(first, items)
    if first and is_turn(first[0]):  # the turns of one conversation
        return list(items), None
    return None, iter(lambda: list(islice(items, size)), [])


def is_lone_message(text: str) -> bool:
    """Whether the text is one message to a pipeline of transformers' own tasks, where `Error: no card` is one."""
    return not is_transcript(text) or len(split_transcript(text)) < 2


def _convert(model: torch.nn.Module, dtype: torch.dtype) -> None:
    """Leaves rotary frequencies exact, as `from_pretrained` does, since their errors grow with the position."""
    exact = {name: buffer for name, buffer in model.named_buffers() if name.endswith("inv_freq")}
    model.to(dtype)
    for name, buffer in exact.items():
        owner, _, own_name = name.rpartition(".")
        setattr(model.get_submodule(owner), own_name, buffer)


def _floating_type(dtype: torch.dtype | str) -> torch.dtype:
    found = getattr(torch, dtype, None) if isinstance(dtype, str) else dtype
    if not (isinstance(found, torch.dtype) and found.is_floating_point):
        raise InputError(f"dtype is {dtype!r}; use float32, bfloat16 or float16, or for integers precision='int8'")
    return found
