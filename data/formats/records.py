"""JSON-like records, each a turn or a whole conversation, as a table with one turn a row."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ...errors import InputError
from ..limits import check_empty_cells, check_rows
from ..tables.columns import ColumnNames, candidates, plain_name, roles_in
from ..tables.grid import padded
from ..tables.table import Table

_TURN_LISTS = {"turns", "messages", "utterances", "conversation", "conversations", "dialog", "dialogue", "chat"}
_ID_COLUMN = "conversation_id"

Record = Mapping[str, Any]


def parse_json(text: str) -> list[Any]:
    """The file's top-level values: one for JSON, one a line for JSON Lines."""
    decoder = json.JSONDecoder(strict=False)
    values, position = [], 0
    while True:
        while position < len(text) and text[position].isspace():
            position += 1
        if position == len(text):
            return values
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}") from None
        except (RecursionError, ValueError):
            raise InputError("its JSON is nested too deeply or holds a number of thousands of digits") from None
        values.append(value)
        check_rows(len(values))


def unwrap(values: list[Any]) -> list[Any]:
    """The records inside a lone list, `{"data": [...]}` or `{"id": [turns], ...}`."""
    if len(values) != 1:
        return values
    document = values[0]
    if isinstance(document, list):
        return document
    if not isinstance(document, Mapping) or candidates("text", _scalar_keys(document), ColumnNames()):
        return values
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    lists = {key: value for key, value in lists.items() if isinstance(value[0], Mapping | list)}
    if "edus" in document or "ans_idx" in document:  # a lone record of a corpus with reply links
        return values
    if (key := _turns_key(document)) is not None:
        holds_conversations = key in lists and (isinstance(lists[key][0], list) or _turns_key(lists[key][0]))
        return lists[key] if holds_conversations else values
    if len(lists) == 1:
        return next(iter(lists.values()))
    return [{"id": key, "turns": turns} for key, turns in lists.items()] if len(lists) == len(document) else values


def table_from_records(records: Iterable[Any]) -> Table:
    """A conversation's own fields are repeated on each of its turns."""
    columns: dict[str, int] = {}
    spellings: dict[str, str] = {}
    rows: list[Any] = []
    lines: list[int] = []
    groups: list[int] = []
    kinds: set[bool] = set()
    empty = 0
    for number, record in enumerate(records, start=1):
        if not isinstance(record, Mapping | list):
            raise InputError(f"record {number} is a {type(record).__name__}, not a turn or a conversation")
        if not record:
            continue
        conversation = {"turns": record} if isinstance(record, list) else record
        key = _turns_key(conversation)
        kinds.add(key is not None)
        if len(kinds) > 1:
            raise InputError(f"record {number} differs from those before it: each is a turn, or each a conversation")
        for fields in [conversation] if key is None else _turns_of(conversation, key, number):
            cells = {}
            for name, value in fields.items():
                usual = spellings.setdefault(name.strip().casefold(), name)
                cells[columns.setdefault(name if usual in fields else usual, len(columns))] = value
            check_empty_cells(empty := empty + len(columns) - len(cells))
            rows.append(list(map(cells.get, range(len(columns)))))
            lines.append(number)
            groups.append(number)
        check_rows(len(rows))
    return Table(list(columns), padded(rows, len(columns)), lines, groups if True in kinds else None)


def _scalar_keys(record: Record) -> list[str]:
    return [key for key, value in record.items() if not isinstance(value, list | Mapping)]


def _turns_key(record: Record) -> str | None:
    lists = [key for key, value in record.items() if isinstance(value, list)]
    return next((key for key in lists if plain_name(key) in _TURN_LISTS), None)


def _turns_of(conversation: Record, key: str, number: int) -> Iterator[Record]:
    turns = conversation[key]
    shared = {name: value for name, value in conversation.items() if name != key}
    if turns and all(isinstance(turn, str) for turn in turns):
        # Parallel lists, as in many Hub datasets. Where none names the speakers, two take turns.
        lists = {n: v for n, v in shared.items() if isinstance(v, list) and len(v) == len(turns) and n != "persona"}
        shared = {name: value for name, value in shared.items() if name not in lists}
        if not candidates("speaker", list(lists), ColumnNames()):
            lists = {"speaker": ["AB"[index % 2] for index in range(len(turns))], **lists}
        turns = [{**{n: v[index] for n, v in lists.items()}, "text": text} for index, text in enumerate(turns)]
    if not all(isinstance(turn, Mapping) for turn in turns):
        raise InputError(f"record {number}: each entry of '{key}' must be an object with a speaker and a text")
    turn_fields = list({name for turn in turns for name in turn})

    def column(name: str) -> str:
        could_be_mistaken = name in turn_fields or roles_in([name], ColumnNames()) - {"conversation"}
        return f"conversation_{name}" if plain_name(name) == "id" or could_be_mistaken else name

    shared = {column(name): value for name, value in shared.items()}
    if not candidates("conversation", [*shared, *turn_fields], ColumnNames()):
        shared = {_ID_COLUMN: str(number), **shared}
    for turn in turns:
        yield {**shared, **turn}
