"""Working towards a check: the user's goal for the chat, and any command that a child is given."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.call import Call
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.course import Course
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.domain.card import Card
from sythoria_tui.domain.details import Unfinished
from sythoria_tui.domain.errors import SythoriaError, ToolError, UsageError
from sythoria_tui.domain.events import Notice, Status
from sythoria_tui.domain.records import Outcome
from sythoria_tui.domain.settings import USUAL_RUNS
from sythoria_tui.domain.tools import Arguments, Tool, ToolContext, ToolOutput
from sythoria_tui.features.background.plugin import BackgroundCommands
from sythoria_tui.features.checkpoints.plugin import Checkpoints
from sythoria_tui.features.goal.keeping import KeptCheck
from sythoria_tui.folders import checks_folder
from sythoria_tui.tools.running import check_command
from sythoria_tui.workspace.files.ignore import names_in

if TYPE_CHECKING:  # most conversations have no goal, and these are slow to import
    from sythoria_tui.features.goal.check import Check, Verdict
    from sythoria_tui.features.goal.pursuit import Judge, Pursuit

_LONGEST_REASON = 4000


class _Blocked(Arguments, frozen=True):
    reason: str


class _Assignment(NamedTuple):
    check: Check | None
    judge: Judge | None
    mark: Callable[[], int] | None


def checked_goal(command: str) -> str:
    try:
        check_command(command)
    except ToolError as error:
        raise UsageError(f"That cannot be the goal. {error}") from None
    return command.strip()


class Goal(Plugin):
    """The chat's goal is in its record, and lasts until it is met, through any number of turns."""

    def __init__(self, chat: Chat) -> None:
        self._chat, self._kept = chat, KeptCheck(chat.agent)
        self._checkpoints, self._background = chat.plugin(Checkpoints), chat.plugin(BackgroundCommands)
        self._check: Check | None = None  # the goal's, once a turn has needed it
        self._assigned: dict[Agent, _Assignment] = {}
        self._pursuits: dict[Agent, Pursuit] = {}
        self._acting: set[Agent] = set()  # those that have begun to change files since their last step
        self._was_acting = False  # at the last look at the check's files
        self._looking = asyncio.Lock()

    @property
    def command(self) -> str:
        return self._chat.record.goal

    @property
    def allows_changes(self) -> bool:
        return self._chat.services.settings.allow_test_changes or self._chat.record.allows_test_changes

    async def set(self, command: str) -> None:
        """An empty one clears it. The same one again keeps its check as it was."""
        if command != self.command:
            await self._chat.change(goal=command, allows_test_changes=False)
            async with self._looking:
                self._check = None
                await self._kept.forget()

    def assign(
        self, agent: Agent, check: Check | None, judge: Judge | None = None, mark: Callable[[], int] | None = None
    ) -> None:
        """The child's next course works towards the check, and may call `blocked`.

        `judge` takes the place of the check's own, whenever the model stops. `mark` grows when files change, for a
        child whose changes no snapshot records.
        """
        self._assigned[agent] = _Assignment(check, judge, mark)

    def is_check(self, path: str) -> bool:
        """Whether it is a test, a runner's settings, or another file that the last goal found changed in its check."""
        from sythoria_tui.features.goal.conventions import is_runner_settings, is_test

        pursuit = self._pursuits.get(self._chat.agent)
        changed = pursuit.last.changed if pursuit and pursuit.last else ()
        return path in changed or is_test(path) or is_runner_settings(path.rpartition("/")[2])

    def pursuit(self, agent: Agent) -> Pursuit | None:
        """The one in progress, or else the agent's last."""
        return self._pursuits.get(agent)

    def runs_unattended(self) -> bool:
        return bool(self.command)

    def status(self, status: Status) -> Status:
        return replace(status, goal=self._chat.agent.clean(self.command))

    async def opened(self) -> None:
        if self._chat.services.store.durable and names_in(checks_folder()):
            from sythoria_tui.features.goal.swap import recover

            for notice in await asyncio.to_thread(recover, checks_folder()):
                self._chat.services.emit(Notice(notice))
        if self.command and self._chat.record.follows:  # it takes over the check while the other one still has it
            await self._kept.save(await self._current())

    def tools(self, agent: Agent) -> list[Tool]:
        async def give_up(arguments: _Blocked, _: ToolContext) -> ToolOutput:
            if not (pursuit := self._pursuits.get(agent)) or not arguments.reason.strip():
                raise ToolError("Say what stands in the way." if pursuit else "There is no goal. Just say so.")
            pursuit.course.ending = Outcome(
                "partial", "blocked", agent.clean(arguments.reason.strip()[:_LONGEST_REASON])
            )
            return ToolOutput("The work ends here, and the user gets your reason.", details=Unfinished())

        about = "Give up, if the work cannot be done honestly."
        return [Tool("blocked", about, _Blocked, "read", give_up, alone=True, useful=lambda: agent in self._pursuits)]

    async def agent_prepares(self, agent: Agent) -> None:
        self._pursuits.pop(agent, None)

    async def work_begins(self, course: Course) -> None:
        agent = course.agent
        if assignment := self._assigned.pop(agent, None):
            await self._pursue(course, *assignment).show_first()
        elif self.command and not agent.parent and not agent.rights.may_write:
            await agent.remark_once("The goal is not run in Plan mode. It waits for Agent mode.")
        elif not agent.parent and (pursuit := await self._chats_pursuit(course)):
            await pursuit.show_first()

    async def stepping(self, course: Course) -> None:
        await self._stopped_acting(course.agent)
        if not course.agent.parent:
            await self._chats_pursuit(course)

    async def starting(self, call: Call) -> None:
        agent = call.agent
        if call.tool.effect != "read" and agent.spec.folder == self._chat.agent.spec.folder:
            await self.acts(agent)

    async def acts(self, agent: Agent) -> None:
        """What changes in the chat's folder from now until that agent's next step is the model's doing."""
        if agent not in self._acting and self.command:
            self._acting.add(agent)
            if not self._was_acting or not self._check:
                await self._look()

    async def judge(self, course: Course, outcome: Outcome) -> Outcome | None:
        agent = course.agent
        pursuit = self._pursuits.get(agent) if agent.parent else await self._chats_pursuit(course)
        if not pursuit:
            return outcome
        judged = await pursuit.judge(outcome)
        if judged and judged.checked and not agent.parent and pursuit.check is self._check:
            await self.set("")
        return judged

    async def fill_card(self, card: Card) -> Card:
        pursuit = self._pursuits.get(agent := self._chat.agent)
        if not (pursuit and (check := pursuit.check)):
            return card
        first, last = pursuit.first, pursuit.last
        changed, unchecked = last.changed if last else (), last.unchecked if last else ()
        if check is self._check and check.baseline:
            with suppress(SythoriaError):  # the turn has reported it
                changed = tuple((await check.difference()).changed)
        if pursuit.is_stale and card.state != "done":
            last, unchecked = None, ("The goal was not run after the last changes.",)
        return replace(
            card,
            goal=agent.clean(check.command),
            tests_before=first.totals.tests if first and first.totals else None,
            tests=last.totals.tests if last and last.totals else None,
            failing=last.failing if last else (),
            check_changed=tuple(map(agent.clean, changed)),
            unchecked=(*card.unchecked, *unchecked),
        )

    async def agent_ended(self, agent: Agent, report: str) -> None:
        with suppress(SythoriaError):  # the next look makes up for it
            await self._stopped_acting(agent)

    def live_work(self, agent: Agent) -> str:
        pursuit = self._pursuits.get(agent)
        command = (pursuit.check.command if pursuit and pursuit.check else "") if agent.parent else self.command
        applies = command and agent.rights.may_write
        return f"The work is done when this command succeeds: {agent.clean(command)}" if applies else ""

    def _pursue(
        self, course: Course, check: Check | None, judge: Judge | None, mark: Callable[[], int] | None = None
    ) -> Pursuit:
        from sythoria_tui.features.goal.check import Verdict
        from sythoria_tui.features.goal.pursuit import Pursuit

        agent = course.agent

        async def own() -> Verdict:
            return await check.judge(agent, self.allows_changes) if check else Verdict(command="")

        self._pursuits[agent] = Pursuit(course, check, judge or own, mark or partial(self._checkpoints.mark, agent))
        return self._pursuits[agent]

    async def _chats_pursuit(self, course: Course) -> Pursuit | None:
        """The user may set or clear the goal while the turn is under way."""
        agent, pursuit = course.agent, self._pursuits.get(course.agent)
        course.most_runs = agent.services.settings.max_runs or (USUAL_RUNS if self.command else 1)
        if not (self.command and agent.rights.may_write and agent.spec.project == agent.record.project):
            self._pursuits.pop(agent, None)
            return None
        if pursuit and pursuit.check is self._check:
            return pursuit
        await self._look()
        return self._pursue(course, self._check, None)

    async def _current(self) -> Check:
        from sythoria_tui.features.goal.check import Check

        if not self._check:
            self._check = Check(self.command, self._chat.loop.pipeline)
            self._was_acting = await self._kept.load(self._check)
        return self._check

    async def _stopped_acting(self, agent: Agent) -> None:
        if agent in self._acting or (self._was_acting and not self._acting):
            self._acting.discard(agent)
            await self._look()

    async def _look(self) -> None:
        """At the goal's files. What changed while nothing of a turn's was running is the user's doing."""
        async with self._looking:
            if not self.command:
                self._was_acting = False
                return
            check, agent = await self._current(), self._chat.agent
            if check.baseline:
                await check.follow(agent.workspace.scanner, "model" if self._was_acting else "user")
            else:
                await check.start(agent)
            await self._kept.save(check)
            acting = bool(self._acting or (self._background.active and agent.record.state == "running"))
            if acting != self._was_acting:
                await self._kept.note_acting(acting)
            self._was_acting = acting


PLUGINS = (Goal,)
