"""The `commit` tool, and what a conversation remembers of its commits."""

import json
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, TypeVar

import msgspec

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.call import Call
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.domain.entries import users_deed
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.text import counted
from sythoria_tui.domain.tools import Arguments, Preview, Scope, Tool, ToolContext, ToolOutput
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.features.checkpoints.plugin import Checkpoints
from sythoria_tui.workspace.files.ignore import repository_root
from sythoria_tui.workspace.merging.jobs import attempt

if TYPE_CHECKING:
    from sythoria_tui.features.commit.draft import Draft, Mark

_Value = TypeVar("_Value")
_MARKS, _OFFERED = "commit-marks", "commits-offered"


class CommitArguments(Arguments, frozen=True):
    ALIASES: ClassVar = {"msg": "message", "commit_message": "message"}

    message: str

    def grant_scope(self) -> Scope:
        return Scope("command", "git commit")  # so its hooks are confined as a command is


class Commits(Plugin):
    def __init__(self, chat: Chat) -> None:
        self._chat, self._checkpoints = chat, chat.plugin(Checkpoints)
        about = "Git-commit your changes, not the user's."
        self.tool = Tool(
            "commit", about, CommitArguments, "execute", self._run, self._preview, optional=True, useful=self._useful
        )

    def tools(self, agent: Agent) -> list[Tool]:
        return [] if agent.parent else [self.tool]

    async def before(self, call: Call) -> None:
        """Where there is no sandbox, auto still covers a commit that runs nothing."""
        lacks_sandbox = self._chat.gate.auto and not self._chat.confining.is_supported
        if call.tool is self.tool and lacks_sandbox and not await self.has_hooks(call.context.root):
            call.verdict = call.verdict or "allow"

    async def has_hooks(self, folder: Path) -> bool:
        from sythoria_tui.features.commit.hooks import hook_events
        from sythoria_tui.features.commit.repository import Repository

        return bool(await attempt("commit", lambda: hook_events(Repository(folder))[0]))

    async def draft(self, folder: Path) -> "Draft":
        from sythoria_tui.features.commit.draft import Mark, draw_up

        versions = await self._checkpoints.versions(str(folder))
        return await attempt("commit", partial(draw_up, folder, versions, await self._stored(_MARKS, Mark)))

    async def commit(self, draft: "Draft", message: str, context: ToolContext) -> ToolOutput:
        from sythoria_tui.features.commit.making import checked_message, commit

        return await commit(draft, checked_message(message), context, self._remember)

    async def offer(self, commits: Sequence[str]) -> None:
        """Those of a worktree that has just been applied, oldest first."""
        if not commits:
            return
        await self._store(_OFFERED, commits)
        agent, many = self._chat.agent, counted(len(commits), "commit")
        confirm = self._chat.services.person.confirm
        if confirm and await confirm(f"The changes are applied. Keep the worktree's {many} on your branch too?"):
            await self.keep()
        else:
            await agent.remark(f"Your branch has not moved. To put the worktree's {many} on it: :worktree keep")

    async def keep(self) -> None:
        from sythoria_tui.features.commit.keeping import remake
        from sythoria_tui.features.commit.making import land

        if not (commits := await self._stored(_OFFERED, str)):
            raise SythoriaError("No applied worktree has left commits to keep.")
        project = self._chat.project
        versions = await self._checkpoints.versions(str(project))
        kept = await attempt("keep the commits", partial(remake, project, commits, versions))
        said = await uninterrupted(land(*kept, self._remember))
        await self._store(_OFFERED, [])
        agent = self._chat.agent
        await agent.post(users_deed(f"kept the worktree's {counted(len(commits), 'commit')}", agent.clean(said)))

    def _useful(self) -> bool:
        return os.path.lexists(repository_root(self._chat.project) / ".git")

    async def _preview(self, arguments: CommitArguments, context: ToolContext) -> Preview:
        from sythoria_tui.features.commit.making import checked_message, patch

        message, draft = checked_message(arguments.message), await self.draft(context.root)
        diff = self._chat.agent.clean(await attempt("commit", partial(patch, draft, context)))
        title = f"Commit {counted(len(draft.entries), 'file')} on {draft.repository.branch}"
        return Preview(self._chat.agent.clean(title), diff=diff, detail=message.strip())

    async def _run(self, arguments: CommitArguments, context: ToolContext) -> ToolOutput:
        return await self.commit(await self.draft(context.root), arguments.message, context)

    async def _remember(self, mark: "Mark") -> None:
        await self._store(_MARKS, [*await self._stored(_MARKS, type(mark)), mark])

    async def _stored(self, key: str, kind: type[_Value]) -> list[_Value]:
        stored = await self._chat.services.store.get(self._chat.id, key)
        return [msgspec.convert(each, kind) for each in json.loads(stored or "[]")]

    async def _store(self, key: str, values: Sequence[object]) -> None:
        """With `json`, which carries the lone surrogates that stand for a name's undecodable bytes."""
        await self._chat.services.store.put(self._chat.id, key, json.dumps(msgspec.to_builtins(values)).encode())


PLUGINS = (Commits,)
