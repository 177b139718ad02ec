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

from sythoria_tui.sandbox.processes import guarded
from sythoria_tui.workspace.files.threads import Stop, in_thread
from sythoria_tui.workspace.files.whole import explained

KEPT_BYTES = 1 << 20
_POLL_SECONDS = 0.02
_LAST_OUTPUT_SECONDS = 2  # a process that is not ours may have been handed a pipe


class Answer(NamedTuple):
    code: int | None  # None after a time-out
    out: str  # the first mebibyte of each
    err: str


def in_shell(line: str, words: Sequence[str] = ()) -> list[str]:
    """The words become $0, $1 and so on."""
    return [shutil.which("bash") or "sh", "-c", "--", line, *words]


async def run_filter(
    program: Sequence[str], data: bytes, folder: Path, environment: Mapping[str, str], seconds: float
) -> Answer:
    """Nothing of it outlives its end, its time or a cancel. Raises ToolError if it cannot start."""
    return await in_thread(partial(_run, program, data, folder, environment, seconds), finish=True)


def _run(
    program: Sequence[str], data: bytes, folder: Path, environment: Mapping[str, str], seconds: float, stop: Stop
) -> Answer:
    # The input is a file, so that a program which never reads it holds nothing up.
    with explained(f"run {os.path.basename(program[0])} in {folder}"), tempfile.TemporaryFile() as given:
        given.write(data)
        given.seek(0)
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            guarded(program), cwd=folder, env=environment, stdin=given, stdout=pipe, stderr=pipe, start_new_session=True
        )
    out, err, code = bytearray(), bytearray(), None
    streams = ((process.stdout, out), (process.stderr, err))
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
    for reader in readers:
        reader.join(_LAST_OUTPUT_SECONDS)
    return Answer(code, out.decode("utf-8-sig", "replace"), err.decode(errors="replace"))


def _drain(pipe: IO[bytes], kept: bytearray) -> None:
    with pipe:
        while chunk := os.read(pipe.fileno(), 1 << 16):
            kept += chunk[: KEPT_BYTES - len(kept)]
