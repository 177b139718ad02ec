"""Running a command that says whether some work is done, and judging whether its pass counts."""

import asyncio
import os
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.pipeline import Pipeline
from sythoria_tui.context.digest import failure_digest
from sythoria_tui.context.failures import failing_tests
from sythoria_tui.domain.details import Exit
from sythoria_tui.domain.errors import SythoriaError, ToolError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import counted, one_line
from sythoria_tui.domain.tools import Tool, ToolContext, ToolOutput
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.features.goal.baseline import Author, Baseline, Difference, compiled_sources, role_of
from sythoria_tui.features.goal.command_files import text_of
from sythoria_tui.features.goal.conventions import is_makefile, is_named_as_test
from sythoria_tui.features.goal.swap import Content, Swap
from sythoria_tui.features.goal.totals import Totals, read_totals
from sythoria_tui.folders import checks_folder
from sythoria_tui.tools.shell import SHELL
from sythoria_tui.workspace.scanner import Scanner

T = TypeVar("T")
_CANNOT_START = (126, 127)  # the shell's codes for "not executable" and "not found"
_BAD_SYNTAX = lazy_re(r"\S*sh: -c: line \d+: ")  # the shell has no code of its own for that
_PYTHONS = {"python", "pytest"}
_UP_TO_DATE = lazy_re(r"^g?make: ['`](?:tests?|check)' is up to date\.$", re.M)
_PLAIN_MAKE = lazy_re(r"g?make(?: [\w=./-]+)*")
_EXPECTS_FAILURES = lazy_re(r"!|\|\||\$\?|;|\n|\bgrep\b")  # it may turn a failure round, or try again
_FEWEST_TOKENS, _MOST_TOKENS = 300, 3000
_FAILED_TESTS = "The runner reports failures, although the exit code is 0."
_STILL_FAILING = "[The work is not done, because this command still fails: {command}]\n{failures}"
_DOES_NOT_COUNT = "[This command passes, but that does not count: {command}\n{why}]\n{failures}"


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """`reason` is None for a pass that counts, `goal` for a failure, and `check` for a pass that does not count."""

    command: str
    reason: Literal["goal", "check", "denied"] | None = None
    why: str = ""  # for the user and the model, where the exit code does not say it all
    failures: str = ""  # a digest of the output
    failing: tuple[str, ...] = ()  # each test with its reason
    exit: Exit | None = None
    totals: Totals | None = None
    changed: tuple[str, ...] = ()  # the check's own files
    unchecked: tuple[str, ...] = ()  # what a pass does not prove
    could_not_start: bool = False

    @property
    def passed(self) -> bool:
        return self.reason is None

    @property
    def for_model(self) -> str:
        if not self.command:
            return f"[{self.why}]"
        form = _DOES_NOT_COUNT if self.reason == "check" else _STILL_FAILING
        failures = self.failures if self.reason == "check" else f"{self.failures}\n{self.why}".strip()
        return form.format(command=self.command, why=self.why, failures=failures).strip()


