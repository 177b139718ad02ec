"""The board: the chat's to-do list, and each team's specialists, items and recent mail."""

from collections.abc import Iterator
from functools import partial
from typing import Literal, NamedTuple

from textual.content import Content

from sythoria_tui.domain.events import TeamChanged
from sythoria_tui.domain.records import Item, ItemState, Member, Todo
from sythoria_tui.domain.text import one_line
from sythoria_tui.ui.chat.markdown import as_one_line
from sythoria_tui.ui.host import Host
from sythoria_tui.ui.panes.states import RESUMABLE, state_sign, state_word
from sythoria_tui.ui.panes.tasks import TaskList
from sythoria_tui.ui.parts.keys import key
from sythoria_tui.ui.parts.rows import Row, Rows
from sythoria_tui.ui.parts.text import MUTED, label, paragraphs, spread

_EMPTY = "No teams yet. Up to four specialists share a board and report to this chat."
_EXAMPLE = ":team start NAME || ROLE | PROMPT"
_COLUMNS: dict[ItemState, tuple[str, str, str]] = {
    "todo": ("To do", "○", MUTED),
    "doing": ("Doing", "●", "$primary"),
    "blocked": ("Blocked", "!", "$warning"),
    "done": ("Done", "✓", "$success"),
}
_RECENT_MAIL = 3
_LINES_EACH = 2


class Spot(NamedTuple):
    team: str
    kind: Literal["team", "member", "item", "mail", "todo"]
    name: str = ""  # a member's name, an item's id or the place of a mail or a to-do


class TeamBoard(Rows[Spot]):
    app: Host

    BINDINGS = [
        key("a", "add", "add"),
        key("space", "complete", "complete"),
        key("m", "message", "message"),
        key("c", "cancel", "cancel"),
        key("r", "resume", "resume"),
        key("enter", "choose", "open"),
        key("escape", "screen.leave_pane", "back"),
        key("n", "screen.begin(':team start ')", "new team"),
    ]

    def __init__(self, tasks: TaskList) -> None:
        super().__init__(classes="framed")
        self.border_title = "Team board"
        self.teams: dict[str, TeamChanged] = {}
        self._todos: tuple[Todo, ...] = ()
        self._task_list = tasks

    @property
    def is_empty(self) -> bool:
        return not (self.teams or self._todos)

    @property
    def longest_todo(self) -> int:
        return max((label(todo.text).cell_length for todo in self._todos), default=0)

    def clear(self) -> None:
        self.teams.clear()
        self.set_todos(())

    def set_todos(self, items: tuple[Todo, ...]) -> None:
        self._todos = items
        self.invalidate()

    def update(self, team: TeamChanged) -> None:
        self.teams[team.id] = team
        self.invalidate()

    def point_at_work(self) -> None:
        if not self._is_open(self.cursor):
            self.select(next(filter(self._is_open, self.choices), self.cursor))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action not in ("add", "complete", "message", "cancel", "resume", "choose"):
            return True
        if self.cursor is None or self.cursor.kind == "todo":
            return False
        team = self._team
        if action == "resume":
            runs = self._task_list.runs
            return team.cancelled or any(m.run in runs and runs[m.run].state in RESUMABLE for m in team.members)
        return action != "cancel" or not team.cancelled

    async def action_add(self) -> None:
        await self.app.complete_command(f"New item for {self._team.name}", f":team add {self._team.id} ")

    def action_complete(self) -> None:
        if self._is_open(self._spot):
            self.app.link.act(f":team complete {self._spot.team} {self._spot.name}")
        else:
            self.app.toast("Space completes an open item. Move to one with ↑ and ↓.")

    async def action_message(self) -> None:
        spot = self._spot
        name, address = (spot.name, spot.name) if spot.kind == "member" else (self._team.name, "coordinator")
        await self.app.complete_command(f"Message to {name}", f":team message {spot.team} {address} | ")

    async def action_cancel(self) -> None:
        from sythoria_tui.ui.screens.dialogs import Confirm

        team = self._team
        question = f"Cancel the team {one_line(team.name)}? Its specialists stop. The board and their findings stay."
        dialog = Confirm(question, yes="Cancel the team", no="Keep it")
        await self.app.show(dialog, lambda _: self.app.link.act(f":team cancel {team.id}"))

    def action_resume(self) -> None:
        self.app.link.act(f":team resume {self._team.id}")

    async def action_choose(self) -> None:
        from sythoria_tui.ui.screens.dialogs import Reader

        spot, team = self._spot, self._team
        if spot.kind == "member":
            await self.app.open_view("run", next(member.run for member in team.members if member.name == spot.name))
        elif item := self._item(spot):
            owner = f" · {item.owner}" if item.owner else ""
            await self.app.show(Reader(f"Item {item.id} · {_COLUMNS[item.state][0]}{owner}", item.text))
        else:
            letters = "\n\n".join(f"{mail.sender} → {mail.to}\n{mail.text}" for mail in reversed(team.mail))
            await self.app.show(Reader(f"Mail of {team.name}, newest first", letters or "No mail yet."))

    def build(self, width: int) -> Iterator[Row[Spot]]:
        states = [item.state for team in self.teams.values() for item in team.items] + [t.state for t in self._todos]
        self.border_title = "To-do list" if self._todos and not self.teams else "Team board"
        self.border_subtitle = f"{states.count('done')} of {len(states)} done" if states else "Ctrl+G"
        if self.has_class("slim"):
            yield Row(None, Content.styled("None yet", MUTED))
        elif self.is_empty:
            lines = [*paragraphs(_EMPTY, width, MUTED), Content(), *paragraphs(_EXAMPLE, width)]
            yield from (Row(None, line) for line in lines)
        if self._todos and self.teams:
            yield Row(None, partial(_heading, "To-do list", Content()))
        for place, todo in enumerate(self._todos):
            yield from _entry_rows(Spot("", "todo", str(place)), todo.state, todo.text, Content(), Content(), width)
        newest_first = list(self.teams.values())[::-1]
        for place, team in enumerate(sorted(newest_first, key=lambda team: team.cancelled)):
            if place or self._todos:
                yield Row(None, Content())
            note = label(f"cancelled · {team.id}", "$warning") if team.cancelled else label(team.id, MUTED)
            yield Row(Spot(team.id, "team"), partial(_heading, team.name, note))
            for member in team.members:
                yield Row(Spot(team.id, "member", member.name), partial(self._member_line, member))
            yield from _item_rows(team, width)
            yield from _mail_rows(team, width)

    @property
    def _spot(self) -> Spot:
        assert self.cursor is not None, "check_action lets no key through on an empty board"
        return self.cursor

    @property
    def _team(self) -> TeamChanged:
        return self.teams[self._spot.team]

    def _item(self, spot: Spot | None) -> Item | None:
        if spot is None or spot.kind != "item":
            return None
        return next(item for item in self.teams[spot.team].items if item.id == spot.name)

    def _is_open(self, spot: Spot | None) -> bool:
        item = self._item(spot)
        return item is not None and item.state != "done"

    def _member_line(self, member: Member, width: int) -> Content:
        run = self._task_list.runs.get(member.run)
        state = run.state if run else "queued"
        return spread(Content.assemble(state_sign(state), " ", label(member.name)), state_word(state), width)


