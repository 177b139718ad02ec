"""One private loopback for several commands."""

import os
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from sythoria_tui.sandbox.processes import PYTHON
from sythoria_tui.sandbox.system import Unavailable, program, refusal

_HOLD = "import os; print(os.getpid(), flush=True); os.read(0, 1)"
_RAISE_LOOPBACK = (  # SIOCSIFFLAGS, with IFF_UP
    "import fcntl, socket, struct; fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1)); "
)
_START_SECONDS = 20


class Network:
    """A holder process makes the namespaces. Our descriptors then keep them, so they end with us however we end."""

    def __init__(self, writable: Sequence[Path], environment: Mapping[str, str]) -> None:
        self._nsenter = program("nsenter", writable)
        unshare = [program("unshare", writable), "-Urn", "--", *PYTHON, "-c", _RAISE_LOOPBACK + _HOLD]
        try:
            self._user, self._net = _namespaces(unshare, environment)
        except Unavailable:  # Ubuntu's AppArmor profile allows namespaces to bubblewrap alone
            namespaces = ["--unshare-user", "--unshare-net", "--uid", "0", "--gid", "0", "--dev-bind", "/", "/"]
            bwrap = [program("bwrap", writable), *namespaces, "--", *PYTHON, "-c", _HOLD]
            self._user, self._net = _namespaces(bwrap, environment)

    def entering(self) -> list[str]:
        """The start of a command line whose rest runs in this network."""
        ours = f"/proc/{os.getpid()}/fd"
        return [self._nsenter, "--preserve-credentials", f"--user={ours}/{self._user}", f"--net={ours}/{self._net}"]

    def close(self) -> None:
        os.close(self._user)
        os.close(self._net)


def borrowed_user_namespace(writable: Sequence[Path], environment: Mapping[str, str]) -> int:
    """One that bubblewrap has made, in which we are the same user."""
    bwrap = [program("bwrap", writable), "--unshare-user", "--dev-bind", "/", "/", "--", *PYTHON, "-c", _HOLD]
    user, net = _namespaces(bwrap, environment)
    os.close(net)
    return user


def _namespaces(command: list[str], environment: Mapping[str, str]) -> tuple[int, int]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=environment, cwd="/", stdin=pipe, stdout=pipe, stderr=pipe) as holder:
        assert holder.stdout
        (limit := threading.Timer(_START_SECONDS, holder.kill)).start()
        try:
            with suppress(ValueError, OSError):
                theirs = f"/proc/{int(holder.stdout.readline())}/ns"
                with open(f"{theirs}/user") as user, open(f"{theirs}/net") as net:
                    return os.dup(user.fileno()), os.dup(net.fileno())
            raise refusal(holder.communicate()[1].decode(errors="replace"))
        finally:
            limit.cancel()
