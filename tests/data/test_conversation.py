import pytest

from compm import Conversation, InputError, Turn
from compm.data.conversation import MAX_TURN_CHARACTERS, MAX_TURNS, as_conversation, as_conversations

TURNS = [{"speaker": "Ana", "text": "Hi"}, {"speaker": "Ben", "text": "Hello"}]
EXPECTED = Conversation((Turn("Ana", "Hi"), Turn("Ben", "Hello")))


@pytest.mark.parametrize(
    "value",
    [
        TURNS,
        {"turns": TURNS},
        {"messages": TURNS},
        [{"role": "Ana", "content": "Hi"}, {"role": "Ben", "content": "Hello"}],
        list(EXPECTED.turns),
        EXPECTED,
        "Ana: Hi\nBen: Hello",
        "\r\n  Ana : Hi\r\n\r\n  Ben:Hello\r\n",
        "Ana: Hi\n        Ben: Hello\n    ",
        "Ana：Hi\nBen：Hello",
        "[10:32] Ana: Hi\n[2026-01-02 10:33:05] Ben: Hello",
        "1/2/26, 10:32 PM - Ana: Hi\n1/2/26, 10:33 PM - Ben: Hello",
        "Ana (10:32): Hi\nBen [9:05 am]: Hello",
    ],
)
def test_every_form_is_the_same_conversation(value):
    assert as_conversations(value) == ([EXPECTED], True)
    assert as_conversations([value, value]) == ([EXPECTED, EXPECTED], False)


@pytest.mark.parametrize("line", ["see https://example.com/a", "come at 10:30 then", "this is what I told you: no"])
def test_a_line_without_a_speaker_continues_the_turn(line):
    assert as_conversation(f"Ana: Hi\n{line}\nAgent 2: 10:30 is fine").turns == (
        Turn("Ana", f"Hi\n{line}"),
        Turn("Agent 2", "10:30 is fine"),
    )


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (["ok", "thanks"], "conversation 0: line 1 names no speaker"),
        ([{"speaker": "A", "message": "Hi"}], "turn 0: no 'text'"),
        ([{"text": "Hi"}], "turn 0: no 'speaker'"),
        ([TURNS[0], "Hello"], "turn 1: a turn looks like"),
        ([{"speaker": "A", "text": ["Hi"]}], "expected text but found a list"),
        ([{**TURNS[0], "reply_to": 0}], "not an earlier turn"),
        ([TURNS[0], {**TURNS[1], "reply_to": "0"}], "not an earlier turn"),
        (TURNS[0], "a conversation looks like"),
        (None, "a conversation looks like"),
    ],
)
def test_bad_input_names_the_place_and_the_cause(value, message):
    with pytest.raises(InputError, match=message):
        as_conversations(value)


def test_limits():
    with pytest.raises(InputError, match="the limit is 1,000,000"):
        Turn("A", "a" * (MAX_TURN_CHARACTERS + 1))
    with pytest.raises(InputError, match="the limit is 100,000"):
        Conversation((Turn("A", "a"),) * (MAX_TURNS + 1))


def test_reply_links_follow_when_blank_turns_go():
    turns = (Turn("A", " "), Turn("B", "x", reply_to=0), Turn("A", "y", reply_to=1))
    assert Conversation(turns).without_blank_turns().turns == (Turn("B", "x"), Turn("A", "y", reply_to=0))
