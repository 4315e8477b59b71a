"""The part of `speed.py` that trains every weight of both encoders."""

import random
from collections.abc import Sequence
from tempfile import TemporaryDirectory
from typing import Any

import torch
from machine import seconds
from plain_loop import plain_turn_logits
from speed_sides import ONE_PASS, PER_TURN, PLAIN, Sides
from transformers import PrinterCallback, TrainingArguments

from compm import Conversation, Turn
from compm.training.trainer import ConversationTrainer

# Samples of the file: the plain loop takes hours over all of it.
PLAIN_TURNS, OUR_CONVERSATIONS = 60, 64
CONVERSATIONS_PER_STEP = 4


def report_training(sides: Sides, conversations: Sequence[Conversation]) -> None:
    sample = random.Random(0).sample(conversations, min(OUR_CONVERSATIONS, len(conversations)))
    labels = sorted({turn.label for conversation in sample for turn in conversation.turns if turn.label})
    rates = {
        PLAIN: _plain_rate(sides, sample, labels, fused=False),
        f"{PLAIN}, fused optimiser": _plain_rate(sides, sample, labels, fused=True),
        ONE_PASS: _our_rate(sides, sample, labels, bf16=False),
        f"{ONE_PASS}, bfloat16": _our_rate(sides, sample, labels, bf16=True),
    }
    print("\n| Training | Turns a second | Against the plain loop |\n|---|---|---|")
    for name, rate in rates.items():
        print(f"| {name} | {rate:.2f} | {rate / rates[PLAIN]:.1f} |")


def _plain_rate(sides: Sides, conversations: Sequence[Conversation], labels: list[str], fused: bool) -> float:
    """The paper's program: a step per turn, with clipping and torch's default AdamW."""
    model, processor = sides.untrained(PER_TURN, labels, memory="trained")
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=1e-6, fused=fused or None)

    def step(turns: Sequence[Turn]) -> None:
        gold = torch.tensor(labels.index(str(turns[-1].label)), device=sides.device)
        torch.nn.functional.cross_entropy(plain_turn_logits(model, processor, turns), gold).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 10)
        optimizer.step()
        optimizer.zero_grad()

    examples = [c.turns[: end + 1] for c in conversations for end, turn in enumerate(c.turns) if turn.label]
    step(max(examples, key=len))  # allocates the optimiser's state
    sample = random.Random(0).sample(examples, min(PLAIN_TURNS, len(examples)))
    return len(sample) / sum(seconds(step, example) for example in sample)


def _our_rate(sides: Sides, conversations: Sequence[Conversation], labels: list[str], bf16: bool) -> float:
    """One epoch of the package's trainer, from the text on."""
    model, processor = sides.untrained(ONE_PASS, labels, memory="trained")
    with TemporaryDirectory() as folder:
        settings = TrainingArguments(
            folder,
            per_device_train_batch_size=CONVERSATIONS_PER_STEP,
            num_train_epochs=1,
            learning_rate=1e-6,
            bf16=bf16,
            use_cpu=sides.device.type == "cpu",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            remove_unused_columns=False,
        )
        rows: Any = list(conversations)
        trainer = ConversationTrainer(
            model, settings, lambda batch: processor(batch, label2id=model.config.label2id), train_dataset=rows
        )
        trainer.remove_callback(PrinterCallback)
        return sum(len(conversation.turns) for conversation in conversations) / seconds(trainer.train)
