"""Text from files as people save them."""

import json
import re
import unicodedata
from contextlib import suppress
from typing import NamedTuple

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.text import encodable, one_line

USUAL_LEGACY = "windows-1252"
_BOM = "\ufeff"


class NotText(SythoriaError):
    def __init__(
        self, cause: str = "it is binary, or UTF-16 without a byte order mark; if it is text, save it as UTF-8"
    ) -> None:
        super().__init__(cause)


class Reading(NamedTuple):
    """A file's text, and what it takes to save it again. A byte that the codec lacks is a lone surrogate."""

    text: str
    codec: str = "utf-8"
    mark: str = ""
    is_legacy: bool = False

    def encoded(self, text: str) -> bytes:
        return (self.mark + text).encode(self.codec, "surrogateescape")


def reading_of(data: bytes, legacy: str = USUAL_LEGACY) -> Reading:
    """Nothing is guessed: a file is what its byte order mark says, else UTF-8, else `legacy`. Raises NotText."""
    codec = _declared(data)
    if not codec:
        with suppress(UnicodeDecodeError):
            return Reading(_without_nul(data.decode()))
    try:
        text = _without_nul(data.decode(codec or legacy, "surrogateescape"))
    except UnicodeError as error:
        raise NotText(f"it is not valid {codec or legacy}; if it is text, save it as UTF-8") from error
    except LookupError as error:
        raise NotText(f"it is not Unicode, and legacy_encoding ({one_line(legacy)}) names no text encoding") from error
    return Reading(text[1:], codec, _BOM) if codec else Reading(text, legacy, is_legacy=True)


def decode(data: bytes, legacy: str = USUAL_LEGACY) -> str:
    """The text to read, without its byte order mark. Line endings stay."""
    return encodable(reading_of(data, legacy).text)


def stray_byte_line(data: bytes) -> int:
    """The first line that is not UTF-8, in a file that also holds characters in UTF-8. Otherwise 0."""
    try:
        data.decode()
    except UnicodeDecodeError as error:
        if re.search("[^\x00-\x7f\udc80-\udcff]", data.decode(errors="surrogateescape")):
            return data.count(b"\n", 0, error.start) + 1
    return 0


def is_binary(start: bytes) -> bool:
    """Whether the start of a file already shows that it is no text."""
    return b"\0" in start and not _declared(start)


def with_lf(text: str) -> str:
    """The text with LF line endings. A lone CR ends a line only where no LF does."""
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def folded(name: str) -> str:
    """One spelling for all letter cases and both forms of accents."""
    return unicodedata.normalize("NFC", name).lower()


def _declared(data: bytes) -> str:
    """The codec that a byte order mark names, in the form that keeps the mark and the order. Empty without a mark."""
    codec = json.detect_encoding(data)
    if codec in ("utf-16", "utf-32"):
        return codec + ("-le" if data[0] == 0xFF else "-be")
    return "utf-8" if codec == "utf-8-sig" else ""


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise NotText
    return text
