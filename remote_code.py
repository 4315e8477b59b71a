"""Writes the code that a checkpoint carries, so that it opens with `trust_remote_code=True` and no package.

transformers follows only imports from a sibling file, so the modules are copied side by side and their imports
rewritten. Their file names must therefore be unique, and those that a saved config names must never change.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

_ROOT = Path(__file__).parent
_RELATIVE_IMPORT = re.compile(r"^(?P<indent> *)from (?P<dots>\.+)(?P<module>[\w.]+) import ", re.MULTILINE)


class CarriesOwnCode:
    """For a class whose code `write_code` saves. transformers' own copier would fail on imports from folders."""

    @classmethod
    def register_for_auto_class(cls, auto_class: object = None) -> None:
        """Does nothing, which keeps that copier off."""


def write_code(folder: str | os.PathLike, references: Sequence[str]) -> None:
    """Copies the modules of `references`, each a `module.Class` as in an `auto_map`, and all that they import.

    The first module also gets an import of the others. transformers then fetches them all with it, so that a model
    which runs on this copy can save itself whole again.
    """
    (first, _), *others = classes = [reference.split(".") for reference in references]
    pending, sources = [_entry_file(module) for module, _ in classes], {}
    while pending:
        path = pending.pop()
        if path.stem not in sources:
            source = path.read_text(encoding="utf-8")
            pending += [_imported_file(path, found) for found in _RELATIVE_IMPORT.finditer(source)]
            sources[path.stem] = _RELATIVE_IMPORT.sub(_from_sibling, source)
    for module, name in others:
        if module != first and f"from .{module} import " not in sources[first]:
            sources[first] += f"\n\nfrom .{module} import {name}  # fetched with this file, for saving\n"
    Path(folder).mkdir(parents=True, exist_ok=True)
    for module, source in sources.items():
        Path(folder, f"{module}.py").write_text(source, encoding="utf-8")


def _entry_file(module: str) -> Path:
    """In the package's folders or, in a checkpoint's flat copy, beside this file."""
    return next(path for place in ("", "pipelines/", "models/*/") for path in _ROOT.glob(f"{place}{module}.py"))


def _imported_file(importer: Path, found: re.Match[str]) -> Path:
    return importer.parents[len(found["dots"]) - 1].joinpath(*found["module"].split(".")).with_suffix(".py")


def _from_sibling(found: re.Match[str]) -> str:
    return f"{found['indent']}from .{found['module'].rpartition('.')[2]} import "
