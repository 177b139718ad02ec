"""Changing a file's text, and none of its other bytes."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.secrets import Secrets
from sythoria_tui.domain.text import HIDDEN_KEY, STAND_IN
from sythoria_tui.workspace.editing.diff import changes, lines_of
from sythoria_tui.workspace.editing.excerpts import nearest_text
from sythoria_tui.workspace.editing.line_endings import merged, replaced, usual_ending
from sythoria_tui.workspace.editing.loose_match import loose_fit
from sythoria_tui.workspace.editing.marks import as_shown, check_no_notes, unhidden, without_line_numbers
from sythoria_tui.workspace.files.text import USUAL_LEGACY, Reading, stray_byte_line, with_lf
from sythoria_tui.workspace.files.whole import size_text

LARGEST_EDITED = 16 << 20
_MOST_MATCHES = 100_000
_NOT_ASCII = lazy_re(r"[^\x00-\x7f]+")
_FORMS: tuple[Literal["NFC", "NFD"], ...] = ("NFC", "NFD")


class Revision(NamedTuple):
    data: bytes
    shown: str
    matches: int = 1


class _Match(NamedTuple):
    starts: list[int]
    old: str
    new: str


@dataclass(frozen=True)
class Original:
    """A text file before a change. A new one is empty."""

    name: str
    data: bytes
    reading: Reading
    secrets: Secrets = field(default_factory=Secrets)
    first_ending: Callable[[str], str] = lambda _: "\n"  # for this new text, in a file that has no line ending yet

    @cached_property
    def shown(self) -> str:
        return as_shown(self.reading.text, self.secrets)

    def rewritten(self, content: str) -> Revision:
        """New content in the file's encoding and line endings, unless it brings endings of its own."""
        _check_size(len(content))
        content = content.removeprefix(self.reading.mark)
        check_no_notes(content, self.shown)
        content = without_line_numbers(content, self.shown, self.name, whole=True)
        return self._revision(self._holding(content, lambda line: unicodedata.normalize("NFC", line)), 1)

    def edited(self, old: str, new: str, replace_all: bool) -> Revision:
        """The file with `old` replaced. LF matches any line ending, and an accent either of its forms."""
        old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
        if old == new:
            raise ToolError("`old` and `new` are the same, so there is nothing to change.")
        text = self.reading.text
        real = with_lf(text)
        # The model may know a secret that is hidden here, as when it wrote that itself.
        secrets = self.secrets.spans(real) if real != self.shown and old in real else []
        names_a_secret = any(real[start:end] in old for start, end in secrets)
        matched = real if names_a_secret and HIDDEN_KEY not in new and STAND_IN not in new else self.shown
        starts, old, new = _match(matched, old, new, replace_all)
        _check_size(len(self.data) + len(starts) * (len(new) - len(old)))
        check_no_notes(new, self.shown)
        without_line_numbers(new, self.shown, self.name, whole=False)
        if matched != real:  # something is hidden, so places in the two differ
            return self._revision(self._holding(replaced(self.shown, starts, old, new, "\n"), str), len(starts))
        unhidden(new, self.shown, self.secrets)
        return self._revision(replaced(text, starts, old, new, self._ending(new)), len(starts))

    def _ending(self, new: str) -> str:
        return usual_ending(self.reading.text) or self.first_ending(new)

    def _holding(self, content: str, compared: Callable[[str], str]) -> str:
        """The text that looks like `content`, with all that is unchanged as it was."""
        text, ending = self.reading.text, self._ending(content)
        content = unhidden(content, with_lf(text), self.secrets)
        if ending == "\r":
            return content if "\r" in content else content.replace("\n", "\r")
        new = lines_of(content)
        changed = changes([*map(compared, lines_of(with_lf(text)))], [*map(compared, new)])
        return "".join(merged(lines_of(text), new, changed, ending))

    def _revision(self, text: str, matches: int) -> Revision:
        self._check_not_mixed(text)
        try:
            data = self._encoded(text)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"{self.name} is not Unicode, and {self.reading.codec} (the legacy_encoding setting) has no "
                f"{error.object[error.start]!r}. Use another character, or convert the file to UTF-8."
            ) from error
        _check_size(len(data))
        return Revision(data, as_shown(text, self.secrets), matches)

    def _check_not_mixed(self, text: str) -> None:
        """Nobody can say which of its two encodings new text should get, unless the user has named one."""
        stray = stray_byte_line(self.data) if self.reading.is_legacy and self.reading.codec == USUAL_LEGACY else 0
        if stray and Counter(_NOT_ASCII.findall(text)) - Counter(_NOT_ASCII.findall(self.reading.text)):
            raise ToolError(
                f"Nothing was written: {self.name} holds UTF-8, but line {stray} has a byte that is not, so new text "
                "can only be ASCII. Replace that byte first, or tell the user, who can also set legacy_encoding."
            )

    def _encoded(self, text: str) -> bytes:
        reading = self.reading
        if not reading.is_legacy or reading.encoded(reading.text) == self.data:
            return reading.encoded(text)
        # Some encodings, such as cp932, have two spellings of one character.
        saved = dict(zip(reading.text.split("\n"), self.data.split(b"\n"), strict=False))
        return b"\n".join(saved.get(line) or reading.encoded(line) for line in text.split("\n"))


def _check_size(size: int) -> None:
    if size > LARGEST_EDITED:
        raise ToolError(f"The file would be over the limit of {size_text(LARGEST_EDITED)}. Use a shell command.")


def _match(text: str, old: str, new: str, replace_all: bool) -> _Match:
    spellings = {old: new}
    for form in _FORMS:
        spellings.setdefault(unicodedata.normalize(form, old), unicodedata.normalize(form, new))
    for spelling, replacement in spellings.items():
        if spelling in text if spelling else not text:
            return _Match(_starts(text, spelling, replace_all), spelling, replacement)
    if (fit := loose_fit(text, old, new)) and fit.old != fit.new:
        return _Match([fit.start], fit.old, fit.new)
    raise ToolError(_why_not_found(text, old, new))


def _starts(text: str, old: str, replace_all: bool) -> list[int]:
    starts = [text.find(old)]
    step = len(old) if replace_all and old else 1  # to be unique, it may not even overlap itself
    while len(starts) <= (_MOST_MATCHES if replace_all else 4) and (at := text.find(old, starts[-1] + step)) >= 0:
        starts.append(at)
    if len(starts) > _MOST_MATCHES:
        raise ToolError(f"`old` occurs over {_MOST_MATCHES:,} times. Use a shell command for a change of that size.")
    if len(starts) > 1 and not replace_all:
        lines = ", ".join(str(text.count("\n", 0, start) + 1) for start in starts)
        raise ToolError(
            f"`old` occurs {max(len(starts), text.count(old)):,} times, first at lines {lines}. "
            "Add the text around it to make it unique, or set replace_all."
        )
    return starts


def _why_not_found(text: str, old: str, new: str) -> str:
    if not old:
        return "`old` is empty. Give the text to replace, or use write_file to replace the whole file."
    if not text.strip():
        return "The file is empty. Use write_file."
    if nearest := nearest_text(text, old):
        done = " `new` is there already." if len(new.strip()) > 10 and new in text else ""
        return f"`old` is not in the file.{done} The nearest text, to copy without its line numbers:\n{nearest}"
    return "`old` is not in the file. Read the file, and copy the text exactly."
