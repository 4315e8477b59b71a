"""Training on a teacher model's probabilities, beside the labels and where there are none."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from datasets.utils import tqdm
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import TrainingArguments

from ..conversation import Conversation, as_label
from ..errors import InputError
from ..modeling_base import step_mean, turn_loss
from ..pretrained.loading import emotion_pipeline
from ..token_rows import IGNORED_LABEL, label_ids
from .trainer import ConversationTrainer

TEACHER_WEIGHT = 0.5

Collate = Callable[[list[Any]], Any]


def taught_targets(
    teacher: str,
    weight: float | None,
    conversations: Sequence[Conversation],
    label2id: Mapping[str, int],
    settings: TrainingArguments,
) -> list[Tensor]:
    """Each conversation's (turns, labels) shares. The teacher has `weight` of a labelled turn, and all of any other."""
    classify = emotion_pipeline(teacher, device=settings.device, precision="bfloat16" if settings.bf16 else "float32")
    known = [as_label(label) for label in classify.labels]
    wanted = [as_label(label) for label in sorted(label2id, key=label2id.__getitem__)]
    if set(known) != set(wanted):
        raise InputError(
            f"the teacher's labels ({', '.join(classify.labels)}) are not the training data's ({', '.join(label2id)})"
        )
    columns = [known.index(label) for label in wanted]
    answers = tqdm(classify.logits(conversations), desc="Asking the teacher", total=len(conversations))
    targets = []
    for conversation, logits in zip(conversations, answers, strict=True):
        shares, gold = logits[:, columns].softmax(1), torch.tensor(label_ids(conversation, label2id))
        given = functional.one_hot(gold.clamp(min=0), len(columns)).to(shares)
        mixed = given.lerp(shares, TEACHER_WEIGHT if weight is None else weight)
        targets.append(torch.where(gold[:, None] == IGNORED_LABEL, shares, mixed))
    return targets


class DistillationTrainer(ConversationTrainer):
    """Training rows hold `targets` in place of `labels`. Validation rows are as usual."""

    def __init__(self, *, data_collator: Collate, **kwargs: Any) -> None:
        super().__init__(data_collator=partial(_collate, data_collator), compute_loss_func=_loss, **kwargs)


def _collate(collate: Collate, rows: list[Any]) -> Any:
    batch = collate(rows)
    if "targets" in rows[0]:
        targets = [torch.tensor(row["targets"]) for row in rows]
        batch["labels"] = pad_sequence(targets, batch_first=True, padding_value=IGNORED_LABEL)
    return batch


def _loss(outputs: Any, labels: Tensor, num_items_in_batch: Tensor | int | None = None) -> Tensor:
    if not labels.is_floating_point():
        return turn_loss(outputs.logits, labels, num_items_in_batch)
    spoken = labels[..., 0] != IGNORED_LABEL
    total = functional.cross_entropy(outputs.logits[spoken].float(), labels[spoken], reduction="sum")
    # Trainer has counted every share of every turn.
    return labels.shape[-1] * step_mean(total, (labels != IGNORED_LABEL).sum(), num_items_in_batch)
