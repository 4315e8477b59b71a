import io
import tracemalloc
from datetime import date, datetime, time, timedelta
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from export_writers import delimited, json_lines

from compm import InputError
from compm.data import limits
from compm.data.options import ReadOptions
from compm.data.reading import read_chats

CASES = Path(__file__).with_name("cases") / "tables"
IN_ORDER = [f"m{index}" for index in range(6)]
TWO_TICKETS = [["It broke", "Sorry about that"], ["Which sizes are there?", "Small and large"]]


def texts(chats):
    return [[turn.text for turn in chat.turns] for chat in chats.conversations]


def speakers(chats):
    return [turn.speaker for turn in chats.conversations[0].turns]


READ = {
    "codepage_cp1250.csv": [
        ["Dzień dobry, moje zamówienie nie dotarło", "Przepraszam, już sprawdzę", "Dziękuję, świetnie, będę czekać"]
    ],
    "codepage_cp1251.csv": [["Здравствуйте, мой заказ не пришёл", "Извините, сейчас проверю", "Спасибо большое"]],
    "conversation_column_channel.csv": [["m0", "m1"], ["n0", "n1"]],
    "conversation_column_conversation_uuid.csv": [["m0", "m1"], ["n0", "n1"]],
    "conversation_column_issue.csv": TWO_TICKETS,
    "empty_object_field.jsonl": [["hi", "hello"]],
    "html_messages.csv": [["I'm so happy!"]],
    "ids_repeat_across_days.csv": [["mon a", "mon b", "tue a", "tue b"], ["mon c"]],
    "long_name.txt": [["It broke", "Sorry", "ok"]],
    "newest_first_date_and_time_columns.csv": [IN_ORDER],
    "newest_first_header_Created_Date.csv": [IN_ORDER],
    "newest_first_month_us.csv": [IN_ORDER] * 100,
    "newest_first_one_bad_date.csv": [IN_ORDER],
    "newest_first_us_12_13.csv": [IN_ORDER],
    "notes_column_named_comment.csv": [["It broke again", "Sorry about that"], TWO_TICKETS[1]],
    "row_looks_like_header.csv": [["hi", "message", "sorry"]],
    "sorted_by_agent.csv": [IN_ORDER],
    "time_column_is_seconds_to_reply.csv": [IN_ORDER[:3]],
    "title_with_colons.txt": [["It broke", "Sorry\nso sad :("]],
    "two_message_columns_message_reply.csv": [["it broke", "so sorry", "thanks", "welcome"]],
}
REFUSED = {
    "header_escape.csv": r"columns found: a \[2J \]0;title , b",
    "one_long_text_repeated.parquet": "the limit is 512 MB",
    "ragged_comma_into_empty_column.csv": "row 2 seems to have part of its message in the next column",
    "ragged_short_unquoted_newline.csv": "row 3 is not a whole row",
    "stray_quote_pair_swallows_rows.csv": "row 2 opens a double quote",
}


@pytest.mark.parametrize("name", READ)
def test_cases_that_speak_for_themselves(name):
    assert texts(read_chats(CASES / name)) == READ[name]


@pytest.mark.parametrize("name", REFUSED)
def test_cases_that_are_refused(name):
    with pytest.raises(InputError, match=REFUSED[name]):
        read_chats(CASES / name)


@pytest.mark.parametrize(
    ("name", "flag", "value", "turn", "text"),
    [
        ("content_is_type_body_is_text.csv", "text_column", "body", 0, "it broke"),
        ("mostly_english_cp949.csv", "encoding", "cp949", 0, "감사합니다"),
        ("utf8_cut_mid_character.csv", "encoding", "utf-8", -2, "We’re sorry"),
        ("utf8_cut_mid_character.csv", "encoding", "utf-8", -1, "ok \ufffd"),
    ],
)
def test_cases_that_ask_and_whose_advice_works(name, flag, value, turn, text):
    with pytest.raises(InputError, match=f"(?=.*--{flag}).*{value}"):
        read_chats(CASES / name)
    assert texts(read_chats(CASES / name, ReadOptions(**{flag: value})))[0][turn] == text


def test_a_merged_cell_holds_for_its_rows():
    assert speakers(read_chats(CASES / "merged_speaker.xlsx")) == ["A", "B", "B"]


