"""Choosing the lines of a test run or a build that say what failed, and why."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from sythoria_tui.context.shorten import at_a_word
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import one_line, printable

_Kind = Literal["fine", "tally", "verdict", "heading", "reason", "detail", "logged", "hint"]

# A line is of the first kind that matches. A verdict names one failure, and a detail counts only under one.
_KINDS: dict[_Kind, re.Pattern[str]] = {
    "fine": lazy_re(
        r"""^(?!FAILED\ |E\ ).*?(?<!\S)(?:PASSED|SKIPPED|XFAIL|XPASS)(?!\S)  # pytest
        | \s\.\.\.\ (?:ok|ignored|skipped|expected\ failure)\b  # unittest, cargo
        | ^\s*(?:ok\s|PASS\b|---\ (?:PASS|SKIP)|===\ [A-Z]+\s|[✓✔√○]\s|\#\ Subtest)  # go, jest, TAP
        | ^\s*(?:●\ Console|console\.\w+)$
        | ^(?:\S+:\d+:\ )?warning: | ^-+\ Captured\ | ^=+\ (?:PASSES|warnings\ summary)\ """,
        re.X,
    ),
    "tally": lazy_re(
        r"""^(?:=+\ |Tests:\s+|\s*)(?:\d+\ \w+,\ )*[1-9]\d*\ (?:failed|failing|errors?)\b
        | ^FAILED\ \( | ^test\ result:\ FAILED | ^FAIL\t | ^[#ℹ]\ fail\ [1-9] | ^Found\ \d+\ errors?\b
        | ^error:\ (?:could\ not\ compile|test\ failed|aborting) | ^make(?:\[\d+\])?:\ \*\*\*""",
        re.X,
    ),
    "verdict": lazy_re(
        r"""(?:^|[\s\[])(?:FAILED(?:[\s:\]]|$)|FAIL(?:[\s:\]]|(?<=\sFAIL)$))
        | ^ERROR\ \S+(?:::|\.py(?:\ -\ |$)) | ::\S.*\ ERROR(?:\s+\[[\s\d]+%\])?$  # pytest
        | ^ERROR:\ \w+\ \( | \ \.\.\.\ ERROR$  # unittest
        | ^\s*(?:[●✕✗✖×]\s(?!failing\ tests:)|not\ ok\s)  # jest, node, TAP
        | ^(?:error|fatal(?:\ error)?|panic)(?:\[\w+\])?:  # rustc, git, go
        | [\d)]:?\ (?:-\ )?(?:fatal\ )?error(?:\ \w+)?:  # gcc, clang, javac, mypy, tsc
        | ^[\w./-]+\.go:\d+:\d+:\s
        | undefined\ reference\ to | ^Segmentation\ fault""",
        re.X,
    ),
    "heading": lazy_re(r"^_+ .+ _+$|^---- .+ ----$|^Traceback \("),
    "reason": lazy_re(
        r"""^E\ {3}\s*\S  # pytest
        | ^\s*(?:Caused\ by:\ )?[\w.]{0,200}(?:Error|Exception)(?:\ \[\w+\])?(?::\s|$)
        | \ panicked\ at\s""",
        re.X,
    ),
    "detail": lazy_re(
        r"""^\s*(?:Expected|Received)\b[\w\ ]{0,20}: | ^\s+[-+]\ {3}\s*\S  # jest
        | ^\s+(?:error|expected|actual):\ [^|]  # TAP
        | ^assertion\  | ^\s*(?:left|right|symbol):\s | ^\s*-->\s | \^\ expected\s  # cargo, javac
        | ^\s+\w+\.go:\d+:\s | ^\S+\.py:\d+:\ \w+$ | ^\s*>\s  # go, pytest""",
        re.X,
    ),
    "logged": lazy_re(r"(?:^|[\s\[])(?:ERROR|FATAL|CRITICAL)(?:[\s:\]]|$)|\b[1-9]\d* (?:failed|errors?)\b"),
    "hint": lazy_re(r"\b(?:error|exception|fail(?:ed|ure)|fatal|cannot|denied|not found|timed out)\b", re.I),
}
# Runners name a failure as it happens and again at the end. Without these parts the two lines are the same.
_AROUND_A_NAME = lazy_re(
    r"^\s*(?:[●✕✗✖×]|FAIL(?:ED)?:?|ERROR:?) |(?: \.\.\.)? (?:FAIL(?:ED)?|ERROR)(?:\s+\[[\s\d]+%\])?$| \([\d.]+ ?m?s\)$"
)
_AROUND_A_TEST = lazy_re(r"^(?:test|--- FAIL:|not ok \d+ -) | \([\w.]+\)$")
_WHOLE_FILE = lazy_re(r"\s*FAIL\s+\S+(?: \(.*\))?$")  # jest's line above a file's failures
_PYTEST_REASON = lazy_re(r"^((?:FAILED|ERROR) [^\s\[]+(?:\[.*?\])?) - .*")
_GO_FAILED = lazy_re(r"^\s*--- FAIL: (\S+)", re.M)
_GO_RUNS = lazy_re(r"=== (?:RUN|CONT|NAME) +(\S+)")
_LIBRARY = r"(?:(?:site|dist)-packages[/\\]|[/\\][lL]ib(?:64)?[/\\]python3|<frozen )"
_LIBRARY_FRAME = lazy_re(
    r"\s+at (?:.*(?:node:|node_modules|/rustc/)|(?:java|jdk|org\.(?:junit|opentest4j|gradle|apache\.maven))\.)"
    r"|\s+(?:\S+ \()?node:\S+:\d+:\d+\)?$"
)
_PYTHON_FRAME = lazy_re(rf'  File "[^"]*{_LIBRARY}|\S*{_LIBRARY}.*:\d+: in ')  # its code follows, indented
_PYTEST_PLACE = lazy_re(r"\S[^:]*:\d+: ?\w*")  # it closes the listing of one function
_PYTEST_RULE = lazy_re(r"_[_ ]{9}|_+ .+ _+$")
_MOST_NAMED = 20
_NUMBERS = lazy_re(r"\d+")
_LONGEST_LINE = 240
_SEARCHED = 1000  # characters of a line
_OUT_OF_REACH = 6000  # a score, or a number of lines, that no digest has room for
_LINES_BEFORE, _LINES_AFTER = 3, 12
_LAST_LINES = 3


