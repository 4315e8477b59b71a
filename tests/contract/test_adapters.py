"""`--adapter_only`: a run saves and shares what LoRA has learnt, and its backbone comes from the Hub."""

import json
import sys
from pathlib import Path

import pytest
import torch
from processes import TRAIN_EACH, WITHOUT_COMPM, as_json, python, run
from safetensors.torch import load, load_file
from stand_in_hub import running_hub
from tiny import easy_chats, write_chats
from torch.testing import assert_close

RUNS = {
    "qwen3": "--model compm --memory trained --memory_encoder_layers 1 --label_odds {joy:2}",
    "gpt2": "--model transfertransfo",
    "bart": "--model gsn --task response --graph_iterations 1 --max_reply_length 12",
}

STRANGER = """
from transformers import AutoModel, pipeline

for name, task in zip(sys.argv[1::2], sys.argv[2::2]):
    opened = pipeline(task, model=f"tester/{name}", trust_remote_code=True)
    opened("A: it broke\\nB: oh no")
    opened.save_pretrained(name)
    body = AutoModel.from_pretrained(f"tester/{name}", trust_remote_code=True, calibration_temperature=7.0)
    assert body.config.calibration_temperature == 7
    body.save_pretrained(f"{name}-body")
"""


@pytest.fixture(scope="module")
def shared(backbone, tmp_path_factory):
    """Each run merged and as a pushed adapter. A stranger then opens the adapter, and saves it whole."""
    root = tmp_path_factory.mktemp("adapters")
    data = write_chats(root / "chats.jsonl", easy_chats(9))
    with running_hub() as hub:
        commands = []
        for name, own in RUNS.items():
            hub.add_folder(f"maker/{name}", Path(backbone(name)))
            flags = [word.replace(":", ": ") for word in own.split()]
            flags += ["--backbone", f"maker/{name}", "--train_file", data, "--lora_rank", 2, "--sample", 2]
            flags += ["--max_steps", 2, "--learning_rate", 0.05, "--warmup_steps", 0]
            commands.append([*flags, "--output_dir", root / f"{name}-merged"])
            commands.append([*flags, "--output_dir", root / name, "--adapter_only", True, "--push_to_hub"])
        run(sys.executable, TRAIN_EACH, as_json(commands), **hub.variables(root / "home"))
        for name in RUNS:  # the adapters must keep to the commit that they were trained on
            hub.add_folder(f"maker/{name}", Path(backbone(name, spread=0.1)))
        stranger = tmp_path_factory.mktemp("stranger")
        tasks = [(name, "conversation-emotion" if name == "qwen3" else "conversation-response") for name in RUNS]
        python(WITHOUT_COMPM + STRANGER, *sum(tasks, ()), cwd=stranger, **hub.variables(root / "other"))
    return hub, root, stranger


@pytest.mark.parametrize("name", RUNS)
def test_an_adapter_opens_as_the_merged_model(shared, name):
    _, root, stranger = shared
    merged, opened, body = (
        load_file(folder / "model.safetensors")
        for folder in (root / f"{name}-merged", stranger / name, stranger / f"{name}-body")
    )
    assert_close(opened, merged, atol=1e-5, rtol=0)
    assert all(any(torch.equal(own, other) for other in opened.values()) for own in body.values())
    configs = [
        json.loads((folder / "config.json").read_text()) for folder in (root / f"{name}-merged", stranger / name)
    ]
    assert configs[1]["adapter_sources"] is None
    assert configs[1]["calibration_temperature"] == pytest.approx(configs[0]["calibration_temperature"], rel=1e-3)


@pytest.mark.parametrize("name", RUNS)
def test_neither_the_folder_nor_the_hub_holds_the_backbone(shared, backbone, name):
    hub, root, _ = shared
    files = hub.files[f"tester/{name}"]
    assert {path.name for path in (root / name).glob("*.safetensors")} == {"adapter.safetensors"}
    assert {file for file in files if file.endswith(".safetensors")} == {"adapter.safetensors"}
    held = {key: tensor for key, tensor in load(files["adapter.safetensors"]).items() if tensor.numel()}
    sources = json.loads(files["config.json"])["adapter_sources"]
    inside = [key for key in held if key.startswith(tuple(sources))]
    assert inside
    assert all(".lora_" in key for key in inside)


@pytest.mark.parametrize("flags", [[], ["--lora_rank", 2]])
def test_it_is_refused_without_lora_or_a_backbone_on_the_hub(refusal, backbone, tmp_path, flags):
    data = write_chats(tmp_path / "chats.jsonl", easy_chats(9))
    flags = [*flags, "--backbone", backbone() if flags else "maker/some", "--output_dir", tmp_path / "run"]
    assert "--adapter_only needs" in refusal("train", "--train_file", data, "--adapter_only", True, *flags)
