"""One connection to one server. Importing this takes over a second, so do it in a thread."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import anyio
import httpx2
import mcp
import mcp.client.stdio
import mcp.types as types
from mcp.client import oauth
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from sythoria_tui.domain.errors import SythoriaError, ToolError
from sythoria_tui.domain.settings import McpServer
from sythoria_tui.domain.text import encodable, one_line
from sythoria_tui.domain.tools import ToolContext, ToolOutput
from sythoria_tui.tools.mcp.bounds import LARGEST_MESSAGE, BoundedBody, TooLarge, bounded_lines
from sythoria_tui.tools.mcp.definitions import Definition, definition
from sythoria_tui.tools.mcp.launch import StderrTail, expanded, program_of, without_secrets
from sythoria_tui.tools.mcp.login import auth_for, in_words, takes_login
from sythoria_tui.tools.mcp.results import output_of

_MOST_TOOLS = 2000
_START_SECONDS, _CALL_SECONDS = 60, 3600
_GOODBYE_SECONDS = 1

# With no handler, Python prints the package's warnings over the screen.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())
# The package has no argument for these, and its 2 s each would be felt on quitting with a stuck server.
mcp.client.stdio.PROCESS_TERMINATION_TIMEOUT = 0.75
mcp.client.stdio.FORCE_KILL_TIMEOUT = 1.5  # the keeper must have time to end the server's children
# Nor has it one for the length of a line, so ours takes the place of its decoder.
vars(mcp.client.stdio)["TextReceiveStream"] = bounded_lines


class Connection:
    def __init__(self, name: str, config: McpServer, folder: Path, stderr: StderrTail, keys: Collection[str]) -> None:
        self._name, self._config, self._keys = name, config, keys
        self._to_start = config.start_timeout or config.timeout or _START_SECONDS
        self._to_call = config.timeout or _CALL_SECONDS
        self._folder = folder
        self._stderr = stderr
        self._scope = anyio.CancelScope()  # unlike Task.cancel, it lets the package end its process
        self._client: mcp.Client | None = None
        self._stale = asyncio.Event()
        self._failure = ""
        self._refusal = ""  # the HTTP status of the latest request, which the package's errors leave out
        self.expired = False  # the server forgot our session, and a new connection would work
        self.instructions = ""
        self.lacks_login: oauth.AuthorizationRequiredError | None = None

    async def serve(self, listed: Callable[[list[Definition]], None]) -> str:
        """Gives each list of tools to `listed` until closed, and returns why it ended."""
        try:
            with self._scope:
                async with AsyncExitStack() as stack:
                    await self._serve(stack, listed)
        except Exception as error:
            self._failure = self._failure or self._cause(error)
        return self._failure or "it was stopped"

    def close(self, failure: str = "") -> None:
        if not self._scope.cancel_called:
            self._failure = self._failure or failure
            self._scope.cancel()

    async def call(self, tool: str, arguments: dict[str, Any], context: ToolContext) -> ToolOutput:
        assert self._client
        try:
            async with asyncio.timeout(self._to_call):
                result = await self._client.call_tool(tool, arguments)
        except Exception as error:
            if isinstance(error, SessionNotFoundError):
                self.expired = True
                self.close()
            raise ToolError(f"The MCP call failed: {self._cause(error)}.") from error
        return await asyncio.to_thread(output_of, result, self._config, context)

    async def _serve(self, stack: AsyncExitStack, listed: Callable[[list[Definition]], None]) -> None:
        timer = asyncio.get_running_loop().call_later(
            self._to_start, self.close, _late(self._to_start, "start_timeout")
        )
        stack.callback(timer.cancel)
        config = expanded(self._config, self._folder)
        client = mcp.Client(
            self._over_http(config) if config.url else self._over_stdio(config),
            message_handler=self._heard,
            client_info=types.Implementation(name="sythoria", title="Sythoria", version=_version()),
            list_roots_callback=self._roots,
            cache=None,
            validate_tool_results=False,  # the model reads text, whatever the server promised
        )
        self._client = await stack.enter_async_context(client)
        definitions = await self._list(client)
        timer.cancel()
        self.instructions = without_secrets(client.instructions or "", self._config)
        listed(definitions)
        async with anyio.create_task_group() as group:
            group.start_soon(self._subscribe, client)
            while True:
                await self._stale.wait()
                self._stale.clear()
                with suppress(MCPError), anyio.move_on_after(self._to_start):  # the old list stays
                    listed(await self._list(client))
                await anyio.sleep(1)  # a server may announce a change each time that it is asked

    async def _list(self, client: mcp.Client) -> list[Definition]:
        if client.server_capabilities.tools is None:
            return []
        found: dict[str, Definition] = {}
        cursors: set[str | None] = set()
        cursor = None
        while cursor not in cursors:  # the end, or a cursor that goes in a circle
            cursors.add(cursor)
            page = await client.list_tools(cursor=cursor)
            for tool in page.tools:
                found.setdefault(tool.name, definition(tool.name, tool.description or "", tool.input_schema))
            if max(len(found), len(cursors)) > _MOST_TOOLS:
                raise SythoriaError(f"its list of tools is longer than {_MOST_TOOLS:,}")
            cursor = page.next_cursor or None
        return sorted(found.values(), key=lambda tool: tool.name)

    async def _roots(self, context: object) -> types.ListRootsResult:
        root = {"uri": self._folder.as_uri(), "name": encodable(self._folder.name)}
        return types.ListRootsResult(roots=[types.Root.model_validate(root)])

    async def _heard(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._stale.set()

    async def _subscribe(self, client: mcp.Client) -> None:
        """Since protocol 2026-07-28 a server tells of changes only when asked. An older one refuses this."""
        tools = client.server_capabilities.tools
        if tools and tools.list_changed:
            with suppress(Exception):
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self._stale.set()

    @asynccontextmanager
    async def _over_stdio(self, config: McpServer) -> AsyncIterator[Any]:
        (command, *args), environment = await asyncio.to_thread(program_of, config, self._folder, self._keys)
        parameters = mcp.StdioServerParameters(command=command, args=args, env=environment, cwd=self._folder)
        sender, receiver = anyio.create_memory_object_stream[Any]()

        async def relay(messages: Any) -> None:
            """The client alone would not notice that an idle server has died."""
            with sender, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in messages:
                    await sender.send(message)
                self.close("its process ended")

        with sender, receiver, self._stderr.pipe() as errlog:
            async with mcp.stdio_client(parameters, errlog) as (read, write), anyio.create_task_group() as group:
                group.start_soon(relay, read)
                yield receiver, write
                group.cancel_scope.cancel()

    @asynccontextmanager
    async def _over_http(self, config: McpServer) -> AsyncIterator[Any]:
        async def hurry_goodbye(request: httpx2.Request) -> None:
            if request.method == "DELETE":
                request.extensions["timeout"] = httpx2.Timeout(_GOODBYE_SECONDS).as_dict()

        async def note_status(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                self._refusal = f"HTTP {response.status_code} {response.reason_phrase}" if response.is_error else ""
            is_one_message = "text/event-stream" not in response.headers.get("content-type", "")
            if is_one_message and isinstance(response.stream, httpx2.AsyncByteStream):
                response.stream = BoundedBody(response.stream)

        http = await asyncio.to_thread(  # it loads certificates
            httpx2.AsyncClient,
            headers=config.headers,
            auth=await auth_for(config) if takes_login(config) else None,
            timeout=httpx2.Timeout(self._to_start, read=None),
            event_hooks={"request": [hurry_goodbye], "response": [note_status]},
        )
        url, limit = config.url or "", LARGEST_MESSAGE
        if config.sse:  # this one opens and closes the client itself
            async with sse_client(url, httpx_client_factory=lambda *_, **__: http, max_sse_event_size=limit) as streams:
                yield streams
            return
        current = streamable_http_client(
            url, http_client=http, max_sse_event_size=limit, keep_open_on_network_error=True
        )
        async with http, current as streams:
            yield streams

    def _cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        match error:
            case TimeoutError():
                cause = _late(self._to_call, "timeout")
            case oauth.AuthorizationRequiredError():
                self.lacks_login = error
                needs = "more permissions" if error.reason == "insufficient_scope" else "a login"
                cause = f"it needs {needs}, which the user gives with :mcp login {self._name}"
                cause += ", or other `headers`" * bool(self._config.headers)
            case oauth.OAuthError():
                cause = f"its login does not work ({in_words(error)})"
            case ConnectionClosedError(__cause__=TooLarge() as too_large):
                cause = str(too_large)
            case ConnectionClosedError(__cause__=httpx2.RequestError() as network):
                cause = f"the server could not be reached ({str(network) or type(network).__name__})"
            case ConnectionClosedError():
                cause = "its process ended" if self._config.command else "the server closed the connection"
            case MCPError() if self._refusal:
                hint = "; check its `headers`" if self._refusal.startswith(("HTTP 401", "HTTP 403")) else ""
                cause = f"{error} ({self._refusal}{hint})"
            case _:
                cause = str(error) or type(error).__name__
        return one_line(without_secrets(cause, self._config), 1000).rstrip(".")


def _late(seconds: float, setting: str) -> str:
    return f"no answer in {seconds:g} s (its `{setting}`)"


def _version() -> str:
    with suppress(PackageNotFoundError):
        return version("sythoria-tui")
    return "0"
