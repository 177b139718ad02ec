"""`!command`: the user's own, so it needs no consent and no sandbox."""

import asyncio
import os
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

from sythoria_tui.agent.call import CallReporter
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.pipeline import live_context
from sythoria_tui.domain.entries import InboxItem
from sythoria_tui.domain.records import CallState, new_id
from sythoria_tui.domain.tools import ToolContext, ToolOutput
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.features.secrets.plugin import Hiding
from sythoria_tui.features.worktrees.plugin import Isolation
from sythoria_tui.protocol.requests import Terminal
from sythoria_tui.sandbox.processes import PYTHON
from sythoria_tui.tools.running import check_command, command_environment
from sythoria_tui.tools.shell import Stopped, run_command

_NO_LIMIT = 365 * 86_400


def _on_terminal(command: str, terminal: Terminal, context: ToolContext) -> str:
    """A command line that gives it a terminal and the user's own editor. Only pagers stay off: the chat scrolls."""
    check_command(command)
    ours = (name for name, value in command_environment(context, context.root).items() if value != os.getenv(name))
    names = [name for name in ours if not name.endswith(("PAGER", "PWD"))]
    unset = [word for name in names if name not in os.environ for word in ("-u", name)]
    restored = [f"{name}={os.environ[name]}" for name in names if name in os.environ]
    relay = [*PYTHON, str(Path(__file__).with_name("on_terminal.py")), terminal.address]
    size, shell = map(str, (terminal.columns, terminal.rows)), shutil.which("bash") or "/bin/sh"
    return shlex.join(["exec", *relay, *size, "env", *unset, *restored, shell, "-c", "--", command])


async def run_own_command(chat: Chat, command: str, beside_other_work: bool, terminal: Terminal | None) -> None:
    agent = chat.agent
    reporter = CallReporter(agent, f"own-{new_id(6)}", "!", {"command": command})

    async def keep(state: CallState, output: ToolOutput) -> None:
        reporter.report(state, text := agent.clean(output.text))
        await agent.post(
            InboxItem(
                kind="command",
                title=f"The user ran: {command}",
                label=f"You ran {command}",
                text=text,
                details=output.details,
                advice=agent.clean(output.advice),
                by_user=True,
            )
        )
        chat.plugin(Isolation).recount()

    if not beside_other_work:
        chat.apply_choices()
        agent.doing(f"Running {command}")
    reporter.report("running")
    try:
        await chat.confining.share_the_folder(agent)
        await chat.plugin(Hiding).learn(agent)
        context = live_context(reporter)
        if terminal:  # somebody is there, to answer it or to stop it
            context = replace(context, command_timeout=_NO_LIMIT)
        output = await run_command(_on_terminal(command, terminal, context) if terminal else command, context)
    except Stopped as stopped:
        await uninterrupted(keep("cancelled", stopped.output))
        raise
    except BaseException as error:
        reporter.report("cancelled" if isinstance(error, asyncio.CancelledError) else "failed", "")
        raise
    await uninterrupted(keep("failed" if output.is_error else "done", output))
