"""What the chat does next. One thing runs at a time, in the order typed."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable

from msgspec import Struct

from sythoria_tui.agent.chat import Typed


class Job(Struct, frozen=True):
    text: str  # the command as it can be typed again; empty for work that nobody asked for in words
    run: Callable[[], Awaitable[None]]
    is_chore: bool = False  # nobody waits for it, so it keeps no process alive


class WorkQueue:
    def __init__(
        self,
        answer: Callable[[Typed], Awaitable[None]],
        ended: Callable[[BaseException | None], None],
        changed: Callable[[], None],
    ) -> None:
        self.added = 0
        self.since = 0.0  # when it last became busy
        self._at_chore = False
        self._answer, self._ended, self._changed = answer, ended, changed
        self._waiting: deque[Typed | Job] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._current: asyncio.Future[None] | None = None
        self._beside: set[asyncio.Future[None]] = set()

    @property
    def busy(self) -> bool:
        return self._worker is not None or bool(self._beside)

    @property
    def is_wanted(self) -> bool:
        """Whether it is busy with more than a chore."""
        return self.busy and (not self._at_chore or bool(self._waiting or self._beside))

    @property
    def queued(self) -> tuple[str, ...]:
        return tuple(item.text for item in self._waiting if item.text)

    @property
    def message_is_next(self) -> bool:
        return bool(self._waiting) and isinstance(self._waiting[0], Typed)

    def add(self, item: Typed | Job) -> None:
        self.added += 1
        self._waiting.append(item)
        if not self._worker:
            self.since = time.time()
            self._start_next()
            self._worker = asyncio.create_task(self._work())
        self._changed()

    def start_now(self, job: Job) -> None:
        """Runs it beside whatever is running. If nothing is, what is typed later waits for it."""
        if not self._worker:
            self.add(job)
            return

        def done(task: asyncio.Future[None]) -> None:
            self._beside.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._ended(error)
            self._changed()

        self.added += 1
        self._beside.add(task := asyncio.ensure_future(job.run()))
        task.add_done_callback(done)

    def take_message(self) -> Typed | None:
        """A message never overtakes a command that was typed before it."""
        if not self._waiting or not isinstance(typed := self._waiting[0], Typed):
            return None
        self._waiting.popleft()
        self._changed()
        return typed

    def cancel(self) -> tuple[str, ...]:
        """Stops what is running, and gives back what was waiting."""
        queued = self.queued
        self._waiting.clear()
        for task in filter(None, (self._current, *self._beside)):
            task.cancel()
        self._changed()
        return queued

    async def finished(self) -> None:
        while self.busy:
            await asyncio.wait([task for task in (self._worker, *self._beside) if task])

    def _start_next(self) -> None:
        self._current = None
        if self._waiting:
            item = self._waiting.popleft()
            self._at_chore = isinstance(item, Job) and item.is_chore
            self._current = asyncio.ensure_future(self._answer(item) if isinstance(item, Typed) else item.run())

    async def _work(self) -> None:
        try:
            while current := self._current:
                await asyncio.wait([current])
                self._ended(asyncio.CancelledError() if current.cancelled() else current.exception())
                self._start_next()
                self._changed()
        finally:
            self._worker = None
            self._changed()
