"""Reading a source file for the parser, or saying why it is skipped."""

import errno
import re
import unicodedata
from pathlib import Path
from typing import Literal

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.workspace.files.text import NotText, decode
from sythoria_tui.workspace.files.whole import read_limited

_LARGEST_FILE = 1 << 20
_HEAD = 2048
_MINIFIED_LINE = 500  # characters on average
_GENERATED_NAME = lazy_re(r"(?:[.-]min\.[cm]?js|_pb2(?:_grpc)?\.pyi?|\.pb\.\w+|\.(?:g|designer)\.cs)$", re.IGNORECASE)
_LEADING_COMMENTS = lazy_re(r'''(?:\s|(?:#|//).*|(?s:/\*.*?(?:\*/|\Z))|""".*)*+''')
_GENERATED_MARK = lazy_re(
    r"@generated\b|<auto-?generated"
    r"|^\W*(?:auto-?|automatically )generated\b"
    r"|\bthis (?:file|code) (?:is|was|has been) (?:an? )?(?:auto-?|automatically |machine[- ])?generated\b"
    r"|\bgenerated\b(?s:.{0,200}?)\bdo not (?:edit|modify)|\bdo not (?:edit|modify)(?s:.{0,200}?)\bgenerated\b",
    re.IGNORECASE | re.MULTILINE,
)


class Skip(Exception):
    def __init__(self, reason: Literal["binary", "generated", "huge", "unreadable"]) -> None:
        self.reason = reason


def read_source(path: Path) -> bytes:
    if _GENERATED_NAME.search(path.name):
        raise Skip("generated")
    try:
        return read_limited(path, _LARGEST_FILE)
    except OSError as error:
        raise Skip("huge" if error.errno == errno.EFBIG else "unreadable") from error


def parsable(data: bytes, legacy: str) -> bytes:
    """As UTF-8 in NFC, with every line ended by LF, however it was saved."""
    try:
        text = decode(data, legacy).replace("\r\n", "\n").replace("\r", "\n")
    except NotText as error:
        raise Skip("binary") from error
    if _is_generated(text):
        raise Skip("generated")
    return unicodedata.normalize("NFC", text).encode() + b"\n"


def _is_generated(text: str) -> bool:
    if len(text) > max(_HEAD, _MINIFIED_LINE * (text.count("\n") + 1)):
        return True
    head = text[:_HEAD]
    comments = "generated" in head.lower() and _LEADING_COMMENTS.match(head)
    return bool(comments and _GENERATED_MARK.search(comments[0]))
