"""WhatsApp's "Export chat", from Android and iOS in any locale."""

import re
from collections.abc import Iterator

from ..documents import TEXT, Document
from .messages import Chat, Export, Message
from .text_logs import CLOCK, entries, log_lines, opening_heads

_OWN = "\u200e"  # iOS puts it before whatever the app wrote itself
_DATE = r"\d{1,4}[./-] ?\d{1,2}[./-] ?\d{1,4}"
_STAMP = rf"{_DATE}[^\d\[\]]{{1,16}}\d{{1,2}}(?:[:.]| h )\d\d(?:[:.]\d\d)?[^\d\[\]:–-]{{0,20}}?|{CLOCK},? {_DATE}"
_ANDROID = re.compile(rf"\s?{_OWN}?(?P<time>{_STAMP})\s[-–]\s(?P<rest>.*)")
_IOS = re.compile(rf"\s?(?P<media>{_OWN})?\[(?P<time>{_STAMP})\]\s?(?P<rest>.*)")
_OLD_IOS = re.compile(
    rf"(?P<media>{_OWN})?(?P<time>{_DATE},? \d{{1,2}}[:.]\d\d[:.]\d\d(?:\s[AaPp][Mm])?): (?P<rest>.*)"
)
_SENDER = re.compile(r"(.{1,120}?)(?::(?:\s|$)|：)")
_QUOTE = re.compile('["“”„«»「」]')

_BRACKETED = re.compile(r"<(?P<words>[^\W\d_][^\d<>=/\n]{1,60})>$")
_ATTACHED = re.compile(
    rf"{_OWN}.{{1,200}}\.\w{{2,5}} \([^()]+\)|[A-Z]{{3}}-\d{{8}}-WA\d+\.\w+ \([^()]+\)"
    r"|.{1,200}\.\w{2,5} \(file attached\)|<[^<>:]{1,30}: ?\d{8}-[^<>]+>"
)
_FILE_NAME = re.compile(r".*(?:•|\.[a-z]\w{1,4})\s*")
_POLL_OR_PLACE = re.compile(
    r"[^\s\da-z]+:\n.*\n[^\s\da-z]+: [^\n]*\(\d+ [^\n]*\)|[^\s:]+: https://maps\.google\.com/\?q=\S+", re.DOTALL
)
# Android does not mark these, so they are known only in the languages listed.
_FIXED_WORDING = {
    *("null", "This message was deleted", "You deleted this message", "Missed voice call", "Missed video call"),
    *("Missed group voice call", "Missed group video call", "Waiting for this message", "live location shared"),
    *("Se eliminó este mensaje", "Eliminaste este mensaje", "Este mensaje fue eliminado", "Llamada perdida"),
    *("Videollamada perdida", "Mensagem apagada", "Esta mensagem foi apagada", "Você apagou esta mensagem"),
    *("Essa mensagem foi apagada", "Chamada de voz perdida", "Chamada de vídeo perdida", "Ce message a été supprimé"),
    *("Vous avez supprimé ce message", "Appel vocal manqué", "Appel vidéo manqué", "Diese Nachricht wurde gelöscht"),
    *("Du hast diese Nachricht gelöscht", "Verpasster Sprachanruf", "Verpasster Videoanruf", "Bu mesaj silindi"),
    *("Questo messaggio è stato eliminato", "Hai eliminato questo messaggio", "Dit bericht is verwijderd"),
    *(
        "Je hebt dit bericht verwijderd",
        "U hebt dit bericht verwijderd",
        "Bu mesajı sildiniz",
        "Tin nhắn này đã bị xóa",
    ),
    *("Pesan ini telah dihapus", "Pesan ini dihapus", "Anda menghapus pesan ini", "Anda telah menghapus pesan ini"),
    *(
        "Данное сообщение удалено",
        "Это сообщение было удалено",
        "Вы удалили данное сообщение",
        "Tämä viesti poistettiin",
    ),
    *("Ta wiadomość została usunięta", "Wiadomość została usunięta", "تم حذف هذه الرسالة", "הודעה זו נמחקה"),
    *("ข้อความนี้ถูกลบแล้ว", "这条消息已被删除", "此訊息已刪除", "このメッセージは削除されました", "삭제된 메시지입니다"),
}


def read(document: Document) -> list[Chat] | None:
    # A file keeps to one style, so that a line pasted from another chat stays inside its message.
    head = next(
        (style.match for style in (_ANDROID, _IOS, _OLD_IOS) if opening_heads(document.text, style.match)), None
    )
    if head is None:
        return None
    name = document.path.parent.name.removesuffix(".zip") if document.path.stem == "_chat" and document.bundle else None
    return [Chat(_messages(entries(log_lines(document.text), head)), name, in_order=True)]


def _messages(found: Iterator[tuple[re.Match[str], list[str]]]) -> Iterator[Message]:
    for head, below in found:
        rest = head["rest"]
        sender = _SENDER.match(rest)
        if sender is None or _is_inside_quotes(sender[1]):
            yield Message("", "\n".join([rest, *below]), head["time"], is_speech=False)
            continue
        body = "\n".join([rest[sender.end() :], *below]).strip()
        said = _on_android(body) if head.re is _ANDROID else _on_ios(body, bool(head["media"]))
        yield Message(sender[1].lstrip(f"{_OWN}~"), said or body, head["time"], is_speech=bool(said))


def _is_inside_quotes(name: str) -> bool:
    """A notice may quote a group's name that has a colon in it."""
    return len(_QUOTE.findall(name)) % 2 == 1 and " " in name


def _on_ios(body: str, has_media: bool) -> str:
    """What the sender wrote. A caption comes before the app's words."""
    if body.startswith(_OWN):
        return ""
    if has_media and _OWN in body:
        caption = body.partition(_OWN)[0]
        return "" if _FILE_NAME.fullmatch(caption) else caption
    return _on_android(body)


def _on_android(body: str) -> str:
    """What the sender wrote. A caption comes on the line after the placeholder."""
    line, _, caption = body.partition("\n")
    placeholder = _BRACKETED.match(line.lstrip(_OWN))
    if (placeholder and _are_apps_words(placeholder["words"])) or (line[-1:] in ")>" and _ATTACHED.fullmatch(line)):
        body = "" if caption and line.lstrip(_OWN).startswith(caption.strip()) else caption
    if body.endswith(">") and (mark := _BRACKETED.search(body[-64:])) and _are_apps_words(mark["words"]):
        body = body[: -len(mark[0])]  # the message was edited
    fixed = body.strip(f"{_OWN} .。") in _FIXED_WORDING or (":" in body[:20] and _POLL_OR_PLACE.fullmatch(body[:9999]))
    return "" if fixed else body


def _are_apps_words(words: str) -> bool:
    """`<Media omitted>` in any language, as opposed to `<sigh>` or `<rolls eyes>`."""
    return (words[0].isupper() and " " in words) or words.upper() == words.lower()


WHATSAPP = Export("WhatsApp", TEXT, read)
