"""`compm serve` itself."""

import re
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from processes import COMPM, environment
from served import Client, approximately, plain
from tiny import chat

from compm import InputError
from compm.serving import memory, server

CHAT = plain(chat(12))


@contextmanager
def started(checkpoint, port):
    command = [COMPM, "serve", "--model", checkpoint, "--port", str(port)]
    with subprocess.Popen(command, env=environment(COMPM_API_KEY="key"), stderr=subprocess.PIPE, text=True) as process:
        try:
            address = process.stderr.readline().split()[-1]
            assert address.startswith("http://127.0.0.1:")
            with Client(address, headers={"Authorization": "Bearer key"}) as client:
                yield process, client
        finally:
            process.kill()


def test_a_kill_and_a_restart_change_no_answer(checkpoint, classify):
    expected = classify(CHAT)
    with started(checkpoint, 0) as (process, client):
        assert [client.ask(CHAT[:count], last=1)[0] for count in range(1, 11)] == approximately(expected[:10])
        assert client.get("/metrics", headers={"Authorization": ""}).status_code == 401
        process.kill()
    with started(checkpoint, client.base_url.port) as (process, client):
        assert client.ask(CHAT[:11], last=1) == approximately(expected[10:11])
        assert client.ask(CHAT) == approximately(expected)
        process.terminate()
        assert process.communicate(timeout=60)[1] == ""
        assert process.returncode == 0


@pytest.mark.parametrize(
    ("host", "key", "flags", "allowed"),
    [
        *[(host, "", [], True) for host in ("127.0.0.1", "::1", "localhost")],
        *[(host, "", [], False) for host in ("0.0.0.0", "::", "", "0", "192.0.2.1", "localhost.example")],
        ("0.0.0.0", " ", [], False),
        ("0.0.0.0", "key", [], True),
        ("0.0.0.0", "", ["--no_api_key"], True),
    ],
)
def test_another_address_needs_a_key_or_a_flag(refusal, checkpoint, monkeypatch, host, key, flags, allowed):
    def never_listen(host, _):
        raise InputError(f"would listen on '{host}'")

    monkeypatch.setattr(server, "listen", never_listen)
    monkeypatch.setenv("COMPM_API_KEY", key)
    line = refusal("serve", "--model", checkpoint, "--host", host, *flags)
    assert (f"would listen on '{host}'" if allowed else "set COMPM_API_KEY") in line


def test_a_port_in_use_is_one_line(refusal, checkpoint):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in refusal("serve", "--model", checkpoint, "--port", taken.getsockname()[1])


@pytest.mark.parametrize(("machine", "container", "cache"), [(64, "max", 4), (8, None, 2), (64, "4000000000", 1)])
def test_the_cache_fits_the_machine_or_container(monkeypatch, tmp_path, machine, container, cache):
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: SimpleNamespace(total=machine * 10**9))
    monkeypatch.setattr(memory, "CONTAINER_LIMITS", [tmp_path / "limit"])
    if container:
        (tmp_path / "limit").write_text(f"{container}\n")
    assert memory.default_cache_bytes(torch.device("cpu")) == cache * 10**9


def test_an_images_build_gets_every_package():
    root = Path(__file__).parents[2]
    sent = set(re.findall(r"^!(.*)", (root / ".dockerignore").read_text(), re.MULTILINE))
    assert {"serving", *re.findall(r'"compm\.(\w+)', (root / "pyproject.toml").read_text())} <= sent
