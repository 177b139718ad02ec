"""Finding a regular expression in a text's lines, in bounded time."""

import math
import re
import time
import unicodedata
from collections.abc import Iterator
from contextlib import suppress

from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.workspace.files.text import with_lf
from sythoria_tui.workspace.files.threads import Stop

_LONGEST_PATTERN = 4096
_MOST_REPEATS = 100_000
_WHOLE_SECONDS = 60
_SLOW_SECONDS = 3.0  # for all the lines that a quick try does not settle
_QUICK_SECONDS = 0.005
_GLANCE_SECONDS = 0.05
_WIDTH = 400
_LEAD = 100
# What ripgrep reads as we do, and what matches in a whole text wherever it matches in one of its lines.
_PLAIN_PATTERN = lazy_re(
    r"""(?: [ !"#%&',\-/0-9:;<=>@A-Z_`a-z~.^$|)\xc0-\xff\u0370-\uffff]
          | (?:[*+?]|\{\d+(?:,\d*)?\}) (?!\+)
          | \((?:\?:|(?![?*]))
          | \\[dDwWsSbt.^$|()\[\]{}*+?\\]
          | \[\^?(?:[A-Za-z0-9]-[A-Za-z0-9]|[ !"#%',./0-9:;<=>@A-Z_`a-z$|(){}*+?]|\\[dws])++-?\]
        )*+""",
    re.VERBOSE,
)


class LineSearch:
    def __init__(self, pattern: str, ignore_case: bool, stop: Stop) -> None:
        import regex

        _check_size(pattern)
        self.pattern = unicodedata.normalize("NFC", pattern)
        self.ignore_case = ignore_case
        self.is_plain = _PLAIN_PATTERN.fullmatch(pattern) is not None
        self._stop = stop
        self._deadline = time.monotonic() + _WHOLE_SECONDS
        self._slow_seconds = _SLOW_SECONDS
        try:
            self._search = regex.compile(self.pattern, regex.MULTILINE | regex.IGNORECASE * ignore_case).search
        except (regex.error, RecursionError, ValueError, KeyError, OverflowError) as error:
            raise ToolError(
                f"The pattern is not a valid regular expression: {error}. Put \\ before a literal ( [ {{ . * + or ?."
            ) from error

    def lines(self, name: str, text: str, before: int, after: int) -> Iterator[tuple[int, str, bool]]:
        """Each matching line and those around it: its number, its text or a part of that, and whether it matches."""
        text = unicodedata.normalize("NFC", with_lf(text))
        with suppress(TimeoutError):
            if not text or (self.is_plain and not self._search(text, concurrent=True, timeout=_GLANCE_SECONDS)):
                return
        lines = text.removesuffix("\n").split("\n")
        given = wanted = 0
        for number, line in enumerate(self._stop.guard(lines), 1):
            try:
                at = self._find(line)
            except (TimeoutError, MemoryError) as error:
                raise ToolError(
                    f"The search took too long, and was stopped at line {number} of {name}. Narrow the path, "
                    "or simplify the pattern: avoid a repeat inside a repeat, and a leading .*"
                ) from error
            if at is not None:
                for earlier in range(max(given + 1, number - before), number):
                    yield earlier, _around(lines[earlier - 1], None), False
                wanted = number + after
            if number <= wanted:
                yield number, _around(line, at), at is not None
                given = number

    def _find(self, line: str) -> int | None:
        """A quick try first: letting other threads run costs more than most lines do."""
        started = time.monotonic()
        if started > self._deadline:
            raise TimeoutError
        try:
            found = self._search(line, concurrent=False, timeout=_QUICK_SECONDS)
        except TimeoutError:
            found = self._search(line, concurrent=True, timeout=max(self._slow_seconds, _QUICK_SECONDS))
            self._slow_seconds -= time.monotonic() - started
        return found.start() if found else None


def _check_size(pattern: str) -> None:
    if not pattern:
        raise ToolError("The pattern is empty. Give the text to look for.")
    if len(pattern) > _LONGEST_PATTERN:
        raise ToolError(f"The pattern is over {_LONGEST_PATTERN:,} characters long. Shorten it.")
    # Compiling unrolls each counted repeat, and those of groups may nest.
    of_groups = math.prod(int(count) or 1 for count in re.findall(r"[)}]\s*\{(\d+)", pattern))
    of_atoms = sum(map(int, re.findall(r"[^)}]\{(\d+)", pattern)))
    if of_groups * max(1, of_atoms) > _MOST_REPEATS:
        raise ToolError(f"The pattern's {{n}} counts come to over {_MOST_REPEATS:,}. Use smaller ones.")


def _around(line: str, at: int | None) -> str:
    if len(line) <= _WIDTH:
        return line
    if at is None:
        return f"{line[:_WIDTH]}…"
    start = max(0, at - _LEAD)
    end = start + _WIDTH
    return f"{'…' * (start > 0)}{line[start:end]}{'…' * (end < len(line))} [match at column {at + 1}]"
