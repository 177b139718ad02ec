"""What it takes to start one server: its checked settings, and a place for its stderr."""

import os
import re
import shutil
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from msgspec.structs import replace

from sythoria_tui.config.mcp_json import expand, variables_in
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.settings import McpServer
from sythoria_tui.domain.text import one_line, redacted
from sythoria_tui.sandbox.processes import guarded
from sythoria_tui.tools.running import without_keys

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_NETWORK = (
    *_PROXIES,
    *map(str.lower, _PROXIES),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "UV_NATIVE_TLS"),
    *("NODE_EXTRA_CA_CERTS", "NODE_USE_ENV_PROXY", "NODE_USE_SYSTEM_CA"),
)
_SECRET_NAME = lazy_re("KEY|TOKEN|SECRET|PASS|AUTH|CREDENTIAL", re.IGNORECASE)
_TAIL_BYTES = 8192
_TAIL_LINES = 8
_DRAIN_SECONDS = 0.2
issued_tokens: set[str] = set()  # by a login, in this process


def check(config: McpServer) -> None:
    if bool(config.command) == bool(config.url):
        raise UsageError("it needs either `command` or `url` in config.toml, and not both")
    if config.url and not config.url.lower().startswith(("http://", "https://")):
        raise UsageError("its `url` must start with http:// or https://")


def expanded(config: McpServer, folder: Path) -> McpServer:
    """With each ${NAME} replaced by that environment variable."""
    if config.literal:
        return config
    login = config.oauth
    return replace(
        config,
        command=config.command and expand(config.command, folder),
        args=tuple(expand(word, folder) for word in config.args),
        env={name: expand(value, folder) for name, value in config.env.items()},
        url=config.url and expand(config.url, folder),
        headers={name: expand(value, folder) for name, value in config.headers.items()},
        oauth=replace(
            login,
            client_id=login.client_id and expand(login.client_id, folder),
            client_secret=login.client_secret and expand(login.client_secret, folder),
        ),
    )


def program_of(config: McpServer, folder: Path, keys: Collection[str]) -> tuple[list[str], dict[str, str]]:
    """The command line, and the variables beside basics such as HOME and PATH, which the package adds. It blocks."""
    inherited = without_keys(keys) if config.inherit_env else {n: os.environ[n] for n in _NETWORK if n in os.environ}
    environment = inherited | {"PWD": str(folder), "CLAUDE_PROJECT_DIR": str(folder)} | config.env
    command = os.path.expanduser(config.command or "")
    if not shutil.which(folder / command if os.path.dirname(command) else command, path=environment.get("PATH")):
        raise UsageError(f"{command} was not found, or is not executable")
    return guarded([command, *config.args]), environment


def without_secrets(text: str, config: McpServer) -> str:
    """The text without the keys that the server was given. Notices and results are stored."""
    given = [*config.env.items(), *config.headers.items()]
    written = [config.url or "", *config.args, *(value for _, value in given)]
    given += [(name, os.environ.get(name, "")) for value in written for name in variables_in(value)]
    secrets = [value.strip().removeprefix("Bearer ") for name, value in given if _SECRET_NAME.search(name)]
    return redacted(text, [*secrets, *issued_tokens.copy()])


class StderrTail:
    """Keeps the end of what a server writes, so that it neither reaches the screen nor fills a pipe or a disk."""

    def __init__(self, config: McpServer) -> None:
        self._config = config
        self._tail = b""
        self._drained = threading.Event()
        self._drained.set()

    @contextmanager
    def pipe(self) -> Iterator[TextIO]:
        reading, writing = os.pipe()
        self._drained.clear()
        threading.Thread(target=self._drain, args=(reading,), name="mcp-stderr", daemon=True).start()
        with open(writing, "w", encoding="utf-8") as end:
            yield end

    def settle(self) -> None:
        """Waits briefly for the last words of a server that has ended."""
        self._drained.wait(_DRAIN_SECONDS)

    def lines(self) -> list[str]:
        text = without_secrets(self._tail.decode(errors="replace"), self._config)
        return [one_line(line, 200) for line in text.splitlines() if line.strip()][-_TAIL_LINES:]

    def _drain(self, reading: int) -> None:
        with open(reading, "rb", buffering=0) as end:
            while chunk := end.read(65536):
                self._tail = (self._tail + chunk)[-_TAIL_BYTES:]
        self._drained.set()