def _heading(name: str, note: Content, width: int) -> Content:
    title = label(name, "bold $accent").truncate(max(width - note.cell_length - 2, 4), ellipsis=True)
    rule = "━" * (width - title.cell_length - 1 - (note.cell_length + 1 if note else 0))
    return Content.assemble(title, " ", (rule, "$accent"), " " * bool(note), note)


def _item_rows(team: TeamChanged, width: int) -> Iterator[Row[Spot]]:
    for state, (heading, _, _) in _COLUMNS.items():
        if items := [item for item in team.items if item.state == state]:
            yield _rule(f"{heading} {len(items)}")
        for item in items:
            owner = Content.styled(f"@{one_line(item.owner, width // 3)}" if item.owner else "", "$secondary")
            spot = Spot(team.id, "item", item.id)
            yield from _entry_rows(spot, state, item.text, label(item.id, MUTED) + " ", owner, width)


def _entry_rows(
    spot: Spot, state: ItemState, text: str, name: Content, owner: Content, width: int
) -> Iterator[Row[Spot]]:
    _, sign, style = _COLUMNS[state]
    lead = Content.assemble((sign, style), " ", name)
    room = width - lead.cell_length - (owner.cell_length + 1 if owner else 0)
    lines = _clipped(label(text, MUTED if state == "done" else ""), room)
    yield Row(spot, partial(spread, lead + lines[0], owner))
    yield from (Row(spot, line.pad_left(lead.cell_length)) for line in lines[1:])


def _mail_rows(team: TeamChanged, width: int) -> Iterator[Row[Spot]]:
    if team.mail:
        yield _rule("Mail")
    for place, mail in enumerate(reversed(team.mail[-_RECENT_MAIL:])):
        text = as_one_line(mail.text, width * (_LINES_EACH + 1))
        letter = Content.assemble(label(f"{mail.sender} → {mail.to}:", "$secondary"), " ", label(text))
        yield from (Row(Spot(team.id, "mail", str(place)), line) for line in _clipped(letter, width))


def _rule(heading: str) -> Row[Spot]:
    return Row(None, lambda width: Content.assemble((heading, MUTED), " ", ("─" * (width - len(heading) - 1), "$rule")))


def _clipped(text: Content, width: int) -> list[Content]:
    width = max(width, 4)
    lines = text.truncate(width * (_LINES_EACH + 1)).wrap(width)
    if len(lines) > _LINES_EACH:
        lines[_LINES_EACH - 1] = lines[_LINES_EACH - 1].rstrip().truncate(width - 1) + "…"
    return lines[:_LINES_EACH]
