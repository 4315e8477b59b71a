"""Takes HTML and its entities out of a message."""

import html
import html.entities
import re
from html.parser import HTMLParser

_BLOCKS = {"p", "div", "br", "hr", "li", "ul", "ol", "tr", "table", "pre", "blockquote", "h1", "h2", "h3", "h4"}
_INLINE = {"a", "b", "i", "u", "s", "em", "strong", "span", "font", "code", "td", "body", "html"}
_UNREAD = {"head", "title", "style", "script", "blockquote"}
_UNREAD_CLASS = re.compile(r"signature|gmail_quote|yahoo_quoted|moz-cite-prefix")
_EMPTY = {"br", "hr", "img", "meta", "link", "input"}

_TAG_NAME = re.compile(r"<(/?)([A-Za-z][A-Za-z\d]*)(?=[\s/>])")
_ENTITY = re.compile(r"&(?:[A-Za-z][A-Za-z\d]{1,30}|#\d{1,7}|#[xX][\da-fA-F]{1,6});")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)|<[!?][^<>]*>", re.DOTALL)
_STRAY_BRACKET = re.compile(r"""<(?!/?[A-Za-z][\w:-]*(?=[\s/>])(?:=\s*"[^"<>]*"|=\s*'[^'<>]*'|[^<>"'])*>)""")


def without_markup(text: str) -> str:
    """The words of a message that is HTML or has entities. One that only mentions a tag keeps it."""
    if "<" in text and _is_html(text):
        return html_text(text)
    return with_entities_read(text) if "&" in text else text


def with_entities_read(text: str) -> str:
    """Reads only whole entities, so that `?a=1&copy=2` in a link stays."""
    return _ENTITY.sub(lambda entity: html.entities.html5.get(entity[0][1:]) or _numbered(entity[0]), text)


def html_text(source: str) -> str:
    """What a browser would show, a paragraph a line, without quotations and signatures if there is anything else."""
    # Python's parser takes quadratic time on unclosed tags and fails on endless numbers, so it is given neither.
    source = re.sub(r"&(?=#\d{9})", "&amp;", _COMMENT.sub("", source))
    reader = _TextReader()
    reader.feed(_STRAY_BRACKET.sub("&lt;", source))
    reader.close()
    return _tidied(reader.own) or _tidied(reader.quoted)


def _numbered(entity: str) -> str:
    return html.unescape(entity) if entity[1] == "#" else entity


def _is_html(text: str) -> bool:
    tags = {(closes, name.lower()) for closes, name in _TAG_NAME.findall(text)}
    paired = any(("", name) in tags for closes, name in tags if closes and (name in _BLOCKS or name in _INLINE))
    return paired or bool(re.search(r"(?i)^\s*<(?:p|div|img)[\s>]|\S<br\s?/?>|<br\s?/?>\S|<br\s?/>", text))


def _tidied(pieces: list[str]) -> str:
    return "\n".join(filter(None, (" ".join(line.split()) for line in "".join(pieces).split("\n"))))


class _TextReader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.own: list[str] = []
        self.quoted: list[str] = []
        self._skipped = ""
        self._depth = 0
        self._preformatted = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        named = dict(attrs)
        if tag in _BLOCKS or tag == "td":
            self._add(" " if tag == "td" else "\n")
        elif tag in ("img", "emoji") and not (picture := named.get("alt") or "").isascii() and len(picture) < 12:
            self._add(picture)  # an emoji drawn as an image
        self._preformatted |= tag == "pre"
        if self._depth:
            self._depth += tag == self._skipped
        elif tag in _UNREAD or (tag not in _EMPTY and _UNREAD_CLASS.search(named.get("class") or "")):
            self._skipped, self._depth = tag, 1

    def handle_endtag(self, tag: str) -> None:
        self._preformatted &= tag != "pre"
        if self._depth and tag == self._skipped:
            self._depth -= 1
        if tag in _BLOCKS:
            self._add("\n")

    def handle_data(self, data: str) -> None:
        self._add(data if self._preformatted else data.replace("\n", " "))

    def _add(self, piece: str) -> None:
        if not self._depth:
            self.own.append(piece)
        elif self._skipped == "blockquote" or self._skipped not in _UNREAD:
            self.quoted.append(piece)
