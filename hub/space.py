"""Writes the demo as a folder that runs as a Gradio Space."""

import shutil
from importlib import metadata, resources
from pathlib import Path

from huggingface_hub import SpaceCardData

from ..configuration_base import EMOTION, RESPONSE
from ..errors import InputError
from ..pretrained.loading import DEFAULT_MODEL, model_kind
from .upload import stage

_APP = """from pathlib import Path

from compm import {task}_pipeline
from compm_cli.app import build_app, launch_settings

build_app({task}_pipeline({model})).launch(**launch_settings())
"""
_TITLES = {EMOTION: "Conversation emotions", RESPONSE: "Chat"}
# The package is on no index, so a Space carries a copy of it.
_PACKAGE_FILES = {
    "compm": (
        "*.py",
        "model_card.md",
        "data/*.py",
        "hub/*.*",
        "training/*.py",
        "pretrained/*.py",
        "pretrained/emotion/*",
        "pretrained/response/*",
    ),
    "compm_cli": ("*.py", "report/*"),
}


def write_space(folder: Path, model: str | None, task: str | None = None) -> None:
    """A local model is copied in. A Hub id, or the bundled model's backbone, is downloaded when the Space starts."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty; name a new folder for the Space")
    model = model or DEFAULT_MODEL
    local = model != DEFAULT_MODEL and Path(model).exists()
    if local or task is None:
        _, task = model_kind(model, task)
    if local:
        stage(model, folder / "model")
    for package, patterns in _PACKAGE_FILES.items():
        source = Path(str(resources.files(package)))
        for path in (path for pattern in patterns for path in source.glob(pattern)):
            target = folder / package / path.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
    app = _APP.format(task=task, model='Path(__file__).with_name("model")' if local else repr(model))
    (folder / "app.py").write_text(app if local else app.partition("\n\n")[2], encoding="utf-8")
    needed = [line for line in metadata.requires("compm") or () if "extra ==" not in line]
    (folder / "requirements.txt").write_text("\n".join(needed) + "\n")
    header = SpaceCardData(
        title=_TITLES[task],
        sdk="gradio",
        sdk_version=metadata.version("gradio"),
        python_version="3.12",
        app_file="app.py",
    )
    (folder / "README.md").write_text(f"---\n{header.to_yaml()}\n---\n\nA demo of a `compm` model.\n")
