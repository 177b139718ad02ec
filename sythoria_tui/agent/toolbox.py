"""The one registry of a conversation's tools, and which of them an agent may have."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.stages import Plugins
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.records import AgentKind, AgentSpec
from sythoria_tui.domain.tools import Tool
from sythoria_tui.tools.builtin import BUILTIN_TOOLS

MAX_DEPTH = 3


class Toolbox:
    def __init__(self, plugins: Plugins, hosts: Sequence[Tool] | None) -> None:
        """`hosts` are the tools that an SDK host has named instead of the usual ones."""
        self._plugins, self._hosts = plugins, hosts

    def check(self, chat: Agent) -> None:
        """Raises UsageError for a name that is taken twice, or chosen and unknown."""
        settings, bound, own = chat.services.settings, self._bound(chat), self.own(chat)
        if self._hosts and len(own) < len(self._hosts) + len(bound):
            taken = ", ".join(tool.name for tool in bound)
            raise UsageError(f"Each tool needs a name of its own, and these are taken: {taken}.")
        may_have_servers = settings.mcp or settings.user_setup
        for name in settings.tools or ():
            if name not in own and not (may_have_servers and "__" in name):
                raise UsageError(f"There is no tool {name!r}. Choose from {', '.join(own)}, or none.")

    def own(self, agent: Agent) -> dict[str, Tool]:
        """All but those of MCP servers."""
        return {
            tool.name: tool for tool in (*(BUILTIN_TOOLS if self._hosts is None else self._hosts), *self._bound(agent))
        }

    async def known(self, agent: Agent, spec: AgentSpec) -> dict[str, Tool]:
        """All that the agent could have in the spec's folder. The first call starts the MCP servers there."""
        services, own = agent.services, self.own(agent)
        if (chosen := services.settings.tools) is not None and own.keys() >= set(chosen):
            return own
        workspace = services.workspaces.at(spec.folder)
        listed = await services.setups.servers(Path(spec.project), workspace.folder)
        if not (listed or services.settings.mcp or workspace.servers):
            return own
        # Where a person is watching, a turn goes on without a server that is slow to start.
        theirs = await workspace.need_servers().tools(listed, frozenset(own), patient=not services.person.in_app)
        return own | {tool.name: tool for tool in theirs}

    async def for_chat(self, chat: Agent, spec: AgentSpec) -> list[Tool]:
        settings = chat.services.settings
        return [
            tool
            for tool in (await self.known(chat, spec)).values()
            if (settings.sub_agents or not tool.delegates) and (settings.tools is None or tool.name in settings.tools)
        ]

    def _bound(self, agent: Agent) -> list[Tool]:
        serving = (plugin for plugin in self._plugins if self._hosts is None or plugin.SERVES_EVERY_HOST)
        return [tool for plugin in serving for tool in plugin.tools(agent)]


def inherited(tools: Iterable[Tool], kind: AgentKind, depth: int, writes: bool) -> tuple[str, ...]:
    """A child's share of its parent's tools."""
    delegates = kind == "subagent" and depth < MAX_DEPTH
    return tuple(
        tool.name
        for tool in tools
        if (writes or (tool.effect == "read" and not tool.asks)) and (delegates or not tool.delegates)
    )
