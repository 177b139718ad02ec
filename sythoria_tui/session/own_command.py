"""`!command`: the user's own, so it needs no consent and no sandbox."""

import asyncio

from sythoria_tui.agent.call import CallReporter
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.pipeline import live_context
from sythoria_tui.domain.entries import InboxItem
from sythoria_tui.domain.records import CallState, new_id
from sythoria_tui.domain.tools import ToolOutput
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.features.secrets.plugin import Hiding
from sythoria_tui.features.worktrees.plugin import Isolation
from sythoria_tui.tools.shell import Stopped, run_command


async def run_own_command(chat: Chat, command: str, beside_other_work: bool) -> None:
    run = chat.run
    reporter = CallReporter(run, f"own-{new_id(6)}", "!", {"command": command})

    async def keep(state: CallState, output: ToolOutput) -> None:
        reporter.report(state, text := run.clean(output.text))
        await run.post(
            InboxItem(
                kind="command",
                title=f"The user ran: {command}",
                label=f"You ran {command}",
                text=text,
                details=output.details,
                advice=run.clean(output.advice),
                by_user=True,
            )
        )
        chat.plugin(Isolation).recount()

    if not beside_other_work:
        chat.apply_choices()
        run.doing(f"Running {command}")
    reporter.report("running")
    try:
        await chat.confining.share_the_folder(run)
        await chat.plugin(Hiding).learn(run)
        output = await run_command(command, live_context(reporter))
    except Stopped as stopped:
        await uninterrupted(keep("cancelled", stopped.output))
        raise
    except BaseException as error:
        reporter.report("cancelled" if isinstance(error, asyncio.CancelledError) else "failed", "")
        raise
    await uninterrupted(keep("failed" if output.is_error else "done", output))
