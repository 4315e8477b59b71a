import pandas as pd
import pytest
from datasets import Dataset
from export_writers import json_lines

from compm import InputError
from compm.data.conversation import as_conversation
from compm.data.exchanges import next_exchanges

RECORDS = [
    {"conversation_id": "b", "sent_at": "2026-03-02 09:03", "speaker": "Ben", "text": "oh no"},
    {"conversation_id": "a", "sent_at": "2026-03-02 09:02", "speaker": "Ben", "text": "<p>great</p>"},
    {"conversation_id": "b", "sent_at": "2026-03-02 09:01", "speaker": "Cy", "text": "it broke"},
    {"conversation_id": "a", "sent_at": "2026-03-02 09:00", "speaker": "Ana", "text": "wait what"},
]
MESSAGES = [
    {"role": "system", "content": "so great"},
    {"role": "user", "name": "Ana", "content": [{"type": "text", "text": "it broke"}, {"type": "image_url"}]},
    {"role": "assistant", "tool_calls": [{"id": "1"}]},
    {"role": "tool", "tool_call_id": "1", "content": "wait"},
    {"role": "user", "name": "Ben", "content": "oh no"},
]


def scores(predictions):
    return pytest.approx([prediction["score"] for prediction in predictions], abs=1e-5)


@pytest.mark.parametrize("form", [list, Dataset.from_list, lambda rows: pd.DataFrame(rows).to_dict("records")])
@pytest.mark.parametrize("records", [RECORDS, RECORDS[::2]], ids=["two conversations", "one"])
def test_records_get_the_answers_of_the_same_rows_in_a_file(read, classify, form, records):
    chats = read("a.jsonl", json_lines(records))
    assert chats.rows_of == ([[2, 0], [3, 1]] if len(records) == 4 else [[1, 0]])
    found = classify(form(records))
    assert len(found) == len(records)
    for rows, expected in zip(chats.rows_of, classify(chats.conversations), strict=True):
        assert [found[row]["score"] for row in rows] == scores(expected)


def test_records_of_several_conversations_are_never_merged():
    exchanges, single = next_exchanges(RECORDS, None, None, None)
    assert ([exchange.conversation.turns[-1].text for exchange in exchanges], single) == (["oh no", "great"], False)
    with pytest.raises(InputError, match="turn 1: its conversation_id is not that of the turns before it"):
        as_conversation(iter(RECORDS))


@pytest.mark.parametrize("missing", [pd.NA, pd.NaT, float("nan")])
def test_missing_values_are_blank(missing):
    (turn,) = as_conversation([dict.fromkeys(("speaker", "text", "label", "reply_to"), missing)]).turns
    assert (turn.speaker, turn.is_blank, turn.label, turn.reply_to) == ("", True, None, None)


@pytest.mark.parametrize("extra", [{}, {"id": "x"}], ids=["as turns", "as a table"])
def test_openai_messages_keep_an_entry_each_and_only_speech_is_read(classify, extra):
    found = classify([{**message, **extra} for message in MESSAGES])
    assert [entry["label"] is not None for entry in found] == [False, True, False, False, True]
    assert [found[1]["speaker"], found[4]["speaker"]] == ["Ana", "Ben"]
    assert [found[1]["score"], found[4]["score"]] == scores(classify("Ana: it broke\nBen: oh no"))


def test_a_list_of_turns_may_carry_other_keys(classify):
    turns = [{"speaker": "AB"[n % 2], "text": "so", "agent_id": n // 2, "message": "x"} for n in range(4)]
    assert classify(turns) == classify("A: so\nB: so\nA: so\nB: so")


def test_a_turn_remembers_what_was_written():
    turns = as_conversation([MESSAGES[0], RECORDS[1]]).turns
    assert [(turn.text, turn.written) for turn in turns] == [("", "so great"), ("great", "<p>great</p>")]


def test_a_row_with_two_messages_is_refused(classify):
    with pytest.raises(InputError, match="'text' and 'response' both hold messages"):
        classify(Dataset.from_list([{"speaker": "Ana", "text": "it broke", "response": "so sorry"}]))
