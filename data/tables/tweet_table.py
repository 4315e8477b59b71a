"""Tweets that only their reply links join into threads, as in Customer Support on Twitter."""

import re
from dataclasses import replace

from ...errors import InputError
from .columns import ColumnNames, candidates, position_of
from .table import Table, id_text, parent_rows

_PARENT_NAMES = ("inresponsetotweetid", "inreplytotweetid", "inreplytostatusidstr", "inreplytostatusid")
_NO_PARENT = ("", "nan", "na", "n/a", "null", "none", "-", "-1")


def tweet_table(table: Table, names: ColumnNames) -> Table | None:
    """Adds a `conversation_id`: the id of the thread's first tweet, even if that tweet is absent."""
    own = position_of(table.header, "tweetid", "idstr", "statusid", "id")
    parent = position_of(table.header, *_PARENT_NAMES)
    if own is None or parent is None:
        return None
    ids = table.texts(own, id_text)
    parent_ids = ["" if name.lower() in _NO_PARENT else name for name in table.texts(parent, id_text)]
    table = replace(table, form="reply-linked tweets", parents=parent_rows(ids, parent_ids), exported=True)
    if names.conversation is not None or candidates("conversation", table.header, names):
        return table
    for row, (name, parent_id) in enumerate(zip(ids, parent_ids, strict=True)):
        rounded = isinstance(table.rows[row][parent], float) and len(parent_id) > 15
        if not name or rounded or re.search(r"\d[eE]\+\d", f"{name} {parent_id}"):
            raise InputError(
                f"{table.place(row)} has a missing or rounded tweet id, so its thread is lost; save the ids as text"
            )
    return table.with_column("conversation_id", _roots(ids, dict(zip(ids, parent_ids, strict=True))))


def _roots(ids: list[str], parent_of: dict[str, str]) -> list[str]:
    root_of: dict[str, str] = {}
    for name in ids:
        path: set[str] = set()
        while name not in root_of and name not in path and parent_of.get(name):
            path.add(name)
            name = parent_of[name]
        root_of.update(dict.fromkeys([*path, name], root_of.get(name, name)))
    return [root_of[name] for name in ids]
