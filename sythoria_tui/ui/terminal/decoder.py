"""Turns a terminal's bytes into events, taking over where Textual's parser loses input."""

import codecs
import re
import sys
from collections.abc import Iterator
from contextlib import suppress

from textual import events
from textual._xterm_parser import XTermParser
from textual.message import Message

from sythoria_tui.domain.patterns import lazy_re

_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
_OURS = lazy_re(
    r"\x1b\[200~"
    r"|\x1b\[(?:0|\d++(?=[^u]{0,12}?;\d+:\d+[:\d]*u))[:\d]*;[:\d]*;(?P<text>[:\d]+)u"  # kitty: an input method's text
    r"|\x1b(?P<alt>[\r\n\x7f\x08a-z])"
    r"|(?P<control>\x1b\[(?![M\[])[0-?]*+[ -/]*+[@-~])"
    r"|\x1b[\]P_][^\x07\x1b]*+(?:\x07|\x1b\\)"  # a late reply to another program's query
)
_XTERM_KEY = lazy_re(r"\x1b\[27;(\d+);(\d+)~")  # how xterm and tmux report Shift+Enter
_KITTY_EXTRAS = lazy_re(r"\A(\x1b\[\d+):[:\d]*(?=.*u\Z)")  # what the key is on other layouts
_LONGEST_PARSED = 32  # Textual types a longer sequence into the draft
_UNFINISHED = lazy_re(r"\x1b(?:\[[0-?]*[ -/]*)?\Z")
_LONGEST_SEQUENCE = 1 << 20
_NAMES = {"\r": "enter", "\n": "enter", "\x7f": "backspace", "\x08": "backspace"}


class Decoder:
    """Textual drops Alt from Enter, garbles an input method's long commit, and fails on bytes that are not UTF-8.

    It types a sequence that it does not know, with the keys after it, and after one that it misreads it is deaf.
    """

    def __init__(self) -> None:
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._parser = XTermParser()
        self._held = ""  # the start of a sequence, which the next read may finish
        self._paste: list[str] | None = None

    def feed(self, data: bytes) -> Iterator[Message]:
        text, self._held = self._held + self._decode(data), ""
        while text:
            if self._paste is not None:
                pasted, ended, text = text.partition(_PASTE_END)
                self._paste.append(pasted if ended else self._without_unfinished(pasted))
                if ended:
                    yield events.Paste("".join(self._paste).replace("\0", ""))
                    self._paste = None
            elif found := _OURS.search(text):
                yield from self._parsed(text[: found.start()])
                yield from self._take(found)
                text = text[found.end() :]
            else:
                yield from self._parsed(self._without_unfinished(text))
                return

    def pause(self) -> Iterator[Message]:
        """Nothing has come for a moment, so a lone Esc was the key."""
        if self._paste is None:
            held, self._held = self._held, ""
            yield from self._parsed(held)
        yield from self._parser.tick()

    def _without_unfinished(self, text: str) -> str:
        start = text.rfind("\x1b")
        if start >= 0 and len(text) - start < _LONGEST_SEQUENCE and _UNFINISHED.match(text, start):
            text, self._held = text[:start], text[start:]
        return text

    def _parsed(self, text: str) -> Iterator[Message]:
        keys = text.rstrip("\x1b")
        if keys:  # to the parser, no text is the end of input
            yield from self._parser.feed(keys)
        yield from (events.Key("escape", "\x1b") for _ in text[len(keys) :])

    def _take(self, found: re.Match[str]) -> Iterator[Message]:
        if found[0] == _PASTE_START:
            self._paste = []
        elif found["alt"]:
            yield events.Key(f"alt+{_NAMES.get(found['alt'], found['alt'])}", None)
        elif found["control"]:
            yield from self._control(_KITTY_EXTRAS.sub(r"\1", _XTERM_KEY.sub("\x1b[\\2;\\1u", found["control"])))
        elif found["text"]:
            codes = (int(code) for code in found["text"].split(":") if 0 < len(code) < 8)
            yield from self._parsed("".join(chr(code) for code in codes if 0x20 <= code <= sys.maxunicode))

    def _control(self, sequence: str) -> list[Message]:
        """Nothing for a sequence that Textual does not know. A new parser then takes over from the one that waits."""
        with suppress(ValueError, OverflowError):
            if len(sequence) <= _LONGEST_PARSED and (messages := list(self._parser.feed(sequence))):
                return messages
        old, self._parser = self._parser, XTermParser()
        self._parser.mouse_pixels = old.mouse_pixels
        self._parser.terminal_size, self._parser.terminal_pixel_size = old.terminal_size, old.terminal_pixel_size
        return []
