import csv
import json
from collections import Counter

import openpyxl
import pytest
from tiny import LABELS

from compm.data.reading import read_chats
from compm_cli.main import main

CHATS, TURNS = 12, 6


def write_labelled(path, chats=CHATS, turns=TURNS, text="{chat} says {turn}"):
    """The later a row, the surer its prediction."""
    with path.open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["ticket", "speaker", "text", "predicted_emotion", "confidence", *(f"p_{n}" for n in LABELS)])
        for row in range(chats * turns):
            (chat, turn), share = divmod(row, turns), 0.51 + 0.4 * row / (chats * turns)
            said = text.format(chat=chat, turn=turn)
            writer.writerow([f"T{chat}", "AB"[turn % 2], said, "anger", share, share, 1 - share, 0])
    return path


def records_of(path):
    header, *rows = openpyxl.load_workbook(path)["to check"].values
    return [dict(zip(header, row, strict=True)) for row in rows]


def fill_in(path, labels):
    """Labels each row by why it was picked, and sorts the rows by that, as a user might."""
    records = sorted(records_of(path), key=lambda record: record["picked"] or "")
    book = openpyxl.load_workbook(path)
    for row, record in zip(book["to check"].iter_rows(min_row=2), records, strict=True):
        for cell, value in zip(row, (record | {"emotion": labels.get(record["picked"])}).values(), strict=True):
            cell.value = value
    book.save(path)


@pytest.fixture
def sheet(tmp_path, command):
    command("review", write_labelled(tmp_path / "labelled.csv"), "--count", 20, "--output", tmp_path / "to_check.xlsx")
    return tmp_path / "to_check.xlsx"


def test_half_the_turns_are_random_and_half_the_most_doubtful_each_in_its_conversation(sheet):
    records = records_of(sheet)
    picked = {(int(r["conversation"][1:]), r["turn"] - 1): r["picked"] for r in records if r["picked"]}
    others = [place for row in range(CHATS * TURNS) if picked.get(place := divmod(row, TURNS)) != "at random"]

    assert Counter(picked.values()) == {"at random": 10, "for doubt": 10}
    assert [place for place, reason in picked.items() if reason == "for doubt"] == others[:10]
    assert [r["text"] for r in records] == [f"{c} says {t}" for c in sorted(dict(list(picked))) for t in range(TURNS)]
    assert {(r["picked"], r["suggestion"], r["emotion"]) for r in records} == {
        (None, None, None),
        ("at random", None, None),
        ("for doubt", "anger", None),
    }


def test_the_label_column_has_a_drop_down(sheet):
    book = openpyxl.load_workbook(sheet)
    [drop_down] = book["to check"].data_validations.dataValidation
    assert (str(drop_down.sqref), drop_down.formula1) == (f"E2:E{book['to check'].max_row}", "labels!$A$1:$A$3")
    assert [row[0] for row in book["labels"].values] == LABELS


def test_scores_use_the_random_labels_and_training_learns_the_others(sheet, command, checkpoint, tmp_path):
    fill_in(sheet, {"at random": "Joy ", "for doubt": "neutral"})
    report = json.loads(command("evaluate", sheet, "--model", checkpoint, "--json"))
    assert (report["turns"], report["per_class"]["joy"]["support"]) == (10, 10)

    learnt = read_chats(sheet, labelled=True, split="train").conversations
    assert Counter(turn.label for chat in learnt for turn in chat.turns if turn.label) == {"neutral": 10}
    assert all([turn.text[-1] for turn in chat.turns] == list("012345") for chat in learnt)

    run = tmp_path / "run"
    command("train", "--model", checkpoint, "--train_file", sheet, "--output_dir", run, "--max_steps", 1)
    validation = json.loads((run / "scores.json").read_text())["validation"]
    assert (validation["turns"], validation["per_class"]["joy"]["support"]) == (10, 10)


def test_doubtful_labels_alone_give_no_score(sheet, refusal, checkpoint):
    fill_in(sheet, {"for doubt": "joy"})
    assert "scoring needs the turns picked at random" in refusal("evaluate", sheet, "--model", checkpoint)


def test_a_sheet_is_never_overwritten(sheet, refusal):
    before = sheet.read_bytes()
    assert "may hold your labels" in refusal("review", sheet.with_name("labelled.csv"), "--output", sheet)
    assert sheet.read_bytes() == before


def test_a_long_chat_gives_excerpts_and_a_canned_text_is_doubted_once(tmp_path, command):
    chats, sheet = write_labelled(tmp_path / "long.csv", 1, 2000, text="=1+1"), tmp_path / "to_check.xlsx"
    command("review", chats, "--count", 6, "--output", sheet)
    records = records_of(sheet)

    assert Counter(r["picked"] for r in records if r["picked"]) == {"at random": 3, "for doubt": 1}
    assert len(records) <= 4 * 34
    assert all(r["conversation"].startswith("T0, from turn ") for r in records)
    assert {cell.data_type for cell in openpyxl.load_workbook(sheet)["to check"]["D"]} == {"s"}


def test_the_advice_names_the_model_for_the_chats_language(tmp_path, capsys):
    chats = write_labelled(tmp_path / "de.csv", text="Leider ist meine Bestellung {chat} immer noch nicht angekommen")
    main(["review", str(chats), "--output", str(tmp_path / "to_check.xlsx")])
    assert "compm train --model multilingual --train_file" in capsys.readouterr().err
