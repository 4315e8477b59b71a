"""The target of each training turn: its label, mixed with what teacher models make of it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from datasets.utils import tqdm
from torch import Tensor

from ...data.conversation import Conversation, as_label
from ...errors import InputError, errors_naming
from ...pipelines.pipeline_emotion import ConversationEmotionPipeline, batches
from ...pretrained.loading import emotion_pipeline
from ..arguments import Arguments
from ..features import TensorCache
from ..sources import odds_by_class
from ..splits import Part

TEACHER_WEIGHT = 0.5


def with_targets(part: Part, labels: Sequence[str], arguments: Arguments) -> Part:
    """The same part, with each turn's target as its graded label.

    The teachers' mean has their weight of a labelled turn and all of any other. The source's odds come last.
    """
    source, tuning, conversations = part.source, arguments.tuning, part.conversations
    teachers = (tuning.teacher or ()) if source.teacher is None else source.teacher
    with errors_naming(part.name):
        odds = odds_by_class(source.odds, labels)
    if not teachers and not source.odds:
        return part
    targets = [label_shares(conversation, labels) for conversation in conversations]
    if teachers:
        weight = next(w for w in (source.teacher_weight, tuning.teacher_weight, TEACHER_WEIGHT) if w is not None)
        weights = [torch.where(shares.any(1, keepdim=True), weight, 1.0) for shares in targets]
        asked = [index for index, turn_weights in enumerate(weights) if turn_weights.any()]
        questions = [conversations[index] for index in asked]
        answers = [_probabilities(name, questions, labels, arguments) for name in teachers if asked]
        for index, *opinions in zip(asked, *answers, strict=True):
            targets[index].lerp_(torch.stack(opinions).mean(0), weights[index])
    graded = [_graded(chat, labels, shares * odds) for chat, shares in zip(conversations, targets, strict=True)]
    return replace(part, conversations=graded)


def label_shares(conversation: Conversation, labels: Sequence[str]) -> Tensor:
    """(turns, labels). An unlabelled turn's row is zero."""
    turns = (turn.label_shares for turn in conversation.turns)
    return torch.tensor([[shares.get(label, 0.0) for label in labels] for shares in turns])


def _graded(conversation: Conversation, labels: Sequence[str], targets: Tensor) -> Conversation:
    rows = zip(conversation.turns, targets.tolist(), strict=True)
    turns = (turn.with_label(dict(zip(labels, shares, strict=True))) for turn, shares in rows)
    return replace(conversation, turns=tuple(turns))


def _probabilities(
    teacher: str, conversations: Sequence[Conversation], labels: Sequence[str], arguments: Arguments
) -> list[Tensor]:
    settings = arguments.training
    revision = arguments.model.revision if teacher == arguments.model.model else None
    precision = "bfloat16" if settings.bf16 else "float32"
    classify = emotion_pipeline(teacher, revision=revision, device=settings.device, precision=precision)
    known = [as_label(label) for label in classify.labels]
    if set(known) != set(labels):
        raise InputError(
            f"the teacher's labels ({', '.join(classify.labels)}) are not the training data's ({', '.join(labels)})"
        )
    columns = [known.index(label) for label in labels]
    answers = tqdm(
        _kept_logits(classify, conversations, arguments.feature_cache), "Asking a teacher", len(conversations)
    )
    return [logits[:, columns].softmax(1) for logits in answers]


def _kept_logits(
    classify: ConversationEmotionPipeline, conversations: Sequence[Conversation], folder: Path
) -> Iterator[Tensor]:
    cache = TensorCache(folder, classify.model)
    for batch in batches(conversations, lambda chat: len(chat.turns)):
        tokens = list(classify.preprocess(batch).values())
        logits = cache.result(tokens, classify.precision, lambda batch=batch: torch.cat(list(classify.logits(batch))))
        yield from logits.split([len(chat.turns) for chat in batch])
