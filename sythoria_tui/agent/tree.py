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

from sythoria_tui.agent.answer import final_answer
from sythoria_tui.agent.course import Course
from sythoria_tui.agent.loop import Loop
from sythoria_tui.agent.pipeline import abandon_open_calls
from sythoria_tui.agent.run import CHILD_REQUESTS, Run
from sythoria_tui.agent.toolbox import inherited
from sythoria_tui.agent.worker import Work, all_ended
from sythoria_tui.domain.details import Reported
from sythoria_tui.domain.entries import AssistantMessage, Entry, InboxItem, NoteToUser, UserMessage
from sythoria_tui.domain.errors import StoreError, SythoriaError, ToolError
from sythoria_tui.domain.events import Error
from sythoria_tui.domain.records import Conversation, Outcome, RunKind, RunSpec, RunState, new_id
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
    spec: RunSpec


class Tree:
    def __init__(self, chat: Run, loop: Loop, stored: Iterable[Conversation]) -> None:
        self.chat = chat
        self.children: dict[str, Run] = {}
        self._loop = loop
        self._starts_this_turn = 0
        self._slots: set[Run] = set()
        self._queue: deque[tuple[Run, asyncio.Event]] = deque()
        self.is_open = True
        for record in stored:
            if record.spec and record.parent:
                cut_off = record.state in ("queued", "running")
                parent = self.children.get(record.parent, chat)
                record = replace(record, state="interrupted") if cut_off else record
                assert record.spec
                self._adopt(Run(chat.services, loop.plugins, record, record.spec, parent, stored=True))

    @property
    def active(self) -> list[Run]:
        return [run for run in self.children.values() if run.active]

    def allow_new_starts(self) -> None:
        """The user has spoken, which begins a new turn's allowance."""
        self._starts_this_turn = 0

    async def child_spec(
        self, parent: RunSpec, tools: Sequence[Tool], kind: RunKind, role: str, may_write: bool = False
    ) -> RunSpec:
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

    async def delegate(self, parent: Run, jobs: Sequence[Assignment]) -> list[Run]:
        """Starts children for a tool call: all at once, or none."""
        self.admit_starts(len(jobs))
        runs = [self.draft(parent, job.spec, job.title) for job in jobs]
        self._slots.update(runs)

        async def start() -> None:
            try:
                for run, job in zip(runs, jobs, strict=True):
                    await self.commit(run, job.prompt)
                    self.wake(run)
            finally:
                self._release(*(run for run in runs if not run.active))

        await uninterrupted(start())
        return runs

    def draft(self, parent: Run, spec: RunSpec, title: str, team: str = "") -> Run:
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
        return Run(parent.services, self._loop.plugins, record, spec, parent, stored=False)

    async def commit(self, run: Run, prompt: str) -> None:
        # Only the user's own words attach files, as that lets in protected ones.
        attached = Attached() if run.ends_with_turn else await attach(prompt, run.tool_context())
        await self.enlist(run, UserMessage(text=run.clean(prompt), attachments=attached.attachments))
        for problem in attached.problems:
            await self.chat.remark(run.clean(problem))

    async def enlist(self, run: Run, *entries: Entry) -> None:
        """Stores a draft, with what its parent has learned of the model's window."""
        assert run.parent
        if not self.chat.transcript.stored:
            self.chat.transcript.update(title=self.chat.record.title or run.record.title)
            await self.chat.transcript.append()
        learned = [
            replace(known, ratio=1.0) for known in run.parent.transcript.view.corrections.values() if known.window
        ]
        await run.transcript.append(*learned, *entries)
        self._adopt(run)

    def wake(self, run: Run, work: Callable[[], Awaitable[Outcome]] | None = None) -> None:
        """Runs a child that is idle, as soon as there is a slot. `work` takes the place of its one course."""
        if run.active or not self.is_open:
            return
        admitted = asyncio.Event()
        self._queue.append((run, admitted))
        self._admit()
        self._set_state(run, "running" if admitted.is_set() else "queued")
        run.worker.start(self._work(run, admitted, work), partial(self._supervise, run))

    async def post(self, run: Run, posted: InboxItem) -> None:
        await run.post(posted)
        run.has_news.set()

    def renew(self, run: Run) -> None:
        run.transcript.update(requests=0)

    def why_not_woken(self, run: Run) -> str:
        """Why a model may not wake this child. Empty where it may."""
        if run.spec.kind == "builder":
            return "it works only on the items of its board"
        if run.lost_worktree:
            return "its worktree is gone; start a new one"
        if run.record.state == "cancelled":
            return "it was cancelled, and only the user can resume it"
        if run.requests_left <= 0:
            return f"it has used its {CHILD_REQUESTS} requests, and only the user can renew them"
        return ""

    async def cancel(self, runs: Iterable[Run], state: RunState = "cancelled") -> None:
        """Goes down the tree at once, and returns when all have kept their findings."""
        runs = list(runs)
        _signal(runs, state)
        await all_ended(run.worker for run in runs)

    async def give_up(self, run: Run) -> None:
        """Cancels a child that was interrupted, and reports what it had found."""
        await run.transcript.load()
        await self._report(run, "cancelled", _findings(run, 0, "cancelled", ""))
        run.services.emit(run.describe())

    async def settle(self, run: Run, state: RunState) -> None:
        """After a run's loop has ended: stops what it started, and leaves its transcript valid."""
        if state not in ("done", "partial"):  # else it has waited for them, and any other is the user's doing
            started = [child for child in run.children if child.ends_with_turn]
            await self.cancel(started, "interrupted" if state == "interrupted" else "cancelled")
        with suppress(StoreError):  # the next run answers them
            await abandon_open_calls(run, "stopped by an error" if state == "failed" else state)

    async def close(self) -> None:
        self.is_open = False
        await self.cancel(self.active, "interrupted")

    def _adopt(self, run: Run) -> None:
        assert run.parent
        self.children[run.id] = run
        run.parent.adopt(run)

    def _admit(self) -> None:
        for waiting in list(self._queue):
            run, admitted = waiting
            if run in self._slots or len(self._slots) < MAX_ACTIVE:
                self._queue.remove(waiting)
                self._slots.add(run)
                admitted.set()

    def _release(self, *runs: Run) -> None:
        self._slots.difference_update(runs)
        self._queue = deque(waiting for waiting in self._queue if waiting[0] not in runs)
        self._admit()

    def _set_state(self, run: Run, state: RunState) -> None:
        run.transcript.update(state=state)
        run.services.emit(run.describe())

    async def _work(self, run: Run, admitted: asyncio.Event, work: Callable[[], Awaitable[Outcome]] | None) -> Outcome:
        await run.transcript.append()
        await admitted.wait()
        run.worker.start_clock()
        if run.record.state == "queued":
            self._set_state(run, "running")
        if work:
            return await work()
        await self._loop.begin(run)
        return await self._loop.work(Course(run))

    async def _supervise(self, run: Run, work: Work) -> None:
        state: RunState = "failed"
        try:
            await run.transcript.load()
            first = len(run.transcript.entries)
            await asyncio.wait([work])
            if work.cancelled():
                state, problem = run.worker.stopped_as, ""
            elif error := work.exception():
                _log.error("Run %s failed: %s", run.id, error, exc_info=not isinstance(error, SythoriaError) and error)
                await run.remark(problem := run.explain(error), error=True)
            else:
                state, problem = work.result().state, ""
            await self.settle(run, state)
            await run.engine.drop_summary()
            await self._report(run, state, _findings(run, first, state, problem))
        except StoreError as error:
            work.cancel()
            run.transcript.update(state="failed")
            run.services.emit(Error(f"{run.record.title}: {error}"))
        finally:
            run.worker.retire()
            run.activity.idle()
            self._release(run)
            run.services.emit(run.describe())
            run.changed()
        if state == "done" and (run.transcript.inbox or run.has_news.is_set()) and not self.why_not_woken(run):
            self.wake(run)  # for news that came while it was reporting

    async def _report(self, run: Run, state: RunState, findings: str) -> None:
        assert run.parent
        record = run.record
        if state != "interrupted" and run.spec.kind != "builder":  # a board makes one report for all of them
            title = f"Report of {run.spec.kind} {run.id}, {record.title}: {state}"
            report = InboxItem(
                kind="report",
                title=title,
                text=findings,
                sender=run.id,
                team=record.team,
                details=Reported(run.spec.kind, record.title, state),
                by_user=run.spec.kind == "task",
            )
            await run.parent.post(report)
        run.transcript.update(state=state, seconds=record.seconds + run.worker.stop_clock())
        await run.transcript.append()
        await self._loop.plugins.run_ended(run, findings)


def _signal(runs: Iterable[Run], state: RunState) -> None:
    for run in runs:
        run.worker.signal(state)
        _signal(run.children, state)


def _findings(run: Run, first: int, state: RunState, problem: str) -> str:
    """Its last answer. For a run that was cut short: why, and all that it had said."""
    said = [
        entry.text
        for entry in run.transcript.entries[first:]
        if (isinstance(entry, AssistantMessage) or (isinstance(entry, NoteToUser) and entry.level == "fragment"))
        and entry.text.strip()
    ]
    if state in ("done", "partial"):
        text = final_answer(run.transcript.entries[first:]) or "It reported nothing."
    else:
        so_far = "\n\n".join(said)[-(LONGEST_REPORT * 3 // 4) :]
        text = f"{problem[:600]}\n{f'What it had found: {so_far}' if said else 'It had found nothing yet.'}".strip()
    if len(text) <= LONGEST_REPORT:
        return text
    rest = f"\n[Cut at {LONGEST_REPORT:,} characters. The user can read all of it with :task show {run.id}]"
    return text[: LONGEST_REPORT - len(rest)] + rest