class _Line(NamedTuple):
    place: int
    kind: _Kind
    under: int | None  # the place of the verdict or heading that it belongs to


class Failures(Struct, frozen=True):
    lines: list[str]
    ranked: list[int]  # places in `lines`, the most telling first
    verdicts: frozenset[int]  # one for each failure

    @property
    def size_to_name_all(self) -> int:
        last = max((rank for rank, place in enumerate(self.ranked) if place in self.verdicts), default=-1)
        return sum(len(self._line(place)) + 1 for place in self.ranked[: last + 1])

    def render(self, size: int, advice: str) -> str:
        """Whole lines of about `size` characters, in their own order."""
        chosen: dict[int, str] = {}
        for place in self.ranked:
            line = self._line(place)
            if len(line) >= size:
                if place in self.verdicts and self.verdicts.isdisjoint(chosen) and size > _LONGEST_LINE // 4:
                    chosen[place] = at_a_word(line, size - 1)
                break
            chosen[place] = line
            size -= len(line) + 1
        unseen = len(self.verdicts - chosen.keys())
        about = f", {unseen:,} on failures" if unseen else ""
        marker = f"[… {len(self.lines) - len(chosen):,} lines cut{about}{advice} …]"
        shown, last = [], -1
        for place in [*sorted(chosen), len(self.lines)]:
            if any(self.lines[skipped].strip() for skipped in range(last + 1, place)):
                shown.append(marker)
                marker = "[…]"
            shown.append(chosen.get(place, ""))
            last = place
        return "\n".join(shown[:-1] if marker == "[…]" else [*shown[:-1], f"[… long lines cut{advice} …]"])

    def _line(self, place: int) -> str:
        return at_a_word(self.lines[place], _LONGEST_LINE)


def find_failures(text: str, failed: bool) -> Failures | None:
    """Lines that only hint at trouble count where the command is known to have failed."""
    text = printable(text) if "\x1b" in text or "\r" in text else text
    lines = text.rstrip("\n").split("\n")
    found = [line for line in _classified(lines, set(_GO_FAILED.findall(text))) if failed or line.kind != "hint"]
    if all(line.kind in ("fine", "heading") for line in found):
        return None
    verdicts = _one_for_each_failure(lines, found)
    scores: dict[int, float] = {}
    listings = _library_listings(lines)
    for place, score in _scored(lines, found, verdicts):
        if 0 <= place < len(lines) and lines[place].strip() and place not in listings:
            scores[place] = min(score, scores.get(place, score))
    return Failures(lines, sorted(scores, key=scores.__getitem__), frozenset(verdicts))


def without_library_code(text: str) -> str:
    """Tracebacks list it at length, and it is not what must be mended."""
    listings = _library_listings(lines := text.split("\n"))
    return "\n".join(
        "[… library code …]" if place in listings else line
        for place, line in enumerate(lines)
        if not (place in listings and place - 1 in listings)
    )


