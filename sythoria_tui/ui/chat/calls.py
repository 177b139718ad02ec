"""A tool call's row, and the row that stands for a run of reads and searches."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from sythoria_tui.domain.details import Answered, Exit, Found, Planned, Unfinished
from sythoria_tui.domain.entries import ToolResult
from sythoria_tui.domain.events import CallChanged
from sythoria_tui.domain.model import ToolCall
from sythoria_tui.domain.phrases import Arguments, Work, phrase_for, read_arguments, written
from sythoria_tui.domain.records import CallState
from sythoria_tui.domain.text import counted, one_line
from sythoria_tui.ui.chat.blocks import BESIDE, Block
from sythoria_tui.ui.chat.diff import DiffLine, diff_parts, read_diff
from sythoria_tui.ui.chat.lines import INDENT, Part, Span, Spans
from sythoria_tui.ui.chat.output import Tail, last_lines
from sythoria_tui.ui.chat.parts import GAP, Headline, plain_parts

_DIFF_PREVIEW = 30
_SUBJECT_WIDTH = 200
_OUTCOME_WIDTH = 60
_ALWAYS_WHOLE = 30  # a subject this short fits in the headline, and need not be listed below it
_LIVE_LINES = 6
_LAST_WORDS = 4  # lines of a command that failed or was cancelled

Stage = CallState | Literal["asking", "lost"]
_STAGES: dict[Stage, tuple[str, str, str]] = {  # a sign, a word and their look
    "asking": ("?", "needs consent", "warning"),
    "running": ("●", "running", "accent"),
    "waiting": ("○", "queued", "muted"),
    "failed": ("✗", "failed", "error"),
    "denied": ("–", "denied", "warning"),
    "cancelled": ("■", "cancelled", "warning"),
    "lost": ("–", "no result", "muted"),
    "done": ("✓", "", "success"),
}
_OPEN: tuple[Stage, ...] = ("asking", "running", "waiting")
_DOT: Span = (" · ", "faint")


class Call(Block):
    foldable = True
    stage: Stage = "waiting"
    result: ToolResult | None = None
    _arguments: Arguments | None = None
    _tail: Tail | None = None

    def __init__(self, call: ToolCall, follows_call: bool) -> None:
        self.id, self.phrase = call.id, phrase_for(call.name)
        self._call, self._follows_call = call, follows_call

    @property
    def is_open(self) -> bool:
        return self.stage in _OPEN

    @property
    def looks(self) -> bool:
        """Whether it shares a row with its neighbours of the same sort."""
        return self.phrase.work in ("read", "search")

    @property
    def has_body(self) -> bool:
        """Whether lines below its row set it apart from the next."""
        return bool(self.result and (self.result.diff or (self.result.is_error and self.result.shape == "output")))

    @property
    def arguments(self) -> Arguments:
        return self._arguments or read_arguments(self._call.arguments)

    @property
    def subject(self) -> str:
        return one_line(self.phrase.subject(self.arguments), _SUBJECT_WIDTH)

    @property
    def text(self) -> str:
        return (self.result and self.result.diff) or self._output() or self.phrase.subject(self.arguments)

    @property
    def searchable(self) -> str:
        return f"{self.phrase.verb} {self.subject}\n{_listed(self.arguments)}\n{self.text}"

    def follow(self, event: CallChanged) -> None:
        self.stage = "asking" if event.state == "waiting" and event.consent else event.state
        self._arguments = event.arguments  # as repaired, or as a hook changed them
        self.changed()

    def print(self, piece: str) -> None:
        self._tail = self._tail or Tail()
        self._tail.add(piece)
        self.changed()

    def end(self, result: ToolResult | None) -> None:
        if result is None:
            self.stage = "lost" if self.is_open else self.stage
        else:
            self.result, self._tail = result, None if result.shape == "output" else self._tail
            if result.cancelled:
                self.stage = "cancelled"
            elif self.stage != "cancelled":
                self.stage = "denied" if result.denied else "failed" if result.is_error else "done"
            if result.diff and result.diff.count("\n") <= _DIFF_PREVIEW:
                self.folded = False
        self.changed()

    def model_got(self, lines: int) -> None:
        """The window had room for only so many of the lines that were read."""
        if self.result and (read := self.result.excerpt) and 0 < lines <= read.last - read.first:
            self.result = replace(self.result, excerpt=replace(read, last=read.first + lines - 1))
            self.changed()

    def changed(self) -> None:
        super().changed()
        if self.group:
            self.group.changed()

    def _output(self) -> str:
        if self.result is None or (self._tail and self.stage == "cancelled"):
            return self._tail.text if self._tail else ""
        return _shown(self.result)

    def _build(self) -> Sequence[Part]:
        sign, _, look = _STAGES[self.stage]
        if self.result and isinstance(self.result.details, Unfinished):
            sign, look = "■", "warning"
        detail: Spans
        if self.result and self.result.diff:
            rows = read_diff(self.result.diff.replace("\r\n", "\n"))
            added, removed = (sum(row.sign == mark and bool(row.ending) for row in rows) for mark in "+-")
            detail = _DOT, (f"+{added}", "success"), (f" −{removed}" * bool(removed), "error")
            body = self._diff(rows)
        else:
            outcome = one_line(self._outcome(), _OUTCOME_WIDTH)
            detail = (_DOT, (outcome, "muted" if self.stage == "done" else look)) if outcome else ()
            body = self._glimpse() if self.folded else self._details()
        grouped = self.group is not None and self.group.is_shown
        margin = (*(INDENT if grouped else ()), (f"{sign} ", look))
        headline = Headline(margin, ((one_line(self.phrase.verb, 60), "strong"),), self.subject, detail, self.folded)
        return [headline, *body] if self._follows_call or grouped else [GAP, headline, *body]

    def _outcome(self) -> str:
        result, word = self.result, _STAGES[self.stage][1]
        if result is None or self.stage not in ("done", "failed"):
            return word
        if isinstance(result.details, Exit) and result.details.words:
            return result.details.words
        if result.is_error:
            return word if result.shape == "output" else _first_sentence(result.text) or word
        return _amount(result, self.phrase.work)

    def _glimpse(self) -> list[Part]:
        """A command's last lines, while it runs and where it did not succeed."""
        if self.stage == "done" or not (self._tail or (self.result and self.result.shape == "output")):
            return []
        return last_lines(self._output(), _LIVE_LINES if self.is_open else _LAST_WORDS)

    def _details(self) -> list[Part]:
        arguments, subject = self.arguments, self.subject
        parts: list[Part] = []
        if len(subject) > _ALWAYS_WHOLE or any(written(value) not in subject for value in arguments.values()):
            parts += plain_parts(_listed(arguments), "muted", rest=BESIDE)
        return [*parts, *plain_parts(output, rest=BESIDE)] if (output := self._output()) else parts

    def _diff(self, rows: list[DiffLine]) -> list[Part]:
        """A long diff shows its start until it is opened."""
        start = _DIFF_PREVIEW // 2
        if not self.folded:
            return list(diff_parts(rows, INDENT))
        if self.text.count("\n") <= _DIFF_PREVIEW:
            return []
        return [*diff_parts(rows[:start], INDENT), self._more(counted(max(0, len(rows) - start), "more line"))]