@pytest.mark.parametrize("name", ["stray_cell_in_XFD_20k_rows.xlsx", "wide_header_short_rows.csv"])
def test_memory_follows_the_filled_cells(name):
    tracemalloc.start()
    table = read_chats(CASES / name).table
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(table.rows), table.header[:3]) == (20_000, ["ticket_id", "author", "message"])
    assert peak < 60e6


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text" + ",c" * 20 + "\nHi" + ",x" * 20 + "\nHi" * 20),
        ("a.jsonl", json_lines({"text": "Hi", f"key{index}": 1} for index in range(30))),
    ],
)
def test_a_small_file_of_many_empty_cells_is_refused(read, monkeypatch, name, content):
    monkeypatch.setattr(limits, "MAX_EMPTY_CELLS", 300)
    with pytest.raises(InputError, match="more than 300 empty cells"):
        read(name, content)


def test_a_repeated_text_counts_in_full_in_nested_parquet(read, monkeypatch):
    stream = io.BytesIO()
    pq.write_table(pa.Table.from_pylist([{"turns": [{"speaker": "A", "text": "a" * 1000}] * 100}]), stream)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 50_000)
    monkeypatch.setattr(pq.ParquetFile, "iter_batches", None)  # the refusal must come before any unpacking
    with pytest.raises(InputError, match="the limit is"):
        read("a.parquet", stream.getvalue())


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1250", "Dobrý den, moje objednávka ještě nepřišla. Děkuji za odpověď."),
        ("cp1252", "It’s broken… “again” — for £5"),
        ("cp1253", "Καλημέρα, η παραγγελία μου δεν ήρθε ακόμα"),
        ("cp1254", "Günaydın, siparişim hâlâ gelmedi, teşekkür ederim"),
        ("cp1255", "בוקר טוב, ההזמנה שלי עדיין לא הגיעה"),
        ("cp1256", "صباح الخير، طلبي لم يصل بعد، شكرا لكم"),
        ("cp874", "สวัสดีครับ สินค้าของผมยังไม่มาถึง"),
        ("cp932", "注文がまだ届いていません"),
        ("big5", "你好，我的訂單還沒有到"),
    ],
)
def test_windows_code_pages(read, encoding, text):
    assert texts(read("a.csv", delimited([["speaker", "text"], ["A", text]]).encode(encoding))) == [[text]]


def test_a_wrong_named_encoding_is_refused(read):
    with pytest.raises(InputError, match="it is not utf-8"):
        read("a.csv", "text\nПривет\n".encode("cp1251"), encoding="utf-8")


MOMENTS = [datetime(2026, 2, 27, 23, 50) + timedelta(hours=hours) for hours in (0, 0.1, 1, 13, 50, 900)]
SHUFFLED = (3, 0, 5, 1, 4, 2)
FRENCH = {2: "févr.", 3: "mars", 4: "avril"}


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("Zeitpunkt", lambda t: f"{t:%d.%m.%Y %H:%M}"),
        ("x", lambda t: f"{t:%m/%d/%y %I:%M %p}"),
        ("Quand", lambda t: f"{t.day} {FRENCH[t.month]} {t:%Y %H:%M}"),
        ("날짜", lambda t: f"{t.year}년 {t.month}월 {t.day}일 {'오후' if t.hour > 11 else '오전'} {t:%I:%M}"),
        ("when", lambda t: f"{t:%A, %B %d, %Y at %I:%M %p}"),
        ("Date", lambda t: f"{t:%a, %d %b %Y %T} +0100"),
        ("at", lambda t: f"{t - timedelta(hours=t.day % 12):%FT%T}.1234567-{t.day % 12:02}:00"),
        ("time", lambda t: f"{t:%a %b %d %Y %T} GMT+0100 (Central European Standard Time)"),
        ("time", lambda t: f"{t:%Y%m%dT%H%M%SZ}"),
        ("time", lambda t: f"{t:%d-%b-%y %I.%M.%S %p}"),
        ("time", lambda t: f"{t:%Y年%m月%d日 %H時%M分}"),
        ("time", lambda t: f"{t:%b %d, %I:%M %p}"),
        ("time", lambda t: f"{t:%m/%d %H:%M}"),
        ("stamp", lambda t: int(t.timestamp() * 1000)),
        ("Date", lambda t: (t - datetime(1899, 12, 30)) / timedelta(days=1)),
        ("time", lambda t: f"{t:%Y%m%d%H%M%S}"),
        ("start", lambda t: (t - MOMENTS[0]).total_seconds()),
        ("turn", MOMENTS.index),
    ],
)
def test_turns_go_in_time_order_whatever_the_column(read, name, spell):
    chats = read(
        "a.csv", delimited([[name, "speaker", "text"], *([spell(MOMENTS[n]), "A", f"m{n}"] for n in SHUFFLED)])
    )
    assert texts(chats) == [IN_ORDER]
    assert [row[2] for row in chats.table.rows] == [f"m{n}" for n in SHUFFLED]


