"""Blocking work that can be cancelled."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TypeVar

from sythoria_tui.domain.waiting import uninterrupted

T = TypeVar("T")


class Stop(threading.Event):
    """Set when nobody waits for the work any more."""

    _process: subprocess.Popen[bytes] | None = None

    def set(self) -> None:
        super().set()
        if (process := self._process) and process.returncode is None:
            with suppress(OSError):  # it has just ended
                if sys.platform == "win32":
                    process.terminate()
                else:
                    os.killpg(process.pid, signal.SIGTERM)

    def check(self) -> None:
        if self.is_set():
            raise asyncio.CancelledError

    def guard(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            self.check()
            yield item

    def watch(self, process: subprocess.Popen[bytes]) -> None:
        """Makes a cancel end this process, which leads a process group."""
        self._process = process
        if self.is_set():
            self.set()


_stop: ContextVar[Stop] = ContextVar("stop")


def current_stop() -> Stop:
    """That of the work on this thread, for code too deep to be handed it. Elsewhere it is never set."""
    return _stop.get(None) or Stop()


def run_to_the_end() -> None:
    """From here on a cancel does not stop this thread's work."""
    _stop.set(Stop())


@contextmanager
def beside(work: Callable[[], T]) -> Iterator[Future[T]]:
    """Work on a second thread. However the block is left, the work is stopped and has ended by then."""
    stop = Stop()
    with ThreadPoolExecutor(1, initializer=_stop.set, initargs=(stop,)) as pool:
        try:
            yield pool.submit(work)
        finally:
            stop.set()


async def in_thread(work: Callable[[Stop], T], *, finish: bool = False) -> T:
    """Runs the work in a thread of its own, since a few long commands would fill the loop's pool.

    With `finish`, a cancel returns only when the work has wound itself up.
    """
    stop = Stop()
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        _stop.set(stop)
        try:
            outcome.set_result(work(stop))
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=run, name="sythoria-work")
    thread.start()
    try:
        return await asyncio.wrap_future(outcome)
    except asyncio.CancelledError:
        stop.set()
        if finish:
            await uninterrupted(asyncio.to_thread(thread.join))
        raise
