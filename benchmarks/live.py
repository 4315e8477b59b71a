"""The cost and the memory of a live turn as a conversation grows."""

import argparse
import random
import statistics
import time

from machine import describe_machine, peak_gigabytes

from compm import emotion_pipeline
from compm.data.reading import read_chats
from compm.pipelines.pipeline_emotion import PRECISIONS

CENTRES = (20, 100, 250, 500)
REACH = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="where the messages come from, such as MELD's test_sent_emo.csv")
    parser.add_argument("--model")
    parser.add_argument("--precision", choices=PRECISIONS, default="float32")
    parser.add_argument("--streams", type=int, default=3)
    arguments = parser.parse_args()
    texts = [turn.text for chat in read_chats(arguments.file).conversations for turn in chat.turns]
    classify = emotion_pipeline(arguments.model, device="cpu", precision=arguments.precision)

    seconds: list[list[float]] = []
    held: list[list[int]] = []
    for seed in range(arguments.streams):
        messages = random.Random(seed).choices(texts, k=max(CENTRES) + REACH + 1)
        for centre in CENTRES:  # the same messages at each point, so that only the history differs
            messages[centre - REACH : centre + REACH + 1] = messages[-2 * REACH - 1 :]
        stream = classify.stream()
        seconds.append([])
        held.append([])
        for index, text in enumerate(messages):
            start = time.perf_counter()
            stream.add("AB"[index % 2], text)
            seconds[-1].append(time.perf_counter() - start)
            held[-1].append(stream.nbytes)

    print(f"{describe_machine()}\n{arguments.streams} streams, two speakers, {arguments.precision}")
    medians = [statistics.median(t for run in seconds for t in run[c - REACH : c + REACH + 1]) for c in CENTRES]
    for centre, median in zip(CENTRES, medians, strict=True):
        most = max(size for run in held for size in run[: centre + 1]) / 1e6
        print(
            f"near turn {centre:<4}{1000 * median:6.0f} ms{median / medians[0]:6.2f} times; state up to {most:.1f} MB"
        )
    every = [spent for run in seconds for spent in run[1:]]
    print(f"mean {1000 * statistics.mean(every):.0f} ms, slowest {1000 * max(every):.0f} ms (a new window)")
    print(f"peak memory {peak_gigabytes():.2f} GB")


if __name__ == "__main__":
    main()
