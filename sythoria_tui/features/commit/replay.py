"""Making a file's changes again on another version of it, which lacks the user's uncommitted work."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from sythoria_tui.features.commit.repository import Entry
from sythoria_tui.workspace.editing.diff import changes, lines_of
from sythoria_tui.workspace.git.runner import Git, GitFailed

Span = tuple[Entry | None, Entry | None]  # a file before and after. Between two spans, someone else changed it


class Entangled(Exception):
    """The change builds on lines that the other version does not have."""


def replay(git: Git, spans: Sequence[Span], onto: Entry | None) -> Entry | None:
    for before, after in _joined(after_state(spans, {onto})):
        onto = _carried(git, before, after, onto)
    return onto


def after_state(spans: Sequence[Span], states: Collection[Entry | None]) -> Sequence[Span]:
    """Those since the file was last in one of the states. All, if it never was."""
    starts = [at + side for at, span in enumerate(spans) for side in (0, 1) if span[side] in states]
    return spans[max(starts, default=0) :]


def after_commit(spans: Sequence[Span], committed: Span) -> Sequence[Span]:
    """Those since a commit. `committed` was the last span at that time, and may have gone on since."""
    start, reached = committed
    for at, (before, after) in reversed(list(enumerate(spans))):
        if start in (before, after):
            return [(reached, after), *spans[at + 1 :]]
    return spans


def _joined(spans: Sequence[Span]) -> list[Span]:
    joined: list[Span] = []
    for before, after in spans:
        joined.append((joined.pop()[0] if joined and joined[-1][1] == before else before, after))
    return [(before, after) for before, after in joined if before != after]


def _carried(git: Git, before: Entry | None, after: Entry | None, onto: Entry | None) -> Entry | None:
    if onto in (before, after) or after is None:
        return after
    if before is None or onto is None:
        raise Entangled
    mode = onto.mode if before.mode == after.mode else after.mode
    if after.blob in (before.blob, onto.blob) or before.blob == onto.blob:
        return Entry(mode, onto.blob if after.blob == before.blob else after.blob)
    if not all(entry.mode.startswith("100") for entry in (before, after, onto)):
        raise Entangled
    try:
        texts = [git.run("cat-file", "blob", entry.blob) for entry in (before, after, onto)]
    except GitFailed:  # git has tidied away a version that no commit holds
        raise Entangled from None
    if any(b"\0" in text for text in texts):
        raise Entangled
    merged = carried_lines(*(lines_of(text.decode("latin-1")) for text in texts)).encode("latin-1")
    return Entry(mode, git.run("hash-object", "-w", "--no-filters", "--stdin", data=merged).decode().strip())


def carried_lines(before: list[str], after: list[str], onto: list[str]) -> str:
    """A three-way merge that, unlike git's, also keeps changes to neighbouring lines apart."""
    edits = sorted(
        {
            (change.old.start, change.old.stop, tuple(side[change.new.start : change.new.stop]))
            for side in (after, onto)
            for change in changes(before, side)
        }
    )
    if any(later[0] < earlier[1] or later[:2] == earlier[:2] for earlier, later in pairwise(edits)):
        raise Entangled
    lines, at = list[str](), 0
    for start, stop, new in edits:
        lines += [*before[at:start], *new]
        at = stop
    lines += before[at:]
    return "".join([line if line.endswith("\n") else f"{line}\n" for line in lines[:-1]] + lines[-1:])
