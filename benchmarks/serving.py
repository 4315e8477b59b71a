"""`compm serve` on loopback: its rate against the offline pipeline's, its delays, long chats and overload."""

import argparse
import asyncio
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy
from machine import describe_machine, seconds
from prometheus_client.parser import text_string_to_metric_families
from serving_clients import LOST, Chat, Clients, Outcome, some_texts, turns_of

from compm import emotion_pipeline
from compm.data.reading import read_chats
from compm.pipelines.pipeline_emotion import PRECISIONS, TURNS_PER_BATCH

AT_ONCE = 256
EARLY, LATE, REACH = 10, 200, 7
OVERLOAD_SAMPLES = 4


def offline_rate(arguments: argparse.Namespace, texts: Sequence[str]) -> float:
    """The best of three passes over conversations like the clients'."""
    classify, draw = emotion_pipeline(arguments.model, device="cpu", precision=arguments.precision), random.Random(0)
    count = max(1, min(arguments.conversations, TURNS_PER_BATCH // arguments.turns))
    chats = [turns_of(some_texts(texts, arguments.turns, draw)) for _ in range(count)]
    return count * arguments.turns / min(seconds(classify, chats) for _ in range(3))


@contextmanager
def server(arguments: argparse.Namespace) -> Iterator[int]:
    """Gives its port."""
    command = [Path(sys.executable).with_name("compm"), "serve", "--port", "0", "--device", "cpu", "--cache_mb", "4000"]
    command += ["--model", arguments.model, "--precision", arguments.precision]
    variables = os.environ | {"COMPM_API_KEY": ""}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=variables) as process:
        try:
            lines = (line for line in process.stderr or () if line.startswith("Serving") or print(line, end=""))
            yield int(next(lines).rpartition(":")[2])
        finally:
            process.kill()


def figures(port: int) -> dict[str, float]:
    text = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
    return {sample.name: sample.value for family in text_string_to_metric_families(text) for sample in family.samples}


def memory(port: int) -> str:
    now = figures(port)
    return f"{now['process_resident_memory_bytes'] / 1e9:.2f} GB (cache {now['compm_cache_bytes'] / 1e9:.2f})"


def delays(outcomes: Sequence[Outcome], status: int) -> str:
    if not (times := [1000 * outcome.seconds for outcome in outcomes if outcome.status == status]):
        return "0"
    median, tail = numpy.percentile(times, [50, 99])
    return f"{len(times):,} (median {median:.0f} ms, 99th percentile {tail:.0f} ms)"


def summary(outcomes: Sequence[Outcome]) -> str:
    return f"answered {delays(outcomes, 200)}, refused {delays(outcomes, 429)}, lost {delays(outcomes, LOST)}"


async def long_chats(clients: Clients, texts: Sequence[str], count: int) -> None:
    """One client alone sends the same messages around an early turn and around a late one."""
    draw, times = random.Random(1), {EARLY: [], LATE: []}
    for _ in range(count):
        measured = some_texts(texts, 2 * REACH + 1, draw)
        for centre, spent in times.items():
            history = some_texts(texts, centre - REACH - 1, draw)
            chat = Chat([*history, *measured], said=len(history) - 1)
            spent += [(await clients.say(chat)).seconds for _ in range(1 + len(measured))][1:]
    for name, average in (("median", statistics.median), ("mean", statistics.mean)):
        early, late = (1000 * average(spent) for spent in times.values())
        print(f"{name} near turn {EARLY}: {early:.1f} ms; near turn {LATE}: {late:.1f} ms, {late / early:.2f} times")


async def full_load(clients: Clients, port: int, arguments: argparse.Namespace) -> float:
    at_once = min(AT_ONCE, arguments.conversations)
    await clients.as_fast_as_answered(at_once, 8 * arguments.seconds, arguments.conversations)  # fills the cache
    before, start = figures(port), time.perf_counter()
    outcomes = await clients.as_fast_as_answered(at_once, arguments.seconds, arguments.most_requests)
    rate = sum(outcome.status == 200 for outcome in outcomes) / (time.perf_counter() - start)
    grown = {name: value - before.get(name, 0) for name, value in figures(port).items()}
    print(f"full load: {summary(outcomes)}; memory {memory(port)}")
    print(
        f"  {grown['compm_batch_size_sum'] / grown['compm_batch_size_count']:.0f} requests a batch, "
        f"{grown['compm_turns_read_total'] / len(outcomes):.2f} turns read a request, "
        f"{1000 * grown['process_cpu_seconds_total'] / len(outcomes):.2f} ms of processor time a request"
    )
    return rate


async def measure(port: int, texts: Sequence[str], offline: float, arguments: argparse.Namespace) -> None:
    clients = Clients(port, texts, arguments.conversations, arguments.turns)
    await long_chats(clients, texts, arguments.long_chats)
    rate = await full_load(clients, port, arguments)
    print(f"  {rate:.0f} turns a second, {rate / offline:.0%} of the offline pipeline's {offline:.0f}")
    print(f"half that load: {summary(await clients.at_rate(rate / 2, arguments.seconds, arguments.most_requests))}")

    overload, held = asyncio.create_task(clients.at_rate(2 * rate, arguments.seconds, arguments.most_requests)), []
    for _ in range(OVERLOAD_SAMPLES):
        await asyncio.sleep(arguments.seconds / OVERLOAD_SAMPLES)
        held.append(await asyncio.to_thread(memory, port))
    print(f"twice that load: {summary(await overload)}\n  memory over time: {', '.join(held)}")
    clients.hang_up()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="where the messages come from, such as MELD's test_sent_emo.csv")
    parser.add_argument("--model", default="default")
    parser.add_argument("--precision", choices=PRECISIONS, default="int8")
    parser.add_argument("--conversations", type=int, default=200, help="how many are open at once")
    parser.add_argument("--turns", type=int, default=60, help="after which a conversation ends")
    parser.add_argument("--long_chats", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=15, help="of each load")
    parser.add_argument("--most_requests", type=int, default=100_000, help="of each load")
    arguments = parser.parse_args()
    texts = [turn.text for chat in read_chats(arguments.file).conversations for turn in chat.turns]
    print(f"{describe_machine()}\n{arguments.model}, {arguments.precision}, {arguments.conversations} conversations")
    offline = offline_rate(arguments, texts)
    with server(arguments) as port:
        asyncio.run(measure(port, texts, offline, arguments))


if __name__ == "__main__":
    main()
