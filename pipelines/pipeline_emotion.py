"""The `conversation-emotion` pipeline: conversations in, an emotion per turn out."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from itertools import chain
from numbers import Integral
from typing import Any, TypeVar

import torch
from torch import Tensor
from transformers import BatchFeature

from ..data.conversation import Conversation, Turn, as_conversation, as_turn
from ..data.tables.chat_table import ChatTable, table_from_dataset
from ..data.tables.nested_turns import ordered_conversations
from ..data.tables.reply_columns import with_reply_columns
from ..data.transcript import is_transcript
from ..errors import InputError
from ..models.base.configuration_base import EMOTION
from ..models.base.modeling_base import TurnClassifier
from ..models.base.processing_base import EmotionProcessor
from ..models.encoders.lower_precision import with_bfloat16_encoders, with_int8_encoders
from .pipeline_base import (
    ConversationPipeline,
    as_stream,
    check_truncation,
    checked_batch_size,
    is_lone_message,
    unknown_setting,
)

# Enough turns for the model to group rows of equal length, and few enough to keep memory flat.
TURNS_PER_BATCH = 1024
_LOWERED = {"bfloat16": with_bfloat16_encoders, "int8": with_int8_encoders}
PRECISIONS = ("float32", *_LOWERED)

Prediction = dict[str, Any]
Item = TypeVar("Item")


class ConversationEmotionPipeline(ConversationPipeline):
    """Labels every turn of a conversation.

    ```python
    >>> classify = compm.emotion_pipeline()
    >>> [turn["label"] for turn in classify("Ana: I got the job!\\nBen: You did?!")]
    ['joy', 'surprise']
    ```

    Args:
        precision: "bfloat16" or "int8" is faster than "float32", and moves the scores a little. int8 is for CPUs
            with AVX-512 VNNI. The model's own weights never change.
        kwargs: `processor`, `device`, `dtype`, and the keywords of a call.
    """

    conversation_task = EMOTION

    model: TurnClassifier
    processor: EmotionProcessor

    def __init__(self, model: TurnClassifier, *, precision: str = "float32", device: Any = None, **kwargs: Any) -> None:
        if precision not in PRECISIONS:
            raise InputError(f"precision is '{precision}'; use one of: {', '.join(PRECISIONS)}")
        super().__init__(model, device="cpu" if device is None and precision == "int8" else device, **kwargs)
        if precision == "int8" and self.device.type != "cpu":
            raise InputError(f"precision 'int8' runs on the CPU, not on {self.device}; use 'bfloat16' there")
        self.precision = precision
        self._lowered = None if precision == "float32" else _LOWERED[precision](self.model)

    @property
    def running_model(self) -> TurnClassifier:
        """The model that computes the scores, inside `in_precision`."""
        return self.model if self._lowered is None else self._lowered

    def in_precision(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, torch.bfloat16) if self.precision == "bfloat16" else nullcontext()

    @property
    def labels(self) -> list[str]:
        return self.model.config.label_names

    def __call__(self, inputs: Any, **settings: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Returns `{"speaker", "text", "label", "score", "scores"}` for each turn. A blank turn's label is None.

        Args:
            inputs: One conversation, for a list with an entry per turn; several, for a list of such lists; a generator
                or `KeyDataset` of them, for an iterator; or a `datasets.Dataset`, for an entry per row, whether its
                rows are conversations or turns.
            settings: `batch_size` is the most conversations in one model call; in float32 it does not change the
                scores. `top_k` keeps only that many `scores`, best first.
        """
        settings = self.call_settings(settings)
        inputs, arriving = as_stream(inputs, settings.get("batch_size", self.batch_size))
        if arriving is None:
            return self._answer(inputs, settings)
        return (answer for batch in arriving for answer in self._answer(batch, settings))

    def check_settings(self, batch_size: Any = None, top_k: Any = None, truncation: Any = True, **unknown: Any) -> None:
        for name in unknown:
            raise unknown_setting(name, ("precision", "top_k", "truncation"))
        checked_batch_size(batch_size)
        check_truncation(truncation)
        if top_k is not None and (not isinstance(top_k, Integral) or int(top_k) < 1):
            raise InputError(f"top_k is {top_k!r}; use 1 or more, or None for all labels")

    def logits(self, conversations: Iterable[Conversation], batch_size: int | None = None) -> Iterator[Tensor]:
        """Yields each conversation's (turns, labels) logits as they are ready. A blank turn's row is NaN."""
        for batch in batches(conversations, lambda chat: len(chat.turns), batch_size or self.batch_size):
            outputs: Any = self.forward(self.preprocess([conversation.without_blank_turns() for conversation in batch]))
            for conversation, padded in zip(batch, outputs["logits"], strict=True):
                spoken = [index for index, turn in enumerate(conversation.turns) if not turn.is_blank]
                logits = torch.full((len(conversation.turns), padded.shape[-1]), torch.nan)
                logits[spoken] = padded[: len(spoken)].float()
                yield logits

    def stream(self, history: Any = ()) -> "EmotionStream":
        """Opens a live conversation. `history` is its transcript so far, in any form of one conversation."""
        if self.model.config.reads_later_turns:
            raise InputError(
                "this model reads later turns, so a turn's scores are not final when it arrives and it cannot "
                "stream; call the pipeline on the whole conversation instead"
            )
        return EmotionStream(self, ordered_conversations([history], linked=False)[0][0].conversation)

    def add_many(self, turns: Iterable[tuple["EmotionStream", str, str]]) -> list[Prediction]:
        """Labels the next turns of many of this pipeline's streams in one model call, as their own `add` would.

        Args:
            turns: Each is `(stream, speaker, text)`. A stream that appears again gets its turns in that order.
        """
        streams, added = [], []
        for entry in turns:  # all are checked before any stream changes
            stream = entry[0] if isinstance(entry, Sequence) and len(entry) == 3 else None
            if not isinstance(stream, EmotionStream) or stream._pipeline is not self:
                raise InputError("add_many takes (stream, speaker, text) triples, with streams of this pipeline")
            streams.append(stream)
            added.append(as_turn({"speaker": entry[1], "text": entry[2]}))
        return self.postprocess(added, EmotionStream._score(self, streams, added), self.defaults.get("top_k"))

    def preprocess(self, input_: Any, **_: Any) -> BatchFeature:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self.processor(input_, return_tensors="pt")

    def _forward(self, input_tensors: Any, **_: Any) -> Any:
        with torch.inference_mode(), self.in_precision():
            return {"logits": self.running_model(**input_tensors).logits}

    def postprocess(self, turns: Sequence[Turn], logits: Tensor, top_k: int | None = None) -> list[Prediction]:  # pyright: ignore[reportIncompatibleMethodOverride]
        labels = self.labels
        predictions = []
        for turn, probabilities in zip(turns, logits.float().softmax(-1).tolist(), strict=True):
            scores = {} if turn.is_blank else dict(zip(labels, probabilities, strict=True))
            label, score = max(scores.items(), key=lambda item: item[1], default=(None, None))
            if top_k is not None:
                scores = dict(_ranked(scores)[:top_k])
            predictions.append(
                {"speaker": turn.speaker, "text": turn.written, "label": label, "score": score, "scores": scores}
            )
        return predictions

    def _answer(self, inputs: Any, settings: Mapping[str, Any]) -> list[Any]:
        if (table := table_from_dataset(inputs)) is not None:
            return self._predict_rows(
                with_reply_columns(table) if self.model.config.reads_reply_links else table, settings
            )
        if _are_texts(inputs) and any(text.strip() and "\n" not in text and not is_transcript(text) for text in inputs):
            inputs = list(map(_alone, inputs))  # plain messages, some of which may have a colon
        ordered, single = ordered_conversations(inputs, linked=self.model.config.reads_reply_links)
        answers = self._predict([chat.conversation for chat in ordered], settings)
        predictions = [_by_place(chat.places, answer) for chat, answer in zip(ordered, answers, strict=True)]
        return predictions[0] if single else predictions

    def _predict(
        self, conversations: Sequence[Conversation], settings: Mapping[str, Any]
    ) -> Iterator[list[Prediction]]:
        top_k = settings.get("top_k")
        for chat, logits in zip(conversations, self.logits(conversations, settings.get("batch_size")), strict=True):
            yield self.postprocess(chat.turns, logits, top_k)

    def _predict_rows(self, table: ChatTable, settings: Mapping[str, Any]) -> list[Prediction]:
        return _by_place(chain(*table.rows_of), chain.from_iterable(self._predict(table.conversations, settings)))


