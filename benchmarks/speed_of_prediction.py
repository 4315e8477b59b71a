"""The part of `speed.py` that labels a file."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import Any

import torch
import transformers
from machine import seconds
from speed_sides import LABELS, ONE_PASS, PLAIN, Sides
from torch import nn

from compm import Conversation
from compm.evaluation.scores import LabelledTurns
from compm.models.encoders import cpu_kernels

# The sides take turns on parts of the file, so that a slow spell of the machine falls on all of them.
ROUNDS = 4
BATCH_SIZES = (1, 4, 8, 16, 32, 64)

Run = Callable[[Sequence[Conversation]], Any]


def report_prediction(sides: Sides, conversations: Sequence[Conversation]) -> None:
    def plain(batch: Sequence[Conversation]) -> None:
        for conversation in batch:
            for end in range(len(conversation.turns)):
                sides.plain_turn(conversation.turns[: end + 1])

    answers: dict[str, list[Any]] = {name: [] for name in sides.ours()}
    runs: dict[str, Run] = {PLAIN: plain, **_text_classification(sides, conversations[::20])}
    runs |= {name: lambda batch, name=name: answers[name].extend(sides.pipeline(name)(batch)) for name in answers}
    for run in runs.values():
        run(conversations[:2])
    for warm_up in answers.values():
        warm_up.clear()

    spent = dict.fromkeys(runs, 0.0)
    rates: list[dict[str, float]] = []
    size = -(-len(conversations) // ROUNDS)
    one_pass = sides.pipeline(ONE_PASS)
    for start in range(0, len(conversations), size):
        for name, run in runs.items():
            if name == ONE_PASS:
                rates.append(_product_rates(one_pass.model.config.context_config, sides.device))
            spent[name] += seconds(run, conversations[start : start + size])

    turns = sum(len(conversation.turns) for conversation in conversations)
    print("\n| Prediction | Turns a second | Against the plain loop |\n|---|---|---|")
    for name, time in spent.items():
        print(f"| {name} | {turns / time:.1f} | {spent[PLAIN] / time:.1f} |")
    useful = _useful_operations(one_pass, conversations) / spent[ONE_PASS]
    print(f"\n{ONE_PASS} does {useful / 1e9:.0f} GFLOP/s of linear layers on real tokens, which is")
    for kernel in rates[0]:
        rate = median(measured[kernel] for measured in rates)
        print(f"  {useful / rate:.0%} of the {rate / 1e9:.0f} of a float32 product by {kernel}")
    print(f"Its processor takes {seconds(one_pass.processor, conversations) / spent[ONE_PASS]:.1%} of its time.")
    if sides.trained:
        _report_drift({name: got for name, got in answers.items() if ONE_PASS in name}, conversations, one_pass.labels)


def _text_classification(sides: Sides, sample: Sequence[Conversation]) -> dict[str, Run]:
    """transformers' own pipeline, which sees no context, at the batch size that is fastest on the sample."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        sides.backbone, num_labels=len(LABELS), dtype=torch.float32, use_safetensors=True
    )
    classify: Any = transformers.pipeline("text-classification", model, tokenizer=sides.backbone, device=sides.device)

    def run(batch: Sequence[Conversation], size: int, by_length: bool) -> None:
        texts = [turn.text for conversation in batch for turn in conversation.turns]
        classify(sorted(texts, key=len) if by_length else texts, batch_size=size, top_k=None, truncation=True)

    run(sample[:1], 1, False)
    runs: dict[str, Run] = {}
    for by_length in (False, True):
        best = min(BATCH_SIZES, key=lambda size: seconds(run, sample, size, by_length))
        name = f"text-classification, {'sorted by length, ' * by_length}batches of {best}"
        runs[name] = partial(run, size=best, by_length=by_length)
    return runs


def _product_rates(config: Any, device: torch.device) -> dict[str, float]:
    """Operations a second in a feed-forward layer's product on 2,048 tokens, by each kernel that could run it."""
    rows = torch.randn(2048, config.hidden_size, device=device)
    weight = torch.randn(config.intermediate_size, config.hidden_size, device=device)
    kernels = {"torch's default kernel": nn.functional.linear}
    if device.type == "cpu":
        kernels["the package's kernel"] = cpu_kernels.linear
    operations = 2 * len(rows) * weight.numel()
    return {name: operations / median(seconds(run, rows, weight) for _ in range(21)) for name, run in kernels.items()}


def _useful_operations(classify: Any, conversations: Sequence[Conversation]) -> int:
    """Attention, padding, turns that a window repeats and last-layer work that nothing reads do not count."""

    def weights(*modules: nn.Module) -> int:
        return sum(part.weight.numel() for top in modules for part in top.modules() if isinstance(part, nn.Linear))

    inputs, parts = classify.processor(conversations), classify.model.compm
    last = parts.memory_encoder.encoder.layer[-1]
    memory_tokens, memory_rows = int(inputs["memory_attention_mask"].sum()), len(inputs["memory_input_ids"])
    unread = (memory_tokens - memory_rows) * weights(last.attention.output, last.intermediate, last.output)
    context = int(inputs["target_mask"].sum()) * weights(parts.context_encoder)
    return 2 * (context + memory_tokens * weights(parts.memory_encoder) - unread)


def _report_drift(answers: dict[str, list[Any]], conversations: Sequence[Conversation], labels: list[str]) -> None:
    scores = {
        name: [torch.tensor([list(turn["scores"].values()) for turn in turns]) for turns in predictions]
        for name, predictions in answers.items()
    }
    exact = torch.cat(scores[ONE_PASS])
    print("\n| Against float32 | Weighted F1 | Labels changed | Mean move | Largest move |\n|---|---|---|---|---|")
    for name, rows in scores.items():
        f1 = LabelledTurns(conversations, (row.log() for row in rows), labels).report("weighted_f1", 1)["weighted_f1"]
        changed = (torch.cat(rows).argmax(1) != exact.argmax(1)).float().mean()
        moves = (torch.cat(rows) - exact).abs().amax(1)
        print(f"| {name} | {100 * f1:.2f} | {changed:.1%} | {moves.mean():.3f} | {moves.max():.3f} |")
