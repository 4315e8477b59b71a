"""Spells emoji in words, which every backbone can read. Many tokenizers have no piece for them."""

import re
import unicodedata

_PICTURES = "\u203c\u2049\u2600-\u27bf\u2b50\u2b55\U0001f300-\U0001faff"
# Skin tones, the joiner, and the marks that ask for a picture or for plain text.
_MODIFIERS = "\u200d\ufe0e\ufe0f" + "".join(map(chr, range(0x1F3FB, 0x1F400)))
_RUN = re.compile(f" ?[{_PICTURES}][{_PICTURES}{_MODIFIERS}]*")


def with_emoji_names(text: str) -> str:
    """`ok😡😡` becomes `ok (pouting face)`. Saved models depend on this exact form, so it must never change."""
    return _RUN.sub(_names, text)


def _names(run: re.Match[str]) -> str:
    pictures = dict.fromkeys(character for character in run[0].lstrip() if character not in _MODIFIERS)
    names = " ".join(f"({unicodedata.name(picture, picture).lower()})" for picture in pictures)
    return f" {names}" if run.start() or run[0].startswith(" ") else names
