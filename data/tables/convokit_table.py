"""ConvoKit's utterances. Older corpora call the conversation `root` and the speaker `user`."""

from dataclasses import replace

from .columns import ColumnNames, position_of
from .table import Table, id_text, parent_rows

_GONE = ("[deleted]", "[removed]")


def convokit_table(table: Table, names: ColumnNames) -> Table | None:
    header = table.header
    parent, conversation = position_of(header, "replyto"), position_of(header, "conversationid", "root")
    is_convokit = {"id", "text"} <= set(header) and not {"reply-to", "root", "vectors", "meta"}.isdisjoint(header)
    if parent is None or conversation is None or not is_convokit or "timestamp" not in header:
        return None
    return replace(
        table,
        form="ConvoKit",
        names=ColumnNames(text="text", conversation=header[conversation]),
        unspoken={row for row, text in enumerate(table.texts(header.index("text"))) if text in _GONE},
        parents=parent_rows(table.texts(header.index("id"), id_text), table.texts(parent, id_text)),
        exported=True,
    )
