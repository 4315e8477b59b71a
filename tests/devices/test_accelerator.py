"""Every family on an accelerator, offline and with random weights: `make check-gpu`.

Without one these are skipped. `COMPM_TEST_DEVICE=cpu` runs them on the CPU, which checks only the checks.
"""

import json
import math
import os

import pytest
import torch
from families import EMOTION_MODELS, RESPONSE_MODELS, TRAINED_MODELS
from processes import TRAIN_EACH, as_json, launcher, run
from tiny import chat, probabilities, write_chats
from torch.testing import assert_close

from compm.pretrained.loading import open_pipeline

ACCELERATOR = torch.accelerator.current_accelerator().type if torch.accelerator.is_available() else None
DEVICE = os.environ.get("COMPM_TEST_DEVICE", ACCELERATOR)
CHATS = [chat(30), chat(1, seed=1), chat(5, seed=3, words=(20, 90))]

pytestmark = pytest.mark.skipif(DEVICE is None, reason="there is no accelerator")


def moved(pipeline, folder, **settings):
    pipeline.save_pretrained(folder)
    on_device = open_pipeline(folder, device=DEVICE, **settings)
    assert on_device.model.device.type == DEVICE
    return on_device


@pytest.mark.parametrize("name", EMOTION_MODELS)
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 2e-3), ("bfloat16", 0.1)])
def test_scores_and_streams_are_the_cpus(request, tmp_path, name, precision, tolerance):
    on_cpu = EMOTION_MODELS[name](request.getfixturevalue)
    classify = moved(on_cpu, tmp_path, precision=precision)
    for found, expected in zip(classify(CHATS), on_cpu(CHATS), strict=True):
        assert_close(probabilities(found), probabilities(expected), atol=tolerance, rtol=0)
    if not classify.model.config.reads_later_turns:
        live = classify.stream(CHATS[0][:3])
        answers = [live.add(turn["speaker"], turn["text"]) for turn in CHATS[0][3:]]
        assert_close(probabilities(answers), probabilities(on_cpu(CHATS[0]))[3:], atol=tolerance, rtol=0)


@pytest.mark.parametrize("name", RESPONSE_MODELS)
def test_ranking_and_decoding_are_the_cpus(request, tmp_path, name):
    on_cpu = RESPONSE_MODELS[name](request.getfixturevalue)
    respond = moved(on_cpu, tmp_path)
    for settings in ({"candidates": ["oh no", "great thanks"]}, {"decoding": "greedy"}, {"decoding": "beam"}):
        found, expected = (pipeline(CHATS[0], max_new_tokens=4, **settings) for pipeline in (respond, on_cpu))
        assert (found["text"], found["score"]) == (expected["text"], pytest.approx(expected["score"], rel=1e-2))
    for decoding in ("nucleus", "beam_sampling"):
        first, again = (respond(CHATS[0], decoding=decoding, seed=1, max_new_tokens=4)["text"] for _ in range(2))
        assert first == again


@pytest.mark.parametrize("config", ["ddp", "fsdp"])
def test_every_family_trains_in_bfloat16(flags_of, tmp_path, config):
    """On the CPU, Accelerate runs `fsdp.yaml` as DDP."""
    data = write_chats(tmp_path / "chats.jsonl", [chat(2 + seed % 9, seed=seed) for seed in range(40)])
    shared = ["--train_file", data, "--bf16", "--max_steps", 4, "--logging_steps", 1, "--sample", 2]
    commands = [[*flags_of(family), *shared, "--output_dir", tmp_path / family] for family in TRAINED_MODELS]
    processes = 2 if DEVICE == "cpu" else min(2, torch.accelerator.device_count())
    printed = run(*launcher(TRAIN_EACH, config, processes), as_json(commands)).stderr
    assert printed.count(f"Running on {DEVICE}") == len(commands)
    for family in TRAINED_MODELS:
        history = json.loads((tmp_path / family / "trainer_state.json").read_text())["log_history"]
        assert [0 < entry["loss"] < math.inf for entry in history if "loss" in entry] == [True] * 4
        assert open_pipeline(tmp_path / family, device="cpu")(CHATS[1])
