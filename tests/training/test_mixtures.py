import json
from collections import Counter

import pytest
import torch
import yaml
from runs import easy_run, parsed
from tiny import LABELS, chat, easy_chats, probabilities, write_chats
from torch.testing import assert_close

from compm import Conversation, Turn, emotion_pipeline
from compm.data.conversation import as_conversation
from compm.training.emotion.mixture import Mixture
from compm.training.run import build_trainer, read_task
from compm.training.sources import Source
from compm.training.splits import Part


@pytest.fixture
def flags(backbone, tmp_path):
    """Those of a small run, without its files."""
    whole = easy_run(backbone, tmp_path, 12, 9)
    return [*whole[:2], *whole[6:]]


def mixture(conversations, runs_share=0.0, **settings):
    return Mixture([Part("", Source("", **settings), conversations)], runs_share, seed=0)


def lone(count):
    return [Conversation((Turn("", f"message {number}", "joy"),)) for number in range(count)]


def test_files_add_up_on_the_command_line_and_replace_the_recipes(flags, tmp_path):
    (tmp_path / "r.yaml").write_text("train_file: [a, {path: b, weight: 2}]\nvalidation_file: c")
    from_recipe = parsed(tmp_path / "r.yaml", *flags).data
    assert (from_recipe.sources("train"), from_recipe.validation_file) == ([Source("a"), Source("b", 2)], ["c"])
    assert parsed(tmp_path / "r.yaml", *flags, "--train_file", "d", "e", "--train_file", "f").data.train_file == list(
        "def"
    )


def test_a_weight_repeats_a_file_or_walks_through_it():
    assert Counter(mixture(lone(10), weight=2).epoch(0)) == dict.fromkeys(lone(10), 2)
    fifths = [mixture(lone(10), weight=0.2).epoch(number) for number in range(5)]
    assert [len(epoch) for epoch in fifths] == [2] * 5
    assert {conversation for epoch in fifths for conversation in epoch} == set(lone(10))


def test_many_lone_messages_are_strung_together_and_none_is_lost():
    strung = mixture(lone(205)).epoch(0)
    assert [len(conversation.turns) for conversation in strung] == [10] * 20 + [5]
    assert {turn.text for conversation in strung for turn in conversation.turns} == {c.turns[0].text for c in lone(205)}


def test_typed_style_keeps_numbers_questions_and_labels():
    said = as_conversation(
        [{"speaker": "A", "text": text, "label": "joy"} for text in ("Wow, it is 3.50! Why?", "...")]
    )
    [typed] = mixture([said], 1).epoch(0)
    assert [(turn.text, turn.label) for turn in typed.turns] == [("wow it is 3.50 why?", "joy"), ("...", "joy")]
    assert 70 < mixture([said] * 400, 1, typed_share=0.25).epoch(0).count(typed) < 130


def test_each_epoch_gets_its_own_rows(flags, tmp_path):
    entry = f"{{path: {write_chats(tmp_path / 'a.jsonl', [chat(3, seed=seed) for seed in range(16)])}, weight: 0.5}}"
    files = ("--train_file", entry, "--validation_file", tmp_path / "1.jsonl")
    trainer, seen = build_trainer(read_task(parsed(*flags, *files, "--num_train_epochs", 2))), []
    collate = trainer.data_collator
    trainer.data_collator = lambda rows: seen.extend(id(row) for row in rows if "targets" in row) or collate(rows)
    trainer.train()
    assert len(seen) == len(set(seen)) == 16


def test_a_target_is_the_mapped_shares_then_the_teachers_mean_then_the_odds(
    flags, build, classify, checkpoint, tmp_path
):
    other = build("bert")
    other.save_pretrained(tmp_path / "other")
    graded = {"Annoyance": 2, "anger": 1, "joy": 1, "boredom": 4}
    turns = [{"speaker": "A", "text": "so ok", "label": graded}, {"speaker": "B", "text": "no", "label": "boredom"}]
    entry = {
        "path": str(write_chats(tmp_path / "graded.jsonl", [turns])),
        "labels": {"annoyance": "anger", "boredom": None},
        "teacher": [str(checkpoint), str(tmp_path / "other")],
        "teacher_weight": 0.2,
        "odds": {"joy": 3},
    }
    files = ("--train_file", json.dumps(entry), tmp_path / "0.jsonl", "--validation_file", tmp_path / "1.jsonl")
    rows = build_trainer(read_task(parsed(*flags, *files))).train_dataset
    taught = (probabilities(classify(turns)) + probabilities(other(turns))) / 2
    expected = torch.stack([0.8 * torch.tensor([0.75, 0.25, 0]) + 0.2 * taught[0], taught[1]]) * torch.tensor([1, 3, 1])
    assert_close(rows[0]["targets"], expected / expected.sum(1, keepdim=True))
    assert rows[1]["targets"].tolist() == [
        [float(label == turn["label"]) for label in LABELS] for turn in easy_chats(1)[0]
    ]


