"""Unified diffs, with line numbers, syntax colours and the changed words marked."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise

from msgspec import Struct
from msgspec.structs import replace
from textual.strip import Strip

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import visible_controls
from sythoria_tui.ui.chat.highlight import highlighted, language_of
from sythoria_tui.ui.chat.lines import PIECE, Line, Spans, marked, pieces, split_lines, wrap
from sythoria_tui.ui.chat.palette import Palette

_HUNK = lazy_re(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_NAMES_A_FILE = lazy_re(r'(?:diff --git .* "?b/|(?:\+\+\+|---) (?!/dev/null)"?(?:[ab]/)?)(.*?)"?\t?$')
_FOR_GIT = ("index ", "--- ", "+++ ", "diff --git ", "new file mode", "deleted file mode", "similarity ", "rename to ")
_WORD = lazy_re(r"\w+|\s+|.")
_FILLS = {"+": "added", "-": "removed"}
_STRETCH_LINES = 60
_LONGEST_COMPARED = 400  # characters; comparing words takes quadratic time
_MOST_COLOURED = 2000  # lines, where all are laid out at once


class DiffLine(Struct, frozen=True):
    text: str
    sign: str  # "+", "-" or " " in a hunk; "@" between two; "=" for a file's name; empty for a remark
    number: str = ""
    file: str = ""
    ending: str = "\n"
    counterpart: str | None = None  # the line that it replaces, or that replaces it


class Stretch(Struct, frozen=True):
    """Neighbouring lines of one hunk, which are coloured together when they are first shown."""

    rows: tuple[DiffLine, ...]
    margin: Spans = ()
    coloured: bool = True

    @property
    def text(self) -> str:
        return "".join(row.text + row.ending for row in self.rows)

    def lines(self, width: int) -> Iterator[Line]:
        old, new = self._side("-"), self._side("+")
        for at, row in enumerate(self.rows):
            if row.sign == "@":
                yield Line((), (*self.margin, (f"{'⋮':>{len(row.number)}}", "faint")))
            elif row.sign in ("", "="):
                yield Line(((row.text, "heading" if row.sign else "muted"),), self.margin, self.margin, "", row.ending)
            else:
                fill, spans = _FILLS.get(row.sign, ""), new.get(at) or old.get(at, ())
                for start, end in _changed_words(row) if self.coloured else ():
                    spans = marked(spans, start, end, f"{fill}-word")
                sign = f"{fill} {'success' if row.sign == '+' else 'error'}"
                first = (*self.margin, (f"{row.number} ", f"{fill} muted"), (f"{row.sign} ", sign))
                rest = (*self.margin, (f"{' ' * len(row.number)} ↪ ", f"{fill} muted"))
                yield Line(spans, first, rest, fill, row.ending)

    def _side(self, sign: str) -> dict[int, Spans]:
        """The old or the new text, by place. Each is valid code, which the two mixed would not be."""
        texts = {at: row.text for at, row in enumerate(self.rows) if row.sign in (sign, " ")}
        language = language_of(self.rows[0].file) if self.coloured and texts else ""
        return dict(zip(texts, split_lines(highlighted("\n".join(texts.values()), language)), strict=False))


def _changed_words(row: DiffLine) -> list[tuple[int, int]]:
    """Nothing where the two lines have too little in common for marks to help."""
    if row.counterpart is None:
        return []
    from difflib import SequenceMatcher

    old, new = (row.text, row.counterpart) if row.sign == "-" else (row.counterpart, row.text)
    words = _WORD.findall(old), _WORD.findall(new)
    steps = SequenceMatcher(None, *words, autojunk=False).get_opcodes()
    shared = sum(len("".join(words[0][start:end]).strip()) for kind, start, end, *_ in steps if kind == "equal")
    if shared * 3 < max(len(old.strip()), len(new.strip())):
        return []
    is_new = row.sign == "+"
    edges = list(accumulate(map(len, words[is_new]), initial=0))
    ranges = (step[3:] if is_new else step[1:3] for step in steps if step[0] != "equal")
    return [(edges[start], edges[end]) for start, end in ranges]


def read_diff(diff: str, file: str = "", digits: int = 0) -> list[DiffLine]:
    """Without git's headers. A diff of several files names each."""
    ends = (max(int(old) + int(gone or 1), int(new) + int(come or 1)) for old, gone, new, come in _HUNK.findall(diff))
    digits = digits or len(str(max(ends, default=0))) + 1
    rows: list[DiffLine] = []
    old = new = old_left = new_left = 0
    in_header = False
    for line in visible_controls(diff).removesuffix("\n").split("\n") if diff else ():
        sign, number, text = "", "", line
        if hunk := _HUNK.match(line):
            old, old_left, new, new_left = (int(value or 1) for value in hunk.groups())
            rows += [DiffLine("", "@", " " * digits, file)] * bool(rows and not in_header)
            in_header = False
            continue
        if (old_left > 0 or new_left > 0) and line[:1] in "+- ":  # by count, as a removed "-- x" looks like a header
            sign, text = line[:1] or " ", line[1:]
            number = str(old if sign == "-" else new)
            old, old_left = (old, old_left) if sign == "+" else (old + 1, old_left - 1)
            new, new_left = (new, new_left) if sign == "-" else (new + 1, new_left - 1)
        elif named := _NAMES_A_FILE.match(line):
            if not in_header or line.startswith("diff"):
                rows.append(DiffLine(file := named[1], "=", file=file))
            in_header = True
            continue
        elif line.startswith(_FOR_GIT):
            continue
        elif line[:1] in _FILLS:
            sign, text = line[0], line[1:]
        else:
            text = _in_words(line)
        for piece, ending in pieces(text.expandtabs(4)):
            rows.append(DiffLine(piece, sign, number.rjust(digits), file, ending))
            number = ""
    return _paired(_with_names(rows))


