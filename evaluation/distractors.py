"""Wrong replies to set beside a true one."""

import random
from collections.abc import Iterable

from ..data.exchanges import Exchange, model_text


class Distractors:
    """Draws from the replies of a whole split."""

    def __init__(self, exchanges: Iterable[Exchange]) -> None:
        self.replies = list({_key(exchange.reply): exchange.reply for exchange in exchanges}.values())

    def candidates(self, exchange: Exchange, count: int, draw: random.Random) -> list[str]:
        """The true reply, then up to `count` others: the last that its corpus stores, or else sampled ones."""
        true = _key(exchange.reply)
        others = exchange.distractors[::-1] or draw.sample(self.replies, min(count + 1, len(self.replies)))
        return [exchange.reply, *[text for text in others if _key(text) != true][:count]]


def _key(text: str) -> str:
    return " ".join(model_text(text, lowercase=True).split())
