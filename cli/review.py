"""`compm review`"""

import shlex
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from compm import InputError
from compm.analysis.corrections import check_count, pick_turns, write_review
from compm.data.atomic import replacing
from compm.data.tables.review_table import AT_RANDOM, FOR_DOUBT
from compm.data.tables.table import ChatTable
from compm.pretrained.bundle import DEFAULT_MODEL, MULTILINGUAL
from compm.pretrained.by_language import ENGLISH, language_of

from .inputs import checked_output
from .predictions import Predictions


def run(arguments: Namespace) -> None:
    output = checked_output(Path(arguments.output), arguments.file, (".xlsx",))
    if output.exists():
        raise InputError(f"{output} is there already and may hold your labels; name another file for --output")
    check_count(arguments.count)
    results = Predictions(arguments).results()
    picked = pick_turns(results, arguments.count, arguments.seed)
    with replacing(output) as temporary:
        write_review(results, picked, temporary)

    counts, sheet = Counter(picked.values()), shlex.quote(str(output))
    model = shlex.quote(arguments.model or _bundled_model(results.chats, picked))
    model += f" --revision {shlex.quote(arguments.revision)}" if arguments.revision else ""
    print(
        f"Wrote {output} (turns picked {AT_RANDOM}: {counts[AT_RANDOM]:,}, {FOR_DOUBT}: {counts[FOR_DOUBT]:,})\n"
        "Choose the emotion in each yellow row, and then score the model or teach it:\n"
        f"  compm evaluate {sheet} --model {model}\n"
        f"  compm train --model {model} --train_file {sheet} --lora_rank 16 --output_dir runs/mine",
        file=sys.stderr,
    )


def _bundled_model(chats: ChatTable, picked: Collection[int]) -> str:
    """The one for the language of most of the sheet's conversations."""
    shown = zip(chats.conversations, chats.rows_of, strict=True)
    is_english = [language_of(chat) == ENGLISH for chat, rows in shown if any(row in picked for row in rows)]
    return DEFAULT_MODEL if 2 * sum(is_english) >= len(is_english) else MULTILINGUAL
