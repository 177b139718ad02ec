"""One configured server: its state and its tools, across restarts."""

import asyncio
import importlib
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from sythoria_tui.domain.errors import SythoriaError, ToolError, how_to_install
from sythoria_tui.domain.settings import McpServer
from sythoria_tui.domain.text import counted, one_line
from sythoria_tui.domain.tools import Preview, Tool, ToolContext, ToolOutput
from sythoria_tui.tools.mcp.definitions import Definition, offered_name
from sythoria_tui.tools.mcp.launch import StderrTail, check, expanded

if TYPE_CHECKING:
    from mcp.client.oauth import Challenge

    from sythoria_tui.tools.mcp.connection import Connection

PATIENCE = 5  # seconds that a turn waits for a server to start, where a person is watching


class Server:
    def __init__(
        self,
        name: str,
        config: McpServer,
        folder: Path,
        notify: Callable[[str], None],
        reserved: frozenset[str],
        keys: Callable[[], frozenset[str]],
    ) -> None:
        self._name = name
        self._label = f"MCP server {one_line(name)}"
        self.config = config
        self.folder = folder
        self._notify = notify
        self._reserved, self._keys = reserved, keys
        self._latest: Connection | None = None  # also once it has ended
        self._state: Literal["stopped", "starting", "late", "ready", "failed"] = "stopped"
        self._cause = ""
        self._stderr = StderrTail(config)
        self._connection: Connection | None = None
        self._task: asyncio.Task[None] | None = None
        self._unmatched: list[str] = []
        self.settled = asyncio.Event()  # it is ready, or a turn should wait no longer
        self.tools: tuple[Tool, ...] = ()

    @property
    def instructions(self) -> str:
        return self._latest.instructions if self._latest else ""

    @property
    def challenge(self) -> "Challenge | None":
        """What it last said that a login must have."""
        return self._latest.lacks_login.challenge if self._latest and self._latest.lacks_login else None

    def start(self, patient: bool) -> None:
        """Starts it unless it is running or has failed. For a patient caller it settles only by its own timeout."""
        if self._state == "stopped" and (not self._task or self._task.done()):
            self._state = "starting"
            self.settled.clear()
            self._task = asyncio.create_task(self._live(patient), name=self._label)

    async def stop(self) -> None:
        self._state, self.tools = "stopped", ()
        self.settled.set()
        if self._connection:
            self._connection.close()
        elif self._task:
            self._task.cancel()
        if self._task:
            await asyncio.wait([self._task])  # a cancelled caller leaves it to finish

    def describe(self) -> str:
        state = {"late": "starting", "failed": f"failed: {self._cause}"}.get(self._state, self._state)
        lines = [f"{one_line(self._name)} ({'http' if self.config.url else 'stdio'}): {state}"]
        if self._state == "ready":
            read_only = sum(tool.effect == "read" for tool in self.tools)
            lines[0] += f", {counted(len(self.tools), 'tool')}, {read_only} read-only"
            if self.tools:
                lines.append(one_line(", ".join(tool.name for tool in self.tools), 600))
            if self._unmatched:
                lines.append(one_line("read_only names tools that it lacks: " + ", ".join(self._unmatched), 200))
        else:
            lines += (f"stderr: {line}" for line in self._stderr.lines())
        return "\n  ".join(lines)

    async def _live(self, patient: bool) -> None:
        self._stderr, self._latest = StderrTail(self.config), None
        try:
            check(expanded(self.config, self.folder))
            await asyncio.to_thread(importlib.import_module, "sythoria_tui.tools.mcp.connection")
        except SythoriaError as error:
            return self._fail(str(error))
        except ImportError:
            return self._fail(f"an extra is not installed ({how_to_install('mcp')})")
        cause = await self._connect(patient)
        if self._state != "stopped":
            await asyncio.to_thread(self._stderr.settle)
            self._fail(cause)

    async def _connect(self, patient: bool) -> str:
        from sythoria_tui.tools.mcp.connection import Connection

        while True:
            connection = Connection(self._name, self.config, self.folder, self._stderr, self._keys())
            self._connection = self._latest = connection
            timer = asyncio.get_running_loop().call_later(PATIENCE, self._go_on_without)
            if patient:
                timer.cancel()
            try:
                cause = await connection.serve(self._offer)
            finally:
                timer.cancel()
                self._connection = None
            if not connection.expired or self._state == "stopped":
                return cause
            self._state = "starting"

    def _go_on_without(self) -> None:
        if self._state == "starting":
            self._state = "late"
            self.settled.set()
            self._notify(f"{self._label} is still starting. Its tools will be offered once it is ready.")

    def _fail(self, cause: str) -> None:
        self._state, self._cause, self.tools = "failed", cause, ()
        self.settled.set()
        last_words = "".join(f" It last wrote: {line}\n" for line in self._stderr.lines()[-1:]) or " "
        if self._latest and self._latest.lacks_login:
            return self._notify(f"{self._label} is off until you log in: :mcp login {self._name}")
        self._notify(f"{self._label} is off: {cause}.{last_words}See :mcp, and try again with :mcp restart.")

    def _offer(self, definitions: list[Definition]) -> None:
        if self._state == "stopped":
            return
        self.tools = tuple(map(self._tool, definitions))
        if isinstance(self.config.read_only, tuple):
            known = {each.name for each in definitions} | {tool.name for tool in self.tools}
            self._unmatched = [name for name in self.config.read_only if name not in known]
        if self._state == "late":
            self._notify(f"{self._label} is ready, with {counted(len(self.tools), 'tool')}.")
        self._state = "ready"
        self.settled.set()

    def _tool(self, definition: Definition) -> Tool:
        async def run(arguments: dict[str, Any], context: ToolContext) -> ToolOutput:
            return await self._call(definition.name, arguments, context)

        async def preview(arguments: dict[str, Any], _: ToolContext) -> Preview:
            title = f"Call {one_line(definition.name)} on {self._label}"
            return Preview(title, detail=json.dumps(arguments, indent=2, ensure_ascii=False))

        name = offered_name(self._name, definition.name, self._reserved)
        marked = self.config.read_only
        read_only = marked if isinstance(marked, bool) else definition.name in marked or name in marked
        tool = Tool(name, definition.description, definition.schema, "read" if read_only else "execute", run, preview)
        return replace(tool, full_name=f"{self._name}__{definition.name}")

    async def _call(self, tool: str, arguments: dict[str, Any], context: ToolContext, again: bool = True) -> ToolOutput:
        await self.settled.wait()
        connection = self._connection
        if self._state != "ready" or not connection:
            why = self._cause if self._state == "failed" else "it is not running"
            raise ToolError(f"{self._label} is unavailable: {why}. Go on without it; the user can run :mcp restart.")
        try:
            return await connection.call(tool, arguments, context)
        except ToolError:
            if not (connection.expired and again):
                raise
        if self._connection is connection and self._state == "ready":
            self.settled.clear()
        return await self._call(tool, arguments, context, again=False)  # safe: a call in a lost session was not run