class TextEmotionPipeline(ConversationEmotionPipeline):
    """What `pipeline("text-classification")` loads. It answers lone messages in that task's own shapes.

    A string is a transcript only if it has two turns or more.
    """

    def _answer(self, inputs: Any, settings: Mapping[str, Any]) -> list[Any]:
        texts = [inputs] if isinstance(inputs, str) else inputs
        if not _are_texts(texts):
            return super()._answer(inputs, settings)
        lone = list(map(is_lone_message, texts))
        chats = [_alone(text) if alone else as_conversation(text) for text, alone in zip(texts, lone, strict=True)]
        answers: list[Any] = list(self._predict(chats, settings))
        for index in (index for index, alone in enumerate(lone) if alone):
            [prediction] = answers[index]
            if "top_k" in settings:
                answers[index] = [{"label": label, "score": score} for label, score in _ranked(prediction["scores"])]
            elif not isinstance(inputs, str):
                answers[index] = prediction
        return answers[0] if isinstance(inputs, str) else answers


def _by_place(places: Iterable[int], predictions: Iterable[Prediction]) -> list[Prediction]:
    return [prediction for _, prediction in sorted(zip(places, predictions, strict=True), key=lambda pair: pair[0])]


def _are_texts(inputs: Any) -> bool:
    return isinstance(inputs, Sequence) and not isinstance(inputs, str) and all(isinstance(i, str) for i in inputs)


