"""KakaoTalk's text exports, from Windows, Android and iOS."""

import re
from collections.abc import Iterator

from ..documents import TEXT, Document
from ..tables.kakaotalk_table import KAKAOTALK_NOTICE, KAKAOTALK_PLACEHOLDER
from ..times import date_readings
from .messages import Chat, Export, Message
from .text_logs import CLOCK, entries, log_lines, opening_heads

_ON_WINDOWS = re.compile(rf"\[(?P<name>.{{1,80}}?)\]\s\[(?P<time>{CLOCK})\](?:\s|$)(?P<text>.*)")
_RULED_DAY = re.compile(r"-{5,50} ?(?P<day>[^-].{4,40}?) ?-{5,50}\s*$")
_ON_PHONE = re.compile(
    r"(?P<time>[^:\[]{0,24}?\d{4}[^:]{0,28}?\d:\d\d(?:\s?[AaPp]\.?[Mm]\.?)?)"
    r"(?:,\s(?P<name>.{1,80}?)\s:(?:\s|$)(?P<text>.*)|[,:]\s(?P<notice>.*)|\s*$)"
)
_DAY_ON_IOS = re.compile(r"\d{4}\D{1,2}\d{1,2}\D{1,2}\d{1,2}\D{1,2}\w(?:요일|曜日)\s*$|\w+day, [\w ,]{6,16} \d{4}\s*$")


def read(document: Document) -> list[Chat] | None:
    for head in (_windows_head, _phone_head):
        if any(found.groupdict().get("name") for found in opening_heads(document.text, head)):
            return [Chat(_messages(entries(log_lines(document.text), head)), in_order=True)]
    return None


def _windows_head(line: str) -> re.Match[str] | None:
    if (ruled := _RULED_DAY.match(line)) and any(date_readings(ruled["day"])):
        return ruled
    # Notices are bare lines here, and so are known only by their wording.
    return _ON_WINDOWS.match(line) or KAKAOTALK_NOTICE.fullmatch(line.strip())


def _phone_head(line: str) -> re.Match[str] | None:
    found = _ON_PHONE.match(line)
    return found if found and any(date_readings(found["time"])) else _DAY_ON_IOS.match(line)


def _messages(found: Iterator[tuple[re.Match[str], list[str]]]) -> Iterator[Message]:
    day = ""
    for head, below in found:
        fields = head.groupdict()
        day = fields.get("day") or day
        time = fields.get("time") and f"{day} {fields['time']}".strip()
        if fields.get("name"):
            text = "\n".join([fields["text"], *below]).strip()
            yield Message(fields["name"], text, time, is_speech=not KAKAOTALK_PLACEHOLDER.fullmatch(text))
        elif notice := "\n".join(
            [head[0] if head.re is KAKAOTALK_NOTICE else fields.get("notice") or "", *below]
        ).strip():
            yield Message("", notice, time, is_speech=False)


KAKAOTALK = Export("KakaoTalk", TEXT, read)
