"""A job's process: one engine, the clients that come and go, and its line in the roster."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from sythoria_tui.domain.entries import AssistantMessage, Sent, ToolResult
from sythoria_tui.domain.errors import StoreError, SythoriaError, Transient, UsageError
from sythoria_tui.domain.events import Appended, Asked, CallChanged, Delta, Error, Event, Notice, Output
from sythoria_tui.domain.model import LOCAL, NO_MODEL
from sythoria_tui.domain.text import counted, duration, one_line
from sythoria_tui.domain.waiting import stop
from sythoria_tui.jobs import boot, roster
from sythoria_tui.jobs.listening import Listener
from sythoria_tui.jobs.notifying import notify
from sythoria_tui.jobs.reaching import Greeting, Hello, hold_until_exit
from sythoria_tui.jobs.roster import Claim, Listing
from sythoria_tui.protocol import wire
from sythoria_tui.protocol.documented import documented
from sythoria_tui.protocol.jobs import JobRow, Leave, Move, Start
from sythoria_tui.protocol.requests import Submit
from sythoria_tui.session.engine import Engine
from sythoria_tui.tools.running import command_environment

_MOST_BEHIND = 2 << 20  # bytes of events that a client has not read
_START_SECONDS, _PROBE_SECONDS = 10, 2
_LOOK_SECONDS = 0.5
_FLAGS = {"add_dirs": "--add-dir", "allow_hosts": "--allow-host", "sub_agents": "--no-sub-agents"}
_log = logging.getLogger(__name__)


class Job:
    def __init__(self, start: Start, claim: Claim | None) -> None:
        self.engine = Engine(start.project, start.settings)
        self.engine.handlers |= {Move: self._move, Leave: self._leave}
        self._session, self._start, self._claim = self.engine.session, start, claim
        self._listener = Listener(self._welcome)
        self._version = boot.version()
        self._lines: set[asyncio.StreamWriter] = set()
        self._apps = 0
        self._listing: Listing | None = None  # as last published
        self._known = "done"  # the state that the user last saw, or was told of
        self._unseen: tuple[int, float] | None = None
        self._changed = asyncio.Event()
        self._is_up = self._ending = self._stopped = self._mend_is_due = False
        self._tasks: set[asyncio.Task[None]] = set()
        self._notifying: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        loop, start = asyncio.get_running_loop(), self._start
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            loop.add_signal_handler(number, self._end)
        loop.add_signal_handler(signal.SIGUSR1, self._stop)
        await self._listener.open()
        await self.engine.open_for_app(start)
        self._session.listeners.append(self._hear)
        self._session.person.watching = not start.message
        await self._publish()
        if start.message:
            self._known, self._unseen = "working", (len(self._session.chat.transcript.entries), time.time())
            await self._begin(start.message)
            at_work = replace(self._row(), state="working")  # also where it was quick, as it has yet to close
            await self._publish(None if self._is_active else at_work)
        self._is_up = True

    async def run(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Until there is no client, no work and no question."""
        self._lines.add(writer)
        _keep(self._serve(reader, writer, is_app=not self._start.message), self._tasks)
        keeping = asyncio.create_task(self._listener.keep_open(self._look_at_files))
        await self._changed.wait()
        while not self._ending and (self._lines or self._is_active):
            self._changed.clear()
            if self._apps or self._is_active:  # or it is about to end, and only then is the conversation free
                await self._publish()
            with suppress(TimeoutError):  # work may wind up a moment after its last event
                async with asyncio.timeout(_LOOK_SECONDS if self._is_active else None):
                    await self._changed.wait()
        await stop(keeping)

    async def close(self) -> None:
        self._ending, was_active = True, self._is_active
        self._listener.close()
        try:
            await self.engine.close(cancel=self._stopped)
        finally:
            for writer in self._lines:
                hold_until_exit(writer)
            row = replace(self._row(), pid=None)
            if was_active and self._is_up:
                row = replace(row, state="cancelled" if self._stopped else "interrupted")
            if self._listing:
                await self._publish(row)
            await self._let_go()
            with suppress(OSError):
                await asyncio.to_thread(roster.prune)
            await asyncio.gather(*self._notifying)

    @property
    def _is_active(self) -> bool:
        return self._session.has_work or bool(self.engine.state.all(Asked))

    def _hear(self, event: Event) -> None:
        if not isinstance(event, Delta | Output):
            self._changed.set()

    def _look_at_files(self) -> None:
        self._mend_is_due = True
        self._changed.set()

    def _end(self) -> None:
        self._ending = True
        self._changed.set()

    def _stop(self) -> None:
        self._stopped = True
        self._end()

    async def _begin(self, message: str) -> None:
        """Returns when the work is under way. What fails before that is the caller's error."""
        session, begun, errors = self._session, asyncio.Event(), []
        if not session.selection.current.provider:
            raise UsageError(NO_MODEL)
        if (choice := session.selection.current).provider != LOCAL:
            await session.models.ready(choice, lambda *_: None)
            try:  # a wrong address is better told now than found an hour later
                await asyncio.wait_for(session.models.listed(choice.provider), _PROBE_SECONDS)
            except (SythoriaError, TimeoutError) as error:
                if isinstance(error, Transient) and error.unreachable:
                    raise

        def hear(event: Event) -> None:
            if isinstance(promised := documented(event), Error):
                errors.append(promised.text)
            is_request = isinstance(event, Appended) and isinstance(event.entry, Sent)
            if is_request or isinstance(event, CallChanged | Asked):
                begun.set()

        async def work() -> SythoriaError | None:
            if not (await self.engine.ask(Submit(message))).accepted:
                return UsageError("\n".join(errors))
            await session.work.finished()
            return SythoriaError("\n".join(errors)) if errors and not begun.is_set() else None

        session.listeners.append(hear)
        self._working, beginning = asyncio.create_task(work()), asyncio.create_task(begun.wait())
        await asyncio.wait([self._working, beginning], timeout=_START_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        session.listeners.remove(hear)
        beginning.cancel()
        if self._working.done() and (fault := self._working.result()):
            raise fault

    # Clients

    async def _welcome(self, hello: Hello, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if hello.wants == "stop":
            hold_until_exit(writer)
            self._stop()
        if self._ending:
            writer.close()
            return
        self._lines.add(writer)
        self._name_differences(hello)
        await self._serve(reader, writer, is_app=hello.wants == "watch")

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, is_app: bool) -> None:
        writer.write(wire.line(Greeting(self._session.chat.id)))
        self._count_apps(is_app)
        try:
            await self.engine.serve(reader, writer, _MOST_BEHIND)
        finally:
            self._lines.discard(writer)
            self._count_apps(-is_app)

    def _count_apps(self, change: int) -> None:
        self._apps += change
        self._session.person.watching = self._apps > 0
        if change > 0:
            self._recap()
        elif change and not self._apps and not self._ending:
            self._unseen = len(self._session.chat.transcript.entries), time.time()
            self._known = "working" if self._is_active else "done"  # an open question is news again
        self._changed.set()

    def _recap(self) -> None:
        (seen, since), self._unseen = self._unseen or (0, 0.0), None
        entries = self._session.chat.transcript.entries[seen:] if since else []
        results = [entry for entry in entries if isinstance(entry, ToolResult)]
        counts = {
            "step": sum(isinstance(entry, AssistantMessage) for entry in entries),
            "call": len(results),
            "edited file": len({result.path for result in results if result.diff}),
        }
        if done := ", ".join(counted(number, noun) for noun, number in counts.items() if number):
            state = self._row().state
            now = {"working": "is still working", "waiting": "waits for your answer"}.get(state, f"ended as {state}")
            away = f"While you were away ({duration(time.time() - since)})"
            self.engine.unheard.append(Notice(f"{away}: {done}. The job {now}."))

    def _name_differences(self, hello: Hello) -> None:
        if hello.build and hello.build != boot.build():
            note = f"This job runs another version: {self._version}, as it was installed when the job started."
            self.engine.unheard.append(Notice(note))
        ours = msgspec.json.decode(wire.line(self._session.settings_in_use()))
        if differing := [name for name, value in hello.flags.items() if ours.get(name) != value]:
            named = ", ".join(one_line(_FLAGS.get(name) or f"--{name.replace('_', '-')}") for name in differing)
            self.engine.unheard.append(Notice(f"This job keeps the settings that it has. Not applied: {named}."))

    async def _move(self, request: Move) -> Start | None:
        session = self._session
        record = await session.find(request.resume) if request.resume else None
        if request.resume and (not record or record.id == session.chat.id):
            return None
        if self._is_active or session.working or self._apps > 1 or (record and roster.is_live(record.id)):
            return await session.successor(record.id if record else "")
        return None

    async def _leave(self, request: Leave) -> bool:
        if request.stop:
            self._stop()
        elif self._apps <= 1 and not self._is_active:
            self._end()
        return self._ending

    # The roster

    def _row(self) -> JobRow:
        session, asked = self._session, self.engine.state.all(Asked)
        record, status = session.chat.record, session.status()
        before = self._listing.row if self._listing else JobRow(id=record.id)
        return JobRow(
            id=record.id,
            title=record.title or one_line(session.chat.agent.without_keys("".join(status.queued[:1]))),
            project=record.project,
            pid=os.getpid(),
            state="waiting" if asked else "working" if session.has_work else roster.ending(record),
            question=one_line(asked[0].summary, 200) if asked else "",
            goal=status.goal or before.goal * (not session.has_work or before.active),
            parent=record.side_of,
            started=record.created,
            totals=status.totals,
        )

    async def _publish(self, row: JobRow | None = None) -> None:
        name = self._session.chat.id
        if self._claim and self._claim.id != name:  # a command such as :rewind has opened another conversation
            with suppress(StoreError):
                if not await self._session.store.conversations(self._claim.id):
                    await asyncio.to_thread(roster.forget, self._claim.id)
            await self._let_go()
        try:
            if not (self._claim and self._listing):
                self._claim = self._claim or await asyncio.to_thread(Claim.take, name)
                self._listing = await asyncio.to_thread(roster.read, name)
                self._unseen = self._listing.unseen if self._listing and not self._is_up else None
            row = row or self._row()
            where = {"socket": self._listener.path, "key": self._listener.key} if row.pid else {}
            listing = Listing(row=row, version=self._version, revision=wire.REVISION, unseen=self._unseen, **where)
            if self._claim and self._claim.id == row.id and listing != self._listing:
                self._listing = listing
                await asyncio.to_thread(self._claim.publish, replace(listing, row=replace(row, updated=time.time())))
            if self._claim and self._mend_is_due:
                self._mend_is_due = False
                await asyncio.to_thread(self._claim.mend)
        except OSError as error:
            _log.error("The job's state could not be written: %s", error)
        if row and self._is_up:
            is_news = self._known in ("working", "waiting") and row.state not in (self._known, "working")
            if is_news and not self._apps:
                _keep(self._notify(replace(row, updated=time.time())), self._notifying)
            self._known = row.state

    async def _let_go(self) -> None:
        if self._claim:
            await asyncio.to_thread(self._claim.release)
        self._claim = self._listing = None

    async def _notify(self, row: JobRow) -> None:
        agent = self._session.chat.agent
        environment = await asyncio.to_thread(command_environment, agent.tool_context(), agent.project)
        if problem := await notify(row, self._session.settings.notify_command, environment):
            self.engine.unheard.append(Error(problem))


def _keep(work: Coroutine[Any, Any, None], tasks: set[asyncio.Task[None]]) -> None:
    tasks.add(task := asyncio.create_task(work))
    task.add_done_callback(tasks.discard)
