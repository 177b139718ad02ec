"""The builders at work on one board. They take its items in turn."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.worker import all_ended
from sythoria_tui.domain.errors import StoreError
from sythoria_tui.domain.records import AgentSpec, Item, Outcome, Team
from sythoria_tui.domain.text import counted, one_line
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.features.builds import planning
from sythoria_tui.features.builds.building import Building, Stopped
from sythoria_tui.features.builds.first_runs import FirstRuns
from sythoria_tui.features.builds.settling import settle, with_build
from sythoria_tui.features.checkpoints.plugin import Checkpoints
from sythoria_tui.features.teams import board
from sythoria_tui.features.teams.teams import Teams

_REPORT_ROOM, _SMALLEST_SHARE = 8000, 200  # characters


class Crew:
    def __init__(self, chat: Chat, team: str, spec: AgentSpec, landing: asyncio.Lock, by_model: bool) -> None:
        self.team = team
        self.is_awaited = False  # by a call of the model's
        self.begun = asyncio.Event()
        self.building: dict[Agent, Building] = {}
        self.wanted: dict[str, None] = {}  # the items' ids
        self._chat, self._spec, self._landing, self._by_model = chat, spec, landing, by_model
        self._teams = chat.plugin(Teams)
        self._builders: list[Agent] = []
        self._reserved: dict[Agent, str] = {}  # for each builder that has been woken, its first item
        self._taken: set[str] = set()
        self._stopped = ""  # why no further item is begun
        self._is_through, self._staffing = False, asyncio.Lock()
        self._first_runs = FirstRuns(lambda: self._board)

    @property
    def is_ending(self) -> bool:
        """It takes no further item."""
        return self._is_through or bool(self._stopped)

    @property
    def is_tidying(self) -> bool:
        """Nothing more is going to land."""
        is_building = any(item.id in self.wanted and item.state == "doing" for item in self._board.items)
        return not (is_building or self._reserved or self._next())

    def add(self, items: Collection[str]) -> None:
        self.wanted |= dict.fromkeys(items)
        self._taken.difference_update(set(items) - set(self._reserved.values()))

    def turn_ended(self) -> None:
        """The tree stops the builders, as it knows whether that is a cancel or an interruption."""
        self.is_awaited = False
        if self._by_model:
            self._stopped = "The building was stopped."

    async def work(self) -> None:
        """Until each item has landed or cannot."""
        try:
            async with self._chat.plugin(Checkpoints).turn():
                await self.staff()
                self.begun.set()
                while active := [agent.worker for agent in self._builders if agent.active]:
                    await all_ended(active)
                    await self.staff()
                self._is_through = True
        finally:
            self._is_through = True
            self.begun.set()
            await uninterrupted(self._put_back())

    async def staff(self) -> None:
        """Gives each item that is ready to a builder, as far as there are any."""
        tree = self._chat.tree
        async with self._staffing:
            # A builder that was cancelled before it began is no longer active.
            self._reserved = {agent: name for agent, name in self._reserved.items() if agent.active}
            while (item := self._next()) and (agent := self._idle_builder(item)):
                self._taken.add(item.id)
                self._reserved[agent] = item.id
                if agent.id not in tree.children:
                    await uninterrupted(tree.enlist(agent))
                if not self._by_model:
                    agent.rights.renew()
                tree.wake(agent, partial(self._take_items, agent))

    def report(self) -> str:
        team = self._board
        items = [item for item in team.items if item.id in self.wanted]
        done = sum(item.state == "done" for item in items)
        share = max(_REPORT_ROOM // max(len(items), 1), _SMALLEST_SHARE)
        lines = [f"Board {team.id}: {done} of {counted(len(items), 'item')} landed. {self._stopped}".strip()]
        return "\n".join([*lines, *(_line(item, team, share) for item in items)])

    @property
    def _board(self) -> Team:
        return self._teams.by_id[self.team]

    def _next(self) -> Item | None:
        if self._stopped or self._board.cancelled or not self._chat.tree.is_open:
            return None
        return next(iter(planning.ready(self._board, self.wanted.keys() - self._taken)), None)

    def _idle_builder(self, item: Item) -> Agent | None:
        """The one that has worked on this item comes first, as it knows how far it got."""
        assert item.build
        tree, most = self._chat.tree, self._chat.services.settings.builders
        former = tree.children.get(item.build.run)
        idle = [agent for agent in self._builders if not agent.active and agent not in self._reserved]
        if len(self._builders) - len(idle) >= most:
            return None
        if former and not former.active and former not in self._builders:
            agent = former
        elif idle:
            return former if former in idle else idle[0]
        else:
            agent = tree.draft(self._chat.agent, self._spec, item.text, self.team)
        agent.transcript.update(state="queued")
        agent.ends_with_turn = self._by_model
        self._builders.append(agent)
        return agent

    async def _take_items(self, agent: Agent) -> Outcome:
        name, has_landed = self._reserved.pop(agent), False
        try:
            while name:
                has_landed = await self._build(agent, name)
                item = self._next()
                self._taken.add(name := item.id if item else "")
                await self.staff()
        except (Stopped, StoreError) as error:
            self._stopped = str(error)
            return Outcome("partial")
        return Outcome("done" if has_landed else "partial")

    async def _build(self, agent: Agent, name: str) -> bool:
        owner = f"Builder {self._builders.index(agent) + 1}"

        def begun(team: Team) -> Team:
            item = next((item for item in team.items if item.id == name and item.state == "todo"), None)
            if not item:  # the user has dropped or completed it
                return team
            team = board.with_items(team, replace(item, state="doing", owner=owner, why=""))
            return with_build(team, name, phase="building", run=agent.id)

        team = await self._teams.change(self.team, begun)
        if not any(item.id == name and item.state == "doing" and item.owner == owner for item in team.items):
            return True
        building = Building(self._chat, self.team, name, agent, self._spec, self._landing, self._first_runs)
        self.building[agent] = building
        try:
            return await building.carry_out()
        finally:
            del self.building[agent]

    async def _put_back(self) -> None:
        """What a builder had taken when it was stopped before it could begin."""
        await all_ended(agent.worker for agent in self._builders)
        for item in self._board.items:
            if item.id in self.wanted and item.state == "doing":
                with suppress(StoreError):
                    await settle(self._teams, self.team, item.id, state="todo", owner="")


def _line(item: Item, team: Team, room: int) -> str:
    assert item.build
    build, name = item.build, f"{item.id} {one_line(item.text, 80)!r}"
    if item.state == "done":
        check = "its check passed" if build.check else "it has no check"
        size = f"{counted(build.files, 'file')}, +{build.added:,} −{build.removed:,}"
        return f"{name} landed ({size}; {check}). {one_line(build.report, room)}".strip()
    if item.state == "blocked":
        return f"{name} is blocked, and none of it landed. {item.why[: 2 * room]}"
    awaited = ", ".join(other.id for other in item.awaited(team.items))
    return f"{name} waits for {awaited}." if awaited else f"{name} is not built yet."
