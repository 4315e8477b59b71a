from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from datasets import Dataset
from tiny import LABELS, chat, probabilities
from torch.testing import assert_close

from compm import InputError
from compm.models.encoders.cached_pass import CACHE_STEP

CHAT = chat(6)


def test_each_turn_gets_its_label_and_all_scores(classify):
    for turn, prediction in zip(CHAT, classify(CHAT), strict=True):
        assert list(prediction) == ["speaker", "text", "label", "score", "scores"]
        assert (prediction["speaker"], prediction["text"]) == (turn["speaker"], turn["text"])
        assert list(prediction["scores"]) == LABELS
        assert prediction["score"] == prediction["scores"][prediction["label"]] == max(prediction["scores"].values())
        assert sum(prediction["scores"].values()) == pytest.approx(1)


@pytest.mark.parametrize("blank", ["", " \n", None, float("nan")])
def test_a_blank_turn_keeps_its_place_and_is_not_read(classify, blank):
    predictions = classify([{"speaker": "nobody", "text": blank}, *CHAT])
    assert (predictions[0]["label"], predictions[0]["score"], predictions[0]["scores"]) == (None, None, {})
    assert predictions[1:] == classify(CHAT)
    live = classify.stream()
    assert live.add("nobody", blank) == predictions[0]
    assert_close(probabilities([live.add(CHAT[0]["speaker"], CHAT[0]["text"])]), probabilities(predictions[1:2]))


def test_nothing_in_gives_nothing_out(classify):
    assert classify([]) == []
    assert classify([[], []]) == [[], []]
    assert classify("") == []


@pytest.mark.parametrize("text", ["😀", "cut emoji \ud83d", "\x00", "\u200b", 7])
def test_odd_messages_get_scores(classify, text):
    assert probabilities(classify([{"speaker": "A", "text": text}] * 2)).isfinite().all()


def test_text_that_looks_the_same_scores_the_same(classify):
    saved_by = ["café so\nok", "cafe\u0301 so\nok", "café\xa0so\r\nok"]
    first, *others = (classify([{"speaker": "A", "text": text}] * 2) for text in saved_by)
    for text, other in zip(saved_by[1:], others, strict=True):
        assert other[0]["text"] == text
        assert_close(probabilities(other), probabilities(first))


def test_batch_size_bounds_a_model_call(classify):
    sizes = []
    with classify.model.register_forward_hook(lambda _, __, output: sizes.append(len(output.logits))):
        classify([CHAT] * 5, batch_size=2)
    assert sizes == [2, 2, 1]


def test_the_temperature_softens_offline_and_live_scores(build, classify):
    warm = build(calibration_temperature=2.0)
    expected = (probabilities(classify(CHAT)).log() / 2).softmax(-1)
    live = warm.stream()
    assert_close(probabilities(warm(CHAT)), expected)
    assert_close(probabilities([live.add(turn["speaker"], turn["text"]) for turn in CHAT]), expected)


def test_a_dataset_of_conversations(classify):
    chats = [CHAT, chat(2, seed=1)]
    assert classify(Dataset.from_list([{"turns": turns} for turns in chats])) == classify(chats)


def test_a_dataset_of_interleaved_turns_gives_a_prediction_per_row(classify):
    chats = [CHAT, chat(6, seed=1)]
    rows = [
        {"Chat ID": c, "Author": chats[c][t]["speaker"], "Message": chats[c][t]["text"]}
        for t in range(6)
        for c in (0, 1)
    ]
    predictions = classify(Dataset.from_list(rows))
    assert [predictions[0::2], predictions[1::2]] == classify(chats)


def test_streams_share_a_model_across_threads(classify):
    chats = [chat(25, seed=seed) for seed in range(8)]

    def follow(turns):
        live = classify.stream()
        return [live.add(turn["speaker"], turn["text"]) for turn in turns], classify(turns)

    with ThreadPoolExecutor(8) as pool:
        for (live, offline), expected in zip(pool.map(follow, chats), classify(chats), strict=True):
            assert_close(probabilities(live), probabilities(expected), atol=1e-4, rtol=0)
            assert_close(probabilities(offline), probabilities(expected), atol=1e-4, rtol=0)


