"""Runs the model beside the event loop, on all the requests that arrived while it was busy."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

import torch

from ..hub.handler import Parameter, Request
from .limits import CLIENT_GONE, RefusalError
from .metrics import Metrics

# Stands for the answer to a request that would keep the others of its batch waiting.
SLOW = object()
# Merely to read a larger body would do so.
QUICK_BODY_BYTES = 250_000

# Tells whether a request's client has hung up.
IsGone = Callable[[], bool]


class Answerer(Protocol):
    """What the server needs of a model."""

    route: str
    parameters: dict[str, Parameter]
    batch_size: int

    def answer(self, requests: Sequence[Request], *, quick: bool) -> list[Any]:
        """Each request's answer, its own exception or, if `quick`, perhaps `SLOW`. Two threads call this at once."""
        ...


class Lanes:
    """Quick requests share model calls. Slow ones take turns on a second thread, where they hold up no live chat."""

    def __init__(self, answerer: Answerer, metrics: Metrics) -> None:
        self._quick = _Lane(partial(answerer.answer, quick=True), answerer.batch_size, metrics, ThreadPoolExecutor(1))
        self._slow = _Lane(partial(answerer.answer, quick=False), 1, metrics)

    async def answer(self, request: Request, body_bytes: int, is_gone: IsGone) -> Any:
        answer = await self._quick.submit(request, is_gone) if body_bytes <= QUICK_BODY_BYTES else SLOW
        if answer is SLOW:
            answer = await self._slow.submit(request, is_gone)
        if isinstance(answer, Exception):
            raise answer
        return answer


class _Lane:
    """Without a `thread` of its own, each batch gets one that ends with it: see `on_one_core`."""

    def __init__(
        self,
        answer: Callable[[Sequence[Request]], list[Any]],
        batch_size: int,
        metrics: Metrics,
        thread: ThreadPoolExecutor | None = None,
    ) -> None:
        self._answer, self._batch_size, self._metrics = answer, batch_size, metrics
        self._waiting: deque[tuple[Request, IsGone, asyncio.Future]] = deque()
        self._thread = thread
        self._draining: asyncio.Task | None = None

    def submit(self, request: Request, is_gone: IsGone) -> asyncio.Future:
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((request, is_gone, future))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while batch := self._next_batch():
            self._metrics.batch_size.observe(len(batch))
            thread = self._thread or ThreadPoolExecutor(1)
            work = thread.submit(self._answer_each, [request for request, _ in batch])
            if self._thread is None:
                thread.shutdown(wait=False)
            for (_, future), answer in zip(batch, await asyncio.wrap_future(work), strict=True):
                _settle(future, answer)

    def _next_batch(self) -> list[tuple[Request, asyncio.Future]]:
        """Leaves out those whose clients have given up, or their retries would pile up work that nobody awaits."""
        batch = []
        while self._waiting and len(batch) < self._batch_size:
            request, is_gone, future = self._waiting.popleft()
            if is_gone():
                _settle(future, RefusalError(CLIENT_GONE, "the client hung up"))
            else:
                batch.append((request, future))
        return batch

    def _answer_each(self, requests: Sequence[Request]) -> list[Any]:
        """If a batch fails, its requests are tried alone, so that only the one at fault does."""
        try:
            return self._answer(requests)
        except Exception as error:
            if len(requests) == 1:
                return [error]
        return [answer for request in requests for answer in self._answer_each([request])]


@contextmanager
def on_one_core() -> Iterator[None]:
    """For torch's work outside the lanes, such as loading the model.

    A thread keeps its OpenMP workers while it lives. Once there are more than cores, they all sleep between operations
    instead of spinning, and a live turn takes twice as long.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _settle(future: asyncio.Future, answer: Any) -> None:
    if not future.cancelled():
        future.set_result(answer)
