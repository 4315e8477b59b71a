"""Writes, as JSON Lines, the labelled training conversations that repeat neither each other nor held-out ones."""

import argparse
import re
from collections import Counter
from pathlib import Path

from chat_file import write_chats

from compm import Conversation
from compm.data.reading import read_chats

# Shorter turns, such as "Thank you very much.", recur in unrelated conversations.
LONG_TURN = 40


def letters(conversation: Conversation) -> tuple[str, ...]:
    """Copies of a corpus differ in case, spaces and punctuation."""
    return tuple(re.sub(r"\W", "", turn.text.lower()) for turn in conversation.turns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("held_out")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    held_out = set(map(letters, read_chats(arguments.held_out).conversations))
    held_out_turns = {turn for turns in held_out for turn in turns if len(turn) >= LONG_TURN}

    kept: dict[tuple[str, ...], Conversation] = {}
    counts: Counter[str] = Counter()
    for conversation in read_chats(arguments.train, labelled=True).conversations:
        key = letters(conversation)
        if any(turn.label is None for turn in conversation.turns):
            counts["unlabelled"] += 1
        elif key in held_out or not held_out_turns.isdisjoint(key):
            counts["sharing a long turn with a held-out one"] += 1
        elif kept.setdefault(key, conversation) is not conversation:
            counts["repeated"] += 1
    write_chats(arguments.output, kept.values(), "speaker", "text", "label")
    print(f"kept {len(kept)} conversations of {sum(map(len, kept))} turns; left out {dict(counts)}")


if __name__ == "__main__":
    main()
