"""Slack: a workspace's export, with a folder per channel and a file per day, or one such file."""

import re
from typing import Any

from ..documents import JSON, Document
from ..markup import with_entities_read
from .messages import Chat, Export, Message, from_epoch, has_keys, opens_with, records_in

_SPEECH = (None, "thread_broadcast", "reply_broadcast", "me_message", "bot_message", "file_share")
_REFERENCE = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_STAMP = re.compile(r"\d{9,10}\.\d+")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def read(document: Document) -> list[Chat] | None:
    records = records_in(document, "messages")
    if not opens_with(records, "ts", "type") or not any(map(_is_message, records)):
        return None
    names = _known_names(document)
    for record in records:
        if record.get("user") not in names and (name := _name(record.get("user_profile") or {})):
            names[record.get("user")] = name
    channel = document.path.absolute().parent if document.bundle and _DAY.fullmatch(document.path.stem) else None
    return [Chat((_message(record, names) for record in records), channel and channel.name, channel)]


def _is_message(record: Any) -> bool:
    has_author = any(has_keys(record, "ts", "type", key) for key in ("user", "bot_id", "subtype"))
    return has_author and record["type"] == "message" and bool(_STAMP.fullmatch(str(record["ts"])))


def _known_names(document: Document) -> dict[Any, str]:
    """Names by id, from the `users.json` above the channel's folder and from the days read so far."""
    workspace = document.path.parent.parent
    if (workspace, "names") not in document.shared:
        files = (document.bundle.get(workspace / name) for name in ("org_users.json", "users.json"))
        users = [user for file in files if file for user in records_in(file, "members")]
        document.shared[workspace, "names"] = {
            user["id"]: name for user in users if (name := _name(user.get("profile") or {}) or _name(user))
        }
    return document.shared[workspace, "names"]


def _name(profile: dict[str, Any]) -> str | None:
    return profile.get("real_name") or profile.get("display_name") or profile.get("name")


def _message(record: dict[str, Any], names: dict[Any, str]) -> Message:
    user, thread = record.get("user"), record.get("thread_ts")
    text = record.get("text") or ""
    if "<" in text:
        text = _REFERENCE.sub(lambda found: _shown(found[1], found[2], names), text)
    return Message(
        names.get(user) or record.get("username") or _name(record.get("bot_profile") or {}) or record.get("bot_id"),
        with_entities_read(text) if "&" in text else text,
        from_epoch(record["ts"]),
        is_speech=record.get("subtype") in _SPEECH,
        id=record["ts"],
        reply_to=None if thread == record["ts"] else thread,
        speaker_id=user,
        record=record,
    )


def _shown(target: str, label: str | None, names: dict[Any, str]) -> str:
    """A mention, channel or link as Slack shows it."""
    if target.startswith("@"):
        return f"@{names.get(target[1:]) or label or target[1:]}"
    if target.startswith("#"):
        return f"#{label or target[1:]}"
    return label or re.sub("^!", "@", target)


SLACK = Export("Slack", JSON, read)
