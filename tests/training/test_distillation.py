import json

import pytest
import torch
from runs import easy_run, parsed
from safetensors.torch import load_file
from tiny import LABELS, chat, easy_chats, probabilities, write_chats
from torch.testing import assert_close

from compm import ConversationEmotionPipeline, emotion_pipeline
from compm.data.conversation import as_conversation
from compm.training.emotion.teachers import label_shares, with_targets
from compm.training.run import build_trainer, read_task, train
from compm.training.sources import Source
from compm.training.splits import Part, read_splits


@pytest.fixture
def flags(backbone, tmp_path):
    return easy_run(backbone, tmp_path, 12, 9)


@pytest.fixture
def targets_of(flags, tmp_path):
    def targets(teacher, weight, chats, *more, labels=LABELS):
        arguments = parsed(*flags, *more, "--teacher", teacher, "--teacher_weight", weight)
        taught = with_targets(Part("", Source(""), list(map(as_conversation, chats))), labels, arguments)
        return [label_shares(conversation, labels) for conversation in taught.conversations]

    return targets


@pytest.fixture
def asked_turns(monkeypatch):
    """The turns of each conversation that any emotion pipeline has scored."""
    asked, logits = [], ConversationEmotionPipeline.logits

    def counted(self, conversations, *more):
        asked.extend(len(conversation.turns) for conversation in conversations)
        return logits(self, conversations, *more)

    monkeypatch.setattr(ConversationEmotionPipeline, "logits", counted)
    return asked


def test_a_target_mixes_the_label_with_the_teacher_in_the_students_order(targets_of, classify, checkpoint):
    turns = [{"speaker": "A", "text": "so great", "label": "joy"}, {"speaker": "B", "text": "oh no"}]
    labels = ["joy", "neutral", "anger"]
    [targets] = targets_of(checkpoint, 0.25, [turns], labels=labels)
    taught = probabilities(classify(turns))[:, [classify.labels.index(label) for label in labels]]
    assert_close(targets, torch.stack([0.25 * taught[0] + torch.tensor([0.75, 0, 0]), taught[1]]))


@pytest.mark.parametrize("family", ["build", "build_cosmic", "build_gsn"])
def test_a_teacher_is_asked_again_only_if_its_answer_can_differ(request, targets_of, asked_turns, tmp_path, family):
    classify = request.getfixturevalue(family)(**({"model_type": "bert", "task": "emotion"} if "gsn" in family else {}))
    folder, chats = tmp_path / "teacher", [chat(4, speakers=2), chat(2, seed=1)]

    def asked(chats, *more):
        classify.save_pretrained(folder)
        asked_turns.clear()
        targets = targets_of(folder, 1, chats, *more)
        turns = list(asked_turns)
        assert_close(targets, list(map(probabilities, classify(chats))), atol=0.05 if more else 1e-5, rtol=0)
        return turns

    assert asked(chats) == [4, 2]
    assert asked(chats) == []
    assert asked(chats, "--bf16") == [4, 2]
    assert asked([[{**turn, "speaker": turn["text"]} for turn in chats[0]], chats[1]]) == [4, 2]
    classify.model.config.calibration_temperature = 2.0
    assert asked(chats) == [4, 2]
    with torch.no_grad():
        classify.model.classifier.weight.neg_()
    assert asked(chats) == [4, 2]


def test_a_teacher_without_weight_is_asked_only_where_a_label_is_missing(targets_of, asked_turns, classify, checkpoint):
    labelled = [{"speaker": "A", "text": "so great", "label": "joy"}]
    partly = [*labelled, {"speaker": "B", "text": "oh no"}]
    targets = targets_of(checkpoint, 0, [labelled, partly, labelled])
    assert asked_turns == [2]
    joy = torch.eye(len(LABELS))[LABELS.index("joy")]
    assert_close(targets, [joy[None], torch.stack([joy, probabilities(classify(partly))[1]]), joy[None]])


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
    assert "emotion" in refusal("train", *flags, "--teacher", reply_checkpoint)
    for name in ("0", "1"):
        write_chats(tmp_path / f"{name}.jsonl", [[{"speaker": "A", "text": "ok", "label": n}] for n in ("up", "down")])
    assert "(anger, joy, neutral) are not the training data's (down, up)" in refusal(
        "train", *flags, "--teacher", checkpoint
    )


def test_a_teacher_a_curriculum_and_smoothing_soften_one_target(flags, checkpoint, classify):
    more = ("--teacher", checkpoint, "--teacher_weight", 1, "--curriculum", "uc", "--label_smoothing_factor", 0.3)
    task = read_task(parsed(*flags, *more, "--memory", "none"))
    trainer = build_trainer(task)
    trainer.state.max_steps = 10
    loss, output = trainer.compute_loss(trainer.model, trainer.data_collator([trainer.train_dataset[0]]), True)
    wheel = torch.tensor([[3 / 4, 0, 1 / 4], [0, 3 / 4, 1 / 4], [1 / 5, 1 / 5, 3 / 5]])
    targets = 0.7 * probabilities(classify(task.splits.train[0])) @ wheel + 0.1
    assert loss.item() == pytest.approx(-(targets * output.logits[0].log_softmax(1)).sum(1).mean().item(), rel=1e-5)
