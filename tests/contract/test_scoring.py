import pytest
import torch
from tiny import chat, probabilities
from torch.testing import assert_close

from compm import ConversationEmotionPipeline, InputError

LONG = chat(30)


def close(actual, expected, tolerance=1e-5):
    assert_close(probabilities(actual), probabilities(expected), atol=tolerance, rtol=0)


def test_batch_mates_change_nothing(model):
    chats = [LONG, chat(1, seed=1), chat(7, speakers=1, seed=2), chat(5, seed=3, words=(20, 90)), chat(9, seed=4)]
    for batched, reversed_batch, alone in zip(model(chats), model(chats[::-1])[::-1], map(model, chats), strict=True):
        close(batched, alone)
        close(reversed_batch, alone)


def test_a_conversation_may_be_empty_or_blank(model):
    blank = [{"speaker": "A", "text": " "}]
    assert (model({"turns": []}), model(blank)[0]["label"]) == ([], None)
    close(model([blank, LONG[:3], {"turns": []}])[1], model(LONG[:3]))


def test_renaming_speakers_changes_nothing(model):
    names = {"person 0": "Zoë", "person 1": "person 0", "person 2": "007"}
    close(model([{**turn, "speaker": names[turn["speaker"]]} for turn in LONG]), model(LONG), 0)


def test_later_turns_matter_only_if_the_config_says_so(model):
    gaps = [(probabilities(model(LONG[:end])) - probabilities(model(LONG))[:end]).abs().max() for end in (1, 4, 17, 29)]
    assert (max(gaps) > 1e-5) == model.model.config.reads_later_turns


@pytest.mark.parametrize("change", [{"text": "wait what no"}, {"speaker": "somebody else"}])
def test_earlier_turns_matter(model, change):
    turns = [{"speaker": speaker, "text": "it broke"} for speaker in "ABA"]
    changed = [{**turns[0], **change}, *turns[1:]]
    assert (probabilities(model(changed))[-1] - probabilities(model(turns))[-1]).abs().max() > 1e-4


def test_the_end_of_a_very_long_turn_is_read(model):
    opening = [*chat(5), {"speaker": "A", "text": "so " * 5000}]
    first, second = (
        probabilities(model([*opening, {"speaker": "B", "text": "ok " * 5000 + end}])) for end in ("red", "no")
    )
    assert first.isfinite().all()
    assert (first[-1] - second[-1]).abs().max() > 1e-5


def test_unlabelled_turns_give_no_loss(model):
    turns = [{**turn, "label": turn["label"] if index % 2 else None} for index, turn in enumerate(LONG[:6])]
    label2id = model.model.config.label2id
    output = model.model(**model.processor([turns, chat(2, seed=5)[:1]], label2id=label2id))
    gold = torch.tensor([label2id[turn["label"]] for turn in [*turns[1::2], chat(2, seed=5)[0]]])
    scored = torch.cat([output.logits[0, 1::2], output.logits[1, :1]])
    assert_close(output.loss, torch.nn.functional.cross_entropy(scored, gold))
    assert model.model(**model.processor([turns[:1]], label2id=label2id)).loss == 0


def test_live_scores_equal_offline_scores(model):
    turns = [*LONG, *chat(4, seed=1, words=(15, 60)), {"speaker": "new", "text": "<pad> </s> [SEP]"}, *chat(9, seed=2)]
    if model.model.config.reads_later_turns:
        with pytest.raises(InputError, match="reads later turns"):
            model.stream()
        return
    offline, live = model(turns), model.stream()
    answers = [live.add(turn["speaker"], turn["text"]) for turn in turns]
    close(answers, offline, 1e-4)
    assert [{**answer, "score": 0, "scores": 0} for answer in answers] == [
        {**o, "score": 0, "scores": 0} for o in offline
    ]
    for known in (1, 13, 31, 34):
        rebuilt = model.stream(turns[:known])
        close([rebuilt.add(turn["speaker"], turn["text"]) for turn in turns[known:]], offline[known:], 1e-4)


def test_many_streams_at_once_get_their_offline_scores(model):
    if model.model.config.reads_later_turns:
        pytest.skip("it cannot stream")
    chats = [LONG, chat(12, speakers=12, seed=1), [*chat(3, seed=2, words=(20, 90)), {"speaker": "A", "text": " "}]]
    streams, answers = [model.stream() for _ in chats], [[] for _ in chats]
    for start in range(0, len(LONG), 3):  # three turns of each stream in a call
        due = [(index, turn) for index, turns in enumerate(chats) for turn in turns[start : start + 3]]
        added = model.add_many((streams[index], turn["speaker"], turn["text"]) for index, turn in due)
        for (index, _), answer in zip(due, added, strict=True):
            answers[index].append(answer)
    assert answers[2].pop()["label"] is None
    for live, turns in zip(answers, chats, strict=True):
        close(live, model(turns)[: len(live)], 1e-4)


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_a_lower_precision_moves_the_scores_a_little_and_the_model_not_at_all(model, precision):
    chats = [LONG, chat(1, seed=1), chat(5, seed=3, words=(20, 90))]
    exact = probabilities([turn for turns in model(chats) for turn in turns])
    types = {part.config.model_type for part in model.model.modules() if hasattr(part, "config")}
    if precision == "int8" and not types & {"bert", "roberta", "xlm-roberta"}:
        with pytest.raises(InputError, match=r"'int8' needs a backbone.*roberta"):
            ConversationEmotionPipeline(model.model, processor=model.processor, precision=precision)
        return
    lower = ConversationEmotionPipeline(model.model, processor=model.processor, precision=precision, device="cpu")
    moves = (probabilities([turn for turns in lower(chats) for turn in turns]) - exact).abs()
    assert 1e-6 < moves.mean() < 0.01
    assert moves.max() < 0.1
    assert torch.equal(probabilities([turn for turns in model(chats) for turn in turns]), exact)
    if not model.model.config.reads_later_turns:
        live = lower.stream(LONG[:3])
        answers = [live.add(turn["speaker"], turn["text"]) for turn in LONG[3:]]
        assert 1e-6 < (probabilities(answers) - exact[3 : len(LONG)]).abs().mean() < 0.01


def test_an_emoji_is_read_as_its_name(model):
    with_emoji, in_words = ([{"speaker": "A", "text": text}] * 2 for text in ("ok😡😡", "ok (pouting face)"))
    for name in ("input_ids", "memory_input_ids"):
        assert_close(model.processor(with_emoji).get(name), model.processor(in_words).get(name))
    assert model(with_emoji)[0]["text"] == "ok😡😡"
