"""`compm predict` on several files, a folder and standard input, and after it was stopped."""

import csv
import io
import os
import re
import signal
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from processes import ROOT, python
from rich.progress import Progress
from tiny import LABELS, chat, write_chats

from compm import ConversationEmotionPipeline
from compm.data import limits, writing
from compm.data.reading import read_chats
from compm.pipelines import pipeline_emotion
from compm_cli import progress
from compm_cli.main import main
from compm_cli.saved_scores import saved_scores

EXPORTS = ROOT / "tests/data/cases/exports"
FILES = {
    "a.csv": "ticket_id,speaker,text\n1,Ana,it broke\n2,Ben,great\n1,Cy,oh no\n",
    "b.csv": "Ticket ID;Author;Message;Sent at\n1;Ana;thanks;2026-03-02 09:07\n1;Ben;sorry;2026-03-02 09:05\n",
    "c.txt": "Ana: wait\nBen: what\n",
    "d.txt": "13/03/25, 17:05 - Ben left\n13/03/25, 17:06 - Ana: oh no\n",
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "chats").mkdir()
    for name, text in FILES.items():
        (tmp_path / "chats" / name).write_text(text)
    return tmp_path / "chats"


@pytest.fixture
def predict(command, checkpoint):
    return lambda *arguments: command("predict", *arguments, "--model", checkpoint)


def records(printed):
    return list(csv.DictReader(io.StringIO(printed)))


def scores(printed):
    return [float(row[f"p_{label}"] or -1) for row in records(printed) for label in LABELS]


def texts(path):
    return [[turn.text for turn in own.turns if not turn.is_blank] for own in read_chats(path).conversations]


def test_files_of_any_layout_are_labelled_as_each_would_be_alone(predict, folder, tmp_path):
    paths = [folder / name for name in FILES]
    together = predict(*paths, paths[0])
    assert scores(together) == pytest.approx([score for path in paths for score in scores(predict(path))], abs=1e-5)
    assert [Path(row["file"]).stem for row in records(together)] == list("aaabbccdd")
    (tmp_path / "out.csv").write_text(together)
    assert texts(tmp_path / "out.csv") == [conversation for path in paths for conversation in texts(path)]


def test_a_folder_and_its_zip_keep_equal_ids_apart_and_name_what_is_skipped(predict, folder, checkpoint, capsys):
    (folder / "empty.csv").touch()
    (folder / "agents.csv").write_text("name,team\nAna,red\n")
    main(["predict", str(folder), "--model", str(checkpoint)])
    printed = capsys.readouterr()
    ids = [row["conversation_id"] for row in records(printed.out)]
    assert ids[:7] == ["1", "2", "1", "1 (b.csv)", "1 (b.csv)", "c.txt", "c.txt"]
    assert "In all: 4 files, 2 skipped (agents.csv, empty.csv); 5 conversations, 9 rows" in printed.err
    (folder / "d.txt").unlink()  # beside an export in a zip, the tables would be its attachments
    with zipfile.ZipFile(folder.with_suffix(".zip"), "w") as packed:
        for path in folder.iterdir():
            packed.write(path, path.name)
    assert predict(folder.with_suffix(".zip")) == predict(folder)


@pytest.mark.parametrize("suffix", [".parquet", ".xlsx", ".jsonl", ".html"])
def test_the_limit_on_rows_is_each_files_own(predict, folder, tmp_path, monkeypatch, suffix):
    with monkeypatch.context() as patch:
        patch.setattr(limits, "MAX_ROWS", 3)
        predict(folder, "--output", output := tmp_path / f"out{suffix}")
    if suffix == ".html":
        assert all(text in output.read_text() for text in ("it broke", "sorry", "wait"))
    else:
        assert texts(output) == [conversation for name in FILES for conversation in texts(folder / name)]


def test_a_bad_file_is_named_before_anything_is_labelled(refusal, folder, checkpoint, tmp_path):
    (folder / "z.csv").write_text('speaker,text\nAna,"oh\n')
    for sources in ([folder], [folder / "a.csv", folder / "z.csv"]):
        assert "z.csv: row 2" in refusal("predict", *sources, "--model", checkpoint, "--output", tmp_path / "out.csv")
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize(
    "name", ["a.csv", "b.csv", "c.txt", "d.txt", "zendesk_tickets.json", "subtitles.srt", "whatsapp_zipped_ios.zip"]
)
def test_standard_input_is_read_as_the_file_is(predict, folder, monkeypatch, name):
    path = (folder if name in FILES else EXPORTS) / name
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(path.read_bytes())))
    assert scores(predict("-")) == scores(predict(path))


