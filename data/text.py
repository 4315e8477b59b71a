"""Bytes to text."""

from pathlib import Path

import chardet

from ..errors import InputError

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# Windows' Western, Korean, Chinese and Japanese code pages. With other one-byte ones, short Western files are misread.
_ENCODINGS = (*_UNICODE, "cp1252", "cp949", "gb18030", "big5", "cp932")


def read_text(path: Path, encoding: str | None) -> str:
    """The file's text, with its line ends as they are."""
    data = path.read_bytes()
    encoding = encoding or chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) or 1)["encoding"]
    try:
        return data.decode(encoding or "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"it is not a text file, or needs another --encoding ({error})") from None
