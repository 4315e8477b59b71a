"""Times the bundled English models beside context-free classifiers on ONNX Runtime, in one run on the same threads.

CORPORA holds meld/ and maia/. It takes about seven minutes on two cores.
"""

import argparse
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from machine import describe_machine, peak_gigabytes, seconds
from onnx_peers import Peer
from real_chat_sets import read_maia

from compm import Conversation, ConversationEmotionPipeline, emotion_pipeline
from compm.data.reading import read_chats
from compm.pipelines.pipeline_emotion import PRECISIONS

PEERS = {"default": "FacebookAI/roberta-base", "small": "distilbert/distilroberta-base"}
PEER_BATCH_SIZES = (4, 8, 16, 32)
STREAMS, STREAM_TURNS, STATE_TURNS = 64, 6, 21
FIVE_LINES = Path(__file__).parents[1] / "examples/conversation.txt"
PLAIN_PROGRAM = (
    "import sys, transformers;"
    "print(transformers.pipeline('text-classification', sys.argv[1], device='cpu')(open(sys.argv[2]).readlines()))"
)

Chats = Sequence[Conversation]
Pipelines = Callable[[str, str], ConversationEmotionPipeline]
Peers = Callable[[str, str], Peer]


def processes(meld: Path) -> None:
    """It comes first, since a child's peak memory starts from its parent's."""
    predict = [Path(sys.executable).with_name("compm"), "predict"]
    commands = {
        "transformers' pipeline on roberta-base": [sys.executable, "-c", PLAIN_PROGRAM, PEERS["default"], FIVE_LINES],
        "compm predict": [*predict, FIVE_LINES],
        "compm predict --precision int8": [*predict, FIVE_LINES, "--precision", "int8"],
        "compm predict --model small": [*predict, FIVE_LINES, "--model", "small"],
    }
    rounds = [[seconds(peak_of, command) for command in commands.values()] for _ in range(4)]
    print("\n| Five lines, median of three after a first use | Seconds |\n|---|---|")
    for title, spent in zip(commands, zip(*rounds[1:], strict=True), strict=True):
        print(f"| {title} | {statistics.median(spent):.2f} |")
    for model in PEERS:
        peak = peak_of([*predict, meld, "--precision", "int8", "--model", model])
        print(f"Peak memory of compm predict on MELD, {model} in int8: {peak:.2f} GB")


def peak_of(command: Sequence[Any]) -> float:
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return peak_gigabytes(usage.ru_maxrss)


def throughput(ours: Pipelines, peers: Peers, corpora: dict[str, Chats]) -> None:
    """Each side's best pass: ours of two, and a peer's of its batch sizes."""
    print(f"\n| Turns a second | {' | '.join(f'{name}: ours | peer | ratio' for name in corpora)} |")
    for model, backbone in PEERS.items():
        for precision in PRECISIONS:
            cells = []
            for chats in corpora.values():
                texts = texts_of(chats)
                rate = len(texts) / min(seconds(ours(model, precision), chats) for _ in range(2))
                if precision == "bfloat16":  # the runtime has none on a CPU
                    cells.append(f"{rate:,.0f} | | ")
                    continue
                peer = peers(backbone, precision)
                peer_rate = len(texts) / min(seconds(peer, texts, size) for size in PEER_BATCH_SIZES)
                cells.append(f"{rate:,.0f} | {peer_rate:,.0f} | {rate / peer_rate:.2f}")
            print(f"| {model}, {precision} | {' | '.join(cells)} |", flush=True)


def live(ours: Pipelines, peers: Peers, chats: Chats) -> None:
    print("\n| int8 | Median live turn, ms | Peer on one message | add_many's gain | Largest score gap |")
    for model, backbone in PEERS.items():
        classify, peer = ours(model, "int8"), peers(backbone, "int8")
        streams = [classify.stream() for _ in chats[:30]]
        own = [seconds(s.add, t.speaker, t.text) for s, chat in zip(streams, chats, strict=False) for t in chat.turns]
        theirs = [seconds(peer, [text], 1) for text in texts_of(chats[:30])]
        latencies = " | ".join(f"{1000 * statistics.median(spent):.1f}" for spent in (own, theirs))
        print(f"| {model} | {latencies} | {together(classify, chats)} |", flush=True)
    turns = list(islice(chain.from_iterable(chat.turns for chat in chats), STATE_TURNS))
    for precision in PRECISIONS:
        stream, sizes = ours("default", precision).stream(), []
        for turn in turns:
            stream.add(turn.speaker, turn.text)
            sizes.append(stream.nbytes)
        print(f"A stream's largest state in {STATE_TURNS} turns, default in {precision}: {max(sizes) / 1e6:.1f} MB")


def together(classify: ConversationEmotionPipeline, chats: Chats) -> str:
    """`add_many` against single `add`s, on the first turns of `STREAMS` conversations."""
    long = [chat.turns for chat in chats if len(chat.turns) >= STREAM_TURNS][:STREAMS]
    scores: list[list[float]] = []

    def follow(add: Callable[[list[Any]], list[Any]]) -> None:
        streams, found = [classify.stream() for _ in long], []
        for turns in islice(zip(*long, strict=False), STREAM_TURNS):
            found += add([(stream, turn.speaker, turn.text) for stream, turn in zip(streams, turns, strict=True)])
        scores.append([score for answer in found for score in answer["scores"].values()])

    singly = seconds(follow, lambda triples: [stream.add(*turn) for stream, *turn in triples])
    gain = singly / seconds(follow, classify.add_many)
    return f"{gain:.2f} | {max(abs(one - other) for one, other in zip(*scores, strict=True)):.4f}"


def texts_of(chats: Chats) -> list[str]:
    return [turn.text for chat in chats for turn in chat.turns]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, metavar="CORPORA")
    parser.add_argument("--exports", type=Path, help="keeps the peers' ONNX files for another run")
    parser.add_argument("--parts", nargs="+", default=["processes", "throughput", "live"])
    arguments = parser.parse_args()
    print(describe_machine())
    meld_file = arguments.corpora / "meld/test_sent_emo.csv"
    meld, maia = read_chats(meld_file).conversations, read_maia(arguments.corpora / "maia", "test")
    if "processes" in arguments.parts:
        processes(meld_file)
    with TemporaryDirectory() as folder:
        ours = cache(lambda model, precision: emotion_pipeline(model, precision=precision, device="cpu"))
        peers = cache(partial(Peer, folder=arguments.exports or Path(folder)))
        if "throughput" in arguments.parts:
            throughput(ours, peers, {"MELD": meld[::3], "MAIA": maia[::6]})
        if "live" in arguments.parts:
            live(ours, peers, meld)


if __name__ == "__main__":
    main()
