"""The session without the app: -p, --json and --rpc."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Awaitable, Callable

import msgspec

from sythoria_tui.domain import events
from sythoria_tui.domain.entries import AssistantMessage, Attachment, InboxItem
from sythoria_tui.domain.errors import SythoriaError, UsageError
from sythoria_tui.domain.model import NO_MODEL
from sythoria_tui.domain.text import LARGEST_MESSAGE, counted, printable
from sythoria_tui.session.controller import SessionController
from sythoria_tui.stdin import input_chunks, input_lines
from sythoria_tui.workspace.files.text import NotText, decode, with_lf

Start = Callable[[SessionController], Awaitable[None]]
_PRINTED = {"ready", "text", "context", "run", "team", "usage", "notice", "error", "session", "retry"}
_PRINTED |= {"call", "output", "todo", "result"}
_EXIT_CODES = {"done": 0, "failed": 1, "partial": 3, "cancelled": 130}
_LARGEST_INPUT = 6 * LARGEST_MESSAGE  # bytes: JSON may spell a character with six
_PIPE_SECONDS = 2  # with -p TEXT, a pipe that stays silent this long is taken to be unused
_NOTICEABLE_WAIT = 2


def run_once(
    session: SessionController, start: Start, prompt: str | None, as_json: bool, wait_for_stdin: bool = False
) -> int:
    output = _Output(as_json)

    async def turn() -> None:
        piped = await _piped_text(_PIPE_SECONDS if prompt and not wait_for_stdin else None)
        if not (prompt or piped).strip():
            raise UsageError("There is nothing to send. Give -p TEXT, or pipe text in. The app needs a terminal.")
        session.mark_scripted()
        await start(session)
        if not session.status.provider:
            raise UsageError(NO_MODEL)
        await session.send(prompt or piped, attachments=[Attachment("stdin", piped)] if prompt and piped else [])
        if pending := session.status.pending:
            review = f"sythoria --resume {session.conversation}, then :worktree diff"
            output.hear(
                events.Notice(f"Changes to {counted(pending, 'file')} wait in the worktree. To review: {review}")
            )

    return asyncio.run(_attended(session, output, turn)) or output.exit_code


def serve(session: SessionController, start: Start) -> int:
    output = _Output(as_json=True)

    async def handle(line: bytes) -> None:
        try:
            text = json.loads(line)["input"]
            if not isinstance(text, str):
                raise TypeError
        except (ValueError, TypeError, KeyError, RecursionError):
            output.hear(
                events.Error(
                    f'Each line is a JSON object such as {{"input": "…"}}, of at most {_LARGEST_INPUT:,} bytes.'
                )
            )
        else:
            await session.send(text)
        output.hear(events.Ready())

    async def lines() -> None:
        session.attend()
        await start(session)
        output.hear(events.Ready())
        async with asyncio.TaskGroup() as handling:  # a line does not wait for the turn before it
            async for line in input_lines(_LARGEST_INPUT):
                if line.strip():
                    handling.create_task(handle(line))

    return asyncio.run(_attended(session, output, lines))


async def _attended(session: SessionController, output: "_Output", work: Callable[[], Awaitable[None]]) -> int:
    """Runs the work until it ends, a signal comes or nobody reads any more."""
    session.subscribe(output.hear)
    working = asyncio.ensure_future(work())
    code = 0

    def end(with_code: int) -> None:
        nonlocal code
        code = with_code
        working.cancel()

    output.end = end
    if sys.platform != "win32":
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, end, 128 + number)
    try:
        await asyncio.wait([working])
        if not working.cancelled():
            working.result()
    except SythoriaError as error:
        if output.as_json:
            output.hear(events.Error(str(error)))
        raise
    finally:
        await session.close()
        output.end_line()
    return code


class _Output:
    def __init__(self, as_json: bool) -> None:
        self.as_json, self.exit_code = as_json, 0
        self.end: Callable[[int], None] = lambda _: None
        self._line_open = False

    def hear(self, event: events.Event) -> None:
        if isinstance(event, events.Appended) and not event.run and isinstance(event.entry, InboxItem):
            event = events.Notice(f"{event.entry.title}\n{event.entry.text}".strip(), saved=True)
        if isinstance(event, events.Result):
            self.exit_code = _EXIT_CODES[event.status]
        elif isinstance(event, events.Error):
            self.exit_code = 1
        if isinstance(event, events.Show) and event.view == "quit":
            self.end(0)
        elif not self.as_json:
            self._print_plainly(event)
        elif event.type in _PRINTED:
            self._write(json.dumps(msgspec.to_builtins(event)) + "\n")  # ASCII, so no reader splits a line at U+2028

    def end_line(self) -> None:
        if self._line_open:
            self._write("\n")
        self._line_open = False

    def _print_plainly(self, event: events.Event) -> None:
        match event:
            case events.Text(text) if text:
                self._write(printable(text))
                self._line_open = not text.endswith("\n")
            case events.Appended(run="", entry=AssistantMessage() as answer) if answer.stop != "length" or answer.calls:
                self.end_line()
            case events.Notice(text) | events.Error(text):
                self.end_line()
                print(printable(f"sythoria: {text}"), file=sys.stderr)
            case events.Retry(run="") if event.seconds >= _NOTICEABLE_WAIT:
                print(
                    printable(f"sythoria: {event.reason}; retry {event.attempt} in {event.seconds:.0f} s."),
                    file=sys.stderr,
                )

    def _write(self, text: str) -> None:
        try:
            print(text, end="", flush=True)
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            self.end(1)


async def _piped_text(patience: float | None) -> str:
    if not sys.stdin or sys.stdin.isatty():
        return ""
    data = bytearray()
    try:
        async with asyncio.timeout(patience) as silence:
            async for chunk in input_chunks():
                silence.reschedule(None)
                data += chunk
                if len(data) > _LARGEST_INPUT:
                    raise UsageError(f"The piped text is over the limit of {LARGEST_MESSAGE:,} characters.")
    except TimeoutError:
        print(f"sythoria: nothing was piped in for {patience} s; going on without it.", file=sys.stderr)
    try:
        return with_lf(await asyncio.to_thread(decode, bytes(data))) if data else ""
    except NotText as error:
        raise UsageError(f"The piped input cannot be sent: {error}.") from error
