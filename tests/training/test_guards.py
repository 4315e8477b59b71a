"""What keeps a run from losing files, forgetting what it knew or flattering itself."""

import json
import shutil

import pytest
import torch
from runs import easy_run, parsed
from safetensors import SafetensorError
from tiny import LABELS, chat, easy_chats, write_chats
from transformers import Trainer

from compm import emotion_pipeline
from compm.training.run import read_task
from compm.training.run_folder import locked


@pytest.fixture
def flags(backbone, tmp_path):
    return easy_run(backbone, tmp_path, 12, 9)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "names",
    [
        ["run.json"],
        ["run.json", "config.json", "model.safetensors"],
        ["model.safetensors"],
        ["checkpoint-1/notes.txt"],
        ["tokenizer.json"],
    ],
)
def test_no_file_of_another_program_is_touched(refusal, flags, tmp_path, names):
    for name in names:
        (tmp_path / "run" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "run" / name).write_text('{"model": "theirs"}')
    before = contents(tmp_path / "run")
    assert "choose another --output_dir" in refusal("train", *flags)
    assert contents(tmp_path / "run") == before


def test_a_model_that_has_lost_its_scores_and_checkpoints_is_not_replaced(command, refusal, flags, tmp_path):
    command("train", *flags, "--save_strategy", "no")
    (tmp_path / "run/scores.json").unlink()
    assert "different seed" in refusal("train", *flags, "--save_strategy", "no", "--seed", 1)


def test_two_runs_cannot_share_a_folder(command, refusal, flags, tmp_path):
    with locked(tmp_path / "run"):
        assert "another run is writing" in refusal("train", *flags)
    command("train", *flags)
    assert not list((tmp_path / "run").glob(".*"))


@pytest.mark.parametrize("flag", ["--model", "--teacher", "--backbone"])
def test_a_run_does_not_resume_on_a_folder_that_has_changed(command, refusal, flags, build, backbone, tmp_path, flag):
    def put(model_type):
        shutil.rmtree(tmp_path / "start", ignore_errors=True)
        if flag == "--backbone":
            shutil.copytree(backbone(model_type), tmp_path / "start")
        else:
            build(model_type).save_pretrained(tmp_path / "start")

    put("bert")
    train = ("train", *flags[0 if flag == "--teacher" else 2 :], flag, tmp_path / "start", "--max_steps", 1)
    command(*train)
    (tmp_path / "run/scores.json").unlink()
    put("roberta")
    assert "different weights" in refusal(*train)


@pytest.mark.parametrize(
    "error",
    [
        OSError(28, "No space left on device"),
        SafetensorError("Error while serializing: I/O error: No space left on device (os error 28)"),
        RuntimeError("[enforce fail at inline_container.cc:668] . unexpected pos 576 vs 470"),
    ],
)
def test_a_full_disk_gives_one_line(refusal, flags, monkeypatch, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(Trainer, "save_model", fail)
    assert "the disk is full" in refusal("train", *flags)


def test_the_seed_does_not_move_the_validation_data(tmp_path):
    flags = (
        "--train_file",
        write_chats(tmp_path / "a.jsonl", [chat(4, seed=s) for s in range(30)]),
        "--output_dir",
        "x",
    )
    first, second, redrawn = (
        read_task(parsed(*flags, flag, 1)).splits for flag in ("--seed", "--max_steps", "--data_seed")
    )
    assert first.validation == second.validation != redrawn.validation


def test_conversations_that_are_scored_are_not_learnt(refusal, tmp_path, caplog):
    chats, short = [chat(9, seed=seed) for seed in range(6)], [{"speaker": "A", "text": "ok", "label": "joy"}]
    files = [
        write_chats(tmp_path / f"{n}.jsonl", part)
        for n, part in enumerate(([*chats, short], chats[:1], [chats[1], short]))
    ]
    flags = ("--output_dir", tmp_path / "run", "--validation_file", files[1])
    splits = read_task(parsed(*flags, "--train_file", files[0], "--test_file", files[2])).splits
    assert [c.turns[0].text for c in splits.train] == [turns[0]["text"] for turns in [*chats[2:], short]]
    assert "2 conversations are validation or test data too" in caplog.text
    assert "give separate files" in refusal("train", *flags, "--train_file", files[1])


def test_labels_as_people_type_them_make_no_new_classes(tmp_path):
    cells = ["joy", "n/a", "-", "Neutral.", '"joy, surprise"', "N/A", "surprise"]
    (tmp_path / "a.csv").write_text(
        "\n".join(["chat,text,label", *(f"{n},ok,{cell}" for n in (1, 2) for cell in cells)])
    )
    splits = read_task(parsed("--train_file", tmp_path / "a.csv", "--output_dir", tmp_path / "run")).splits
    assert splits.labels == ["joy", "neutral", "surprise"]
    shares = [turn.label_shares for turn in splits.train[0].turns]
    assert shares == [{"joy": 1}, {}, {}, {"neutral": 1}, {"joy": 0.5, "surprise": 0.5}, {}, {"surprise": 1}]


@pytest.mark.parametrize("family", ["build", "build_cosmic", "build_gsn"])
def test_corrections_without_some_label_keep_it_and_what_was_known(command, request, tmp_path, caplog, family):
    start = request.getfixturevalue(family)(**({"model_type": "bert", "task": "emotion"} if "gsn" in family else {}))
    start.model.config.calibration_temperature = 1.5
    start.save_pretrained(tmp_path / "start")
    corrections = [[{**t, "label": t["label"].replace("joy", "anger")} for t in turns] for turns in easy_chats(20)]
    flags = ["--model", tmp_path / "start", "--train_file", write_chats(tmp_path / "a.jsonl", corrections)]
    flags += [
        "--learning_rate",
        1e-3,
        "--num_train_epochs",
        1,
        "--per_device_train_batch_size",
        8,
        "--disable_tqdm",
        True,
    ]
    command("train", *flags, "--output_dir", tmp_path / "kept")
    command("train", *flags, "--output_dir", tmp_path / "replaced", "--replace_labels", "--max_steps", 1)

    kept = emotion_pipeline(tmp_path / "kept")
    assert (kept.labels, emotion_pipeline(tmp_path / "replaced").labels) == (LABELS, ["anger", "neutral"])
    assert kept.model.config.calibration_temperature == 1.5
    other = [
        {"speaker": "AB"[n % 2], "text": text} for n, text in enumerate(["That is wonderful!", "Thank you so much."])
    ]
    before, after = (torch.tensor([turn["scores"]["joy"] for turn in model(other)]) for model in (start, kept))
    assert after.mean() > 0.6 * before.mean()
    scores = json.loads((tmp_path / "kept/scores.json").read_text())["validation"]
    for shown in (scores, scores["before"]):
        assert shown["interval"][0] <= shown["weighted_f1"] <= shown["interval"][1]
    assert "Before training: Weighted F1 on validation" in caplog.text
    assert f"({scores['turns']} turns; 95% interval" in caplog.text
