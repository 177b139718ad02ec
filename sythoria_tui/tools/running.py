"""A command while it runs: a handle to watch it, wait for it and stop it."""

import asyncio
import math
import os
import re
import shutil
import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path

from sythoria_tui.domain.confinement import Confinement, Launch, Passage, Port
from sythoria_tui.domain.details import Exit
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import encodable, redacted
from sythoria_tui.domain.tools import ToolContext, ToolOutput
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.sandbox.processes import Ending, Process
from sythoria_tui.tools.command_output import CommandOutput
from sythoria_tui.workspace.files.whole import explained

_IS_CMD_EXE = os.name == "nt"
_LONGEST_COMMAND = 100_000  # Linux takes 128 KiB in one argument
_STOPPED = Exit("stopped")
_GAVE_UP = lazy_re(r"proxy ?error|timed ?out|timeout ?error|network timeout", re.IGNORECASE)  # before a `| tail`
_PIECE_SECONDS = 0.05
_LAST_OUTPUT_SECONDS = 2  # a process that is not ours may have been handed the pipe
_NEVER_ASK = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "true",
    "GIT_SEQUENCE_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",  # or a time-out would lose what was printed
}
_NAMING_A_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class RunningCommand:
    """`show_output` gets the output in pieces, on the event loop, and may be replaced at any time."""

    def __init__(self, command: str, context: ToolContext, folder: Path, passage: Passage | None = None) -> None:
        self.command = command
        self._passage = passage
        self._closing: asyncio.Task[None] | None = None
        self.show_output = context.show_output
        self._context, self._folder = context, folder
        self._confinement = context.confinement or _in_worktree(context)
        self._notes: list[str] = []
        self._output = CommandOutput(context.secrets)
        self._loop = asyncio.get_running_loop()
        self._ended = asyncio.Event()
        self._next_piece_at = 0.0
        self._process: Future[Process] = Future()
        self._process.set_running_or_notify_cancel()
        self._ending: Ending | None = None
        self._whole_output: str | None = None
        self._stopped, self._is_awaited = False, True
        threading.Thread(target=self._run, name="sythoria-command", daemon=True).start()

    @property
    def code(self) -> int | None:
        """None while it runs, and if it was stopped. Negative for a signal."""
        return self._ending.code if self._ending and self._ended.is_set() and not self._stopped else None

    async def started(self) -> None:
        await asyncio.wrap_future(self._process)

    async def wait(self, seconds: float | None = None) -> bool:
        """Whether it has ended, and its last piece was shown. Neither a cancel nor the time limit stops it."""
        clock = self._passage.clock if self._passage else self._loop.time
        deadline = clock() + (math.inf if seconds is None else seconds)
        while not self._ended.is_set() and (left := deadline - clock()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(None if seconds is None else max(left, _PIECE_SECONDS)):
                    await self._ended.wait()
        return self._ended.is_set()

    def publish_ports(self, changed: Callable[[tuple[Port, ...]], None]) -> None:
        """Opens those on which it listens in the sandbox, now or later, on the machine's loopback too."""
        if self._passage:
            self._passage.publish(self._process.result().pid, changed)

    async def stop(self) -> None:
        """Returns when all of its processes are gone, even if it is cancelled meanwhile."""
        if self._ending is None:
            self._stopped = True
            self._process.add_done_callback(lambda start: None if start.exception() else start.result().stop())
        self._is_awaited = False
        if self._passage:
            self._passage.withdraw()
        await uninterrupted(self.wait())

    def output(self) -> str:
        """All so far, or both ends of more than a mebibyte. Any thread may ask."""
        return self._output.text(ended=False) if self._whole_output is None else self._whole_output

    def result(self, cut_short: Exit = _STOPPED, words: str = "Stopped before it ended.") -> ToolOutput:
        """The output, with a last line that says how it ended. The arguments serve where it was stopped."""
        text, code = self.output(), self.code
        if not self._ended.is_set():
            details, notes = Exit("running"), ["Still running."]
        elif code is None or self._ending is None:
            details, notes = cut_short, [words]
        else:
            details = Exit("exited", code)
            notes = ["Background processes were stopped: none outlives its command."] * self._ending.left_processes
            notes.append(details.words or "exit code 0")
        if self._confinement and self._ended.is_set():
            notes = [*filter(None, [self._confinement.hint(text, code != 0)]), *notes]
        advice = "\n".join(f"[{note}]" for note in self._notes + self.network_notes() + notes)
        text += "\n" * (text[-1:] not in ("", "\n")) + advice
        return ToolOutput(text, self._ended.is_set() and code != 0, "output", details=details, advice=advice)

    def network_notes(self) -> list[str]:
        return self._passage.said() if self._passage else []

    def _run(self) -> None:
        try:
            with ExitStack() as sandbox:
                with explained(f"run the command in {self._folder}"):
                    launch = Launch(
                        _program(self.command), self._folder, command_environment(self._context, self._folder)
                    )
                    if self._passage:
                        launch = launch._replace(proxy=self._passage.variables)
                    if self._confinement:
                        launch = sandbox.enter_context(self._confinement.around(launch, self._notes))
                    process = Process(launch)
                self._process.set_result(process)
                reader = threading.Thread(target=self._read, args=(process,), name="sythoria-output", daemon=True)
                reader.start()
                self._ending = process.wait()
                reader.join(_LAST_OUTPUT_SECONDS)
            self._whole_output = self._output.text(ended=True)
        except Exception as error:
            if self._process.done():
                raise
            self._process.set_exception(error)
        finally:
            self._on_loop(self._finish)

    def _read(self, process: Process) -> None:
        with process.pipe as pipe:
            while data := pipe.read(1 << 16):
                if self._output.add(data):
                    self._on_loop(lambda: self._loop.call_at(self._next_piece_at, self._show))

    def _on_loop(self, callback: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(callback)

    def _show(self, last: bool = False) -> None:
        self._next_piece_at = self._loop.time() + _PIECE_SECONDS
        if not self._ended.is_set() and (piece := self._output.next_piece(last)):
            self.show_output(piece)

    def _finish(self) -> None:
        try:
            self._show(last=True)
        finally:
            if self._passage:
                self._closing = asyncio.create_task(self._close(self._passage))
                self._closing.add_done_callback(lambda _: self._ended.set())
            else:
                self._ended.set()

    async def _close(self, passage: Passage) -> None:
        gave_up = (self._ending and self._ending.code) or _GAVE_UP.search(self.output()[-2000:])
        await passage.close(failed=self._is_awaited and bool(gave_up))


async def start_command(command: str, context: ToolContext, folder: Path | None = None) -> RunningCommand:
    """Starts it in the folder, or else in the agent's. It has no time limit: the caller waits for it or stops it."""
    check_command(command)
    loopback = context.confinement and context.confinement.loopback
    passage = await context.open_passage(loopback) if loopback and context.open_passage else None
    running = RunningCommand(command, context, folder or context.root, passage)
    try:
        await running.started()
    except asyncio.CancelledError:
        await running.stop()
        raise
    return running


def _in_worktree(context: ToolContext) -> Confinement | None:
    if not context.checkout:
        return None
    from sythoria_tui.sandbox.view import Unconfined

    return Unconfined(context.root, context.checkout)


def check_command(command: str) -> None:
    if not command.strip():
        raise ToolError("The command is empty.")
    if "\0" in command or encodable(command) != command:
        raise ToolError("The command holds a NUL or a broken character. Write it as an escape, such as printf '\\0'.")
    if _IS_CMD_EXE and {"\n", "\r"} & set(command.strip()):
        raise ToolError("cmd.exe would run only the first line. Join the lines with &&, or put them in a script.")
    if len(command.encode()) > _LONGEST_COMMAND:
        raise ToolError(f"The command is over {_LONGEST_COMMAND:,} bytes long. Put it in a script, and run that.")


def _program(command: str) -> list[str]:
    return [command.strip()] if _IS_CMD_EXE else [shutil.which("bash") or "/bin/sh", "-c", "--", command]


def command_environment(context: ToolContext, folder: Path) -> dict[str, str]:
    inherited = without_keys(context.secrets.keys)
    for name in _NAMING_A_REPOSITORY if context.checkout else ():
        inherited.pop(name, None)
    return inherited | _NEVER_ASK | {"PWD": str(folder)}


def without_keys(keys: Collection[str]) -> dict[str, str]:
    """Our variables, other than those that hold one of the keys."""
    real = set(keys) - {""}
    return {
        name: text for name, text in os.environ.items() if text.strip() not in real and redacted(text, real) == text
    }
