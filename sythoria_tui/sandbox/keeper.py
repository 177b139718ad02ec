"""The parent of a command, as a program of its own: `keeper.py OWNER REPORT PROGRAM [ARGUMENT...]`.

It ends all that the program started when the program ends, when it is told to stop, and when the process OWNER dies.
On Linux it adopts orphans, so that no process can detach itself. To the descriptor REPORT, unless that is negative, it
writes the program's exit code, and whether anything was left running. Every command starts it, so it imports little.
"""

import os
import select
import signal
import sys
import time

_PR_SET_CHILD_SUBREAPER = 36
_RELEASING = -2  # as REPORT: what a program that ends by itself has left running goes on
_OWNER_SECONDS = 0.25
_LINGER_SECONDS = 0.2  # for the `tee` in `command > >(tee log)`
_GRACE_SECONDS = 0.5
_KILL_SECONDS = 5
_STOPS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class _Family:
    def __init__(self, program: list[str]) -> None:
        self._signals, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, *_STOPS):
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        self._adopts = _adopt_orphans()
        self._leader = _spawn(program)
        self._known: set[int] = set()
        self.code: int | None = None

    def wait_for_leader(self, owner: int) -> None:
        while self._reap() and self.code is None and os.getppid() == owner:
            if any(number in _STOPS for number in self._pause(_OWNER_SECONDS)):
                return

    def end(self) -> bool:
        """Asks first, so that git and its like can remove their locks. True if anything was still running."""
        if self.code is not None and self._gone_within(_LINGER_SECONDS):
            return False
        self._send(signal.SIGTERM, signal.SIGCONT)
        deadline = time.monotonic() + _KILL_SECONDS
        patience = _GRACE_SECONDS
        while not self._gone_within(patience) and time.monotonic() < deadline:
            self._send(signal.SIGKILL)
            patience = 0.02
        return True

    def _gone_within(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while self._reap() or (not self._adopts and self._members()):
            if time.monotonic() >= deadline:
                return False
            self._pause(0.02)
        return True

    def _pause(self, seconds: float) -> bytes:
        """The numbers of the signals that ended the pause."""
        return os.read(self._signals, 4096) if select.select([self._signals], [], [], seconds)[0] else b""

    def _reap(self) -> bool:
        """Whether any child is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._leader:
                    self.code = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            return False
        return True

    def _send(self, *numbers: int) -> None:
        for member in self._members():
            for number in numbers:
                try:
                    os.kill(member, number)
                except OSError:
                    break

    def _members(self) -> list[int]:
        """Our descendants. Without adoption, also those of the leader's session and of earlier members.

        Parents come first: a shell that saw its child end would go on to its next command.
        """
        children: dict[int, list[int]] = {}
        for pid, parent in _parents():
            ours = not self._adopts and (pid in self._known or _session(pid) == self._leader)
            children.setdefault(os.getpid() if ours else parent, []).append(pid)
        members = children.pop(os.getpid(), [])
        for member in members:
            members += children.pop(member, [])
        self._known = set(members)
        return members


def _adopt_orphans() -> bool:
    if sys.platform != "linux":
        return False
    try:
        import ctypes
    except ImportError:
        return False
    return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


def _spawn(program: list[str]) -> int:
    if pid := os.fork():
        return pid
    try:
        os.setsid()  # without a terminal a password prompt fails at once, and `kill 0` spares the keeper
        for number in (signal.SIGPIPE, signal.SIGXFSZ, *_STOPS):
            signal.signal(number, signal.SIG_DFL)
        os.execvp(program[0], program)
    except OSError as error:
        os.write(2, os.fsencode(f"Cannot start {program[0]}: {error.strerror}\n"))
    finally:
        os._exit(127)


def _parents() -> list[tuple[int, int]]:
    """Each process, with its parent."""
    if sys.platform != "linux":
        import subprocess

        with subprocess.Popen(["/bin/ps", "-A", "-o", "pid=", "-o", "ppid="], stdout=subprocess.PIPE) as ps:
            rows = map(bytes.split, ps.communicate()[0].splitlines())
        return [(int(pid), int(parent)) for pid, parent in rows if int(pid) != ps.pid]
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as status:
                found.append((int(name), int(status.read().rpartition(b")")[2].split()[1])))
        except (OSError, IndexError):
            continue
    return found


def _session(pid: int) -> int | None:
    try:
        return os.getsid(pid) if pid else None
    except OSError:
        return None


def main(owner: int, report: int, program: list[str]) -> None:
    if report >= 0:
        os.set_inheritable(report, False)
    family = _Family(program)
    os.closerange(0, 3)  # whoever talks to the program must see its own streams close
    family.wait_for_leader(owner)
    left_processes = (report == _RELEASING and family.code is not None) or family.end()
    code = -signal.SIGKILL if family.code is None else family.code
    if report >= 0:
        os.write(report, b"%d %d" % (code, left_processes))
    os._exit(code if code >= 0 else 128 - code)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
