"""The tasks that keep a child going, and how long they have run."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable
from typing import Any

from sythoria_tui.domain.records import AgentState, Outcome

Work = asyncio.Task[Outcome]


class Worker:
    def __init__(self) -> None:
        self.stopped_as: AgentState = "cancelled"
        self._work: Work | None = None  # the loop; cancelling it stops the agent
        self._supervisor: asyncio.Task[None] | None = None  # waits for the loop and reports, whatever became of it
        self._since: float | None = None

    @property
    def active(self) -> bool:
        return self._supervisor is not None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._since if self._since else 0

    def start(self, work: Coroutine[Any, Any, Outcome], supervise: Callable[[Work], Coroutine[Any, Any, None]]) -> None:
        self.stopped_as = "cancelled"
        self._work = asyncio.create_task(work)
        self._supervisor = asyncio.create_task(supervise(self._work))

    def start_clock(self) -> None:
        self._since = time.monotonic()

    def stop_clock(self) -> float:
        seconds, self._since = self.seconds, None
        return seconds

    def signal(self, state: AgentState) -> None:
        if self._work:
            self.stopped_as = state
            self._work.cancel()

    def retire(self) -> None:
        self._work = self._supervisor = self._since = None


async def all_ended(workers: Iterable[Worker]) -> None:
    """Also waits for one that starts again meanwhile."""
    workers = list(workers)
    while supervisors := [worker._supervisor for worker in workers if worker._supervisor]:
        await asyncio.wait(supervisors)
