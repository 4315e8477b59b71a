"""`compm predict`"""

import io
import sys
from argparse import Namespace
from pathlib import Path

from compm import InputError
from compm.data.atomic import replacing
from compm.data.results import Results
from compm.data.writing import WRITERS, check_fits_workbook, write_csv
from compm.models.base.configuration_base import EMOTION
from compm.pretrained.loading import model_kind

from .html_report import write_report
from .inputs import checked_output, load_pipeline, logits_with_progress, quiet_libraries, read_input
from .terminal import print_transcripts


def run(arguments: Namespace) -> None:
    output = (
        None
        if arguments.output is None
        else checked_output(Path(arguments.output), arguments.file, (*WRITERS, ".html"))
    )
    if (
        output is not None
        and arguments.file
        and output.exists()
        and Path(arguments.file).resolve() in output.resolve().parents
    ):
        raise InputError(f"{output} is in the input folder; name another file for --output")
    quiet_libraries()
    config, _ = model_kind(arguments.model, EMOTION, revision=arguments.revision)
    chats = read_input(arguments, labelled=False, linked=config.reads_reply_links)
    classify = load_pipeline(arguments, EMOTION)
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
