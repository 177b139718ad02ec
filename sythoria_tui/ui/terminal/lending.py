"""Lending the terminal to a `!command` that turns out to need it."""

import asyncio
import os
import socket
import sys
import tempfile
import termios
import tty
from contextlib import suppress
from typing import Any

from textual.app import App, SuspendNotSupported

from sythoria_tui.protocol.requests import Terminal

_LONGEST_FOLDER = 70  # a socket's whole path has about 100 bytes


class Lender:
    """A command that connects to its socket is sent the terminal, and the app stays away until it hangs up."""

    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._address = ""

    def offer(self) -> Terminal | None:
        if not self._address:
            short = None if len(os.fsencode(tempfile.gettempdir())) < _LONGEST_FOLDER else "/tmp"
            try:
                folder = tempfile.TemporaryDirectory(prefix="sythoria-", dir=short)  # only its owner can enter
                listener = socket.create_server(address := f"{folder.name}/terminal", family=socket.AF_UNIX)
            except OSError:  # most commands need none
                return None
            self._address = address
            self._app.run_worker(self._serve(listener, folder))
        return Terminal(self._address, *self._app.size)

    async def _serve(self, listener: socket.socket, folder: "tempfile.TemporaryDirectory[str]") -> None:
        listener.setblocking(False)
        with folder, listener:
            while True:
                borrower, _ = await asyncio.get_running_loop().sock_accept(listener)
                with (
                    borrower,
                    suppress(SuspendNotSupported),
                    self._app.batch_update(),
                    self._app.suspend(),
                    suppress(OSError, termios.error),  # an exception would leave the app suspended
                ):
                    await _lend(borrower)


async def _lend(borrower: socket.socket) -> None:
    assert sys.__stdin__
    terminal = os.open(os.ttyname(sys.__stdin__.fileno()), os.O_RDWR | os.O_NOCTTY)
    try:
        settings = termios.tcgetattr(terminal)
        tty.setraw(terminal, termios.TCSANOW)  # what was typed ahead is for the command
        try:
            socket.send_fds(borrower, [b"!"], [terminal])
            await asyncio.get_running_loop().sock_recv(borrower, 1)
        finally:
            termios.tcsetattr(terminal, termios.TCSADRAIN, settings)
    finally:
        os.close(terminal)
