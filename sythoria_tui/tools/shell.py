"""shell: one command, with no terminal and no input."""

import asyncio
import os
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from sythoria_tui.domain.details import Exit
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.tools import Arguments, Background, Preview, Scope, Tool, ToolContext, ToolOutput
from sythoria_tui.tools.running import RunningCommand, check_command, start_command
from sythoria_tui.workspace.files.paths import as_named, followed, on_disk, shown

_LONGEST_TIMEOUT = 1800


class Stopped(asyncio.CancelledError):
    """The cancel of a command, with what it had printed."""

    def __init__(self, output: ToolOutput) -> None:
        super().__init__()
        self.output = output


class ShellArguments(Arguments, frozen=True):
    ALIASES: ClassVar[Mapping[str, str]] = {
        "cmd": "command",
        **dict.fromkeys(("workdir", "cwd", "directory", "dir_path", "working_dir", "working_directory"), "folder"),
        **dict.fromkeys(("run_in_background", "is_background"), "background"),
        "dangerouslyDisableSandbox": "unsandboxed",
    }

    command: str
    timeout: int = 0
    folder: str = ""
    background: bool = False
    unsandboxed: bool = False

    def grant_scope(self) -> Scope:
        if self.unsandboxed:
            return Scope("nothing", self.command)
        return Scope("command", f"cd {shlex.quote(self.folder)} && {self.command}" if self.folder else self.command)


async def run_command(command: str, context: ToolContext) -> ToolOutput:
    """The command's output and errors as one text, with its exit code at the end. A cancel raises Stopped."""
    return await _attend(await start_command(command, context), context.command_timeout, None)


async def _shell(arguments: ShellArguments, context: ToolContext) -> ToolOutput:
    folder = _checked_folder(arguments, context)
    running = await start_command(arguments.command, context, folder)
    seconds = min(arguments.timeout, max(_LONGEST_TIMEOUT, context.command_timeout))
    limit = seconds if seconds > 0 else context.command_timeout
    return await _attend(running, limit, context.background, arguments.background)


async def _attend(
    running: RunningCommand, seconds: float, background: Background | None, leave_at_once: bool = False
) -> ToolOutput:
    try:
        if background and (leave_at_once or await _is_sent_away(running, seconds, background)):
            return await background.adopt(running)
        if not background:
            await running.wait(seconds)
        await running.stop()
    except asyncio.CancelledError as cancel:
        with suppress(asyncio.CancelledError):
            await running.stop()
        raise Stopped(running.result(Exit("cancelled"), "Stopped before it ended.")) from cancel
    except Exception:
        await running.stop()
        raise
    advice = "raise the timeout" + ", or for a server or watcher pass background=true" * bool(background)
    words = f"Timed out after {seconds:g} s, and was stopped. If it needs longer, {advice}."
    return running.result(Exit("timed_out", seconds=seconds), words)


async def _is_sent_away(running: RunningCommand, seconds: float, background: Background) -> bool:
    """Waits for the command's end, its time limit, or the user's wish to have it in the background."""
    ending = asyncio.create_task(running.wait(seconds))
    try:
        while True:
            wish = asyncio.create_task(background.requested.wait())
            try:
                await asyncio.wait([ending, wish], return_when=asyncio.FIRST_COMPLETED)
            finally:
                wish.cancel()
            background.requested.clear()
            if ending.done():
                return False
            with suppress(ToolError):  # with no room there, it goes on here
                background.check_room()
                return True
    finally:
        ending.cancel()


async def _preview(arguments: ShellArguments, context: ToolContext) -> Preview:
    folder = _checked_folder(arguments, context)
    title = "Run a command" + " in the background" * arguments.background
    if folder != context.root:
        title += f" in {one_line(shown(folder, context), 200)}" + " of the worktree" * bool(context.checkout)
    elif context.checkout:
        title += " in the worktree"
    return Preview(title + ", outside the sandbox" * arguments.unsandboxed, command=arguments.command)


def _checked_folder(arguments: ShellArguments, context: ToolContext) -> Path:
    """Where the command starts. Raises ToolError for a call that cannot run."""
    check_command(arguments.command)
    _check_place(arguments.command, context)
    if arguments.background:
        if context.background is None:
            raise ToolError("Background commands are not available here. Run it without background.")
        context.background.check_room()
    if not arguments.folder:
        return context.root
    folder = followed(as_named(arguments.folder, context), context)
    if not folder.is_relative_to(context.root):
        raise ToolError(f"{one_line(arguments.folder)} leads outside the project. Give a folder inside it, or none.")
    if not os.path.isdir(on_disk(folder, context)):
        raise ToolError(f"There is no folder {one_line(shown(folder, context))}. Give one of the project, or none.")
    return folder


def _check_place(command: str, context: ToolContext) -> None:
    if context.checkout is None:
        return
    from sythoria_tui.sandbox.view import is_shown_to

    if is_shown_to(command, context.root):
        return
    home = os.path.expanduser("~")
    spelled_out = re.sub(r"(?:(?<![\w/])~|\$HOME|\$\{HOME\})(?=/)", lambda _: home, command)
    checkout = rf"(?<![\w./-]){re.escape(str(context.checkout))}(?![\w-]|\.\w)"
    if re.search(checkout, spelled_out.replace(str(context.root), ".")):
        raise ToolError(
            f"The command names the user's checkout, {context.checkout}, but this run works in a worktree. "
            "Commands start in the worktree: use relative paths."
        )


SHELL = Tool(
    "shell",
    f"Run a {'cmd.exe' if os.name == 'nt' else 'bash'} command, with no stdin. timeout: seconds. "
    "background: for servers. unsandboxed: only if blocked.",
    ShellArguments,
    "execute",
    _shell,
    _preview,
)
