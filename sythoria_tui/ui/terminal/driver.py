"""Textual's driver for Linux and macOS, with input read on the event loop and an end when the terminal goes."""

import asyncio
import os
import signal
import sys
import termios
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TextIO, cast

from textual import constants
from textual.app import App
from textual.drivers.linux_driver import LinuxDriver
from textual.message import Message

from sythoria_tui.ui.terminal.decoder import Decoder

_SAVE_TITLE, _RESTORE_TITLE = "\x1b[22;0t", "\x1b]2;\x07\x1b[23;0t"  # cleared, for a terminal that saves none


class _Output:
    """A failed write would end Textual's writer thread, and the app would then block on its full queue."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> None:
        with suppress(OSError):
            self._stream.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()


class TerminalDriver(LinuxDriver):
    """A thread that read the keys would wait its turn for the interpreter at each one, and wake an idle app."""

    _pause: asyncio.TimerHandle | None = None

    def start_application_mode(self) -> None:
        self._file = cast(Any, _Output(sys.__stderr__ or sys.stderr))
        super().start_application_mode()  # type: ignore[no-untyped-call]
        if self._writer_thread:
            self.write(_SAVE_TITLE)
            self._decoder = Decoder()
            self._loop.add_reader(self.fileno, self._read)

    def stop_application_mode(self) -> None:
        self.write(_RESTORE_TITLE)
        super().stop_application_mode()

    def disable_input(self) -> None:
        self._loop.remove_reader(self.fileno)
        super().disable_input()

    def run_input_thread(self) -> None:
        pass

    def flush(self) -> None:
        time.sleep(0)  # gives the thread that writes its turn now, and not after whatever the app does next

    def send_message(self, message: Message) -> None:
        self._app.post_message(message)

    def _read(self) -> None:
        try:
            data = os.read(self.fileno, 1 << 16)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._hang_up()
            return
        self._pass_on(self._decoder.feed(data))
        self._after_a_pause(twice=True)

    def _after_a_pause(self, twice: bool) -> None:
        """What the first pause hands to Textual's parser, the parser may hold until a second."""

        def paused() -> None:
            self._pass_on(self._decoder.pause())
            if twice:
                self._after_a_pause(twice=False)

        if self._pause:
            self._pause.cancel()
        self._pause = self._loop.call_later(constants.ESCAPE_DELAY * (0.5 if twice else 1.5), paused)

    def _pass_on(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self.process_message(message)

    def _hang_up(self) -> None:
        self._loop.remove_reader(self.fileno)
        with open(os.devnull, "wb") as nowhere:  # or the last words would fail
            for stream in (1, 2):
                os.dup2(nowhere.fileno(), stream)
        self._app.exit(return_code=128 + signal.SIGHUP)


def stop_job(app: App[Any]) -> None:
    """As Ctrl+Z does elsewhere: stops the whole job, wrappers too, unless no shell could bring it back."""
    with app.suspend():
        handlers = {number: signal.signal(number, signal.SIG_DFL) for number in (signal.SIGTSTP, signal.SIGCONT)}
        os.killpg(0, signal.SIGTSTP)
        with suppress(termios.error):
            termios.tcdrain(0)  # after `bg`, this stops us again until `fg`
        for number, handler in handlers.items():
            signal.signal(number, handler)
