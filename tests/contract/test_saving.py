import json
import re
import sys

import pytest
import torch
from processes import ROOT, WITHOUT_COMPM, python
from tiny import chat, probabilities
from torch.testing import assert_close
from transformers import AutoModel, AutoModelForSequenceClassification, AutoProcessor, pipeline

from compm import InputError, emotion_pipeline
from compm.hub.space import package_files

CHATS = [chat(14), chat(3, seed=1)]

REMOTE_PROGRAM = """
import json, torch
from transformers import AutoModel, AutoModelForSequenceClassification, AutoProcessor, pipeline

chats, results = json.loads(sys.argv[1]), []
for folder in sys.argv[2:]:
    # Saved again from the remote classes alone, the folder must still be whole.
    model = AutoModelForSequenceClassification.from_pretrained(folder, trust_remote_code=True)
    model.save_pretrained(folder + "-again")
    AutoProcessor.from_pretrained(folder, trust_remote_code=True).save_pretrained(folder + "-processor")
    AutoProcessor.from_pretrained(folder + "-processor", trust_remote_code=True)
    for path in (folder, folder + "-again"):
        inputs = AutoProcessor.from_pretrained(path, trust_remote_code=True)(chats, return_tensors="pt")
        classifier = AutoModelForSequenceClassification.from_pretrained(path, trust_remote_code=True)
        classify = pipeline("conversation-emotion", model=path, trust_remote_code=True, device="cpu")
        live = None if classifier.config.reads_later_turns else classify.stream(chats[0][:-1])
        results.append({
            "states": AutoModel.from_pretrained(path, trust_remote_code=True)(**inputs).last_hidden_state.tolist(),
            "logits": classifier(**inputs).logits.tolist(),
            "turns": classify(chats[0]),
            "live": live and live.add(chats[0][-1]["speaker"], chats[0][-1]["text"]),
        })
print(json.dumps(results))
"""


def test_auto_classes_give_the_same_outputs(model, saved):
    inputs = AutoProcessor.from_pretrained(saved)(CHATS, return_tensors="pt")
    assert all(isinstance(value, torch.Tensor) for value in inputs.values())
    expected = model.processor(CHATS)

    states = AutoModel.from_pretrained(saved)(**inputs).last_hidden_state
    assert states.shape[:2] == (2, 14)
    assert_close(states, model.model.base_model(**expected).last_hidden_state)
    logits = AutoModelForSequenceClassification.from_pretrained(saved)(**inputs).logits
    assert logits.shape == (2, 14, 3)
    assert_close(logits, model.model(**expected).logits)


def test_pipeline_loads_without_remote_code(model, saved):
    loaded = pipeline("conversation-emotion", model=str(saved), device="cpu")
    assert type(loaded) is type(model)
    assert_close(probabilities(loaded(CHATS[0])), probabilities(model(CHATS[0])))


def test_folder_opens_offline_without_the_package(all_saved, tmp_path):
    printed = python(
        WITHOUT_COMPM + REMOTE_PROGRAM, json.dumps(CHATS), *all_saved, cwd=tmp_path, HF_HOME=tmp_path, HF_HUB_OFFLINE=1
    )
    twice = [model for model in all_saved.values() for _ in range(2)]
    for model, result in zip(twice, json.loads(printed), strict=True):
        inputs = model.processor(CHATS)
        assert_close(torch.tensor(result["states"]), model.model.base_model(**inputs).last_hidden_state)
        assert_close(torch.tensor(result["logits"]), model.model(**inputs).logits)
        expected = probabilities(model(CHATS[0]))
        assert_close(probabilities(result["turns"]), expected)
        if not model.model.config.reads_later_turns:
            assert_close(probabilities([result["live"]]), expected[-1:], atol=1e-4, rtol=0)


def test_weights_are_safetensors(saved):
    assert {path.suffix for path in saved.rglob("*") if path.is_file()} == {".json", ".py", ".safetensors"}


def test_a_newer_format_is_refused(saved, tmp_path):
    config = json.loads((saved / "config.json").read_text())
    config["format_version"] += 1
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="upgrade compm"):
        emotion_pipeline(tmp_path)


def test_the_carried_code_is_flat_and_needs_only_what_transformers_brings(saved):
    sources = {path.stem: path.read_text(encoding="utf-8") for path in saved.glob("*.py")}
    imported = {name for source in sources.values() for name in re.findall(r"(?m)^ *(?:from|import) ([\w.]+)", source)}
    assert {name for name in imported if name.startswith(".")} <= {f".{module}" for module in sources}
    libraries = {name.partition(".")[0] for name in imported if not name.startswith(".")}
    assert libraries - set(sys.stdlib_module_names) <= {"numpy", "safetensors", "torch", "transformers"}


def test_no_two_modules_that_a_checkpoint_could_carry_share_a_name():
    paths = [path for path in package_files(ROOT) if path.suffix == ".py" and path.stem != "__init__"]
    names = [path.name for path in paths if path.parent == ROOT or {"data", "models", "pipelines"} & set(path.parts)]
    assert len(names) == len(set(names))
