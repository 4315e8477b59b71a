import importlib.util
import json
import re
import sys

import pytest
import torch
import yaml
from huggingface_hub import ModelCard
from processes import COMPM, ROOT, WITHOUT_COMPM, python, run
from stand_in_hub import TOKEN, running_hub
from tiny import chat, easy_chats, probabilities, write_chats
from torch.testing import assert_close

from compm import emotion_pipeline
from compm.hub.upload import stage

SECRET = "Zanzibar4417"
CHAT = chat(9)

STRANGER = """
import json
from transformers import AutoModel, AutoProcessor, pipeline

repo, chat, snippet, tag = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3], sys.argv[4]
inputs = AutoProcessor.from_pretrained(repo, trust_remote_code=True)([chat], return_tensors="pt")
derived = pipeline(tag, model=repo, trust_remote_code=True)
print(json.dumps({
    "states": AutoModel.from_pretrained(repo, trust_remote_code=True)(**inputs).last_hidden_state.tolist(),
    "turns": pipeline("conversation-emotion", model=repo, trust_remote_code=True)(chat),
    "derived": [derived(chat), derived("it broke")],
}))
exec(snippet)
"""


@pytest.fixture
def hub():
    with running_hub() as hub:
        yield hub


def test_a_stranger_can_load_and_read_about_what_training_pushes(hub, family_flags, backbone, tmp_path):
    chats = [
        [{**t, "speaker": f"{SECRET} {t['speaker']}", "text": f"{SECRET} {t['text']}"} for t in c]
        for c in easy_chats(9)
    ]
    data, folder = write_chats(tmp_path / "chats.jsonl", chats), tmp_path / "emotions"
    folder.mkdir()
    (folder / "notes.txt").write_text(SECRET)
    flags = ["--backbone", backbone(), "--train_file", data, "--test_file", data, "--output_dir", folder]
    flags += [*family_flags, "--max_steps", 2, "--push_to_hub", "--hub_token", TOKEN]
    done = run(sys.executable, ROOT / "train.py", *flags, **hub.variables(tmp_path / "home", token=""))

    assert hub.private == {"tester/emotions": True}
    files = hub.files["tester/emotions"]
    assert {"README.md", "handler.py", "requirements.txt", "model.safetensors", "processor_config.json"} < set(files)
    assert not [name for name in files if re.search(r"checkpoint|\.bin|\.pt|notes|run\.json", name)]
    for sent in (*files.values(), *hub.bodies):
        assert not [word for word in (TOKEN, SECRET, str(tmp_path.parent)) if word.encode() in sent]
    assert not [path for path in folder.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]
    assert TOKEN not in done.stdout + done.stderr

    classify, card = emotion_pipeline(folder, device="cpu"), ModelCard(files["README.md"].decode())
    scores = json.loads((folder / "scores.json").read_text())
    results = {result.dataset_split: result.metric_value for result in card.data.eval_results}
    assert results == pytest.approx({split: report["weighted_f1"] for split, report in scores.items()}, abs=1e-4)
    for example in card.data.widget:
        shown = {entry["label"]: entry["score"] for entry in example["output"]}
        assert shown == pytest.approx(classify(example["text"])[-1]["scores"], abs=1e-4)
    assert "| train | chats.jsonl | 8 |" in card.text
    assert ("**reads later turns**" in card.text) == classify.model.config.reads_later_turns
    snippet, recipe = re.findall(r"```\w+\n(.*?)```", card.text, flags=re.DOTALL)
    assert yaml.safe_load(recipe)["max_steps"] == 2

    arguments = ("tester/emotions", json.dumps(CHAT), snippet, card.data.pipeline_tag)
    printed = python(WITHOUT_COMPM + STRANGER, *arguments, cwd=tmp_path, **hub.variables(tmp_path / "other"))
    loaded, *snippet_lines = printed.splitlines()
    loaded = json.loads(loaded)
    assert_close(
        torch.tensor(loaded["states"]), classify.model.base_model(**classify.processor(CHAT)).last_hidden_state
    )
    for turns in (loaded["turns"], loaded["derived"][0]):
        assert_close(probabilities(turns), probabilities(classify(CHAT)))
    assert_close(probabilities(loaded["derived"][1]), probabilities(classify("A: it broke")))
    assert [line.split()[1] for line in snippet_lines] == [
        turn["label"] for turn in classify(card.data.widget[0]["text"])
    ]


def test_the_endpoint_handler(model, saved, tmp_path):
    stage(saved, tmp_path)
    specification = importlib.util.spec_from_file_location("handler", tmp_path / "handler.py")
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    handler = module.EndpointHandler(str(tmp_path))

    expected = model(CHAT)
    assert_close(probabilities(json.loads(json.dumps(handler({"inputs": CHAT})))), probabilities(expected))
    widget = handler({"inputs": "\n".join(f"{turn['speaker']}: {turn['text']}" for turn in CHAT)})
    assert {entry["label"]: entry["score"] for entry in widget} == pytest.approx(expected[-1]["scores"], abs=1e-5)
    assert widget[0] == {"label": expected[-1]["label"], "score": pytest.approx(expected[-1]["score"], abs=1e-5)}
    with pytest.raises(ValueError, match="inputs"):
        handler({"text": "Hi"})


def test_a_failed_push_loses_nothing_and_can_be_repeated(hub, checkpoint, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in checkpoint.rglob("*") if path.is_file()}

    before, hub.refuses_commits = contents(), True
    failed = run(COMPM, "push", checkpoint, "lab/open", "--public", check=False, **hub.variables(tmp_path))
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1)
    assert f"retry with `compm push {checkpoint} lab/open`" in failed.stderr
    hub.refuses_commits = False
    assert (
        run(COMPM, "push", checkpoint, "lab/open", "--public", **hub.variables(tmp_path)).stdout
        == f"{hub.url}/lab/open\n"
    )
    assert hub.private == {"lab/open": False}
    assert b'model="lab/open"' in hub.files["lab/open"]["README.md"]
    assert contents() == before


@pytest.mark.parametrize(("token", "message"), [("", "needs a Hugging Face token"), ("hf_wrong", "did not accept")])
def test_a_missing_or_wrong_token_is_reported_before_training(hub, backbone, tmp_path, token, message):
    flags = ["--backbone", backbone(), "--train_file", write_chats(tmp_path / "a.jsonl", easy_chats(4))]
    flags += ["--output_dir", tmp_path / "run", "--push_to_hub"]
    done = run(COMPM, "train", *flags, check=False, **hub.variables(tmp_path / "home", token))
    assert done.returncode == 1
    assert message in done.stderr
    assert not (tmp_path / "run").exists()
