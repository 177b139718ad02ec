"""`:mcp`."""

from sythoria_tui.features.command import Command, Host


async def _mcp(session: Host, _: str) -> None:
    project = session.chat.project
    setup = await session.services.setups.read(project)
    waiting = session.services.setups.trust.waiting(project, setup)
    listed = {name: server.runnable not in waiting for name, server in setup.servers.items()}
    skipped = (problem for problem in setup.problems if ".mcp.json" in problem)
    servers = session.services.workspaces.at(session.chat.folder).need_servers()
    session.notify("\n".join([servers.describe(listed), *skipped]))


async def _restart_mcp(session: Host, _: str) -> None:
    async def restart() -> None:
        session.chat.run.doing("Restarting the MCP servers")
        for workspace in session.services.workspaces:
            if workspace.servers:
                await workspace.servers.stop()
        session.chat.apply_choices()
        await session.services.setups.refresh(session.chat.project)
        await session.chat.toolbox.known(session.chat.run, session.chat.run.spec)
        await _mcp(session, "")

    session.queue(restart, ":mcp restart")


COMMANDS = (
    Command("mcp", "", "List the MCP servers and their state", _mcp),
    Command("mcp restart", "", "Start the MCP servers again", _restart_mcp),
)
