"""Bytes to text."""

import re
from pathlib import Path

import chardet

from ..errors import InputError
from .tables.table import counted

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_WINDOWS = (*(f"cp{page}" for page in range(1250, 1257)), "cp874", "cp949", "gb18030", "big5", "cp932")
# chardet's wrong answers come with a confidence below this, but so do its right ones for English with a curly quote.
# So such an answer is refused only if the text then has a run of accents and signs that no word has.
_UNSURE = 0.2
_SIGN = r"[\x80-\x9f\xa1-\u02ff\u201a\u201e\u2020\u2021\u2030\u2039\u203a\u20ac\u2122]"
_GARBLED = re.compile(rf"{_SIGN}{{4}}|[ÂÃ]{_SIGN}|â€|[\u0370-\u0e7f][\x80-\xaa\xac-\xba\xbc-\xff€]")


def read_text(path: Path, encoding: str | None) -> str:
    """The file's text, with its line ends as they are."""
    return decode(path.read_bytes(), encoding)[0]


def decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, and the name of its encoding. One that the user names is allowed a few damaged characters."""
    try:
        return _detected(data) if encoding is None else _named(data, encoding)
    except (UnicodeError, LookupError) as error:
        raise InputError(f"it is not a text file, or needs another --encoding ({error})") from None


def _detected(data: bytes) -> tuple[str, str]:
    found = chardet.detect(data, include_encodings=(*_UNICODE, *_WINDOWS), max_bytes=len(data) or 1)
    encoding = found["encoding"] or "utf-8"
    text = data.decode(encoding).removeprefix("\ufeff")
    if found["confidence"] < _UNSURE and (odd := _GARBLED.search(text)):
        raise InputError(
            f"its encoding is unclear: as {encoding} it reads '{text[odd.start() : odd.end() + 8]}'; name it with "
            "--encoding, such as utf-8 (also if damaged), cp1252 (Western), cp949 (Korean), gb18030 (Chinese) or "
            "cp932 (Japanese)"
        )
    return text, encoding if encoding.startswith("Windows") else encoding.upper()


def _named(data: bytes, encoding: str) -> tuple[str, str]:
    text = data.decode(encoding, errors="replace")
    intact = data.decode(encoding, errors="ignore")
    lost = len(text) - len(intact)
    if lost > 1 and lost > len(intact) - len(intact.encode("ascii", errors="ignore")):
        raise InputError(f"it is not {encoding}, for most of its accents and signs do not fit; name another --encoding")
    return text.removeprefix("\ufeff"), f"{encoding} with {counted(lost, 'damaged character')}" if lost else encoding