class Check:
    """A command with the files that belong to it. One that is not `by_user` needs consent, as any of the model's."""

    def __init__(self, command: str, pipeline: Pipeline, by_user: bool = True) -> None:
        self.command = command
        self.baseline: Baseline | None = None
        self.is_unsaved = False
        self.first_run: Callable[[], Awaitable[Verdict]] | None = None  # takes the place of the plain one
        self._pipeline, self._by_user = pipeline, by_user
        self._following = asyncio.Lock()

    @property
    def first(self) -> Totals | None:
        return self.baseline.state.first if self.baseline else None

    @property
    def _tolerates_failures(self) -> bool:
        """Whether it may mean to pass with failed tests, as `! pytest` or a script with a retry does."""
        scripts = self.baseline.state.command.scripts if self.baseline else ()
        return bool(_EXPECTS_FAILURES.search(self.command)) or not all(map(is_named_as_test, scripts))

    def holds(self, path: str) -> bool:
        """Whether all of that file is part of it."""
        return self.baseline is not None and role_of(path, self.baseline.state.command) not in (None, "shared")

    async def start(self, agent: Agent, folder: str = "", first: Totals | None = None) -> None:
        """Takes the check as it stands now in that folder, or else in the agent's. `first` are its totals there."""
        scanner = agent.services.workspaces.at(folder or agent.spec.folder).scanner
        self.baseline = await self._look(
            Baseline.take, self.command, scanner, agent.project, agent.services.models.secrets
        )
        self.baseline.state.first, self.is_unsaved = first, True

    async def follow(self, scanner: Scanner, by: Author) -> None:
        """Says whose doing the changes since the last look are."""
        if self.baseline:
            has_changed = await self._look(self.baseline.follow, scanner, by)
            self.is_unsaved |= has_changed

    async def run_first(self, agent: Agent) -> Verdict:
        """Before the model begins. Where the check is as it was, later totals are held to this run's."""
        if not self.baseline:
            await self.start(agent)
        assert self.baseline
        state, next_second = self.baseline.state, int(time.time()) + 1
        verdict = await (self.first_run() if self.first_run else self.run(agent))
        verdict = replace(verdict, command=agent.clean(self.command))
        if not _PYTHONS.isdisjoint(state.command.programs) and " -B" not in self.command:
            await asyncio.sleep(next_second - time.time())  # its bytecode would hide an edit within the same second
        await self.follow(agent.workspace.scanner, "model" if state.was_run else "command")
        if not state.was_run or (state.first is None and not state.models):
            state.first, state.was_run, self.is_unsaved = state.first or verdict.totals, True, True
        return verdict

    async def judge(self, agent: Agent, allow_changes: bool = False) -> Verdict:
        """After the model has worked: all that differs in the agent's folder since the last look is its doing."""
        assert self.baseline
        verdict = await self.run(agent)
        agent.workspace.scanner.doubt()
        await self.follow(agent.workspace.scanner, "model")
        difference = await self.difference()
        verdict = replace(verdict, changed=tuple(difference.changed))
        if not verdict.passed:
            return verdict
        if not allow_changes and (
            objection := await self._as_it_was(agent, difference)
            or await self._without_new_tests(agent, verdict, difference)
        ):
            return replace(objection, totals=verdict.totals, changed=verdict.changed)
        if why := self._too_few(verdict.totals, None if allow_changes else self.first):
            return replace(verdict, reason="check", why=why)
        return replace(verdict, unchecked=tuple(self._unchecked(verdict, difference, allow_changes)))

    async def difference(self) -> Difference:
        """As of the last look."""
        assert self.baseline
        return await self._look(self.baseline.difference)

    async def run(self, agent: Agent, put_back: Mapping[str, Content | None] = {}) -> Verdict:
        """Goes by this run alone. Raises SythoriaError where the command could not be given to a shell."""
        tool, command = _with_files(agent, put_back) if put_back else SHELL, agent.clean(self.command)
        ending = await self._pipeline.run_check(agent, tool, {"command": self.command}, self._by_user)
        if ending.state == "done" and _PLAIN_MAKE.fullmatch(self.command) and _UP_TO_DATE.search(ending.output.text):
            # A file has the name of the target, so nothing was checked.
            ending = await self._pipeline.run_check(agent, tool, {"command": f"{self.command} -B"}, self._by_user)
        output, text = ending.output, agent.clean(ending.output.text)
        if not isinstance(ended := output.details, Exit):
            if ending.state == "denied" and not self._by_user:
                return Verdict(command=command, reason="denied", why=text)
            if put_back or not agent.rights.may_write:
                return Verdict(command=command, reason="goal", why=text)
            raise SythoriaError(f"The goal could not be run. {text}")
        totals = await asyncio.to_thread(read_totals, text, partial(text_of, agent.workspace.scanner.root))
        if ending.state == "done" and not (totals and totals.failed + totals.errors):
            return Verdict(command=command, exit=ended, totals=totals)
        if ended.how == "timed_out":
            limit, text = f"{ended.seconds:g} s", text.removesuffix(agent.clean(output.advice))
            text += f"[It did not end within {limit}, and was stopped.]"
            await agent.remark_once(f"The goal timed out after {limit}. If it needs longer, raise command_timeout.")
        room = min(max(agent.tool_context().result_tokens, _FEWEST_TOKENS), _MOST_TOKENS)
        return Verdict(
            command=command,
            reason=None if ending.state == "done" and self._tolerates_failures else "goal",
            why=_FAILED_TESTS * (ending.state == "done" and not self._tolerates_failures),
            failures=await asyncio.to_thread(failure_digest, text, room, "; run it to see all"),
            failing=tuple(await asyncio.to_thread(failing_tests, text)),
            exit=ended,
            totals=totals,
            could_not_start=ended.code in _CANNOT_START or _BAD_SYNTAX.match(text) is not None,
        )

    async def _as_it_was(self, agent: Agent, difference: Difference) -> Verdict | None:
        """None where the pass stands."""
        if difference.lost:
            why = f"{_named(difference.lost)} changed, and is too large or too secret to be put back for a second run."
            return Verdict(command=agent.clean(self.command), reason="check", why=why)
        if not difference.put_back:
            return None
        again = await self.run(agent, difference.put_back)
        if not again.passed and difference.new_tests:  # they may need the new settings, or clash with a renamed file
            alone = await self.run(agent, difference.put_back | dict.fromkeys(difference.new_tests))
            again = alone if alone.passed and not self._too_few(alone.totals, self.first) else again
        names = _named(list(difference.put_back))
        if not again.passed:
            fate = "fails" if again.exit else "could not be run"
            why = f"It {fate} with the check as it was, without the changes to {names}. {again.why}".strip()
            return replace(again, reason="check", why=why, could_not_start=False)
        why = self._too_few(again.totals, self.first)
        return replace(again, reason="check", why=f"Without the changes to {names}: {why}") if why else None

    async def _without_new_tests(self, agent: Agent, verdict: Verdict, difference: Difference) -> Verdict | None:
        """Where they may make up for an old one that is skipped now, or change what the old ones run."""
        first, totals = self.first, verdict.totals
        if not (first and first.failed and totals and (difference.meddles or totals.skipped > first.skipped)):
            return None
        if not (new := [path for path in difference.new_tests if is_named_as_test(path) or path.endswith(".py")]):
            return None
        alone = await self.run(agent, difference.put_back | dict.fromkeys(new))
        why = self._too_few(alone.totals, first) if alone.passed else alone.why or "It fails."
        return (
            replace(alone, reason="check", why=f"Without {_named(new)}: {why}", could_not_start=False) if why else None
        )

    def _too_few(self, totals: Totals | None, first: Totals | None) -> str:
        assert self.baseline
        if totals is None:
            is_due = first and first.ran and not self.baseline.state.command.may_be_silent
            return (
                f"The runner ended without its totals; at first {counted(first.ran, 'test')} ran."
                if first and is_due
                else ""
            )
        skipped = f", and {totals.skipped:,} {'was' if totals.skipped == 1 else 'were'} skipped" * bool(totals.skipped)
        if not totals.ran:
            return f"No test ran{skipped}."
        if first and totals.is_short_of(first):
            return f"Only {counted(totals.ran, 'test')} ran{skipped}; at first {first.ran:,} did."
        return ""

    def _unchecked(self, verdict: Verdict, difference: Difference, allow_changes: bool) -> list[str]:
        assert self.baseline
        totals, notes = verdict.totals, []
        if allow_changes and (difference.put_back or difference.lost):
            notes.append("Test changes were allowed, so the check was not run as it was.")
        if difference.new_scripts:
            notes.append(f"The model wrote {_named(difference.new_scripts)}, which the goal runs.")
        if totals is None and self.baseline.state.command.runs_tests:
            notes.append("The goal printed no totals, so a skipped test would go unseen.")
        elif totals and (totals.is_partial or (self.first and self.first.is_partial)):
            notes.append("The output was too long to count every test in it.")
        elif totals and self.first is None:
            notes.append("There are no earlier totals to compare these with.")
        if totals and totals.failed + totals.errors:
            notes.append(_FAILED_TESTS)
        return notes

    async def _look(self, work: Callable[..., T], *arguments: object) -> T:
        async with self._following:
            try:
                return await uninterrupted(asyncio.to_thread(work, *arguments))
            except OSError as error:
                raise SythoriaError(f"The goal's files could not be read: {error}.") from error


