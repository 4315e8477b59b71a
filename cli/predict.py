"""`compm predict`"""

import io
import os
import sys
from argparse import Namespace
from pathlib import Path

from compm import InputError
from compm.data.atomic import replacing
from compm.data.results import Results
from compm.data.writing import WRITERS, check_fits_workbook, write_csv

from .html_report import write_report
from .inputs import load_pipeline, logits_with_progress, read_input
from .terminal import print_transcripts


def run(arguments: Namespace) -> None:
    output = None if arguments.output is None else _checked_output(Path(arguments.output), arguments.file)
    chats = read_input(arguments, labelled=False)
    classify = load_pipeline(arguments)
    if output is not None and output.suffix.lower() == ".xlsx":
        check_fits_workbook(chats.table, len(classify.labels))
    results = Results(chats, classify.labels, logits_with_progress(classify, chats.conversations))

    if output is not None:
        with replacing(output) as temporary:
            if output.suffix.lower() == ".html":
                write_report(results, temporary, title=Path(arguments.file or arguments.dataset_name).name)
            else:
                WRITERS[output.suffix.lower()](results, temporary)
        counts = f"rows: {len(chats.table.rows):,}, conversations: {len(chats.conversations):,}"
        print(f"Wrote {output} ({counts})", file=sys.stderr)
    elif sys.stdout.isatty():
        print_transcripts(results)
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")
        write_csv(results, sys.stdout)
        sys.stdout.flush()


def _checked_output(output: Path, source: str | None) -> Path:
    """Finds out before the slow part that the result could not be written."""
    if output.suffix.lower() not in (*WRITERS, ".html"):
        raise InputError(f"cannot write {output}: its name must end in one of {', '.join(WRITERS)}, .html")
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"cannot write {output}: " + ("it is a folder" if output.is_dir() else "no such folder"))
    if not os.access(output.parent, os.W_OK) or (output.exists() and not os.access(output, os.W_OK)):
        raise InputError(f"cannot write {output}: permission denied")
    if source is not None and output.exists() and Path(source).exists() and output.samefile(source):
        raise InputError(f"{output} is the input; name another file for --output")
    return output
