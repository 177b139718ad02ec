"""Running a program that reads its input and answers on two streams, as a hook does."""

import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from sythoria_tui.sandbox.processes import RELEASING, guarded
from sythoria_tui.workspace.files.threads import Stop, in_thread
from sythoria_tui.workspace.files.whole import explained

KEPT_BYTES = 1 << 20
_KEPT_OF_A_HOOK = 8 << 20  # it may give a whole result back, as JSON
_POLL_SECONDS = 0.02
_LAST_OUTPUT_SECONDS = 1  # a process that goes on may have been handed a pipe


class Answer(NamedTuple):
    code: int | None  # None after a time-out
    out: str  # the start of each
    err: str


def in_shell(line: str, words: Sequence[str] = ()) -> list[str]:
    """The words become $0, $1 and so on."""
    return [(git_bash() if os.name == "nt" else shutil.which("bash")) or "sh", "-c", "--", line, *words]


def git_bash() -> str | None:
    """On Windows the bash on PATH is often WSL's launcher, which knows neither our paths nor our variables."""
    git = shutil.which("git")
    beside = (folder / "bin/bash.exe" for folder in (list(Path(git).parents)[1:3] if git else ()))
    return next(filter(os.path.isfile, (os.environ.get("CLAUDE_CODE_GIT_BASH_PATH", ""), *map(str, beside))), None)


async def run_filter(
    program: Sequence[str],
    data: bytes,
    folder: Path,
    environment: Mapping[str, str],
    seconds: float,
    *,
    is_hook: bool = False,
) -> Answer:
    """Nothing of it outlives its time, a cancel or, unless it is a hook, its end. Raises ToolError at a bad start."""
    return await in_thread(partial(_run, program, data, folder, environment, seconds, is_hook), finish=True)


def _run(
    program: Sequence[str],
    data: bytes,
    folder: Path,
    environment: Mapping[str, str],
    seconds: float,
    is_hook: bool,
    stop: Stop,
) -> Answer:
    # The input is a file, so that a program which never reads it holds nothing up.
    with explained(f"run {os.path.basename(program[0])} in {folder}"), tempfile.TemporaryFile() as given:
        given.write(data)
        given.seek(0)
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            guarded(program, RELEASING if is_hook else -1),
            cwd=folder,
            env=environment,
            stdin=given,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )
    out, err, code = bytearray(), bytearray(), None
    room = _KEPT_OF_A_HOOK if is_hook else KEPT_BYTES
    streams = ((process.stdout, out, room), (process.stderr, err, room))
    readers = [threading.Thread(target=_drain, args=stream, daemon=True) for stream in streams]
    deadline = time.monotonic() + seconds
    try:
        for reader in readers:
            reader.start()
        while code is None and not stop.is_set() and time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                code = process.wait(_POLL_SECONDS)
    finally:
        process.terminate()
        process.wait()
    deadline = time.monotonic() + _LAST_OUTPUT_SECONDS
    for reader in readers:
        reader.join(max(deadline - time.monotonic(), _POLL_SECONDS))
    return Answer(code, out.decode("utf-8-sig", "replace"), err.decode(errors="replace"))


def _drain(pipe: IO[bytes], kept: bytearray, room: int) -> None:
    with pipe:
        while chunk := os.read(pipe.fileno(), 1 << 16):
            kept += chunk[: room - len(kept)]
