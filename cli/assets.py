"""The HTML, styles and scripts that come with the command."""

from importlib.resources import files


def asset(path: str) -> str:
    return files("compm_cli").joinpath(path).read_text(encoding="utf-8")
