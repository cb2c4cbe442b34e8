"""A user's text file, however it was saved."""

import codecs
import gzip
import os
import zlib
from pathlib import Path
from typing import Final

from tenure.model.errors import InputError, Problem

MIB: Final = 1 << 20

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS: Final = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT: Final = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an old Excel workbook",
    b"PAR1": "a Parquet file",
    b"%PDF-": "a PDF",
}


def read_text(path: Path | str, *, limit_bytes: int = 16 * MIB) -> str:
    """The file's text with `\\n` line ends. A gzipped file is unpacked first, within the limit."""
    too_large = InputError(Problem(f"is larger than the limit of {limit_bytes / MIB:g} MiB", file=str(path)))
    try:
        with Path(path).open("rb") as file:
            if os.fstat(file.fileno()).st_size > limit_bytes:
                raise too_large
            packed = file.peek(2).startswith(b"\x1f\x8b")
            data = (gzip.GzipFile(fileobj=file) if packed else file).read(limit_bytes + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(Problem("the gzip file is damaged or cut short", file=str(path))) from None
    except OSError as error:
        raise InputError(Problem(f"cannot be read: {error.strerror}", file=str(path))) from None
    if len(data) > limit_bytes:
        raise too_large
    return decode(data, str(path))


def decode(data: bytes, file: str | None = None) -> str:
    """UTF-8, UTF-16 or UTF-32. Any other encoding would be a guess, and a wrong guess renames a tenant."""
    for magic, kind in _NOT_TEXT.items():
        if data.startswith(magic):
            raise InputError(Problem(f"is {kind}, not text", "Save it as UTF-8 text, such as CSV.", file))
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        cause = f"is not {encoding.upper()}: byte 0x{data[error.start]:02x} could stand for several letters"
        raise InputError(Problem(cause, "Save it as UTF-8.", file, line)) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(Problem("is not text: it holds a NUL byte", "Save it as UTF-8.", file, line))
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:64]
    if len(head) > 1 and not any(head[1::2]):
        return "utf-16-le"
    if len(head) > 1 and not any(head[::2]):
        return "utf-16-be"
    return "utf-8"
