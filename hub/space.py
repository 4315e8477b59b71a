"""Writes the demo as a folder that runs as a Gradio Space."""

import shutil
from importlib import metadata, resources
from pathlib import Path

from huggingface_hub import SpaceCardData

from ..errors import InputError
from ..models.base.configuration_base import EMOTION, RESPONSE
from ..pretrained.bundle import DEFAULT_MODEL, find_bundle
from ..pretrained.loading import model_kind
from .upload import stage

_APP = """from pathlib import Path

from compm import {task}_pipeline
from compm_cli.app import build_app, launch_settings

build_app({pipeline}).launch(**launch_settings())
"""
_TITLES = {EMOTION: "Conversation emotions", RESPONSE: "Chat"}
_LIBRARY_SUFFIXES = (".py", ".md", ".json", ".jsonl", ".safetensors", ".html", ".css", ".js")


def write_space(folder: Path, model: str | None, task: str | None = None, revision: str | None = None) -> None:
    """A local model is copied in. A Hub id, or the bundled model's backbone, is downloaded when the Space starts."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty; name a new folder for the Space")
    by_language, model = model is None and task != RESPONSE, model or DEFAULT_MODEL
    local = find_bundle(model, task) is None and Path(model).exists()
    if local or task is None:
        _, task = model_kind(model, task, revision=revision)
    if local:
        stage(model, folder / "model")
    for package in ("compm", "compm_cli"):  # they are on no index, so a Space carries a copy
        source = Path(str(resources.files(package)))
        for path in package_files(source):
            target = folder / package / path.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
    pin = "" if revision is None else f", revision={revision!r}"
    place = 'Path(__file__).with_name("model")' if local else f"{model!r}{pin}"
    app = _APP.format(task=task, pipeline="" if by_language else f"{task}_pipeline({place})")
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


def package_files(root: Path) -> list[Path]:
    """The code and data of a package. In a checkout, the root also holds much that is not the package's."""
    folders = [marker.parent for marker in root.glob("*/__init__.py") if marker.parent.name != "cli"]
    inner = [path for folder in folders for path in folder.rglob("*") if path.suffix in _LIBRARY_SUFFIXES]
    return [*root.glob("*.py"), *root.glob("model_card.md"), *root.glob("report/*"), *root.glob("demo_page/*"), *inner]