def _alone(text: str) -> Conversation:
    return Conversation((as_turn({"speaker": "", "text": text}),))


def _ranked(scores: Mapping[str, float]) -> list[tuple[str, float]]:
    return sorted(scores.items(), key=lambda item: -item[1])


class EmotionStream:
    """One live conversation. It keeps no transcript, and any number of streams can share a pipeline across threads."""

    def __init__(self, pipeline: ConversationEmotionPipeline, history: Conversation) -> None:
        self._pipeline = pipeline
        cache_dtype = pipeline.model.dtype if pipeline.precision == "float32" else torch.bfloat16
        self._state = pipeline.running_model.start_stream(pipeline.processor, cache_dtype)
        self._lock = threading.Lock()
        self._interrupted = False
        turns = history.without_blank_turns().turns
        with torch.inference_mode(), pipeline.in_precision():
            for start in range(0, len(turns), TURNS_PER_BATCH):
                self._state.skip(turns[start : start + TURNS_PER_BATCH])

    @property
    def nbytes(self) -> int:
        """The memory that its state's tensors take."""
        return self._state.nbytes

    def add(self, speaker: str, text: str) -> Prediction:
        """Labels the next turn, as the pipeline would given the whole conversation."""
        return self._pipeline.add_many([(self, speaker, text)])[0]

    @staticmethod
    def _score(pipeline: ConversationEmotionPipeline, streams: list["EmotionStream"], turns: list[Turn]) -> Tensor:
        """The logits of each stream's turn. A call takes one turn of every stream that has one left."""
        logits, calls, counts = torch.zeros(len(turns), len(pipeline.labels)), defaultdict(list), Counter()
        for index, stream in enumerate(streams):
            if not turns[index].is_blank:
                calls[counts[stream]].append(index)
                counts[stream] += 1
        with ExitStack() as locks, torch.inference_mode(), pipeline.in_precision():
            for stream in sorted(counts, key=id):  # always in one order, so that no two threads wait for each other
                locks.enter_context(stream._lock)
            if any(stream._interrupted for stream in counts):
                raise RuntimeError("an earlier turn failed half-way; rebuild with pipeline.stream(transcript)")
            for stream in counts:
                stream._interrupted = True
            for indices in calls.values():
                states = [streams[index]._state for index in indices]
                logits[indices] = states[0].score(states, [turns[index] for index in indices]).float().cpu()
            for stream in counts:
                stream._interrupted = False
        return logits


def batches(items: Iterable[Item], turns_in: Callable[[Item], int], most: int | None = None) -> Iterator[list[Item]]:
    """Runs of at most `most` conversations and `TURNS_PER_BATCH` turns. A longer conversation stands alone."""
    batch: list[Item] = []
    turns = 0
    for item in items:
        if batch and (len(batch) == most or turns + turns_in(item) > TURNS_PER_BATCH):
            yield batch
            batch, turns = [], 0
        batch.append(item)
        turns += turns_in(item)
    if batch:
        yield batch
