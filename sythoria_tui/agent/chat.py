"""One open conversation: its agent, its children and its plug-ins."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.confining import Confining
from sythoria_tui.agent.consent import Consenting, Gate
from sythoria_tui.agent.loop import Loop, deliver
from sythoria_tui.agent.pipeline import abandon_open_calls
from sythoria_tui.agent.preamble import Preambles
from sythoria_tui.agent.services import Services
from sythoria_tui.agent.stages import Plugins, Stages
from sythoria_tui.agent.toolbox import Toolbox
from sythoria_tui.agent.tree import Tree
from sythoria_tui.context.prompt import PromptBuilder
from sythoria_tui.domain.entries import AssistantMessage, Attachment, NoteToModel, UserMessage
from sythoria_tui.domain.errors import StoreError
from sythoria_tui.domain.model import ModelChoice
from sythoria_tui.domain.records import AgentKind, AgentSpec, Conversation, Mode, new_id
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.tools import Tool
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.workspace.attaching.attachments import attach

P = TypeVar("P", bound=Stages)


def new_record(project: Path, isolated: bool, follows: str = "") -> Conversation:
    name = new_id(8)
    return Conversation(
        id=name, root=name, project=str(project), created=time.time(), isolated=isolated, follows=follows
    )


def next_record(source: Conversation, keeps_goal: bool = False) -> Conversation:
    """For a conversation that goes on from another, in its mode and on its budget."""
    record = new_record(Path(source.project), source.isolated, source.id)
    record = replace(record, mode=source.mode or "agent", budget=source.budget or source.id)
    return replace(record, goal=source.goal, allows_test_changes=source.allows_test_changes) if keeps_goal else record


class Typed(Struct, frozen=True):
    """A message that waits for the model's next step."""

    text: str
    attachments: tuple[Attachment, ...] = ()


class Choices(Protocol):
    """What the user has chosen for the next turn."""

    mode: Mode

    @property
    def current(self) -> ModelChoice: ...


class Outfit(Struct, frozen=True):
    """What a session gives each of its conversations."""

    services: Services
    selection: Choices
    gate: Gate
    prompt: PromptBuilder
    plugins: Sequence[Callable[["Chat"], Stages]]
    hosts_tools: Sequence[Tool] | None


