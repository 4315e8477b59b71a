"""The layouts with reply links, personas and candidates, on made-up lines."""

import json

import pytest

from compm import InputError
from compm.data.exchanges import exchanges_in
from compm.data.reading import read_chats

PARLAI = """1 your persona: i have two dogs.
2 partner's persona: i swim.
3 your persona: i am a nurse.
4 hi there\thello !\t\tno thanks|maybe|hello !
5 any pets ?\ttwo dogs
1 your persona: i run.
2 __SILENCE__\tgood morning
3 morning\tnice day
"""
LOG = """[09:58] <old> is anyone here?
=== cy has joined #help
[10:00] <ana> my disk\x0b is full
[10:00] <dee > what time is it?
[10:01] <ben> ana: run df
[10:01]  * cy waves
[10:02] <ana> ben, thanks
[10:02] (cy/#help) yes
[10:03] -bot:#help- welcome
"""
LINKS = "1 1 -\n2 2 -\n3 3 -\n2 4 -\n1 5 -\n2 6 -\n4 6 -\n0 7 -\n"


def read(path, content, **options):
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return read_chats(path, linked=True, **options).conversations


def links(conversation):
    return [(turn.speaker, turn.reply_to) for turn in conversation.turns]


def replies(conversations):
    return [(e.conversation.persona, e.reply, e.distractors) for chat in conversations for e in exchanges_in(chat)]


@pytest.mark.parametrize(
    "saved",
    [
        PARLAI,
        PARLAI.replace("\n", "\r\n"),
        PARLAI.replace("1 your persona: ", "1\xa0your\xa0persona:\xa0"),
        "\ufeffMy export\n\n" + PARLAI.replace("\n1 your persona", "\n\n1 Your Persona"),
    ],
)
def test_parlai_text(tmp_path, saved):
    dogs = ("i have two dogs.", "i am a nurse.")
    chats = read(tmp_path / "valid.txt", saved)
    assert [[turn.text for turn in chat.turns] for chat in chats] == [
        ["hi there", "hello !", "any pets ?", "two dogs"],
        ["good morning", "morning", "nice day"],
    ]
    assert replies(chats) == [
        (dogs, "hello !", ("no thanks", "maybe")),
        (dogs, "two dogs", ()),
        (("i run.",), "nice day", ()),
    ]


def test_parlai_text_without_personas_and_with_a_broken_line(tmp_path):
    assert replies(read(tmp_path / "a.txt", "1 hi\thello\n2 so\tyes\n1 bye\tlater\n")) == [
        ((), text, ()) for text in ("hello", "yes", "later")
    ]
    with pytest.raises(InputError, match="line 5 is neither"):
        read(tmp_path / "a.txt", PARLAI.replace("?\ttwo", "? two"))
    with pytest.raises(InputError, match="line 1 is neither"):
        read(tmp_path / "a.txt", PARLAI.removeprefix("1 "))


def test_personachat_json_and_its_parts(tmp_path):
    def dialogue(word):
        first = {"history": ["hi"], "candidates": ["no", word]}
        second = {"history": ["hi", word, "and ?"], "candidates": ["maybe", "bye"]}
        return {"personality": [f"i like {word}."], "utterances": [first, second]}

    path, content = (
        tmp_path / "personachat_self_original.json",
        {"train": [dialogue("red")], "valid": [dialogue("tea")]},
    )
    assert [turn.text for turn in read(path, content, split="train")[0].turns] == ["hi", "red", "and ?", "bye"]
    tea = ("i like tea.",)
    assert replies(read(path, content, split="validation")) == [(tea, "tea", ("no",)), (tea, "bye", ("maybe",))]
    assert len(read(path, content)) == len(read(path, [dialogue("a"), dialogue("b")], split="test")) == 2
    with pytest.raises(InputError, match=r"no 'test' part \(parts found: train, valid\)"):
        read(path, content, split="test")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_irc_threads(tmp_path, line_end):
    (tmp_path / "day.annotation.txt").write_bytes(LINKS.replace("\n", line_end).encode())
    chats = read(tmp_path / "day.raw.txt", LOG.replace("\n", line_end))
    assert {chat.id: links(chat) for chat in chats} == {
        "day:0": [("old", None), ("cy", 0)],
        "day:2": [("ana", None), ("ben", 0), ("ana", 1)],
        "day:3": [("dee", None)],
        "day:5": [("cy", None)],
    }
    assert [reply for _, reply, _ in replies(chats)] == ["yes", "run df", "thanks"]
    assert read_chats(tmp_path, linked=True).conversations == chats


def test_an_irc_log_alone_is_one_conversation(tmp_path):
    (chat,) = read(tmp_path / "day.raw.txt", LOG)
    assert [turn.speaker for turn in chat.turns] == ["old", "ana", "dee", "ben", "cy", "ana", "cy"]
    with pytest.raises(InputError, match="its reply links are missing"):
        read_chats(tmp_path)


