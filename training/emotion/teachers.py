"""Training on a teacher model's probabilities, beside the labels and where there are none."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import torch
from datasets.utils import tqdm
from torch import Tensor
from torch.nn import functional
from transformers import TrainingArguments

from ...data.conversation import Conversation, as_label
from ...errors import InputError
from ...models.base.token_rows import IGNORED_LABEL, label_ids
from ...pipelines.pipeline_emotion import ConversationEmotionPipeline, batches
from ...pretrained.loading import emotion_pipeline
from ..features import TensorCache

TEACHER_WEIGHT = 0.5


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


def _kept_logits(
    classify: ConversationEmotionPipeline, conversations: Sequence[Conversation], folder: Path
) -> Iterator[Tensor]:
    cache = TensorCache(folder, classify.model)
    for batch in batches(conversations, lambda chat: len(chat.turns)):
        tokens = list(classify.preprocess(batch).values())
        logits = cache.result(tokens, classify.precision, lambda batch=batch: torch.cat(list(classify.logits(batch))))
        yield from logits.split([len(chat.turns) for chat in batch])
