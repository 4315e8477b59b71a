"""`compm serve`"""

import os
from argparse import Namespace

from compm import InputError

from .flags.serve import API_KEY_VARIABLE
from .inputs import load_pipeline


def run(arguments: Namespace) -> None:
    try:
        from compm.serving.app import build_app
        from compm.serving.lanes import on_one_core
        from compm.serving.limits import Limits
        from compm.serving.memory import default_cache_bytes
        from compm.serving.server import is_loopback, listen, serve_until_stopped
    except ModuleNotFoundError as error:
        raise InputError(
            f'serving needs {error.name}; in a clone of the project, run: pip install ".[serve]"'
        ) from None
    api_key = os.environ.get(API_KEY_VARIABLE, "").strip()
    if not (api_key or arguments.no_api_key or is_loopback(arguments.host)):
        raise InputError(
            f"other machines could reach '{arguments.host}'; set {API_KEY_VARIABLE} to a key that clients must send, "
            "or pass --no_api_key if a gateway checks them"
        )
    with on_one_core():
        pipeline = load_pipeline(arguments, arguments.task)
        cache = default_cache_bytes(pipeline.device) if arguments.cache_mb is None else arguments.cache_mb * 1e6
        limits = Limits(round(cache), round(arguments.max_body_mb * 1e6), arguments.max_turns, arguments.max_queue)
        app = build_app(pipeline, limits, api_key)
    serve_until_stopped(app, listen(arguments.host, arguments.port))
