"""A program of its own that makes or enters a mount namespace. Many commands start it, so it imports little.

`mounter.py make [USER_NAMESPACE]` reads a list of steps, marshalled, from its input. It answers with its process id
and the numbers of the overlays that failed, and then holds the namespace until its input ends.
`mounter.py enter USER MOUNT FOLDER [OVERLAY...] -- PROGRAM...` runs a program in the namespaces of two descriptors.

Bubblewrap would not do. It has overlays only from version 0.11, and gives each command mounts of its own, whereas
the kernel allows one mount at a time on an upper layer.
"""

import ctypes
import marshal
import os
import signal
import sys

_NEW_MOUNTS, _NEW_USER = 0x20000, 0x10000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _SLAVE = 1, 32, 4096, 16384, 1 << 19
_LOCKED = 0b1110  # nosuid, nodev and noexec, which a remount must repeat


def _call(name: str, *arguments: bytes | int | None) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def _mount(source: str, target: str, flags: int, options: str = "") -> None:
    _call("mount", os.fsencode(source), os.fsencode(target), b"overlay", flags, options.encode() or None)


def _unshare() -> None:
    """Whoever may mount already keeps their rights. Anyone else stays the same user in a namespace of their own."""
    user, group = os.getuid(), os.getgid()
    try:
        _call("unshare", _NEW_MOUNTS)
    except PermissionError:
        _call("unshare", _NEW_USER | _NEW_MOUNTS)
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    _mount("none", "/", _RECURSIVE | _SLAVE)


def _overlay(target: str, upper: str, work: str, *lowers: str) -> None:
    """Descriptors name the layers, since a path may hold a comma or a colon."""
    handles = [os.open(folder, os.O_RDONLY | os.O_DIRECTORY) for folder in (upper, work, *lowers)]
    upper, work, *below = (f"/proc/self/fd/{handle}" for handle in handles)
    try:  # unless it is volatile, each unmount syncs the whole disk
        _mount("overlay", target, 0, f"upperdir={upper},workdir={work},lowerdir={':'.join(below)},userxattr,volatile")
    finally:
        for handle in handles:
            os.close(handle)


def _make_read_only(target: str) -> None:
    """With all that is mounted in it. mount_setattr has one number on every processor, from Linux 5.12."""
    attributes = _READ_ONLY.to_bytes(8, sys.byteorder).ljust(32, b"\0")
    try:
        _call("syscall", 442, -100, os.fsencode(target), 0x8000, attributes, len(attributes))
    except OSError:
        _mount("none", target, _REMOUNT | _BIND | _READ_ONLY | os.statvfs(target).f_flag & _LOCKED)


def _make(user: str = "") -> None:
    steps = marshal.load(sys.stdin.buffer)
    if user:
        _call("setns", os.open(user, os.O_RDONLY), _NEW_USER)
    _unshare()
    failed = []
    for number, (kind, target, *sources) in enumerate(steps):
        if kind == "overlay":
            try:
                _overlay(target, *sources)
            except OSError:
                failed.append(number)
            continue
        if kind != "instead" or number - 1 in failed:
            _mount(sources[0], target, _BIND | _RECURSIVE)
            if kind != "bind":
                _make_read_only(target)
    print(os.getpid(), *failed, flush=True)
    os.read(0, 1)


def _enter(user: int, mounts: int, folder: str, overlays: list[str], program: list[str]) -> None:
    if not os.path.samestat(os.fstat(user), os.stat("/proc/self/ns/user")):
        _call("setns", user, _NEW_USER)
    _call("setns", mounts, _NEW_MOUNTS)
    os.close(user)
    os.close(mounts)
    for overlay in (each for each in overlays if os.path.realpath(each) == each):
        try:  # it forgets what it has cached of its layers, which may have been changed from outside
            _mount("overlay", overlay, _REMOUNT)
        except OSError:
            continue
    os.chdir(folder)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvp(program[0], program)


if __name__ == "__main__":
    try:
        if sys.argv[1] == "make":
            _make(*sys.argv[2:])
        else:
            end = sys.argv.index("--")
            _enter(int(sys.argv[2]), int(sys.argv[3]), sys.argv[4], sys.argv[5:end], sys.argv[end + 1 :])
    except OSError as error:
        sys.exit(f"mounter: {error.strerror}{f' ({error.filename})' if error.filename else ''}")
