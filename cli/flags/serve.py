"""The flags of `compm serve`."""

import argparse
import math
from collections.abc import Callable

from .common import NewCommand, add_precision_flag, add_task_flag

API_KEY_VARIABLE = "COMPM_API_KEY"


def add_commands(command: NewCommand) -> None:
    serve = command("serve", "answer HTTP requests with a model")
    serve.add_argument(
        "--model",
        default="default",
        help="a folder, a Hub id, 'default', 'small' or 'multilingual' (default: 'default', in any language)",
    )
    serve.add_argument("--revision", help="a Hub model's branch, tag or commit (default: main)")
    serve.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    add_task_flag(serve)
    add_precision_flag(serve)

    access = serve.add_argument_group(f"access; with {API_KEY_VARIABLE} set, clients must send that key")
    access.add_argument("--host", default="127.0.0.1", help="any but this machine's needs a key (default: %(default)s)")
    access.add_argument("--port", type=_number(int, 0, 65535), default=8000, help="0 for any (default: %(default)s)")
    access.add_argument("--no_api_key", action="store_true", help="allow any --host without a key, as behind a gateway")

    limits = serve.add_argument_group("limits")
    limits.add_argument(
        "--cache_mb",
        type=_number(float, 0),
        metavar="N",
        help="for the states of recent conversations (default: a quarter of the memory, and at most 4000)",
    )
    for flag, kind, default, meaning in (
        ("--max_body_mb", _number(float, 0.001), 2, "a larger request gets 413"),
        ("--max_turns", _number(int, 1), 10_000, "a request with more gets 413"),
        ("--max_queue", _number(int, 1), 512, "requests in progress, past which one gets 429"),
    ):
        limits.add_argument(flag, type=kind, default=default, metavar="N", help=f"{meaning} (default: {default})")


def _number(kind: type, low: float, high: float = math.inf) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not (low <= (value := kind(text)) <= high and value < math.inf):
            raise argparse.ArgumentTypeError(f"use {low} or more" if high == math.inf else f"use {low} to {high}")
        return value

    return number
