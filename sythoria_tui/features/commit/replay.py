"""Making a file's changes again on another version of it, which lacks the user's uncommitted work."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from sythoria_tui.features.commit.repository import Entry
from sythoria_tui.workspace.editing.diff import changes, lines_of
from sythoria_tui.workspace.git.runner import Git, GitFailed

Span = tuple[Entry | None, Entry | None]  # a file before and after. Between two spans, someone else changed it
_Edit = tuple[int, int, tuple[str, ...]]  # from which line to which, and the lines that take their place


class Reached(NamedTuple):
    """How far a file's changes had come at a commit."""

    place: int  # of the last span
    start: Entry | None
    state: Entry | None


class Entangled(Exception):
    """The change builds on lines that the other version does not have."""


def replay(git: Git, spans: Sequence[Span], onto: Entry | None) -> Entry | None:
    """One by one, so that a change which `onto` has already can still be taken back by a later one.

    What the user put back between two spans is left out. So a last span that changes nothing says how the file is now.
    """

    def through(spans: Sequence[Span]) -> Entry | None:
        result, left = onto, spans[0][0] if spans else None
        for before, after in spans:
            if before != left:
                result = _less_put_back(git, result, onto, before)
            result, left = _carried(git, result, (before, after)), after
        return result

    spans = after_state(spans, {onto})
    try:
        return through(spans)
    except Entangled:  # perhaps only in a change that did not last
        return through(_joined(spans))


def after_state(spans: Sequence[Span], states: Collection[Entry | None]) -> Sequence[Span]:
    """Those since the file was last in one of the states. All, if it never was."""
    starts = [at + side for at, span in enumerate(spans) for side in (0, 1) if span[side] in states]
    return spans[max(starts, default=0) :]


def after_commit(spans: Sequence[Span], reached: Reached) -> Sequence[Span]:
    """Those since a commit. The span that was the last then may have gone on since, or have been undone."""
    places = [at for at, span in enumerate(spans) if reached.start in span]
    if not places:
        return spans
    at = reached.place if reached.place in places and spans[reached.place][0] == reached.start else places[-1]
    return [(reached.state, spans[at][1]), *spans[at + 1 :]]


def _joined(spans: Sequence[Span]) -> list[Span]:
    joined: list[Span] = []
    for before, after in spans:
        joined.append((joined.pop()[0] if joined and joined[-1][1] == before else before, after))
    return joined


def _carried(git: Git, onto: Entry | None, span: Span) -> Entry | None:
    before, after = span
    if before == after:
        return onto
    if onto in span or after is None:
        return after
    if before is None or onto is None:
        raise Entangled
    mode = onto.mode if before.mode == after.mode else after.mode
    if after.blob in (before.blob, onto.blob) or before.blob == onto.blob:
        return Entry(mode, onto.blob if after.blob == before.blob else after.blob)
    return Entry(mode, _stored(git, carried_lines(*(_lines(git, entry) for entry in (before, after, onto)))))


def _less_put_back(git: Git, changed: Entry | None, original: Entry | None, now: Entry | None) -> Entry | None:
    if not (changed and original and now) or changed.blob in (original.blob, now.blob):
        return changed
    try:
        lines, was, is_now = (_lines(git, entry) for entry in (changed, original, now))
    except Entangled:
        return changed
    return Entry(changed.mode, _stored(git, _edited(lines, _edits(lines, was) & _edits(lines, is_now))))


def carried_lines(before: list[str], after: list[str], onto: list[str]) -> str:
    """A three-way merge that, unlike git's, also keeps changes to neighbouring lines apart."""
    edits = _edits(before, after) | _edits(before, onto)
    if any(later[0] < earlier[1] or later[:2] == earlier[:2] for earlier, later in pairwise(sorted(edits))):
        raise Entangled
    return _edited(before, edits)


def _edits(old: list[str], new: list[str]) -> set[_Edit]:
    return {(each.old.start, each.old.stop, tuple(new[each.new.start : each.new.stop])) for each in changes(old, new)}


def _edited(old: list[str], edits: set[_Edit]) -> str:
    lines, at = list[str](), 0
    for start, stop, new in sorted(edits):
        lines += [*old[at:start], *new]
        at = stop
    lines += old[at:]
    return "".join([line if line.endswith("\n") else f"{line}\n" for line in lines[:-1]] + lines[-1:])


def _lines(git: Git, entry: Entry) -> list[str]:
    try:
        if entry.mode.startswith("100") and b"\0" not in (data := git.run("cat-file", "blob", entry.blob)):
            return lines_of(data.decode("latin-1"))
    except GitFailed:  # git has tidied away a version that no commit holds
        pass
    raise Entangled


def _stored(git: Git, text: str) -> str:
    return git.run("hash-object", "-w", "--no-filters", "--stdin", data=text.encode("latin-1")).decode().strip()
