import csv
import io
import json
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets import ClassLabel, Dataset, Features, List, Value
from export_writers import delimited, json_lines

from compm import InputError
from compm.data import limits
from compm.data.reading import read_dataset

HEADER = ["ticket_id", "author", "message", "emotion"]
ROWS = [
    ["32_000", "Ana", "It broke, again; “really”", "anger"],
    ["007", "Chloé", "NA", "neutral"],
    ["32_000", "Ben", 'He said "no"\nand left', "neutral"],
    ["7", "Dev", "None", "joy"],
    ["007", "Dev", "007", "joy"],
    ["32_000", "Ana", "=SUM(A1)", "anger"],
]
EXPECTED = {key: [tuple(row[1:]) for row in ROWS if row[0] == key] for key in ("32_000", "007", "7")}
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
NESTED = [
    {"id": key, "turns": [dict(zip(("speaker", "text", "label"), turn, strict=True)) for turn in turns]}
    for key, turns in EXPECTED.items()
]


def contents(chats):
    return {chat.id: [(turn.speaker, turn.text, turn.label) for turn in chat.turns] for chat in chats.conversations}


def texts(chats):
    return [[turn.text for turn in chat.turns] for chat in chats.conversations]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def parquet(records):
    stream = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), stream)
    return stream.getvalue()


TABLE = [HEADER, *ROWS]
SAME_CHATS = {
    "clean.csv": delimited(TABLE),
    "unix.CSV": delimited(TABLE, lineterminator="\n"),
    "old-mac.csv": delimited(TABLE).replace("\r\n", "\r"),
    "semicolons.csv": delimited(TABLE, delimiter=";"),
    "separator-hint.csv": "sep=;\r\n" + delimited(TABLE, delimiter=";"),
    "pipes.csv": delimited(TABLE, delimiter="|"),
    "all-quoted.csv": delimited(TABLE, quoting=csv.QUOTE_ALL),
    "bom.csv": delimited(TABLE).encode("utf-8-sig"),
    "windows.csv": delimited(TABLE).encode("cp1252"),
    "tabs.tsv": delimited(TABLE, delimiter="\t"),
    "excel-unicode.txt": delimited(TABLE, delimiter="\t").encode("utf-16"),
    "title.csv": delimited([["Message"], ['Export of "March', "", "", ""], [], *TABLE]),
    "empty-rows.csv": delimited([[], HEADER, [], *ROWS[:2], ["", " ", "", ""], *ROWS[2:], []]),
    "empty-rows.tsv": delimited([HEADER, [], *ROWS[:2], [], *ROWS[2:]], delimiter="\t"),
    "repeated-header.csv": delimited([HEADER, *ROWS[:3], HEADER, *ROWS[3:]]),
    "trailing-separators.csv": delimited([[*row, "", ""] for row in TABLE]),
    "other-names.csv": delimited([[" Dialogue ID", "SPEAKER", "Utterance ", "Label"], *ROWS]),
    "cases.csv": delimited([HEADER, *ROWS[:-1], [" 32_000 ", "ANA ", "=SUM(A1)", " Anger "]]),
    "book.xlsx": workbook(Chats=TABLE),
    "title.xlsx": workbook(Notes=[["About this export"]], Chats=[["Chats"], [], *([None, *row] for row in TABLE)]),
    "rows.parquet": parquet(RECORDS),
    "nested.parquet": parquet(NESTED),
    "rows.json": json.dumps(RECORDS, indent=2).encode("utf-8-sig"),
    "wrapped.json": json.dumps({"count": 6, "data": RECORDS}),
    "messages.json": json.dumps({"messages": RECORDS}),
    "rows.jsonl": json_lines(RECORDS).encode("utf-16"),
    "nested.jsonl": "\n" + json_lines(NESTED).replace("\n", "\r\n\r\n"),
    "lines.json": json_lines(NESTED),
    "nested.json": json.dumps({"conversations": NESTED}),
    "by-id.json": json.dumps({chat["id"]: chat["turns"] for chat in NESTED}),
}


@pytest.mark.parametrize("name", SAME_CHATS)
def test_every_way_of_saving_gives_the_same_chats(read, name):
    chats = read(name, SAME_CHATS[name], labelled=True)
    assert contents(chats) == EXPECTED
    assert len(chats.table.rows) == len(ROWS)


