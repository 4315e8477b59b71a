"""Any number of files, folders and zips, read one table at a time."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..errors import InputError
from .bundles import is_irc_corpus, read_bundle, read_documents, split_bundle
from .documents import Opener, is_bundle
from .files import read_document
from .joining import JoinedLayout, Shape
from .reading import group_every_row, group_table, naming
from .streams import STANDARD_INPUT, source_name
from .tables.table import ChatTable, Table


@dataclass(frozen=True)
class _Part:
    """A file, or the files of one export.

    Attributes:
        path: Tells whether it has been named twice.
        source: What messages call it.
        name: What the output calls it.
    """

    path: str
    source: str
    name: str
    read: Callable[[], Table]


class Archive:
    """The chats of several files under one header, or of one file as it stands. Each pass reads them again.

    Args:
        sources: Paths, or "-" for standard input.
        linked: Reads any reply links.
        split: The part to read of a PersonaChat JSON file that has several.
        visit: Is given each file's chats as they are first read. So every file is checked before any work on them.

    Attributes:
        skipped: The files that hold no messages.
    """

    def __init__(
        self,
        sources: Sequence[str],
        opener: Opener,
        *,
        linked: bool,
        split: str | None,
        visit: Callable[[ChatTable], None],
    ) -> None:
        self._opener, self._linked, self._split = opener, linked, split
        self.skipped: list[str] = []
        sources = list(dict.fromkeys(sources))
        parts: dict[str, _Part] = {}
        for source in sources:
            with naming(source_name(source)):
                for part in self._parts_of(source, alone=len(sources) == 1):
                    parts.setdefault(part.path, part)
        self._only: ChatTable | None = None
        self._shapes: dict[_Part, Shape] = {}
        if len(parts) == 1:
            [part] = parts.values()
            self._only = group_table(part.source, _table_of(part), opener.options, linked=linked)
            visit(self._only)
            return
        distinct: dict[Shape, Shape] = {}
        for part in parts.values():
            if (chats := self._read(part)) is None:
                self.skipped.append(part.name)
            else:
                self._shapes[part] = distinct.setdefault(shape := Shape.of(chats), shape)
                visit(chats.speech_only())
        if not self._shapes:
            raise InputError("none of the files has any messages")

    def __iter__(self) -> Iterator[ChatTable]:
        if self._only is not None:
            return iter([self._only])
        return map(ChatTable.speech_only, JoinedLayout(self._shapes.values()).joined(self._read_again()))

    def _parts_of(self, source: str, *, alone: bool) -> Iterator[_Part]:
        path, shown = self._opener.path_of(source), source_name(source)
        whole = partial(_Part, source if source == STANDARD_INPUT else os.path.realpath(path), shown, shown)
        settings = {"labelled": False, "split": self._split}
        if is_irc_corpus(path):
            yield whole(partial(read_bundle, path, self._opener, **settings))
        elif not is_bundle(path):
            document = self._opener.single_document(path)
            if alone or document.size:
                yield whole(partial(read_document, document, **settings))
            else:
                self.skipped.append(shown)
        else:
            groups, skipped = split_bundle(path, self._opener, split=self._split)
            if len(groups) == 1 and alone:
                yield whole(partial(read_documents, groups[0], skipped=skipped, **settings))
                return
            self.skipped += skipped
            for group in groups:
                within = Path(os.path.commonpath([document.name for document in group]))
                full = str(shown / within)
                read = partial(read_documents, group) if len(group) > 1 else partial(read_document, group[0])
                name = within.as_posix() if alone and within.parts else full
                yield _Part(os.path.realpath(group[0].path), full, name, partial(read, **settings))

    def _read(self, part: _Part) -> ChatTable | None:
        if not (table := _table_of(part)).rows:
            return None
        with naming(part.source):
            return group_every_row(part.source, table, self._opener.options, labelled=False, linked=self._linked)

    def _read_again(self) -> Iterator[tuple[str, ChatTable]]:
        for part, shape in self._shapes.items():
            if (chats := self._read(part)) is None or Shape.of(chats) != shape:
                raise InputError(f"{part.source} has changed during the run; run the command again")
            yield part.name, chats


def _table_of(part: _Part) -> Table:
    with naming(part.source):
        return part.read()
