"""One item's way from its worktree to the coordinator's folder. The program marks it done, and never a model."""

import asyncio
import dataclasses
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.answer import final_answer
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.course import Course
from sythoria_tui.agent.pipeline import abandon_open_calls
from sythoria_tui.domain.entries import NoteToModel, ToolResult, UserMessage
from sythoria_tui.domain.errors import StoreError, SythoriaError
from sythoria_tui.domain.records import AgentSpec, Build, Item, Outcome, Team, new_id
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.waiting import stop, uninterrupted
from sythoria_tui.features.background.plugin import BackgroundCommand, BackgroundCommands
from sythoria_tui.features.builds import leavings
from sythoria_tui.features.builds.first_runs import FirstRuns
from sythoria_tui.features.builds.settling import discard_work, landed, settle, with_build
from sythoria_tui.features.checkpoints.comparing import Pair, lines_of
from sythoria_tui.features.checkpoints.plugin import Checkpoints
from sythoria_tui.features.goal.check import Check, Verdict
from sythoria_tui.features.goal.plugin import Goal
from sythoria_tui.features.goal.totals import Totals
from sythoria_tui.features.teams import board
from sythoria_tui.features.teams.teams import Teams
from sythoria_tui.features.worktrees.catching_up import SET_ASIDE
from sythoria_tui.features.worktrees.lifecycle import Worktree, create, recover
from sythoria_tui.features.worktrees.plugin import Isolation

_MOST_RUNS = 4
_MOST_PATHS = 500  # that the board keeps of a landing
_SLOW_TO_REMOVE = 1000  # files; a larger worktree goes after its landing, so that the next need not wait
_LONGEST_REPORT, _LONGEST_REASON = 2000, 1500
_SIZE_INTERVAL = 3  # seconds; measuring the diff reads the whole worktree
_BEGUN_BEFORE = "An earlier builder's unfinished changes are in your folder; `git status` lists them."
_GO_ON = "[Your work on this item was stopped. Your folder is as you left it. Go on.]"
_CONFLICT = (
    "Other work has landed meanwhile, and conflicts with yours in: {files}. Make each file hold both sides' intent, "
    f"without the conflict markers. A file ending in {SET_ASIDE} holds your side of the file next to it: delete it "
    "once that file is right."
)
_SHORTFALLS = {
    "steps": "It ran out of steps.",
    "stuck": "It kept repeating a call.",
    "length": "Its answers were cut off by the output limit.",
    "refused": "The model refused to go on.",
}
_log = logging.getLogger(__name__)


class Stopped(SythoriaError):
    """No item can be built now. This one goes back to "to do", with its work."""


class _Tries(Course):
    def start_next_run(self) -> bool:
        if has_one := super().start_next_run():
            self.agent.transcript.update(requests=0)
        return has_one


