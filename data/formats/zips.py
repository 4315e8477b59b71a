"""What zips and workbooks, which are zips, have in common."""

import zipfile
import zlib

from ...errors import InputError

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError)


def check_packing(entry: zipfile.ZipInfo) -> None:
    """Only with the two usual methods does Python stop unpacking at the size that an entry declares."""
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("it is packed by an unusual method; unpack it, and name the folder")
