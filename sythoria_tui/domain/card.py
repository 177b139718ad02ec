"""The closing card of a turn. It is stored, so a field is never renamed or removed."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from sythoria_tui.domain.records import AgentState, Shortfall, Totals
from sythoria_tui.domain.text import compact_number, counted, one_line

Tone = Literal["", "success", "warning", "error"]
_WIDTH = 66  # of a row's text, so that it fits 80 columns beside its label
_VERDICTS: dict[AgentState, tuple[str, Tone]] = {
    "done": ("Done", "success"),
    "partial": ("Not done", "warning"),
    "failed": ("Failed", "error"),
    "cancelled": ("Stopped", "warning"),
    "interrupted": ("Interrupted", "warning"),
}
_REASONS: dict[Shortfall, str] = {
    "steps": "the step limit was reached",
    "goal": "the goal is not met",
    "check": "the goal passes, but not as you set it",
    "blocked": "blocked",
    "denied": "nobody could be asked for consent",
    "budget": "the budget is spent",
    "stuck": "the model went round in circles",
    "length": "the answer was cut off",
    "refused": "the model or a hook refused to go on",
}


class Tests(Struct, frozen=True):
    passed: int
    failed: int
    skipped: int

    @property
    def text(self) -> str:
        counts = ((self.failed, "failed"), (self.passed, "passed"), (self.skipped, "skipped"))
        return ", ".join(f"{number:,} {word}" for number, word in counts if number) or "none ran"


class FileLines(Struct, frozen=True):
    path: str
    added: int
    removed: int


class Card(Struct, frozen=True, kw_only=True, omit_defaults=True):
    state: AgentState
    reason: Shortfall | None = None
    why: str = ""
    goal: str = ""
    tests_before: Tests | None = None
    tests: Tests | None = None
    failing: tuple[str, ...] = ()  # the first of them, each with its reason
    files: tuple[FileLines, ...] = ()
    turn: int = 0  # that of the Changed entry, by which its diff is found
    check_changed: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()  # what the verdict does not cover
    denied: tuple[str, ...] = ()
    refused_hosts: tuple[str, ...] = ()
    todos: tuple[str, ...] = ()  # those that are open
    context: str = ""  # the counts of the last request
    seconds: float = 0
    spent: Totals = Totals()

    @property
    def verdict(self) -> tuple[str, Tone]:
        word, tone = _VERDICTS[self.state]
        reason = _REASONS[self.reason] if self.reason else "the goal is met" * bool(self.goal and self.state == "done")
        return f"{word}: {reason}" if reason else word, tone

    @property
    def has_diff(self) -> bool:
        return bool(self.files or self.check_changed)

    @property
    def is_brief(self) -> bool:
        """Whether one line says it all."""
        more = self.why, self.goal, self.check_changed, self.unchecked, self.denied, self.refused_hosts, self.todos
        return not any(more) and not (self.context and self.files)

    @property
    def aside(self) -> str:
        """What follows the verdict on its line."""
        tokens = self.spent.input + self.spent.output
        cost = self.spent.cost_text if self.spent.priced else f"{compact_number(tokens)} tokens" * bool(tokens)
        files = f"{counted(len(self.files), 'file')} changed{_lines(self.files)}" * bool(self.files and self.is_brief)
        return " · ".join(filter(None, [files, self.context * self.is_brief, duration(self.seconds), cost]))


class Row(NamedTuple):
    label: str  # empty where it goes on from the row above
    text: str
    tone: Tone = ""


def card_rows(card: Card) -> list[Row]:
    """What stands below the verdict. Together they take at most 14 lines of 80 columns."""
    if card.is_brief:
        return []
    lines = {file.path: file for file in card.files}
    checks = [_file(lines.get(path) or FileLines(path, 0, 0)) for path in card.check_changed]
    others = [file for file in card.files if file.path not in card.check_changed]
    tests = " → ".join(each.text for each in dict.fromkeys([card.tests_before, card.tests]) if each)
    tests += " at first" * bool(tests and not card.tests)
    unnamed = card.tests.failed - len(card.failing) if card.tests and card.failing else 0
    sections: list[tuple[str, Sequence[str], Tone, int]] = [  # each with the lines that it may take
        ("Why", _wrapped(card.why), "", 4),
        ("Goal", [card.goal] * bool(card.goal), "", 1),
        ("Tests", [tests] * bool(tests), "", 1),
        ("Failing", [*card.failing, *[""] * unnamed], "error", min(len(card.failing), 3)),
        ("Check", checks, "warning", 3),
        ("Files", [*map(_file, others)] or ["none changed"] * (not checks), "", 5),
        ("Unsure", [line for note in card.unchecked for line in _wrapped(note)], "warning", 4),
        ("Denied", card.denied, "warning", 2),
        ("Refused", [", ".join(card.refused_hosts)] * bool(card.refused_hosts), "warning", 1),
        ("To do", card.todos, "", 3),
        ("Context", [card.context] * bool(card.context), "", 1),
    ]
    room = [min(len(texts), most) for _, texts, _, most in sections]
    while sum(room) > 14:
        room[max(reversed(range(len(room))), key=room.__getitem__)] -= 1
    return [
        Row("" if number else label, text, tone)
        for (label, texts, tone, _), most in zip(sections, room, strict=True)
        for number, text in enumerate(_fitted(texts, most, is_prose=label in ("Why", "Unsure")))
    ]


def card_text(card: Card) -> str:
    rows = (f"  {row.label:8} {row.text}" for row in card_rows(card))
    return "\n".join([f"{card.verdict[0]} · {card.aside}", *rows])


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60} h " * (minutes >= 60) + f"{minutes % 60} min" if minutes else f"{rest} s"


def _fitted(texts: Sequence[str], most: int, is_prose: bool) -> list[str]:
    shown = [one_line(text, _WIDTH) for text in texts[:most]]
    if rest := len(texts) - most:
        more = " …" if is_prose else f" and {rest:,} more"
        shown[-1] = one_line(shown[-1], _WIDTH - len(more)) + more
    return shown


def _wrapped(text: str) -> list[str]:
    import textwrap

    return textwrap.wrap(one_line(text, 600), _WIDTH - 2, break_on_hyphens=False)


def _file(file: FileLines) -> str:
    return (file.path if len(file.path) <= 40 else f"…{file.path[-39:]}") + _lines([file]).removeprefix(",")


def _lines(files: Sequence[FileLines]) -> str:
    added, removed = sum(file.added for file in files), sum(file.removed for file in files)
    return f", +{added:,} −{removed:,}" if added or removed else ""
