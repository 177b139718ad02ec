"""How an item is drawn: its text, and below it how it stands."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Literal, NamedTuple

from textual.content import Content

from sythoria_tui.domain.events import ChildChanged, TeamChanged
from sythoria_tui.domain.records import Build, Item, ItemState
from sythoria_tui.domain.text import counted, one_line
from sythoria_tui.ui.parts.rows import Row
from sythoria_tui.ui.parts.text import MUTED, dotted, label, spread

LOOKS: dict[ItemState, tuple[str, str, str]] = {  # in the pane's order: what needs the user comes first
    "blocked": ("Blocked", "!", "bold $warning"),
    "doing": ("Doing", "●", "$primary"),
    "todo": ("To do", "○", MUTED),
    "done": ("Done", "✓", "$success"),
}
_LINES_EACH = 2
_NARROW = 32  # columns; below it, an item's text has its lines to itself


class Spot(NamedTuple):
    team: str
    kind: Literal["team", "member", "item", "mail", "todo"]
    name: str = ""  # a member's name, an item's id or the place of a mail or a to-do


def card(team: TeamChanged, item: Item, runs: Mapping[str, ChildChanged], width: int) -> Iterator[Row[Spot]]:
    spot, name = Spot(team.id, "item", item.id), label(item.id, MUTED) + " "
    owner = Content.styled(f"@{one_line(item.owner, max(width // 3, 12))}" if item.owner else "", "$secondary")
    if width < _NARROW:
        indent, lines = 2, [name + owner]
        yield from entry_rows(spot, item.state, item.text, Content(), Content(), width)
    else:
        indent, lines = 2 + name.cell_length, []
        yield from entry_rows(spot, item.state, item.text, name, owner, width)
    lines += clipped(label(item.why, "$warning"), width - indent, 4) if item.state == "blocked" else []
    if build := item.build:
        if item.state == "doing":
            yield Row(spot, partial(_doing, build.run, runs, indent))
        if item.state == "todo" and (awaited := item.awaited(team.items)):
            names = ", ".join(f"{other.id} {one_line(other.text, 24)}" for other in awaited)
            lines += clipped(label(f"waits for {names}", MUTED), width - indent)
        facts = [_check(item, build), _size(item, build)]
        lines += facts if dotted(facts).cell_length > width - indent else [dotted(facts)]
    yield from (Row(spot, line.pad_left(indent)) for line in lines if line)


def entry_rows(
    spot: Spot, state: ItemState, text: str, name: Content, owner: Content, width: int
) -> Iterator[Row[Spot]]:
    _, sign, style = LOOKS[state]
    lead = Content.assemble((sign, style), " ", name)
    room = width - lead.cell_length - (owner.cell_length + 1 if owner else 0)
    lines = clipped(label(text, MUTED if state == "done" else "bold" if state == "blocked" else ""), room)
    yield Row(spot, partial(spread, lead + lines[0], owner))
    yield from (Row(spot, line.pad_left(lead.cell_length)) for line in lines[1:])


def clipped(text: Content, width: int, most: int = _LINES_EACH) -> list[Content]:
    width = max(width, 4)
    lines = text.truncate(width * (most + 1)).wrap(width)
    if len(lines) > most:
        lines[most - 1] = lines[most - 1].rstrip().truncate(width - 1) + "…"
    return lines[:most]


def details(team: TeamChanged, item: Item) -> str:
    """All that the board knows of it."""
    parts = [item.text, f"Why it is blocked:\n{item.why}" * bool(item.why)]
    if build := item.build:
        after = ", ".join(other.text for other in team.items if other.id in build.after)
        parts += [f"Check: {build.check or 'none'}", f"After: {after}" * bool(after)]
        parts += [
            f"Prompt:\n{build.prompt}" * (build.prompt != item.text),
            f"Report:\n{build.report}" * bool(build.report),
        ]
    return "\n\n".join(filter(None, parts))


def _doing(builder: str, runs: Mapping[str, ChildChanged], indent: int, _: int) -> Content:
    run = runs.get(builder)
    return label(run.tool if run and run.tool else "Thinking", "$secondary").pad_left(indent)


def _check(item: Item, build: Build) -> Content:
    if not build.check:
        return Content.styled("no check", MUTED)
    if build.passed is None or build.phase == "undone":
        return label(f"check: {build.check}", MUTED) if item.state == "todo" else Content()
    return Content.styled("✓ check passed", "$success") if build.passed else Content.styled("✗ check failed", "$error")


def _size(item: Item, build: Build) -> Content:
    if item.state == "done" and build.phase != "landed":
        return Content.styled("done by hand", MUTED)
    if build.phase == "undone":
        return Content.styled("undone", "$warning")
    if not build.files:
        return Content()
    files = counted(build.files, "file") + " kept" * (item.state in ("todo", "blocked"))
    return Content.assemble(
        (f"{files} ", MUTED), (f"+{build.added:,}", "$success"), " ", (f"−{build.removed:,}", "$error")
    )
