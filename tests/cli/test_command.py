import contextlib
import csv
import gc
import io
import json
import os
import pty
import resource
import shutil
import subprocess

import openpyxl
import pyarrow.parquet as pq
import pytest
from processes import COMPM, environment, python, run
from safetensors.torch import load_file, save_file
from tiny import LABELS, chat, write_chats

from compm.data import writing
from compm.data.atomic import replacing
from compm_cli import predict
from compm_cli.main import main

ADDED = ["predicted_emotion", "confidence", *(f"p_{label}" for label in LABELS)]
HEADER = ["note", "chat", "speaker", "text"]
ROWS = [
    ["007", "b", "Ana", "it broke"],
    ["NA", "a", "Ben", "oh no\n谢谢"],
    ["-5", "b", "Ben", ""],
    ["<r>x</r>", "b", "@Ben", "=SUM(A1)"],
    ["bell \x07", "a", "Ben", "-so what"],
]


@pytest.fixture
def source(tmp_path):
    with (tmp_path / "chats.csv").open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([HEADER, *ROWS])
    return tmp_path / "chats.csv"


def read_back(path):
    if path.suffix == ".xlsx":
        cells = list(openpyxl.load_workbook(path).active.iter_rows())
        assert all(cell.data_type != "f" for row in cells for cell in row)
        return [
            [openpyxl.utils.escape.unescape(c.value) if c.data_type == "s" else c.value for c in row] for row in cells
        ]
    if path.suffix == ".parquet":
        records = pq.read_table(path).to_pylist()
    elif path.suffix == ".json":
        records = json.loads(path.read_text(encoding="utf-8"))
    else:
        records = list(map(json.loads, path.read_text(encoding="utf-8").splitlines()))
    return [list(records[0]), *(list(record.values()) for record in records)]


@pytest.mark.parametrize("suffix", [".xlsx", ".json", ".jsonl", ".parquet"])
def test_every_row_and_column_comes_back_in_order(command, source, checkpoint, classify, suffix):
    output = source.with_suffix(suffix)
    assert command("predict", source, "--model", checkpoint, "--output", output) == ""
    header, *rows = read_back(output)
    assert header == HEADER + ADDED
    assert [[cell or "" for cell in row[:4]] for row in rows] == ROWS
    assert rows[2][4:] == [None] * 5
    for indices in ([0, 3], [1, 4]):
        expected = classify([{"speaker": ROWS[index][2], "text": ROWS[index][3]} for index in indices])
        for index, turn in zip(indices, expected, strict=True):
            assert rows[index][4] == turn["label"]
            assert rows[index][5:] == pytest.approx([turn["score"], *turn["scores"].values()], abs=1e-5)


def test_csv_holds_no_formula(command, source, checkpoint, tmp_path):
    printed = command("predict", source, "--model", checkpoint)
    command("predict", source, "--model", checkpoint, "--output", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == printed.encode("utf-8-sig")
    header, *rows = csv.reader(io.StringIO(printed))
    assert header == HEADER + ADDED
    assert [row[:4] for row in rows] == [
        *ROWS[:3],
        ["<r>x</r>", "b", "'@Ben", "'=SUM(A1)"],
        ["bell \x07", "a", "Ben", "'-so what"],
    ]


def test_no_column_is_lost_to_a_shared_name(command, checkpoint, tmp_path):
    (tmp_path / "in.csv").write_text("speaker,text,confidence,x,x,\nA,ok,high,1,2,3\n")
    command("predict", tmp_path / "in.csv", "--model", checkpoint, "--output", tmp_path / "out.jsonl")
    header, row = read_back(tmp_path / "out.jsonl")
    assert header == ["speaker", "text", "input_confidence", "x", "x_5", "column_6", *ADDED]
    assert row[:6] == ["A", "ok", "high", "1", "2", "3"]


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError("No space left on device")])
def test_a_failed_write_keeps_the_old_output(command, source, checkpoint, monkeypatch, failure):
    def fail_half_way(results, path):
        path.write_text("half")
        raise failure

    output = source.with_name("out.csv")
    output.write_text("earlier result")
    monkeypatch.setitem(writing.WRITERS, ".csv", fail_half_way)
    with pytest.raises(SystemExit) as stop:
        command("predict", source, "--model", checkpoint, "--output", output)
    assert stop.value.code
    assert output.read_text() == "earlier result"
    assert sorted(path.name for path in source.parent.iterdir()) == [".out.csv.progress", "chats.csv", "out.csv"]


