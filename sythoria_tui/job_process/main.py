"""From a Start to the process's exit. The engine is loaded only if no other job has the conversation."""

import asyncio
import gc
import logging
import signal
import socket
from contextlib import AsyncExitStack

import msgspec
from msgspec.structs import replace

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.jobs import roster
from sythoria_tui.jobs.reaching import Greeting, NoJobPossible, hold_until_exit
from sythoria_tui.protocol import wire
from sythoria_tui.protocol.jobs import Start
from sythoria_tui.session.finding import find_chat, stored_conversations
from sythoria_tui.workspace.files.typed_paths import project_folder

_EXIT_SECONDS = 5
_log = logging.getLogger(__name__)


def main(line: int) -> None:
    """`line` leads to whoever started the job."""
    asyncio.run(_run(socket.socket(fileno=line)))
    gc.freeze()  # which saves collecting at exit


async def _run(line: socket.socket) -> None:
    asyncio.get_running_loop().set_exception_handler(  # it has no stderr
        lambda _, fault: _log.error("%s", fault["message"], exc_info=fault.get("exception"))
    )
    reader, writer = await asyncio.open_connection(sock=line, limit=wire.LONGEST_LINE)
    async with AsyncExitStack() as at_exit:
        at_exit.callback(signal.alarm, _EXIT_SECONDS)  # a thread that hangs must not keep the process
        try:
            said = await reader.readline()
            refusal = await _serve(msgspec.json.decode(said, type=Start), reader, writer, at_exit) if said else None
        except NoJobPossible as error:
            refusal = Greeting(impossible=error.cause)
        except SythoriaError as error:
            refusal = Greeting(failure=wire.Failure.of(error))
        except Exception as error:
            _log.exception("The job failed")
            refusal = Greeting(failure=wire.Failure(f"Unexpected {type(error).__name__}: {error}"))
        if refusal:
            hold_until_exit(writer)
            writer.write(wire.line(refusal))


async def _serve(
    start: Start, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, at_exit: AsyncExitStack
) -> Greeting | None:
    claim = None
    try:
        roster.made_folder()
    except OSError as error:
        raise NoJobPossible(f"{error.filename}: {error.strerror}") from error
    if start.resume and not start.fork:
        chats = await stored_conversations()
        chat = find_chat(roster.not_yet_stored(chats) + chats, start.resume, project_folder(start.project), in_app=True)
        if chat and not (claim := roster.Claim.take(chat.id)):
            return Greeting(chat.id, elsewhere=True)
        start = replace(start, resume=chat.id) if chat else start

    from sythoria_tui.job_process.running import Job
    from sythoria_tui.log import start_log
    from sythoria_tui.providers.connect import load_http
    from sythoria_tui.providers.keys import known_secrets

    async def settle() -> None:
        if not start.is_expecting:
            await job.engine.was_attached.wait()
        await asyncio.to_thread(load_http)  # while the first message is typed
        gc.freeze()  # what loading made stays for good, and need not be walked again
        gc.set_threshold(10_000)
        gc.enable()

    at_exit.callback(start_log(start.settings.debug, lambda: known_secrets(start.settings)))
    job = Job(start, claim)
    at_exit.push_async_callback(job.close)
    await job.open()
    at_exit.callback(asyncio.create_task(settle()).cancel)
    await job.run(reader, writer)
    return None
