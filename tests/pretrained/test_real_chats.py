"""The bundled emotion models on the kinds of turn that real chats hold. Every line is invented.

None is in the training data, which does have stock phrases close to the first sarcasm and the first apology.
"""

import json

import pytest
from processes import ROOT
from tiny import write_chats

import compm
from compm.data.conversation import as_conversation
from compm.pretrained.by_language import language_of
from compm_cli.main import main

NEGATIVE = {"anger", "disgust", "fear", "sadness"}
ENGLISH = {
    "a calm complaint": (
        NEGATIVE,
        "I returned the kettle on the 4th and have still not been refunded.",
        "I followed those steps twice and the screen stays black.",
        "That is a pity, I had been counting on it for the weekend.",
    ),
    "an angry emoji": ({"anger"}, "😡😡😡😡", "the tram is at nine 🤬"),
    "a sad emoji": ({"sadness"}, "the tram is at nine 😢"),
    "a glad emoji": ({"joy"}, "the tram is at nine 🥳"),
    "sarcasm": (NEGATIVE, "great. just great. thanks for nothing", "wonderful, another week without heating"),
    "an agent's apology": (
        {"neutral"},
        "I'm so sorry for the inconvenience!",
        "I am very sorry for the wait! Let me look.",
    ),
    "an exclamation mark": ({"neutral"}, "The meeting is at three!", "The keys are in the top drawer!"),
    "anger as typed": ({"anger"}, "i am sick of being passed around just fix it"),
    "joy as typed": ({"joy"}, "omg i love it thank you so much"),
}
OTHER_LANGUAGES = {
    "es": (
        "Estoy harto, es la tercera vez que me cobran de más y nadie contesta",
        "¿A qué hora abre la tienda el sábado?",
    ),
    "ko": ("진짜 짜증나네요 몇 번을 말해야 알아들어요", "토요일에 매장은 몇 시에 열어요?"),
    "de": ("Das ist eine Frechheit, ich warte seit drei Wochen auf mein Geld", "Wann öffnet das Geschäft am Samstag?"),
}


def said(text):
    return [{"speaker": "A", "text": text}]


@pytest.mark.parametrize("kind", ENGLISH)
def test_the_english_model_reads(bundled, kind):
    right, *lines = ENGLISH[kind]
    assert {bundled(said(line))[0]["label"] for line in lines} <= right


def test_none_of_these_lines_was_learnt():
    chats = (json.loads(line) for path in ROOT.glob("corpus/written/*") for line in path.read_bytes().splitlines())
    learnt = {turn["text"].casefold() for chat in chats for turn in chat["turns"]}
    assert len(learnt) > 12_000
    lines = [line for _, *own in ENGLISH.values() for line in own] + [
        t for pair in OTHER_LANGUAGES.values() for t in pair
    ]
    assert not [line for line in lines if line.casefold() in learnt]


def test_the_memory_encoder_is_at_most_a_fifth_of_the_layers_weights(bundled):
    model = bundled.model.compm
    context, memory, gru = (
        sum(weight.numel() for weight in part.parameters())
        for part in (model.context_encoder.encoder, model.memory_encoder.encoder, model.speaker_memory)
    )
    assert memory + gru <= (context + memory + gru) / 5


@pytest.mark.parametrize(
    ("text", "language"),
    [
        *((text, language) for language, (text, _) in OTHER_LANGUAGES.items()),
        *((text, "en") for text in ("ok", "", "hahaha omg hi", "🎂🎈🎁", "order 55120-B, name is José Müller")),
    ],
)
def test_the_language_is_english_in_doubt(text, language):
    assert language_of(as_conversation(said(text))) == language


def test_the_command_gives_each_conversation_its_languages_model(bundled, tmp_path, capsys):
    english = said("The parcel came today and I love it!")
    chats = [english, *(said(text) for pair in OTHER_LANGUAGES.values() for text in pair)]
    main(["predict", str(write_chats(tmp_path / "in.jsonl", chats)), "--output", str(tmp_path / "out.json")])
    first, *others = json.loads((tmp_path / "out.json").read_text(encoding="utf-8"))
    assert first["confidence"] == pytest.approx(bundled(english)[0]["score"], abs=1e-5)
    assert [row["predicted_emotion"] for row in others] == ["anger", "neutral"] * 3
    assert "multilingual (es, ko, de) for 6 of 7; default (English) for 1 of 7" in capsys.readouterr().err


def test_a_models_folder_wins_over_a_bundled_name(classify, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    classify.save_pretrained("multilingual")
    assert compm.emotion_pipeline("multilingual").labels == classify.labels
