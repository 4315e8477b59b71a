"""The files to read: one alone, or those in a folder or a zip. A zip is never unpacked onto the disk."""

import io
import os
import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from ..errors import InputError, errors_naming
from .formats.records import parse_json
from .formats.zips import ZIP_ERRORS, check_packing
from .limits import check_bytes, check_files
from .options import ReadOptions
from .streams import is_stream, read_stream
from .text import decode

DELIMITED = (".csv", ".tsv", ".tab")
JSON = (".json", ".jsonl", ".ndjson")
CAPTIONS = (".vtt", ".srt")
TEXT = (".txt", ".log", ".md", "")
WORKBOOK = (".xlsx", ".xlsm")
PARQUET = (".parquet",)

_IN_BUNDLES = (*JSON, *CAPTIONS, *DELIMITED, ".txt", *WORKBOOK, *PARQUET)

# A file's path, its size, what reads it, and the zip that holds it.
_Member = tuple[Path, int, Callable[[], bytes], Path | None]


@dataclass
class Document:
    """One file, read when it is first needed.

    Attributes:
        path: For a zip's member, the zip's path followed by the member's. No such path can be opened.
        name: Its path within the folder or zip.
        size: Its bytes, unpacked.
        packed_in: The zip of which it is a member.
        bundle: All the files that came with it, by path.
        shared: What a reader has worked out for the whole bundle.
    """

    path: Path
    name: str
    read: Callable[[], bytes]
    options: ReadOptions
    size: int = 0
    packed_in: Path | None = None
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


class Opener:
    """Gives the documents of files, folders, zips and streams. It keeps only the latest zip open, until `close`."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self._streams: dict[Path, bytes] = {}
        self._zip: tuple[Path, zipfile.ZipFile] | None = None

    def path_of(self, source: str) -> Path:
        """The path to give the other methods. A stream is read here, and its path gains its format's suffix."""
        if not is_stream(source):
            return Path(source)
        path, data = read_stream(source, self.options)
        self._streams[path] = data
        return path

    def single_document(self, path: Path) -> Document:
        if path in self._streams:
            return Document(path, path.name, lambda: self._streams[path], self.options, len(self._streams[path]))
        check_bytes(size := path.stat().st_size)
        return Document(path, path.name, path.read_bytes, self.options, size)

    def bundled_documents(self, path: Path) -> list[Document]:
        """The files of a folder or zip that could hold chats, by name. Media and hidden files are left out."""
        bundle: dict[Path, Document] = {}
        shared: dict[Any, Any] = {}
        for member, size, read, packed_in in self._in_folder(path) if path.is_dir() else self._in_zip(path):
            if member.suffix.lower() in _IN_BUNDLES:
                name = member.relative_to(path).as_posix()
                with errors_naming(name):
                    check_bytes(size)
                bundle[member] = Document(member, name, read, self.options, size, packed_in, bundle, shared)
        return [bundle[member] for member in sorted(bundle)]

    def close(self) -> None:
        if self._zip is not None:
            self._zip[1].close()
        self._zip = None

    def _in_folder(self, folder: Path) -> Iterator[_Member]:
        def fail(error: OSError) -> None:
            raise error

        count = 0
        for parent, folders, names in os.walk(folder, onerror=fail):
            folders[:] = [name for name in folders if not _is_hidden(name)]
            check_files(count := count + len(names) + len(folders))
            for path in (Path(parent, name) for name in names if not _is_hidden(name)):
                if path.suffix.lower() == ".zip" and parent == os.fspath(folder):  # deeper ones are attachments
                    yield from self._in_zip(path) if path.is_file() else ()
                elif path.is_file():
                    yield path, path.stat().st_size, path.read_bytes, None

    def _in_zip(self, path: Path) -> Iterator[_Member]:
        entries = self._opened(path).filelist
        check_files(len(entries))
        for entry in entries:
            parts = [part for part in re.split(r"[/\\:]", entry.filename) if part.strip(".")]
            if parts and not entry.is_dir() and not any(map(_is_hidden, parts)):
                yield path.joinpath(*parts), entry.file_size, partial(self._unpacked, path, entry), path

    def _opened(self, path: Path) -> zipfile.ZipFile:
        if self._zip is None or self._zip[0] != path:
            self.close()
            try:
                self._zip = path, zipfile.ZipFile(io.BytesIO(self._streams[path]) if path in self._streams else path)
            except ZIP_ERRORS as error:
                raise InputError(f"{path.name} is damaged or not a zip file ({error})") from None
        return self._zip[1]

    def _unpacked(self, path: Path, entry: zipfile.ZipInfo) -> bytes:
        check_packing(entry)
        archive = self._opened(path)
        try:
            with archive.open(entry) as stream:
                return stream.read(entry.file_size + 1)  # with no size, a lying entry is unpacked whole
        except ZIP_ERRORS as error:
            raise InputError(f"it is damaged, or locked with a password ({str(error)[:80]})") from None


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name == "__MACOSX"
