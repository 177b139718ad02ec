"""Where an `old` that is nearly right belongs, and what the edit then means in the file's own spelling."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.workspace.editing.diff import changes
from sythoria_tui.workspace.editing.indentation import Doubt, Reindenter, indent_of

_TYPOGRAPHIC = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u00a0\u202f", "''\"\"--  ")
_NUMBER = lazy_re(r" *(\d{1,9})(\t|→|: ?| ?\| ?| |$)")
_ESCAPE = lazy_re(r'\\([nt"])')
_LONGEST_LINE = 2000


class Fit(NamedTuple):
    start: int
    old: str  # as the file has it
    new: str


class _Attempt(NamedTuple):
    old: str
    new: str
    starts_line: bool = False
    line: int = 0  # where it must start, if it says so in a way that could also be text


def bare(line: str) -> str:
    """The line without what models get wrong: white space, and the kind of quotes."""
    return " ".join(line.translate(_TYPOGRAPHIC).replace("'", '"').split())


def loose_fit(text: str, old: str, new: str) -> Fit | None:
    """None unless exactly one place fits, and it is clear how to indent `new` there."""
    lines = text.split("\n")
    filled = [index for index, line in enumerate(lines) if line.strip()]
    skeleton = "\n".join(bare(lines[index]) for index in filled)
    for attempt in _attempts(old, new):
        wanted = "\n".join(filter(None, map(bare, attempt.old.split("\n"))))
        places = list(islice(_places(skeleton, wanted, attempt), 2))
        if not places:
            continue
        at, end = places[0], places[0] + len(wanted)
        first, last = filled[skeleton.count("\n", 0, at)], filled[skeleton.count("\n", 0, end)]
        if len(places) > 1 or attempt.line not in (0, first + 1):
            return None
        lead = lines[first][: _offset(lines[first], skeleton, at)]
        trail = lines[last][len(lines[last][: _offset(lines[last], skeleton, end)].rstrip()) :]
        try:
            written = _rewritten(lines[first : last + 1], attempt, lead, trail)
        except Doubt:
            return None
        start, real = sum(map(len, lines[:first])) + first, "\n".join(lines[first : last + 1])
        removes_lines = not written and last + 1 < len(lines)
        return Fit(start, real + "\n" * removes_lines, "\n".join(written))
    return None


def without_numbers(text: str) -> str:
    """The text without its line numbers, if it is copied from a read."""
    attempt = _unnumbered(text, "")
    return attempt.old if attempt else text


def _attempts(old: str, new: str) -> Iterator[_Attempt]:
    yield _Attempt(old, new)
    if "\n" not in old and _ESCAPE.search(old):  # escaped once too often
        old, new = (_ESCAPE.sub(lambda found: {"n": "\n", "t": "\t"}.get(found[1], '"'), each) for each in (old, new))
        yield _Attempt(old, new)
    if attempt := _unnumbered(old, new):
        yield attempt


def _unnumbered(old: str, new: str) -> _Attempt | None:
    rows = [line for line in old.split("\n") if line.strip()]
    starts_line = bool(rows and _NUMBER.match(rows[0]))
    found = [number for row in rows if (number := _NUMBER.match(row))]
    if not found or len(found) < len(rows) - (not starts_line):
        return None
    separators = {number[2].strip(" ") for number in found}

    def stripped(line: str) -> str:
        number = _NUMBER.match(line)
        return line[number.end() :] if number and number[2].strip(" ") in separators else line

    old, new = ("\n".join(map(stripped, text.split("\n"))) for text in (old, new))
    return _Attempt(old, new, starts_line, 0 if "\t" in separators else int(found[0][1]) - (not starts_line))


def _places(skeleton: str, wanted: str, attempt: _Attempt) -> Iterator[int]:
    """White space at an end of `old` must be there too, in some form."""
    lead, trail = indent_of(attempt.old.replace("\n", "\t")), attempt.old[len(attempt.old.rstrip()) :]
    before = "\n" if attempt.starts_line or len(lead) > 1 or "\t" in lead else "\n " if lead else ""
    after = "\n" if "\n" in trail else "\n " if trail else ""
    at = -1
    while wanted and (at := skeleton.find(wanted, at + 1)) >= 0:
        previous, following = skeleton[max(at - 1, 0) : at], skeleton[at + len(wanted) : at + len(wanted) + 1]
        if (not before or previous in before) and (not after or following in after):
            yield at


def _offset(line: str, skeleton: str, at: int) -> int:
    """The place in a real line for one in its bare form."""
    passed = len(skeleton[skeleton.rfind("\n", 0, at) + 1 : at].replace(" ", ""))
    found = next(islice(re.finditer(r"\S", line), passed, None), None)
    return found.start() if found else len(line)


def _rewritten(real: list[str], attempt: _Attempt, lead: str, trail: str) -> list[str]:
    """The lines that take the place of the real ones. What the edit leaves alone stays as the file has it."""
    old, new = attempt.old.split("\n"), attempt.new.split("\n")
    for end in (0, -1):
        while not old[end].strip():
            del old[end]
            if new and not new[end].strip():
                del new[end]
    if lead.strip() or trail.strip():
        new = new or [""]
        for lines in (old, new):
            lines[0] = lead + lines[0].lstrip() if lead.strip() else lines[0]
            lines[-1] = lines[-1].rstrip() + trail if trail.strip() else lines[-1]
    elif new == [""]:
        return []
    saved = _aligned(old, real)
    indenter = Reindenter([(ours, theirs[-1]) for ours, theirs in zip(old, saved, strict=True) if ours.strip()], new)
    written: list[str] = []
    at = 0
    for change in changes(old, new):
        written += (line for lines in saved[at : change.old.start] for line in lines)
        for place, index in enumerate(change.new, change.old.start):
            if len(change.old) == len(change.new) and old[place].strip():
                *blank, theirs = saved[place]
                line = indenter.replacing(new[index], old[place], theirs)
                written += [*blank, _with_typography(line, old[place], theirs)]
            else:
                written.append(indenter.added(new[index], is_first=index == 0))
        at = change.old.stop
    return written + [line for lines in saved[at:] for line in lines]


def _aligned(old: list[str], real: list[str]) -> list[list[str]]:
    """For each line of `old`, the real one, after any blank ones that `old` lacks."""
    aligned = []
    at = 0
    for line in old:
        start = at
        while line.strip() and not real[at].strip():
            at += 1
        at += bool(line.strip()) or not real[at].strip()
        aligned.append(real[start:at])
    return aligned


def _with_typography(line: str, old: str, real: str) -> str:
    """The changed line, with the file's curly quotes and dashes where it has not changed."""
    from rapidfuzz.distance import Indel

    old, real, text = old.strip(), real.strip(), line.lstrip()
    if len(old) > _LONGEST_LINE or old == real or old.translate(_TYPOGRAPHIC) != real.translate(_TYPOGRAPHIC):
        return line
    return indent_of(line) + "".join(
        real[step.src_start : step.src_end] if step.tag == "equal" else text[step.dest_start : step.dest_end]
        for step in Indel.opcodes(old, text)
    )