def _in_words(remark: str) -> str:
    if remark.startswith(("Binary files ", "GIT binary patch")):
        return "A binary file, with no text to compare."
    if mode := re.fullmatch(r"(old|new) mode \d*(\d{3})", remark):
        return f"Its mode {'was' if mode[1] == 'old' else 'is now'} {mode[2]}."
    return re.sub("^rename from ", "Renamed from ", remark)


def _with_names(rows: list[DiffLine]) -> list[DiffLine]:
    if sum(row.sign == "=" for row in rows) < 2:
        return [row for row in rows if row.sign != "="]
    return [
        each for at, row in enumerate(rows) for each in ([DiffLine("", ""), row] if at and row.sign == "=" else [row])
    ]


def _paired(rows: list[DiffLine]) -> list[DiffLine]:
    runs = [list(run) for _, run in groupby(rows, lambda row: row.sign)]
    for removed, added in pairwise(runs):
        if (removed[0].sign, added[0].sign) == ("-", "+"):
            for at, (old, new) in enumerate(zip(removed, added, strict=False)):
                if max(len(old.text), len(new.text)) <= _LONGEST_COMPARED:
                    removed[at], added[at] = replace(old, counterpart=new.text), replace(new, counterpart=old.text)
    return [row for run in runs for row in run]


def diff_parts(rows: Sequence[DiffLine], margin: Spans = ()) -> Iterator[Stretch]:
    start = size = 0
    for at, row in enumerate(rows):
        if at > start and (row.sign in ("@", "=") or at - start >= _STRETCH_LINES or size > 2 * PIECE):
            yield Stretch(tuple(rows[start:at]), margin)
            start, size = at, 0
        size += len(row.text)
    if rows:
        yield Stretch(tuple(rows[start:]), margin)


def diff_lines(diff: str, width: int, dark: bool, file: str = "") -> list[Strip]:
    """Every changed character, wrapped to the width. Unchanged lines have no background of their own."""
    palette = Palette(dark)
    strips: list[Strip] = []
    for part in diff_parts(read_diff(diff, file)):
        lines = replace(part, coloured=len(strips) < _MOST_COLOURED).lines(width)
        strips += (Strip(palette.segments(row, width), width) for line in lines for row in wrap(line, width))
    return strips
