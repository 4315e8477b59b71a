"""Live chats for `serving.py`. They write HTTP by hand, since they share the cores with the server."""

import asyncio
import json
import random
import re
import time
from collections.abc import Sequence
from itertools import count, cycle
from typing import NamedTuple

# Under the usual limit of 1,024 open files.
MOST_CONNECTIONS = 900
PATIENCE_SECONDS = 60
LOST = 0

_names = count()


class Outcome(NamedTuple):
    status: int
    seconds: float


def turns_of(texts: Sequence[str]) -> list[dict[str, str]]:
    """A conversation of two speakers that no other has, so that it shares nothing in the cache."""
    name = next(_names)
    return [{"speaker": f"{'AB'[index % 2]}{name}", "text": text} for index, text in enumerate(texts)]


def some_texts(texts: Sequence[str], length: int, draw: random.Random) -> Sequence[str]:
    start = draw.randrange(len(texts) - length)
    return texts[start : start + length]


class Chat:
    """A conversation of which `said` turns have been sent."""

    def __init__(self, texts: Sequence[str], said: int = 0) -> None:
        self.texts, self.said = texts, said
        self._turns = [json.dumps(turn).encode() for turn in turns_of(texts)]

    def request(self) -> bytes:
        body = b'{"inputs": [%s], "parameters": {"last": 1}}' % b", ".join(self._turns[: self.said])
        return b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


class Clients:
    """Open conversations at every stage of their `length`. One that ends gives way to a new one."""

    def __init__(self, port: int, texts: Sequence[str], conversations: int, length: int) -> None:
        self._port, self._texts, self._length, self._draw = port, texts, length, random.Random(0)
        self._chats = [self._new_chat(self._draw.randrange(length)) for _ in range(conversations)]
        self._order = cycle(range(conversations))
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []
        self._connections = asyncio.Semaphore(MOST_CONNECTIONS)

    async def as_fast_as_answered(self, at_once: int, seconds: float, most: int) -> list[Outcome]:
        end, tickets, outcomes = time.perf_counter() + seconds, iter(range(most)), []

        async def client() -> None:
            while time.perf_counter() < end and next(tickets, None) is not None:
                outcomes.append(await self._say_next())

        await asyncio.gather(*(client() for _ in range(at_once)))
        return outcomes

    async def at_rate(self, rate: float, seconds: float, most: int) -> list[Outcome]:
        """Turns arrive at random, whether or not others are answered. Each is timed from when it was due."""
        due, sent = time.perf_counter(), []
        for _ in range(min(round(rate * seconds), most)):
            due += self._draw.expovariate(rate)
            await asyncio.sleep(due - time.perf_counter())
            sent.append(asyncio.create_task(self._say_next(due)))
        return await asyncio.gather(*sent)

    async def say(self, chat: Chat, due: float | None = None) -> Outcome:
        """Sends the chat's next turn. One that is refused will be sent again."""
        start, index = due or time.perf_counter(), chat.said
        chat.said += 1
        try:
            status, body = await asyncio.wait_for(self._exchange(chat.request()), PATIENCE_SECONDS)
        except (OSError, EOFError, asyncio.TimeoutError):
            status, body = LOST, b""
        if status == 429:
            chat.said = min(chat.said, index)
        elif status != 200 or json.loads(body)[0]["text"] != chat.texts[index]:
            status = LOST
        return Outcome(status, time.perf_counter() - start)

    async def _exchange(self, request: bytes) -> tuple[int, bytes]:
        async with self._connections:
            reader, writer = self._idle.pop() if self._idle else await asyncio.open_connection("127.0.0.1", self._port)
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
            self._idle.append((reader, writer))
        return int(head.split()[1]), body

    def hang_up(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()

    async def _say_next(self, due: float | None = None) -> Outcome:
        index = next(self._order)
        if self._chats[index].said == self._length:
            self._chats[index] = self._new_chat()
        return await self.say(self._chats[index], due)

    def _new_chat(self, said: int = 0) -> Chat:
        return Chat(some_texts(self._texts, self._length, self._draw), said)
