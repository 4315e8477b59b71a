"""Checks CoMPM on pretrained backbones against the plain loops, and that no later turn reaches a turn's scores.

python benchmarks/real_backbones.py FILE BACKBONE...

It reads the first 14 turns of FILE's longest conversation, and prints the largest differences between logits.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from plain_loop import plain_logits, plain_one_pass
from torch import Tensor
from transformers import AutoModel

from compm import CoMPMForTurnClassification, Turn
from compm.data.conversation import Conversation
from compm.data.reading import read_chats
from compm.models.encoders.backbones import backbone_kind

TURNS = 14


def offline(model: Any, turns: Sequence[Turn]) -> Tensor:
    return model(**model.own_processor()([Conversation(tuple(turns))])).logits[0]


def live(model: Any, turns: Sequence[Turn]) -> Tensor:
    state = model.start_stream(model.own_processor(), torch.float32)
    return torch.cat([state.score([state], [turn]) for turn in turns])


def plain(model: Any, turns: Sequence[Turn]) -> Tensor:
    processor, own = model.own_processor(), model.compm.context_encoder
    if model.config.context_mode == "per_turn":
        return plain_logits(model, processor, turns)
    original = AutoModel.from_pretrained(own.name_or_path, dtype=torch.float32, attn_implementation="eager")
    return model.classifier(plain_one_pass(original, processor.tokenizer, turns))


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("backbones", nargs="+")
    arguments = parser.parse_args()
    turns = max((chat.turns for chat in read_chats(arguments.file).conversations), key=len)[:TURNS]
    half = len(turns) // 2
    other_end = [*turns[:half], *(replace(turn, text="Get out of my house!") for turn in turns[half:])]
    for backbone in arguments.backbones:
        for mode in ("per_turn", "one_pass"):
            torch.manual_seed(0)
            model = CoMPMForTurnClassification.from_backbones(
                backbone, labels=list("abc"), context_mode=mode, memory="none", spell_emoji=False
            )
            logits = offline(model, turns)
            changed = offline(model, other_end) - logits
            differences = {
                "the plain loop": plain(model, turns) - logits,
                "live": live(model, turns) - logits,
                "before a change": changed[:half],
                "after it": changed[half:],
            }
            print(backbone, mode, *(f"{title} {own.abs().max():.0e};" for title, own in differences.items()))
            if not backbone_kind(model.config.context_config).turn_causal:
                break


if __name__ == "__main__":
    main()
