"""The MCP servers of a .mcp.json."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from sythoria_tui.config.json_files import read_object
from sythoria_tui.config.trust import Runnable
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.settings import VARIABLE, McpServer
from sythoria_tui.domain.text import one_line
from sythoria_tui.workspace.setup.setup_files import Place, skipped

_TRANSPORTS = ("", "stdio", "http", "streamablehttp", "sse")
_MOST = 50  # in one file
_Value = str | int | float | bool


class _Written(Struct):
    type: str = ""
    command: str = ""
    args: tuple[_Value, ...] = ()
    env: dict[str, _Value] = {}
    url: str = ""
    headers: dict[str, _Value] = {}
    disabled: bool = False


class ListedServer(Struct, frozen=True):
    name: str
    config: McpServer  # as written; its variables are expanded when it starts
    runnable: Runnable


def expand(text: str, folder: Path) -> str:
    """With each ${NAME} and ${NAME:-default} replaced from the environment."""

    def value_of(variable: re.Match[str]) -> str:
        value = str(folder) if variable[1] == "CLAUDE_PROJECT_DIR" else os.environ.get(variable[1])
        if variable[2] is not None and not value:
            return variable[2]
        if value is None:
            raise SythoriaError(f"its settings use {variable[0]}, which is not set in the environment")
        return value.strip("\r\n")

    return VARIABLE.sub(value_of, text)


def variables_in(text: str) -> list[str]:
    return [variable[1] for variable in VARIABLE.finditer(text)]


def read_servers(places: Sequence[Place], project: Path, problems: list[str]) -> dict[str, ListedServer]:
    found: dict[str, ListedServer] = {}
    for place in places:
        if not os.path.lexists(path := place.folder / ".mcp.json"):
            continue
        source = place.name(path)
        try:
            whole = read_object(place, path)
            table = whole.get("mcpServers", None if whole else {})
            if not isinstance(table, dict) or len(table) > _MOST:
                raise SythoriaError(f"it needs an object `mcpServers`, of up to {_MOST} servers")
        except SythoriaError as error:
            problems.append(skipped(source, error))
            continue
        for name, entry in table.items():
            try:
                written = msgspec.convert(entry, _Written)
                if not written.disabled:
                    found.setdefault(name, _server(name, written, source, place.folder if place.top else project))
            except (SythoriaError, msgspec.ValidationError) as error:
                problems.append(skipped(f"MCP server {one_line(name)} in {source}", error))
    return found


def _server(name: str, written: _Written, source: str, folder: Path) -> ListedServer:
    if (transport := re.sub(r"[\W_]", "", written.type).lower()) not in _TRANSPORTS:
        raise SythoriaError(f"its type is {one_line(written.type, 20)!r}, and not stdio, http or sse")
    if bool(written.command) == bool(written.url):
        raise SythoriaError("it needs either `command` or `url`, and not both")
    config = McpServer(
        command=written.command or None,
        args=tuple(map(_text, written.args)),
        env={key: _text(value) for key, value in written.env.items()},
        url=written.url or None,
        headers={key: _text(value) for key, value in written.headers.items()},
        sse=transport == "sse",
    )
    words = [written.command, *config.args]
    lines = [written.url or shlex.join(words)]
    lines += (f"with {key}={shlex.quote(value)}" for key, value in config.env.items())
    lines += (f"with the header {key}: {shlex.quote(value)}" for key, value in config.headers.items())
    for text in (written.url, *config.headers.values()):
        expand(text, folder)  # an unset variable is named now, and not after the user has trusted the server
    line = shlex.join(expand(word, Path(".")) for word in (*words, *config.env.values()))
    return ListedServer(name, config, Runnable(f"MCP server {name}", source, "\n".join(lines), line, folder))


def _text(value: _Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
