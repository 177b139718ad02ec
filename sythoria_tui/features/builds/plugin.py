"""The `build` tool, and the crews of one conversation."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.call import Call
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.course import Course
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.domain.details import Unfinished
from sythoria_tui.domain.entries import InboxItem
from sythoria_tui.domain.errors import SythoriaError, ToolError, UsageError
from sythoria_tui.domain.events import Error, Status
from sythoria_tui.domain.records import AgentSpec, Item, Outcome, Team
from sythoria_tui.domain.text import counted, one_line
from sythoria_tui.domain.tools import Arguments, Tool, ToolContext, ToolOutput
from sythoria_tui.features.builds import planning
from sythoria_tui.features.builds.planning import Wanted
from sythoria_tui.features.builds.settling import discard_work, settle
from sythoria_tui.features.checkpoints.plugin import Checkpoints
from sythoria_tui.features.teams import board
from sythoria_tui.features.teams.teams import Teams
from sythoria_tui.features.worktrees import lifecycle
from sythoria_tui.features.worktrees.plugin import Isolation

if TYPE_CHECKING:
    from sythoria_tui.features.builds.crew import Crew

_ABOUT = (
    "Have parts built in parallel worktrees, each merged once its check command passes. Pays only for large, "
    "independent parts. A builder sees only its prompt. after: titles that must land first."
)
_WHAT_NEXT = (
    "To retry an item from scratch, call build with its title and a better prompt. Or do it yourself, mark it with "
    "team(action=complete), and call build with no items for those that waited."
)
_GO_ON = "\nIf the user wants it, call build with no items to go on from there."
_DRAFTED = "The items are on board {team}, where the user reviews them and starts the building. Say so, and stop."


class _Arguments(Arguments, frozen=True):
    items: list[Wanted]


class Builds(Plugin):
    def __init__(self, chat: Chat) -> None:
        self.is_drafting = False  # the next call only puts its items on a board, for the user to review
        self._chat, self._teams = chat, chat.plugin(Teams)
        self._crews: dict[str, tuple[Crew, asyncio.Task[None]]] = {}  # by team
        self._working: set[Crew] = set()  # each until the chat has its report
        self._landing = asyncio.Lock()
        self._of_turn: dict[str, set[str]] = {}  # by team, the items that the turn in progress had built
        self._teams.on_completion.append(self._completed)
        self._teams.on_resume.append(self._resume)
        chat.plugin(Checkpoints).before_restore.append(self._let_crews_finish)
        chat.plugin(Checkpoints).after_restore.append(self._follow_restore)
        chat.plugin(Isolation).keepers.append(self._unlanded)

    def tools(self, agent: Agent) -> list[Tool]:
        def useful() -> bool:
            return self.is_drafting or any(tool.effect != "read" for tool in agent.rights.permitted().values())

        tool = partial(Tool, alone=True, delegates=True, optional=True, useful=useful)
        return [] if agent.parent else [tool("build", _ABOUT, _Arguments, "read", self._call)]

    def status(self, status: Status) -> Status:
        has_draft, is_working = any(team.draft for team in self._teams.by_id.values()), bool(self._working)
        return replace(
            status, plan_ready=status.plan_ready and not has_draft, other_work=status.other_work or is_working
        )

    async def opened(self) -> None:
        try:
            for team in list(self._teams.by_id.values()):
                if await self._recover(team) and (left := planning.waiting(self._teams.by_id[team.id])):
                    told = f"The building of {counted(len(left), 'item')} was cut off. :team resume {team.id} goes on."
                    await self._post(team.id, told, board.as_text(self._teams.by_id[team.id]), _GO_ON)
        except SythoriaError as error:
            self._chat.services.emit(Error(str(error)))

    async def stepping(self, course: Course) -> None:
        for crew, _ in self._crews.values():
            if building := crew.building.get(course.agent):
                building.give_way()

    async def wrote(self, call: Call, output: ToolOutput) -> None:
        for crew, _ in self._crews.values():
            if call.origin == "model" and (building := crew.building.get(call.agent)):
                building.wrote()

    async def conclude(self, course: Course, outcome: Outcome) -> Outcome:
        if course.agent.parent or outcome.state != "done" or outcome.checked:
            return outcome
        boards = ((self._teams.by_id[team], names) for team, names in self._of_turn.items())
        left = [item for team, names in boards for item in board.open_items(team) if item.id in names]
        if not left:
            return outcome
        first = next((item for item in left if item.state == "blocked"), left[0])
        why = f"{counted(len(left), 'item')} of the board did not land. {one_line(first.text, 80)}: "
        return Outcome("partial", "blocked", one_line(why + (first.why or "It is not built yet."), 400))

    async def agent_ended(self, agent: Agent, report: str) -> None:
        if not agent.parent:
            self._of_turn, self.is_drafting = {}, False

    async def interrupt(self) -> None:
        if tasks := [task for _, task in self._crews.values()]:
            await asyncio.wait(tasks)

    async def spec_for_user(self) -> AgentSpec:
        chat = self._chat
        if chat.selection.mode == "plan":
            raise UsageError("Plan mode builds nothing. Switch with :mode agent first.")
        if chat.record.isolated and not chat.worktree:
            await chat.plugin(Isolation).turn_begins()
        if chat.record.state != "running":
            chat.apply_choices()
        elif chat.agent.spec.folder != chat.folder:
            raise UsageError("The turn in progress works in another folder. Wait for it, or stop it with Esc.")
        await lifecycle.check(Path(chat.folder))
        return await chat.spec_for("builder", "builder", may_write=True)

    async def start_for_user(self, team: str, items: Collection[str], spec: AgentSpec) -> None:
        """It does not wait for them. The chat gets their report."""
        _refuse_beyond_rights(spec, [board.find(self._teams.by_id[team], name) for name in items])
        await self._teams.change(team, lambda now: replace(now, cancelled=False, draft=False))
        crew, _ = await self._start(team, items, spec, by_model=False)
        await crew.begun.wait()

    async def _call(self, arguments: _Arguments, _: ToolContext) -> ToolOutput | str:
        agent = self._chat.agent
        wanted = [
            Wanted(agent.clean(each.title), agent.clean(each.prompt), each.check, each.after)
            for each in arguments.items
        ]
        try:
            await lifecycle.check(Path(agent.spec.folder))
            if self.is_drafting:
                team = await self._put_on_board(None, wanted, draft=True)
                self.is_drafting = False
                await agent.remark(
                    f"The draft is on board {team.id}. Ctrl+G shows it, and :team build {team.id} builds it."
                )
                return _DRAFTED.format(team=team.id)
            tools = list(agent.rights.permitted().values())
            spec = await self._chat.tree.child_spec(agent.spec, tools, "builder", "builder", may_write=True)
            earlier = self._board_for(wanted)
            if earlier:
                await self._recover(earlier)
            preview = planning.planned(self._teams.by_id[earlier.id] if earlier else Team(id="", name=""), wanted)
            if not (names := planning.waiting(preview)):
                raise UsageError("These items have landed already." if wanted else "There is no item to build.")
            _refuse_beyond_rights(spec, [board.find(preview, name) for name in names])
            self._chat.tree.admit_starts(min(len(names), agent.services.settings.builders))
            team = await self._put_on_board(earlier, wanted)
        except SythoriaError as error:
            raise ToolError(f"Refused, and nothing was started. {error}") from error
        self._of_turn.setdefault(team.id, set()).update(names := planning.waiting(team))
        crew, task = await self._start(team.id, names, spec, by_model=True)
        crew.is_awaited = True
        agent.doing(f"Building {counted(len(names), 'item')}")
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError:
            crew.turn_ended()
            raise
        states = [item.state for item in self._teams.by_id[team.id].items if item.id in names]
        if (landed := states.count("done")) == len(states):
            return ToolOutput(crew.report(), shape="report")
        advice, details = f"\n{_WHAT_NEXT}", Unfinished(f"{landed} of {len(states)} landed")
        return ToolOutput(crew.report() + advice, shape="report", advice=advice, details=details)

    def _board_for(self, wanted: Sequence[Wanted]) -> Team | None:
        """The latest that has an item which these name, else the one that this turn has used."""
        titles = {planning.as_title(each.title) for each in wanted}
        after = {planning.as_title(name) for each in wanted for name in each.after or ()} - titles
        for team in reversed(self._teams.by_id.values()):
            is_named = any(item.text in after or (item.text in titles and item.state != "done") for item in team.items)
            is_repeated = any(planning.has_landed(team, planning.as_title(each.title), each) for each in wanted)
            if not team.draft and (is_named or is_repeated or (not wanted and planning.waiting(team))):
                return team
        return next((self._teams.by_id[team] for team in reversed(self._of_turn)), None)

    async def _put_on_board(self, team: Team | None, wanted: Sequence[Wanted], draft: bool = False) -> Team:
        def plan(now: Team) -> Team:
            if draft and not wanted:
                raise UsageError("There is no item to build.")
            return replace(planning.planned(now, wanted), cancelled=False, draft=draft)

        if not team:
            return await self._teams.open_board(plan, self._chat.record.title or "Build")
        team, titles = await self._teams.change(team.id, plan), {planning.as_title(each.title) for each in wanted}
        for item in board.open_items(team):
            if item.text in titles and item.build and not item.build.run:
                await discard_work(self._teams, team.id, item.id)
        return self._teams.by_id[team.id]

    async def _start(
        self, team: str, items: Collection[str], spec: AgentSpec, by_model: bool
    ) -> "tuple[Crew, asyncio.Task[None]]":
        from sythoria_tui.features.builds.crew import Crew

        while team in self._crews and self._crews[team][0].is_ending:
            await asyncio.wait([self._crews[team][1]])
        if at_work := self._crews.get(team):
            at_work[0].add(items)
            await at_work[0].staff()
            return at_work
        crew = Crew(self._chat, team, spec, self._landing, by_model)
        crew.add(items)
        self._crews[team] = crew, asyncio.create_task(self._see_through(crew))
        self._working.add(crew)
        self._chat.services.status_changed()
        return self._crews[team]

    async def _let_crews_finish(self) -> None:
        """Those that only tidy up, so that what the board shows as done can be undone."""
        if tasks := [task for crew, task in self._crews.values() if crew.is_tidying]:
            await asyncio.wait(tasks)

    async def _follow_restore(self) -> None:
        snapshots = self._chat.plugin(Checkpoints).snapshots
        if any(item.build for team in self._teams.by_id.values() for item in team.items) and await snapshots.exist():
            history = await snapshots.use("read the snapshots", lambda store: store.history)
            for team in list(self._teams.by_id):
                await self._teams.change(team, partial(planning.as_restored, history=history))

    async def _see_through(self, crew: "Crew") -> None:
        try:
            try:
                await crew.work()
            except SythoriaError as error:
                self._chat.services.emit(Error(f"The building stopped: {error}"))
            finally:
                del self._crews[crew.team]
            if not crew.is_awaited:  # else its report is the call's result
                title, _, text = crew.report().partition("\n")
                await self._post(crew.team, title, text, _GO_ON * bool(planning.waiting(self._teams.by_id[crew.team])))
        finally:
            self._working.remove(crew)
            self._chat.services.status_changed()

    async def _post(self, team: str, title: str, text: str, advice: str) -> None:
        with suppress(SythoriaError):  # the board shows it too
            await self._chat.agent.post(
                InboxItem(kind="report", title=title, text=text + advice, team=team, advice=advice)
            )

    async def _recover(self, team: Team) -> bool:
        """Says whether the board was left in the middle of an item."""
        if team.id in self._crews:
            return False
        cut_off = [item for item in team.items if item.build and item.state == "doing"]
        remains = [item for item in team.items if item.state == "done"]
        for item in (*cut_off, *remains):
            await settle(self._teams, team.id, item.id, state="todo", owner="")
        return bool(cut_off)

    async def _resume(self, name: str, builder: str) -> None:
        """A builder that the user names also goes back to the items that it left blocked."""
        await self._recover(self._teams.by_id[name])
        team = self._teams.by_id[name]
        blocked = (item for item in team.items if item.state == "blocked")
        again = [item.id for item in blocked if builder and item.build and item.build.run == builder]
        if not team.draft and (items := [*again, *planning.waiting(team)]):
            spec = await self.spec_for_user()
            for item in again:
                await self._teams.change(name, partial(planning.to_build, name=item, check=""))
            await self.start_for_user(name, items, spec)
        elif builder:
            raise UsageError(f"That builder has no open item. Add one with :team add {name} TEXT, and have it built.")

    async def _completed(self, team: str) -> None:
        """An item that someone has done by hand no longer needs its builder's work."""
        for item in self._teams.by_id[team].items:
            if item.state == "done" and item.build and item.build.phase != "landed":
                await discard_work(self._teams, team, item.id)
        if team in self._crews:
            await self._crews[team][0].staff()

    def _unlanded(self) -> str:
        for team in self._teams.by_id.values():
            if item := next((item for item in board.open_items(team) if item.build and item.build.worktree), None):
                return (
                    f"item {item.id} of board {team.id} has work that has not landed. "
                    f"Build it with :team build {team.id} {item.id}, or discard it with :team drop {team.id} {item.id}"
                )
        return ""


def _refuse_beyond_rights(spec: AgentSpec, items: Sequence[Item]) -> None:
    if not spec.writes:
        raise UsageError("A builder would have no tool that changes files.")
    checks = (item.build for item in items if item.build and item.build.check)
    if "shell" not in spec.tools and any(not build.users_check for build in checks):
        raise UsageError("A check is a command, and the shell tool is off.")


PLUGINS = (Builds,)
