"""Writes, as JSON Lines without labels, the conversations that share no passage with held-out ones.

Two corpora of one show cut its lines at different places, so whole turns cannot be compared.
"""

import argparse
import re
from pathlib import Path

from chat_file import write_chats

from compm import Conversation
from compm.data.reading import read_chats

PASSAGE_LETTERS = 25


def passages(conversation: Conversation) -> set[str]:
    """Every stretch of letters, across turns too. Copies of a line differ in case, spaces and punctuation."""
    letters = "".join(re.sub(r"[^a-z]", "", turn.text.lower()) for turn in conversation.turns)
    return {letters[start : start + PASSAGE_LETTERS] for start in range(max(1, len(letters) - PASSAGE_LETTERS + 1))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--held_out", nargs="+", required=True)
    parser.add_argument("--output", type=Path, required=True)
    arguments = parser.parse_args()
    candidates, held_out = (
        [conversation for file in files for conversation in read_chats(file).conversations]
        for files in (arguments.files, arguments.held_out)
    )
    seen = set().union(*map(passages, held_out))
    kept = [conversation for conversation in candidates if seen.isdisjoint(passages(conversation))]
    write_chats(arguments.output, kept, "speaker", "text")
    print(f"kept {len(kept)} of {len(candidates)} conversations, with {sum(len(c.turns) for c in kept)} turns")


if __name__ == "__main__":
    main()
