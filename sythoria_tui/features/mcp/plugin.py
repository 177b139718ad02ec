"""Passes the servers' instructions on to the model, and sees a login through."""

import asyncio
import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.context.shorten import fair_share
from sythoria_tui.domain.errors import SythoriaError, UsageError, how_to_install
from sythoria_tui.domain.events import Error, Notice
from sythoria_tui.domain.settings import McpServer
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.waiting import first_of, stop

if TYPE_CHECKING:
    from sythoria_tui.tools.mcp.login import Login

_LONGEST_INSTRUCTIONS = 4000  # characters, of one server


class Mcp(Plugin):
    def __init__(self, chat: Chat) -> None:
        self._chat, self._services = chat, chat.services
        self._logins: dict[str, tuple[Login, asyncio.Task[None]]] = {}

    async def agent_began(self, agent: Agent) -> None:
        if (servers := agent.workspace.servers) and servers.instructions(agent.spec.tools):
            await agent.model()  # the briefing needs its window

    def briefing(self, agent: Agent) -> str:
        """In about a twentieth of the window."""
        if not (servers := agent.workspace.servers) or not (texts := servers.instructions(agent.spec.tools)):
            return ""
        model = self._services.models.known(agent.spec.model)
        share = min(
            fair_share(map(len, texts.values()), (model.window.tokens if model else 0) // 6), _LONGEST_INSTRUCTIONS
        )
        parts = (
            f"[MCP server {one_line(name)} says this of its tools:]\n{text[:share]}{' […]' * (len(text) > share)}"
            for name, text in texts.items()
        )
        return agent.clean("\n\n".join(parts))

    async def vet_message(self, text: str) -> str:
        for name, (login, task) in self._logins.items():
            if not task.done() and login.is_return(text.strip()):
                raise SythoriaError(f"That address is not for the model. Put :mcp login {name} before it.")
        return ""

    async def log_in(self, name: str) -> None:
        """Returns once the user has the address to open, or at the end if nobody can type meanwhile."""
        config, shown = await self._config(name), asyncio.Event()
        from sythoria_tui.tools.mcp.login import Login

        def show(url: str, has_browser: bool) -> None:
            start = (
                "Log in in the browser that opens, or open this address"
                if has_browser
                else "Open this address to log in"
            )
            elsewhere = (
                "A browser on another machine, as over SSH, ends at a page that does not load. "
                f"Then copy that page's address, and type :mcp login {name} ADDRESS"
            )
            self._services.emit(Notice(f"{start}:\n{url}\n{elsewhere}"))  # the filter for secrets could spoil it
            shown.set()

        await self._give_up(name)
        login = Login(config, show)
        self._logins[name] = login, (task := asyncio.create_task(self._see_through(name, login, config)))
        await first_of(asyncio.wait([task]), *([shown.wait()] if self._services.person.present else []))

    async def finish_login(self, name: str, address: str) -> None:
        if name not in self._logins or self._logins[name][1].done():
            raise UsageError(f"No login to {one_line(name)} is under way. :mcp login {one_line(name)} starts one.")
        login, task = self._logins[name]
        await login.take_return(address)
        await asyncio.wait([task])

    async def log_out(self, name: str) -> None:
        config = await self._config(name)
        from sythoria_tui.tools.mcp.login import log_out

        await self._give_up(name)
        self._services.emit(Notice(f"MCP server {name}: {await log_out(config)}"))
        await self._restart(name)

    async def closed(self) -> None:
        await stop(*(task for _, task in self._logins.values()))

    async def _config(self, name: str) -> McpServer:
        from sythoria_tui.tools.mcp.launch import check, expanded

        setups, project, folder = self._services.setups, self._chat.project, Path(self._chat.folder)
        if name not in self._services.settings.mcp and name not in setups.known(project).servers:
            await setups.refresh(project)
        known = {each: (config, folder) for each, config in self._services.settings.mcp.items()}
        known |= await setups.servers(project, folder)
        if name not in known:
            if name in setups.known(project).servers:
                raise UsageError(f"MCP server {name} waits for :trust.")
            raise UsageError(
                f"There is no MCP server {one_line(name)!r}. There are: {one_line(', '.join(known), 400) or 'none'}."
            )
        try:
            check(config := expanded(*known[name]))
            login = await asyncio.to_thread(importlib.import_module, "sythoria_tui.tools.mcp.login")
        except SythoriaError as error:
            raise UsageError(f"MCP server {name} cannot be used: {error}.") from error
        except ImportError:
            raise UsageError(f"MCP needs an extra: {how_to_install('mcp')}") from None
        if not login.takes_login(config):
            has = "its own credentials in its settings" if config.url else "no `url`, and is given credentials by `env`"
            raise UsageError(f"MCP server {name} takes no login: it has {has}.")
        return config

    async def _see_through(self, name: str, login: "Login", config: McpServer) -> None:
        from sythoria_tui.tools.mcp.tokens import is_in_keyring

        workspace = self._services.workspaces.at(self._chat.folder)
        server = workspace.servers.started(name) if workspace.servers else None
        try:
            await login.run(server.challenge if server else None)
        except Exception as error:
            return self._services.emit(Error(f"The login to {name} failed: {self._chat.agent.explain(error)}."))
        await self._restart(name)
        kept = (
            "The login is in the keyring."
            if is_in_keyring(config.url or "")
            else "There is no keyring, so it lasts until you quit."
        )
        self._services.emit(Notice(f"Logged in to MCP server {name}. {kept}"))

    async def _restart(self, name: str) -> None:
        await asyncio.gather(*(each.servers.restart(name) for each in self._services.workspaces if each.servers))

    async def _give_up(self, name: str) -> None:
        if name in self._logins:
            await stop(self._logins.pop(name)[1])


PLUGINS = (Mcp,)
