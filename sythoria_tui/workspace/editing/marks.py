"""What we put into the model's view of a file, and keeping it off the disk."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePath

from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.secrets import Secrets
from sythoria_tui.domain.text import HIDDEN_KEY, STAND_IN, encodable
from sythoria_tui.workspace.editing.diff import changes
from sythoria_tui.workspace.files.text import with_lf
from sythoria_tui.workspace.files.whole import digest

EMPTY_NOTE = "[The file is empty.]"
_NOTE = lazy_re(
    r"\[… (?=[^\]\n]{0,40}(?:\d|cut))[^\n]{0,300}? …\]"
    r"|\[Lines? \d+(?:-\d+)? of \d+[.: ][^\]\n]{0,120}\]"
    r"|\[Not Unicode, so read as [^\]\n]{0,200}\]"
    r"|\[Outline of the rest, "
    r"|\[match at column \d+\]"
    f"|{re.escape(EMPTY_NOTE)}"
)
_HIDES = {HIDDEN_KEY: "a secret that is hidden from you", STAND_IN: "a byte that could not be read"}
_ROW = lazy_re(r"^ *(\d{1,9})\t(.*)", re.MULTILINE)
_NUMBER = lazy_re(r"^ *\d{1,9}(?:\t|$)", re.MULTILINE)
_TABLES = {"", ".tsv", ".tab", ".csv", ".txt", ".dat", ".data", ".log", ".out", ".conll", ".conllu", ".golden"}
_IF_MEANT = "If the file should really hold that, use a shell command."


def as_shown(text: str, secrets: Secrets) -> str:
    """A file's text as the model gets it."""
    return secrets.hidden(encodable(with_lf(text)))


def version(shown: str) -> str:
    """The same for two files exactly when they look the same to the model."""
    return digest(shown.encode(errors="replace"))


def legacy_note(codec: str) -> str:
    return f"[Not Unicode, so read as {codec}. If it looks wrong, the user can set legacy_encoding.]"


def check_no_notes(written: str, shown: str) -> None:
    """One that the file already holds is its own text."""
    found = dict.fromkeys(_NOTE.findall(written))
    own = set(_NOTE.findall(shown)) if found else ()
    if note := next((each for each in found if each not in own), None):
        raise ToolError(
            f"Nothing was written: {note} is a note to you, and no part of a file. "
            f"Leave it out, and read any text that it stands for. {_IF_MEANT}"
        )


def has_numbered_row(text: str) -> bool:
    return _ROW.search(text) is not None


def check_no_rows_of(reads: Iterable[str], diff: str) -> None:
    """A change may add no line that is, with its number, a row of one of these results of read_file."""
    added = {row[1:].lstrip(" ") for row in diff.split("\n") if row.startswith("+")}
    rows = {row for row in added if (found := _ROW.match(row)) and found[2].strip()}
    if any(not rows.isdisjoint(read.split("\n")) for read in reads):
        raise _numbers_refused()


def _numbers_refused() -> ToolError:
    return ToolError(f"Nothing was written: the text has read_file's line numbers. Leave them out. {_IF_MEANT}")


def without_line_numbers(written: str, shown: str, name: str, *, whole: bool) -> str:
    """Takes them out of a whole file where that is beyond doubt. Otherwise they are refused, unless they are data."""
    rows = _ROW.findall(written)
    if not rows:
        return written
    lines = shown.split("\n")
    own = set(lines)
    copied = any(text.strip() and text in own and f"{number}\t{text}" not in own for number, text in rows)
    may_be_table = PurePath(name).suffix.lower() in _TABLES or _ROW.search(shown)
    first = _ROW.match(written.lstrip("\n"))
    if not copied and (may_be_table or not first or not 0 < int(first[1]) <= len(lines)):
        return written
    if whole and not may_be_table and all(_NUMBER.match(line) for line in written.split("\n") if line.strip()):
        unseen_ending = not written.endswith("\n") and (shown.endswith("\n") or not shown)  # no read shows the last
        return _NUMBER.sub("", written) + "\n" * unseen_ending
    raise _numbers_refused()


def unhidden(written: str, real: str, secrets: Secrets) -> str:
    """A file's new text, with each hidden key and unreadable byte that it kept from `real` put back."""
    if not any(mark in written for mark in _HIDES):
        return written
    hidden = _hidden_by_line(real, secrets)
    literal = {mark for mark, lines in hidden.items() if {each for line in lines.values() for each in line} == {mark}}
    old, new = real.split("\n"), written.split("\n")
    shown = secrets.hidden(encodable(real)).split("\n")
    meanings = defaultdict(set)
    for seen, line in zip(shown, old, strict=True):
        meanings[seen].add(line)
    known = {seen: lines.pop() for seen, lines in meanings.items() if len(lines) == 1}
    kept = known.keys() & new
    result: list[str] = []
    at = 0
    for change in changes(shown, new):
        removed = [index for index in change.old if shown[index] not in kept]
        added = "\n".join(new[index] for index in change.new if new[index] not in known)
        for mark in _HIDES.keys() - literal:
            added = _put_back(added, mark, [each for index in removed for each in hidden[mark].get(index, ())])
        fresh = iter(added.split("\n"))
        result += old[at : change.old.start]
        result += (known[new[index]] if new[index] in known else next(fresh) for index in change.new)
        at = change.old.stop
    return "\n".join(result + old[at:])


def _hidden_by_line(real: str, secrets: Secrets) -> dict[str, dict[int, list[str]]]:
    """For each mark, what it stands for in each line. Where the file really holds the mark, that is the mark itself."""
    secret = secrets.spans(real)
    inside = {at for start, end in secret if not real[start:end].isascii() for at in range(start, end)}
    own = [found.span() for found in re.finditer(re.escape(HIDDEN_KEY), real)]
    unreadable = [
        found.span() for found in re.finditer(f"[\ud800-\udfff{STAND_IN}]", real) if found.start() not in inside
    ]
    breaks = [found.start() for found in re.finditer("\n", real)]
    hidden: dict[str, dict[int, list[str]]] = {HIDDEN_KEY: {}, STAND_IN: {}}
    for mark, spans in ((HIDDEN_KEY, sorted(secret + own)), (STAND_IN, unreadable)):
        for start, end in spans:
            hidden[mark].setdefault(bisect_left(breaks, start), []).append(real[start:end])
    return hidden


def _put_back(text: str, mark: str, hidden: list[str]) -> str:
    first, *rest = text.split(mark)
    if rest and len(rest) != len(hidden):
        raise ToolError(
            f"Nothing was written: {mark} stands for {_HIDES[mark]}. "
            "It can stay where it is in a file, but cannot be copied or added. Edit the text around it."
        )
    return first + "".join(piece + after for piece, after in zip(hidden, rest, strict=False))