class Chat:
    """`records` are the chat's and then its children's. One that is not `stored` is saved with its first entry."""

    def __init__(self, outfit: Outfit, records: Sequence[Conversation], stored: bool) -> None:
        services = self.services = outfit.services
        self.selection, self.gate, self.plugins = outfit.selection, outfit.gate, Plugins()
        self.worktree = ""  # the folder that stands for the project, while it has one
        record = replace(records[0], state="interrupted") if records[0].state == "running" else records[0]
        spec = AgentSpec(model=self.selection.current, project=record.project)
        self.agent = Agent(services, self.plugins, record, spec, None, stored)
        self.id, self.transcript, self.engine = self.agent.id, self.agent.transcript, self.agent.engine
        self.toolbox = Toolbox(self.plugins, outfit.hosts_tools)
        preambles = Preambles(outfit.prompt, self.toolbox, lambda: self.gate.auto and self.confining.is_supported)
        self.loop = Loop(self.plugins, self.toolbox, preambles)
        self.tree = Tree(self.agent, self.loop, records[1:])
        self.confining = Confining(services.workspaces)
        self._by_kind: dict[object, Stages] = {}
        self.plugins += [*map(self.plugin, outfit.plugins), Consenting(self.gate, self.confining), self.confining]
        self.toolbox.check(self.agent)

    def plugin(self, kind: Callable[["Chat"], P]) -> P:
        if kind not in self._by_kind:
            self._by_kind[kind] = kind(self)
        return cast(P, self._by_kind[kind])

    @property
    def folder(self) -> str:
        """Where its next turn works."""
        return self.worktree or self.record.project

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
    def has_plan(self) -> bool:
        return bool(self.last_answer) and "plan" in (self.selection.mode, self.agent.spec.mode)

    @property
    def choices_changed(self) -> bool:
        """Whether the mode, model or folder is no longer that of the turn in progress."""
        spec = self.agent.spec
        return self._spec(spec.tools) != spec or self.record.isolated != bool(spec.worktree)

    async def load(self) -> None:
        await self.transcript.load()
        if sent := self.transcript.last_sent:
            self.engine.tokens = sent.tokens
        for plugin in self.plugins:
            await plugin.load()

    async def change(self, **fields: Any) -> None:
        """Changes the record, and saves it unless nothing has been said yet."""
        self.transcript.update(**fields)
        if self.transcript.stored:
            await self.transcript.append()

    def apply_choices(self) -> None:
        """Between turns, points the agent at the mode, model and folder that the user has chosen since."""
        self.agent.take_spec(self._spec(()))

    async def prepare_turn(self) -> None:
        self.transcript.update(state="running", had_auto=self.gate.auto)
        for plugin in self.plugins:
            await plugin.turn_begins()
        tools = await self.toolbox.for_chat(self.agent, self._spec(()))
        self.agent.take_spec(self._spec(tuple(tool.name for tool in tools)))
        self.tree.allow_new_starts()

    async def spec_for(self, kind: AgentKind, title: str, may_write: bool = False) -> AgentSpec:
        """For a child that the user starts."""
        tools = await self.toolbox.for_chat(self.agent, self._spec(()))
        return await self.tree.child_spec(self._spec(()), tools, kind, title, may_write)

    async def catch_up(self) -> None:
        """Commits what is owed to the model: results for calls that a crash cut off, and the inbox."""
        await abandon_open_calls(self.agent, "interrupted")
        await deliver(self.agent)

    async def say(self, typed: Typed, pinned: bool = False) -> None:
        """Commits a message, after all that came before it."""
        for plugin in self.plugins:
            await plugin.message_came(typed.text, typed.attachments)
        added = [text for plugin in self.plugins if (text := await plugin.vet_message(typed.text))]
        called = [text for plugin in self.plugins if (text := await plugin.user_says(typed.text))]
        notes = [NoteToModel(text=self.agent.clean(text), calls_up=text in called) for text in added + called]
        await uninterrupted(self._commit(typed, pinned, notes))

    async def opened(self) -> None:
        for child in self.tree.children.values():
            self.services.emit(child.describe())
        for plugin in self.plugins:
            await plugin.opened()

    async def stop_children(self) -> None:
        """Those that still run are left as interrupted."""
        await self.tree.close()
        for plugin in self.plugins:
            await plugin.interrupt()
        await self.engine.drop_summary()

    async def close(self) -> None:
        """Its own work has been stopped."""
        await self.stop_children()
        for plugin in self.plugins:
            await plugin.closing()
        for plugin in self.plugins:
            await plugin.closed()
        if self.transcript.stored:
            with suppress(StoreError):
                await self.services.store.save(self.record)  # a summary's usage may have come after the last entry
            await self.services.store.unlock(self.id)

    async def _commit(self, typed: Typed, pinned: bool, notes: list[NoteToModel]) -> None:
        agent = self.agent
        attached = await attach(typed.text, agent.tool_context())
        named = {file.path for file in attached.attachments}
        given = (replace(file, text=agent.clean(file.text)) for file in typed.attachments if file.path not in named)
        await self.catch_up()
        if not self.record.title:
            self.transcript.update(title=one_line(typed.text))
        message = UserMessage(text=typed.text, attachments=(*given, *attached.attachments), pinned=pinned)
        await self.transcript.append(message, *notes)
        for problem in attached.problems:
            await agent.remark(agent.clean(problem))

    def _spec(self, tools: tuple[str, ...]) -> AgentSpec:
        return AgentSpec(
            model=self.selection.current,
            project=str(self.project),
            worktree=self.worktree,
            tools=tools,
            mode=self.selection.mode,
            max_steps=self.services.settings.max_steps,
        )
