"""A checkpoint of every released format opens whole and gives the scores that it gave then."""

import json

import pytest
import torch
from processes import ROOT
from safetensors.torch import load_file
from tiny import probabilities
from torch.testing import assert_close

from compm.configuration_base import FORMAT_VERSION
from compm.pretrained.loading import open_pipeline

FOLDERS = sorted((ROOT / "tests/checkpoints").iterdir())


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_it_gives_its_recorded_scores(folder):
    recorded = json.loads((folder / "recorded.json").read_text(encoding="utf-8"))
    pipeline, transcript = open_pipeline(folder, device="cpu"), recorded["transcript"]
    assert len(pipeline.model.state_dict()) == len(load_file(folder / "model.safetensors"))
    if pipeline.conversation_task == "emotion":
        assert_close(probabilities(pipeline(transcript)), torch.tensor(recorded["scores"]), atol=1e-4, rtol=0)
    else:
        for call in recorded["calls"]:
            reply = pipeline(transcript, **call["arguments"])
            assert (reply["text"], reply["score"]) == (call["text"], pytest.approx(call["score"], rel=1e-3))


def test_the_current_format_is_among_them():
    assert FORMAT_VERSION in {json.loads((folder / "config.json").read_text())["format_version"] for folder in FOLDERS}
