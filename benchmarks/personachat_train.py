"""Joins three public parts of PersonaChat into one file in ParlAI's layout: the bundled reply model's training data.

Usage: python benchmarks/personachat_train.py FOLDER OUTPUT
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

# A persona's sentences, and each message with its reply.
Dialogue = tuple[list[str], list[list[str]]]


def xpersona(path: Path) -> Iterator[Dialogue]:
    for record in json.loads(path.read_text(encoding="utf-8")):
        yield record["persona"], record["dialogue"]


def by_reply(path: Path) -> list[Dialogue]:
    """ORIG's layout has a row per reply, and a history of one turn opens a dialogue."""
    dialogues: list[Dialogue] = []
    for persona, history, reply, _ in json.loads(path.read_text(encoding="utf-8")):
        if len(history) == 1:
            dialogues.append((persona, []))
        dialogues[-1][1].append([history[-1], reply])
    return dialogues


def main(folder: Path, output: Path) -> None:
    lines = (folder / "train_sample.txt").read_text(encoding="utf-8").splitlines()
    for persona, pairs in [*xpersona(folder / "xpersona_en.json"), *by_reply(folder / "personachat_test_orig.json")]:
        own = [f"your persona: {sentence}" for sentence in persona] + ["\t".join(pair) for pair in pairs]
        lines += [f"{number} {line}" for number, line in enumerate(own, start=1)]
    output.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