@pytest.mark.parametrize(("text", "encoding"), [("你好，我的订单还没有到", "gbk"), ("주문이 아직 안 왔어요", "cp949")])
def test_windows_text_in_chinese_and_korean(read, text, encoding):
    assert texts(read("a.csv", f"speaker,text\nA,{text}\n".encode(encoding))) == [[text]]


def test_another_encoding_can_be_named(read):
    assert texts(read("a.csv", "speaker,text\nA,Привет\n".encode("cp1251"), encoding="cp1251")) == [["Привет"]]


def test_flags_name_other_columns(read):
    names = {"conversation_column": "A", "speaker_column": "b", "text_column": "c", "label_column": "d"}
    assert contents(read("a.csv", delimited([list("abcd"), *ROWS]), labelled=True, **names)) == EXPECTED


def test_a_row_without_text_keeps_its_place(read):
    chats = read("a.csv", "chat,speaker,text\n1,A,Hi\n1,B,\n2,A\n1,A,Bye\n")
    assert texts(chats) == [["Hi", "", "Bye"], [""]]
    assert chats.rows_of == [[0, 1, 3], [2]]


def test_an_id_on_the_first_row_only_holds_for_the_rest(read):
    assert texts(read("a.csv", "chat,speaker,text\n1,A,a\n,B,b\n2,A,c\n,B,d\n")) == [["a", "b"], ["c", "d"]]


def test_columns_that_are_not_needed(read):
    assert texts(read("a.csv", "text\nHi\nBye\n")) == [["Hi", "Bye"]]
    assert texts(read("a.csv", "id,user_id,author,role,text\n1,8,A,x,a\n2,9,B,x,b\n3,8,A,x,c\n")) == [["a", "b", "c"]]
    assert texts(
        read("a.csv", "id,who,text\n1,A,a\n1,A,b\n2,B,c\n", speaker_column="none", conversation_column="none")
    ) == [["a", "b", "c"]]


def test_typed_spaces_after_commas(read):
    assert texts(read("a.csv", 'speaker, text\nAna, "Hi, you"\nBen, Bye\n')) == [["Hi, you", "Bye"]]


def test_quotes_in_an_unquoted_tsv_are_characters(read):
    assert texts(read("a.tsv", 'speaker\ttext\nA\t"Hi" she said\n')) == [['"Hi" she said']]
    assert texts(read("a.tsv", 'speaker\ttext\nA\t"Hi\nB\tBye"\n')) == [['"Hi', 'Bye"']]


def test_workbook_cells_read_as_they_show(read):
    chats = read("a.xlsx", workbook(S=[["chat", "speaker", "text"], [7.0, "A", 42], ["7", "B", "a_x000D_b"]]))
    assert texts(chats) == [["42", "a\rb"]]


def test_conversations_in_json_stay_apart_whatever_their_ids(read):
    record = {
        "id": 1,
        "name": "Refund",
        "messages": [{"role": "user", "content": "a"}, {"role": "bot", "content": "b"}],
    }
    chats = read("a.jsonl", json_lines([record, record]))
    assert [[turn.speaker for turn in chat.turns] for chat in chats.conversations] == [["user", "bot"]] * 2
    assert chats.table.header == ["conversation_id", "conversation_name", "role", "content"]


def test_a_transcript_file(read):
    chats = read(
        "a.txt", "Support chat\r\n\r\nAna: It broke,\tagain\r\n  Error: 42\r\n\r\nBen: NA\r\n".encode("utf-16")
    )
    assert contents(chats) == {None: [("Ana", "It broke,\tagain\nError: 42", None), ("Ben", "NA", None)]}


@pytest.mark.parametrize("spelling", ["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d %b %Y, %H:%M"])
@pytest.mark.parametrize("step", [1, -1])
def test_newest_first_exports_are_read_oldest_first(read, spelling, step):
    rows = [[datetime(2026, 3, 2, 11 + hour).strftime(spelling), "A", text] for hour, text in enumerate("abc")]
    chats = read("a.csv", delimited([["Sent at", "speaker", "text"], *rows[::step]]))
    assert texts(chats) == [["a", "b", "c"]]
    assert chats.rows_of == [[0, 1, 2][::step]]


