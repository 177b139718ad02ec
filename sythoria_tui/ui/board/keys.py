"""The keys of the board, which its pane and the columns of its full screen share."""

from sythoria_tui.domain.events import TeamChanged
from sythoria_tui.domain.records import Item
from sythoria_tui.domain.text import one_line
from sythoria_tui.ui.board.cards import LOOKS, Spot, details
from sythoria_tui.ui.host import Host
from sythoria_tui.ui.panes.states import RESUMABLE
from sythoria_tui.ui.panes.tasks import TaskList
from sythoria_tui.ui.parts.keys import key
from sythoria_tui.ui.parts.rows import Rows


class BoardRows(Rows[Spot]):
    app: Host

    BINDINGS = [
        key("B", "build_all", "build all"),
        key("a", "add", "add"),
        key("space", "complete", "complete"),
        key("b", "build", "build"),
        key("enter", "choose", "open"),
        key("d", "diff", "diff"),
        key("m", "message", "message"),
        key("c", "cancel", "cancel"),
        key("r", "resume", "resume"),
        key("e", "edit", "edit"),
        key("x", "drop", "drop"),
        key("K,shift+up", "reorder('up')", "move", "K/J"),
        key("J,shift+down", "reorder('down')"),
        key("i", "details", "details"),
    ]

    def __init__(self, teams: dict[str, TeamChanged], tasks: TaskList) -> None:
        super().__init__(classes="framed")
        self.teams, self.task_list = teams, tasks

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        spot = self.cursor
        team, item = self.teams.get(spot.team) if spot else None, self.item_at(spot)
        is_free = item is not None and item.state in ("todo", "blocked")
        match action:
            case "add" | "choose":
                return team is not None
            case "complete":
                return team is not None and not team.draft and not (item and item.build and item.state == "doing")
            case "build":
                return is_free and team is not None and not team.draft
            case "drop":
                return item is not None and item.state != "doing"
            case "edit" | "reorder":
                return is_free
            case "details":
                return item is not None
            case "diff":
                return bool(item and item.build and (item.build.worktree or item.build.phase == "landed"))
            case "message":
                return bool(team and (team.members or (item and item.build and item.state == "doing")))
            case "build_all":
                return bool(team and team.draft)
            case "cancel":
                return team is not None and not team.cancelled and (bool(team.members) or self._is_building(team))
            case "resume":
                return team is not None and self._can_resume(team)
        return True

    def item_at(self, spot: Spot | None) -> Item | None:
        if spot is None or spot.kind != "item" or spot.team not in self.teams:
            return None
        return next((item for item in self.teams[spot.team].items if item.id == spot.name), None)

    async def action_add(self) -> None:
        await self.app.complete_command(f"New item for {self._team.name}", f":team add {self._team.id} ")

    def action_complete(self) -> None:
        if (item := self.item_at(self.cursor)) and item.state != "done":
            self._act("complete")
        else:
            self.app.toast("Space completes an open item. Move to one with ↑ and ↓.")

    def action_build(self) -> None:
        self._act("build")

    def action_build_all(self) -> None:
        self.app.link.act(f":team build {self._team.id}")

    def action_reorder(self, way: str) -> None:
        self._act("move", way)

    def action_drop(self) -> None:
        self._act("drop")

    async def action_edit(self) -> None:
        from sythoria_tui.ui.board.forms import ItemForm

        await self.app.show(ItemForm(self._team, self._item))

    def action_diff(self) -> None:
        self.app.link.act(f":diff {self._team.id} {self._item.id}")

    async def action_details(self) -> None:
        from sythoria_tui.ui.screens.dialogs import Reader

        item = self._item
        title = f"Item {item.id} · {LOOKS[item.state][0]}" + f" · {item.owner}" * bool(item.owner)
        await self.app.show(Reader(title, details(self._team, item)))

    async def action_message(self) -> None:
        spot, item = self._spot, self.item_at(self._spot)
        if item and item.build and item.state == "doing":
            return await self.task_list.message_run(item.build.run)
        name, address = (spot.name, spot.name) if spot.kind == "member" else (self._team.name, "coordinator")
        await self.app.complete_command(f"Message to {name}", f":team message {spot.team} {address} | ")

    async def action_cancel(self) -> None:
        from sythoria_tui.ui.screens.dialogs import Confirm

        team = self._team
        question = f"Cancel the team {one_line(team.name)}? Its agents stop. The board and their work stay."
        dialog = Confirm(question, yes="Cancel the team", no="Keep it")
        await self.app.show(dialog, lambda _: self.app.link.act(f":team cancel {team.id}"))

    def action_resume(self) -> None:
        self.app.link.act(f":team resume {self._team.id}")

    async def action_choose(self) -> None:
        from sythoria_tui.ui.screens.dialogs import Reader

        spot, team = self._spot, self._team
        item, members = self.item_at(spot), {member.name: member.run for member in team.members}
        run = item.build.run if item and item.build else members.get(item.owner if item else spot.name, "")
        if run and spot.kind != "mail":
            await self.app.open_view("run", run)
        elif item:
            await self.action_details()
        else:
            letters = "\n\n".join(f"{mail.sender} → {mail.to}\n{mail.text}" for mail in reversed(team.mail))
            await self.app.show(Reader(f"Mail of {team.name}, newest first", letters or "No mail yet."))

    @property
    def _spot(self) -> Spot:
        assert self.cursor is not None, "check_action lets no key through on an empty board"
        return self.cursor

    @property
    def _team(self) -> TeamChanged:
        return self.teams[self._spot.team]

    @property
    def _item(self) -> Item:
        item = self.item_at(self._spot)
        assert item, "check_action lets no such key through elsewhere"
        return item

    def _act(self, verb: str, rest: str = "") -> None:
        self.app.link.act(f":team {verb} {self._team.id} {self._item.id} {rest}".strip())

    def _is_building(self, team: TeamChanged) -> bool:
        return any(item.build and item.state == "doing" for item in team.items)

    def _can_resume(self, team: TeamChanged) -> bool:
        runs = self.task_list.runs
        was_stopped = any(member.run in runs and runs[member.run].state in RESUMABLE for member in team.members)
        unbuilt = (item for item in team.items if item.build and item.build.phase != "undone" and item.state == "todo")
        waits = any(not item.awaited(team.items) for item in unbuilt)
        return team.cancelled or was_stopped or (waits and not team.draft and not self._is_building(team))
