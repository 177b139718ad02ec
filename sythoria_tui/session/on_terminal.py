"""A program of its own, around `!command` in the app: `on_terminal.py SOCKET COLUMNS ROWS PROGRAM [ARGUMENT...]`.

The command runs as a background job of a terminal that nobody sees, and what it prints goes to our output. It needs a
real one once it reads, for which the system stops such a job, or once it asks for single or hidden keys. Only then do
we connect to SOCKET, where the app steps aside and sends its own terminal. So no command is guessed at, or run twice.
"""

import fcntl
import os
import re
import select
import signal
import socket
import sys
import termios
import threading
import time
from contextlib import suppress

_REPLAYED = 1 << 16  # bytes of what it printed before it needed the terminal
_RESIZE_SECONDS = 0.2
_WATCH_SECONDS = 0.05
# Python ignores the first two, and tmux or nohup may have started us with the others ignored.
_NEVER_IGNORED = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGTTIN, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP)
_LINE_BY_LINE = termios.ICANON | termios.ECHO
_SHORT_ESCAPE = re.compile(rb"\x1b(?:[()][0-9AB]|[=>78M])|[\x0e\x0f]")  # the engine takes out the longer ones
_OTHER_SCREEN = re.compile(rb"\x1b\[\?(?:1049|1047|47)([hl])")
_UNFINISHED = re.compile(rb"\x1b(?:[()]|\[(?:\?\d{0,4})?)?\Z")


def _lead(program: list[str], asking: int) -> int:
    """Does for the command what a shell does for a job, and writes to `asking` when it needs the terminal."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])  # so a background job may change the settings
    job = os.posix_spawnp(program[0], program, os.environ, setpgroup=0, setsigdef=_NEVER_IGNORED)

    def bring_forward() -> None:
        with suppress(OSError):  # it has just ended
            os.tcsetpgrp(0, job)
            os.write(asking, b"!")

    def watch_settings() -> None:
        while termios.tcgetattr(0)[3] & _LINE_BY_LINE == _LINE_BY_LINE:
            time.sleep(_WATCH_SECONDS)
        bring_forward()

    threading.Thread(target=watch_settings, daemon=True).start()
    while os.WIFSTOPPED(status := os.waitpid(job, os.WUNTRACED)[1]):
        bring_forward()
        os.killpg(job, signal.SIGCONT)
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def _write(descriptor: int, data: bytes) -> None:
    while data:
        select.select([], [descriptor], [])
        with suppress(BlockingIOError):
            data = data[os.write(descriptor, data) :]


class _Relay:
    def __init__(self, hidden: int, address: str) -> None:
        self._hidden, self._address = hidden, address
        self._app = socket.socket(socket.AF_UNIX)  # the app comes back when it closes
        self._terminal: int | None = None
        self._printed = self._unfinished = self._typed = b""
        self._full_screen = False

    def run(self, asking: int) -> None:
        """Until the command has ended, which closes `asking`."""
        os.set_blocking(self._hidden, False)
        while True:
            user = [] if self._terminal is None else [self._terminal]
            typing = [self._hidden] if self._typed else []
            ready, room, _ = select.select([self._hidden, asking, *user], typing, [], _RESIZE_SECONDS if user else None)
            if self._hidden in ready:
                self._pass_output()
            if room:
                with suppress(BlockingIOError):
                    self._typed = self._typed[os.write(self._hidden, self._typed) :]
            if asking in ready and not os.read(asking, 1):
                break
            if asking in ready and self._terminal is None:
                self._borrow_terminal()
            if self._terminal is not None:
                fcntl.ioctl(self._hidden, termios.TIOCSWINSZ, fcntl.ioctl(self._terminal, termios.TIOCGWINSZ, bytes(8)))
                if self._terminal in ready:
                    self._typed += self._keys(self._terminal)
        for _ in range(64):  # a process that was left behind may print for ever
            if not self._pass_output():
                break

    def _keys(self, terminal: int) -> bytes:
        if not (keys := os.read(terminal, 4096)):
            raise OSError("it was closed")
        return keys

    def _borrow_terminal(self) -> None:
        self._app.connect(self._address)
        _, descriptors, *_ = socket.recv_fds(self._app, 1, 1)
        if not descriptors:
            raise OSError("the app could not step aside")
        self._terminal = descriptors[0]
        _write(self._terminal, self._printed)

    def _pass_output(self) -> bool:
        try:
            data = os.read(self._hidden, 1 << 16)
        except OSError:  # there is none, or none will come
            return False
        if self._terminal is None:
            self._printed = (self._printed + data)[-_REPLAYED:]
        else:
            _write(self._terminal, data)
        _write(1, self._for_the_chat(data))
        return bool(data)

    def _for_the_chat(self, data: bytes) -> bytes:
        """Without what a full-screen program draws, which a terminal does not keep either."""
        data, self._unfinished = self._unfinished + data, b""
        if start := _UNFINISHED.search(data, max(0, len(data) - 8)):
            data, self._unfinished = data[: start.start()], start[0]
        first, *rest = _OTHER_SCREEN.split(data)
        kept = [] if self._full_screen else [first]
        for switch, text in zip(rest[::2], rest[1::2], strict=True):
            self._full_screen = switch == b"h"
            kept += [] if self._full_screen else [text]
        return _SHORT_ESCAPE.sub(b"", b"".join(kept))


def main(address: str, columns: str, rows: str, *program: str) -> int:
    listening, asking = os.pipe()
    leader, hidden = os.forkpty()
    if leader == 0:
        termios.tcsetwinsize(0, (int(rows), int(columns)))
        os._exit(_lead(list(program), asking))
    os.close(asking)
    try:
        _Relay(hidden, address).run(listening)
    except OSError as error:
        print(f"\nThe command needs the terminal, and lost it: {error}")
        return 1
    return os.waitstatus_to_exitcode(os.waitpid(leader, 0)[1])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