def test_a_workbooks_days_and_clocks_are_joined(read):
    book = openpyxl.Workbook()
    for row in (
        ["day", "clock", "text"],
        [date(2026, 3, 3), time(8), "c"],
        *([date(2026, 3, 2), time(h), t] for h, t in ((17, "b"), (9, "a"))),
    ):
        book.active.append(row)
    book.save(stream := io.BytesIO())
    assert texts(read("a.xlsx", stream.getvalue())) == [["a", "b", "c"]]


@pytest.mark.parametrize(
    "table",
    [
        "time,text\n09:05,c\n09:03,b\n09:01,a",
        "time,text\n00:02,c\n23:58,a\n00:00,b",
        "time,text\n09:00,a\n22:00,b\n08:00,c",
        "time,text\n00:00:45,a\n00:00:30,b\n00:00:12,c",
        "time,text\nJan 1 00:02,c\nDec 31 23:58,b\nNov 30 08:00,a",
        "time,text\n3/2/2026 1 PM,c\n3/2/2026 12 PM,b\n3/2/2026 11 AM,a",
        "response_time,text\n05:45,a\n02:30,b\n01:12,c",
        "date,text\n2026-03-03,c\n2026-03-02,b\n2026-03-02,a",
        "date,text\n01/02/2026,c\n01/01/2026,b\n01/01/2026,a",
        "sent,text\n2026-03-02 09:00,a\n1970-01-01 00:00,b\n2026-03-02 09:02,c",
        "created_at,updated_at,text\n2026-03-01,2026-03-09,a\n2026-03-02,2026-03-08,b\n2026-03-03,2026-03-07,c",
        "member,speaker,text\n2020-01-01 10:00,A,a\n2010-01-01 10:00,B,b\n2020-01-01 10:00,A,c",
        "Utterance_ID,StartTime,text\n0,00:20:57,a\n1,00:20:41,b\n2,00:20:59,c",
    ],
)
def test_clocks_ties_and_columns_that_are_not_the_time(read, table):
    assert texts(read("a.csv", table)) == [["a", "b", "c"]]


AMBIGUOUS_DAYS = "date,text\n01/02/2026 09:00,a\n02/01/2026 09:00,b"
LOOSE_CLOCKS = "time,text\n09:00,a\n17:00,c\n08:30,b\n10:00,d"
TWO_TIMES = "logged,received,text\n2026-03-02 09:00,2026-03-02 10:00,a\n2026-03-02 09:05,2026-03-02 09:30,b"


@pytest.mark.parametrize(
    ("table", "flag", "value", "right"),
    [
        (AMBIGUOUS_DAYS, "date_order", "day_first", ["ba"]),
        (AMBIGUOUS_DAYS, "date_order", "month_first", ["ab"]),
        (LOOSE_CLOCKS, "time_column", "time", ["badc"]),
        (LOOSE_CLOCKS, "time_column", "none", ["acbd"]),
        (TWO_TIMES, "time_column", "received", ["ba"]),
        ("Termin,text\n2026-03-09,a\n2026-03-02,b", "time_column", "none", ["ab"]),
        ("updated,text\n2026-03-02 09:05,b\n2026-03-02 09:00,a", "time_column", "updated", ["ab"]),
        ("channel,speaker,text\nL,A,a\nR,B,b\nL,A,c", "conversation_column", "none", ["abc"]),
        ("channel,speaker,text\nemail,A,a\nchat,A,b\nchat,B,c", "conversation_column", "none", ["abc"]),
        ("order_id,channel,speaker,text\n1,x,A,a\n1,x,B,b\n2,x,A,c", "conversation_column", "order_id", ["ab", "c"]),
        ("time,text\nday 2 of 9 at 09:00,a\nday 1 of 9 at 10:00,b", "time_column", "none", ["ab"]),
        ("Vorgang,speaker,text\nV-1,A,a\nV-2,A,b\nV-1,B,c\nV-2,B,d", "conversation_column", "Vorgang", ["ac", "bd"]),
        ("Thema,speaker,text\nlamp,A,a\nlamp,B,b\nsofa,C,c\nsofa,B,d", "conversation_column", "Thema", ["ab", "cd"]),
        ("name,comment,words\nA,,a b\nB,ok,c d\nA,,e f", "text_column", "words", ["a bc de f"]),
        ("speaker,Inhalt\nA,a\nuser,message\nB,c", "text_column", "Inhalt", ["amessagec"]),
    ],
)
def test_doubt_names_a_flag_that_gives_the_right_reading(read, table, flag, value, right):
    with pytest.raises(InputError, match=f"(?=.*--{flag}).*{value}"):
        read("a.csv", table)
    assert list(map("".join, texts(read("a.csv", table, **{flag: value})))) == right


