"""Rows with a role: OpenAI's and ShareGPT's messages, and a help desk's rows from `system`."""

from dataclasses import replace

from ..conversation import as_text
from ..llm_messages import is_unspoken_role, with_parts_joined
from .columns import ColumnNames, candidates, position_of
from .table import Table


def llm_table(table: Table, names: ColumnNames) -> Table | None:
    header = table.header
    if "from" in header and "value" in header and not candidates("text", header, ColumnNames()):
        fixed = ColumnNames(text="value", speaker="from")
        return replace(table, form="ShareGPT", names=fixed, unspoken=_unspoken(table, header.index("from"), True))
    role = position_of(header, "role", "authorrole", "senderrole", "authortype", "sendertype")
    if role is None:
        return None
    if header[role] != "role" or [header[c] for c in candidates("text", header, names)] != ["content"]:
        return replace(table, unspoken=_unspoken(table, role, False))

    content = header.index("content")
    texts = table.texts(content, lambda cell: as_text(with_parts_joined(cell)))
    # A message of only images or tool calls has no text, whereas an empty string is a blank turn.
    wordless = {row for row, text in enumerate(texts) if not text and table.rows[row][content] != ""}
    roles = table.texts(role)
    readings, fixed = {content: texts}, table.names
    if "name" in header and {header[c] for c in candidates("speaker", header, names)} == {"role", "name"}:
        readings[role] = [name or role for name, role in zip(table.texts(header.index("name")), roles, strict=True)]
        fixed = replace(fixed, speaker="role")
    form = "OpenAI messages" if "assistant" in roles else table.form
    return replace(table, form=form, names=fixed, readings=readings, unspoken=_unspoken(table, role, True) | wordless)


def _unspoken(table: Table, column: int, in_llm_message: bool) -> set[int]:
    roles = table.texts(column, str)
    return {row for row, role in enumerate(roles) if is_unspoken_role(role, in_llm_message=in_llm_message)}
