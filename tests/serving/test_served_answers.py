"""Whatever the cache holds, an answer is the pipeline's."""

import gc
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from families import EMOTION_MODELS
from served import Gate, approximately, plain, serving, wait_until
from tiny import chat

from compm import ConversationResponsePipeline, Turn
from compm.hub.handler import EndpointHandler
from compm.pipelines.pipeline_emotion import ConversationEmotionPipeline
from compm.serving import emotions

CHAT = plain(chat(24))
TIMED = [{**turn, "time": f"2026-03-02 09:{minute:02}"} for minute, turn in enumerate(CHAT[:8])]
MESSAGES = [
    {"role": "system", "content": "so sorry"},
    {"role": "user", "content": [{"type": "text", "text": "it broke"}]},
    {"role": "assistant", "content": None, "tool_calls": []},
    {"role": "assistant", "content": "oh no"},
]
TRANSCRIPT = "Ana: it broke\nBen: oh no\nAna:"
SHAPES = {
    "turns": CHAT[:5],
    "odd texts": [
        {"speaker": n % 2, "text": t} for n, t in enumerate(["", "<p>ok &amp;amp;lt;</p>", None, 7, "\ud83d"])
    ],
    "messages": MESSAGES,
    "plain messages": [MESSAGES[0], MESSAGES[1], MESSAGES[3]],
    "shuffled times": random.Random(0).sample(TIMED, len(TIMED)),
    "other column names": [{"author": turn["speaker"], "body": turn["text"]} for turn in CHAT[:3]],
    "links": [*CHAT[:3], {**CHAT[3], "reply_to": 0}],
    "record": {"turns": TIMED[::-1], "id": "a"},
    "transcript": TRANSCRIPT,
    "message": "Error: it broke",
    "blank": "",
    "texts": ["it broke", "ok", TRANSCRIPT],
    "conversations": [CHAT[:2], CHAT[2:6]],
    "two ids": [{**turn, "conversation_id": index % 2} for index, turn in enumerate(CHAT[:6])],
    "nothing": [],
    "no turns": {"turns": []},
}


@pytest.fixture
def client(classify):
    with serving(classify) as client:
        yield client


@pytest.mark.parametrize("family", EMOTION_MODELS)
def test_every_family_answers_a_growing_conversation(family, request):
    classify = EMOTION_MODELS[family](request.getfixturevalue)
    with serving(classify) as client:
        for count in (1, 2, 5, 6, 12):
            assert client.ask(CHAT[:count]) == approximately(classify(CHAT[:count]))
        assert client.ask(CHAT[:13], last=1) == approximately(classify(CHAT[:13])[-1:])
        for shape in ("links", "shuffled times"):
            assert client.ask(SHAPES[shape]) == approximately(classify(SHAPES[shape]))
        assert (client.figure("cache_bytes") == 0) == classify.model.config.reads_later_turns


def test_the_service_answers_every_shape_as_the_hubs_handler_does(client, checkpoint):
    handler = EndpointHandler(str(checkpoint))
    for name, inputs in SHAPES.items():
        for parameters in ({"last": 1}, {}, {"top_k": 2, "last": 1 if isinstance(inputs, str) else 3}):
            body = {"inputs": inputs, "parameters": parameters}
            assert client.post("/predict", content=json.dumps(body)).json() == approximately(handler(body)), name


def test_last_and_top_k_trim_the_answer(client, classify):
    assert client.ask(CHAT, last=3, top_k=2) == approximately(classify(CHAT, top_k=2)[-3:])
    assert client.ask(CHAT[:2], last=5) == approximately(classify(CHAT[:2]))
    assert client.ask([CHAT, CHAT[:4]], last=1) == approximately([classify(CHAT)[-1:], classify(CHAT[:4])[-1:]])


@pytest.mark.parametrize("turns", [CHAT, TIMED])
@pytest.mark.parametrize("parameters", [{}, {"last": 1}])
def test_a_grown_conversation_costs_its_new_turn_and_a_retry_none(client, classify, turns, parameters):
    expected = classify(turns)
    for count in range(1, len(turns) + 1):
        answer = client.ask(turns[:count], **parameters)
        assert answer == approximately(expected[:count][-parameters.get("last", count) :])
        assert client.ask(turns[:count], **parameters) == answer
        assert client.figure("turns_read_total") == count


@pytest.mark.parametrize("edit", [{"text": "what what"}, {"speaker": "a newcomer"}])
def test_an_edited_message_changes_the_answer(client, classify, edit):
    edited = [*CHAT[:20], CHAT[20] | edit, *CHAT[21:]]
    before = client.ask(CHAT[:23], last=1)
    assert client.ask(edited[:23], last=1) == approximately(classify(edited)[22:23]) != before
    assert client.ask(CHAT) == approximately(classify(CHAT))


