"""`compm compare`, and the intervals and predictions of `compm evaluate`."""

import csv
import json
import shutil

import pytest
from tiny import chat, write_chats

from compm_cli.main import build_parser


@pytest.fixture(scope="module")
def other(build_gsn, tmp_path_factory):
    """A model of another family, and its folder."""
    classify, folder = build_gsn("roberta", "emotion"), tmp_path_factory.mktemp("other")
    classify.save_pretrained(folder)
    return classify, folder


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    chats = [chat(8, seed=seed) for seed in range(6)]
    for turns in chats:
        turns[0]["label"], turns[1]["text"] = None, ""
        for turn in turns[2:]:
            turn["text"] = f"=[/b]\x1b[2J {turn['text']}"
    return chats, write_chats(tmp_path_factory.mktemp("labelled") / "chats.jsonl", chats)


def test_evaluate_gives_intervals_and_saves_what_predict_would(command, checkpoint, labelled, tmp_path):
    flags = (labelled[1], "--model", checkpoint)
    report = json.loads(command("evaluate", *flags, "--json", "--output", tmp_path / "scored.csv"))
    command("predict", *flags, "--output", tmp_path / "predicted.csv")
    assert (tmp_path / "scored.csv").read_bytes() == (tmp_path / "predicted.csv").read_bytes()
    low, high = report["interval"]
    assert low < report["weighted_f1"] < high
    assert f"(95% interval {100 * low:.1f} to {100 * high:.1f})" in command("evaluate", *flags)


def test_compare_gives_the_difference_and_every_disagreement(command, classify, checkpoint, other, labelled, tmp_path):
    (chats, path), output = labelled, tmp_path / "apart.csv"
    flags = (path, "--model", checkpoint, "--model", other[1])
    report = json.loads(command("compare", *flags, "--json", "--output", output))
    alone = [json.loads(command("evaluate", path, "--model", own, "--json")) for own in (checkpoint, other[1])]
    assert report["difference"] == pytest.approx(alone[1]["weighted_f1"] - alone[0]["weighted_f1"])
    assert report["per_class"]["joy"]["scores"] == [own["per_class"]["joy"]["f1"] for own in alone]

    expected = [
        (place + 1, turn["text"], turn["label"], first["label"], second["label"])
        for turns in chats
        for place, (turn, first, second) in enumerate(zip(turns, classify(turns), other[0](turns), strict=True))
        if turn["label"] and first["label"] != second["label"]
    ]
    found = [tuple(own[key] for key in ("turn", "text", "label", "first", "second")) for own in report["disagreements"]]
    assert sorted(found) == sorted(expected) != []
    right = report["right_where_they_disagree"]
    assert right["second"] - right["first"] == pytest.approx(36 * (alone[1]["accuracy"] - alone[0]["accuracy"]))
    with output.open(encoding="utf-8-sig", newline="") as saved:
        assert [row["text"] for row in csv.DictReader(saved)] == [f"'{own[1]}" for own in found]

    printed = command("compare", *flags)
    assert f"second minus first: {100 * report['difference']:+.1f}" in printed
    assert ("[/b]" in printed, "\x1b" in printed) == (True, False)


def test_a_folder_of_seeds_is_compared_by_its_mean(command, refusal, checkpoint, other, labelled, tmp_path):
    for seed, model in enumerate((checkpoint, other[1], checkpoint)):
        shutil.copytree(model, tmp_path / f"seed-{seed}")
    for finished in (0, 1):
        (tmp_path / f"seed-{finished}/scores.json").write_text("{}")
    flags = (labelled[1], "--model", checkpoint, "--model", tmp_path)
    report = json.loads(command("compare", *flags, "--json"))
    [[first], [same, second]] = report["by_seed"]
    assert (same, report["difference"]) == (first, pytest.approx((second - first) / 2))
    assert "of 2 seeds" in command("compare", *flags)
    assert "name one, such as" in refusal("evaluate", labelled[1], "--model", tmp_path)


def test_compare_refuses_what_it_cannot_pair(refusal, checkpoint, reply_checkpoint, labelled, tmp_path):
    path, both = labelled[1], ("--model", checkpoint) * 2
    assert "name two models" in refusal("compare", path, "--model", checkpoint)
    assert "emotion" in refusal("compare", path, "--model", checkpoint, "--model", reply_checkpoint)
    assert "is the input" in refusal("compare", path, *both, "--output", path)
    assert "is the input" in refusal("evaluate", path, "--model", checkpoint, "--output", path)
    (tmp_path / "a.csv").write_text("speaker,text,label\nA,ok,Mad\nB,ok,joy\n")
    assert "not the model's: mad" in refusal("compare", tmp_path / "a.csv", *both)


def test_a_revision_pins_the_model_before_it():
    arguments = build_parser().parse_args(["compare", "a.csv", "--model", "a/b", "--revision", "v1", "--model", "a/b"])
    assert arguments.models == [("a/b", "v1"), ("a/b", None)]
