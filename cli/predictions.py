"""The input of a command that takes raw chats or the output of `compm predict`."""

import sys
from argparse import Namespace
from functools import cached_property
from typing import Any

from compm.analysis.recorded import recorded_results
from compm.data.results import Results
from compm.errors import errors_naming
from compm.models.base.configuration_base import EMOTION
from compm.pretrained.loading import model_kind

from .inputs import load_pipeline, logits_with_progress, quiet_libraries, read_input


class Predictions:
    """The chats, read at once, and their predictions: the file's own unless a model is named, or else new ones."""

    def __init__(self, arguments: Namespace) -> None:
        quiet_libraries()
        config, _ = model_kind(arguments.model, EMOTION, revision=arguments.revision)
        self.chats = read_input(arguments, labelled=False, linked=config.reads_reply_links)
        with errors_naming(self.chats.source):
            self._recorded = recorded_results(self.chats) if arguments.model is None else None
        if self._recorded is not None:
            print("Using the predictions that it holds", file=sys.stderr)
        self._arguments = arguments

    @property
    def labels(self) -> list[str]:
        return (self._recorded or self._classify).labels

    def results(self) -> Results:
        """Runs the model, if one is needed."""
        chats = self.chats
        return self._recorded or Results(chats, self.labels, logits_with_progress(self._classify, chats.conversations))

    @cached_property
    def _classify(self) -> Any:
        return load_pipeline(self._arguments, EMOTION)
