"""The MCP servers of .mcp.json files, ~/.claude.json and plugins."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from sythoria_tui.config.json_files import as_list, parse_object, read_object
from sythoria_tui.config.plugins import InstalledPlugin
from sythoria_tui.config.trust import Runnable
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.secrets import Secrets
from sythoria_tui.domain.settings import VARIABLE, McpLogin, McpServer
from sythoria_tui.domain.text import one_line
from sythoria_tui.workspace.files.ignore import repository_root
from sythoria_tui.workspace.files.whole import LARGEST_FILE
from sythoria_tui.workspace.setup.setup_files import Place, Problems, skipped

_TRANSPORTS = ("", "stdio", "http", "streamablehttp", "sse")
_START_SECONDS, _MOST_SECONDS = 60, 86_400
_MOST = 50  # in one file
_Value = str | int | float | bool


class _WrittenLogin(Struct, rename="camel"):
    client_id: str | None = None
    callback_port: Annotated[int, Meta(ge=1, le=65_535)] | None = None
    scopes: str | list[str] = ""


class _Written(Struct):
    type: str = ""
    command: str = ""
    args: tuple[_Value, ...] = ()
    env: dict[str, _Value] = {}
    url: str = ""
    headers: dict[str, _Value] = {}
    disabled: bool = False
    timeout: float | str | None = None  # of a call, in milliseconds
    oauth: _WrittenLogin | bool | None = None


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


def read_servers(
    places: Sequence[Place], plugins: Sequence[InstalledPlugin], project: Path, problems: Problems
) -> dict[str, ListedServer]:
    """In a clash, those saved for this project win over .mcp.json, and that over those saved for all projects."""
    home = places[-1]
    path, for_all, own = _saved(home, project, problems)
    tables: list[tuple[str, str, object, Path]] = [("", path, own.get("mcpServers", {}), project)]
    for place in places:
        if os.path.lexists(file := place.folder / ".mcp.json"):
            try:
                whole = read_object(place, file)
                table = whole.get("mcpServers", None if whole else {})
                tables.append(("", place.name(file), table, place.folder if place.top else project))
            except SythoriaError as error:
                problems.append(skipped(place.name(file), error))
    tables.append(("", path, for_all, project))
    for plugin in plugins:
        tables += ((plugin.name, *each, project) for each in plugin.tables("mcpServers", ".mcp.json", problems))
    off = [name for key in ("disabledMcpServers", "disabledMcpjsonServers") for name in as_list(own.get(key))]
    found: dict[str, ListedServer] = {}
    for owner, source, table, folder in tables:
        if not isinstance(table, dict) or len(table) > _MOST:
            problems.append(skipped(source, f"it needs an object `mcpServers`, of up to {_MOST} servers"))
            continue
        for key, entry in table.items():
            name = f"plugin_{owner}_{key}" if owner else key
            try:
                written = msgspec.convert(entry, _Written)
                if not written.disabled and (f"plugin:{owner}:{key}" if owner else key) not in off:
                    server = _server(name, written, source, folder)
                    found.setdefault(name, _without_tokens(server) if source == path else server)
            except (SythoriaError, ValueError, msgspec.ValidationError) as error:
                problems.append(skipped(f"MCP server {one_line(name)} in {source}", error))
    return found


def _saved(home: Place, project: Path, problems: Problems) -> tuple[str, object, dict[str, Any]]:
    """The name of .claude.json, its servers for all projects, and what it holds for this one."""
    path = (home.folder if home.claude == home.folder / ".claude" else home.claude) / ".claude.json"
    try:
        status = os.stat(path)
        for_all, projects = _read_saved(home, path, (status.st_ino, status.st_size, status.st_ctime_ns))
    except (OSError, SythoriaError) as error:
        problems += [skipped(home.name(path), error)] * isinstance(error, SythoriaError)
        return home.name(path), {}, {}
    keys = (key for each in (project, repository_root(project)) for key in (str(each), each.as_posix()))
    return home.name(path), for_all, next((projects[key] for key in keys if key in projects), {})


@lru_cache(maxsize=1)  # it also holds Claude Code's history, and grows to many megabytes
def _read_saved(home: Place, path: Path, _: tuple[int, ...]) -> tuple[object, dict[str, dict[str, Any]]]:
    text = home.read(path, LARGEST_FILE)
    try:
        whole = json.loads(text)
    except (ValueError, RecursionError):
        whole = parse_object(text)
    if not isinstance(whole, dict) or not isinstance(projects := whole.get("projects") or {}, dict):
        raise SythoriaError("it is not a JSON object with an object `projects`")
    tables = ((key, table) for key, table in projects.items() if isinstance(table, dict))
    own = {
        key: {name: value for name, value in table.items() if value and "mcp" in name.lower()} for key, table in tables
    }
    return whole.get("mcpServers") or {}, own


def _without_tokens(server: ListedServer) -> ListedServer:
    """The user's own file holds tokens, which the question for trust would print."""
    return replace(server, runnable=replace(server.runnable, shown=Secrets().hidden(server.runnable.shown)))


def _server(name: str, written: _Written, source: str, folder: Path) -> ListedServer:
    if (transport := re.sub(r"[\W_]", "", written.type).lower()) not in _TRANSPORTS:
        raise SythoriaError(f"its type is {one_line(written.type, 20)!r}, and not stdio, http or sse")
    if bool(written.command) == bool(written.url):
        raise SythoriaError("it needs either `command` or `url`, and not both")
    login = written.oauth if isinstance(written.oauth, _WrittenLogin) else _WrittenLogin()
    scopes = login.scopes.split() if isinstance(login.scopes, str) else login.scopes
    config = McpServer(
        command=written.command or None,
        args=tuple(map(_text, written.args)),
        env={key: _text(value) for key, value in written.env.items()},
        url=written.url or None,
        headers={key: _text(value) for key, value in written.headers.items()},
        sse=transport == "sse",
        timeout=_seconds(written.timeout) or _seconds(os.environ.get("MCP_TOOL_TIMEOUT")),
        start_timeout=_seconds(os.environ.get("MCP_TIMEOUT")) or _START_SECONDS,
        inherit_env=True,
        oauth=McpLogin(client_id=login.client_id, callback_port=login.callback_port, scopes=tuple(scopes)),
    )
    words = [written.command, *config.args]
    lines = [written.url or shlex.join(words)]
    lines += (f"with {key}={shlex.quote(value)}" for key, value in config.env.items())
    lines += (f"with the header {key}: {shlex.quote(value)}" for key, value in config.headers.items())
    for text in (written.url, *config.headers.values()):
        expand(text, folder)  # an unset variable is named now, and not after the user has trusted the server
    line = shlex.join(expand(word, Path(".")) for word in (*words, *config.env.values()))
    return ListedServer(name, config, Runnable(f"MCP server {name}", source, "\n".join(lines), line, folder))


def _seconds(milliseconds: float | str | None) -> float | None:
    """One under a second is ignored: other editors' files give seconds under the same name."""
    try:
        seconds = float(milliseconds or 0) / 1000
    except ValueError:
        return None
    return min(seconds, _MOST_SECONDS) if seconds >= 1 else None


def _text(value: _Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
