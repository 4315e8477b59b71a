"""Runs programs in new processes."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
COMPM = Path(sys.executable).with_name("compm")
ACCELERATE = Path(sys.executable).with_name("accelerate")
TRAIN_EACH = ROOT / "tests/contract/train_each.py"

LOOPBACK = next(name for name in psutil.net_if_addrs() if name.startswith("lo"))

WITHOUT_COMPM = "import sys\nsys.modules['compm'] = sys.modules['compm_cli'] = None\n"


def as_json(commands):
    return json.dumps([list(map(str, command)) for command in commands])


def environment(**changes):
    return {**os.environ, "GLOO_SOCKET_IFNAME": LOOPBACK, **{name: str(value) for name, value in changes.items()}}


def run(*command, cwd=None, check=True, **variables):
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=environment(**variables),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=400,
    )
    assert not check or done.returncode == 0, done.stderr[-4000:]
    return done


def python(code, *arguments, **options):
    return run(sys.executable, "-c", code, *arguments, **options).stdout


def launcher(script=ROOT / "train.py", config="ddp", processes=2):
    """`accelerate launch` with one of the shipped configs, on loopback."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    flags = ("--config_file", ROOT / f"recipes/accelerate/{config}.yaml", "--num_processes", processes)
    return [ACCELERATE, "launch", *flags, "--main_process_ip", "127.0.0.1", "--main_process_port", port, script]
