"""The sandbox's private loopback, as we reach it from outside.

A socket belongs for good to the network in which it was made. So a helper in there makes them and hands them out, and
all else is done here. Nothing inside has a way out but the sockets that we listen on.
"""

import socket
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from ipaddress import ip_address
from struct import pack

from sythoria_tui.domain.hosts import Host
from sythoria_tui.sandbox.processes import PYTHON

_HELPER = """
import _socket as s, sys
line = s.socket(fileno=0)
while family := line.recv(1):
    try:
        made = s.socket(family[0])
    except OSError:
        line.send(b"-")
        continue
    line.sendmsg([b"+"], [(s.SOL_SOCKET, s.SCM_RIGHTS, made.fileno().to_bytes(4, sys.byteorder))])
    made.close()
"""
_SECONDS = 20
_LISTENING = "0A"  # a state in /proc/net/tcp


class PrivateLoopback:
    """Its methods block. `entering` starts a command line whose rest runs in the sandbox's network."""

    def __init__(self, entering: Sequence[str], environment: Mapping[str, str]) -> None:
        self._lock = threading.Lock()
        self._line, theirs = socket.socketpair()
        self._line.settimeout(_SECONDS)
        with theirs:  # the helper ends when our end closes, however we end
            self._helper = subprocess.Popen(
                [*entering, *PYTHON, "-c", _HELPER],
                env=environment,
                cwd="/",
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def socket(self, family: int) -> socket.socket:
        with self._lock:
            self._line.send(bytes([family]))
            _, descriptors, _, _ = socket.recv_fds(self._line, 1, 1)
        if not descriptors:
            raise OSError("the sandbox's network gave no socket")
        made = socket.socket(fileno=descriptors[0])
        made.set_inheritable(False)
        return made

    def listening(self) -> dict[int, Host]:
        found = {}
        for table in ("tcp", "tcp6"):
            with suppress(OSError), open(f"/proc/{self._helper.pid}/net/{table}") as rows:
                rows.readline()
                for row in map(str.split, rows):
                    if row[3] != _LISTENING:  # those come first, and the rest is slow to list
                        break
                    found[int(row[9])] = _host(*row[1].split(":"))
        return found

    def close(self) -> None:
        self._line.close()
        self._helper.kill()
        self._helper.wait()


def _host(address: str, port: str) -> Host:
    words = [int(address[at : at + 8], 16) for at in range(0, len(address), 8)]
    return Host(str(ip_address(pack(f"={len(words)}I", *words))), int(port, 16))
