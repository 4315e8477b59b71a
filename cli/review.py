"""`compm review`"""

import shlex
import sys
from argparse import Namespace
from collections import Counter
from pathlib import Path

from compm import InputError
from compm.analysis.corrections import check_count, pick_turns, write_review
from compm.data.atomic import replacing
from compm.data.tables.review_table import AT_RANDOM, FOR_DOUBT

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

    counts, sheet, model = Counter(picked.values()), shlex.quote(str(output)), shlex.quote(arguments.model or "default")
    print(
        f"Wrote {output} (turns picked {AT_RANDOM}: {counts[AT_RANDOM]:,}, {FOR_DOUBT}: {counts[FOR_DOUBT]:,})\n"
        "Choose the emotion in each yellow row, and then score the model or teach it:\n"
        f"  compm evaluate {sheet} --model {model}\n"
        f"  compm train --model {model} --train_file {sheet} --lora_rank 16 --output_dir runs/mine",
        file=sys.stderr,
    )
