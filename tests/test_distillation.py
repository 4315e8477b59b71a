import json

import pytest
import torch
from safetensors.torch import load_file
from tiny import LABELS, chat, easy_chats, probabilities, write_chats
from torch.testing import assert_close

from compm import emotion_pipeline
from compm.conversation import as_conversation
from compm.training.arguments import parse_arguments
from compm.training.distillation import taught_targets
from compm.training.run import train
from compm.training.splits import read_splits


@pytest.fixture
def flags(backbone, tmp_path):
    train, validation = (write_chats(tmp_path / f"{seed}.jsonl", easy_chats(n, seed)) for seed, n in ((0, 12), (1, 9)))
    return [
        *("--backbone", backbone("bert", spread=0.05), "--train_file", train, "--validation_file", validation),
        *("--output_dir", tmp_path / "run", "--learning_rate", 5e-3, "--num_train_epochs", 1, "--disable_tqdm", True),
    ]


def parsed(*flags):
    return parse_arguments(list(map(str, flags)))


def test_a_target_mixes_the_label_with_the_teacher_in_the_students_order(flags, classify, checkpoint):
    turns = [{"speaker": "A", "text": "so great", "label": "joy"}, {"speaker": "B", "text": "oh no"}]
    label2id = {"joy": 0, "neutral": 1, "anger": 2}
    [targets] = taught_targets(str(checkpoint), 0.25, [as_conversation(turns)], label2id, parsed(*flags).training)
    taught = probabilities(classify(turns))[:, [classify.labels.index(label) for label in label2id]]
    assert_close(targets, torch.stack([0.25 * taught[0] + torch.tensor([0.75, 0, 0]), taught[1]]))


def test_a_teacher_without_weight_changes_nothing(command, flags, checkpoint, tmp_path):
    exact = [*flags, "--optim", "sgd", "--max_grad_norm", 0, "--memory_dropout", 0, "--gradient_accumulation_steps", 2]
    command("train", *exact)
    command("train", *exact, "--teacher", checkpoint, "--teacher_weight", 0, "--output_dir", tmp_path / "taught")
    assert_close(*(load_file(tmp_path / name / "model.safetensors") for name in ("run", "taught")), atol=1e-6, rtol=0)


@pytest.mark.parametrize("student", [[], ["--model", "gsn"]])
def test_a_student_learns_from_unlabelled_turns_what_only_its_teacher_knew(command, flags, teacher, tmp_path, student):
    uninformative = [[{"speaker": "A", "text": "wait", "label": label}] for label in LABELS]
    write_chats(tmp_path / "0.jsonl", uninformative)
    mislabelled = [[{**turn, "label": "joy"} for turn in turns] for turns in easy_chats(160, seed=3)]
    more = ("--unlabelled_file", write_chats(tmp_path / "more.jsonl", mislabelled), "--teacher", teacher)
    command("train", *flags, *student, *more, "--num_train_epochs", 4)

    assert json.loads((tmp_path / "run/scores.json").read_text())["validation"]["accuracy"] > 0.9
    assert emotion_pipeline(tmp_path / "run")("A: so broke")[0]["label"] == "anger"
    card = (tmp_path / "run/README.md").read_text()
    assert "| unlabelled | more.jsonl |" in card
    assert str(teacher.parent) not in card.partition("## Recipe")[2]


@pytest.fixture(scope="module")
def teacher(backbone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("teacher")
    data = ("--train_file", write_chats(folder / "train.jsonl", easy_chats(160)), "--output_dir", folder / "model")
    train(parsed(*data, "--backbone", backbone("bert", spread=0.05), "--learning_rate", 5e-3, "--num_train_epochs", 5))
    return folder / "model"


def test_held_out_conversations_in_the_unlabelled_file_are_not_learnt(flags, checkpoint, tmp_path):
    test, new = chat(4, seed=7), chat(3, seed=8)
    shouted = [{**turn, "text": f" {turn['text'].upper()}"} for turn in easy_chats(9, seed=1)[4]]
    export = write_chats(tmp_path / "all.jsonl", [*easy_chats(12), shouted, test, new, [{"speaker": "A", "text": " "}]])
    files = ("--test_file", write_chats(tmp_path / "test.jsonl", [test]), "--unlabelled_file", export)
    splits = read_splits(parsed(*flags, *files, "--teacher", checkpoint).data, 0)
    [kept] = splits.unlabelled
    assert [(turn.text, turn.label) for turn in kept.turns] == [(turn["text"], None) for turn in new]
    assert splits.digest() != read_splits(parsed(*flags).data, 0).digest()


def test_misuse_is_refused(refusal, flags, checkpoint, reply_checkpoint, tmp_path):
    assert "need a --teacher" in refusal("train", *flags, "--unlabelled_file", tmp_path / "0.jsonl")
    assert "between 0 and 1" in refusal("train", *flags, "--teacher", checkpoint, "--teacher_weight", 2)
    assert "not beside" in refusal("train", *flags, "--teacher", checkpoint, "--curriculum", "hcl")
    assert "emotion" in refusal("train", *flags, "--teacher", reply_checkpoint)
    for name in ("0", "1"):
        write_chats(tmp_path / f"{name}.jsonl", [[{"speaker": "A", "text": "ok", "label": n}] for n in ("up", "down")])
    assert "(anger, joy, neutral) are not the training data's (down, up)" in refusal(
        "train", *flags, "--teacher", checkpoint
    )
