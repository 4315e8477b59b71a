"""`compm summarize`"""

import sys
from argparse import Namespace
from pathlib import Path

from compm.analysis.negativity import negative_labels
from compm.analysis.summaries import Question
from compm.data.atomic import replacing
from compm.data.tables.table import Table
from compm.data.writing import WRITERS, check_fits_workbook

from .inputs import checked_output
from .predictions import Predictions
from .terminal import print_csv, print_summary


def run(arguments: Namespace) -> None:
    output = arguments.output and checked_output(Path(arguments.output), arguments.file, tuple(WRITERS))
    predictions = Predictions(arguments)
    question = Question(predictions.chats, arguments.customer, arguments.by)
    negative = negative_labels(predictions.labels, arguments.negative)
    print(question.description(negative), file=sys.stderr)
    summary = question.answer(predictions.results(), negative)

    if output:
        if output.suffix.lower() == ".xlsx":
            check_fits_workbook(Table(summary.header, [*summary.rows()]), labels=0)
        with replacing(output) as temporary:
            WRITERS[output.suffix.lower()](summary, temporary)
        print(f"Wrote {output} (rows: {len(summary.columns[0]):,})", file=sys.stderr)
    elif sys.stdout.isatty():
        print_summary(summary)
    else:
        print_csv(summary)
