"""The board's pane: the chat's to-do list, and each team's specialists, items and recent mail."""

from collections.abc import Iterator
from functools import partial

from textual.content import Content

from sythoria_tui.domain.events import TeamChanged
from sythoria_tui.domain.records import Member, Todo
from sythoria_tui.ui.board.cards import LOOKS, Spot, card, clipped, entry_rows
from sythoria_tui.ui.board.keys import BoardRows
from sythoria_tui.ui.chat.markdown import as_one_line
from sythoria_tui.ui.panes.states import state_sign, state_word
from sythoria_tui.ui.panes.tasks import TaskList
from sythoria_tui.ui.parts.keys import key
from sythoria_tui.ui.parts.rows import Row
from sythoria_tui.ui.parts.text import MUTED, dotted, label, paragraphs, spread

_EMPTY = "No teams yet. Specialists review and fill a board, and builders build its items side by side."
_EXAMPLE = "n starts a team."
_DRAFT = "Review it: e edits an item, K and J move it, x drops it. B starts the building."
_RECENT_MAIL = 3


class TeamBoard(BoardRows):
    BINDINGS = [
        key("f", "full_screen", "full screen"),
        key("escape", "screen.leave_pane", "back"),
        key("n", "new_team", "new team"),
    ]

    def __init__(self, tasks: TaskList) -> None:
        super().__init__({}, tasks)
        self.border_title = "Team board"
        self._todos: tuple[Todo, ...] = ()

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
        return bool(self.teams) if action == "full_screen" else super().check_action(action, parameters)

    async def action_new_team(self) -> None:
        from sythoria_tui.ui.board.forms import TeamForm

        await self.app.show(TeamForm())

    async def action_full_screen(self) -> None:
        from sythoria_tui.ui.board.columns import BoardScreen

        spot = self.cursor if self.cursor and self.cursor.team else Spot(list(self.teams)[-1], "team")
        await self.app.show(BoardScreen(self.teams, self.task_list, spot))

    def build(self, width: int) -> Iterator[Row[Spot]]:
        states = [item.state for team in self.teams.values() for item in team.items] + [t.state for t in self._todos]
        blocked = Content.styled(f"{states.count('blocked')} blocked" * ("blocked" in states), "bold $warning")
        self.border_title = "To-do list" if self._todos and not self.teams else "Team board"
        done = Content(f"{states.count('done')} of {len(states)} done")
        self.border_subtitle = dotted([blocked, done]) if states else "Ctrl+G"
        if self.has_class("slim"):
            yield Row(None, Content.styled("None yet", MUTED))
        elif self.is_empty:
            lines = [*paragraphs(_EMPTY, width, MUTED), Content(), *paragraphs(_EXAMPLE, width)]
            yield from (Row(None, line) for line in lines)
        if self._todos and self.teams:
            yield Row(None, partial(_heading, "To-do list", Content()))
        for place, todo in enumerate(self._todos):
            yield from entry_rows(Spot("", "todo", str(place)), todo.state, todo.text, Content(), Content(), width)
        newest_first = list(self.teams.values())[::-1]
        for place, team in enumerate(sorted(newest_first, key=lambda team: team.cancelled)):
            if place or self._todos:
                yield Row(None, Content())
            yield from self._team_rows(team, width)

    def _team_rows(self, team: TeamChanged, width: int) -> Iterator[Row[Spot]]:
        word = "cancelled" if team.cancelled else "draft" if team.draft else ""
        note = label(f"{word} · {team.id}", "$warning") if word else label(team.id, MUTED)
        yield Row(Spot(team.id, "team"), partial(_heading, team.name, note))
        if team.draft:
            yield from (Row(None, line) for line in paragraphs(_DRAFT, width, "$accent"))
        for member in team.members:
            yield Row(Spot(team.id, "member", member.name), partial(self._member_line, member))
        for state, (heading, _, _) in LOOKS.items():
            if items := [item for item in team.items if item.state == state]:
                yield _rule(f"{heading} {len(items)}", "bold $warning" if state == "blocked" else MUTED)
            for item in items:
                yield from card(team, item, self.task_list.runs, width)
        if team.mail:
            yield _rule("Mail", MUTED)
        for place, mail in enumerate(reversed(team.mail[-_RECENT_MAIL:])):
            sender, text = label(f"{mail.sender} → {mail.to}:", "$secondary"), label(as_one_line(mail.text, width * 3))
            lines = clipped(Content.assemble(sender, " ", text), width)
            yield from (Row(Spot(team.id, "mail", str(place)), line) for line in lines)

    def _is_open(self, spot: Spot | None) -> bool:
        item = self.item_at(spot)
        return item is not None and item.state != "done"

    def _member_line(self, member: Member, width: int) -> Content:
        run = self.task_list.runs.get(member.run)
        state = run.state if run else "queued"
        doing = label(run.tool if run and state == "running" else "", "$secondary")
        return spread(
            Content.assemble(state_sign(state), " ", dotted([label(member.name), doing])), state_word(state), width
        )


def _heading(name: str, note: Content, width: int) -> Content:
    title = label(name, "bold $accent").truncate(max(width - note.cell_length - 2, 4), ellipsis=True)
    rule = "━" * (width - title.cell_length - 1 - (note.cell_length + 1 if note else 0))
    return Content.assemble(title, " ", (rule, "$accent"), " " * bool(note), note)


def _rule(heading: str, style: str) -> Row[Spot]:
    return Row(None, lambda width: Content.assemble((heading, style), " ", ("─" * (width - len(heading) - 1), "$rule")))
