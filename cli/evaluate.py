"""`compm evaluate`"""

import json
from argparse import Namespace

from compm.training.scores import LabelledTurns, check_labels, choose_metric

from .inputs import load_pipeline, logits_with_progress, read_input
from .terminal import print_scores


def run(arguments: Namespace) -> None:
    conversations = read_input(arguments, labelled=True).conversations
    classify = load_pipeline(arguments)
    check_labels(conversations, classify.labels, arguments.file or arguments.dataset_name)
    metric = choose_metric(classify.labels, arguments.metric)
    turns = LabelledTurns(conversations, logits_with_progress(classify, conversations), classify.labels)
    report = turns.report(metric, classify.model.config.calibration_temperature)
    if arguments.json:
        print(json.dumps(report))
    else:
        print_scores(report)
