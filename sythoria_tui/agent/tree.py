"""The chat's children: starting, queueing, stopping and reporting."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from sythoria_tui.agent.agent import CHILD_REQUESTS, Agent
from sythoria_tui.agent.answer import final_answer
from sythoria_tui.agent.course import Course
from sythoria_tui.agent.loop import Loop
from sythoria_tui.agent.pipeline import abandon_open_calls
from sythoria_tui.agent.toolbox import inherited
from sythoria_tui.agent.worker import Work, all_ended
from sythoria_tui.domain.details import Reported
from sythoria_tui.domain.entries import AssistantMessage, Entry, InboxItem, NoteToUser, UserMessage
from sythoria_tui.domain.errors import StoreError, SythoriaError, ToolError
from sythoria_tui.domain.events import Error
from sythoria_tui.domain.records import AgentKind, AgentSpec, AgentState, Conversation, Outcome, new_id
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.tools import Tool
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.workspace.attaching.attachments import Attached, attach

MAX_ACTIVE = 8
MAX_STARTS_PER_TURN = 32
LONGEST_REPORT = 4000
_log = logging.getLogger(__name__)


class Assignment(NamedTuple):
    title: str
    prompt: str
    spec: AgentSpec


class Tree:
    def __init__(self, chat: Agent, loop: Loop, stored: Iterable[Conversation]) -> None:
        self.chat = chat
        self.children: dict[str, Agent] = {}
        self._loop = loop
        self._starts_this_turn = 0
        self._slots: set[Agent] = set()
        self._queue: deque[tuple[Agent, asyncio.Event]] = deque()
        self.is_open = True
        for record in stored:
            if record.spec and record.parent:
                cut_off = record.state in ("queued", "running")
                parent = self.children.get(record.parent, chat)
                record = replace(record, state="interrupted") if cut_off else record
                assert record.spec
                self._adopt(Agent(chat.services, loop.plugins, record, record.spec, parent, stored=True))

    @property
    def active(self) -> list[Agent]:
        return [agent for agent in self.children.values() if agent.active]

    def allow_new_starts(self) -> None:
        """The user has spoken, which begins a new turn's allowance."""
        self._starts_this_turn = 0

    async def child_spec(
        self, parent: AgentSpec, tools: Sequence[Tool], kind: AgentKind, role: str, may_write: bool = False
    ) -> AgentSpec:
        """`tools` are those that the parent may use now."""
        depth, model = parent.depth + 1, self.chat.services.models.for_child(parent.model)
        names = inherited(tools, kind, depth, may_write)
        spec = replace(parent, kind=kind, depth=depth, model=model, tools=names, brief="")
        for plugin in self._loop.plugins:
            spec = await plugin.shape_child(spec, role)
        kept = [tool for tool in tools if tool.name in names and tool.name in spec.tools]
        writes = any(tool.effect != "read" for tool in kept)
        return replace(spec, tools=tuple(tool.name for tool in kept), writes=writes)

    def check_room(self, wanted: int) -> None:
        if len(self._slots) + wanted > MAX_ACTIVE:
            raise ToolError(
                f"Refused: at most {MAX_ACTIVE} children run at once, and {len(self._slots)} are running. "
                "Nothing was started. Wait for some, or do the work yourself."
            )

    def admit_starts(self, wanted: int) -> None:
        """Counts the children that a tool call is about to start."""
        self.check_room(wanted)
        if self._starts_this_turn + wanted > MAX_STARTS_PER_TURN:
            raise ToolError(
                f"Refused: one user turn starts at most {MAX_STARTS_PER_TURN} children. Do the rest yourself."
            )
        self._starts_this_turn += wanted

    async def delegate(self, parent: Agent, jobs: Sequence[Assignment]) -> list[Agent]:
        """Starts children for a tool call: all at once, or none."""
        self.admit_starts(len(jobs))
        agents = [self.draft(parent, job.spec, job.title) for job in jobs]
        self._slots.update(agents)

        async def start() -> None:
            try:
                for agent, job in zip(agents, jobs, strict=True):
                    await self.commit(agent, job.prompt)
                    self.wake(agent)
            finally:
                self._release(*(agent for agent in agents if not agent.active))

        await uninterrupted(start())
        return agents

    def draft(self, parent: Agent, spec: AgentSpec, title: str, team: str = "") -> Agent:
        record = Conversation(
            id=new_id(6),
            root=self.chat.id,
            parent=parent.id,
            project=spec.project,
            title=one_line(parent.clean(title)),
            created=time.time(),
            spec=spec,
            state="queued",
            team=team,
        )
        return Agent(parent.services, self._loop.plugins, record, spec, parent, stored=False)

    async def commit(self, agent: Agent, prompt: str) -> None:
        # Only the user's own words attach files, as that lets in protected ones.
        attached = Attached() if agent.ends_with_turn else await attach(prompt, agent.tool_context())
        await self.enlist(agent, UserMessage(text=agent.clean(prompt), attachments=attached.attachments))
        for problem in attached.problems:
            await self.chat.remark(agent.clean(problem))

    async def enlist(self, agent: Agent, *entries: Entry) -> None:
        """Stores a draft, with what its parent has learned of the model's window."""
        assert agent.parent
        if not self.chat.transcript.stored:
            self.chat.transcript.update(title=self.chat.record.title or agent.record.title)
            await self.chat.transcript.append()
        learned = [
            replace(known, ratio=1.0) for known in agent.parent.transcript.view.corrections.values() if known.window
        ]
        await agent.transcript.append(*learned, *entries)
        self._adopt(agent)

    def wake(self, agent: Agent, work: Callable[[], Awaitable[Outcome]] | None = None) -> None:
        """Runs a child that is idle, as soon as there is a slot. `work` takes the place of its one course."""
        if agent.active or not self.is_open:
            return
        admitted = asyncio.Event()
        self._queue.append((agent, admitted))
        self._admit()
        self._set_state(agent, "running" if admitted.is_set() else "queued")
        agent.worker.start(self._work(agent, admitted, work), partial(self._supervise, agent))

    async def post(self, agent: Agent, posted: InboxItem) -> None:
        await agent.post(posted)
        agent.has_news.set()

    def renew(self, agent: Agent) -> None:
        agent.transcript.update(requests=0)

    def why_not_woken(self, agent: Agent) -> str:
        """Why a model may not wake this child. Empty where it may."""
        if agent.spec.kind == "builder":
            return "it works only on the items of its board"
        if agent.lost_worktree:
            return "its worktree is gone; start a new one"
        if agent.record.state == "cancelled":
            return "it was cancelled, and only the user can resume it"
        if agent.requests_left <= 0:
            return f"it has used its {CHILD_REQUESTS} requests, and only the user can renew them"
        return ""

    async def cancel(self, agents: Iterable[Agent], state: AgentState = "cancelled") -> None:
        """Goes down the tree at once, and returns when all have kept their findings."""
        agents = list(agents)
        _signal(agents, state)
        await all_ended(agent.worker for agent in agents)

    async def give_up(self, agent: Agent) -> None:
        """Cancels a child that was interrupted, and reports what it had found."""
        await agent.transcript.load()
        await self._report(agent, "cancelled", _findings(agent, 0, "cancelled", ""))
        agent.services.emit(agent.describe())

    async def settle(self, agent: Agent, state: AgentState) -> None:
        """After an agent's loop has ended: stops what it started, and leaves its transcript valid."""
        if state not in ("done", "partial"):  # else it has waited for them, and any other is the user's doing
            started = [child for child in agent.children if child.ends_with_turn]
            await self.cancel(started, "interrupted" if state == "interrupted" else "cancelled")
        with suppress(StoreError):  # the next run answers them
            await abandon_open_calls(agent, "stopped by an error" if state == "failed" else state)

    async def close(self) -> None:
        self.is_open = False
        await self.cancel(self.active, "interrupted")

    def _adopt(self, agent: Agent) -> None:
        assert agent.parent
        self.children[agent.id] = agent
        agent.parent.adopt(agent)

    def _admit(self) -> None:
        for waiting in list(self._queue):
            agent, admitted = waiting
            if agent in self._slots or len(self._slots) < MAX_ACTIVE:
                self._queue.remove(waiting)
                self._slots.add(agent)
                admitted.set()

    def _release(self, *agents: Agent) -> None:
        self._slots.difference_update(agents)
        self._queue = deque(waiting for waiting in self._queue if waiting[0] not in agents)
        self._admit()

    def _set_state(self, agent: Agent, state: AgentState) -> None:
        agent.transcript.update(state=state)
        agent.services.emit(agent.describe())

    async def _work(
        self, agent: Agent, admitted: asyncio.Event, work: Callable[[], Awaitable[Outcome]] | None
    ) -> Outcome:
        await agent.transcript.append()
        await admitted.wait()
        agent.worker.start_clock()
        if agent.record.state == "queued":
            self._set_state(agent, "running")
        if work:
            return await work()
        await self._loop.begin(agent)
        return await self._loop.work(Course(agent))

    async def _supervise(self, agent: Agent, work: Work) -> None:
        state: AgentState = "failed"
        try:
            await agent.transcript.load()
            first = len(agent.transcript.entries)
            await asyncio.wait([work])
            if work.cancelled():
                state, problem = agent.worker.stopped_as, ""
            elif error := work.exception():
                _log.error(
                    "Run %s failed: %s", agent.id, error, exc_info=not isinstance(error, SythoriaError) and error
                )
                await agent.remark(problem := agent.explain(error), error=True)
            else:
                state, problem = work.result().state, ""
            await self.settle(agent, state)
            await agent.engine.drop_summary()
            await self._report(agent, state, _findings(agent, first, state, problem))
        except StoreError as error:
            work.cancel()
            agent.transcript.update(state="failed")
            agent.services.emit(Error(f"{agent.record.title}: {error}"))
        finally:
            agent.worker.retire()
            agent.activity.idle()
            self._release(agent)
            agent.services.emit(agent.describe())
            agent.changed()
        if state == "done" and (agent.transcript.inbox or agent.has_news.is_set()) and not self.why_not_woken(agent):
            self.wake(agent)  # for news that came while it was reporting

    async def _report(self, agent: Agent, state: AgentState, findings: str) -> None:
        assert agent.parent
        record = agent.record
        if state != "interrupted" and agent.spec.kind != "builder":  # a board makes one report for all of them
            title = f"Report of {agent.spec.kind} {agent.id}, {record.title}: {state}"
            report = InboxItem(
                kind="report",
                title=title,
                text=findings,
                sender=agent.id,
                team=record.team,
                details=Reported(agent.spec.kind, record.title, state),
                by_user=agent.spec.kind == "task",
            )
            await agent.parent.post(report)
        agent.transcript.update(state=state, seconds=record.seconds + agent.worker.stop_clock())
        await agent.transcript.append()
        await self._loop.plugins.agent_ended(agent, findings)


def _signal(agents: Iterable[Agent], state: AgentState) -> None:
    for agent in agents:
        agent.worker.signal(state)
        _signal(agent.children, state)


def _findings(agent: Agent, first: int, state: AgentState, problem: str) -> str:
    """Its last answer. For an agent that was cut short: why, and all that it had said."""
    said = [
        entry.text
        for entry in agent.transcript.entries[first:]
        if (isinstance(entry, AssistantMessage) or (isinstance(entry, NoteToUser) and entry.level == "fragment"))
        and entry.text.strip()
    ]
    if state in ("done", "partial"):
        text = final_answer(agent.transcript.entries[first:]) or "It reported nothing."
    else:
        so_far = "\n\n".join(said)[-(LONGEST_REPORT * 3 // 4) :]
        text = f"{problem[:600]}\n{f'What it had found: {so_far}' if said else 'It had found nothing yet.'}".strip()
    if len(text) <= LONGEST_REPORT:
        return text
    rest = f"\n[Cut at {LONGEST_REPORT:,} characters. The user can read all of it with :task show {agent.id}]"
    return text[: LONGEST_REPORT - len(rest)] + rest
