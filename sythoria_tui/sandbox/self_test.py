"""The sandbox proves itself, on files and sockets that are made for the purpose."""

import os
import socket
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from sythoria_tui.domain.confinement import Launch
from sythoria_tui.sandbox.processes import PYTHON, guarded
from sythoria_tui.sandbox.system import Unavailable, refusal

_SECONDS = 30
_PROBE = """
import os, socket, sys
outside, port = sys.argv[1:]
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
attempt("socket", lambda: os.chdir(outside) or not socket.socket(socket.AF_UNIX).connect("socket"))
print("ended")
"""
_LEAKS = {
    "secret": "a hidden file could be read",
    "port": "the machine's loopback could be reached",
    "socket": "a socket file could be reached",
}


def prove(confined: Callable[[Path, Launch], AbstractContextManager[Launch]]) -> None:
    """Raises Unavailable unless a launch that is confined to a folder is just that."""
    with (
        tempfile.TemporaryDirectory(prefix="sythoria-self-test-") as name,
        socket.create_server(("127.0.0.1", 0)) as port,
        socket.socket(socket.AF_UNIX) as socket_file,
    ):
        outside = Path(os.path.realpath(name))
        (inside := outside / "project").mkdir()
        (inside / ".env").write_text("made up")
        descriptor = os.open(outside, os.O_RDONLY)
        try:
            socket_file.bind(f"/proc/self/fd/{descriptor}/socket")  # a socket's path has room for 107 bytes
        finally:
            os.close(descriptor)
        socket_file.listen()
        probe = Launch([*PYTHON, "-c", _PROBE, str(outside), str(port.getsockname()[1])], inside, {})
        with confined(inside, probe) as launch:
            said = _output(launch)
        if "ended" not in said.split():
            raise refusal(said)
        faults = [fault for word, fault in _LEAKS.items() if word in said.split()]
        faults += ["a file outside could be written"] * (outside / "made").exists()
        faults += ["a file inside could not be written"] * (not (inside / "made").exists())
    if faults:
        raise Unavailable(f"it failed its self-test, where {' and '.join(faults)}. Install bubblewrap again.")


def _output(launch: Launch) -> str:
    with subprocess.Popen(
        guarded(launch.program),
        cwd=launch.folder,
        env=launch.environment,
        pass_fds=launch.descriptors,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            return process.communicate(timeout=_SECONDS)[0].decode(errors="replace")
        except subprocess.TimeoutExpired:
            process.terminate()
            return f"no answer in {_SECONDS} s"
