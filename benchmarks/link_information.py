"""Measures what the reply links and speakers add to the order of the turns, in telling which words a reply repeats.

python benchmarks/link_information.py FILE --model RUN

A reply's tokens are drawn from the file's own counts or from one of its context's turns, whose weight depends on its
place. The weights are fitted on FILE itself, so this is a diagnosis and not a score. RUN is a GSN, for its processor.
"""

import argparse
from typing import Any

import torch
from torch import Tensor
from transformers import AutoProcessor

import compm  # noqa: F401  # registers the processor
from compm.data.exchanges import exchanges_in
from compm.data.reading import read_chats
from compm.models.base.modeling_base import pad_by_mask
from compm.models.gsn.thread_places import thread_places


def fitted_perplexity(shares: Tensor, background: Tensor, heard: Tensor, places: list[Tensor]) -> float:
    """`shares`, `heard` and each of `places` are (tokens, turns)."""
    tables = [torch.zeros(int(own.max()) + 1, requires_grad=True) for own in places]
    optimizer = torch.optim.LBFGS(tables, max_iter=60, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        weights = torch.stack([table[own] for table, own in zip(tables, places, strict=True)]).sum(0).exp() * heard
        value = -((background + (weights * shares).sum(1)) / (1 + weights.sum(1))).log().mean()
        value.backward()
        return value

    optimizer.step(loss)
    return loss().exp().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--model", required=True)
    arguments = parser.parse_args()
    processor: Any = AutoProcessor.from_pretrained(arguments.model, trust_remote_code=False)
    exchanges = [e for chat in read_chats(arguments.file, linked=True).conversations for e in exchanges_in(chat)]
    batch = processor.collate([processor.encode_replies(exchanges, [[e.reply] for e in exchanges])])
    is_turn, (earlier, later) = batch["speaker_ids"] >= 0, batch["reply_edges"]
    print(f"links to the turn just before: {(later - earlier == 1).float().mean():.0%}")

    owners = (batch["labels"] >= 0).nonzero()[:, 0]
    tokens, rows = batch["labels"][batch["labels"] >= 0], pad_by_mask(batch["turn_rows"], is_turn)[owners]
    shares = (batch["input_ids"][rows] == tokens[:, None, None]).sum(2) / batch["attention_mask"].sum(1)[rows]
    background, heard = tokens.bincount()[tokens] / len(tokens), is_turn[owners]
    after = torch.arange(int(is_turn.sum())) - batch["answered"][is_turn.nonzero()[:, 0]]
    in_graphs = thread_places(batch["speaker_ids"], batch["reply_edges"], batch["answered"], by_speaker=True)
    in_time, in_thread, is_answered = (
        pad_by_mask(own, is_turn)[owners] for own in (after - after.min(), in_graphs, after == 0)
    )
    for title, read, places in (
        ("the answered turn alone", is_answered, [in_time]),
        ("all turns, by their place in time", heard, [in_time]),
        ("and by their place in the graphs", heard, [in_time, in_thread]),
    ):
        print(f"{title}: perplexity {fitted_perplexity(shares, background, read, places):.1f}")


if __name__ == "__main__":
    main()
