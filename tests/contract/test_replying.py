"""What holds for every reply model."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby
from types import SimpleNamespace

import pytest
import torch
import transformers
from processes import WITHOUT_COMPM, python
from tiny import chat
from torch.testing import assert_close
from transformers import AutoModel, AutoProcessor, pipeline

from compm import InputError, emotion_pipeline, response_pipeline
from compm.data.conversation import as_conversation
from compm.data.exchanges import exchanges_in
from compm.models.base.decoding import DECODINGS

CHAT = chat(7)
CHATS = [CHAT, chat(1, seed=1), chat(30, seed=2), chat(3, seed=3, words=(20, 90))]
CANDIDATES = ["oh no", "great thanks", "it broke again today"]

REMOTE_PROGRAM = """
import json, transformers

chat, results = json.loads(sys.argv[1]), []
for folder in sys.argv[2:]:
    # Saved again from the remote classes alone, the folder must still be whole.
    transformers.pipeline("conversation-response", model=folder, trust_remote_code=True).save_pretrained(folder + "-2")
    respond = transformers.pipeline("conversation-response", model=folder + "-2", trust_remote_code=True, device="cpu")
    inputs = transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=True)(chat, return_tensors="pt")
    auto = getattr(transformers, respond.model.config.task_auto_class)
    ids = auto.from_pretrained(folder, trust_remote_code=True).generate(**inputs, do_sample=False)
    results.append([respond(chat, seed=0), ids.tolist()])
