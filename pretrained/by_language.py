"""Labels each conversation with the bundled model for its language."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from torch import Tensor

from ..data.conversation import Conversation, encodable
from ..models.base.configuration_base import EMOTION
from ..models.base.modeling_base import TurnClassifier
from ..pipelines.pipeline_emotion import ConversationEmotionPipeline
from .bundle import DEFAULT_MODEL, MULTILINGUAL
from .loading import emotion_pipeline, model_labels

ENGLISH, NO_LANGUAGE = "en", "zxx"
SAMPLED_TURNS, SAMPLED_CHARACTERS = 20, 200
# Short and slangy English is often taken for something else, so another language must be far likelier.
MIN_LEAD = 20.0


class BundledByLanguage:
    """What the commands and the demo use where no model is named. A model is loaded when it is first needed.

    Args:
        announce: Is told, in a sentence, which models a call has chosen.
        kwargs: Arguments of `emotion_pipeline`.
    """

    conversation_task = EMOTION

    def __init__(self, announce: Callable[[str], Any], **kwargs: Any) -> None:
        self.announce, self.labels = announce, model_labels(DEFAULT_MODEL)
        self._pipeline: Callable[[str], ConversationEmotionPipeline] = cache(
            lambda name: emotion_pipeline(name, **kwargs)
        )
        self._commonest = DEFAULT_MODEL

    @property
    def model(self) -> TurnClassifier:
        """The one that labelled most conversations of the latest call."""
        return self._pipeline(self._commonest).model

    def logits(self, conversations: Sequence[Conversation]) -> Iterator[Tensor]:
        """As a pipeline's `logits`."""
        languages = list(map(language_of, conversations))
        names = list(map(_model_for, languages))
        counts = Counter(names)
        answers = {
            name: self._pipeline(name).logits(
                [chat for chat, own in zip(conversations, names, strict=True) if own == name]
            )
            for name in counts
        }
        if counts:
            self._commonest = counts.most_common()[0][0]
            self.announce(describe_choice(Counter(languages)))
        return (next(answers[name]) for name in names)


def language_of(conversation: Conversation) -> str:
    """The language's ISO code, from turns spread over the conversation. In doubt it is English."""
    import py3langid  # slow to import, and a named model never needs it

    turns = conversation.turns[:: -(-len(conversation.turns) // SAMPLED_TURNS) or 1]
    ranked = py3langid.rank(encodable("\n".join(turn.text[:SAMPLED_CHARACTERS] for turn in turns)))
    language, score = ranked[0]
    return language if language != NO_LANGUAGE and score - dict(ranked)[ENGLISH] > MIN_LEAD else ENGLISH


def _model_for(language: str) -> str:
    return DEFAULT_MODEL if language == ENGLISH else MULTILINGUAL


def describe_choice(languages: Counter[str]) -> str:
    """Says which models conversations in these languages get."""
    counts = Counter(map(_model_for, languages.elements()))
    others = Counter(language for language in languages.elements() if language != ENGLISH)
    named = {DEFAULT_MODEL: "English", MULTILINGUAL: ", ".join(language for language, _ in others.most_common(5))}
    chosen = (f"{name} ({named[name]}) for {count:,} of {counts.total():,}" for name, count in counts.most_common())
    return f"Chose the model by each conversation's language: {'; '.join(chosen)}"
