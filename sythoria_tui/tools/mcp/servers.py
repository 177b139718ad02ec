"""The user's MCP servers, started on first need."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from sythoria_tui.domain.settings import McpServer
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.tools import Tool
from sythoria_tui.folders import config_folder
from sythoria_tui.tools.mcp.server import Server

Launch = tuple[McpServer, Path]  # a server, and the folder that it starts in


class McpServers:
    """Those of one workspace, in whose folder they run."""

    def __init__(
        self,
        config: Mapping[str, McpServer],
        folder: Path,
        notify: Callable[[str], None],
        keys: Callable[[], frozenset[str]],
    ) -> None:
        """`keys` gives the providers' keys, which no server inherits."""
        self._keys = keys
        self._config, self._folder, self._notify = dict(config), folder, notify
        self._started: dict[str, Server] = {}
        self._changing = asyncio.Lock()
        self._closed = False

    async def tools(
        self, listed: Mapping[str, Launch] | None = None, reserved: frozenset[str] = frozenset(), patient: bool = False
    ) -> tuple[Tool, ...]:
        """The tools of the servers that are up, in the config's order and then by name. None gets a reserved name.

        `listed` are the trusted ones of a .mcp.json. One that is no longer among them is stopped.
        """
        wanted = {name: (config, self._folder) for name, config in self._config.items()} | dict(listed or {})
        async with self._changing:
            if self._closed:
                return ()
            earlier = self._started
            kept = {name: each for name, each in earlier.items() if wanted.get(name) == (each.config, each.folder)}
            await _stop(each for name, each in earlier.items() if name not in kept)
            servers = self._started = {
                name: kept.get(name) or Server(name, *launch, self._notify, reserved, self._keys)
                for name, launch in wanted.items()
            }
            for server in servers.values():
                server.start(patient)
        for server in servers.values():
            await server.settled.wait()
        return tuple({tool.name: tool for server in servers.values() for tool in server.tools}.values())

    def started(self, name: str) -> Server | None:
        return self._started.get(name)

    def instructions(self, tools: Collection[str]) -> dict[str, str]:
        """Of the servers that have any of these tools."""
        serving = (item for item in self._started.items() if any(tool.name in tools for tool in item[1].tools))
        return {name: server.instructions.strip() for name, server in serving if server.instructions.strip()}

    async def restart(self, name: str) -> None:
        """Returns when it is ready, or has failed."""
        async with self._changing:
            if self._closed or not (server := self._started.get(name)):
                return
            await server.stop()
            server.start(patient=True)
        await server.settled.wait()

    def describe(self, listed: Mapping[str, bool] | None = None) -> str:
        """`listed` are the servers of a .mcp.json, and whether each is trusted."""
        started, lines = self._started, []
        for name, trusted in (dict.fromkeys(self._config, True) | dict(listed or {})).items():
            why = "it starts with the first request" if trusted else "it waits for :trust"
            lines.append(started[name].describe() if name in started else f"{one_line(name)}: not started; {why}")
        return "\n".join(lines) or (
            f"No MCP servers are set up. Add an [mcp.NAME] table to {config_folder() / 'config.toml'}, or a .mcp.json."
        )

    async def stop(self) -> None:
        """Each starts again when its tools are next asked for, and those handed out before then go on working."""
        async with self._changing:
            await _stop(self._started.values())

    async def aclose(self) -> None:
        self._closed = True
        await _stop(self._started.values())


async def _stop(servers: Iterable[Server]) -> None:
    await asyncio.gather(*(server.stop() for server in servers))
