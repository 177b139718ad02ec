"""The methods that a client calls."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import acp
from acp import RequestError, schema
from msgspec.structs import replace

from sythoria_tui.acp.editor import AUTH_REQUIRED, INTERNAL, INVALID, NOT_FOUND, Editor
from sythoria_tui.acp.prompts import Block
from sythoria_tui.acp.thread import Thread
from sythoria_tui.acp.wire import Wire
from sythoria_tui.domain.errors import SythoriaError, UsageError
from sythoria_tui.domain.model import NO_MODEL
from sythoria_tui.domain.records import Conversation
from sythoria_tui.domain.settings import McpServer, Settings
from sythoria_tui.domain.text import one_line
from sythoria_tui.protocol.client import Client

Server = schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer | schema.McpServerStdio
_PAGE = 100
_CAPABILITIES = schema.AgentCapabilities(
    load_session=True,
    prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
    mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
    session_capabilities=schema.SessionCapabilities(
        list=schema.SessionListCapabilities(),
        resume=schema.SessionResumeCapabilities(),
        close=schema.SessionCloseCapabilities(),
        additional_directories=schema.SessionAdditionalDirectoriesCapabilities(),
    ),
)


class Engines(NamedTuple):
    settings: Callable[[], Settings]  # read for each session, so that it has the choices and grants that others saved
    connect: Callable[[str, Settings], Awaitable[Client]]  # to a new engine for that project
    conversations: Callable[[], Awaitable[list[Conversation]]]  # of every project, the latest first


class Agent:
    def __init__(self, wire: Wire, engines: Engines) -> None:
        self._wire, self._engines = wire, engines
        self._threads: dict[str, Thread] = {}
        self._opening = asyncio.Lock()

    def on_connect(self, client: acp.Client) -> None:
        self._editor = Editor(self._wire, client)

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        self._editor.capabilities = client_capabilities or schema.ClientCapabilities()
        return schema.InitializeResponse(
            protocol_version=1,
            agent_capabilities=_CAPABILITIES,
            auth_methods=[],
            agent_info=schema.Implementation(name="sythoria", title="Sythoria", version=version("sythoria-tui")),
        )

    async def authenticate(self, **_: Any) -> None:
        raise RequestError(INVALID, "There is no login. Keys come from the environment, the keyring or config.toml.")

    async def new_session(self, **place: Any) -> schema.NewSessionResponse:
        async with self._opening:
            thread = await self._open("", **place)
            self._wire.hold(thread.id)
            await thread.start(replay=False)
        return schema.NewSessionResponse(
            session_id=thread.id, modes=thread.options.modes(), config_options=thread.options.config()
        )

    async def load_session(self, session_id: str, **place: Any) -> schema.LoadSessionResponse:
        options = (await self._reopen(session_id, True, place)).options
        return schema.LoadSessionResponse(modes=options.modes(), config_options=options.config())

    async def resume_session(self, session_id: str, **place: Any) -> schema.ResumeSessionResponse:
        options = (await self._reopen(session_id, False, place)).options
        return schema.ResumeSessionResponse(modes=options.modes(), config_options=options.config())

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        with _as_protocol_error():
            folder = cwd and await asyncio.to_thread(os.path.realpath, _absolute(cwd))
            found = [chat for chat in await self._engines.conversations() if not folder or chat.project == folder]
        if cursor:
            try:
                before = float(cursor)
            except ValueError:
                raise RequestError(INVALID, "That cursor is not one that session/list gave.") from None
            found = [chat for chat in found if chat.updated < before]
        return schema.ListSessionsResponse(
            sessions=[_listed(chat, cwd) for chat in found[:_PAGE]],
            next_cursor=repr(found[_PAGE - 1].updated) if found[_PAGE:] else None,
        )

    async def close_session(self, session_id: str, **_: Any) -> None:
        await self._close(self._thread(session_id))

    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        with _as_protocol_error():
            return await self._thread(session_id).prompt(prompt)

    async def cancel(self, session_id: str, **_: Any) -> None:
        for thread in tuple(self._threads.values()):
            if thread.id == session_id:
                thread.cancel()
            else:
                await thread.cancel_child(session_id)

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        await self.set_config_option("mode", session_id, mode_id)

    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        options = self._thread(session_id).options
        with _as_protocol_error():
            await options.choose(config_id, str(value))
        return schema.SetSessionConfigOptionResponse(config_options=options.config())

    async def close_all(self) -> None:
        await asyncio.gather(*map(self._close, tuple(self._threads.values())))

    def _thread(self, session_id: str) -> Thread:
        if session_id not in self._threads:
            raise RequestError(NOT_FOUND, f"Session {one_line(session_id)!r} is not open. Load it, or start a new one.")
        return self._threads[session_id]

    async def _reopen(self, session_id: str, replay: bool, place: dict[str, Any]) -> Thread:
        async with self._opening:
            thread = self._threads.get(session_id)
            if not thread or thread.client.state.conversation != session_id:
                with _as_protocol_error():
                    if all(chat.id != session_id for chat in await self._engines.conversations()):
                        raise RequestError(NOT_FOUND, f"There is no conversation {one_line(session_id)!r}.")
                for moved in tuple(self._threads.values()):  # by a command such as /new-task
                    if session_id in (moved.id, moved.client.state.conversation):
                        await self._close(moved)
                thread = await self._open(session_id, **place)
            await thread.start(replay)
            return thread

    async def _open(
        self,
        resume: str,
        cwd: str,
        mcp_servers: Sequence[Server] | None = None,
        additional_directories: Sequence[str] | None = None,
        **_: Any,
    ) -> Thread:
        with _as_protocol_error():
            settings = await asyncio.to_thread(self._engines.settings)
            settings = replace(
                settings,
                mcp=settings.mcp | {server.name: _mcp_server(server) for server in mcp_servers or ()},
                add_dirs=(*settings.add_dirs, *map(_absolute, additional_directories or ())),
            )
            client = await self._engines.connect(_absolute(cwd), settings)
            try:
                thread = await Thread.open(self._editor, client, resume)
            except BaseException:
                await client.close()
                raise
        self._threads[thread.id] = thread
        return thread

    async def _close(self, thread: Thread) -> None:
        self._threads.pop(thread.id, None)
        await thread.close()


@contextmanager
def _as_protocol_error() -> Iterator[None]:
    try:
        yield
    except SythoriaError as error:
        code = AUTH_REQUIRED if str(error) == NO_MODEL else INVALID if isinstance(error, UsageError) else INTERNAL
        raise RequestError(code, str(error)) from error


def _absolute(path: str) -> str:
    if not Path(path).is_absolute() or "\0" in path:
        raise UsageError(f"{one_line(path, 300)!r} is not an absolute path.")
    return path


def _listed(chat: Conversation, cwd: str | None) -> schema.SessionInfo:
    """A folder is named as the client named it, which may be through a link."""
    updated = datetime.fromtimestamp(chat.updated, UTC).isoformat(timespec="seconds")
    return schema.SessionInfo(session_id=chat.id, cwd=cwd or chat.project, title=chat.title or None, updated_at=updated)


def _mcp_server(server: Server) -> McpServer:
    if isinstance(server, schema.McpServerStdio):
        variables = {variable.name: variable.value for variable in server.env}
        return McpServer(command=server.command, args=tuple(server.args), env=variables, literal=True)
    if isinstance(server, schema.AcpMcpServer):
        raise UsageError(f"The MCP server {one_line(server.name)!r} must be reached by stdio, HTTP or SSE.")
    headers = {header.name: header.value for header in server.headers}
    return McpServer(url=server.url, headers=headers, sse=isinstance(server, schema.SseMcpServer), literal=True)
