"""Measures how much a GSN with the paper's decoder misses by not repeating its context's words.

python benchmarks/context_words.py FILE --model RUN

The model's probabilities are mixed with the token counts of some earlier turns. The weights are fitted on FILE itself,
so this is a diagnosis for validation data, not a score.
"""

import argparse
import math
import random
from collections import Counter
from typing import Any

import torch
from torch import Tensor

from compm import response_pipeline
from compm.data.exchanges import Exchange, exchanges_in
from compm.data.reading import read_chats

BATCH_SIZE = 64


@torch.no_grad()
def token_probabilities(respond: Any, exchanges: list[Exchange], replies: list[str]) -> tuple[Tensor, list[Any]]:
    """Of every token of the replies, and the processor's rows."""
    logits: list[Tensor] = []
    hook = respond.model.reply_decoder.register_forward_hook(lambda module, inputs, output: logits.append(output))
    rows = [respond.processor.encode_replies([e], [[reply]]) for e, reply in zip(exchanges, replies, strict=True)]
    probabilities = []
    for start in range(0, len(rows), BATCH_SIZE):
        batch = respond.processor.collate(rows[start : start + BATCH_SIZE])
        respond.model(**batch)
        labels = batch["labels"]
        probabilities.append(logits.pop().softmax(1).gather(1, labels[labels >= 0][:, None])[:, 0])
    hook.remove()
    return torch.cat(probabilities), rows


def word_shares(row: dict[str, Any], answered: bool) -> list[float]:
    """Each reply token's share of the answered turn, or of the context's other turns; NaN if there are none."""
    graph = row["graphs"][0]
    turns = [turn for node, turn in enumerate(graph["turn_rows"]) if (node == graph["answered"][0]) == answered]
    counts = Counter(token for turn in turns for token in row["input_ids"][turn][1:])
    return [counts[token] / counts.total() if counts else math.nan for token in row["labels"][0]]


def mixed_perplexity(sources: list[Tensor]) -> float:
    """At the best weights, found by expectation-maximisation."""
    probabilities, weights = torch.stack(sources, 1), torch.full((len(sources),), 1 / len(sources))
    for _ in range(100):
        parts = probabilities * weights
        weights = (parts / parts.sum(1, keepdim=True)).mean(0)
    return math.exp(-(probabilities @ weights).log().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--model", required=True)
    arguments = parser.parse_args()
    exchanges = [e for chat in read_chats(arguments.file, linked=True).conversations for e in exchanges_in(chat)]
    respond, replies = response_pipeline(arguments.model, device="cpu"), [exchange.reply for exchange in exchanges]
    if not hasattr(respond.model, "reply_decoder"):
        parser.error("the model must be a GSN with the paper's GRU decoder")
    own, rows = token_probabilities(respond, exchanges, replies)
    stranger, _ = token_probabilities(respond, random.Random(0).sample(exchanges, len(exchanges)), replies)
    answered, others = (torch.tensor([p for row in rows for p in word_shares(row, which)]) for which in (True, False))
    answered, others = (torch.where(shares.isnan(), own, shares) for shares in (answered, others))
    for title, sources in (
        ("given another reply's context", [stranger]),
        ("the model", [own]),
        ("mixed with the answered turn's words", [own, answered]),
        ("mixed with the other turns' words too", [own, answered, others]),
    ):
        print(f"{title}: perplexity {mixed_perplexity(sources):.1f}")


if __name__ == "__main__":
    main()
