"""Prediction speed of both context modes against the plain per-turn loop: CPU, float32, tokenising included."""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from machine import describe_machine, peak_gigabytes
from plain_loop import plain_logits

from compm import CoMPMForTurnClassification, CoMPMProcessor, Conversation, ConversationEmotionPipeline
from compm.data.reading import read_chats


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="conversations, such as MELD's test_sent_emo.csv")
    parser.add_argument("--backbone", default="FacebookAI/roberta-base")
    parser.add_argument("--every", type=int, default=1, help="use every Nth conversation")
    parser.add_argument("--only", choices=("per_turn", "one_pass"), help="run one mode alone, for its own peak memory")
    arguments = parser.parse_args()
    conversations = read_chats(arguments.file).conversations[:: arguments.every]

    @cache
    def pipeline(mode: str) -> Any:
        # Time does not depend on the weights' values, so the head and the GRU stay untrained.
        model = CoMPMForTurnClassification.from_backbones(arguments.backbone, labels="abcdefg", context_mode=mode)
        return ConversationEmotionPipeline(model, processor=CoMPMProcessor.from_backbones(model.config), device="cpu")

    @torch.no_grad()
    def plain(batch: Sequence[Conversation]) -> None:
        for conversation in batch:
            plain_logits(pipeline("per_turn").model, pipeline("per_turn").processor, conversation.turns)

    sides: dict[str, Callable[[Sequence[Conversation]], Any]] = {
        "plain loop": plain,
        "per_turn": lambda batch: pipeline("per_turn")(batch),
        "one_pass": lambda batch: pipeline("one_pass")(batch),
    }
    seconds: dict[str, float] = {}
    for name, run in sides.items():
        if arguments.only not in (None, name):
            continue
        if name == "one_pass":
            pipeline.cache_clear()  # drops the other model
        run(conversations[:2])
        start = time.perf_counter()
        run(conversations)
        seconds[name] = time.perf_counter() - start

    turns = sum(len(conversation.turns) for conversation in conversations)
    print(f"{describe_machine()}\n{arguments.backbone}: {len(conversations)} conversations, {turns} turns")
    for name, spent in seconds.items():
        ratio = "" if arguments.only else f"{seconds['plain loop'] / spent:8.2f} times the plain loop"
        print(f"{name:<12}{turns / spent:8.1f} turns/s{ratio}")
    print(f"peak memory {peak_gigabytes():.2f} GB")


if __name__ == "__main__":
    main()
