"""Which tools there are, and which of them a run may have."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sythoria_tui.config.setups import Setups
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.records import RunKind, RunSpec
from sythoria_tui.domain.settings import Settings
from sythoria_tui.domain.tools import Tool
from sythoria_tui.tools.builtin import BUILTIN_TOOLS

if TYPE_CHECKING:
    from sythoria_tui.tools.mcp.servers import McpServers

MAX_DEPTH = 3
# The names of the tools that plug-ins bind to a run.
_DELEGATION = ("task", "start_subagents", "message_subagent", "wait_subagents", "team")
_BOUND = ("recall", *_DELEGATION)
# A host that names its tools gets none of these, and may use their names.
_FURTHER = ("background", "skill", "todo", "ask_user", "web_fetch")


class Toolbox:
    def __init__(
        self, settings: Settings, tools: Sequence[Tool] | None, setups: Setups, notify: Callable[[str], None]
    ) -> None:
        self.impatient = False  # a person is watching, so a turn goes on without a server that is slow to start
        self._settings, self._setups, self._notify = settings, setups, notify
        self._bound = (*_BOUND, *_FURTHER) if tools is None else _BOUND
        tools = BUILTIN_TOOLS if tools is None else tools
        self._own = {tool.name: tool for tool in tools}
        self._servers: McpServers | None = None
        if len(self._own) < len(tools) or not self._own.keys().isdisjoint(_BOUND):
            raise UsageError(f"Each tool needs a name of its own, and these are taken: {', '.join(_BOUND)}.")
        self._others_chosen = [name for name in settings.tools or () if name not in (*self._own, *self._bound)]
        may_have_servers = settings.mcp or settings.user_setup
        if unknown := [name for name in self._others_chosen if not may_have_servers or "__" not in name]:
            raise UsageError(
                f"There is no tool {unknown[0]!r}. Choose from {', '.join([*self._own, *self._bound])}, or none."
            )

    @property
    def servers(self) -> "McpServers":
        if not self._servers:
            from sythoria_tui.tools.mcp.servers import McpServers

            self._servers = McpServers(self._settings.mcp, self._notify, frozenset([*self._own, *self._bound]))
        return self._servers

    def is_external(self, tool: Tool) -> bool:
        return tool.name not in self._own and tool.name not in (*self._bound, "find_tools")

    async def available(self, spec: RunSpec) -> dict[str, Tool]:
        """All in the run's folder but those bound to a run. The first call starts the MCP servers."""
        if self._settings.tools is not None and not self._others_chosen:
            return self._own
        listed = await self._setups.servers(Path(spec.project), folder := Path(spec.folder))
        if not (listed or self._settings.mcp or self._servers):
            return self._own
        return self._own | {tool.name: tool for tool in await self.servers.tools(folder, listed, not self.impatient)}

    def for_chat(self, available: Mapping[str, Tool]) -> tuple[str, ...]:
        chosen, barred = self._settings.tools, () if self._settings.sub_agents else _DELEGATION
        return tuple(
            name for name in (*available, *self._bound) if name not in barred and (chosen is None or name in chosen)
        )

    async def aclose(self) -> None:
        if self._servers:
            await self._servers.aclose()


def inherited(tools: Iterable[Tool], kind: RunKind, depth: int, writes: bool) -> tuple[str, ...]:
    """A child's share of its parent's tools."""
    delegates = kind == "subagent" and depth < MAX_DEPTH
    return tuple(
        tool.name
        for tool in tools
        if (writes or (tool.effect == "read" and not tool.asks)) and (delegates or not tool.delegates)
    )
