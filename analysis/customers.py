"""Whose feelings count in a conversation, and who was answering them."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..data.conversation import as_label, printable
from ..data.formats.cells import cell_text
from ..data.tables.columns import NO_COLUMN, ColumnNames, candidates, listed, name_words, plain_name, position_of
from ..data.tables.paired_turns import TURN_COLUMNS
from ..data.tables.table import ChatTable, id_text
from ..errors import InputError

_ROLE_COLUMN = re.compile(
    r"(?:author|sender|speaker|user|participant|from|actor)(?:role|type|kind)|role|rolle|rol|party|side|sentby"
)
# These may also describe the whole call or ticket, and so count only where they differ within one.
_LOOSE_ROLE_COLUMN = re.compile(r"(?:message)?(?:direction|type)|floor|from|sender|author|source|channel")
_CUSTOMER_FLAG = re.compile(r"(?:is|from|isfrom|by)?(?:inbound|incoming|customer|client|enduser)")
_STAFF_FLAG = re.compile(r"(?:is|from|isfrom|by)?(?:outbound|outgoing|agent|staff|admin)")
_CUSTOMER_NAME_COLUMNS = ("customer", "customername", "client", "clientname", "requester", "requestername")
_AGENT_COLUMNS = ("agent", "agentname", "assignee", "assigneename", "assignedto", "agentid", "assigneeid")

_CUSTOMERS = {
    *("customer", "client", "enduser", "requester", "visitor", "caller", "contact", "lead", "guest", "consumer"),
    *("inbound", "incoming", "in", "kunde", "kundin", "cliente", "klant", "клиент", "客户", "顧客", "고객"),
}
# Beside a `contact` and no `agent`, a `user` or a `human` is the one who works at the help desk.
_USERS = {"user", "human"}
_STAFF = {"agent", "admin", "operator", "support", "staff", "advisor", "representative", "rep", "employee", "teammate"}
_BOTS = {
    "bot",
    "chatbot",
    "assistant",
    "virtualassistant",
    "virtualagent",
    "ai",
    "aiagent",
    "gpt",
    "automation",
    "system",
}
_TRUE, _FALSE = {"true", "yes", "y", "1"}, {"false", "no", "n", "0"}


@dataclass(frozen=True)
class Customers:
    """`rows` is true for each of the customer's rows. If there is no customer it is true throughout, and `rule` None.

    Attributes:
        rule: How they were told, such as `role=customer`.
    """

    rows: np.ndarray
    rule: str | None

    @property
    def description(self) -> str:
        return f"The customer's turns count ({self.rule})" if self.rule else "Every speaker's turns count"


def find_customers(chats: ChatTable, customer: str | None = None) -> Customers:
    """The rows that `COLUMN=VALUE` names or, without it, that the file marks as the customer's. "none" is everyone."""
    everyone = Customers(np.ones(len(chats.table.rows), dtype=bool), None)
    if customer is None:
        return next((found for found in _marked_customers(chats) if found.rows.any()), everyone)
    return everyone if customer.strip().lower() == NO_COLUMN else _named_customers(chats, customer)


def agent_column(chats: ChatTable) -> int | None:
    return position_of(chats.table.header, *_AGENT_COLUMNS)


def answering(chats: ChatTable, customers: Customers) -> list[str]:
    """Each row's speaker, but blank for the customer, and for a bot where a person answers too."""
    roles = [column_values(chats, column) for column in _named_like(chats, _ROLE_COLUMN)]
    names = [""] * len(chats.table.rows)
    for conversation, rows in zip(chats.conversations, chats.rows_of, strict=True):
        spoken = zip(rows, conversation.turns, strict=True)
        others = {row: turn.speaker for row, turn in spoken if not (customers.rows[row] or turn.is_blank)}
        people = {row: name for row, name in others.items() if not _is_bot(name, *(role[row] for role in roles))}
        for row, name in (people or others).items():
            names[row] = name
    return names


def column_named(chats: ChatTable, name: str) -> int | None:
    """The column of that name, however it is spelt. `speaker` and `conversation` are also those that were read."""
    found = candidates("text", chats.table.header, ColumnNames(text=name.strip()))
    return found[0] if found else vars(chats.columns).get(plain_name(name))


def column_values(chats: ChatTable, column: int) -> list[str]:
    """A column's cells as text. Those that differ only in case or spaces get the commonest spelling."""
    cells = [row[column] for row in chats.table.rows]
    texts = [cell if type(cell) is str else _cell_text(cell) for cell in cells]
    spellings: dict[str, str] = {}
    spelt = {text: spellings.setdefault(_key(text), text.strip()) for text, _ in Counter(texts).most_common()}
    return [spelt[text] for text in texts]


