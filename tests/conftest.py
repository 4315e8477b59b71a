import functools

import pytest
import torch
import transformers
from tiny import LABELS, save_backbone

from compm import CoMPMForTurnClassification, CoMPMProcessor, ConversationEmotionPipeline
from compm_cli.main import main

transformers.logging.disable_progress_bar()


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    """Gives the folder of a tiny backbone of a model type."""

    @functools.cache
    def folder(model_type="roberta", **settings):
        return save_backbone(tmp_path_factory.mktemp(model_type), model_type, **settings)

    return folder


@pytest.fixture(scope="session")
def build(backbone):
    """Gives the pipeline of an untrained CoMPM with a window of a few turns."""

    def pipeline(model_type="roberta", **settings):
        folder = backbone(model_type)
        torch.manual_seed(0)
        model = CoMPMForTurnClassification.from_backbones(
            folder, **{"labels": LABELS, "max_context_length": 40, "memory_dropout": 0.0, **settings}
        )
        torch.nn.init.normal_(model.classifier.weight, std=0.2)
        return ConversationEmotionPipeline(model, processor=CoMPMProcessor.from_backbones(model.config), device="cpu")

    return pipeline


@pytest.fixture(scope="session")
def classify(build):
    return build()


@pytest.fixture(scope="session")
def checkpoint(classify, tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoint")
    classify.save_pretrained(folder)
    return folder


@pytest.fixture
def command(capsys):
    """Runs `compm` in this process and gives its standard output."""

    def run(*arguments):
        capsys.readouterr()
        main(list(map(str, arguments)))
        return capsys.readouterr().out

    return run


@pytest.fixture
def refusal(command):
    """Runs a `compm` command that must fail, and gives its one line."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            command(*arguments)
        assert isinstance(stop.value.code, str)
        assert "\n" not in stop.value.code
        return stop.value.code

    return run
