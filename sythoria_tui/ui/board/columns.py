"""One board on the whole screen, with a column for each state."""

from collections.abc import Iterator

from textual.app import ComposeResult
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from sythoria_tui.domain.events import ChildChanged, Event, Opened, TeamChanged
from sythoria_tui.domain.records import ItemState
from sythoria_tui.ui.board.cards import LOOKS, Spot, card
from sythoria_tui.ui.board.keys import BoardRows
from sythoria_tui.ui.panes.tasks import TaskList
from sythoria_tui.ui.parts.keys import KeyBar, key
from sythoria_tui.ui.parts.rows import Row
from sythoria_tui.ui.parts.text import MUTED, dotted, label
from sythoria_tui.ui.screens.page import Page

_ORDER: tuple[ItemState, ...] = ("todo", "doing", "blocked", "done")


class _Column(BoardRows):
    def __init__(self, teams: dict[str, TeamChanged], tasks: TaskList, team: str, state: ItemState) -> None:
        super().__init__(teams, tasks)
        self.team, self.state = team, state

    def build(self, width: int) -> Iterator[Row[Spot]]:
        team = self.teams.get(self.team)
        for item in team.items if team else ():
            if team and item.state == self.state:
                yield from card(team, item, self.task_list.runs, width)
                yield Row(None, Content())


class BoardScreen(Page):
    DEFAULT_CSS = """
    BoardScreen > #columns { height: 1fr; layout: horizontal; }
    BoardScreen _Column { width: 1fr; height: 1fr; background: $background; }
    BoardScreen _Column.empty { width: 15; }
    BoardScreen _Column.alarming { border-title-color: $warning; }
    """
    BINDINGS = [
        key("f", "close"),
        key("right,l,tab", "column(1)", "column", "←→"),
        key("left,h,shift+tab", "column(-1)"),
        key("t", "next_team", "next team"),
    ]

    def __init__(self, teams: dict[str, TeamChanged], tasks: TaskList, spot: Spot) -> None:
        super().__init__()
        self._teams, self._team, self._first = teams, spot.team, spot
        self._heading = Static(classes="heading")
        self._columns = [_Column(teams, tasks, spot.team, state) for state in _ORDER]

    def compose(self) -> ComposeResult:
        yield self._heading
        yield Widget(*self._columns, id="columns")
        yield KeyBar()

    def on_mount(self) -> None:
        self.app.link.listeners.append(self._hear)
        self._draw(self._first)

    def on_unmount(self) -> None:
        self.app.link.listeners.remove(self._hear)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "next_team" or len(self._teams) > 1

    def action_column(self, way: int) -> None:
        if filled := [column for column in self._columns if column.choices]:
            place = next((place for place, column in enumerate(filled) if column.has_focus), 0)
            self.set_focus(filled[(place + way) % len(filled)])

    def action_next_team(self) -> None:
        names = list(self._teams)
        self._team = names[(names.index(self._team) + 1) % len(names)]
        self._draw(None)

    def _hear(self, event: Event) -> None:
        if isinstance(event, Opened):
            self.action_close()
        elif isinstance(event, TeamChanged) and event.id == self._team:
            self._draw(self.focused.cursor if isinstance(self.focused, _Column) else None)
        elif isinstance(event, ChildChanged):
            self._columns[_ORDER.index("doing")].refresh()

    def _draw(self, follow: Spot | None) -> None:
        """The cursor stays on its item when that moves to another column."""
        team = self._teams[self._team]
        states = [item.state for item in team.items]
        note = "a draft: B builds it" if team.draft else "cancelled" if team.cancelled else ""
        counts = f"{team.id} · {states.count('done')} of {len(states)} done"
        self._heading.update(dotted([label(team.name, "bold"), label(counts, MUTED), label(note, "$warning")]))
        for column in self._columns:
            count = states.count(column.state)
            column.team, column.border_title = team.id, f"{LOOKS[column.state][0]} {count}"
            column.set_class(not count, "empty")
            column.set_class(column.state == "blocked" and count > 0, "alarming")
            column.invalidate()
        filled = [column for column in self._columns if column.choices]
        stays = (column for column in filled if column is self.focused)
        if chosen := next((each for each in filled if follow in each.choices), None) or next(stays, None):
            chosen.select(follow)
        self.set_focus(chosen or next(iter(filled), None))