def _named_customers(chats: ChatTable, customer: str) -> Customers:
    header = chats.table.header
    name, equals, wanted = customer.partition("=")
    if not equals or (column := column_named(chats, name)) is None:
        cause = f"there is no column '{name.strip()}'" if equals else f"'{customer}' names no column"
        raise InputError(f"{cause} (columns found: {listed(header)}); write --customer as in role=customer")
    values = column_values(chats, column)
    found = {_key(value): value for value, _ in Counter(values).most_common()}
    chosen = [wanted] if _key(wanted) in found else wanted.split(",")
    if missing := [value.strip() for value in chosen if _key(value) not in found]:
        shown = listed([value for value in found.values() if value])
        raise InputError(printable(f"no row has '{missing[0]}' in '{header[column]}' (values found: {shown})"))
    return _with_values(header[column], values, [found[_key(value)] for value in chosen])


def _marked_customers(chats: ChatTable) -> Iterator[Customers]:
    """What each kind of mark would give, the surest first."""
    header, speaker = chats.table.header, chats.columns.speaker
    if TURN_COLUMNS[2] in header and TURN_COLUMNS[1] in header:
        numbers = column_values(chats, header.index(TURN_COLUMNS[2]))
        yield Customers(np.array([number[-1:] in "02468" for number in numbers]), "the first message of each row")
    for column in _named_like(chats, _ROLE_COLUMN):
        yield _by_role(chats, column)
    doubtful = [_by_flag(chats, column, _TRUE) for column in _named_like(chats, _CUSTOMER_FLAG)]
    doubtful += [_by_flag(chats, column, _FALSE) for column in _named_like(chats, _STAFF_FLAG)]
    doubtful += [_by_role(chats, column) for column in _named_like(chats, _LOOSE_ROLE_COLUMN) if column != speaker]
    yield from (found for found in doubtful if _tells_sides_apart(chats, found))
    if speaker is None:
        return
    speakers = column_values(chats, speaker)
    for column, same in ((position_of(header, *_CUSTOMER_NAME_COLUMNS), True), (agent_column(chats), False)):
        if column is not None and column != speaker:
            found = _by_name(chats, speakers, column, same)
            yield from [found] * _tells_sides_apart(chats, found)
    found = _by_role(chats, speaker)
    yield from [found] * _tells_sides_apart(chats, found)


def _by_role(chats: ChatTable, column: int) -> Customers:
    values = column_values(chats, column)
    roles = {value: plain_name(value).rstrip("0123456789") for value in dict.fromkeys(values) if value}
    found = set(roles.values())
    wanted = found & _CUSTOMERS
    if not wanted or found & _STAFF:
        wanted |= found & _USERS
    # Among speakers, an `Admin` or a `Bot` may be in any group chat.
    if not wanted and found & ({"agent"} if column == chats.columns.speaker else _STAFF):
        wanted = {role for role in found - _STAFF if not _is_bot(role)}
    return _with_values(chats.table.header[column], values, [value for value in roles if roles[value] in wanted])


def _by_flag(chats: ChatTable, column: int, wanted: Collection[str]) -> Customers:
    values = column_values(chats, column)
    found = set(values) if {value.lower() for value in set(values)} <= {"", *_TRUE, *_FALSE} else ()
    return _with_values(chats.table.header[column], values, sorted(v for v in found if v.lower() in wanted))


def _by_name(chats: ChatTable, speakers: Sequence[str], column: int, same: bool) -> Customers:
    """The speakers who are named in a column of customers, or those who are neither in one of agents nor bots."""
    named = set(map(_key, set(column_values(chats, column)))) - {""}
    wanted = [name for name in set(speakers) if (_key(name) in named) == same and (same or not _is_bot(name))]
    rows = _with_values("", speakers, wanted).rows
    is_useful = any(_key(name) in named for name in set(speakers))
    return Customers(rows & is_useful, f"speakers who are {'' if same else 'not '}in '{chats.table.header[column]}'")


def _with_values(name: str, values: Sequence[str], wanted: Sequence[str]) -> Customers:
    rows = np.fromiter(map(set(wanted).__contains__, values), dtype=bool, count=len(values))
    return Customers(rows, printable(f"{name}={listed(wanted, most=5)}"))


def _tells_sides_apart(chats: ChatTable, found: Customers) -> bool:
    return bool(found.rows.any()) and any(0 < found.rows[rows].sum() < len(rows) for rows in chats.rows_of)


def _named_like(chats: ChatTable, pattern: re.Pattern[str]) -> list[int]:
    return [column for column, name in enumerate(chats.table.header) if pattern.fullmatch(plain_name(name))]


@lru_cache(maxsize=2**16)
def _is_bot(*names: str) -> bool:
    """Whether a name or a role is `Bot`, `HelpBot`, `Virtual assistant` or the like."""
    return any(plain_name(name) in _BOTS or name_words(name)[-1:] in (["bot"], ["chatbot"]) for name in names)


def _cell_text(cell: object) -> str:
    return cell_text(cell) if isinstance(cell, dict | list | tuple | set | bytes) else id_text(cell)


def _key(value: str) -> str:
    """In a CSV file that compm wrote, `@ana` has an apostrophe in front."""
    return " ".join((as_label(value) or "").removeprefix("'").split())
