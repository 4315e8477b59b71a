"""Runs programs in new processes."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
COMPM = Path(sys.executable).with_name("compm")
ACCELERATE = Path(sys.executable).with_name("accelerate")
TRAIN_EACH = ROOT / "tests/contract/train_each.py"

WITHOUT_COMPM = "import sys\nsys.modules['compm'] = sys.modules['compm_cli'] = None\n"


def as_json(commands):
    return json.dumps([list(map(str, command)) for command in commands])


def environment(**changes):
    return {**os.environ, **{name: str(value) for name, value in changes.items()}}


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