def test_columns_that_describe_a_turn_raise_no_doubt(read):
    table = "speaker,text,inbound,side,intent,stars\nA,a,True,in,buy,1\nB,b,True,out,buy,5\n"
    table += "C,c,False,in,ask,1\nB,d,False,out,ask,5"
    assert texts(read("a.csv", table)) == [list("abcd")]


def test_a_message_and_its_answer_stay_together_in_a_newest_first_file(read):
    table = "chat,sent_at,prompt,response\n1,2026-03-02 09:05,Still?,Yes indeed\n1,2026-03-02 09:00,Open?,We are\n"
    chats = read("a.csv", table)
    assert texts(chats) == [["Open?", "We are", "Still?", "Yes indeed"]]
    assert speakers(chats) == ["prompt", "response"] * 2
    assert texts(read("again.csv", delimited([chats.table.header, *chats.table.rows]))) == texts(chats)
    assert texts(read("a.csv", table, text_column="prompt")) == [["Open?", "Still?"]]
    assert len(read("a.csv", "question,answer\nOpen?,We are\nWhy?,No idea\n").conversations) == 2


def test_a_help_desks_system_rows_are_not_speech(read):
    chats = read("a.csv", "author,role,text\nAna,customer,a\nDesk,System,Assigned\nBen,developer,b\n")
    assert (texts(chats), chats.rows_of) == ([["a", "b"]], [[0, 2]])


@pytest.mark.parametrize(
    ("table", "line"),
    [
        ("ticket,author,message,notes\n1,Ana,Thanks,but no,\n1,Ben,Sorry,\n", 2),
        ("ticket,author,message\n1,Ana,Hello\nwell, it broke, again\n1,Ben,Sorry\n", 3),
        ("ticket,author,message\n1,Ana,Hello\nit broke,sadly\n1,Ben,Sorry\n", 3),
        ("text,speaker\nHello\nit broke,Ana\n", 2),
        ('speaker,text\nAna,"Hello\nBen,It is 27"\nBen,ok\n', 2),
    ],
)
def test_broken_csv_names_the_line(read, table, line):
    with pytest.raises(InputError, match=f"row {line} "):
        read("a.csv", table)


def test_a_quoted_message_may_look_a_little_like_rows(read):
    message = "Hi,\nBen, it costs 1,200, no?\n3,5,7"
    assert texts(read("a.csv", delimited([["speaker", "text"], ["Ana", message], ["Ben", "ok"]]))) == [[message, "ok"]]


@pytest.mark.parametrize(
    ("transcript", "names"),
    [
        ("+33 6 12 34 56 78: Hi\nAna: Oh", ["+33 6 12 34 56 78", "Ana"]),
        ("Datum: 02.03.2026\nBetreff: Lampe\n\nAna: Hi\nBen: Oh", ["Ana", "Ben"]),
        ("Subject: lamp\nAna: Hi\n\nBen: Oh", ["Ana", "Ben"]),
        ("Subject: Hi\nDoctor: Oh\nSubject: No", ["Subject", "Doctor", "Subject"]),
        ("Ana: Hi\n\nBen: Oh\nCy: No", ["Ana", "Ben", "Cy"]),
        ("Ana: Hi\nyay :D\nAna::)\nBen: :(", ["Ana", "Ana", "Ben"]),
        ("2026-03-02 09:05 Ben: Oh\n2026-03-02 09:00 Ana: Hi", ["Ana", "Ben"]),
    ],
)
def test_who_speaks_in_a_transcript(read, transcript, names):
    assert speakers(read("a.txt", transcript)) == names
