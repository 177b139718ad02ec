"""One open conversation: its run, its children and its plug-ins."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sythoria_tui.agent.confining import Confining
from sythoria_tui.agent.consent import Consenting, Gate
from sythoria_tui.agent.loop import Loop, deliver
from sythoria_tui.agent.pipeline import abandon_open_calls
from sythoria_tui.agent.plugin import Plugin, Plugins
from sythoria_tui.agent.preamble import Preambles
from sythoria_tui.agent.run import Run
from sythoria_tui.agent.services import Services
from sythoria_tui.agent.tree import Tree
from sythoria_tui.context.prompt import PromptBuilder
from sythoria_tui.domain.entries import AssistantMessage, NoteToModel, UserMessage
from sythoria_tui.domain.errors import StoreError
from sythoria_tui.domain.records import Conversation, RunKind, RunSpec, new_id
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.tools import Tool
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.features.background.plugin import BackgroundCommands
from sythoria_tui.features.checkpoints.plugin import Checkpoints
from sythoria_tui.features.delegation.plugin import Delegation
from sythoria_tui.features.file_checks.plugin import LineNumberGuard, OverwriteGuard, SyntaxCheck
from sythoria_tui.features.goal.plugin import Goal
from sythoria_tui.features.recall.plugin import recall_tool
from sythoria_tui.features.teams.plugin import TeamWork
from sythoria_tui.features.teams.teams import Teams
from sythoria_tui.features.worktrees.plugin import Isolation
from sythoria_tui.session.plugins import setup_plugins
from sythoria_tui.session.selection import Selection
from sythoria_tui.session.work import Typed
from sythoria_tui.workspace.attaching.attachments import attach


def new_record(project: Path, isolated: bool, follows: str = "") -> Conversation:
    name = new_id(8)
    return Conversation(
        id=name, root=name, project=str(project), created=time.time(), isolated=isolated, follows=follows
    )


class _Recall(Plugin):
    def tools(self, run: Run) -> list[Tool]:
        return [recall_tool(run.transcript)]


class Chat:
    """`records` are the chat's and then its children's. One that is not `stored` is saved with its first entry."""

    def __init__(
        self,
        services: Services,
        records: Sequence[Conversation],
        stored: bool,
        selection: Selection,
        gate: Gate,
        goal: Goal,
        prompt: PromptBuilder,
    ) -> None:
        self._services, self._selection = services, selection
        record = replace(records[0], state="interrupted") if records[0].state == "running" else records[0]
        plugins = Plugins()
        self.run = Run(
            services, plugins, record, RunSpec(model=selection.current, project=record.project), None, stored
        )
        self.id, self.transcript, self.engine = self.run.id, self.run.transcript, self.run.engine
        self.loop = Loop(plugins, Preambles(prompt, services.toolbox))
        self.tree = Tree(self.run, self.loop, records[1:])
        self.teams = Teams(self.tree)
        self.background = BackgroundCommands()
        self.isolation = Isolation(self.run, self.tree)
        self.checkpoints = Checkpoints(self.run, self.background, self.isolation)
        self.confining = Confining(services.settings.sandbox.writable)
        plugins.add(
            goal,
            _Recall(),
            Delegation(self.tree),
            TeamWork(self.teams),
            self.background,
            SyntaxCheck(),
            *setup_plugins(self.run, self.checkpoints),
            OverwriteGuard(),
            LineNumberGuard(),
            Consenting(gate, self.confining),
            self.confining,
            self.checkpoints,  # after all that may still refuse a call, or change files while closing
            self.isolation,
        )

    @property
    def record(self) -> Conversation:
        return self.transcript.record

    @property
    def project(self) -> Path:
        return Path(self.record.project)

    @property
    def can_continue(self) -> bool:
        return self.record.state in ("partial", "interrupted")

    @property
    def last_answer(self) -> str:
        """With which the last turn ended, if nothing has been said since."""
        items = self.transcript.view.items
        last = next(reversed(items.values())).entry if items and self.record.state in ("done", "partial") else None
        return last.text.strip() if isinstance(last, AssistantMessage) and not last.calls else ""

    @property
    def choices_changed(self) -> bool:
        """Whether the mode, model or folder is no longer that of the turn in progress."""
        spec = self.run.spec
        return self._spec(spec.tools) != spec or self.record.isolated != bool(spec.worktree)

    async def load(self) -> None:
        await self.transcript.load()
        if sent := self.transcript.last_sent:
            self.engine.tokens = sent.tokens
        await self.teams.load()

    async def change(self, **fields: Any) -> None:
        """Changes the record, and saves it unless nothing has been said yet."""
        self.transcript.update(**fields)
        if self.transcript.stored:
            await self.transcript.append()

    def apply_choices(self) -> None:
        """Between turns, points the run at the mode, model and folder that the user has chosen since."""
        self.run.take_spec(self._spec(()))

    async def prepare_turn(self) -> None:
        self.transcript.update(state="running")
        await self.isolation.ensure()
        available = await self._services.toolbox.available(self._spec(()))
        self.run.take_spec(self._spec(self._services.toolbox.for_chat(available)))
        self.tree.allow_new_starts()

    async def spec_for(self, kind: RunKind, title: str) -> RunSpec:
        """For a child that the user starts."""
        known = await self.loop.known_tools(self.run, self._spec(()))
        tools = [known[name] for name in self._services.toolbox.for_chat(known) if name in known]
        return await self.tree.child_spec(self._spec(()), tools, kind, title)

    async def catch_up(self) -> None:
        """Commits what is owed to the model: results for calls that a crash cut off, and the inbox."""
        await abandon_open_calls(self.run, "interrupted")
        await deliver(self.run)

    async def say(self, typed: Typed, pinned: bool = False) -> None:
        """Commits a message, after all that came before it."""
        added = [text for plugin in self.loop.plugins if (text := await plugin.user_says(typed.text))]
        await uninterrupted(self._commit(typed, pinned, [NoteToModel(text=self.run.clean(text)) for text in added]))

    async def opened(self) -> None:
        for child in self.tree.children.values():
            self._services.emit(child.describe())
        for plugin in self.loop.plugins:
            await plugin.opened()

    async def stop_children(self) -> None:
        """Those that still run are left as interrupted."""
        await self.tree.close()
        await self.background.stop_all()
        await self.engine.drop_summary()

    async def close(self) -> None:
        """Its own work has been stopped."""
        await self.stop_children()
        for plugin in self.loop.plugins:
            await plugin.closed()
        if self.transcript.stored:
            with suppress(StoreError):
                await self._services.store.save(self.record)  # a summary's usage may have come after the last entry
            await self._services.store.unlock(self.id)

    async def _commit(self, typed: Typed, pinned: bool, notes: list[NoteToModel]) -> None:
        run = self.run
        attached = await attach(typed.text, run.tool_context())
        named = {file.path for file in attached.attachments}
        given = (replace(file, text=run.clean(file.text)) for file in typed.attachments if file.path not in named)
        await self.catch_up()
        if not self.record.title:
            self.transcript.update(title=one_line(typed.text))
        message = UserMessage(text=typed.text, attachments=(*given, *attached.attachments), pinned=pinned)
        await self.transcript.append(message, *notes)
        for problem in attached.problems:
            await run.remark(run.clean(problem))

    def _spec(self, tools: tuple[str, ...]) -> RunSpec:
        return RunSpec(
            model=self._selection.current,
            project=str(self.project),
            worktree=self.isolation.folder,
            tools=tools,
            mode=self._selection.mode,
            max_steps=self._services.settings.max_steps,
        )