print(json.dumps(results))
"""


def shares(reply):
    return torch.tensor([entry["score"] for entry in sorted(reply["ranking"], key=lambda entry: entry["text"])])


def likelihoods(responder, exchanges):
    measured = responder.measure(exchanges, [[exchange.reply] for exchange in exchanges])
    return torch.cat([scores.log_likelihoods for scores in measured])


@pytest.mark.parametrize("decoding", ["greedy", "beam"])
def test_batch_mates_change_no_reply(responder, decoding):
    for batched, conversation in zip(responder(CHATS, decoding=decoding), CHATS, strict=True):
        assert batched == pytest.approx(responder(conversation, decoding=decoding), abs=1e-5)


def test_batch_mates_and_other_candidates_change_no_score(responder):
    exchanges = [exchange for turns in CHATS for exchange in exchanges_in(as_conversation(turns))]
    candidates = [[exchange.reply, *CANDIDATES[: index % 3]] for index, exchange in enumerate(exchanges)]
    for exchange, together in zip(exchanges, responder.measure(exchanges, candidates), strict=True):
        alone = next(responder.measure([exchange], [[exchange.reply]]))
        assert_close(together.log_likelihoods[:1], alone.log_likelihoods, atol=1e-4, rtol=0)
        if responder.model.config.has_choice_head:
            assert_close(together.choice_logits[:1], alone.choice_logits, atol=1e-4, rtol=0)


def test_neither_the_reply_nor_later_turns_reach_its_context(responder):
    exchanges = exchanges_in(as_conversation(CHAT))
    changed = exchanges_in(as_conversation([*CHAT[:3], *({**turn, "text": "wait what"} for turn in CHAT[3:])]))
    changed = [replace(other, reply=exchange.reply) for exchange, other in zip(exchanges, changed, strict=True)]
    gaps = (likelihoods(responder, exchanges) - likelihoods(responder, changed)).abs()
    assert gaps[:3].max() < 1e-4 < gaps[3:].min()


def test_a_reply_is_scored_in_training_as_the_pipeline_would_write_it(responder):
    """Cached, step-by-step generation gives each token the probability that the whole-reply pass gives it."""
    model, processor = responder.model, responder.processor
    exchange = exchanges_in(as_conversation({"turns": CHAT, "persona": ["I red", "so great today"]}))[-1]
    batch = processor.collate([processor.encode_replies([exchange], [["oh no"]])])
    forced = batch["labels"][batch["labels"] >= 0].tolist()
    prompts = processor.prompts([exchange])
    start = 1 if model.config.is_encoder_decoder else prompts["input_ids"].shape[1]
    output = model.generate(
        **prompts,
        **DECODINGS["greedy"],
        no_repeat_ngram_size=0,
        prefix_allowed_tokens_fn=lambda _, ids: [forced[len(ids) - start]],
        output_logits=True,
        return_dict_in_generate=True,
    )
    stepwise = sum(logits[0].log_softmax(0)[token] for logits, token in zip(output.logits, forced, strict=True))
    assert_close(stepwise, model(**batch).log_likelihoods[0, 0], atol=1e-4, rtol=0)
    assert_close(model(**batch).token_counts[0, 0].item(), float(len(forced)))


def test_beam_search_gives_the_same_with_and_without_a_cache(responder):
    settings = {"decoding": "beam", "max_new_tokens": 6}
    assert responder(CHATS[:2], **settings) == responder(CHATS[:2], **settings, use_cache=False)


@pytest.mark.parametrize("decoding", ["nucleus", "beam_sampling"])
def test_a_seed_makes_sampling_repeatable_in_any_batch_or_thread(responder, decoding):
    def text(seed):
        return responder(CHAT, decoding=decoding, seed=seed, max_new_tokens=5)["text"]

    before = torch.get_rng_state()
    texts = list(map(text, range(3)))
    assert torch.equal(torch.get_rng_state(), before)
    assert len(set(texts)) > 1
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(text, range(3))) == texts
    assert responder([CHATS[1], CHAT], decoding=decoding, seed=0, max_new_tokens=5)[1]["text"] == texts[0]


def test_a_streamer_gets_each_reply_in_turn_unless_there_are_beams(responder):
    sent = []
    streamer = SimpleNamespace(put=lambda ids: sent.append(ids.flatten()), end=lambda: sent.append(None))
    replies = responder(CHATS[:2], decoding="greedy", streamer=streamer)
    streams = [list(group) for ended, group in groupby(sent, lambda ids: ids is None) if not ended]
    texts = [responder.processor.decode_replies(torch.cat(tokens)[None])[0] for _prompt, *tokens in streams]
    assert texts == [reply["text"] for reply in replies]
    with pytest.raises(InputError, match="cannot follow several beams"):
        responder(CHAT, decoding="beam", streamer=streamer)


def test_candidates_are_ranked_whatever_their_order_or_number(responder):
    reply = responder(CHAT, candidates=CANDIDATES)
    assert reply["ranking"][0] == {"text": reply["text"], "score": reply["score"]}
    assert reply["score"] == shares(reply).max() > 1 / 3
    assert shares(reply).sum() == pytest.approx(1)
    assert_close(shares(responder(CHAT, candidates=CANDIDATES[::-1])), shares(reply))
    many = responder(CHAT[:1], candidates=[CANDIDATES[0]] * 130 + CANDIDATES[1:2])
    few = shares(responder(CHAT[:1], candidates=CANDIDATES[:2]))
    assert_close(shares(many)[0] / shares(many)[1], few[0] / few[1], atol=1e-4, rtol=1e-4)


def test_reply_to_picks_the_turn_being_answered(responder):
    last, earlier = (shares(responder(CHAT, reply_to=turn, candidates=CANDIDATES)) for turn in (6, 2))
    assert_close(shares(responder(CHAT, candidates=CANDIDATES)), last)
    assert (last - earlier).abs().max() > 1e-5
    with_blank = [{"speaker": "A", "text": " "}, *CHAT]
    assert_close(shares(responder(with_blank, reply_to=3, candidates=CANDIDATES)), earlier)
    for wrong in (8, -1, 0, "2", True):
        with pytest.raises(InputError, match="reply_to is"):
            responder(with_blank, reply_to=wrong)


def test_renaming_speakers_changes_nothing(responder):
    names = {"person 0": "Zoë", "person 1": "person 0", "person 2": "007"}
    renamed = [{**turn, "speaker": names[turn["speaker"]]} for turn in CHAT]
    expected = responder(CHAT, speaker="person 1", candidates=CANDIDATES)
    assert responder(renamed, speaker="person 0", candidates=CANDIDATES) == expected


def test_a_long_history_loses_its_oldest_turns_and_a_long_turn_its_start(responder):
    def scores(oldest, end):
        turns = [{"speaker": "A", "text": oldest}, *chat(400), {"speaker": "B", "text": "ok " * 5000 + end}]
        return shares(responder(turns, candidates=CANDIDATES))

    assert torch.equal(scores("red", "no"), scores("blue", "no"))
    assert not torch.equal(scores("red", "no"), scores("red", "wait"))
    assert 0 < responder([{"speaker": "B", "text": "ok " * 5000}])["score"] < 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"inputs": {"turns": []}}, "no turn to answer"),
        ({"candidates": "oh no"}, "give a list"),
        ({"candidates": []}, "give 1 to 10,000"),
        ({"decoding": "best"}, "use one of: greedy"),
        ({"temprature": 1}, "'temprature' is not a setting"),
        ({"max_new_tokens": 13}, "must be 1 to 12"),
    ],
)
def test_mistakes_are_named(responder, arguments, message):
    with pytest.raises(InputError, match=message):
        responder(**{"inputs": CHAT, **arguments})


def test_auto_classes_and_the_pipeline_load_the_folder(responder, saved_responder):
    assert {path.suffix for path in saved_responder.iterdir()} == {".json", ".py", ".safetensors"}
    inputs = AutoProcessor.from_pretrained(saved_responder)(CHATS, return_tensors="pt")
    states = AutoModel.from_pretrained(saved_responder)(**inputs).last_hidden_state
    assert_close(states, responder.model.base_model(**responder.processor(CHATS)).last_hidden_state)
    loaded = getattr(transformers, responder.model.config.task_auto_class).from_pretrained(saved_responder)
    assert_close(loaded(**inputs).logits, responder.model(**inputs).logits)
    respond = pipeline("conversation-response", model=str(saved_responder), device="cpu")
    assert type(respond) is type(responder)
    assert respond(CHAT, seed=1) == pytest.approx(responder(CHAT, seed=1))


def test_the_other_tasks_pipeline_refuses_the_folder(saved_responder, checkpoint):
    with pytest.raises(InputError, match="writes replies, and this needs one that labels emotions"):
        emotion_pipeline(saved_responder)
    with pytest.raises(InputError, match="labels emotions, and this needs one that writes replies"):
        response_pipeline(checkpoint)


def test_folder_opens_offline_without_the_package(all_saved_responders, tmp_path):
    program = (WITHOUT_COMPM + REMOTE_PROGRAM, json.dumps(CHAT), *all_saved_responders)
    printed = python(*program, cwd=tmp_path, HF_HOME=tmp_path, HF_HUB_OFFLINE=1)
    for responder, (reply, ids) in zip(all_saved_responders.values(), json.loads(printed), strict=True):
        assert reply == pytest.approx(responder(CHAT, seed=0))
        assert ids == responder.model.generate(**responder.processor(CHAT), do_sample=False).tolist()