@pytest.mark.parametrize(
    ("log", "annotation", "message"),
    [
        (LOG, "2 80 -\n", "empty or missing line"),
        (LOG.replace("\n", "\n\n"), LINKS, "empty or missing line"),
        (LOG, "2 to 4\n", "is not 'parent child -'"),
        ("My log\n" + LOG, LINKS, "line 1 is not '.time. <nick> text'"),
    ],
)
def test_irc_links_that_do_not_fit_their_log(tmp_path, log, annotation, message):
    (tmp_path / "day.annotation.txt").write_text(annotation)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "day.raw.txt", log)


def test_molweni(tmp_path):
    turns = [{"speaker": speaker, "text": "so"} for speaker in "ABCD"]
    relations = [{"x": x, "y": y, "type": "QAP"} for x, y in ((1, 3), (0, 3), (0, 2))]
    record = {"id": "7", "edus": turns, "relations": relations}
    for content in ([record], record):
        (chat,) = read(tmp_path / "dev.json", content)
        assert (chat.id, links(chat)) == ("7", [("A", None), ("B", None), ("C", 0), ("D", 1)])
    with pytest.raises(InputError, match="record 1: a link joins turns 1 and 3, but its turns are 0 to 2"):
        read(tmp_path / "dev.json", [{**record, "edus": turns[:3]}])


@pytest.mark.parametrize(
    ("speakers", "expected"),
    [({"relation_user": [[2, 0]]}, "0103"), ({"ctx_spk": [1, 2, 1], "ans_spk": 2, "ctx_adr": [-1, 1, -1]}, "1212")],
)
def test_the_ubuntu_corpus_of_gsn_and_mpc_bert(tmp_path, speakers, expected):
    record = {"context": ["a", "b", "c"], "answer": "d", "ans_idx": 1, "relation_at": [[1, 0], [2, 0]], **speakers}
    chats = read(tmp_path / "train.json", f"{json.dumps(record)}\n" * 2)
    assert [links(chat) for chat in chats] == [list(zip(expected, [None, 0, 0, 1], strict=True))] * 2
    assert [reply for _, reply, _ in replies(chats)] == ["d", "d"]
    with pytest.raises(InputError, match="record 1 does not have"):
        read(tmp_path / "train.json", {**record, "ans_idx": float("inf")})
    with pytest.raises(InputError, match="ans_idx is 3"):
        read(tmp_path / "train.json", {**record, "ans_idx": 3})


@pytest.mark.parametrize(
    "table",
    [
        "speaker,text,reply_to\nA,so,\nB,so,0\nC,so,0\nD,so,",
        "Speaker;Text;Reply To\nA;so;-1\nB;so;0,0\nC;so; 0.0\nD;so;NA",
        "id,speaker,text,reply_to_id\n1,A,so,\n2,B,so,1\n3,C,so,1\n4,D,so,",
        "Message ID,speaker,text,in_reply_to\nm7,A,so,\nm9,B,so,M7\nm3,C,so,m7\nm4,D,so,",
        "date,speaker,text,reply_to\n2024-01-04,D,so,\n2024-01-03,C,so,0\n2024-01-02,B,so,0\n2024-01-01,A,so,",
    ],
)
def test_a_tables_links_are_positions_or_ids(tmp_path, table):
    assert links(read(tmp_path / "a.csv", table)[0]) == [("A", None), ("B", 0), ("C", 0), ("D", None)]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("speaker,text,reply_to\nA,so,1\nB,so,", "row 2: turn 0 replies to '1', which is not the position"),
        ("speaker,text,reply_to\nA,so,\nB,so,7", "row 3: turn 1 replies to '7'"),
        ("id,speaker,text,reply_to\na,A,so,\nb,B,so,z", "not the id or the position"),
        ("id,speaker,text,reply_to\n1,A,so,\n2,B,so,\n3,C,so,1", "could be message ids or positions"),
        ("speaker,text,persona\nA,so,I swim\nB,so,I run", "has several personas"),
    ],
)
def test_links_and_personas_that_cannot_be_read(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.csv", table)


@pytest.mark.parametrize("cell", ["I swim. I run.", '"I swim.\nI run."', '"[""I swim."", ""I run.""]"'])
def test_a_persona_belongs_to_the_assistant_or_else_the_last_speaker(tmp_path, cell):
    for second, owned in (("Assistant", "b"), ("B", "c")):
        chats = read(tmp_path / "a.csv", f"speaker,text,persona\nA,a,{cell}\n{second},b,\nA,c,")
        assert replies(chats) == [(("I swim.", "I run."), owned, ())]
