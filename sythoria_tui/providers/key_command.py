"""Running the user's program that prints a key. Neither it nor what it prints is ever shown."""

import asyncio
import os
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress

from sythoria_tui.domain.errors import ProviderError
from sythoria_tui.domain.text import one_line, redacted
from sythoria_tui.domain.waiting import stop
from sythoria_tui.sandbox.processes import guarded

_MOST_BYTES = 64 * 1024
_ENDING_SECONDS = 5


async def printed_by(command: str, subject: str, seconds: float) -> str:
    try:
        process = await _start(command)
    except (OSError, ValueError) as error:
        raise ProviderError(f"{subject} could not be started: {error}.") from None
    assert process.stdout and process.stderr
    readers = [asyncio.create_task(_read(stream, subject)) for stream in (process.stdout, process.stderr)]
    try:
        async with asyncio.timeout(seconds):
            output, errors = await asyncio.gather(*readers)
            code = await process.wait()
    except TimeoutError:
        raise ProviderError(
            f"{subject} did not finish in {seconds:g} s. It cannot ask for input here: run it in a terminal first."
        ) from None
    finally:
        await stop(*readers)
        if process.returncode is None:
            await _end(process)
    if code:
        said = one_line(redacted(errors, output.split()), 300).rstrip(".")
        raise ProviderError(f"{subject} failed with exit code {code}{f': {said}' * bool(said)}. Try it in a terminal.")
    return output


async def _start(command: str) -> Process:
    if os.name == "nt":
        return await asyncio.create_subprocess_shell(command, stdin=DEVNULL, stdout=PIPE, stderr=PIPE)
    # In a session of its own, it cannot write a prompt across the screen.
    return await asyncio.create_subprocess_exec(
        *guarded(["/bin/sh", "-c", command]), stdin=DEVNULL, stdout=PIPE, stderr=PIPE, start_new_session=True
    )


async def _read(stream: asyncio.StreamReader, subject: str) -> str:
    try:
        await stream.readexactly(_MOST_BYTES)
    except asyncio.IncompleteReadError as end:
        return end.partial.decode(errors="replace")
    raise ProviderError(f"{subject} printed over {_MOST_BYTES >> 10} KiB. It must print the key alone.")


async def _end(process: Process) -> None:
    with suppress(ProcessLookupError):
        process.terminate()
    with suppress(TimeoutError):
        async with asyncio.timeout(_ENDING_SECONDS):
            await process.communicate()