@pytest.mark.parametrize(
    ("output", "message"),
    [("chats.csv", "is the input"), ("link.csv", "is the input"), ("no/out.csv", "no such folder"), ("a.pdf", ".html")],
)
def test_an_unusable_output_is_refused_before_the_model_loads(refusal, source, output, message):
    before = source.read_bytes()
    source.with_name("link.csv").symlink_to(source)
    assert message in refusal("predict", source, "--model", "unused", "--output", source.parent / output)
    assert source.read_bytes() == before


def test_an_export_comes_back_whole_with_no_label_for_a_notice(checkpoint, tmp_path, capsys):
    (tmp_path / "chat").mkdir()
    (tmp_path / "chat/a.txt").write_text("13/03/25, 17:05 - Ben left\n13/03/25, 17:06 - Ana: oh no\n")
    main(["predict", str(tmp_path / "chat"), "--model", str(checkpoint)])
    printed = capsys.readouterr()
    notice, speech = csv.DictReader(io.StringIO(printed.out))
    assert (notice["notice"], notice["predicted_emotion"], notice["confidence"]) == ("Ben left", "", "")
    assert (speech["time"], speech["text"]) == ("2025-03-13 17:06:00", "oh no")
    assert speech["predicted_emotion"] in LABELS
    (line,) = printed.err.splitlines()
    assert line.startswith(f"Read {tmp_path / 'chat'} as WhatsApp, ASCII, 1 file;")
    assert line.endswith("1 conversation, 1 speaker, 1 turn, 1 row without speech")


def test_a_file_in_the_input_folder_is_not_overwritten(refusal, source):
    assert "is in the input folder" in refusal("predict", source.parent, "--model", "unused", "--output", source)


def test_the_output_keeps_a_cells_html_and_empty_objects(command, checkpoint, classify, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"speaker": "A", "text": "<p>it broke</p>", "metadata": {}}')
    command("predict", tmp_path / "in.jsonl", "--model", checkpoint, "--output", tmp_path / "out.parquet")
    row = read_back(tmp_path / "out.parquet")[1]
    assert row[:3] == ["A", "<p>it broke</p>", "{}"]
    assert row[4] == pytest.approx(classify("A: it broke")[0]["score"], abs=1e-5)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("suffix", [*writing.WRITERS, ".html"])
