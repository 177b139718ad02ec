"""A conversation's side jobs, as rows of its task list."""

import asyncio
import time

from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.domain.events import ChildChanged, Notice
from sythoria_tui.domain.waiting import stop
from sythoria_tui.jobs import reaching, roster
from sythoria_tui.protocol.jobs import JobRow

_LOOK_SECONDS = 0.5
_KEY = "side jobs"


class SideJobs(Plugin):
    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self.rows: dict[str, JobRow] = {}
        self._names: list[str] = []
        self._watching: asyncio.Task[None] | None = None

    async def load(self) -> None:
        self._names = (await self._chat.services.store.get(self._chat.id, _KEY) or b"").decode().split()

    async def opened(self) -> None:
        await self.look()

    async def deleted(self) -> None:
        await asyncio.to_thread(roster.forget, self._chat.id)

    async def closed(self) -> None:
        await stop(self._watching)

    async def add(self, name: str) -> None:
        self._names.append(name)
        await self._chat.services.store.put(self._chat.id, _KEY, " ".join(self._names).encode())
        await self.look()

    async def stop(self, name: str) -> None:
        await reaching.stop(name)
        await self.look()

    async def look(self) -> None:
        emit = self._chat.services.emit
        listings = await asyncio.to_thread(list, map(roster.read, self._names)) if self._names else []
        for row in (listing.row for listing in listings if listing):
            before, self.rows[row.id] = self.rows.get(row.id), row
            if row != before:
                emit(as_run(row))
            if before and before.state != row.state and row.state != "working":
                news = f"waits for you: {row.question}" if row.active else f"has ended: {row.state}"
                emit(Notice(f"Side job {row.id} {news}. :resume {row.id} goes there."))
        if any(row.pid for row in self.rows.values()) and not self._watching:
            self._watching = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        while any(row.pid for row in self.rows.values()):
            await asyncio.sleep(_LOOK_SECONDS)
            await self.look()
        self._watching = None


def as_run(row: JobRow) -> ChildChanged:
    return ChildChanged(
        id=row.id,
        title=row.title,
        state="running" if row.state == "working" or row.state == "waiting" else row.state,
        kind="job",
        parent="",
        tool="Needs you" * (row.state == "waiting"),
        tokens=row.totals.input + row.totals.output,
        seconds=max((time.time() if row.active else row.updated) - row.started, 0),
    )


PLUGINS = (SideJobs,)
