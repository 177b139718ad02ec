"""The chat, or one child: who it is, and the parts that each own a piece of its state."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, Protocol

from sythoria_tui.agent.activity import Activity
from sythoria_tui.agent.outgoing import for_agent
from sythoria_tui.agent.rights import Rights
from sythoria_tui.agent.services import Services
from sythoria_tui.agent.worker import Worker
from sythoria_tui.agent.workspace import Workspace
from sythoria_tui.config.permissions import denied_paths
from sythoria_tui.context.engine import ContextEngine
from sythoria_tui.context.transcript import Transcript
from sythoria_tui.domain.entries import Afresh, AssistantMessage, Entry, InboxItem, NoteToUser, UserMessage
from sythoria_tui.domain.errors import StoreError, SythoriaError
from sythoria_tui.domain.events import Appended, ChildActivity, ChildChanged, Error, Notice, UsageChanged
from sythoria_tui.domain.model import ReadyModel, Usage
from sythoria_tui.domain.records import AgentSpec, Conversation, Phase, Totals
from sythoria_tui.domain.secrets import Secrets
from sythoria_tui.domain.settings import MAX_STEPS
from sythoria_tui.domain.text import encodable, one_line, redacted
from sythoria_tui.domain.tools import ToolContext, ToolOutput
from sythoria_tui.tools.read import READ_FILE, ReadArguments

CHILD_REQUESTS = MAX_STEPS + 1  # across wakes and follow-ups, until the user renews them
_LARGEST_REREAD = 60_000


class Features(Protocol):
    def runs_unattended(self) -> bool: ...

    def live_work(self, agent: "Agent") -> list[str]: ...

    async def compacting(self, agent: "Agent", manual: bool, focus: str) -> None: ...


class Agent:
    def __init__(
        self,
        services: Services,
        hooks: Features,
        record: Conversation,
        spec: AgentSpec,
        parent: "Agent | None",
        stored: bool,
    ) -> None:
        self.services, self.spec, self.parent = services, spec, parent
        self.id = record.id
        self.channel = record.id if parent else ""  # what events call it
        self.children: list[Agent] = []
        self.totals = record.totals  # with those of all below it
        self.turn = 0  # how many entries came before the turn in progress
        self.refused_hosts: list[str] = []  # the chat's has those of all its commands and children, as they came
        self.ends_with_turn = spec.kind in ("subagent", "investigator")  # a model started it, so Esc stops it
        self.has_news = asyncio.Event()  # for its next step
        self.transcript = Transcript(services.store, record, self._committed, stored, self.clean)
        self.engine = ContextEngine(self.transcript, services.settings, self)
        self.rights: Rights = Rights(services.write_access, parent.rights if parent else None)
        self.activity = Activity(self.channel, services.emit, self.changed)
        self.worker = Worker()
        self._hooks = hooks
        self._context = ToolContext(
            root=Path(spec.folder),
            command_timeout=services.settings.command_timeout,
            legacy_encoding=services.settings.legacy_encoding,
            run=self.id,
        )
        self._remarked: set[str] = set()

    @property
    def record(self) -> Conversation:
        return self.transcript.record

    @property
    def active(self) -> bool:
        return self.worker.active

    @property
    def project(self) -> Path:
        return Path(self.spec.project)

    @property
    def workspace(self) -> Workspace:
        return self.services.workspaces.at(self.spec.folder)

    @property
    def secrets(self) -> Secrets:
        return Secrets(self.services.models.secrets(), self.services.setups.secrets.values)

    @property
    def requests_left(self) -> int:
        return CHILD_REQUESTS - (self.record.requests if self.parent else 0)

    @property
    def lost_worktree(self) -> bool:
        """Its worktree was applied or discarded, which ends it for good."""
        return bool(self.spec.worktree) and not Path(self.spec.worktree).is_dir()

    def lineage(self) -> list["Agent"]:
        """Itself, its parent and so on up to the chat."""
        return [self, *(self.parent.lineage() if self.parent else ())]

    def subagents(self) -> list["Agent"]:
        return [child for child in self.children if child.spec.kind == "subagent"]

    def adopt(self, child: "Agent") -> None:
        self.children.append(child)
        for agent in self.lineage():
            agent.totals += child.totals

    def take_spec(self, spec: AgentSpec) -> None:
        """For the chat, between turns."""
        self.spec = spec
        self.rights.renew()

    async def start_afresh(self, spec: AgentSpec, title: str, prompt: str) -> None:
        """For a child that takes other work, and should know nothing of the last."""
        self.spec, self._context = spec, replace(self._context, seen={}, attached=set())
        self._remarked.clear()
        self.transcript.update(spec=spec, title=one_line(title), requests=0)
        await self.transcript.append(Afresh(), UserMessage(text=self.clean(prompt)))
        self.services.emit(self.describe())

    def begin_turn(self) -> None:
        self.turn = len(self.transcript.entries)

    def tool_context(self) -> ToolContext:
        sent, setups, root = self.transcript.last_sent, self.services.setups, Path(self.spec.folder)
        unreadable, unwritable, roots = denied_paths(setups.known(self.project).deny, root, self.project)
        return replace(
            self._context,
            root=root,
            readable=setups.added_folders,
            denied=unreadable,
            edit_denied=unwritable,
            rule_roots=roots,
            checkout=self.project if self.spec.worktree else None,
            secrets=self.secrets,
            result_tokens=(sent.window if sent else 32_768) // 10,
        )

    def clean(self, text: str) -> str:
        """Outside text, fit to be stored and sent."""
        return text and self.secrets.hidden(encodable(text))

    def without_keys(self, text: str) -> str:
        """For what the user or a model wrote, and meant as it stands. It loses only the providers' keys."""
        return text and redacted(encodable(text), self.services.models.secrets())

    def explain(self, error: BaseException) -> str:
        return self.clean(
            str(error) if isinstance(error, SythoriaError) else f"Unexpected {type(error).__name__}: {error}"
        )

    def doing(self, activity: str, done: int = 0, total: int = 0, phase: Phase = "working") -> None:
        self.activity.doing(activity, done, total, phase)

    async def post(self, posted: InboxItem) -> None:
        await self.transcript.append(posted)

    async def remark(self, text: str, error: bool = False) -> None:
        """The user hears of it even if it cannot be stored."""
        try:
            await self.transcript.append(NoteToUser(text=text, level="error" if error else "notice"))
        except StoreError:
            self.services.emit(Error(text) if error else Notice(text))

    async def remark_once(self, text: str) -> None:
        if text not in self._remarked:
            self._remarked.add(text)
            await self.remark(text)

    def describe(self, event: type[ChildChanged] = ChildChanged) -> ChildChanged:
        record = self.record
        return event(
            id=self.id,
            title=record.title,
            state=record.state,
            kind=self.spec.kind,
            parent=self.parent.channel if self.parent else "",
            team=record.team,
            tool=self.activity.label,
            tokens=record.totals.input + record.totals.output,
            seconds=record.seconds + self.worker.seconds,
        )

    async def model(self) -> ReadyModel:
        model = await self.services.models.ready(self.spec.model, self.doing)
        return self._for_requests(model, self._patience, is_piped=not self.parent)

    # What the context engine asks of its agent.

    async def summary_model(self) -> ReadyModel:
        model = await self.services.models.ready(self.services.models.summary or self.spec.model, lambda *_: None)
        self.services.spending.allow_request(model)

        def patience() -> float:
            """While the agent's own model answers, the work goes on without a summary."""
            own = self.services.models.known(self.spec.model)
            return self._patience() if own and self.services.outages.is_down(own) else 0

        return self._for_requests(model, patience, is_piped=False)

    async def reread(self, path: str) -> str | None:
        is_ours = self.rights.permitted().get(READ_FILE.name) == READ_FILE  # a host's own may show other content
        if is_ours and not self.services.setups.known(self.project).vets_reads:
            with suppress(SythoriaError):
                output = await READ_FILE.run(ReadArguments(path), replace(self.tool_context(), seen={}))
                text = output.text if isinstance(output, ToolOutput) else output
                return self.clean(text) if len(text) < _LARGEST_REREAD else None
        return None

    def live_work(self) -> list[str]:
        return self._hooks.live_work(self)

    async def before_compaction(self, trigger: Literal["auto", "manual"], focus: str) -> None:
        await self._hooks.compacting(self, trigger == "manual", focus)

    def spend(self, usage: Usage) -> None:
        known = usage.cost is not None
        spent = Totals(usage.input, usage.output, usage.cached, usage.cost or 0, int(known), int(not known))
        self.transcript.update(totals=self.record.totals + spent)
        self.services.spending.add(usage)
        for agent in self.lineage():
            agent.totals += spent
        totals = self.lineage()[-1].totals
        cost = None if totals.unpriced else totals.cost
        self.services.emit(UsageChanged(totals.input, totals.output, totals.cached, cost))
        self.services.status_changed()

    def changed(self) -> None:
        if self.parent:
            self.services.emit(self.describe(ChildActivity))
        else:
            self.services.status_changed()

    def _patience(self) -> float:
        is_patient = self.services.person.in_app or self._hooks.runs_unattended()
        return self.services.settings.outage_minutes * 60 if is_patient else 0

    def _for_requests(self, model: ReadyModel, patience: Callable[[], float], is_piped: bool) -> ReadyModel:
        model = self.services.outages.retried(model, patience, is_piped)
        return for_agent(model, self.services.store, self.record.root, self.remark_once)

    def _committed(self, entry: Entry) -> None:
        if isinstance(entry, AssistantMessage) or (isinstance(entry, NoteToUser) and entry.level == "fragment"):
            self.activity.stream_committed()
        self.services.emit(Appended(self.channel, entry))
