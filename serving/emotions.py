"""Answers `/predict`."""

from collections.abc import Callable, Sequence
from typing import Any

from ..data.conversation import Conversation, Turn
from ..errors import InputError
from ..hub.handler import EMOTION_PARAMETERS, Request, emotion_answer
from ..pipelines.pipeline_emotion import ConversationEmotionPipeline, Prediction, TextEmotionPipeline
from .lanes import SLOW
from .limits import Limits
from .live_chat import LiveChat, read_live_chat
from .metrics import Metrics
from .stream_cache import Progress, StreamCache, verdict_of

# A request is slow if the turns that the model has yet to read hold more than this: some forty usual messages.
QUICK_BYTES = 4096
# A model call takes no more requests once they hold this much, since the cache makes room only between calls.
CALL_BYTES = 4 * QUICK_BYTES
# A stream scores a turn per model call, so more turns of a new conversation are scored sooner by one pass over it.
MOST_STREAMED_AT_FIRST = 2

# Gives a request's predictions once its batch has run.
Promise = Callable[[], list[Prediction]]


class EmotionAnswerer:
    route = "/predict"
    parameters = EMOTION_PARAMETERS
    batch_size = 128

    def __init__(self, loaded: ConversationEmotionPipeline, limits: Limits, metrics: Metrics) -> None:
        # The pipeline of the Hub's handler, which takes text with no speaker.
        self.classify = TextEmotionPipeline(
            loaded.model, processor=loaded.processor, device=loaded.device, precision=loaded.precision
        )
        self._metrics = metrics
        self._cache = StreamCache(limits.cache_bytes, len(loaded.labels))
        self.classify("Hello")  # the first call is slow, above all in int8

    def answer(self, requests: Sequence[Request], *, quick: bool) -> list[Any]:
        promises: list[Any] = []
        batch = self._new_batch()
        for request in requests:
            if batch.unread_bytes > CALL_BYTES:
                batch.run()
                batch = self._new_batch()
            promises.append(self._promise(request, batch, quick))
        batch.run()
        return [
            promise if promise is SLOW or isinstance(promise, InputError) else emotion_answer(request, promise())
            for request, promise in zip(requests, promises, strict=True)
        ]

    def _new_batch(self) -> "_WholeChats | _NewTurns":
        if self.classify.model.config.reads_later_turns:
            return _WholeChats(self.classify)
        return _NewTurns(self.classify, self._cache, self._metrics)

    def _promise(self, request: Request, batch: "_WholeChats | _NewTurns", quick: bool) -> Promise | object:
        try:
            chat = read_live_chat(request, linked=self.classify.model.config.reads_reply_links)
            if chat is None:
                return SLOW if quick else lambda: self.classify(request.inputs)
            return batch.add(chat, QUICK_BYTES if quick else float("inf"))
        except InputError as error:
            return error


class _WholeChats:
    """One call of a model that reads later turns, and so can reuse nothing."""

    def __init__(self, classify: ConversationEmotionPipeline) -> None:
        self._classify, self.unread_bytes = classify, 0
        self._conversations: list[Conversation] = []
        self._predictions: list[list[Prediction]] = []

    def add(self, chat: LiveChat, most_bytes: float) -> Promise | object:
        if (unread := chat.bytes_from(0)) > most_bytes:
            return SLOW
        self.unread_bytes += unread
        number = len(self._conversations)
        self._conversations.append(Conversation(tuple(chat.turns_from(0).values())))
        return lambda: [self._predictions[number][index] for index in chat.wanted]

    def run(self) -> None:
        self._predictions = self._classify(self._conversations)


class _NewTurns:
    """One call of a model that streams, on the turns that its cache has not seen."""

    def __init__(self, classify: ConversationEmotionPipeline, cache: StreamCache, metrics: Metrics) -> None:
        self._classify, self._cache, self._metrics = classify, cache, metrics
        self._taken: dict[bytes, Progress] = {}
        self._new: list[tuple[Progress, Turn]] = []
        self.unread_bytes = 0

    def add(self, chat: LiveChat, most_bytes: float) -> Promise | object:
        key = self._cache.take(chat, self._taken)
        known = 0 if key is None else self._taken[key].turns
        if (unread := chat.bytes_from(known)) > most_bytes:
            return SLOW
        self.unread_bytes += unread
        turns = chat.turns_from(min(known, chat.first_wanted))
        progress = self._begin(tuple(turns.values()), chat.first_wanted) if key is None else self._taken.pop(key)
        self._new += [(progress, turns[index]) for index in range(progress.turns, len(chat))]
        # Filed under its new turns at once, so that a retry or a next turn in this same batch finds it.
        progress.turns = len(chat)
        self._taken[chat.digest(len(chat))] = progress
        (self._metrics.misses if key is None else self._metrics.hits).inc()
        self._metrics.turns.inc(len(chat) - known)
        return lambda: [
            {"speaker": turns[i].speaker, "text": turns[i].written, **progress.verdicts[i - progress.first_scored]}
            for i in chat.wanted
        ]

    def run(self) -> None:
        """If this fails, the streams that it took are dropped, since they may have half a turn."""
        said = [(progress.stream, turn.speaker, "" if turn.is_blank else turn.written) for progress, turn in self._new]
        for (progress, _), prediction in zip(self._new, self._classify.add_many(said), strict=True):
            progress.verdicts.append(verdict_of(prediction))
        self._cache.put_back(self._taken)
        self._metrics.cache_bytes.set(self._cache.nbytes)

    def _begin(self, turns: tuple[Turn, ...], first_wanted: int) -> Progress:
        if len(turns) - first_wanted <= MOST_STREAMED_AT_FIRST:
            return Progress(self._classify.stream(Conversation(turns[:first_wanted])), first_wanted, first_wanted)
        whole = Conversation(turns)
        return Progress(self._classify.stream(whole), len(turns), 0, list(map(verdict_of, self._classify(whole))))
