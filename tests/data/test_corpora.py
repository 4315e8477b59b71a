"""The corpora's layouts, on made-up dialogues."""

import json

import pytest

from compm import InputError
from compm.data.options import ReadOptions
from compm.data.reading import read_chats


def turns(path, content=None, **options):
    if content is not None:
        path.write_bytes(content.encode())
    chats = read_chats(path, ReadOptions(**options), labelled=True).conversations
    return [[(turn.speaker, turn.text, turn.label) for turn in chat.turns] for chat in chats]


def test_meld_csv_with_gaps_in_its_ids(tmp_path):
    content = (
        "Sr No.,Utterance,Speaker,Emotion,Sentiment,Dialogue_ID,Utterance_ID,Season,Episode,StartTime,EndTime\r\n"
        '1,"Oh, it’s you.",Ana,surprise,negative,59,0,4,7,"00:20:57,256","00:21:00,049"\r\n'
        '2,Hi!,Ben,joy,positive,59,2,4,7,"00:21:01,927","00:21:03,261"\r\n'
        '4,What?,Ana,surprise,positive,61,0,4,4,"00:12:24,660","00:12:30,915"\r\n'
    )
    assert turns(tmp_path / "a.csv", content) == [
        [("Ana", "Oh, it’s you.", "surprise"), ("Ben", "Hi!", "joy")],
        [("Ana", "What?", "surprise")],
    ]
    sentiments = turns(tmp_path / "a.csv", label_column="Sentiment")
    assert [turn[2] for chat in sentiments for turn in chat] == ["negative", "positive", "positive"]


@pytest.mark.parametrize("name", ["a.txt", "a.tsv"])
def test_tab_layout(tmp_path, name):
    content = 'Ana\t"Hi, you\tJoyful\nBen\tmessage\tMad\r\n\r\n\nAna\tNote: no"\tNeutral\n\n'
    assert turns(tmp_path / name, content) == [
        [("Ana", '"Hi, you', "joyful"), ("Ben", "message", "mad")],
        [("Ana", 'Note: no"', "neutral")],
    ]
    sentiments = turns(tmp_path / name, label_column="sentiment")
    assert [turn[2] for chat in sentiments for turn in chat] == ["positive", "negative", "neutral"]


def test_tab_layout_with_melds_header(tmp_path):
    content = "Speaker\tUtterance\tEmotion\tSentiment\n\nAna\tOh\tsurprise\tnegative\n\nBen\tHi\tjoy\tpositive\n"
    assert turns(tmp_path / "a.txt", content, label_column="sentiment") == [
        [("Ana", "Oh", "negative")],
        [("Ben", "Hi", "positive")],
    ]


def test_iemocap_turns_outside_the_six_labels_are_context(tmp_path):
    assert turns(tmp_path / "a.txt", "F\ta\tfru\nM\tb\txxx\nF\tc\texc\n") == [
        [("F", "a", "frustrated"), ("M", "b", None), ("F", "c", "excited")]
    ]


@pytest.mark.parametrize(
    "content", ["Export: March\n\nA\tHi\tjoy\n", '"A"\t"Hi"\t"Joy"\n', "A\tHi\tＪｏｙ\nA\t\tＪｏｙ\n"]
)
def test_tab_layout_as_people_save_it(tmp_path, content):
    assert turns(tmp_path / "a.txt", content)[0][0] == ("A", "Hi", "joy")


@pytest.mark.parametrize("content", ["joy\tHi\tAna\njoy\tBye\tAna\n", "9:01\tAna\tok\n9:02\tBen\tno\n9:03\tAna\tok\n"])
def test_other_columns_without_a_header_are_not_taken_for_the_tab_layout(tmp_path, content):
    with pytest.raises(InputError, match="--text_column"):
        turns(tmp_path / "a.tsv", content)


def test_a_broken_line_in_the_tab_layout_is_named(tmp_path):
    with pytest.raises(InputError, match="line 2 is not"):
        turns(tmp_path / "a.txt", "A\ta\tjoy\nno tabs here\n")


def test_emorynlp_json(tmp_path):
    def scene(name, *speakers):
        utterances = [
            {"speakers": names, "transcript": "Hi", "tokens": [["Hi"]], "emotion": "Mad"} for names in speakers
        ]
        return {"scene_id": name, "utterances": utterances}

    season = {"season_id": "dev", "episodes": [{"scenes": [scene("c1", ["A"], ["A", "B"]), scene("c2", ["#ALL#"])]}]}
    assert turns(tmp_path / "a.json", json.dumps(season)) == [
        [("A", "Hi", "mad"), ("A, B", "Hi", "mad")],
        [("#ALL#", "Hi", "mad")],
    ]


@pytest.mark.parametrize(
    ("text_file", "emotion_file"),
    [("dialogues_text.txt", "dialogues_emotion.txt"), ("dialogues_train.txt", "dialogues_emotion_train.txt")],
)
def test_dailydialog_pair(tmp_path, caplog, text_file, emotion_file):
    content = "a , b __eou__ c __eou__ d __eou__\ne __eou__ f\ng __eou__ h __eou__\n"
    with pytest.raises(InputError, match="labels are missing"):
        turns(tmp_path / text_file, content)
    (tmp_path / emotion_file).write_text("0 4 6 \n1 5\n3\n")
    assert turns(tmp_path / text_file) == [
        [("A", "a , b", "neutral"), ("B", "c", "happiness"), ("A", "d", "surprise")],
        [("A", "e", "anger"), ("B", "f", "sadness")],
        [("A", "g", None), ("B", "h", None)],
    ]
    assert "1 dialogues have more or fewer labels" in caplog.text
    (tmp_path / emotion_file).write_text("0 4 6\n")
    with pytest.raises(InputError, match="3 dialogues but"):
        turns(tmp_path / text_file)
