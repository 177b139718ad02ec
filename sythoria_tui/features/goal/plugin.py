"""The user's own command that says whether the work is done."""

import asyncio
import re
import shlex
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.pipeline import Pipeline
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.agent.run import Run
from sythoria_tui.context.digest import failure_digest
from sythoria_tui.domain.details import Exit
from sythoria_tui.domain.entries import InboxItem, NoteToModel, ToolResult
from sythoria_tui.domain.errors import SythoriaError, ToolError, UsageError
from sythoria_tui.domain.events import Status
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.tools import ToolOutput
from sythoria_tui.tools.running import check_command
from sythoria_tui.tools.shell import SHELL
from sythoria_tui.workspace.files.whole import LARGEST_FILE, digest, read_limited

_CANNOT_START = (126, 127)  # the shell's codes for "not executable" and "not found"
_BAD_SYNTAX = re.compile(r"\S*sh: -c: line \d+: ")  # the shell has no code of its own for that
_FEWEST_TOKENS, _MOST_TOKENS = 300, 3000
_BEFORE_FAILING = "[The work is done when this command succeeds: {command}\nIt fails now:]\n{failures}"
_BEFORE_PASSING = "[This command succeeds now, and must still succeed when the work is done: {command}]"
_STILL_FAILING = "[The work is not done, because this command still fails: {command}]\n{failures}\n"
_TRY_AGAIN = "[Find the cause and change the code. Do not weaken the check.]"
_ONLY_TALKED = "[You changed no file: text in a reply changes nothing. Make the change with a tool call.]"


class Goal(Plugin):
    """It lasts until it is met, through any number of turns."""

    def __init__(self, chat: Chat) -> None:
        self.command, self._run = "", chat.run

    def status(self, status: Status) -> Status:
        return replace(status, goal=self._run.clean(self.command))

    def set(self, command: str) -> None:
        try:
            check_command(command)
        except ToolError as error:
            raise UsageError(f"That cannot be the goal. {error}") from None
        self.command = command.strip()

    def clear(self) -> None:
        self.command = ""

    def runs_unattended(self) -> bool:
        return bool(self.command)

    def live_work(self, run: Run) -> str:
        applies = self.command and not run.parent and run.rights.may_write
        return f"The work is done when this command succeeds: {run.clean(self.command)}" if applies else ""


class GoalChecks:
    """The runs of a goal in one turn."""

    def __init__(self, goal: Goal, run: Run, pipeline: Pipeline) -> None:
        self.hopeless = False  # the shell could not start it, twice in a row
        self.failures = ""  # of its last run; none if that passed
        self.told = 0  # the message that last gave them to the model
        self._goal, self._run, self._pipeline = goal, run, pipeline
        self._could_not_start = False
        self._ending = ToolOutput("")  # of its last run
        self._entries_at_last_try = len(run.transcript.entries)
        self.named: dict[str, str] = {}  # the files that it may name, as its last run left them

    @property
    def applies(self) -> bool:
        return bool(self._goal.command) and self._run.rights.may_write

    async def show_first(self) -> None:
        command = self._goal.command
        passed, failures = await self._try(command)
        title = f"The goal {'passes already' if passed else 'fails so far'}"
        await self._tell(title, command, failures, _BEFORE_PASSING if passed else _BEFORE_FAILING)

    async def met(self) -> bool:
        command, advice = self._goal.command, _TRY_AGAIN if self._model_acted() else _ONLY_TALKED
        passed, failures = await self._try(command)
        if not passed:
            await self._tell("The goal still fails", command, failures, _STILL_FAILING + advice)
            return False
        await self._run.post(
            InboxItem(
                kind="command",
                title=f"The goal is met: {one_line(command, 200)}",
                text="",
                details=self._ending.details,
            )
        )
        if self._goal.command == command:
            self._goal.clear()
        return True

    async def report_changed_files(self) -> None:
        """A check that the work itself has rewritten proves less."""
        named, self.named = self.named, {}
        now = await asyncio.to_thread(_digests, list(named), Path(self._run.spec.folder)) if named else {}
        if changed := [name for name in named if now[name] != named[name]]:
            names = one_line(", ".join(changed), 300)
            await self._run.remark_once(f"This turn changed {names}, which the goal's command names. Review that.")

    def _model_acted(self) -> bool:
        acting = {
            name for name, tool in self._run.rights.permitted().items() if tool.effect != "read" or tool.delegates
        }
        since = self._run.transcript.entries[self._entries_at_last_try :]
        return any(isinstance(entry, ToolResult) and entry.tool in acting for entry in since)

    async def _try(self, command: str) -> tuple[bool, str]:
        run = self._run
        self._entries_at_last_try = len(run.transcript.entries)
        await self.report_changed_files()
        ending = await self._pipeline.run_goal(run, SHELL, {"command": command})
        text = run.clean(ending.output.text)
        if ending.output.shape != "output" and self.applies:
            raise SythoriaError(f"The goal could not be run. {text}")
        self.named = await asyncio.to_thread(_digests, _words(command), Path(run.spec.folder))
        exited, advice = ending.output.details, run.clean(ending.output.advice)
        if isinstance(exited, Exit) and exited.how == "timed_out":
            limit, text = f"{exited.seconds:g} s", text.removesuffix(advice)
            text += (advice := f"[It did not end within {limit}, and was stopped.]")
            await run.remark_once(f"The goal timed out after {limit}. If it needs longer, raise command_timeout.")
        self._ending = ToolOutput("", details=exited, advice=advice)
        could_not_start = (isinstance(exited, Exit) and exited.code in _CANNOT_START) or bool(_BAD_SYNTAX.match(text))
        self.hopeless, self._could_not_start = could_not_start and self._could_not_start, could_not_start
        room = min(max(run.tool_context().result_tokens, _FEWEST_TOKENS), _MOST_TOKENS)
        passed = ending.state == "done"
        output = await asyncio.to_thread(failure_digest, text, room, "; run it to see all")
        self.failures = "" if passed else output
        return passed, output

    async def _tell(self, title: str, command: str, failures: str, for_model: str) -> None:
        transcript, command = self._run.transcript, self._run.clean(command)
        posted = InboxItem(
            kind="command",
            title=f"{title}: {one_line(command, 200)}",
            text=failures,
            details=self._ending.details,
            advice=self._ending.advice,
        )
        (placed,) = await transcript.append(posted)
        note = NoteToModel(text=for_model.format(command=command, failures=failures), delivers=placed.seq)
        self.told = (await transcript.append(note))[0].seq


def _words(command: str) -> list[str]:
    """Whatever on a command line may be a file's name, also in `--config=FILE` and `FILE::test`."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words: list[str] = []
    with suppress(ValueError):
        words.extend(lexer)
    folders = ["", *(word for before, word in pairwise(words) if before == "cd")]
    names = {name for word in words for name in (word, word.partition("=")[2], word.partition("::")[0]) if name}
    return sorted({str(Path(folder, name)) for folder in folders for name in names})


def _digests(names: list[str], folder: Path) -> dict[str, str]:
    found = dict.fromkeys(names, "")
    for name in names:
        with suppress(OSError, ValueError, SythoriaError):
            if (path := folder / name).is_file():
                found[name] = digest(read_limited(path, LARGEST_FILE))
    return found


PLUGINS = (Goal,)