class Looking(Block):
    """Neighbouring reads and searches, with the thoughts between them. Until there are two, it is invisible."""

    foldable = True
    is_shown = False

    def __init__(self, follows_call: bool) -> None:
        self.calls: list[Call] = []
        self._members: list[Block] = []
        self._follows_call = follows_call

    @property
    def text(self) -> str:
        return "\n".join(f"{call.phrase.verb} {call.subject}" for call in self.calls)

    @property
    def searchable(self) -> str:
        return ""  # its members are found

    def take(self, call: Call, between: Sequence[Block]) -> None:
        self.calls.append(call)
        self.is_shown = len(self.calls) > 1
        for member in (*between, call):
            member.group = self
            self._members.append(member)
        for member in (self._members[0], *between, call):
            member.changed()

    def toggle(self) -> None:
        super().toggle()
        for member in self._members:
            member.folded = True
            member.changed()

    def _build(self) -> Sequence[Part]:
        stages: Counter[str] = Counter(call.stage for call in self.calls)
        kinds = Counter(call.phrase.work for call in self.calls)
        telling: list[Stage] = [*_OPEN, "done", *_STAGES]
        sign, _, look = _STAGES[next(stage for stage in telling if stages[stage])]
        counts = [counted(count, kind).replace("searchs", "searches") for kind, count in sorted(kinds.items())]
        detail: list[Span] = [_DOT, (", ".join(counts), "muted")]
        for stage, (_, word, its_look) in _STAGES.items():
            if stages[stage] and stage not in ("done", "running", "waiting"):
                detail += _DOT, (f"{stages[stage]} {word}", its_look)
        latest = self.calls[::-1] if any(stages[stage] for stage in _OPEN) else self.calls
        subjects = one_line(", ".join(dict.fromkeys(call.subject for call in latest[:20])), _SUBJECT_WIDTH)
        verb = "Explore" if len(kinds) > 1 else self.calls[0].phrase.work.title()
        headline = Headline(((f"{sign} ", look),), ((verb, "strong"),), subjects, tuple(detail), self.folded)
        return [headline] if self._follows_call else [GAP, headline]


def _shown(result: ToolResult) -> str:
    if isinstance(result.details, Answered):
        return result.details.text
    if isinstance(result.details, Planned) or (result.delivers and result.shape != "output"):  # shown elsewhere
        return ""
    if result.shape == "file" and (page := result.excerpt):
        rows = (row.partition("\t") for row in result.text.split("\n")[: max(1, page.last - page.first + 1)])
        return "\n".join(f"{number:>{len(str(page.last))}}  {line.expandtabs(4)}" for number, _, line in rows)
    return result.shown


def _amount(result: ToolResult, work: Work) -> str:
    """What a call that succeeded gave, in a few words."""
    match result.details:
        case Found(files, None):
            return counted(files, "file") if files else "none"
        case Found(files, int(matches), more) if files:
            return f"{matches:,}{'+' * more} match{'es' * (matches > 1)} in {counted(files, 'file')}"
        case Found():
            return "no matches"
        case Planned(items):
            return f"{sum(item.state == 'done' for item in items)} of {len(items)} done"
        case Answered(text):
            return text or "no answer"
        case Unfinished(how_far):
            return how_far
    if work in ("edit", "think"):
        return "no change" if work == "edit" else ""
    if result.images and work == "read":
        return "image"
    if (page := result.excerpt) and 0 < page.last - page.first + 1 < page.total:
        return f"lines {page.first:,}–{page.last:,} of {page.total:,}"
    shown = _shown(result)
    return counted(shown.count("\n") + 1, "line") if shown else "empty" if work == "read" else "no output"


def _first_sentence(text: str) -> str:
    return re.split(r"\.(?:\s|\Z)|\n", text.strip()[:1000], maxsplit=1)[0]


def _listed(arguments: Arguments) -> str:
    """One a line, and so too the items of a list."""
    lines = []
    for name, value in arguments.items():
        if isinstance(value, list) and value:
            items = (item.values() if isinstance(item, dict) else [item] for item in value)
            lines += [f"{name}:", *("  " + " · ".join(map(written, fields)) for fields in items)]
        else:
            lines.append(f"{name}: {written(value)}")
    return "\n".join(lines)
