"""Which line endings new text gets."""

import os
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path, PurePath

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.workspace.editing.diff import Change, changes, lines_of
from sythoria_tui.workspace.files.text import is_binary
from sythoria_tui.workspace.files.walk import walk
from sythoria_tui.workspace.files.whole import open_regular
from sythoria_tui.workspace.git.runner import Git

_ENDING = lazy_re(r"\r?\n")
_MOST_LISTED = 500
_MOST_SAMPLED = 15
_SAMPLE = 4096
_CRLF_ANYWHERE = {".bat", ".cmd", ".sln", ".csv", ".eml", ".ics"}  # so they say nothing of other files
_SCRIPTS = {".sh", ".bash", ".zsh"}


def usual_ending(text: str) -> str:
    """The most common one; empty if the text has none."""
    if "\n" not in text:
        return "\r" * ("\r" in text)
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def ending_for_new(path: Path, content: str, root: Path) -> str:
    """What .gitattributes asks for, else what the files nearby have, those of its kind first."""
    if "\n" not in content or content.startswith("#!") or path.suffix in _SCRIPTS:  # a shell takes CR for text
        return "\n"
    with suppress(SythoriaError):
        *_, wanted = Git(root).fields("check-attr", "-z", "eol", "--", str(path))
        if wanted in ("lf", "crlf"):
            return "\r\n" if wanted == "crlf" else "\n"
    with suppress(SythoriaError):
        folder = next(filter(os.path.isdir, path.parents))
        places = dict.fromkeys(("/".join(folder.relative_to(root).parts), ""))
        names = list(dict.fromkeys(chain.from_iterable(islice(walk(root, place), _MOST_LISTED) for place in places)))
        alike = (name for name in names if PurePath(name).suffix == path.suffix)
        others = (name for name in names if PurePath(name).suffix.lower() not in _CRLF_ANYWHERE)
        for sample in (alike, others):
            if votes := Counter(islice(filter(None, (_ending_in(root / name) for name in sample)), _MOST_SAMPLED)):
                return "\r\n" if 2 * votes["\r\n"] > votes.total() else "\n"
    return "\n"


def _ending_in(path: Path) -> str:
    with suppress(OSError), open_regular(path) as file:
        start = file.read(_SAMPLE)
        return "" if is_binary(start) else usual_ending(start.replace(b"\0", b"").decode("latin-1"))
    return ""


def replaced(text: str, starts: list[int], old: str, new: str, usual: str) -> str:
    """`old`, `new` and `starts` are as in the text with LF endings."""
    dropped = [found.start() - index for index, found in enumerate(re.finditer("\r\n", text))]
    new_lines = lines_of(new)
    changed = changes(lines_of(old), new_lines)
    pieces: list[str] = []
    at = 0
    next_ending = _ENDING.search(text)
    for start in starts:
        begin, end = (place + bisect_left(dropped, place) for place in (start, start + len(old)))
        if next_ending and next_ending.start() < begin:
            next_ending = _ENDING.search(text, begin)
        if usual == "\r":
            replacement = new.replace("\n", "\r")
        else:
            ending = next_ending[0] if next_ending else usual
            replacement = "".join(merged(lines_of(text[begin:end]), new_lines, changed, ending))
        pieces += (text[at:begin], replacement)
        at = end
    return "".join([*pieces, text[at:]])


def merged(saved: list[str], new: list[str], changed: list[Change], ending: str) -> Iterator[str]:
    """Unchanged lines keep their endings, and a changed line takes that of the line in whose place it stands."""
    at = 0
    for change in changed:
        yield from saved[at : change.old.start]
        for place, number in enumerate(change.new, change.old.start):
            if place in change.old and saved[place].endswith("\n"):
                ending = "\r\n" if saved[place].endswith("\r\n") else "\n"
            yield new[number] if new[number].endswith("\r\n") else new[number].replace("\n", ending)
        at = change.old.stop
    yield from saved[at:]
