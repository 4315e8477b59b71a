"""The files to read: one alone, or those in a folder or a zip. A zip is never unpacked onto the disk."""

import os
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from ..errors import InputError
from .formats.records import parse_json
from .formats.zips import ZIP_ERRORS, check_packing
from .limits import check_bytes, check_files
from .options import ReadOptions
from .text import decode

DELIMITED = (".csv", ".tsv", ".tab")
JSON = (".json", ".jsonl", ".ndjson")
CAPTIONS = (".vtt", ".srt")
TEXT = (".txt", ".log", ".md", "")
WORKBOOK = (".xlsx", ".xlsm")
PARQUET = (".parquet",)

_IN_BUNDLES = (*JSON, *CAPTIONS, *DELIMITED, ".txt", *WORKBOOK, *PARQUET)


@dataclass
class Document:
    """One file, read when it is first needed.

    Attributes:
        path: For a zip's member, the zip's path followed by the member's. No such path can be opened.
        name: Its path within the folder or zip.
        bundle: All the files that came with it, by path.
        shared: What a reader has worked out for the whole bundle.
    """

    path: Path
    name: str
    read: Callable[[], bytes]
    options: ReadOptions
    bundle: dict[Path, "Document"] = field(default_factory=dict, repr=False)
    shared: dict[Any, Any] = field(default_factory=dict, repr=False)
    encoding: str = ""

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @cached_property
    def text(self) -> str:
        text, self.encoding = decode(self.read(), self.options.encoding)
        return text

    @cached_property
    def values(self) -> list[Any]:
        """The top-level JSON values."""
        return parse_json(self.text)

    def forget(self) -> None:
        """Frees the contents."""
        for name in ("text", "values"):
            vars(self).pop(name, None)


def is_bundle(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip"


def single_document(path: Path, options: ReadOptions) -> Document:
    check_bytes(path.stat().st_size)
    return Document(path, path.name, path.read_bytes, options)


def bundled_documents(path: Path, options: ReadOptions, stack: ExitStack) -> list[Document]:
    """The files of a folder or zip that could hold chats, by name. Media and hidden files count towards no limit."""
    bundle: dict[Path, Document] = {}
    shared: dict[Any, Any] = {}
    total = 0
    for member, size, read in _in_folder(path, stack) if path.is_dir() else _in_zip(path, stack):
        if member.suffix.lower() in _IN_BUNDLES:
            check_bytes(total := total + size)
            bundle[member] = Document(member, member.relative_to(path).as_posix(), read, options, bundle, shared)
    return [bundle[member] for member in sorted(bundle)]


Member = tuple[Path, int, Callable[[], bytes]]


def _in_folder(folder: Path, stack: ExitStack) -> Iterator[Member]:
    def fail(error: OSError) -> None:
        raise error

    count = 0
    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        check_files(count := count + len(names) + len(folders))
        for path in (Path(parent, name) for name in names if not _is_hidden(name)):
            if path.suffix.lower() == ".zip" and parent == os.fspath(folder):  # deeper ones are attachments
                yield from _in_zip(path, stack) if path.is_file() else ()
            elif path.is_file():
                yield path, path.stat().st_size, path.read_bytes


def _in_zip(path: Path, stack: ExitStack) -> Iterator[Member]:
    try:
        archive = stack.enter_context(zipfile.ZipFile(path))
    except ZIP_ERRORS as error:
        raise InputError(f"{path.name} is damaged or not a zip file ({error})") from None
    check_files(len(archive.filelist))
    for entry in archive.filelist:
        parts = [part for part in re.split(r"[/\\:]", entry.filename) if part.strip(".")]
        if parts and not entry.is_dir() and not any(map(_is_hidden, parts)):
            yield path.joinpath(*parts), entry.file_size, partial(_unpacked, archive, entry)


def _unpacked(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    check_packing(entry)
    try:
        with archive.open(entry) as stream:
            return stream.read(entry.file_size + 1)  # with no size, a lying entry is unpacked whole
    except ZIP_ERRORS as error:
        raise InputError(f"it is damaged, or locked with a password ({str(error)[:80]})") from None


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name == "__MACOSX"
