"""A changed file as hunks, and the file without one of them."""

import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from sythoria_tui.domain.text import encodable
from sythoria_tui.features.checkpoints.comparing import Content, Lines, Pair, lines_of
from sythoria_tui.workspace.editing import diff
from sythoria_tui.workspace.files.whole import digest

_LONGEST_LINE = 2000
_ID_LENGTH = 12


class Compared:
    """`hunks` has each one's changes by its id. A change that has no lines is one hunk without any."""

    def __init__(self, pair: Pair, legacy: str) -> None:
        self.pair, self.lines = pair, lines_of(pair, legacy)
        self.hunks: dict[str, list[diff.Change]] = {}
        alike = Counter[str]()
        for changes in diff.hunks(self.lines.changes) if self.lines else ():
            alike[stem := self._id(*self._essence(changes))] += 1
            self.hunks[stem if alike[stem] == 1 else f"{stem}-{alike[stem]}"] = changes
        if not self.hunks:
            sides = (f"{each.mode} {each.unread or digest(each.data)}" for each in (pair.before, pair.after) if each)
            self.hunks[self._id(pair.old_path, *sides)] = []

    @property
    def status(self) -> Literal["added", "modified", "deleted", "renamed"]:
        pair = self.pair
        return "renamed" if pair.old_path else "added" if not pair.before else "modified" if pair.after else "deleted"

    @property
    def note(self) -> str:
        before, after = self.pair.before, self.pair.after
        notes = [self.pair.note]
        if not self.lines and not self.pair.note:
            is_unread = any(each and each.unread for each in (before, after))
            notes.append("It is too large to compare." if is_unread else "It is binary, or its encoding changed.")
        if before and after and before.mode != after.mode:
            notes.append(f"Its mode changed from {stat.filemode(before.mode)} to {stat.filemode(after.mode)}.")
        elif (either := after or before) and stat.S_ISLNK(either.mode):
            notes.append("It is a symbolic link.")
        return " ".join(filter(None, notes))

    def text(self, hunk: str) -> str:
        """Unified, from its @@ line on."""
        changes = self.hunks[hunk]
        return encodable("".join(_rows(self.lines, changes))) if self.lines and changes else ""

    def is_sure(self, hunk: str, seen: Sequence[str]) -> bool:
        """Hunks that are just alike are told apart by their order, which must still be what the user saw."""
        alike = ([each for each in ids if each.startswith(hunk[:_ID_LENGTH])] for ids in (self.hunks, seen))
        return hunk in self.hunks and (not seen or next(alike) == next(alike))

    def without(self, hunk: str) -> Content | None:
        """None where nothing less than the whole change can be taken back."""
        before, after, changes = self.pair.before, self.pair.after, self.hunks[hunk]
        if not (self.lines and changes and before and after and stat.S_ISREG(before.mode) and stat.S_ISREG(after.mode)):
            return None
        old, new = self.lines.old, self.lines.new
        kept = (
            new[: changes[0].new.start] + old[changes[0].old.start : changes[-1].old.stop] + new[changes[-1].new.stop :]
        )
        return Content("".join(kept).encode(self.lines.codec), after.mode)

    def _essence(self, changes: list[diff.Change]) -> list[str]:
        """All but its line numbers, so that it stays the same when other hunks come and go."""
        assert self.lines
        old, new = self.lines.old, self.lines.new
        above = old[max(changes[0].old.start - 1, 0) : changes[0].old.start]
        sides = ((old[each.old.start : each.old.stop], new[each.new.start : each.new.stop]) for each in changes)
        return [*above, *("".join(lines) for both in sides for lines in both)]

    def _id(self, *parts: str) -> str:
        return digest("\0".join((self.pair.path, *parts)).encode(errors="surrogatepass"))[:_ID_LENGTH]


def _rows(lines: Lines, changes: list[diff.Change]) -> Iterator[str]:
    def rows(sign: str, some: list[str], codec: str) -> Iterator[str]:
        for line in some:
            text = line if line.isascii() else line.encode(lines.codec).decode(codec, "replace").lstrip("\ufeff")
            yield diff.row(sign, text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}…\n")

    header, at, end = diff.bounds(changes, len(lines.old))
    was, now = lines.read_as
    yield header
    for change in changes:
        yield from rows(" ", lines.old[at : change.old.start], was)
        yield from rows("-", lines.old[change.old.start : change.old.stop], was)
        yield from rows("+", lines.new[change.new.start : change.new.stop], now)
        at = change.old.stop
    yield from rows(" ", lines.old[at:end], was)
