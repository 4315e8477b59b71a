import json
from collections import Counter
from itertools import islice

import numpy as np
import pytest
import torch
from runs import parsed
from tiny import LABELS, chat, write_chats

from compm import InputError
from compm.data.conversation import as_conversation
from compm.evaluation.emotion_wheel import confusable_labels, place_labels, similarities
from compm.evaluation.scores import LabelledTurns
from compm.training.arguments import CurriculumArguments
from compm.training.emotion.curriculum import Curriculum, difficulty, hardened
from compm.training.run import build_trainer, read_task

MELD = ["anger", "disgust", "fear", "joy", "neutral", "sadness", "surprise"]
IEMOCAP = ["angry", "excited", "frustrated", "happy", "neutral", "sad"]
EMORYNLP = ["joyful", "mad", "neutral", "peaceful", "powerful", "sad", "scared"]


def labelled(labels, speakers="AB"):
    turns = [{"speaker": speakers[i % len(speakers)], "text": "ok", "label": label} for i, label in enumerate(labels)]
    return as_conversation(turns)


# Ten conversations of one speaker, hardest first: number i has 9 - i shifts in 10 turns.
CHATS = [labelled([("joy", "anger")[min(turn, 9 - i) % 2] for turn in range(10)], "A") for i in range(10)]


def curriculum(name, labels=MELD, **settings):
    return Curriculum(CurriculumArguments(name, **settings), CHATS, labels)


def test_difficulty():
    assert (difficulty(labelled("ACCBB")), difficulty(labelled("ACCBB"), "speaker")) == (4 / 7, 5 / 7)
    assert difficulty(labelled(["A", None, "A", None, "B"], "A")) == 2 / 4


@pytest.mark.parametrize(
    ("labels", "pairs", "diagonal"),
    [
        (
            IEMOCAP,
            {"excited happy": 0.8090, "frustrated sad": 0.3090},
            [0.8571, 0.5062, 0.6777, 0.5062, 0.5455, 0.6777],
        ),
        (
            MELD,
            {"anger disgust": 0.5878, "joy surprise": 0.5878, "anger fear": 0.3090, "disgust fear": 0.9511},
            [0.4903, 0.3729, 0.4162, 0.5778, 0.5385, 0.8750, 0.5778],
        ),
        (
            EMORYNLP,
            {"joyful powerful": 0.9511, "joyful peaceful": 0.8090, "peaceful powerful": 0.5878, "mad scared": 0.3090},
            [0.3445, 0.6888, 0.5385, 0.3938, 0.3729, 0.8750, 0.6888],
        ),
    ],
)
def test_the_wheel_gives_the_known_similarities_and_targets(labels, pairs, diagonal):
    alike = similarities(place_labels(labels, {}))
    found = {
        f"{first} {second}": alike[i, j]
        for i, first in enumerate(labels)
        for j, second in enumerate(labels)
        if i < j and alike[i, j] and "neutral" not in (first, second)
    }
    assert found == pytest.approx(pairs, abs=1e-4)
    assert curriculum("uc", labels).targets(0).diagonal() == pytest.approx(diagonal, abs=1e-4)
    assert set(confusable_labels(labels)) == {label for pair in pairs for label in pair.split()}


def test_targets_harden_as_the_update_rule_says():
    targets, anger = curriculum("uc").targets(0), []
    for _ in range(11):
        assert targets.sum(1) == pytest.approx(1)
        anger.append(targets[0, 0])
        targets = hardened(targets, 0.75)
    assert [*anger[:6], anger[10]] == pytest.approx([0.4903, 0.7234, 0.8282, 0.8859, 0.9211, 0.9442, 0.9883], abs=1e-4)


def test_spellings_and_given_angles():
    spelt = place_labels(["Happiness", "SURPRISED", "no_emotion", "fru", "Afraid!"], {})
    assert spelt == [27, 81, None, 189, 171]
    given = {"Grateful": "315", "worried": "Fear", "other": "neutral", "joy": 0}
    assert place_labels(["grateful", "joy", "other", "worried"], given) == [315, 0, None, 171]
    assert similarities([90, 80, 100])[0].tolist() == [1, 1 / 3, 1 / 3]
    with pytest.raises(InputError, match=r"no place for: grateful, worried\..*label_angles: \{grateful: 27\}"):
        place_labels(["grateful", "joy", "worried"], {})


