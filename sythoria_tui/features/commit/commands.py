""":commit, and :worktree keep."""

from functools import partial

from sythoria_tui.agent.call import Call, CallReporter
from sythoria_tui.domain.entries import users_deed
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.records import new_id
from sythoria_tui.domain.tools import ToolContext, ToolOutput
from sythoria_tui.features.checkpoints.plugin import Checkpoints
from sythoria_tui.features.command import Command, Host
from sythoria_tui.features.commit.plugin import CommitArguments, Commits
from sythoria_tui.features.network.plugin import Network
from sythoria_tui.workspace.merging.jobs import attempt


async def _commit(host: Host, message: str) -> None:
    from sythoria_tui.features.commit.making import patch
    from sythoria_tui.features.commit.message import write_message

    async def work() -> None:
        chat, commits = host.chat, host.plugin(Commits)
        chat.apply_choices()
        agent, text = chat.agent, message.strip()
        agent.doing("Committing")
        draft, context = await commits.draft(agent.tool_context().root), await _for_hooks(host)
        if not text:
            agent.doing("Writing the commit message")
            text = await write_message(agent, draft, await attempt("commit", partial(patch, draft, context)))
            agent.doing("Committing")
        checkpoints = host.plugin(Checkpoints)
        async with checkpoints.turn(), checkpoints.covering(agent):  # a hook may change files
            output = await commits.commit(draft, text, context)
        if output.is_error:
            await agent.post(users_deed("tried to commit", agent.clean(output.text)))
            raise SythoriaError("Nothing was committed, because a git hook refused.")
        await agent.post(users_deed("committed this conversation's changes", agent.clean(output.text)))

    host.refuse_if_busy(":commit")
    host.queue(work, f":commit {message}".strip())


async def _for_hooks(host: Host) -> ToolContext:
    """Under auto they may run what the model wrote and nobody has read, so the sandbox holds them here too."""
    chat, commits = host.chat, host.plugin(Commits)
    reporter = CallReporter(chat.agent, f"commit-{new_id(6)}", "commit", {})
    call = Call(reporter, commits.tool, CommitArguments(""), chat.agent.tool_context())
    call.output = ToolOutput("")  # clients know of no such call, so a question for a host stands by itself
    if chat.gate.auto and await commits.has_hooks(call.context.root) and not await chat.confining.confine(call):
        confirm = host.services.person.confirm
        if not (confirm and await confirm("There is no sandbox for git's hooks. Run them without one?")):
            raise SythoriaError(
                "Nothing was committed: there is no sandbox for git's hooks. :auto off runs them without."
            )
    await host.plugin(Network).before(call)
    return call.context


async def _keep(host: Host, _: str) -> None:
    host.refuse_if_busy(":worktree keep")
    host.queue(host.plugin(Commits).keep)


COMMANDS = (
    Command("commit", "[MESSAGE]", "Commit this conversation's changes, and none of yours", _commit),
    Command("worktree keep", "", "Put an applied worktree's commits on your branch", _keep),
)