def failing_tests(text: str) -> list[str]:
    """The first failures, each on one line with its reason."""
    lines = [line[:_SEARCHED].rstrip() for line in printable(text).split("\n")]
    found = list(_classified(lines, set(_GO_FAILED.findall(text))))
    said: dict[int | None, list[str]] = {}
    above = None
    for place, kind, under in found:
        line = re.sub(r"^E +|^\s+", "", lines[place])
        above = above if under is not None and lines[under].startswith("Traceback (") else under
        if kind in ("reason", "detail") and not re.match(r">|-->|\S+\.py:\d+: \w+$|thread .* panicked at ", line):
            told = said.setdefault(above, [])
            if told and kind == "detail":  # such as what was expected, and what came
                told[-1] += f" · {line}"
            else:
                told.append(line)
    named = []
    verdicts = [place for place in _one_for_each_failure(lines, found) if not _WHOLE_FILE.match(lines[place])]
    for place in verdicts[:_MOST_NAMED]:
        whole = lines[place].strip()
        name = _AROUND_A_TEST.sub("", _AROUND_A_NAME.sub("", _PYTEST_REASON.sub(r"\1", whole)))
        short = re.escape(name.partition("::")[2].replace("::", ".") if ".py::" in name else name)
        own = (
            told for under, told in said.items() if under is not None and re.search(rf"\s{short}(?:\s|$)", lines[under])
        )
        reason = next(own, [whole.partition(" - ")[2] * bool(_PYTEST_REASON.match(whole))])[0]
        named.append(one_line(f"{name}: {reason}" if reason and name != whole else name, _LONGEST_LINE))
    return named or [one_line(told[-1], _LONGEST_LINE) for told in said.values()][-1:]


def _library_listings(lines: list[str]) -> set[int]:
    places: set[int] = set()
    start, in_frame = None, False
    for place, whole in enumerate(lines):
        line = whole[:_SEARCHED]
        in_frame = bool(_PYTHON_FRAME.match(line)) or (in_frame and line.startswith("    "))
        if in_frame or _LIBRARY_FRAME.match(line):
            places.add(place)
        elif _PYTEST_RULE.match(line):
            start = place + (not line.startswith("_ _"))
        elif start is not None and _PYTEST_PLACE.fullmatch(line):
            if re.search(_LIBRARY, line):
                end = place + line.endswith(" ")  # the place of the error itself stays
                places.update(each for each in range(start, end) if not lines[each].startswith("E "))
            start = None
    return places


def _classified(lines: list[str], failed_go_tests: set[str]) -> Iterator[_Line]:
    under, follows_panic = None, False
    for place, whole in enumerate(lines):
        line = whole[:_SEARCHED]
        kind = next((kind for kind, pattern in _KINDS.items() if pattern.search(line)), None)
        if kind in ("verdict", "heading") or ((go := _GO_RUNS.match(line)) and go[1] in failed_go_tests):
            under = place
        elif kind in ("fine", "tally"):
            under = None
        elif follows_panic:  # Rust's message has a line of its own
            kind = "reason"
        follows_panic = " panicked at " in line
        if kind and (kind != "detail" or under is not None):
            yield _Line(place, kind, under)


def _one_for_each_failure(lines: list[str], found: list[_Line]) -> list[int]:
    """The last line that names it, as that one comes with the reason."""
    names = {
        _AROUND_A_NAME.sub("", _PYTEST_REASON.sub(r"\1", lines[place][:_SEARCHED].rstrip())): place
        for place, kind, _ in found
        if kind == "verdict"
    }
    return list(names.values())


def _scored(lines: list[str], found: list[_Line], verdicts: list[int]) -> Iterator[tuple[int, float]]:
    """The lower its score, the sooner a line is taken: the first failures are explained before the last are named."""
    stops = {line.place for line in found if line.kind in ("fine", "verdict", "heading", "tally")}

    def with_context(place: int, score: float, step: int) -> Iterator[tuple[int, float]]:
        yield place, score
        for direction, most, pace in ((1, _LINES_AFTER, step), (-1, _LINES_BEFORE, step * 2)):
            for distance in range(1, most + 1):
                near = place + direction * distance
                if near in stops or not 0 <= near < len(lines):
                    break
                yield near, 16 + score * 2 + distance * pace

    for number, place in enumerate(verdicts[:_OUT_OF_REACH]):
        yield from with_context(place, number, 4)
    tallies = [line.place for line in found if line.kind == "tally"]
    for number, place in enumerate(reversed(tallies[-_OUT_OF_REACH:])):
        yield place, 2.5 + number * 6

    explained: dict[int | None, int] = {}  # the failures that have a reason, numbered
    reasons, likes, others = Counter[int | None](), Counter[str](), Counter[_Kind]()
    for place, kind, under in found:
        if kind in ("reason", "detail") and under is not None:
            score = 6 + explained.setdefault(under, len(explained)) * 3 + reasons[under] * 4
            reasons[under] += 1
            if score < _OUT_OF_REACH:
                yield under, score + 0.5
                yield from with_context(place, score, 4)
        elif kind in ("reason", "logged", "hint"):
            # A log repeats itself but for its numbers, so one line of each form comes first.
            form = _NUMBERS.sub("", lines[place][:_SEARCHED])
            score = (30 if verdicts else 2) + (10 if kind == "hint" else 0) + others[kind] * 2 + likes[form] * 40
            others[kind] += not likes[form]
            likes[form] += 1
            if score < _OUT_OF_REACH:
                yield from with_context(place, score, 12)

    yield len(lines) - 1, 0.5
    for number in range(min(len(lines), _OUT_OF_REACH)):
        is_ending = number < _LAST_LINES
        yield len(lines) - 1 - number, (20 if tallies else 1.5) + number * 3 if is_ending else 80 + number * 8
        yield number, 60 + number * 16
