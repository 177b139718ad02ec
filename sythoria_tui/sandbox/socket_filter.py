"""Closing what namespaces leave open: the host's socket files and the kernel's keyrings."""

import errno
import platform
import struct
from typing import NamedTuple

from sythoria_tui.sandbox import landlock
from sythoria_tui.sandbox.system import Unavailable


class _Architecture(NamedTuple):
    audit_number: int
    socket: int
    socketpair: int
    add_key: int  # request_key and keyctl follow it


_ARCHITECTURES = {
    "x86_64": _Architecture(0xC000003E, 41, 53, 248),
    "aarch64": _Architecture(0xC00000B7, 198, 199, 217),
}
_IO_URING_SETUP = 425  # a ring can open sockets without the call
_X32_CALLS = 0x40000000
_AF_UNIX, _AF_INET, _AF_INET6, _AF_NETLINK = 1, 2, 10, 16
_SOCK_STREAM, _SOCK_DGRAM, _SOCK_SEQPACKET, _SOCK_TYPE_MASK = 1, 2, 5, 0xF
_CALL, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24  # offsets in struct seccomp_data
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000


class SocketRules:
    """Where Landlock can close the host's socket files, a command may have its own. Elsewhere seccomp refuses all."""

    def __init__(self) -> None:
        self.allows_own = landlock.is_available()
        self.seccomp = _program(unix=self.allows_own)

    def refuse_all(self) -> None:
        self.allows_own, self.seccomp = False, _program(unix=False)


def _program(unix: bool) -> bytes:
    if (calls := _ARCHITECTURES.get(platform.machine())) is None:
        raise Unavailable(f"it has no socket filter for {platform.machine()} processors, only for x86-64 and ARM64.")
    missing, refused = _FAIL | errno.ENOSYS, _FAIL | errno.EPERM
    families = [_step(_LOAD, _FIRST_ARGUMENT), *_answer(_ALLOW, _AF_INET, _AF_INET6, _AF_NETLINK, *[_AF_UNIX] * unix)]
    # Without Landlock, one of a pair of datagram sockets could still send to any socket file.
    pairs = [_step(_LOAD, _SECOND_ARGUMENT), _step(_AND, _SOCK_TYPE_MASK)]
    pairs += _answer(_ALLOW, _SOCK_STREAM, _SOCK_SEQPACKET, *[_SOCK_DGRAM] * unix)
    return b"".join(
        [
            _step(_LOAD, _ARCHITECTURE),
            _step(_IF_EQUAL, calls.audit_number, skip_if_true=1),
            _step(_RETURN, missing),
            _step(_LOAD, _CALL),
            _step(_IF_AT_LEAST, _X32_CALLS, skip_if_false=1),
            _step(_RETURN, missing),
            *_answer(missing, _IO_URING_SETUP, *range(calls.add_key, calls.add_key + 3)),
            *_when(calls.socket, *families, _step(_RETURN, refused)),
            *_when(calls.socketpair, *pairs, _step(_RETURN, refused)),
            _step(_RETURN, _ALLOW),
        ]
    )


def _step(operation: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", operation, skip_if_true, skip_if_false, value)


def _when(value: int, *steps: bytes) -> list[bytes]:
    return [_step(_IF_EQUAL, value, skip_if_false=len(steps)), *steps]


def _answer(verdict: int, *values: int) -> list[bytes]:
    return [step for value in values for step in _when(value, _step(_RETURN, verdict))]