def test_each_validation_file_is_reported_and_their_mean_chooses(command, flags, tmp_path):
    (tmp_path / "parts").mkdir()
    for seed in (2, 3):
        write_chats(tmp_path / f"parts/{seed}.jsonl", easy_chats(40, seed))
    noise = write_chats(tmp_path / "noise.jsonl", [chat(9, seed=seed) for seed in range(3)])
    files = (
        "--train_file",
        f"{{path: {tmp_path}/parts/*.jsonl, weight: 2}}",
        "--validation_file",
        tmp_path / "1.jsonl",
        noise,
    )
    command("train", *flags, *files, "--num_train_epochs", 3)

    scores, state = (json.loads((tmp_path / f"run/{name}.json").read_text()) for name in ("scores", "trainer_state"))
    assert scores["validation_1"]["weighted_f1"] > 0.9 > scores["validation_2"]["weighted_f1"]
    assert scores["validation_2"]["turns"] == 27
    assert state["best_metric"] == pytest.approx(sum(part["weighted_f1"] for part in scores.values()) / 2)
    card = (tmp_path / "run/README.md").read_text()
    assert "| validation_2 | noise.jsonl | 3 | 27 |" in card
    recipe = yaml.safe_load(card.partition("```yaml")[2].partition("```")[0])
    assert recipe["train_file"] == [{"path": "*.jsonl", "weight": 2}]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{path: FILE, wieght: 2}", "did you mean weight?"),
        ("{path: FILE, weight: 0}", "weight is 0"),
        ("{path: FILE, typed_share: lots}", "between 0 and 1"),
        ("{path: FILE, labels: anger}", "labels must look like"),
        ("{path: FILE, odds: {rage: 2}}", "its odds name 'rage'"),
        ("{path: FILE, teacher_weight: 0.3}", "need a --teacher"),
        ("{path: FILE, labels: {anger: null, joy: null, neutral: null}}", "has no label left"),
        ("{weight: 2}", "looks like {path"),
        ("FILE.none*", "No such file"),
    ],
)
def test_a_wrong_entry_gives_one_line(refusal, flags, tmp_path, entry, message):
    assert message in refusal("train", *flags, "--train_file", entry.replace("FILE", str(tmp_path / "0.jsonl")))


def test_settings_that_would_do_nothing_are_refused(refusal, flags, tmp_path):
    weighted = f"{{path: {tmp_path / '0.jsonl'}, weight: 2}}"
    assert "not to one that is scored" in refusal("train", *flags, "--train_file", weighted, "--test_file", weighted)
    assert "emotion models only" in refusal(
        "train", *flags, "--train_file", weighted, "--model", "gsn", "--task", "response"
    )


def test_label_odds_move_the_finished_model_and_its_scores(command, refusal, flags, tmp_path):
    flags += ["--train_file", tmp_path / "0.jsonl", "--max_steps", 1]
    command("train", *flags)
    command("train", *flags, "--label_odds", "{Joy: 50}", "--output_dir", tmp_path / "glad")
    plain, glad = (probabilities(emotion_pipeline(tmp_path / name)(chat(4))) for name in ("run", "glad"))
    assert_close(glad, torch.nn.functional.normalize(plain * torch.tensor([1, 50, 1]), p=1))
    assert json.loads((tmp_path / "glad/scores.json").read_text())["validation"]["per_class"]["joy"]["recall"] == 1
    assert "--label_odds: its odds name 'glee'" in refusal("train", *flags, "--label_odds", "{glee: 2}")
