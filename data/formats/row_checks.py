"""Notices broken CSV that still parses, and in which text would be lost or land in another cell or row."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from ...errors import InputError
from ..tables.columns import ColumnNames, candidates
from ..tables.grid import NumberedRow, filled

_QUOTE_IT = "put double quotes around any message that holds the separator or a line break"


def checked_rows(
    header: Sequence[str], rows: Iterable[NumberedRow], separator: str, names: ColumnNames
) -> Iterator[NumberedRow]:
    """Yields the rows, and then refuses the file if one does not go with the others."""
    check = _RowCheck(header, separator, names)
    for line, cells in rows:
        if len(cells) > len(header) and filled(cells[len(header) :]):
            raise InputError(f"row {line} has {len(cells)} cells but the header has {len(header)}; {_QUOTE_IT}")
        check.note(line, cells)
        yield line, cells
    check.finish()


class _RowCheck:
    def __init__(self, header: Sequence[str], separator: str, names: ColumnNames) -> None:
        self.header, self.separator, self.spaced_separator = header, separator, f"{separator} "
        found = {role: candidates(role, header, names)[:1] for role in ("text", "speaker", "conversation")}
        self.text = next(iter(found["text"]), None)
        self.needed = 1 + max((column for columns in found.values() for column in columns), default=0)
        self.rows: list[Sequence[str]] = []
        self.doubtful: list[NumberedRow] = []
        self.lengths: Counter[int] = Counter()
        self.spaced = 0

    def note(self, line: int, cells: Sequence[str]) -> None:
        if self.text is None or not any(map(str.strip, cells)):
            return
        self.lengths[len(cells)] += 1
        joined = self.separator.join(cells)
        spaced = self.spaced_separator in joined and any(cell.startswith(" ") for cell in cells[1:])
        self.spaced += spaced
        if spaced or len(cells) != len(self.header) or "\n" in joined or "\r" in joined:
            self.doubtful.append((line, cells))
        if len(cells) >= self.needed:
            self.rows.append(cells[: min(self.needed, 20)])

    def finish(self) -> None:
        for line, cells in self.doubtful:
            if self._swallowed_rows(cells):
                raise InputError(
                    f"row {line} opens a double quote that swallows the rows below it; wrap the cell in quotes and "
                    'double the quotes inside it: "a 27"" screen"'
                )
            if self._is_loose_line(cells):
                raise InputError(f"row {line} is not a whole row, and may be a message's next line; {_QUOTE_IT}")
            if self._spills_over(cells):
                raise InputError(f"row {line} seems to have part of its message in the next column; {_QUOTE_IT}")

    @cached_property
    def _known(self) -> list[Counter[str]]:
        """For the first columns, how often each value occurs, with digits made alike."""
        return [Counter(map(_shape, column)) for column in zip(*self.rows, strict=True)]

    def _fits(self, cells: Sequence[str], others: int = 0) -> bool:
        """Whether a cell beside the text is like those of more than `others` rows in its column."""
        beside = (
            (known, cell) for c, (known, cell) in enumerate(zip(self._known, cells, strict=False)) if c != self.text
        )
        return any(cell.strip() and known[_shape(cell)] > others for known, cell in beside)

    def _swallowed_rows(self, cells: Sequence[str]) -> bool:
        lines = [line.split(self.separator) for line in re.split(r"[\r\n]+", self.separator.join(cells))]
        whole = len(lines) > 1 and all(len(parts) >= len(cells) > 1 for parts in lines)
        return whole and all(self._fits(parts) and not parts[1].startswith(" ") for parts in lines[1:])

    def _is_loose_line(self, cells: Sequence[str]) -> bool:
        if len(cells) < self.needed:
            lost_speaker = self.text is not None and self.text < len(cells) and bool(cells[self.text].strip())
            return lost_speaker or not (self._fits(cells) or re.fullmatch(r"[\d\W]+", "".join(cells)))
        # A sentence whose commas happen to give the right number of cells.
        in_prose = len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])
        return in_prose and 2 * self.spaced < self.lengths.total() and not self._fits(cells, others=1)

    def _spills_over(self, cells: Sequence[str]) -> bool:
        following = "".join(cells[(self.text or 0) + 1 :][:1])
        if not following.strip():
            return False
        if len(cells) > len(self.header):  # into an empty last column
            return self.lengths[len(self.header)] > 0
        leads_with_space = [cell.startswith(" ") for cell in cells[: (self.text or 0) + 2]]
        return leads_with_space[-1] and not any(leads_with_space[:-1]) and len(cells) > self._shortest

    @cached_property
    def _shortest(self) -> int:
        return min(self.lengths)


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell.strip()[:64])
