"""The summary that is being written in the background, and the one that waits for the window to fill."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from sythoria_tui.context.head import Summary
from sythoria_tui.domain.errors import BudgetSpent, SythoriaError, Transient
from sythoria_tui.domain.waiting import stop

WAIT_SECONDS = 60
_NOTICED_SECONDS = 1.5
_EXPLANATION = "The window is full, so the run waits for the summary, a minute at most. :skip goes on without it."
_FAILURES_ALLOWED = 3


class PendingSummary:
    def __init__(self, changed: Callable[[], None], remark: Callable[[str], Awaitable[None]]) -> None:
        self.ready: Summary | None = None
        self.failures = 0  # in a row
        self._changed, self._remark = changed, remark
        self._task: asyncio.Task[None] | None = None
        self._waited = False  # for this one, which is then not waited for again
        self._explained = False
        self._put_off: Callable[[], Awaitable[Summary]] | None = None  # the last one, if its service was down
        self._wait: asyncio.Future[None] | None = None

    @property
    def writing(self) -> bool:
        return self._task is not None and not self._task.done()

    @property
    def may_start(self) -> bool:
        return not self.writing and self.failures < _FAILURES_ALLOWED

    @property
    def worth_waiting(self) -> bool:
        return self.writing and not self._waited

    @property
    def waiting(self) -> bool:
        return self._wait is not None

    def start(self, write: Callable[[], Awaitable[Summary]]) -> None:
        self._task, self._waited, self._put_off = asyncio.create_task(self._write(write)), False, None
        self._task.add_done_callback(lambda _: self._changed())
        self._changed()

    def outage_ended(self) -> None:
        """The agent's own model was down too, so a summary that failed for that reason has not had its chance."""
        if self._put_off:
            self.failures = 0
            self.start(self._put_off)

    async def wait(self) -> None:
        """The summary goes on when the wait ends first. The first wait that is long enough to notice is explained."""
        assert self._task
        self._wait = asyncio.get_running_loop().create_future()
        either = partial(asyncio.wait, [self._task, self._wait], return_when=asyncio.FIRST_COMPLETED)
        try:
            ended, _ = await either(timeout=min(_NOTICED_SECONDS, WAIT_SECONDS))
            if not ended and not self._explained:
                self._explained = True
                await self._remark(_EXPLANATION)
            await either(timeout=max(WAIT_SECONDS - _NOTICED_SECONDS, 0))
            self._waited = True
        finally:
            self._wait = None

    def skip_wait(self) -> bool:
        if self._wait and not self._wait.done():
            self._wait.set_result(None)
        return self.waiting

    def take(self) -> Summary | None:
        summary, self.ready = self.ready, None
        return summary

    async def drop(self) -> None:
        task, self._task = self._task, None
        if task:
            await stop(task)
            self._changed()
        self.ready = self._put_off = None

    async def _write(self, write: Callable[[], Awaitable[Summary]]) -> None:
        try:
            self.ready, self.failures = await write(), 0
        except BudgetSpent:
            pass
        except Exception as error:  # a host's provider may raise anything, and this must cost only quality
            self.failures += 1
            self._put_off = write if isinstance(error, Transient) and error.lasts else None
            if self.failures == _FAILURES_ALLOWED:
                reason = error if isinstance(error, SythoriaError) else repr(error)
                await self._remark(
                    f"Three summaries failed in a row, so old turns are now omitted; :compact tries again. {reason}"
                )
