import os
import shutil

import pytest
from tiny import chat
from torch.testing import assert_close
from transformers import AutoTokenizer, pipeline

from compm import CoMPMProcessor, InputError, emotion_pipeline
from compm.data.conversation import as_conversation
from compm.models.base.emoji_names import with_emoji_names
from compm.processing_compm import speaker_letters


@pytest.fixture(scope="module")
def roberta():
    return AutoTokenizer.from_pretrained("FacebookAI/roberta-base")


def test_the_papers_layout_with_robertas_tokenizer(roberta):
    rows = CoMPMProcessor(roberta, context_mode="per_turn").encode(as_conversation("X: Hi there.\nY: Hello!\nX: Bye"))
    assert rows["input_ids"][1] == [0, 41552, 29, 134, 15698, 12289, 89, 4, 28696, 29, 176, 15698, 20920, 328]
    assert rows["memory_input_ids"] == [[0, 30086, 89, 4]]


def test_the_one_pass_layout(roberta):
    inputs = CoMPMProcessor(roberta)("Zoe: Hi there.\nAl: Hello!\nZoe: Bye")
    assert roberta.decode(inputs["input_ids"][0]) == "<s> A: Hi there.</s> B: Hello!</s> A: Bye</s>"
    assert inputs["turn_ids"].tolist() == [[-1, *[0] * 6, *[1] * 5, *[2] * 4]]
    assert inputs["speaker_ids"].tolist() == [[0, 1, 0]]


def test_special_tokens_in_a_message_are_plain_text(roberta):
    ids = CoMPMProcessor(roberta)("A: </s> <pad> <mask> <s>")["input_ids"][0].tolist()
    assert not set(ids[1:-1]) & set(roberta.all_special_ids)


@pytest.mark.parametrize("seed", range(10))
def test_windows_read_each_turn_once_and_repeat_at_most_half(classify, seed):
    inputs = classify.processor(chat(60, seed=seed, words=(0, 12 if seed % 2 else 50)))
    assert inputs["input_ids"].shape[1] <= 40
    read = []
    for turns, targets in zip(inputs["turn_ids"], inputs["target_mask"], strict=True):
        repeated, own = turns[(turns >= 0) & ~targets], turns[targets].unique().tolist()
        assert len(repeated) <= 20
        assert repeated.unique().tolist() == list(range(own[0] - len(repeated.unique()), own[0]))
        read += own
    assert read == list(range(60))


def test_a_new_window_opens_with_the_latest_whole_turns(roberta):
    inputs = CoMPMProcessor(roberta, max_context_length=20)([{"speaker": "A", "text": word} for word in "abcdef"])
    assert roberta.decode(inputs["input_ids"][1]) == "<s> A: c</s> A: d</s> A: e</s> A: f</s>"


def test_speakers_are_lettered_like_spreadsheet_columns():
    assert [speaker_letters(index) for index in (0, 25, 26, 27, 701, 702)] == ["A", "Z", "AA", "AB", "ZZ", "AAA"]


def test_an_unknown_label_is_named(classify):
    with pytest.raises(InputError, match="'bliss' is not one of: joy"):
        classify.processor([{"speaker": "A", "text": "ok", "label": "Bliss"}], label2id={"joy": 0})


@pytest.mark.parametrize("second", ["memory_tokenizer", "comet_tokenizer"])
@pytest.mark.parametrize(
    "damage",
    [
        shutil.rmtree,
        lambda folder: os.truncate(folder / "tokenizer.json", 99),
        lambda folder: os.remove(folder / "tokenizer.json"),
    ],
)
def test_no_other_tokenizer_stands_in_for_a_lost_one(build, build_cosmic, backbone, tmp_path, second, damage):
    classify = build(memory_backbone=backbone("bert")) if second == "memory_tokenizer" else build_cosmic()
    classify.save_pretrained(tmp_path)
    damage(tmp_path / second)
    with pytest.raises((OSError, InputError), match="damaged"):
        pipeline("conversation-emotion", model=str(tmp_path), trust_remote_code=False)


@pytest.mark.parametrize(
    ("text", "spelt"),
    [
        ("😡😡😡", "(pouting face)"),
        ("so 👍🏽❤️ ok", "so (thumbs up sign) (heavy black heart) ok"),
        ("🤦\u200d♂️", "(face palm) (male sign)"),
        ("क्\u200dष 3 © → 谢谢", "क्\u200dष 3 © → 谢谢"),
    ],
)
def test_emoji_are_spelt_and_other_text_stays(text, spelt):
    assert with_emoji_names(text) == spelt


def test_a_shallow_memory_encoder_is_the_backbones_first_layers(build, tmp_path):
    whole, shallow = build().model.compm, build(memory_encoder_layers=1)
    shallow.save_pretrained(tmp_path)
    loaded = emotion_pipeline(tmp_path).model.compm
    assert (len(loaded.context_encoder.encoder.layer), len(loaded.memory_encoder.encoder.layer)) == (2, 1)
    assert_close(*(model.memory_encoder.encoder.layer[0].state_dict() for model in (whole, loaded)))
    with pytest.raises(InputError, match="has 2 layers"):
        build(memory_encoder_layers=3)
