"""The few lines of a file that tell a model what its edit did, or why it found no place."""

from sythoria_tui.domain.text import counted, numbered
from sythoria_tui.workspace.editing.diff import changes
from sythoria_tui.workspace.editing.loose_match import bare, without_numbers

_AROUND = 2
_MOST_ROWS = 40
_WIDTH = 300
_ALIKE = 55  # percent
_COMPARED = 2000  # characters


def changed_lines(before: str, after: str) -> str:
    """The lines that changed, as they now are, with those around them."""
    from rapidfuzz.distance import Prefix

    old, new = before.removesuffix("\n").split("\n"), after.removesuffix("\n").split("\n")
    columns: dict[int, int] = {}
    for change in changes(old, new):
        for index in range(max(change.new.start - _AROUND, 0), min(change.new.stop + _AROUND, len(new))):
            columns.setdefault(index, 0)
        if change.old and change.new:
            columns[change.new.start] = Prefix.similarity(old[change.old.start], new[change.new.start])
    return _rows(new, columns)


def nearest_text(text: str, old: str) -> str:
    """The lines that are most like `old`; empty if none are like it."""
    from rapidfuzz import fuzz, process

    lines = text.removesuffix("\n").split("\n")
    keys = [bare(line[:_COMPARED]) for line in lines]
    wanted = [bare(line[:_WIDTH]) for line in without_numbers(old).strip().split("\n")]
    whole = "\n".join(wanted)[:_COMPARED]
    anchors = sorted(range(len(wanted)), key=lambda index: -len(wanted[index]))[:3]
    starts = {
        max(found - index, 0)
        for index in anchors
        for _, _, found in process.extract(wanted[index], keys, scorer=fuzz.ratio, limit=5)
    }
    scores = {start: fuzz.ratio(whole, "\n".join(keys[start : start + len(wanted)])[:_COMPARED]) for start in starts}
    start = max(sorted(scores), key=scores.__getitem__)
    if scores[start] < _ALIKE:  # it may be a piece of a line
        long_enough = {index: key for index, key in enumerate(keys[:50_000]) if len(key) >= len(wanted[anchors[0]])}
        found = process.extractOne(wanted[anchors[0]], long_enough, scorer=fuzz.partial_ratio, score_cutoff=70)
        if not found:
            return ""
        start = max(found[2] - anchors[0], 0)
    return _rows(lines, dict.fromkeys(range(max(start - 1, 0), min(start + len(wanted) + 1, len(lines))), 0))


def _rows(lines: list[str], columns: dict[int, int]) -> str:
    """`columns` has the index of each line to show, and the place in it that matters."""
    rows: list[str] = []
    previous = None
    for index in sorted(columns)[:_MOST_ROWS]:
        if previous is not None and index > previous + 1:
            rows.append("--")
        rows += numbered([_part(lines[index], columns[index])], index + 1)
        previous = index
    if len(columns) > _MOST_ROWS:
        rows.append(f"[… {counted(len(columns) - _MOST_ROWS, 'more line')} cut …]")
    return "\n".join(rows)


def _part(line: str, column: int) -> str:
    start = column - _WIDTH // 3 if column > _WIDTH * 2 // 3 and len(line) > _WIDTH else 0
    before, after = (f"[… {size:,} characters cut …]" * (size > 0) for size in (start, len(line) - start - _WIDTH))
    return before + line[start : start + _WIDTH] + after
