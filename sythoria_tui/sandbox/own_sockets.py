"""Unix sockets for a command's own use. From Linux 7.1, Landlock can close the socket files of all others."""

import ctypes
import os
import struct
from pathlib import Path

from sythoria_tui.sandbox.processes import PYTHON

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # on every processor
_PATH_BENEATH = 1
_REFER, _RESOLVE_UNIX = 1 << 13, 1 << 16
# It runs inside bubblewrap, since a restricted process can mount nothing. Python ignores two signals and may set
# LC_CTYPE, and the command must inherit neither. The `ctypes` package would double the time that this takes.
_RESTRICT = f"""
import _ctypes, _signal, posix, sys
class Call(_ctypes.CFuncPtr):
    _flags_ = _ctypes.FUNCFLAG_CDECL
ruleset = int(sys.argv[1])
if Call(_ctypes.dlsym(_ctypes.dlopen(None), "syscall"))({_RESTRICT_SELF}, ruleset, 0):
    sys.exit("bwrap: the machine's socket files could not be closed")
posix.close(ruleset)
for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
    _signal.signal(number, _signal.SIG_DFL)
with open("/proc/self/environ", "rb") as given:
    environment = dict(each.split(b"=", 1) for each in given.read().split(b"\\0") if b"=" in each[1:])
try:
    posix.execve(sys.argv[2], sys.argv[2:], environment)
except OSError as error:
    sys.exit(f"bwrap: cannot start {{sys.argv[2]}}: {{error.strerror}}")
"""


class OwnSockets:
    """Raises OSError on a kernel without that right. Sockets in `shared` are open to all of a sandbox's commands."""

    def __init__(self, shared: Path) -> None:
        handled = struct.pack("=Q", _RESOLVE_UNIX | _REFER)
        self.descriptor = _call(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0)
        try:
            self._allow(_REFER, Path("/"))  # any ruleset forbids moves between folders, unless it allows them
            self._allow(_RESOLVE_UNIX, shared)
        except OSError:
            self.close()
            raise

    def entering(self) -> list[str]:
        """The start of a command line that inherits `descriptor`. The rest begins with a program's full path."""
        return [*PYTHON, "-c", _RESTRICT, str(self.descriptor)]

    def close(self) -> None:
        os.close(self.descriptor)

    def _allow(self, right: int, folder: Path) -> None:
        opened = os.open(folder, os.O_RDONLY)
        try:
            _call(_ADD_RULE, self.descriptor, _PATH_BENEATH, struct.pack("=Qi", right, opened), 0)
        finally:
            os.close(opened)


def _call(number: int, *arguments: object) -> int:
    if (result := ctypes.CDLL(None, use_errno=True).syscall(number, *arguments)) < 0:
        raise OSError(ctypes.get_errno(), "Landlock cannot close socket files here")
    return int(result)
