"""GoEmotions and BRIGHTER, on invented lines in their layouts."""

import pytest

from compm import InputError
from compm.data.reading import read_chats


def read(path, text):
    path.write_text(text, encoding="utf-8")
    return [[(t.text, t.label_shares) for t in chat.turns] for chat in read_chats(path, labelled=True).conversations]


def test_goemotions(tmp_path):
    lines = 'It is a lamp.\t27\teab12cd\n"A ""fix"", sure"\t3,9\ted00001\r\n\n'
    expected = [[("It is a lamp.", {"neutral": 1})], [('A "fix", sure', {"annoyance": 0.5, "disappointment": 0.5})]]
    assert read(tmp_path / "train.tsv", lines) == expected
    with pytest.raises(InputError, match="line 10 is not GoEmotions'"):
        read(tmp_path / "train.tsv", lines * 3 + "Bad\t28\ted00002\n")


def test_brighter(tmp_path):
    header = "id,text,Anger,Disgust,Fear,Joy,Sadness,Surprise\n"
    rows = "a,Qué asco,1,1,0,0,0,0\nb,Es lunes,0,0,0,0,0,0\nc,Hola,,,,,,\n"
    expected = [[("Qué asco", {"anger": 0.5, "disgust": 0.5})], [("Es lunes", {"neutral": 1})], [("Hola", {})]]
    assert read(tmp_path / "esp.csv", header + rows) == expected
    with pytest.raises(InputError, match="row 2 has '3' where BRIGHTER has 0 or 1"):
        read(tmp_path / "esp.csv", header + "a,Vale,3,0,0,0,0,0\n")
