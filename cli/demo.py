"""`compm demo`"""

import sys
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path

from compm import InputError
from compm.hub.space import write_space

from .inputs import load_pipeline, quiet_libraries


def run(arguments: Namespace) -> None:
    if find_spec("gradio") is None:
        raise InputError('the demo needs gradio; in a clone of the project, run: pip install ".[demo]"')
    if arguments.write_space is not None:
        quiet_libraries()
        write_space(Path(arguments.write_space), arguments.model, arguments.task, arguments.revision)
        print(f"Wrote the Space to {arguments.write_space}", file=sys.stderr)
        return
    from .app import build_app, launch_settings
    from .demo_results import MODEL_NOTE

    app = build_app(load_pipeline(arguments, arguments.task, MODEL_NOTE.set))
    app.launch(server_name="127.0.0.1", server_port=arguments.port, share=False, **launch_settings())
