"""Times GSN's batched graph against a loop over nodes, forward and backward, at the paper's sizes.

python benchmarks/graph.py IRC_FOLDER
"""

import argparse
import statistics
import time
from collections.abc import Callable
from dataclasses import replace

import torch
from machine import describe_machine
from plain_graph import plain_flow
from torch import Tensor

from compm import GSNConfig, GSNModel, GSNProcessor
from compm.data.reading import read_chats
from compm.training.families.vocabulary import train_tokenizer

BATCH, TURNS, REPEATS = 64, 9, 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    chats = read_chats(parser.parse_args().folder, linked=True).conversations
    chats = [replace(chat, turns=chat.turns[:TURNS]) for chat in chats if len(chat.turns) >= TURNS][:BATCH]
    torch.manual_seed(0)
    model = GSNModel(GSNConfig())
    flow = model.turn_encoder
    assert flow is not None
    inputs = GSNProcessor.from_backbones(model.config, train_tokenizer(chats, 1000, lowercase=True))(chats)
    with torch.no_grad():
        start = model(**inputs).hidden_states[0]
    start.requires_grad_()

    def batched() -> Tensor:
        return flow(start.flatten(0, 1), inputs["speaker_ids"] >= 0, inputs["reply_edges"], inputs["speaker_edges"])[-1]

    def looped() -> Tensor:
        return torch.cat(
            [plain_flow(model, rows.unbind(), chat.turns) for rows, chat in zip(start, chats, strict=True)]
        )

    edges = inputs["reply_edges"].shape[1] + inputs["speaker_edges"].shape[1]
    print(f"{describe_machine()}; {len(chats)} conversations of {TURNS} turns, {edges} edges")
    with torch.no_grad():
        print(f"largest difference: {(batched() - looped()).abs().max():.1e}")
    for title, backward in (("forward", False), ("forward and backward", True)):
        loop, batch = seconds(looped, backward, repeats=1), seconds(batched, backward, REPEATS)
        print(f"{title}: loop {loop:.2f} s, batched {batch:.2f} s, {loop / batch:.1f} times")


def seconds(encode: Callable[[], Tensor], backward: bool, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        with torch.set_grad_enabled(backward):
            states = encode()
        if backward:
            states.sum().backward()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


if __name__ == "__main__":
    main()
