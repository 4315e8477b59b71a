"""Bad requests, overload, keys and shutdown."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from served import Gate, approximately, plain, serving, wait_until
from tiny import chat

from compm import ConversationEmotionPipeline
from compm.serving import app

CHAT = plain(chat(12))
SECRET = "Zanzibar4417"


@pytest.fixture(scope="module")
def client(classify):
    with serving(classify, body_bytes=100_000, turns=200, queue=6) as client:
        yield client


def raw_request(client, body, length=None):
    """A connection on which a request has been sent."""
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60)
    connection.sendall(
        b"POST /predict HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s" % (length or len(body), body)
    )
    return connection


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 422, "not JSON"),
        (b'{"inputs": "Hi"', 422, "not JSON"),
        (b'{"inputs": "caf\xe9"}', 422, "not JSON"),
        pytest.param(b"[" * 50_000, 422, "not JSON", id="deep"),
        (CHAT, 422, "no 'inputs'"),
        ({"inputs": 7}, 422, "a conversation looks like"),
        ({"inputs": [*CHAT, {"text": "Hi"}]}, 422, "turn 12: no 'speaker'"),
        ({"inputs": [CHAT[0], {"speaker": "Ana", "text": {}}]}, 422, "turn 1: expected text"),
        ({"inputs": [CHAT[0], "Hi"]}, 422, "turn 1: a turn looks like"),
        ({"inputs": [CHAT, 7]}, 422, "conversation 1"),
        ({"inputs": CHAT, "last": 1}, 422, "'last' is not a field"),
        ({"inputs": CHAT, "parameters": [1]}, 422, "must be an object"),
        ({"inputs": CHAT, "parameters": {"a\nb" * 500: 1}}, 422, "'a ba b"),
        ({"inputs": CHAT, "parameters": {"last": 0}}, 422, "1 or more"),
        ({"inputs": CHAT, "parameters": {"last": True}}, 422, "1 or more"),
        ({"inputs": "A: ok\nB: no", "parameters": {"last": 2}}, 422, "a list of turns"),
        ({"inputs": CHAT * 17}, 413, "204 turns; the limit is 200"),
        ({"inputs": [{"turns": CHAT}] * 17}, 413, "204 turns"),
        ({"inputs": "A: ok\r" * 204}, 413, "204 turns"),
        ({"inputs": [CHAT[0] | {f"field {n}": 1} for n in range(99)]}, 413, "101 different fields"),
        ({"inputs": "ok " * 40_000}, 413, "100,000 bytes"),
    ],
)
def test_a_bad_request_gets_one_line(client, body, status, words):
    response = client.post("/predict", content=body if isinstance(body, bytes) else json.dumps(body))
    assert response.status_code == status
    line = response.json()["error"]
    assert words in line
    assert line.isprintable()
    assert len(line) < 500


def test_a_huge_body_is_refused_before_it_is_read(client):
    with raw_request(client, b"{", length=10**10) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    assert client.post("/predict", content=iter([b" " * 60_000] * 2)).status_code == 413  # with no stated length


def test_a_stalled_upload_is_given_up(client, monkeypatch):
    monkeypatch.setattr(app, "UPLOAD_SECONDS", 0.05)
    with raw_request(client, b"{", length=10) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 408")


def test_bad_requests_fail_alone_and_leave_no_text_in_logs_or_metrics(client, classify, monkeypatch, caplog):
    add_many = ConversationEmotionPipeline.add_many

    def fail_on_secret(pipeline, turns):
        predictions = add_many(pipeline, turns)
        if SECRET in [text for *_, text in turns]:
            raise RuntimeError(f"cannot read {SECRET}")
        return predictions

    turns = plain(chat(4, seed=1))
    client.ask(turns[:3])
    bodies = [CHAT[:1], turns, [{"text": SECRET}], [{"speaker": SECRET, "text": SECRET}], CHAT[:2]]
    monkeypatch.setattr(ConversationEmotionPipeline, "add_many", fail_on_secret)
    with ThreadPoolExecutor(5) as clients, Gate(monkeypatch, ConversationEmotionPipeline, "add_many"):
        sent = []
        for inputs in bodies:
            sent.append(clients.submit(client.post, "/predict", json={"inputs": inputs}))
            client.wait_for_queue(len(sent))
    responses = [future.result() for future in sent]
    assert [response.status_code for response in responses] == [200, 200, 422, 500, 200]
    assert [responses[1].json(), responses[4].json()] == approximately([classify(turns), classify(CHAT[:2])])
    assert client.get(f"/{SECRET}").json()["error_type"] == "not_found"
    assert "RuntimeError" in caplog.text
    assert SECRET not in caplog.text + client.get("/metrics").text + responses[3].text


def test_a_long_conversation_holds_up_no_live_chat(client, classify, monkeypatch):
    long = plain(chat(150, seed=2))
    with ThreadPoolExecutor(1) as clients, Gate(monkeypatch, ConversationEmotionPipeline, "logits") as calls:
        answer = clients.submit(client.ask, long)
        wait_until(lambda: calls)
        assert len(client.ask(plain(chat(1, seed=3)))) == 1
        assert not answer.done()
    assert answer.result() == approximately(classify(long))


def test_a_full_queue_refuses_at_once_and_loses_nothing(client, classify, monkeypatch):
    chats = [plain(chat(2, seed=seed)) for seed in range(10, 16)]
    with ThreadPoolExecutor(6) as clients, Gate(monkeypatch, ConversationEmotionPipeline, "add_many"):
        answers = clients.map(client.ask, chats)
        client.wait_for_queue(6)
        refused = client.post("/predict", json={"inputs": CHAT})
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
        assert client.get("/health").status_code == 200
    assert list(answers) == approximately(classify(chats))
    assert client.ask(CHAT) == approximately(classify(CHAT))


def test_large_bodies_fill_the_queue_sooner(client, monkeypatch):
    monkeypatch.setattr(app, "LARGEST_BODIES_HELD", 1)
    body = json.dumps({"inputs": "ok"}).ljust(60_000)
    with ThreadPoolExecutor(1) as clients, Gate(monkeypatch, ConversationEmotionPipeline, "add_many"):
        clients.submit(client.post, "/predict", content=body)
        client.wait_for_queue(1)
        assert client.post("/predict", content=body).status_code == 429
    assert client.post("/predict", content=body).status_code == 200


def test_a_dropped_client_spoils_nothing(client, classify, monkeypatch, caplog):
    turns = plain(chat(5, seed=20))
    client.ask(turns[:3])
    read, body = client.figure("turns_read_total"), json.dumps({"inputs": turns[:4]}).encode()
    raw_request(client, body[:20], len(body)).close()
    with Gate(monkeypatch, ConversationEmotionPipeline, "add_many") as calls, raw_request(client, body):
        wait_until(lambda: calls)
    assert [client.ask(turns[:4]), client.ask(turns)] == approximately([classify(turns[:4]), classify(turns)])
    assert (client.figure("turns_read_total"), client.figure("queue_size")) == (read + 2, 0)
    assert not caplog.text


def test_no_work_is_done_for_a_client_that_gave_up_waiting(client, monkeypatch):
    first, abandoned = (plain(chat(1, seed=seed)) for seed in (21, 22))
    with ThreadPoolExecutor(1) as clients, Gate(monkeypatch, ConversationEmotionPipeline, "add_many") as calls:
        clients.submit(client.ask, first)
        wait_until(lambda: calls)
        connections = client.server.server_state.connections
        with raw_request(client, json.dumps({"inputs": abandoned}).encode()) as connection:
            client.wait_for_queue(2)
            address = connection.getsockname()
        wait_until(lambda: address not in [held.client for held in list(connections)])
    client.wait_for_queue(0)
    assert len(calls) == 1


def test_a_shutdown_finishes_what_it_accepted(classify, monkeypatch):
    chats = [plain(chat(2, seed=seed)) for seed in range(3)]
    with serving(classify) as client, ThreadPoolExecutor(3) as clients:
        with Gate(monkeypatch, ConversationEmotionPipeline, "add_many"):
            answers = clients.map(client.ask, chats)
            client.wait_for_queue(3)
            client.server.should_exit = True
            wait_until(lambda: not client.server.servers[0].is_serving())
        assert list(answers) == approximately(classify(chats))


def test_a_key_guards_the_model_and_the_metrics(classify):
    with serving(classify, api_key="open-sesame") as client:

        def statuses(*header):
            headers = [("Authorization", value) for value in header]
            posts = [client.post(route, json={"inputs": CHAT}, headers=headers) for route in ("/predict", "/")]
            return {response.status_code for response in (*posts, client.get("/metrics", headers=headers))}

        for wrong in ([], ["Bearer"], ["Bearer open"], ["Basic open-sesame"], [b"Bearer \xe9"]):
            assert statuses(*wrong) == {401}
        assert statuses("Bearer open-sesame") == statuses("bearer open-sesame") == {200}
        assert {client.get(route).status_code for route in ("/health", "/docs", "/openapi.json")} == {200}
