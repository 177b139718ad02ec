"""The engine's end of a connection."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.events import Delta, Event, Output
from sythoria_tui.protocol import wire
from sythoria_tui.protocol.requests import Attach, Request

_BATCH_SECONDS = 0.02  # the pieces of a stream travel together
_log = logging.getLogger(__name__)


class Peer:
    """Never makes the engine wait. A client that falls `most_behind` bytes behind later gets the whole state again."""

    def __init__(
        self,
        writer: asyncio.StreamWriter,
        answer: Callable[[Request[Any]], Awaitable[object]],
        whole_state: Callable[[], Iterable[Event]],
        most_behind: int | None = None,
    ) -> None:
        self._writer, self._answer, self._whole_state, self._most_behind = writer, answer, whole_state, most_behind
        self._loop = asyncio.get_running_loop()
        self.is_attached = False
        self._due: list[Event] = []
        self._timer: asyncio.Handle | None = None
        self._flushed_at = 0.0
        self._sent = 0
        self._unread = 0  # bytes of events, since the client last had them all
        self._tasks: set[asyncio.Task[None]] = set()

    def hear(self, event: Event) -> None:
        if not self.is_attached:
            return
        last = self._due[-1] if self._due else None
        if isinstance(event, Delta) and isinstance(last, Delta) and (event.run, event.kind) == (last.run, last.kind):
            self._due[-1] = replace(last, text=last.text + event.text)
            return
        self._due.append(event)
        if isinstance(event, Delta | Output):
            self._timer = self._timer or self._loop.call_at(self._flushed_at + _BATCH_SECONDS, self._flush)
        elif not self._timer or isinstance(self._timer, asyncio.TimerHandle):
            if self._timer:
                self._timer.cancel()
            self._timer = self._loop.call_soon(self._flush)

    async def serve(self, reader: asyncio.StreamReader) -> None:
        """Until the client leaves or sends garbage. What it asked for is still done."""
        try:
            while (line := await reader.readline()).endswith(b"\n"):
                self._start(self._reply(wire.read_frame(line)))
        except (ValueError, RecursionError) as error:
            _log.warning("A client was dropped, as it sent no request: %s", error)
        except OSError:
            pass
        finally:
            self.close()

    def close(self) -> None:
        self._flush()
        self.is_attached = False
        self._writer.close()

    def _start(self, work: Any) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _reply(self, received: wire.Frame) -> None:
        try:
            request = wire.body_of(received, Request)
        except ValueError as error:
            reply = wire.frame("failure", received.number, wire.Failure(f"The job runs another version: {error}."))
        else:
            try:
                body = self._attach() if isinstance(request, Attach) else await self._answer(request)
                reply = wire.frame("reply", received.number, body)
            except SythoriaError as error:
                reply = wire.frame("failure", received.number, wire.Failure.of(error))
            except (TypeError, RecursionError) as error:
                reply = wire.frame("failure", received.number, wire.Failure(f"The reply cannot be sent: {error}."))
        self._flush()
        self._write(reply)

    def _attach(self) -> object:
        self.is_attached, self._due, self._unread = True, [], 0
        self._write(self._framed(self._whole_state()))
        return None

    async def _attach_when_drained(self) -> None:
        with suppress(OSError):
            await self._writer.drain()
            self._attach()

    def _flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        due, self._due, self._timer, self._flushed_at = self._due, [], None, self._loop.time()
        self._unread = min(self._unread, self._writer.transport.get_write_buffer_size())
        if due and self._most_behind and self._unread > self._most_behind:
            self.is_attached = False
            self._start(self._attach_when_drained())
        elif due:
            self._unread += len(data := self._framed(due))
            self._write(data)

    def _framed(self, events: Iterable[Event]) -> bytes:
        lines = [wire.frame("event", number, event) for number, event in enumerate(events, self._sent + 1)]
        self._sent += len(lines)
        return b"".join(lines)

    def _write(self, data: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(data)
