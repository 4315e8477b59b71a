from datetime import datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import compm
from compm import InputError

# Two tickets, interleaved and newest first, with a row that has no text.
COLUMNS = {
    "ticket": [7, 8, 7, 8, 7, 7],
    "sent": [datetime(2026, 3, 2, 9, minute) for minute in (50, 40, 30, 20, 15, 10)],
    "role": ["customer", "agent", "agent", "customer", "customer", "customer"],
    "body": ["great thanks", "ok", "sorry about that", "where is it", None, "it broke"],
}
ADDED = ["predicted_emotion", "confidence", "p_anger", "p_joy", "p_neutral"]
KINDS = pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "arrow"])


def columns_of(frame):
    return (pa.Table.from_pandas(frame) if isinstance(frame, pd.DataFrame) else pa.table(frame)).to_pydict()


@KINDS
def test_a_frame_comes_back_as_its_kind_with_each_row_labelled_in_its_conversation(kind, classify):
    frame = kind(COLUMNS)
    labelled = compm.label(frame, classify)
    found = columns_of(labelled)

    assert type(labelled) is type(frame)
    assert list(found) == [*COLUMNS, *ADDED]
    assert {name: found[name] for name in COLUMNS} == columns_of(frame) == COLUMNS
    assert [found[name][4] for name in ADDED] == [None] * 5
    for rows in ([5, 2, 0], [3, 1]):
        expected = classify([{"speaker": COLUMNS["role"][row], "text": COLUMNS["body"][row]} for row in rows])
        assert [found["predicted_emotion"][row] for row in rows] == [turn["label"] for turn in expected]
        assert [found["confidence"][row] for row in rows] == pytest.approx([t["score"] for t in expected], abs=1e-5)


@KINDS
def test_a_summary_is_of_the_frames_kind_and_the_same_from_raw_or_labelled_rows(kind, classify):
    frame = kind(COLUMNS)
    raw, recorded = compm.summarize(frame, classify), compm.summarize(compm.label(frame, classify))

    assert type(recorded) is type(frame)
    assert sorted(columns_of(recorded)["conversation"]) == [7, 8]
    for name, cells in columns_of(raw).items():
        assert columns_of(recorded)[name] == pytest.approx(cells, abs=2e-4)
    assert columns_of(compm.summarize(frame, classify, by="week"))["week"] == ["2026-03-02"]


def test_a_pandas_index_is_kept_and_may_name_the_conversations(classify):
    plain = compm.label(pd.DataFrame(COLUMNS), classify)
    indexed = compm.label(pd.DataFrame(COLUMNS).astype({"role": "category"}).set_index("ticket"), classify)

    assert indexed.index.tolist() == COLUMNS["ticket"]
    assert indexed["role"].dtype == "category"
    pd.testing.assert_frame_equal(indexed[ADDED].reset_index(drop=True), plain[ADDED])


def test_earlier_predictions_are_kept_beside_new_ones(classify):
    twice = compm.label(compm.label(pl.DataFrame(COLUMNS), classify), classify)
    assert twice.columns == [*COLUMNS, *(f"input_{name}" for name in ADDED), *ADDED]


@KINDS
def test_a_frame_without_rows_gets_the_columns(kind, classify):
    empty = kind(COLUMNS)[:0]
    assert columns_of(compm.label(empty, classify)) == {name: [] for name in [*COLUMNS, *ADDED]}
    assert columns_of(compm.summarize(empty, classify))["end"] == []


def test_errors_speak_of_keywords(classify):
    frame = pd.DataFrame(COLUMNS).rename(columns={"body": "words"})
    with pytest.raises(InputError, match=r"columns found: ticket, sent, role, words.* with text_column=$"):
        compm.label(frame, classify)
    labelled = compm.label(frame, classify, text_column="words")
    with pytest.raises(InputError, match="'costumer' is not an argument"):
        compm.summarize(labelled, text_column="words", costumer="role=agent")
    with pytest.raises(InputError, match="not a LazyFrame; collect it first"):
        compm.label(pl.LazyFrame(COLUMNS), classify)


@KINDS
def test_a_pipeline_points_a_frame_to_label(kind, classify):
    with pytest.raises(InputError, match=r"compm\.label\(frame"):
        classify(kind(COLUMNS))
