"""A command's bytes as harmless text, in bounded memory: all that is kept of them, and the newest piece."""

import codecs
import threading

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.secrets import Secrets
from sythoria_tui.domain.text import continued, printable

_KEPT_BYTES = 1 << 20
_PIECE_BYTES = 32 << 10
_FLOOD_BYTES = 4 << 10  # what a piece shows of output that comes faster than that
_UNFINISHED = lazy_re(r"\r?\x1b(?:\[[0-?]{0,64}[ -/]{0,8}|\][^\x07\x1b\n]{0,2048}\x1b?)?\Z|\r\Z")
_LONGEST_UNFINISHED = 2060
_BROKEN_LINE = 200  # so much beside a gap may be a part of a secret, which the filter would not know


class _Cleaner:
    """Cleans a stream piece by piece. It holds back what may be the start of a character, escape sequence or key."""

    def __init__(self, secrets: Secrets | None = None, midway: bool = False) -> None:
        self._secrets = secrets
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unfinished = self._key_start = ""
        self._midway = midway
        self._line_is_open = False

    def feed(self, data: bytes, last: bool = False) -> str:
        """The next piece. If it starts with a carriage return, it replaces the unfinished line before it."""
        text, self._unfinished = self._unfinished + self._decoder.decode(data, last), ""
        if not last and (start := _UNFINISHED.search(text, max(0, len(text) - _LONGEST_UNFINISHED))):
            text, self._unfinished = text[: start.start()], start[0]
        replaces = False
        if "\r" in text:
            lines = text.split("\n")
            replaces = bool(_last_state(lines[0].partition("\r")[2]))
            if "\r" in lines[-1] and not printable(lines[-1].rpartition("\r")[2]):
                self._unfinished = "\r" + self._unfinished.lstrip("\r")
            text = "\n".join(map(_last_state, lines))
        else:
            text = printable(text)
        if self._secrets:
            text = _hidden(self._secrets, text if replaces else self._key_start + text, self._midway)
            end = len(text) - (0 if last else self._secrets.unfinished(text))
            text, self._key_start, self._midway = text[:end], text[end:], False
        mark = "\r" * (replaces and self._line_is_open)
        if text or mark:
            self._line_is_open = text[-1:] not in ("", "\n")
        return mark + text


def _hidden(secrets: Secrets, text: str, after_gap: bool) -> str:
    text = secrets.hidden(text)
    return text[len(text[:_BROKEN_LINE].partition("\n")[0]) :] if after_gap else text


def _last_state(line: str) -> str:
    """What a progress bar showed last."""
    return next(filter(None, map(printable, reversed(line.split("\r")))), "")


class CommandOutput:
    """One thread may add while others read."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._head, self._tail = bytearray(), bytearray()
        self._size = self._shown = 0
        self._live = _Cleaner(secrets)
        self._lock = threading.Lock()

    def add(self, data: bytes) -> bool:
        """True if all before it had been taken as pieces."""
        with self._lock:
            room = _KEPT_BYTES // 2 - len(self._head)
            self._head += data[:room]
            self._tail += data[room:]
            del self._tail[: -_KEPT_BYTES // 2]
            self._size += len(data)
            return self._size - len(data) == self._shown

    def next_piece(self, last: bool = False) -> str:
        """What came since the piece before."""
        with self._lock:
            new, self._shown = self._size - self._shown, self._size
            size = new if new <= _PIECE_BYTES else _FLOOD_BYTES
            data = bytes(self._head[-size:] + self._tail[-size:])[-size:] if size else b""
        if size == new:
            return self._live.feed(data, last)
        self._live = _Cleaner(self._secrets, midway=True)
        return f"\n[… {new - size:,} bytes …]\n" + self._live.feed(data, last)

    def text(self, ended: bool) -> str:
        with self._lock:
            head, tail, lost = bytes(self._head), bytes(self._tail), self._size - _KEPT_BYTES
        if lost <= 0:
            return self._cleaned(head + tail, last=ended)
        gap = f"\n[{lost:,} bytes of output were not kept. To see them, send the output to a file.]\n"
        start = self._cleaned(head, last=False)
        start = start[: len(start) - len(start[-_BROKEN_LINE:].rpartition("\n")[2])]
        return start + gap + self._cleaned(tail, last=ended, midway=True)

    def _cleaned(self, data: bytes, last: bool, midway: bool = False) -> str:
        cleaner, text = _Cleaner(), ""
        for start in range(0, len(data), _PIECE_BYTES):  # at once, a mebibyte of control characters takes 80 MB
            end = start + _PIECE_BYTES
            text = continued(text, cleaner.feed(data[start:end], last and end >= len(data)))
        text = _hidden(self._secrets, text, midway)
        return text if last else text[: len(text) - self._secrets.unfinished(text)]
