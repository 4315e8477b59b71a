"""GSN's equations, a node and an edge at a time: what the batched encoder is tested and timed against."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from compm import Turn


def plain_flow(model: Any, states: Sequence[Tensor], turns: Sequence[Turn]) -> Tensor:
    """One conversation's final states. Every turn but the first has a `reply_to`."""
    config, cells = model.config, model.turn_encoder.cells
    earlier = {
        "reply": [[] if turn.reply_to is None else [turn.reply_to] for turn in turns],
        "speaker": [
            [j for j in range(i) if turns[j].speaker == turn.speaker][-config.speaker_window :]
            for i, turn in enumerate(turns)
        ],
    }
    nodes = range(len(turns))
    later = {kind: [[j for j in nodes if i in links[j]] for i in nodes] for kind, links in earlier.items()}
    kinds = ("reply", "speaker") if config.speaker_flow else ("reply",)
    for direction, senders in (("backward", later), ("forward", earlier))[0 if config.backward_flow else 1 :]:
        for _ in range(config.graph_iterations):
            updated = list(states)
            for i in nodes:
                for kind in (kind for kind in kinds if senders[kind][i]):
                    change: Any = sum(cells[f"{direction}_{kind}"](states[i], states[j]) for j in senders[kind][i])
                    size = change.detach().norm()
                    updated[i] = updated[i] + (config.alpha + size) / (1 + size) * change
            states = updated
    return torch.stack(list(states))
