"""The bundled models, on their real backbones from the Hub."""

import json
import re
import shutil
import sys
import zipfile

import pytest
import transformers
from huggingface_hub import ModelCard
from processes import ROOT, python, run
from stand_in_hub import running_hub
from tiny import probabilities
from torch.testing import assert_close

import compm
from compm.hub.response_card import WIDGET_EXAMPLES
from compm.hub.space import package_files
from compm.pretrained.bundle import BUNDLES

TRANSCRIPT = (ROOT / "examples/conversation.txt").read_text()


@pytest.fixture(scope="module")
def bundled_responder():
    return compm.response_pipeline(device="cpu")


def test_the_reply_model_keeps_to_its_persona(bundled_responder):
    replies = {"I have two dogs.": "Yes, two dogs.", "I have a cat.": "Yes, a cat."}
    for persona, reply in replies.items():
        ask = {"inputs": "Ana: Do you have any pets?", "persona": [persona, "I like jazz."]}
        assert bundled_responder(**ask, candidates=[*replies.values(), "It is raining."])["text"] == reply
    assert "dog" in bundled_responder("Ana: Do you have any pets?", persona="I have two dogs.", decoding="beam")["text"]


def test_the_reply_model_does_not_deny_what_it_then_states(bundled_responder):
    replies = [bundled_responder("Ana: Do you have any pets?", persona="I have two dogs.", seed=n) for n in range(3)]
    assert all("dogs" in reply["text"] and not reply["text"].startswith("no") for reply in replies)


def test_the_reply_models_card_shows_what_it_gives(bundled_responder):
    card = ModelCard.load(BUNDLES["response"].card)
    assert card.data.base_model == bundled_responder.model.config.backbone == "HuggingFaceTB/SmolLM2-135M-Instruct"
    for example in card.data.widget:
        best = bundled_responder(example["text"], candidates=WIDGET_EXAMPLES[example["text"]])
        assert example["output"] == {"text": best["text"]}


def test_it_reads_plain_emotions(bundled):
    said = {"I hate you! Get out!": "anger", "That's wonderful, I love it!": "joy", "It is on the table.": "neutral"}
    assert [bundled(f"A: {text}")[0]["label"] for text in said] == list(said.values())


def test_the_small_model_agrees_with_its_teacher_and_is_small_when_saved(bundled, tmp_path):
    small = compm.emotion_pipeline("small", device="cpu")
    assert [turn["label"] for turn in small(TRANSCRIPT)] == [turn["label"] for turn in bundled(TRANSCRIPT)]
    small.save_pretrained(tmp_path)
    assert sum(path.stat().st_size for path in tmp_path.rglob("*")) <= 150_000_000
    shutil.rmtree(tmp_path)


def test_int8_stays_near_its_scores(bundled):
    int8 = compm.ConversationEmotionPipeline(bundled.model, processor=bundled.processor, precision="int8")
    moves = (probabilities(int8(TRANSCRIPT)) - probabilities(bundled(TRANSCRIPT))).abs().amax(1)
    assert 0 < moves.mean() < 0.05


@pytest.mark.parametrize(
    ("task", "limit"),
    [("emotion", 12_000_000), ("multilingual", 12_000_000), ("small", 25_000_000), ("response", 12_000_000)],
)
def test_the_trained_parts_are_small(task, limit):
    assert sum(path.stat().st_size for path in BUNDLES[task].folder.iterdir()) <= limit


def test_its_card_shows_what_it_gives(bundled):
    card = ModelCard.load(BUNDLES["emotion"].card)
    assert card.data.base_model == bundled.model.config.backbone == "FacebookAI/roberta-base"
    assert f"temperature of {bundled.model.config.calibration_temperature:.2f}" in card.text
    for example in card.data.widget:
        shown = {entry["label"]: entry["score"] for entry in example["output"]}
        assert shown == pytest.approx(bundled(example["text"])[-1]["scores"], abs=2e-4)


