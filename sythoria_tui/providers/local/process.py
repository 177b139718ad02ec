"""The parent's end of a child process, which keeps native code, its memory and its output out of the app."""

import asyncio
import json
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import one_line
from sythoria_tui.providers.local import child

_LOGGED_ERROR = lazy_re(r"^[\d.]+ E (?:\w+: )?(.+)")


class Child:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process
        self.failure = ""  # the first error that it wrote: later ones only follow from it

    @classmethod
    async def start(cls, job: dict[str, Any]) -> Self:
        process = await asyncio.create_subprocess_exec(
            sys.executable,
            "-m",
            child.__name__,
            cwd=Path(__file__).parents[3],  # -m imports from here; the user's project must not shadow a module
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            limit=1 << 24,
            start_new_session=True,  # Ctrl+C in the terminal is for the app
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert process.stdin
        process.stdin.write(json.dumps(job).encode() + b"\n")
        return cls(process)

    @property
    def alive(self) -> bool:
        return self._process.returncode is None

    async def receive(self) -> str | None:
        """Its next message, or None once it has ended."""
        assert self._process.stdout
        last = ""
        async for data in self._process.stdout:
            line = data.decode(errors="replace").strip()
            if line.startswith(child.MESSAGE):
                return line.removeprefix(child.MESSAGE)
            if not self.failure and (logged := _LOGGED_ERROR.match(line)):
                self.failure = one_line(logged[1], 300)
            last = line or last
        code = await self._process.wait()
        ending = f"it was ended by a signal: {signal.strsignal(-code)}" if code < 0 else one_line(last, 300)
        self.failure = self.failure or ending
        return None

    async def aclose(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        with suppress(ProcessLookupError):
            self._process.kill()
        await self._process.wait()
