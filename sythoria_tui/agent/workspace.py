"""The places where agents work. Two agents in different ones share nothing."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sythoria_tui.domain.settings import Settings
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.workspace.scanner import Scanner

if TYPE_CHECKING:
    from sythoria_tui.sandbox.box import Sandbox
    from sythoria_tui.tools.mcp.servers import McpServers


class Workspace:
    """A project's folder or a worktree. Its parts are made on first need, as most are slow to import."""

    def __init__(self, folder: Path, settings: Settings, notify: Callable[[str], None]) -> None:
        self.folder = folder
        self.writing = asyncio.Lock()  # its agents take turns to edit
        self.scanner = Scanner(folder)
        self.uncovered: dict[Path, str] = {}  # the data that the last snapshot left out, and why
        self.sandbox: Sandbox | None = None
        self.servers: McpServers | None = None
        self._settings, self._notify = settings, notify

    def need_sandbox(self) -> "Sandbox":
        from sythoria_tui.sandbox.box import Sandbox

        self.sandbox = self.sandbox or Sandbox(self._settings.sandbox.writable)
        return self.sandbox

    def need_servers(self) -> "McpServers":
        from sythoria_tui.providers.keys import known_secrets
        from sythoria_tui.tools.mcp.servers import McpServers

        keys = partial(known_secrets, self._settings)
        self.servers = self.servers or McpServers(self._settings.mcp, self.folder, self._notify, keys)
        return self.servers

    async def close_sandbox(self) -> None:
        sandbox, self.sandbox = self.sandbox, None
        if sandbox:
            await uninterrupted(asyncio.to_thread(sandbox.close))

    async def aclose(self) -> None:
        await self.close_sandbox()
        await asyncio.to_thread(self.scanner.close)
        if self.servers:
            await self.servers.aclose()


class Workspaces:
    """A session's, so that a new conversation in the same folder finds its MCP servers running."""

    def __init__(self, settings: Settings, notify: Callable[[str], None]) -> None:
        self._settings, self._notify = settings, notify
        self._by_folder: dict[str, Workspace] = {}

    def __iter__(self) -> Iterator[Workspace]:
        return iter(list(self._by_folder.values()))

    def at(self, folder: str) -> Workspace:
        if folder not in self._by_folder:
            self._by_folder[folder] = Workspace(Path(folder), self._settings, self._notify)
        return self._by_folder[folder]

    async def release(self, folder: str) -> None:
        """Nothing works there any more."""
        if workspace := self._by_folder.pop(folder, None):
            await workspace.aclose()

    async def keep_only(self, *folders: str) -> None:
        await asyncio.gather(*(self.release(folder) for folder in list(self._by_folder) if folder not in folders))
