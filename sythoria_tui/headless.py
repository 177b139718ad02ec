"""The session without the app: -p, --json and --rpc."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Awaitable, Callable

import msgspec

from sythoria_tui.domain import events
from sythoria_tui.domain.entries import AssistantMessage, Attachment
from sythoria_tui.domain.errors import SythoriaError, UsageError
from sythoria_tui.domain.model import NO_MODEL
from sythoria_tui.domain.records import EXIT_CODES
from sythoria_tui.domain.text import command_words, counted, printable
from sythoria_tui.protocol.client import Client
from sythoria_tui.protocol.documented import Ready, Text, documented
from sythoria_tui.protocol.requests import AsAttachment, Attach, Attend, Open, Submit
from sythoria_tui.protocol.unrepeated import Unrepeated
from sythoria_tui.stdin import LARGEST_INPUT, input_lines, piped_input

Connect = Callable[[], Awaitable[Client]]
_NOTICEABLE_WAIT = 2


def run_once(connect: Connect, opening: Open, prompt: str | None, as_json: bool, wait_for_stdin: bool = False) -> int:
    output = _Output(as_json)

    async def turn(client: Client) -> None:
        data = await piped_input(is_needed=wait_for_stdin or not prompt)
        piped = (await client.ask(AsAttachment("The piped input", data, hides_secrets=not prompt))).text if data else ""
        if not (prompt or piped).strip():
            raise UsageError("There is nothing to send. Give -p TEXT, or pipe text in. The app needs a terminal.")
        await client.ask(msgspec.structs.replace(opening, scripted=True))
        if not client.state.status.provider:
            raise UsageError(NO_MODEL)
        await client.send(Submit(prompt or piped, (Attachment("stdin", piped),) if prompt and piped else ()))
        if pending := client.state.status.pending:
            review = f"sythoria --resume {client.state.conversation}, then :worktree diff"
            output.hear(
                events.Notice(f"Changes to {counted(pending, 'file')} wait in the worktree. To review: {review}")
            )

    return asyncio.run(_attended(connect, output, turn)) or output.exit_code


def serve(connect: Connect, opening: Open) -> int:
    output = _Output(as_json=True)

    async def handle(client: Client, line: bytes) -> None:
        try:
            text = json.loads(line)["input"]
            if not isinstance(text, str):
                raise TypeError
        except (ValueError, TypeError, KeyError, RecursionError):
            output.hear(
                events.Error(
                    f'Each line is a JSON object such as {{"input": "…"}}, of at most {LARGEST_INPUT:,} bytes.'
                )
            )
        else:
            if command_words(text) == ["quit"]:
                output.end(0)
                return
            await client.send(Submit(text))
        output.hear(Ready())

    async def lines(client: Client) -> None:
        await client.ask(Attend())
        await client.ask(opening)
        output.hear(Ready())
        async with asyncio.TaskGroup() as handling:  # a line does not wait for the turn before it
            async for line in input_lines(LARGEST_INPUT):
                if line.strip():
                    handling.create_task(handle(client, line))

    return asyncio.run(_attended(connect, output, lines))


async def _attended(connect: Connect, output: "_Output", work: Callable[[Client], Awaitable[None]]) -> int:
    """Runs the work until it ends, a signal comes or nobody reads any more."""
    client = await connect()
    client.listeners.append(output.hear)
    await client.ask(Attach())
    working = asyncio.ensure_future(work(client))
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
        await client.close()
        output.end_line()
    return code


class _Output:
    def __init__(self, as_json: bool) -> None:
        self.as_json, self.exit_code = as_json, 0
        self.end: Callable[[int], None] = lambda _: None
        self._line_open, self._unrepeated = False, Unrepeated()

    def hear(self, heard: events.Event) -> None:
        if not (event := self._unrepeated(heard)):
            return
        promised = documented(event, with_posts=True)
        if isinstance(promised, events.Result):
            self.exit_code = EXIT_CODES[promised.status]
        elif isinstance(promised, events.Error):
            self.exit_code = 1
        if not self.as_json:
            self._print_plainly(promised or event)
        elif promised:  # in ASCII, so that no reader splits a line at U+2028
            self._write(json.dumps(msgspec.to_builtins(promised)) + "\n")

    def end_line(self) -> None:
        if self._line_open:
            self._write("\n")
        self._line_open = False

    def _print_plainly(self, event: events.Event) -> None:
        match event:
            case Text(text) if text:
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