def test_a_chat_past_midnight_is_not_reversed(read):
    assert texts(read("a.csv", "time,speaker,text\n23:59,A,a\n00:01,B,b\n")) == [["a", "b"]]


def test_datasets_give_class_labels_by_name():
    features = Features({"dialog": List(Value("string")), "emotion": List(ClassLabel(names=["Calm", "Joy"]))})
    dataset = Dataset.from_list([{"dialog": ["a", "b", "c"], "emotion": [1, 0, -1]}], features=features)
    assert contents(read_dataset(dataset, labelled=True)) == {
        "1": [("A", "a", "joy"), ("B", "b", "calm"), ("A", "c", None)]
    }
    assert contents(read_dataset(Dataset.from_list(NESTED), labelled=True)) == EXPECTED


REFUSED = [
    ("a.csv", "who,what\nA,Hi\nB,text\n", r"text \(columns found: who, what\).*--text_column"),
    ("a.csv", "speaker,text,message\nA,a,b\n", "'text' and 'message' could each be.*--text_column"),
    ("a.csv", "chat_id,ticket_id,speaker,text\n1,2,A,a\n", "'chat_id' and 'ticket_id'.*--conversation_column"),
    ("a.csv", "who,text\nA,a\nB,b\nA,c\n", "--speaker_column none"),
    ("a.csv", "order_id,speaker,text\n1,A,a\n1,B,b\n2,A,c\n", "'order_id' may tell.*--conversation_column none"),
    ("a.csv", "chat,speaker,text\n1,A,a\n1,B,b\n,A,c\n", "row 4 has text but no conversation id"),
    ("a.csv", "speaker,text\nA,Hi, you\n", "row 2 has 3 cells but the header has 2"),
    ("a.csv", 'speaker,text\nA,ok\nA,"Hi\nB,Bye\n', "row 3 has a misplaced or unclosed double quote"),
    ("a.tsv", "who\twhat\thow\nA\tHi\tjoy\n", "columns found: who, what, how"),
    ("a.csv", "", "it is empty"),
    ("a.csv", "speaker,text\n", "no messages"),
    ("a.csv", bytes(range(256)) * 8, "not a text file"),
    ("a.txt", "just some words\n", "no line names a speaker"),
    ("a.jsonl", '{"speaker": "A", "text": "a"}\n{"speaker": \n', "line 3, column 1 is not valid JSON"),
    ("a.json", "[" * 100_000, "nested too deeply"),
    ("a.json", '["a", "b"]', "record 1 is a str"),
    ("a.json", '[{"speaker": "A", "text": {"a": 1}}]', "row 1, column 'text': expected text"),
    ("a.jsonl", json_lines([NESTED[0], RECORDS[0]]), "record 2 differs"),
    ("a.xlsx", b"speaker,text", "not an xlsx workbook"),
    ("a.xlsx", workbook(March=TABLE, April=TABLE), r"\(March, April\).*--sheet"),
    ("a.parquet", b"speaker,text", "not a Parquet file"),
    ("a.docx", b"PK", "not a known format"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSED, ids=[message for _, _, message in REFUSED])
def test_an_ambiguous_or_bad_file_names_the_cause(read, name, content, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(name, content)


def test_labels_are_needed_only_when_asked_for(read):
    content = "speaker,text,emotion,label\nA,a,joy,\n"
    assert texts(read("a.csv", content)) == [["a"]]
    with pytest.raises(InputError, match=r"'emotion' and 'label'.*--label_column"):
        read("a.csv", content, labelled=True)
    with pytest.raises(InputError, match="no message has a label"):
        read("a.csv", content, labelled=True, label_column="label")


def test_a_sheet_can_be_named(read):
    assert contents(read("a.xlsx", workbook(March=TABLE[:2], April=TABLE), labelled=True, sheet="april")) == EXPECTED


@pytest.mark.parametrize("name", ["clean.csv", "book.xlsx", "rows.parquet", "rows.jsonl", "nested.json"])
@pytest.mark.parametrize(("limit", "message"), [("MAX_ROWS", "more than 5 rows"), ("MAX_FILE_BYTES", "the limit is")])
def test_limits(read, monkeypatch, name, limit, message):
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(InputError, match=message):
        read(name, SAME_CHATS[name])
