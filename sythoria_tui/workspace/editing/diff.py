"""Differences between two texts, by line."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import counted, encodable

_CONTEXT = 3
_MOST_PAIRS = 400_000_000  # aligning takes a bit for each pair of lines; beyond this the middle is one change
_LONGEST_UNCHANGED = 500
_MOST_REMOVED = 2000
_LINE = lazy_re(r"[^\n]*\n|[^\n]+")


class Change(NamedTuple):
    old: range
    new: range


def lines_of(text: str) -> list[str]:
    """The lines with their endings. Unlike str.splitlines, only LF ends one."""
    return _LINE.findall(text)


def changes(old: list[str], new: list[str]) -> list[Change]:
    from rapidfuzz.distance import Indel

    head, tail = _shared_ends(old, new)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    blocks = [(len(old), len(new), 0)]
    if len(old) * len(new) <= _MOST_PAIRS:
        blocks = [(block.a, block.b, block.size) for block in Indel.editops(old, new).as_matching_blocks()]
    found = []
    old_at = new_at = 0
    for old_start, new_start, size in blocks:
        if old_start > old_at or new_start > new_at:
            found.append(Change(range(head + old_at, head + old_start), range(head + new_at, head + new_start)))
        old_at, new_at = old_start + size, new_start + size
    return found


def unified_diff(name: str, before: str | None, after: str) -> str:
    """A diff to read. Every added character is in it; very long stretches of the rest are shortened."""
    old, new = lines_of(before or ""), lines_of(after)
    rows = ["--- /dev/null\n" if before is None else f"--- a/{name}\n", f"+++ b/{name}\n"]
    for hunk in hunks(changes(old, new)):
        header, at, end = bounds(hunk, len(old))
        rows.append(header)
        for change in hunk:
            rows += (row(" ", _start_of(line)) for line in old[at : change.old.start])
            rows += _changed_rows(old[change.old.start : change.old.stop], new[change.new.start : change.new.stop])
            at = change.old.stop
        rows += (row(" ", _start_of(line)) for line in old[at:end])
    return encodable("".join(rows))


def bounds(hunk: list[Change], old_lines: int) -> tuple[str, int, int]:
    """Its @@ line, and where it starts and ends in the old text, with the lines around it."""
    lead, trail = min(_CONTEXT, hunk[0].old.start), min(_CONTEXT, old_lines - hunk[-1].old.stop)
    at, end = hunk[0].old.start - lead, hunk[-1].old.stop + trail
    return f"@@ -{_span(at, end)} +{_span(hunk[0].new.start - lead, hunk[-1].new.stop + trail)} @@\n", at, end


def _shared_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    from rapidfuzz.distance import Postfix, Prefix

    head = Prefix.similarity(old, new)
    return head, Postfix.similarity(old[head:], new[head:])


def hunks(found: list[Change]) -> list[list[Change]]:
    groups: list[list[Change]] = []
    for change in found:
        if not groups or change.old.start - groups[-1][-1].old.stop > 2 * _CONTEXT:
            groups.append([])
        groups[-1].append(change)
    return groups


def _span(start: int, stop: int) -> str:
    return str(stop) if stop - start == 1 else f"{start + (stop > start)},{stop - start}"


def _changed_rows(removed: list[str], added: list[str]) -> Iterator[str]:
    if len(removed) == len(added) == 1:  # an edit inside a minified file
        head, tail = _shared_ends(removed[0], added[0])
        removed, added = [_middle(removed[0], head, tail)], [_middle(added[0], head, tail)]
    yield from (row("-", _start_of(line, 4 * _LONGEST_UNCHANGED)) for line in removed[:_MOST_REMOVED])
    if len(removed) > _MOST_REMOVED:
        yield f"-… and {counted(len(removed) - _MOST_REMOVED, 'more line')}\n"
    yield from (row("+", line) for line in added)


def _middle(line: str, head: int, tail: int) -> str:
    if tail > _LONGEST_UNCHANGED:
        line = _start_of(line, len(line) - tail + _LONGEST_UNCHANGED // 4)
    return "…" + line[head - _LONGEST_UNCHANGED // 4 :] if head > _LONGEST_UNCHANGED else line


def _start_of(line: str, width: int = _LONGEST_UNCHANGED) -> str:
    return line if len(line) <= width else line[:width] + "…\n"


def row(sign: str, line: str) -> str:
    return sign + line if line.endswith("\n") else f"{sign}{line}\n\\ No newline at end of file\n"
