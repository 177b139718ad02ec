"""Standard input, without blocking the event loop."""

import asyncio
import glob
import os
import stat
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import pairwise

from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.text import LARGEST_MESSAGE

LARGEST_INPUT = 6 * LARGEST_MESSAGE  # bytes: JSON may spell a character with six
_PATIENCE = 2  # seconds of silence, after which we look who is at the pipe's other end
_TOGETHER = 0.5  # seconds


async def input_chunks() -> AsyncIterator[bytes]:
    """Read in a thread that cannot hold up the exit."""
    loop = asyncio.get_running_loop()
    arrived: asyncio.Queue[bytes] = asyncio.Queue()
    taken = threading.Semaphore(0)

    def read() -> None:
        chunk = b"."
        while chunk:
            try:
                chunk = os.read(0, 1 << 16)
            except OSError:
                chunk = b""
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(arrived.put_nowait, chunk)
            taken.acquire()

    threading.Thread(target=read, daemon=True).start()
    while chunk := await arrived.get():
        taken.release()
        yield chunk


async def input_lines(longest: int) -> AsyncIterator[bytes]:
    """A line past `longest` bytes comes cut short, and so is refused."""
    begun = bytearray()
    async for chunk in input_chunks():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield bytes(begun + end)
            begun.clear()
        begun += rest[: max(longest - len(begun), 0)]
    yield bytes(begun)


async def piped_input(*, is_needed: bool) -> bytes:
    """Text that is not needed is waited for only in a pipeline, and not where a parent has just left a pipe open."""
    if not sys.stdin or sys.stdin.isatty():
        return b""
    data = bytearray()

    async def read() -> None:
        async for chunk in input_chunks():
            data.extend(chunk)
            if len(data) > LARGEST_INPUT:
                raise UsageError(f"The piped text is over the limit of {LARGEST_MESSAGE:,} characters.")

    reading, has_said = asyncio.create_task(read()), False
    try:
        while not is_needed and not (await asyncio.wait([reading], timeout=_PATIENCE))[0] and not data:
            if await asyncio.to_thread(_is_pipeline):
                if not has_said:
                    print("sythoria: waiting for the piped text.", file=sys.stderr)
                has_said = True
            elif not (await asyncio.wait([reading], timeout=0.2))[0] and not data:  # its writer may have just ended
                print("sythoria: nothing was piped in; going on without it. --stdin would wait.", file=sys.stderr)
                return b""
        await reading
    finally:
        reading.cancel()
    return bytes(data)


def _is_pipeline() -> bool:
    """Whether a process that did not start us writes to our input."""
    import psutil

    if not stat.S_ISFIFO(os.fstat(0).st_mode):
        return False
    line = [psutil.Process(), *psutil.Process().parents()]
    above = {process.pid for process in line}
    if writers := _writers():
        is_left_open = any(pid in above for pid, _ in writers)  # and so may have passed to others by accident
        return any(pid not in above and (number == "1" or not is_left_open) for pid, number in writers)
    # The system does not tell, or the writer is another user's. The members of a pipeline start together.
    with suppress(psutil.Error):
        started = line[0].create_time()
        for own, parent in pairwise(line):
            if started - own.create_time() > _PATIENCE:
                break
            for other in parent.children():
                with suppress(psutil.Error):  # one that has just ended says nothing of the rest
                    is_fellow = other != own and abs(other.create_time() - own.create_time()) < _TOGETHER
                    if is_fellow and other.status() != psutil.STATUS_ZOMBIE:
                        return True
    return False


def _writers() -> list[tuple[int, str]]:
    """Each process that has the pipe open for writing, with its descriptor. Only Linux tells."""
    found = []
    with suppress(OSError):
        pipe = os.readlink("/proc/self/fd/0")
        for link in glob.iglob("/proc/[0-9]*/fd/*"):
            with suppress(OSError):
                if os.readlink(link) == pipe and os.lstat(link).st_mode & stat.S_IWUSR:
                    found.append((int(link.split("/")[2]), os.path.basename(link)))
    return found
