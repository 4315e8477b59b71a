"""Keeps a trained model from unlearning the emotions that a file of corrections lacks."""

from collections import Counter
from pathlib import Path

from ...data.reading import read_chats
from ..arguments import ModelArguments
from ..sources import MAX_WEIGHT, Source
from ..splits import Part, Splits

# A label with fewer training turns than this is in danger.
FEW_TURNS = 20
# The least share of the training turns that the rehearsed ones amount to.
LEAST_SHARE = 0.5

_CHATS = Path(__file__).with_name("rehearsal.jsonl")


def rehearsal(splits: Splits, model: ModelArguments) -> list[Part]:
    """Chats with every emotion, for the starting model itself to label. None if the data has enough of each label."""
    counts = Counter(turn.label for conversation in splits.train for turn in conversation.turns)
    if min(counts[label] for label in splits.labels) >= FEW_TURNS:
        return []
    chats = read_chats(_CHATS).conversations
    weight = round(LEAST_SHARE * counts.total() / sum(len(chat.turns) for chat in chats))
    source = Source(str(_CHATS), min(max(weight, 1), MAX_WEIGHT), teacher=(model.model,), typed_share=0)
    return [Part("the package's model-written chats, labelled by the starting model", source, chats)]