def test_empty_endless_or_fenced_standard_input_is_refused(refusal, checkpoint, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100)
    fenced = b'```json\n{"speaker": "A", "text": "ok"}\n```'
    for data, message in ((b"\n", "standard input: it is empty"), (b"A: ok\n" * 99, "limit"), (fenced, "valid JSON")):
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(data)))
        assert message in refusal("predict", "-", "--model", checkpoint)


@pytest.fixture
def long_file(tmp_path, monkeypatch):
    """Six batches."""
    monkeypatch.setattr(pipeline_emotion, "TURNS_PER_BATCH", 10)
    return write_chats(tmp_path / "in.jsonl", [chat(5, seed=seed) for seed in range(12)])


@pytest.fixture
def model_calls(monkeypatch):
    calls, usual = [], ConversationEmotionPipeline.logits
    monkeypatch.setattr(ConversationEmotionPipeline, "logits", lambda *given: calls.append(given) or usual(*given))
    return calls


KILLED_IN_THE_FIFTH_BATCH = """
import itertools, os, signal
from compm.pipelines import pipeline_emotion as module
from compm_cli.main import main
module.TURNS_PER_BATCH, usual, calls = 10, module.ConversationEmotionPipeline.logits, itertools.count(1)
def logits(*given):
    return os.kill(os.getpid(), signal.SIGKILL) if next(calls) == 5 else usual(*given)
module.ConversationEmotionPipeline.logits = logits
main()
"""


def test_a_killed_run_resumes_with_the_output_of_an_unbroken_one(predict, long_file, checkpoint, tmp_path, model_calls):
    output = tmp_path / "out.csv"
    python(KILLED_IN_THE_FIFTH_BATCH, "predict", long_file, "--model", checkpoint, "--output", output, check=False)
    assert not output.exists()
    assert not re.search(rb"person|broke|thanks", (tmp_path / ".out.csv.progress").read_bytes())
    (tmp_path / ".compm-left").mkdir()  # as a kill during the writing leaves it
    (tmp_path / ".compm-left/out.csv").write_text("half")
    predict(long_file, "--output", output)
    assert len(model_calls) == 2
    assert sorted(tmp_path.iterdir()) == [long_file, output]
    assert output.read_bytes() == predict(long_file).encode("utf-8-sig")


@pytest.fixture
def stopped_run(predict, long_file, monkeypatch):
    """Sends this process a signal halfway through writing `out.csv`, and gives the exit status."""

    def run(number):
        def write_half(results, path):
            path.write_text("half")
            assert signal.getsignal(number) != signal.SIG_DFL
            os.kill(os.getpid(), number)

        usual = signal.signal(number, signal.SIG_DFL)
        try:
            with monkeypatch.context() as patch:
                patch.setitem(writing.WRITERS, ".csv", write_half)
                with pytest.raises(SystemExit) as stop:
                    predict(long_file, "--output", long_file.with_name("out.csv"))
        finally:
            signal.signal(number, usual)
        return stop.value.code

    return run


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_only_the_progress(stopped_run, tmp_path, number):
    assert stopped_run(number) == 128 + number
    assert sorted(path.name for path in tmp_path.iterdir()) == [".out.csv.progress", "in.jsonl"]


def test_an_edited_conversation_is_labelled_again(stopped_run, predict, long_file, tmp_path, model_calls):
    stopped_run(signal.SIGTERM)
    write_chats(long_file, [chat(5, seed=seed or 99) for seed in range(12)])
    predict(long_file, "--output", tmp_path / "out.csv")
    assert len(model_calls) == 6 + 1
    assert (tmp_path / "out.csv").read_bytes() == predict(long_file).encode("utf-8-sig")


def test_another_model_takes_over_no_score(stopped_run, command, build, long_file, tmp_path, model_calls):
    stopped_run(signal.SIGTERM)
    build(max_context_length=20).save_pretrained(tmp_path / "other")
    command("predict", long_file, "--model", tmp_path / "other", "--output", tmp_path / "out.csv")
    assert len(model_calls) == 6 + 6


def test_a_second_run_on_one_output_and_damaged_progress_are_refused(refusal, long_file, checkpoint, tmp_path):
    arguments = ("predict", long_file, "--model", checkpoint, "--output", tmp_path / "out.csv")
    with saved_scores(tmp_path / "out.csv", None, None):
        assert "another run is writing" in refusal(*arguments)
    (tmp_path / ".out.csv.progress").write_text("not a database" * 99)
    assert "delete it to start again" in refusal(*arguments)


def test_the_time_left_is_at_the_pace_of_new_work(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(progress, "time", clock)
    now, shown = 0, Progress(disable=True)
    bar = progress.Bar(shown, "Labelling", 1000)
    now = 5
    bar.skip(600)
    now = 65
    bar.advance(100)
    assert (shown.tasks[0].completed, shown.tasks[0].fields["left"]) == (700, "0:03:00 left")