class Building:
    """`spec` is the builder's as it would work in the coordinator's folder. `landing` is held from merge to apply."""

    def __init__(
        self,
        chat: Chat,
        team: str,
        item: str,
        agent: Agent,
        spec: AgentSpec,
        landing: asyncio.Lock,
        first_runs: FirstRuns,
    ) -> None:
        self._chat, self._team_id, self._item_id, self._agent, self._spec = chat, team, item, agent, spec
        self._teams, self._landing, self._holds_landing = chat.plugin(Teams), landing, False
        build = self._build
        self._check = Check(build.check, chat.loop.pipeline, build.users_check) if build.check else None
        self._first_runs = first_runs
        self._worktree: Worktree | None = None
        self._conflicts = ""  # the files, as of its last stop
        self._writes = 0  # its calls that may have changed a file
        self._last: Verdict | None = None
        self._tests: dict[str, int] = {}  # how many ran, by the command that has passed
        self._measuring: asyncio.Task[None] | None = None

    async def carry_out(self) -> bool:
        """Says whether the item landed. If it did not, it is blocked, unless this raises."""
        try:
            outcome = await self._work(worktree := await self._enter())
            if not (why := self._shortfall(outcome)):
                await self._land(worktree)
                self._agent.doing("Removing its worktree")
                await discard_work(self._teams, self._team_id, self._item_id)
                return True
        except (asyncio.CancelledError, Stopped, StoreError):
            await uninterrupted(self._leave(state="todo", owner=""))
            raise
        except Exception as error:
            _log.info("An item failed: %s", error, exc_info=not isinstance(error, SythoriaError))
            why = self._agent.explain(error)
        await uninterrupted(self._leave(state="blocked", why=why[:_LONGEST_REASON]))
        return False

    def give_way(self) -> None:
        """Its model is at work, so others may land."""
        if self._holds_landing:
            self._holds_landing = False
            self._landing.release()

    def wrote(self) -> None:
        async def measure() -> None:
            await asyncio.sleep(_SIZE_INTERVAL)
            with suppress(SythoriaError):  # the landing reports it
                await self._measure()

        self._writes += 1
        if not self._measuring or self._measuring.done():
            self._measuring = asyncio.create_task(measure())

    @property
    def _team(self) -> Team:
        return self._teams.by_id[self._team_id]

    @property
    def _build(self) -> Build:
        build = board.find(self._team, self._item_id).build
        assert build
        return build

    async def _note(self, **fields: Any) -> None:
        await self._teams.change(self._team_id, lambda now: with_build(now, self._item_id, **fields))

    async def _enter(self) -> Worktree:
        agent, item = self._agent, board.find(self._team, self._item_id)
        worktree = (await recover(name))[0] if (name := self._build.worktree) else None
        if not (was_begun := worktree is not None):
            agent.doing("Creating a worktree")
            await self._note(worktree=(name := new_id(8)))  # first, so that a crash leaves nothing without an owner
            copy = agent.services.settings.worktree_copy
            worktree = await create(Path(self._spec.folder), name, copy, agent.doing)
        assert worktree
        self._worktree = worktree
        self._chat.plugin(Isolation).enter(worktree)
        spec = replace(self._spec, worktree=str(worktree.folder))
        prompts = [entry.text for entry in agent.transcript.entries if isinstance(entry, UserMessage)]
        if agent.spec.worktree == spec.worktree and prompts[-1:] == [agent.clean(self._build.prompt)]:
            agent.transcript.update(requests=0)
            await abandon_open_calls(agent, "interrupted")
            await agent.transcript.append(NoteToModel(text=_GO_ON))
        else:
            await agent.start_afresh(spec, item.text, self._build.prompt)
            await agent.transcript.append(NoteToModel(text=agent.clean(_surroundings(self._team, item, was_begun))))
        if check := self._check:
            trial = partial(self._try_check, check, worktree)
            check.first_run = trial if was_begun else partial(self._first_runs.verdict, check.command, trial)
        return worktree

    async def _try_check(self, check: Check, worktree: Worktree) -> Verdict:
        earlier = await worktree.pairs()
        verdict = await check.run(self._agent)
        await self._clear_up(worktree, earlier)
        return verdict

    async def _clear_up(self, worktree: Worktree, earlier: Sequence[Pair]) -> None:
        """After a run of a check that lands nothing. What it wrote, such as a report, would conflict with others'."""
        if not self._commands():  # else there is no telling who wrote what
            await asyncio.to_thread(leavings.clear, worktree.folder, earlier, await worktree.pairs())

    def _commands(self) -> list[BackgroundCommand]:
        return [command for command in self._chat.plugin(BackgroundCommands).active if command.owner is self._agent]

    async def _work(self, worktree: Worktree) -> Outcome:
        agent, chat = self._agent, self._chat
        chat.plugin(Goal).assign(agent, self._check, lambda: self._judge(worktree), lambda: self._writes)
        await chat.loop.begin(agent)
        outcome = await chat.loop.work(_Tries(agent, _MOST_RUNS))
        if outcome.reason == "budget" or not agent.rights.may_write:
            raise Stopped("The budget is spent." if agent.rights.may_write else "The switch to Plan mode stopped it.")
        return outcome

    async def _judge(self, worktree: Worktree) -> Verdict:
        """Whenever the builder stops. After a pass it keeps its place, so that nothing lands before it."""
        if not self._holds_landing:
            self._agent.doing("Waiting for its turn to land")
            await self._landing.acquire()
            self._holds_landing = True
        await stop(self._measuring)
        await self._note(phase="checking")
        self._last = verdict = await self._merged_and_checked(worktree)
        if not verdict.passed:
            self.give_way()
            await self._note(phase="building")
        return verdict

    async def _merged_and_checked(self, worktree: Worktree) -> Verdict:
        agent, checks = self._agent, self._checks()
        agent.doing("Merging what has landed")
        self._conflicts = ""
        conflicts = await worktree.catch_up()
        changes = await self._measure()
        if not conflicts and (why := await self._objection(changes, worktree.folder)):
            return Verdict(command="", reason="goal", why=why)
        verdict = Verdict(command="")
        for check, tests, title in () if conflicts else checks:
            found = await self._judged(check, tests)
            if (now := await self._tests_left(check, found, changes)) < tests:
                found = await self._judged(check, tests := now)
            if check is self._check:
                verdict = found
                await self._note(passed=found.passed, tests=tests)
            if not found.passed:
                await self._clear_up(worktree, changes)
                whose = f"That is the check of {title!r}, which landed before." * (check is not self._check)
                return dataclasses.replace(found, why=f"{found.why} {whose}".strip())
            self._tests[check.command] = found.totals.passed if found.totals else 0
        if checks and not conflicts:
            conflicts = await worktree.catch_up()  # the user may have edited meanwhile
        if conflicts:
            self._conflicts = one_line(", ".join(conflicts), 600)
            return Verdict(command="", reason="goal", why=_CONFLICT.format(files=self._conflicts))
        return verdict

    async def _judged(self, check: Check, tests: int) -> Verdict:
        await check.start(self._agent, self._spec.folder, Totals(passed=tests) if tests else None)
        return await check.judge(self._agent, self._chat.plugin(Goal).allows_changes)

    async def _tests_left(self, check: Check, verdict: Verdict, changes: Sequence[Pair]) -> int:
        """How many must run. If too few did, they are counted without this work, as others may have removed some."""
        if not (first := check.first):
            return 0
        if verdict.reason == "check" and verdict.totals and verdict.totals.is_short_of(first):
            totals = (await check.run(self._agent, leavings.taken_out(changes))).totals
            return totals.ran if totals and not totals.errors else first.ran
        return first.ran

    def _checks(self) -> list[tuple[Check, int, str]]:
        """Its own and those of the items that have landed, each command once, with how many tests must run."""
        found: dict[str, tuple[Check, int, str]] = {}
        if check := self._check:
            first = check.first.ran - check.first.errors if check.first else 0
            found[check.command] = check, self._build.tests or first, ""
        for item in self._team.items:
            if (build := item.build) and build.phase == "landed" and build.check and build.check not in found:
                earlier = Check(build.check, self._chat.loop.pipeline, build.users_check)
                found[build.check] = earlier, build.tests, item.text
        return list(found.values())

    async def _objection(self, changes: Sequence[Pair], folder: Path) -> str:
        lost = sum((not change.after) - (not change.before) for change in changes)
        if lost > 0 and not await asyncio.to_thread(_has_files, folder, lost):
            return "It would delete most of the project's files, which a builder may not do."
        return "" if changes or self._check else "No file was changed, so there is nothing to land."

    async def _measure(self) -> list[Pair]:
        assert self._worktree
        changes = [pair for pair in await self._worktree.pairs() if not leavings.is_bytecode(pair.path)]
        legacy = self._agent.services.settings.legacy_encoding
        counts = await asyncio.to_thread(
            lambda: [lines.counts for pair in changes if (lines := lines_of(pair, legacy))]
        )
        await self._note(
            files=len(changes), added=sum(each[0] for each in counts), removed=sum(each[1] for each in counts)
        )
        return changes

    def _shortfall(self, outcome: Outcome) -> str:
        """Why it may not land."""
        unasked = {each.call for each in self._chat.loop.pipeline.denials if each.unasked}
        entries = self._agent.transcript.entries[self._agent.turn :]
        lacked_consent = any(isinstance(entry, ToolResult) and entry.call_id in unasked for entry in entries)
        if lacked_consent and not (self._check and outcome.checked):
            return "It needed consent, and nobody could be asked."
        if outcome.state == "done":
            return ""
        if outcome.reason == "blocked" or not (last := self._last) or last.passed:
            return outcome.why or _SHORTFALLS.get(outcome.reason or "", "It did not finish.")
        if self._conflicts:
            return f"It conflicts with changes that were made meanwhile, in: {self._conflicts}"
        failed = f"The check fails: {one_line(last.command, 200)}" * (last.reason == "goal" and bool(last.command))
        return "\n".join(filter(None, [failed, last.why, "\n".join(last.failing) or last.failures[-800:]]))

    async def _land(self, worktree: Worktree) -> None:
        chat, agent = self._chat, self._agent
        agent.doing("Landing")
        report = final_answer(agent.transcript.entries[agent.turn :])[:_LONGEST_REPORT]
        await self._stop_work(report)
        paths = await asyncio.to_thread(
            leavings.without_bytecode, worktree.folder, await worktree.pending(), self._spec.folder
        )
        await self._note(
            phase="applying", report=report, paths=paths[:_MOST_PATHS], turn=chat.plugin(Checkpoints).number
        )
        await chat.plugin(Goal).acts(chat.agent)
        async with agent.services.workspaces.at(self._spec.folder).writing:
            await uninterrupted(self._apply(worktree, paths, report))

    async def _apply(self, worktree: Worktree, paths: Sequence[str], report: str) -> None:
        def finished(team: Team) -> Team:
            team = with_build(
                landed(team, self._item_id), self._item_id, report=f"{report}\n{worktree.remarks}".strip()
            )
            for item in team.items:
                if item.build and item.build.phase == "landed" and item.build.check in self._tests:
                    team = with_build(team, item.id, tests=self._tests[item.build.check])
            return team

        try:
            is_large = await asyncio.to_thread(_has_files, worktree.folder, _SLOW_TO_REMOVE)
            async with self._chat.plugin(Checkpoints).editing(self._chat.agent, paths):
                await worktree.apply(by_user=False, tidy=not is_large)
            await self._teams.change(self._team_id, finished)
        finally:
            await self._chat.plugin(Goal).agent_ended(self._chat.agent, "")
            self.give_way()
            self._chat.plugin(Isolation).recount()

    async def _stop_work(self, report: str = "") -> None:
        agent, worktree, self._worktree = self._agent, self._worktree, None
        await stop(self._measuring)
        if worktree:
            await asyncio.gather(*(command.stop() for command in self._commands()))
            await agent.engine.drop_summary()
            await self._chat.plugins.agent_ended(agent, report)
            self._chat.plugin(Isolation).leave(worktree)
            await agent.services.workspaces.release(str(worktree.folder))

    async def _leave(self, **fields: Any) -> None:
        self.give_way()
        with suppress(SythoriaError):  # its size is only for show
            if self._worktree:
                await self._measure()
        await self._stop_work()
        with suppress(StoreError):  # the next start of this board finds out how it stands
            await settle(self._teams, self._team_id, self._item_id, **fields)


def _surroundings(team: Team, item: Item, was_begun: bool) -> str:
    assert item.build
    others = "; ".join(one_line(other.text, 100) for other in team.items if other.id != item.id)
    lines = [f"Your item is: {one_line(item.text, 200)}", f"The other items are not yours: {others}" * bool(others)]
    for other in team.items:
        if other.id in item.build.after:
            report = other.build.report if other.build else ""
            lines.append(f"{one_line(other.text, 100)!r} is done, and in your folder. {report}".strip())
    return "[" + "\n".join(filter(None, [*lines, _BEGUN_BEFORE * was_begun])) + "]"


def _has_files(folder: Path, at_least: int) -> bool:
    """Hidden ones do not count, as `rm -rf *` spares them."""

    def shown() -> Iterator[str]:
        for _, folders, files in os.walk(folder):
            folders[:] = [name for name in folders if not name.startswith(".")]
            yield from (name for name in files if not name.startswith("."))

    return len(list(islice(shown(), at_least))) == at_least
