"""Takes the quoted e-mail and the signature out of a message."""

import re

_LONGEST_MARK = 300
_SIGNATURE_LINES = 10

_QUOTED = re.compile(r">(?:[\s>]|$)")
_ADDRESS = r"\w@\w"
_WROTE = r"wrote|écrit|schrieb|escribió|escreveu|scritto|schreef|skrev|kirjoitti|napisał|писал|пишет|写道|작성"
_DATED = re.compile(r"\d{4}|\d:\d\d|\d[./]\d\d?[./]\d")
_INTRODUCES = re.compile(rf"{_WROTE}|{_ADDRESS}")
_OPENS_INTRODUCTION = re.compile(r"(?:On|Le|Am|El|Em|Il|Op) ")
_RULE = re.compile(r"-{3,} ?[^-\s][^-]{2,40}-{3,}|[_-]{10,}")
_FIELD = re.compile(r"\*?[^\W\d][\w -]{0,14}[:：]")
_FROM = re.compile(r"\*?(?:From|Von|De|Da|Van|Från|Fra|Od|От|发件人|差出人|보낸 사람) ?[:：]")
_DEVICE = re.compile(
    r"(?:Sent from (?:my|Mail|Outlook|Yahoo)|Get Outlook for|Envoyé de mon|Enviado (?:desde mi|do meu)|Inviato da)"
    r"(?: [\w.-]+){1,4}|Von meinem [\w ]{1,30} gesendet"
)
_CLOSING = re.compile(
    r"(?i)(?:(?:(?:best|kind|warm|warmest|with kind|thanks and|thanks &) )?regards|(?:yours )?(?:sincerely|faithfully)"
    r"|best wishes|(?:bien )?cordialement|(?:mit freundlichen|viele|beste|freundliche) grü(?:ß|ss)en?|atentamente"
    r"|atenciosamente|saludos(?: cordiales)?|cordiali saluti|met vriendelijke groet(?:en)?|с уважением)[,.]?"
    r"|(?:best|cheers|thanks|many thanks|thank you),"
)


def without_mail_trimmings(text: str) -> str:
    """The writer's own words. A message that is all quotation stays as it is."""
    if "\n" not in text:
        return text
    lines = text.split("\n")
    marks = [line.strip()[:_LONGEST_MARK] for line in lines]
    own = [index for index in _unquoted(marks) if not _DEVICE.fullmatch(marks[index])]
    filled = [index for index in own if marks[index]]
    signature = _signature_start([marks[index] for index in filled])
    if signature is not None:
        own = [index for index in own if index < filled[signature]]
    return text if len(own) == len(lines) else "\n".join(lines[index] for index in own).strip() or text


def _unquoted(lines: list[str]) -> list[int]:
    """The positions of the lines that are no quotation. Answers between or below quoted lines stay."""
    last_quoted = max((index for index, line in enumerate(lines) if _QUOTED.match(line)), default=-1)
    kept: list[int] = []
    for index, line in enumerate(lines):
        if _opens_mail_header(lines[index : index + 4]):
            break
        wrapped = bool(kept) and kept[-1] == index - 1 and _OPENS_INTRODUCTION.match(lines[index - 1])
        wrapped = wrapped and not _DATED.search(line)
        introduction = f"{lines[index - 1]} {line}" if wrapped else line
        if _introduces_quotation(introduction, marked_lines_follow=index < last_quoted):
            del kept[len(kept) - bool(wrapped) :]
            if index > last_quoted:
                break
        elif not _QUOTED.match(line):
            kept.append(index)
    return kept


def _introduces_quotation(line: str, *, marked_lines_follow: bool) -> bool:
    """A mail program gives a clock or an address, unlike a writer's own "In 2024 you wrote:"."""
    introduces = line.endswith((":", "：")) and _DATED.search(line) and _INTRODUCES.search(line)
    return bool(introduces and (marked_lines_follow or re.search(rf"\d:\d\d|{_ADDRESS}", line)))


def _opens_mail_header(lines: list[str]) -> bool:
    if _RULE.fullmatch(lines[0]):
        return any(map(_FROM.match, lines[1:3])) or "original message" in lines[0].lower()
    fields = bool(_FROM.match(lines[0])) and len(lines) > 2 and all(map(_FIELD.match, lines[1:3]))
    return fields and any(re.search(rf"{_ADDRESS}|^\*?Subject:", line) for line in lines)


def _signature_start(lines: list[str]) -> int | None:
    """The position of a `--` above a name, or of a closing phrase above a name and short lines such as a job title.

    A closing phrase with only a name is the writer's own, and has a tone.
    """
    for index in range(max(1, len(lines) - _SIGNATURE_LINES), len(lines) - 1):
        name, *others = below = lines[index + 1 :]
        if lines[index] == "--" or (others and _CLOSING.fullmatch(lines[index])):
            is_name = len(name.split()) <= 5 and not name[0].islower()
            says_more = any(line.endswith(("!", "?")) or re.match(r"(?i)p\.?s\b", line) for line in below)
            if is_name and not says_more and all(len(line.split()) <= 12 for line in others):
                return index
    return None
