"""Which tools an agent may use now. Plan mode is enforced here, and nowhere else."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any, TypeVar

from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.records import Mode
from sythoria_tui.domain.tools import Tool
from sythoria_tui.domain.waiting import first_of, stop

T = TypeVar("T")


class Revoked(ToolError):
    def __init__(self) -> None:
        super().__init__("Not run, or stopped: the user switched to Plan mode, which allows no edits or commands.")


class WriteAccess:
    """The session's leave to change things. A switch to Plan ends it for good for every agent that holds it."""

    def __init__(self, mode: Mode) -> None:
        self.revoked = asyncio.Event()
        self.switch(mode)

    def switch(self, mode: Mode) -> None:
        if mode == "plan":
            self.revoked.set()
        elif self.revoked.is_set():
            self.revoked = asyncio.Event()


class Rights:
    def __init__(self, access: WriteAccess, parent: "Rights | None") -> None:
        self._access = access
        self.revoked: asyncio.Event = parent.revoked if parent else access.revoked
        self._tools: dict[str, Tool] = {}

    @property
    def may_write(self) -> bool:
        return not self.revoked.is_set()

    def renew(self) -> None:
        """For an agent that the user starts: it gets what the mode allows now."""
        self.revoked = self._access.revoked

    def equip(self, tools: Iterable[Tool]) -> None:
        self._tools = {tool.name: tool for tool in tools}

    def permitted(self) -> dict[str, Tool]:
        return {name: tool for name, tool in self._tools.items() if tool.effect == "read" or self.may_write}

    async def while_writing(self, work: Coroutine[Any, Any, T]) -> T:
        """Raises Revoked where the work may not start, or was stopped by a switch to Plan."""
        if not self.may_write:
            work.close()
            raise Revoked
        task = asyncio.create_task(work)
        try:
            await first_of(asyncio.wait([task]), self.revoked.wait())
        finally:
            await stop(task)
        if task.cancelled():
            raise Revoked
        return task.result()
