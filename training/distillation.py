"""Training on a teacher model's probabilities, beside the labels and where there are none."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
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
from ..pipeline_emotion import batches
from ..pretrained.loading import emotion_pipeline
from ..token_rows import IGNORED_LABEL, label_ids
from .tensor_cache import TensorCache
from .trainer import ConversationTrainer

TEACHER_WEIGHT = 0.5

Collate = Callable[[list[Any]], Any]


def taught_targets(
    teacher: str,
    weight: float | None,
    conversations: Sequence[Conversation],
    label2id: Mapping[str, int],
    settings: TrainingArguments,
    cache: Path,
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
    golds = [torch.tensor(label_ids(conversation, label2id)) for conversation in conversations]
    targets = [functional.one_hot(gold.clamp(min=0), len(columns)).float() for gold in golds]
    weights = [torch.where(gold == IGNORED_LABEL, 1.0, TEACHER_WEIGHT if weight is None else weight) for gold in golds]
    asked = [index for index, turn_weights in enumerate(weights) if turn_weights.any()]
    answers = _kept_logits(classify, [conversations[index] for index in asked], cache)
    for index, logits in zip(asked, tqdm(answers, desc="Asking the teacher", total=len(asked)), strict=True):
        targets[index].lerp_(logits[:, columns].softmax(1), weights[index][:, None])
    return targets


def _kept_logits(classify: Any, conversations: Sequence[Conversation], folder: Path) -> Iterator[Tensor]:
    cache = TensorCache(folder, classify.model)
    for batch in batches(conversations, lambda chat: len(chat.turns)):
        tokens = list(classify.preprocess(batch).values())
        logits = cache.result(tokens, classify.precision, lambda batch=batch: torch.cat(list(classify.logits(batch))))
        yield from logits.split([len(chat.turns) for chat in batch])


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
