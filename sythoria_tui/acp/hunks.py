"""From a unified diff, which is what a transcript keeps, to the old and new text that the protocol wants."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sythoria_tui.domain.patterns import lazy_re

_FILE = lazy_re(r"^--- (?:a/(.*)|/dev/null)\n\+\+\+ (?:b/(.*)|/dev/null)\n", re.MULTILINE)
_HUNK = lazy_re(r"^@@ -\S+ \+(\d+)\S* @@.*\n", re.MULTILINE)
_ROW = lazy_re(r"^([ +-])(.*\n)(\\.*\n)?", re.MULTILINE)


class Hunk(NamedTuple):
    path: str
    line: int  # of its first change, in the new file
    old: str | None  # None in a new file
    new: str


def hunks(diff: str) -> Iterator[Hunk]:
    files = _FILE.split(diff)
    for old_path, new_path, body in zip(files[1::3], files[2::3], files[3::3], strict=True):
        parts = _HUNK.split(body)[1:] or ["1", ""]  # an empty file has no hunk
        for start, text in zip(parts[::2], parts[1::2], strict=True):
            rows = [(sign, line[:-1] if no_newline else line) for sign, line, no_newline in _ROW.findall(text)]
            old, new = ("".join(line for sign, line in rows if sign != other) for other in "+-")
            lead = next((at for at, (sign, _) in enumerate(rows) if sign != " "), 0)
            yield Hunk(new_path or old_path or "", max(int(start), 1) + lead, old if old_path else None, new)