@pytest.mark.parametrize("budget", [0, 220_000])  # room for three of the eight
def test_eviction_changes_no_answer(classify, budget):
    chats = [plain(chat(8, seed=seed)) for seed in range(8)]
    expected = classify(chats)
    with serving(classify, cache_bytes=budget) as client:
        for count in range(1, 9):
            for turns, predictions in zip(chats, expected, strict=True):
                assert client.ask(turns[:count], last=1) == approximately([predictions[count - 1]])
            assert budget / 3 <= client.figure("cache_bytes") <= budget
        assert client.figure("cache_misses_total") > 2 * len(chats)


def test_clients_that_grow_edit_retry_and_fork_at_once(classify):
    def converse(seed):
        draw, turns, answers = random.Random(seed), CHAT[:1], []
        for _ in range(15):
            kept = len(turns) - draw.choice([0, 0, 0, 1]) or 1
            turns = turns[:kept] + draw.choices(CHAT[:2], k=draw.choice([0, 1, 1, 1, 3, 20]))
            last = draw.choice([1, 1, 4, 999])
            answers.append((turns, last, client.ask(turns, last=last)))
        return answers

    with serving(classify, cache_bytes=200_000) as client, ThreadPoolExecutor(8) as clients:
        answers = [answer for answers in clients.map(converse, [0, 0, *range(6)]) for answer in answers]
    for (_, last, answer), expected in zip(answers, classify([turns for turns, *_ in answers]), strict=True):
        assert answer == approximately(expected[-last:])


@pytest.mark.parametrize(("call_bytes", "turns_per_call"), [(emotions.CALL_BYTES, [1, 4]), (0, [1, 1, 1, 2])])
def test_requests_that_arrive_together_share_a_call(client, classify, monkeypatch, call_bytes, turns_per_call):
    monkeypatch.setattr(emotions, "CALL_BYTES", call_bytes)
    other = plain(chat(2, seed=1))
    waiting = [CHAT[:2], CHAT[:3], CHAT[:3], other]
    with ThreadPoolExecutor(5) as clients, Gate(monkeypatch, ConversationEmotionPipeline, "add_many") as calls:
        clients.submit(client.ask, CHAT[:1])
        wait_until(lambda: calls)
        answers = []
        for turns in waiting:
            answers.append(clients.submit(client.ask, turns))
            client.wait_for_queue(1 + len(answers))
    assert [answer.result() for answer in answers] == approximately(classify(waiting))
    assert list(map(len, calls)) == turns_per_call


def test_the_cache_holds_no_message(client):
    secret = "Zanzibar 4417 is my password"
    client.ask([*CHAT[:4], {"speaker": "Ana", "text": secret}])
    client.ask([{"speaker": "Ana", "text": secret}])
    client.ask(CHAT[:1])  # a thread may still point at its latest request
    gc.collect()
    holders = [thing for thing in gc.get_objects() if type(thing) in (dict, list, Turn)]
    assert client.figure("cache_bytes") > 0
    assert not [
        text for text in gc.get_referents(*holders) if type(text) is str and text == secret and text is not secret
    ]


@pytest.mark.parametrize("build_reply_model", ["build_gsn", "build_transfertransfo"])
def test_a_reply_model_answers_as_its_pipeline(build_reply_model, request):
    respond = request.getfixturevalue(build_reply_model)()
    sampled = {"seed": 3, "reply_to": 2, "decoding": "nucleus"}
    with serving(respond) as client:
        answer = client.post("/reply", json={"inputs": CHAT[:5], "parameters": sampled | {"temperature": 2}}).json()
        assert answer == approximately(respond(CHAT[:5], **sampled, temperature=2.0))
        for inputs in (CHAT[:5], TIMED[::-1], [CHAT[:2], CHAT[:3]]):
            assert client.ask(inputs, candidates=["ok", "no"]) == approximately(
                respond(inputs, candidates=["ok", "no"])
            )
        assert client.ask(TRANSCRIPT, seed=0) == [{"generated_text": respond(TRANSCRIPT, seed=0)["text"]}]
        assert client.post("/reply", json={"inputs": ["A: ok"] * 33}).status_code == 413
        assert client.post("/predict", json={"inputs": CHAT}).status_code == 404


def test_replies_with_equal_parameters_share_a_call(respond, monkeypatch):
    chats = [CHAT[:count] for count in (1, 2, 3, 4)]
    gate = Gate(monkeypatch, ConversationResponsePipeline, "write")
    with serving(respond) as client, ThreadPoolExecutor(5) as clients, gate as calls:
        clients.submit(client.ask, CHAT)
        wait_until(lambda: calls)
        answers = [clients.submit(client.ask, turns, decoding="greedy") for turns in chats]
        client.wait_for_queue(5)
    assert list(map(len, calls)) == [1, 4]
    assert [answer.result() for answer in answers] == approximately(respond(chats, decoding="greedy"))
