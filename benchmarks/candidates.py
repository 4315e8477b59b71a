"""Times the bundled reply model's ranking of 20 candidates, on a shared context and as separate sequences.

python benchmarks/candidates.py PERSONACHAT_FILE
"""

import argparse
import random
import time

import torch
from machine import describe_machine

from compm import TransferTransfoProcessor, response_pipeline
from compm.data.exchanges import exchanges_in
from compm.data.reading import read_chats
from compm.evaluation.distractors import Distractors

CANDIDATES = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--replies", type=int, default=16)
    arguments = parser.parse_args()
    everything = [e for chat in read_chats(arguments.file, linked=True).conversations for e in exchanges_in(chat)]
    draw, pool = random.Random(0), Distractors(everything)
    exchanges = draw.sample(everything, arguments.replies)
    candidates = [pool.candidates(exchange, CANDIDATES - 1, draw) for exchange in exchanges]
    respond = response_pipeline()
    assert isinstance(respond.processor, TransferTransfoProcessor)
    list(respond.measure(exchanges[:1], candidates[:1], likelihoods=0))  # warms up

    print(f"{describe_machine()}; {len(exchanges)} replies, one a call")
    seconds, scores = [], []
    for title, row_length in (("shared context", respond.processor.max_row_length), ("separate sequences", 0)):
        respond.processor.max_row_length = row_length
        began = time.perf_counter()
        measured = [next(respond.measure([e], [c], likelihoods=0)) for e, c in zip(exchanges, candidates, strict=True)]
        seconds.append((time.perf_counter() - began) / len(exchanges))
        scores.append(
            torch.tensor([part.choice_logits.tolist() for part in measured if part.choice_logits is not None])
        )
        print(f"{title}: {seconds[-1]:.2f} s a reply")
    print(
        f"{seconds[1] / seconds[0]:.1f} times; largest difference in a score: {(scores[0] - scores[1]).abs().max():.1e}"
    )


if __name__ == "__main__":
    main()