@pytest.mark.parametrize(
    ("name", "soft", "narrow"),
    [
        ("cc", (0, 0), (0, 2)),
        ("uc", (0, 2), None),
        ("ccf", (1, 2), (0, 1)),
        ("ucf", (0, 1), (1, 2)),
        ("hcl", (0, 2), (0, 2)),
    ],
)
def test_each_schedule(name, soft, narrow):
    """The spans are in thirds of the run."""
    plan = curriculum(name)
    weights = np.array([plan.targets((step + 0.5) / 900)[0, 0] for step in range(900)])
    inside = weights[300 * soft[0] : 300 * soft[1]]
    assert (weights < 1).sum() == len(inside)
    assert len(set(inside)) == (15 if len(inside) else 0)
    assert (np.diff(inside) >= 0).all()  # so they never start again at a new bucket
    if narrow is None:
        assert not plan.buckets
        return
    draws, start = list(islice(plan.draws(900, seed=0), 900)), 300 * narrow[0]
    assert start == 0 or Counter(draws[:start]) == dict.fromkeys(range(10), 30)
    passes = 10 * (narrow[1] - narrow[0])
    for opened in (2, 4, 6, 8):
        assert Counter(draws[start : start + passes * opened]) == dict.fromkeys(range(10 - opened, 10), passes)
        start += passes * opened
    assert Counter(draws[start:]) == dict.fromkeys(range(10), (900 - start) // 10)


def test_more_buckets_than_conversations():
    assert [bucket.tolist() for bucket in curriculum("cc", curriculum_buckets=50).buckets] == [
        [9 - i] for i in range(10)
    ]


@pytest.fixture
def flags(backbone, tmp_path):
    data = write_chats(tmp_path / "a.jsonl", [chat(3 + seed % 6, seed=seed) for seed in range(20)])
    held_out = write_chats(tmp_path / "b.jsonl", [chat(3 + seed % 6, seed=seed) for seed in range(20, 24)])
    return [
        *(
            "--backbone",
            backbone(),
            "--train_file",
            data,
            "--validation_file",
            held_out,
            "--output_dir",
            tmp_path / "run",
        ),
        *("--disable_tqdm", True, "--logging_steps", 1, "--per_device_train_batch_size", 2, "--save_strategy", "no"),
    ]


def trainer_for(*flags):
    return build_trainer(read_task(parsed(*flags)))


def test_a_run_keeps_its_steps_and_rates_and_starts_with_the_easiest(flags):
    plain, hybrid = (trainer_for(*flags, "--memory", "none", "--curriculum", name) for name in ("none", "HCL"))
    rows, seen, collate = list(map(id, hybrid.train_dataset)), [], hybrid.data_collator
    hybrid.data_collator = lambda batch: seen.extend(rows.index(id(row)) for row in batch) or collate(batch)
    for trainer in (plain, hybrid):
        trainer.args.eval_strategy = "no"
        trainer.train()
    rates = [[entry.get("learning_rate") for entry in trainer.state.log_history] for trainer in (plain, hybrid)]
    assert rates[0] == rates[1]
    assert hybrid.state.global_step == hybrid.state.max_steps == 30
    assert seen == list(islice(hybrid.curriculum.draws(60, seed=42), 60))
    assert set(seen[:3]) <= set(hybrid.curriculum.buckets[0])


@pytest.mark.parametrize("model", ["compm", "gsn", "cosmic --comet none --utterance_encoder"])
def test_training_takes_soft_targets_and_evaluation_the_true_labels(flags, backbone, model):
    own = [*model.split(), backbone()] if "cosmic" in model else [model]
    trainer = trainer_for(*flags, "--model", *own, "--curriculum", "uc")
    trainer.state.max_steps = 10
    batch = trainer.data_collator([trainer.train_dataset[0], trainer.train_dataset[1]])
    labelled = batch["labels"][..., 0] >= 0
    gold = batch["labels"][labelled].argmax(1)
    loss, output = trainer.compute_loss(trainer.model.train(), dict(batch), return_outputs=True)
    targets = torch.tensor([[3, 0, 1], [0, 3, 1], [1, 1, 3]]) / torch.tensor([[4], [4], [5]])
    assert LABELS == ["anger", "joy", "neutral"]
    expected = -(targets[gold] * output.logits[labelled].log_softmax(1)).sum(1).mean()
    assert loss.item() == pytest.approx(expected.item())
    batch = trainer.data_collator(trainer.eval_dataset[:2])
    true_loss = trainer.model.eval()(**batch).loss.item()
    assert trainer.compute_loss(trainer.model, dict(batch)).item() == pytest.approx(true_loss)


def test_a_recipe_places_its_own_labels(command, refusal, flags, tmp_path):
    own = [[{**turn, "label": {"joy": "Grateful"}.get(turn["label"], turn["label"])} for turn in chat(6)]] * 4
    write_chats(tmp_path / "a.jsonl", own)
    write_chats(tmp_path / "b.jsonl", [own[0][:2]])
    assert "no place for: grateful" in refusal("train", *flags, "--curriculum", "hcl")
    (tmp_path / "r.yaml").write_text("curriculum: hcl\nlabel_angles:\n  Grateful: 315\n")
    command("train", tmp_path / "r.yaml", *flags, "--max_steps", 2)
    assert json.loads((tmp_path / "run/run.json").read_text())["curriculum"] == "hcl"


def test_a_run_does_not_resume_under_another_curriculum(command, refusal, flags, tmp_path):
    command("train", *flags, "--max_steps", 1, "--save_strategy", "epoch")
    (tmp_path / "run/scores.json").unlink()
    assert "different curriculum" in refusal(
        "train", *flags, "--max_steps", 1, "--save_strategy", "epoch", "--curriculum", "cc"
    )


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("--curriculum easy", "use one of: none, cc, uc, ccf, ucf, hcl"),
        ("--curriculum cc --curriculum_buckets 0", "--curriculum_buckets must be"),
        ("--curriculum uc --curriculum_decay 1", "--curriculum_decay must be"),
        ("--curriculum uc --label_angles joy", "must look like"),
        ('--curriculum uc --label_angles {"jyo":1}', "'jyo', which is not one of the labels"),
        ('--curriculum uc --label_angles {"joy":"nan"}', "give degrees"),
        ("--curriculum uc --model gsn --task response", "emotion models only"),
    ],
)
def test_mistakes_give_one_line(refusal, flags, extra, message):
    assert message in refusal("train", *flags, *extra.split())


def test_the_confusable_labels_are_scored_apart():
    labels = ["anger", "fear", "neutral", "sadness"]
    turns = LabelledTurns([labelled(["anger", "anger", "fear", "neutral"])], [torch.eye(4)[[0, 1, 1, 0]]], labels)
    expected = {"labels": ["anger", "fear"], "turns": 3, "weighted_f1": pytest.approx((2 * 1 / 2 + 2 / 3) / 3)}
    assert turns.report("weighted_f1", 1.0)["confusable"] == expected
