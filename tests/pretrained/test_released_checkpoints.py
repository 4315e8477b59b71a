"""A checkpoint of every released format opens whole and gives the scores that it gave then."""

import json

import pytest
import torch
from processes import ROOT, WITHOUT_COMPM, python
from safetensors.torch import load_file
from tiny import probabilities
from torch.testing import assert_close

from compm.models.base.configuration_base import FORMAT_VERSION
from compm.pretrained.loading import open_pipeline

FOLDERS = sorted((ROOT / "tests/checkpoints").iterdir())

ALONE = """
import json, transformers

answers = []
for folder in sys.argv[1:]:
    recorded = json.load(open(folder + "/recorded.json", encoding="utf-8"))
    task = "conversation-response" if "calls" in recorded else "conversation-emotion"
    pipeline = transformers.pipeline(task, model=folder, trust_remote_code=True, device="cpu")
    calls = recorded.get("calls", [{"arguments": {}}])
    answers.append([pipeline(recorded["transcript"], **call["arguments"]) for call in calls])
print(json.dumps(answers))
"""


def recording(folder):
    return json.loads((folder / "recorded.json").read_text(encoding="utf-8"))


def check(answers, recorded):
    if "scores" in recorded:
        assert_close(probabilities(answers[0]), torch.tensor(recorded["scores"]), atol=1e-4, rtol=0)
    else:
        for reply, call in zip(answers, recorded["calls"], strict=True):
            assert (reply["text"], reply["score"]) == (call["text"], pytest.approx(call["score"], rel=1e-3))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_it_gives_its_recorded_scores_also_when_saved_again(folder, tmp_path):
    recorded, opened = recording(folder), open_pipeline(folder, device="cpu")
    distinct = {tensor.data_ptr() for tensor in opened.model.state_dict().values()}  # tied weights are saved once
    assert len(distinct) == len(load_file(folder / "model.safetensors"))
    spells = json.loads((folder / "config.json").read_text()).get("spell_emoji", False)
    assert opened.model.config.spell_emoji == getattr(opened.processor, "spell_emoji", False) == spells
    opened.save_pretrained(tmp_path)
    calls = recorded.get("calls", [{"arguments": {}}])
    for pipeline in (opened, open_pipeline(tmp_path, device="cpu")):
        check([pipeline(recorded["transcript"], **call["arguments"]) for call in calls], recorded)


def test_those_with_their_own_code_open_without_the_package(tmp_path):
    folders = [folder for folder in FOLDERS if any(folder.glob("*.py"))]
    assert len(folders) == 4
    printed = python(WITHOUT_COMPM + ALONE, *folders, cwd=tmp_path, HF_HOME=tmp_path, HF_HUB_OFFLINE=1)
    for folder, answers in zip(folders, json.loads(printed), strict=True):
        check(answers, recording(folder))


def test_the_current_format_is_among_them():
    assert FORMAT_VERSION in {json.loads((folder / "config.json").read_text())["format_version"] for folder in FOLDERS}
