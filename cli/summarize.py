"""`compm summarize`"""

import sys
from argparse import Namespace
from pathlib import Path

from compm.analysis.negativity import negative_labels
from compm.analysis.summaries import Question
from compm.data.writing import WRITERS

from .inputs import checked_output
from .predictions import Predictions
from .sheets import write_sheet
from .terminal import print_csv, print_summary


def run(arguments: Namespace) -> None:
    output = arguments.output and checked_output(Path(arguments.output), arguments.file, tuple(WRITERS))
    predictions = Predictions(arguments)
    question = Question(predictions.chats, arguments.customer, arguments.by)
    negative = negative_labels(predictions.labels, arguments.negative)
    print(question.description(negative), file=sys.stderr)
    summary = question.answer(predictions.results(), negative)

    if output:
        write_sheet(summary, output)
    elif sys.stdout.isatty():
        print_summary(summary)
    else:
        print_csv(summary)