def test_a_stream_holds_one_window_and_one_state_per_speaker(classify):
    live, sizes = classify.stream(), []
    for turn in chat(200):
        live.add(turn["speaker"], turn["text"])
        sizes.append(live.nbytes)
        assert sum(map(len, live._state.context.window)) < 40
    window, states = 2 * 2 * CACHE_STEP * 32 * 4, 3 * 2 * 32 * 4  # layers, keys and values, tokens, width, bytes
    assert max(sizes) == window + states


def test_a_live_turn_encodes_only_itself(classify):
    live, widths = classify.stream(), []
    encoder = classify.model.compm.context_encoder
    with encoder.embeddings.register_forward_hook(lambda _, __, output: widths.append(output.shape[1])):
        for _ in range(4):
            live.add("A", "ok")
    assert widths[1:] == [widths[0] - 1] * 3


def test_turns_of_many_streams_share_one_call_and_a_bad_one_changes_none(build, classify):
    streams, calls = [classify.stream() for _ in range(9)], []
    for bad in ((build().stream(), "A", "ok"), (streams[1], "A", ["not", "text"]), (streams[1], "A"), "abc"):
        with pytest.raises(InputError):
            classify.add_many([(streams[0], "A", "it broke"), bad])
    with classify.model.compm.context_encoder.embeddings.register_forward_hook(lambda *_: calls.append(1)):
        answers = classify.add_many((stream, "A", "ok") for stream in streams)
    assert len(calls) == 1
    assert_close(probabilities(answers), probabilities(classify("A: ok") * 9))
    assert classify.add_many([]) == []


def test_a_new_window_repeats_no_more_than_it_is_told(build):
    classify, turns = build(carried_tokens=9), chat(40)
    inputs, live = classify.processor(turns), classify.stream()
    repeated = ((inputs["turn_ids"] >= 0) & ~inputs["target_mask"]).sum(1)
    assert 0 < repeated.max() <= 9
    answers = [live.add(turn["speaker"], turn["text"]) for turn in turns]
    assert_close(probabilities(answers), probabilities(classify(turns)))


def test_a_refused_turn_leaves_the_stream_as_it_was(classify):
    live = classify.stream(CHAT[:-1])
    with pytest.raises(InputError):
        live.add("A", ["not", "text"])
    assert_close(probabilities([live.add(CHAT[-1]["speaker"], CHAT[-1]["text"])]), probabilities(classify(CHAT))[-1:])


def test_a_stream_that_failed_half_way_gives_no_wrong_scores(classify):
    def fail(*_):
        raise torch.OutOfMemoryError

    live = classify.stream()
    embeddings = classify.model.compm.context_encoder.embeddings
    with embeddings.register_forward_hook(fail), pytest.raises(torch.OutOfMemoryError):
        live.add("A", "ok")
    with pytest.raises(RuntimeError, match="rebuild"):
        live.add("A", "ok")


def test_a_model_that_reads_later_turns_refuses_to_stream(build):
    with pytest.raises(InputError, match="reads later turns"):
        build(reads_later_turns=True).stream()


def test_turns_with_times_are_read_in_their_order_by_every_route(classify, respond):
    newest_first = [{**turn, "sent_at": f"2026-03-02 09:0{minute}"} for minute, turn in enumerate(CHAT)][::-1]
    expected = probabilities(classify(CHAT)).flip(0)
    nested = Dataset.from_list([{"turns": newest_first}])
    for answer in (
        classify(newest_first),
        classify({"turns": newest_first}),
        *classify([newest_first]),
        *classify(nested),
    ):
        assert_close(probabilities(answer), expected)
    assert classify.stream(newest_first).add("A", "ok") == classify.stream(CHAT).add("A", "ok")
    assert respond([newest_first], seed=0) == respond([CHAT], seed=0)
