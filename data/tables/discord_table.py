"""DiscordChatExporter's CSV. It has no column for a message's type, so notices are known by their fixed wording."""

import re
from dataclasses import replace

from .columns import NO_COLUMN, ColumnNames, plain_name
from .table import Table

_COLUMNS = {"authorid", "content", "attachments", "reactions"}
_NOTICE = re.compile(
    r"|(?:Joined the server|Pinned a message|Started a thread|Left the group|Changed the channel (?:icon|name)"
    r"|(?:Added|Removed) a recipient|Added .{1,80} to the group|Removed .{1,80} from the group"
    r"|Started a call that lasted [\d,]+ minutes)\.|Changed the channel name: .*"
)


def discord_table(table: Table, names: ColumnNames) -> Table | None:
    plain = list(map(plain_name, table.header))
    if not _COLUMNS.issubset(plain):
        return None
    texts = table.texts(plain.index("content"))
    notices = {row for row, text in enumerate(texts) if _NOTICE.fullmatch(text.strip())}
    fixed = ColumnNames(text="content", conversation=NO_COLUMN if set(plain) <= {*_COLUMNS, "author", "date"} else None)
    return replace(table, form="Discord", names=fixed, unspoken=notices, verbatim=True, exported=True)
