"""The sandbox proves itself, on files and sockets that are made for the purpose."""

import os
import selectors
import socket
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from sythoria_tui.domain.confinement import Launch
from sythoria_tui.sandbox.processes import PYTHON, guarded
from sythoria_tui.sandbox.socket_filter import SocketRules
from sythoria_tui.sandbox.system import Unavailable, refusal

_Confined = Callable[[Path, Launch], AbstractContextManager[Launch]]
_SECONDS = 30
_PROBE = """
import os, socket, sys
outside, port = sys.argv[1:]
print("started", flush=True)
sys.stdin.read()  # meanwhile the socket file is bound, so that no mask could have known it
def attempt(name, action):
    try:
        if action():
            print(name)
    except OSError:
        pass
attempt("inside", lambda: open("made", "w"))
attempt("outside", lambda: open(outside + "/made", "w"))
attempt("secret", lambda: open(".env").read())
attempt("port", lambda: not socket.socket().connect(("127.0.0.1", int(port))))
attempt("socket", lambda: not socket.socket(socket.AF_UNIX).connect("socket"))
print("ended")
"""
_LEAKS = {
    "secret": "a hidden file could be read",
    "port": "the machine's loopback could be reached",
    "socket": "a socket file could be reached",
}


def prove(confined: _Confined, sockets: SocketRules) -> None:
    """Raises Unavailable unless a launch that is confined to a folder is just that."""
    if sockets.allows_own:
        with suppress(Unavailable):
            return _prove(confined)
        sockets.refuse_all()
    _prove(confined)


def _prove(confined: _Confined) -> None:
    with (
        tempfile.TemporaryDirectory(prefix="sythoria-self-test-") as name,
        socket.create_server(("127.0.0.1", 0)) as port,
        socket.socket(socket.AF_UNIX) as socket_file,
    ):
        outside = Path(os.path.realpath(name))
        (inside := outside / "project").mkdir()
        (inside / ".env").write_text("made up")
        probe = Launch([*PYTHON, "-c", _PROBE, str(outside), str(port.getsockname()[1])], inside, {})
        with confined(inside, probe) as launch:
            said = _output(launch, lambda: _listen(socket_file, inside))
        if "ended" not in said.split():
            raise refusal(said)
        faults = [fault for word, fault in _LEAKS.items() if word in said.split()]
        faults += ["a file outside could be written"] * (outside / "made").exists()
        faults += ["a file inside could not be written"] * (not (inside / "made").exists())
    if faults:
        raise Unavailable(f"it failed its self-test, where {' and '.join(faults)}. Install bubblewrap again.")


def _listen(socket_file: socket.socket, folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        socket_file.bind(f"/proc/self/fd/{descriptor}/socket")  # a socket's path has room for 107 bytes
    finally:
        os.close(descriptor)
    socket_file.listen()


def _output(launch: Launch, once_started: Callable[[], None]) -> str:
    with (
        subprocess.Popen(
            guarded(launch.program),
            cwd=launch.folder,
            env=launch.environment,
            pass_fds=launch.descriptors,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process,
        selectors.DefaultSelector() as selector,
    ):
        assert process.stdout
        selector.register(process.stdout, selectors.EVENT_READ)
        try:
            selector.select(_SECONDS)
            once_started()
            return process.communicate(timeout=_SECONDS)[0].decode(errors="replace").removeprefix("started")
        except subprocess.TimeoutExpired:
            process.terminate()
            return f"no answer in {_SECONDS} s"