@pytest.mark.parametrize("room", [100, 4000])
def test_a_full_disk_gives_one_line(refusal, checkpoint, tmp_path, monkeypatch, suffix, room):
    def on_a_full_disk(path):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
        return replacing(path)

    usual, output = resource.getrlimit(resource.RLIMIT_FSIZE), tmp_path / f"out{suffix}"
    source = write_chats(tmp_path / "in.jsonl", [chat(150)])
    monkeypatch.setattr(predict, "replacing", on_a_full_disk)
    try:
        message = refusal("predict", source, "--model", checkpoint, "--output", output)
        gc.collect(1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert message.startswith(f"compm: cannot write {output}: ")
    assert "File too large" in message
    assert sorted(tmp_path.iterdir()) == [tmp_path / f".out{suffix}.progress", source]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux")
def test_a_full_disk_behind_standard_output_gives_one_line(refusal, source, checkpoint):
    with open("/dev/full", "w") as full, contextlib.redirect_stdout(full):  # closing fails if anything is left to flush
        assert "No space left" in refusal("predict", source, "--model", checkpoint)


def test_escape_codes_in_a_file_stay_text_in_the_summary_and_in_training(command, checkpoint, tmp_path, capsys):
    (tmp_path / "a.csv").write_text("a\x1b[2J,b\n1,2\n")
    main(["predict", str(tmp_path / "a.csv"), "--model", str(checkpoint), "--text_column", "a2J"])
    assert "text 'a [2J'" in capsys.readouterr().err
    with pytest.raises(SystemExit, match=r"columns found: a \[2J, b"):
        command("train", "--train_file", tmp_path / "a.csv", "--output_dir", tmp_path / "run")


def test_a_message_too_long_for_excel_is_not_cut(refusal, checkpoint, tmp_path):
    (tmp_path / "in.txt").write_text("A: " + "ok " * 20_000)
    assert "32,767" in refusal("predict", tmp_path / "in.txt", "--model", checkpoint, "--output", tmp_path / "o.xlsx")


def test_evaluate(command, classify, checkpoint, tmp_path):
    turns = chat(20)
    predicted = [turn["label"] for turn in classify(turns)]
    wrong = {label: LABELS[index - 1] for index, label in enumerate(LABELS)}
    gold = [label.upper() for label in predicted[:12]] + [wrong[label] for label in predicted[12:16]] + [None] * 4
    path = write_chats(tmp_path / "a.jsonl", [[{**turn, "label": g} for turn, g in zip(turns, gold, strict=True)]])
    report = json.loads(command("evaluate", path, "--model", checkpoint, "--json"))
    assert (report["turns"], report["accuracy"], report["metric"]) == (16, 0.75, "weighted_f1")
    printed = command("evaluate", path, "--model", checkpoint)
    assert f"Weighted F1: {100 * report['weighted_f1']:.1f}" in printed
    assert all(word in printed for word in (*LABELS, "Emotion shifts", "Calibration error"))


def test_evaluate_says_when_the_labels_are_not_the_models(refusal, checkpoint, tmp_path):
    (tmp_path / "a.csv").write_text("speaker,text,label\nA,ok,Mad\nB,ok,joy\n")
    message = refusal("evaluate", tmp_path / "a.csv", "--model", checkpoint)
    assert "not the model's: mad. The model's are: anger, joy, neutral" in message


def test_a_dataset_by_name_and_configuration(command, refusal, checkpoint, tmp_path):
    files = {name: write_chats(tmp_path / f"{name}.jsonl", [chat(size)]) for name, size in (("small", 2), ("large", 5))}
    configs = "".join(
        f"- config_name: {name}\n  data_files:\n  - split: test\n    path: {path.name}\n"
        for name, path in files.items()
    )
    (tmp_path / "README.md").write_text(f"---\nconfigs:\n{configs}---\n")
    flags = ("--dataset_name", tmp_path, "--dataset_config_name", "large", "--model", checkpoint)
    assert command("predict", *flags) == command("predict", files["large"], "--model", checkpoint)
    assert "splits found: test" in refusal("predict", *flags, "--split", "dev")


def drop_a_weight(path):
    weights = load_file(path)
    del weights["classifier.weight"]
    save_file(weights, path.with_suffix(".new"))
    path.with_suffix(".new").replace(path)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        *(
            (name, os.remove)
            for name in ("config.json", "model.safetensors", "tokenizer.json", "processor_config.json")
        ),
        *(
            (name, lambda path: os.truncate(path, 99))
            for name in ("config.json", "model.safetensors", "tokenizer.json")
        ),
        ("memory_tokenizer/tokenizer.json", os.remove),
        ("memory_tokenizer", shutil.rmtree),
        ("model.safetensors", drop_a_weight),
    ],
)
def test_a_damaged_checkpoint_gives_one_line(refusal, source, checkpoint, tmp_path, name, damage):
    damage(shutil.copytree(checkpoint, tmp_path / "model") / name)
    assert "damaged" in refusal("predict", source, "--model", tmp_path / "model")


def test_other_mistakes_give_one_line(refusal, source, backbone, checkpoint):
    assert "missing.csv: No such file" in refusal("predict", "missing.csv")
    assert "either a FILE" in refusal("predict")
    assert "cannot find the model '/no/such/model'" in refusal("predict", source, "--model", "/no/such/model")
    assert "not one of compm's" in refusal("predict", source, "--model", backbone())
    assert "'cuda:99' is not available" in refusal("predict", source, "--model", checkpoint, "--device", "cuda:99")


def test_first_use_without_a_network_gives_one_line(source, tmp_path):
    done = run(COMPM, "predict", source, check=False, HF_HOME=tmp_path / "empty", HF_ENDPOINT="http://127.0.0.1:9")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 3)
    reading, choice, failure = done.stderr.splitlines()
    assert reading.startswith(f"Read {source} as CSV")
    assert choice == "Chose the model by each conversation's language: default (English) for 2 of 2"
    assert "on first use" in failure


def test_help_does_not_import_torch():
    report = "import sys, atexit; atexit.register(lambda: print('torch' in sys.modules))"
    printed = python(f"{report}; from compm_cli.main import main; main()", "--help")
    assert "predict" in printed
    assert printed.endswith("False\n")


def test_a_terminal_gets_a_coloured_table_in_which_messages_are_inert(checkpoint, tmp_path):
    (tmp_path / "in.txt").write_text("Ana: [bold]hi[/x] \x1b]0;title\x07 there\n")
    ours, theirs = pty.openpty()
    arguments = [COMPM, "predict", tmp_path / "in.txt", "--model", checkpoint]
    terminal = environment(TERM="xterm-256color", COLUMNS=100, NO_COLOR="")
    assert subprocess.run(arguments, stdout=theirs, stderr=theirs, env=terminal, timeout=120).returncode == 0
    screen = os.read(ours, 65536).decode()
    assert all(part in screen for part in ("Labelling", "Confidence", "[bold]hi[/x]", "38;"))
    assert "\x1b]0;" not in screen
