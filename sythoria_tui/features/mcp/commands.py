"""`:mcp`."""

import re

from sythoria_tui.features.command import BadForm, Choices, Command, Host
from sythoria_tui.features.mcp.plugin import Mcp


async def _mcp(session: Host, _: str) -> None:
    project = session.chat.project
    setup = await session.services.setups.read(project)
    waiting = session.services.setups.trust.waiting(project, setup)
    listed = {name: server.runnable not in waiting for name, server in setup.servers.items()}
    servers = session.services.workspaces.at(session.chat.folder).need_servers()
    session.notify("\n".join([servers.describe(listed), *setup.broken_servers]))


async def _restart_mcp(session: Host, _: str) -> None:
    async def restart() -> None:
        session.chat.agent.doing("Restarting the MCP servers")
        for workspace in session.services.workspaces:
            if workspace.servers:
                await workspace.servers.stop()
        session.chat.apply_choices()
        await session.services.setups.refresh(session.chat.project)
        await session.chat.toolbox.known(session.chat.agent, session.chat.agent.spec)
        await _mcp(session, "")

    session.queue(restart, ":mcp restart")


async def _login(session: Host, text: str) -> None:
    name, address = [*re.split(r"\s+[\"'<]?(?=https?://)", text.strip(), maxsplit=1), ""][:2]
    if not name:
        raise BadForm("The server's name is missing.")
    if address:  # a terminal may have broken it into lines
        await session.plugin(Mcp).finish_login(name, "".join(address.split()).rstrip("\"'>"))
    else:
        await session.plugin(Mcp).log_in(name)


async def _logout(session: Host, name: str) -> None:
    if not name.strip():
        raise BadForm("The server's name is missing.")
    await session.plugin(Mcp).log_out(name.strip())


def _remote(session: Host, given: list[str]) -> Choices:
    listed = session.services.setups.known(session.chat.project).servers
    configs = {name: server.config for name, server in listed.items()} | session.services.settings.mcp
    return [] if given else [(name, "") for name, config in configs.items() if config.url]


COMMANDS = (
    Command("mcp", "", "List the MCP servers and their state", _mcp),
    Command("mcp restart", "", "Start the MCP servers again", _restart_mcp),
    Command("mcp login", "NAME [ADDRESS]", "Log in to an MCP server in a browser", _login, _remote),
    Command("mcp logout", "NAME", "Forget the login to an MCP server", _logout, _remote),
)
