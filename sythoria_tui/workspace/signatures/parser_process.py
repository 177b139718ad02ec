"""Parsing in a process of its own. On a garbled file tree-sitter can run for minutes or overflow its stack."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import PIPE, Process
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.text import one_line
from sythoria_tui.workspace.signatures.cache import Extract

_MOST_SECONDS = 10
_LONGEST_ANSWER = 1 << 28
_PACKAGE_FOLDER = Path(__file__).parents[3]
COMMAND = (sys.executable, "-P", "-m", "sythoria_tui.workspace.signatures.extract")


def environment() -> dict[str, str]:
    """It imports what this process would, and with -P nothing from the working folder."""
    return os.environ | {"PYTHONPATH": os.pathsep.join([*filter(None, sys.path), str(_PACKAGE_FOLDER)])}


class ParserFailed(Exception):
    """On one file. The next gets a new process."""


class ParserProcess:
    """Starts when the first Extract is asked for, and works ahead."""

    def __init__(self, paths: Iterable[Path], legacy: str) -> None:
        self._waiting, self._legacy = deque(map(str, paths)), legacy
        self._process: Process | None = None

    async def next_extract(self) -> Extract:
        process = self._process or await self._start()
        assert process.stdout
        self._waiting.popleft()
        try:
            async with asyncio.timeout(_MOST_SECONDS):
                return msgspec.json.decode(await process.stdout.readline(), type=Extract)
        except TimeoutError as error:
            await self.stop()
            raise ParserFailed(f"parsing it took over {_MOST_SECONDS} s") from error
        except msgspec.DecodeError as error:
            raise ParserFailed(f"the parser crashed on it{await self._last_words(process)}") from error

    async def stop(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate(b"")

    async def _start(self) -> Process:
        try:
            process = self._process = await asyncio.create_subprocess_exec(
                *COMMAND,
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                env=environment(),
                limit=_LONGEST_ANSWER,
            )
        except OSError as error:
            raise SythoriaError(f"The map's parser could not start {sys.executable}: {error.strerror}.") from error
        assert process.stdin and process.stdout
        async for line in process.stdout:  # a site's start-up script may print first
            if line.endswith(b"ready\n"):
                process.stdin.write(json.dumps([self._legacy, list(self._waiting)]).encode() + b"\n")
                return process
        raise SythoriaError(
            f"The map's parser did not start{await self._last_words(process)}. Reinstall the `map` extra."
        )

    async def _last_words(self, process: Process) -> str:
        self._process = None
        _, errors = await process.communicate(b"")
        return "".join(f" ({one_line(line, 200)})" for line in errors.decode(errors="replace").splitlines()[-1:])
