"""Runs the service on loopback, in this process."""

import threading
import time
from contextlib import contextmanager

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from compm.serving.app import build_app
from compm.serving.limits import Limits
from compm.serving.server import address_of, build_server, listen


class Client(httpx.Client):
    def __init__(self, address, **settings):
        super().__init__(base_url=address, timeout=60, trust_env=False, **settings)

    def ask(self, inputs, **parameters):
        response = self.post("/", json={"inputs": inputs, "parameters": parameters})
        assert response.status_code == 200, response.text
        return response.json()

    def figure(self, name):
        families = text_string_to_metric_families(self.get("/metrics").text)
        return sum(sample.value for family in families for sample in family.samples if sample.name == f"compm_{name}")

    def wait_for_queue(self, size):
        wait_until(lambda: self.figure("queue_size") == size)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def serving(pipeline, api_key=None, **limits):
    limits = Limits(**{"cache_bytes": 10**8, "body_bytes": 10**6, "turns": 1000, "queue": 64, **limits})
    server, listener = build_server(build_app(pipeline, limits, api_key)), listen("127.0.0.1", 0)
    thread = threading.Thread(target=server.run, args=([listener],))
    with Client(address_of(listener)) as client:
        thread.start()
        client.server = server
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join()


class Gate:
    """Makes calls of a pipeline's method wait until the block ends. `calls` has the first argument of each."""

    def __init__(self, monkeypatch, kind, method):
        self.calls, self._open, original = [], threading.Event(), getattr(kind, method)

        def wait_and_call(pipeline, first, *others, **settings):
            self.calls.append(first)
            self._open.wait(60)
            return original(pipeline, first, *others, **settings)

        monkeypatch.setattr(kind, method, wait_and_call)

    def __enter__(self):
        return self.calls

    def __exit__(self, *_):
        self._open.set()


def plain(turns):
    return [{"speaker": turn["speaker"], "text": turn["text"]} for turn in turns]


def approximately(answer):
    """Equal to the answer, with any number within 1e-4."""
    if isinstance(answer, list):
        return list(map(approximately, answer))
    if isinstance(answer, dict):
        return {name: approximately(value) for name, value in answer.items()}
    return pytest.approx(answer, abs=1e-4) if isinstance(answer, float) else answer
