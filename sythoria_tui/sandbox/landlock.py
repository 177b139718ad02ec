"""From Linux 7.1, Landlock closes the machine's socket files and named pipes, which a read-only mount leaves open."""

import ctypes
import os
import struct
from collections.abc import Iterable
from pathlib import Path

from sythoria_tui.sandbox.processes import PYTHON

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # on every processor
_PATH_BENEATH = 1
_WRITE_FILE, _REFER, _RESOLVE_UNIX = 1 << 1, 1 << 13, 1 << 16
# It runs inside bubblewrap, since a restricted process can mount nothing. Python ignores two signals and may set
# LC_CTYPE, and the command must inherit neither. The `ctypes` package would double the time that this takes.
_RESTRICT = f"""
import _ctypes, _signal, posix, sys
class Call(_ctypes.CFuncPtr):
    _flags_ = _ctypes.FUNCFLAG_CDECL
call, end = Call(_ctypes.dlsym(_ctypes.dlopen(None), "syscall")), sys.argv.index("--")
ruleset = call({_CREATE_RULESET}, int(sys.argv[1]).to_bytes(8, sys.byteorder), 8, 0)
for rule in sys.argv[2:end]:
    right, path = rule.split(" ", 1)
    try:
        opened = posix.open(path, posix.O_PATH | posix.O_NOFOLLOW)
    except OSError:
        continue
    beneath = int(right).to_bytes(8, sys.byteorder) + opened.to_bytes(4, sys.byteorder)
    call({_ADD_RULE}, ruleset, {_PATH_BENEATH}, beneath, 0)
if call({_RESTRICT_SELF}, ruleset, 0):
    sys.exit("bwrap: the machine's socket files could not be closed")
for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
    _signal.signal(number, _signal.SIG_DFL)
with open("/proc/self/environ", "rb") as given:
    environment = dict(each.split(b"=", 1) for each in given.read().split(b"\\0") if b"=" in each[1:])
try:
    posix.execve(sys.argv[end + 1], sys.argv[end + 1 :], environment)
except OSError as error:
    sys.exit(f"bwrap: cannot start {{sys.argv[end + 1]}}: {{error.strerror}}")
"""


def is_available() -> bool:
    handled = struct.pack("=Q", _RESOLVE_UNIX)
    ruleset = int(ctypes.CDLL(None).syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0))
    if ruleset >= 0:
        os.close(ruleset)
    return ruleset >= 0


def restricting(shared: Path, writable: Iterable[Path]) -> list[str]:
    """The start of a command line, whose rest begins with a program's full path. Paths are as the command sees them.

    Besides its own sockets, it can open those in `shared`, unless an earlier command has put a link in its place.
    """
    rules = [f"{_REFER} /", f"{_RESOLVE_UNIX} {shared}"]  # any ruleset forbids moves between folders, unless it allows
    rules += [f"{_WRITE_FILE} {path}" for path in ("/dev", "/proc", *writable)]
    return [*PYTHON, "-c", _RESTRICT, str(_WRITE_FILE | _REFER | _RESOLVE_UNIX), *rules, "--"]