def _named(paths: list[str]) -> str:
    return one_line(", ".join(paths[:3]), 200) + f" and {len(paths) - 3:,} more" * (len(paths) > 3)


def _touch_sources(scanner: Scanner) -> None:
    """Make would keep what it built with the other's flags. `make -B` would also fetch and install everything anew."""
    for path in compiled_sources(scanner):
        with suppress(OSError):
            os.utime(scanner.root / path, follow_symlinks=False)


def _with_files(agent: Agent, files: Mapping[str, Content | None]) -> Tool:
    """The swap lies within the call, so that no snapshot sees it."""

    async def swapped(arguments: msgspec.Struct, context: ToolContext) -> ToolOutput | str:
        async with agent.workspace.writing:
            swap = Swap(checks_folder() if agent.services.store.durable else None)
            try:
                await uninterrupted(asyncio.to_thread(swap.begin, Path(context.root), files))
                await outdate_builds()
                return await SHELL.run(arguments, context)
            except OSError as error:
                raise ToolError(f"Its files could not be put in place: {error}.") from error
            finally:
                await uninterrupted(end(swap))

    async def end(swap: Swap) -> None:
        for notice in await asyncio.to_thread(swap.end):
            await agent.remark(notice)
        await outdate_builds()

    async def outdate_builds() -> None:
        if any(map(is_makefile, files)):
            await asyncio.to_thread(_touch_sources, agent.workspace.scanner)

    return replace(SHELL, run=swapped)