@pytest.mark.parametrize("task", BUNDLES)
def test_each_card_holds_its_notes_with_the_terms(task):
    notes = (ROOT / f"pretrained/{task}_notes.md").read_text(encoding="utf-8").strip()
    assert "## Terms" in notes
    assert notes in BUNDLES[task].card.read_text(encoding="utf-8")


def test_saving_it_gives_an_ordinary_checkpoint(bundled, tmp_path):
    bundled.save_pretrained(tmp_path / "saved")
    assert not list((tmp_path / "saved").glob("adapter[._]*"))
    again = compm.emotion_pipeline(tmp_path / "saved", device="cpu")
    assert_close(probabilities(again(TRANSCRIPT)), probabilities(bundled(TRANSCRIPT)))
    shutil.rmtree(tmp_path / "saved")


@pytest.mark.parametrize(
    "page", ["README.md", "model_card.md", "docs/python.md", "docs/replies.md", "pretrained/response/README.md"]
)
def test_the_documented_python_runs_and_prints_what_it_says(
    bundled, bundled_responder, page, monkeypatch, tmp_path, capsys
):
    monkeypatch.setattr(compm, "emotion_pipeline", lambda: bundled)
    monkeypatch.setattr(compm, "response_pipeline", lambda: bundled_responder)
    monkeypatch.chdir(tmp_path)
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), flags=re.DOTALL))
    exec(code, {})
    printed = capsys.readouterr().out.splitlines()
    assert printed
    assert set(re.findall(r"^# > (.*)", code, flags=re.MULTILINE)) <= set(printed)
    shutil.rmtree(tmp_path, ignore_errors=True)


def test_the_wheel_predicts_without_the_training_libraries_or_a_second_download(bundled, tmp_path):
    def local_folders(folder, names):
        return [name for name in names if folder == str(ROOT) and re.fullmatch(r"\..*|runs|corpora|build", name)]

    source = shutil.copytree(ROOT, tmp_path / "any-name", ignore=local_folders)
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        assert {f"compm/{path.relative_to(ROOT)}" for path in package_files(ROOT)} < set(wheel.namelist())
        assert {
            "compm/hub/card_template.md",
            "compm/model_card.md",
            "compm/pretrained/response/README.md",
            "compm/pretrained/small/changed.safetensors",
            "compm_cli/demo_page/live.js",
            "compm_cli/report/main.js",
        } < set(wheel.namelist())
    program = (
        "import sys, compm_cli.main; compm_cli.main.main();"
        "assert sys.modules['compm'].__file__.startswith(sys.path[1]);"
        "assert not {'datasets', 'evaluate', 'matplotlib', 'gradio', 'sacrebleu', 'peft'} & set(sys.modules)"
    )
    arguments = ("predict", ROOT / "examples/conversation.txt", "--output", "out.json")
    with running_hub() as hub:
        python(program, *arguments, cwd=tmp_path, PYTHONPATH=tmp_path / "site", HF_ENDPOINT=hub.url)
    assert not [path for path in hub.paths if "roberta" in path]
    labels = [row["predicted_emotion"] for row in json.loads((tmp_path / "out.json").read_text())]
    assert labels == [turn["label"] for turn in bundled(TRANSCRIPT)]


def test_the_documented_trainer_runs(backbone, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    [code] = re.findall(r"```py\n(.*?)```", (ROOT / "docs/python.md").read_text(encoding="utf-8"), flags=re.DOTALL)
    exec(code.replace("FacebookAI/roberta-base", backbone()), {})
    assert compm.emotion_pipeline("my-model").labels == ["neutral", "anger"]


def test_a_pipeline_with_no_model_is_the_bundled_one(bundled, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", tmp_path)
    classify = transformers.pipeline("conversation-emotion", device="cpu")
    assert str(tmp_path) in classify.model.name_or_path
    assert_close(probabilities(classify(TRANSCRIPT)), probabilities(bundled(TRANSCRIPT)))
    shutil.rmtree(tmp_path)
