"""Mounts that several commands share, and that the rest of the machine does not see."""

import marshal
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from sythoria_tui.domain.confinement import Launch
from sythoria_tui.domain.text import one_line
from sythoria_tui.sandbox.network import borrowed_user_namespace
from sythoria_tui.sandbox.processes import PYTHON
from sythoria_tui.sandbox.system import Unavailable, outer_environment
from sythoria_tui.workspace.merging.scratch import delete

MOUNTER = str(Path(__file__).with_name("mounter.py"))
_START_SECONDS = 20


@dataclass
class Mounts:
    """What to mount, in order."""

    home: Path  # for the overlays' work folders, which must be on the disk of their upper layers
    steps: list[tuple[str, ...]] = field(default_factory=list)
    work: Path | None = None

    def bind(self, source: str | Path, target: Path, read_only: bool = False) -> None:
        self.steps.append(("read-only" if read_only else "bind", str(target), str(source)))

    def overlay(self, target: Path, upper: Path, lowers: Sequence[str | Path]) -> None:
        self.steps.append(("overlay", *map(str, (target, upper, self.new_folder(), *lowers))))

    def failing_that(self, source: str, target: Path) -> None:
        """A read-only bind in place of the last overlay, as for a folder with another disk mounted in it."""
        self.steps.append(("instead", str(target), source))

    def new_folder(self) -> Path:
        self.work = self.work or Path(tempfile.mkdtemp(prefix=f"mounts-{os.getpid()}-", dir=self.home))
        return Path(tempfile.mkdtemp(dir=self.work))


class Namespace:
    """A holder process makes it. Our descriptors then keep it, so it ends with us however we end."""

    def __init__(self, mounts: Mounts, within: Sequence[str] = (), writable: Sequence[Path] = ()) -> None:
        """`within` starts a command line that runs in the namespaces which are to hold this one."""
        self._stack = ExitStack()
        if mounts.work:
            self._stack.callback(delete, mounts.work)
        command = [*within, *PYTHON, MOUNTER, "make"]
        try:
            try:
                failed = self._make(mounts.steps, command, writable)
            except Unavailable as refusal:  # Ubuntu's AppArmor profile allows user namespaces to bubblewrap alone
                if within:
                    raise
                try:
                    self._stack.callback(
                        os.close, user := borrowed_user_namespace(writable, outer_environment(writable))
                    )
                except Unavailable:
                    raise refusal from None
                failed = self._make(mounts.steps, [*command, f"/proc/{os.getpid()}/fd/{user}"], writable)
        except BaseException:
            self.close()
            raise
        self.failed = [Path(mounts.steps[number][1]) for number in failed]  # the overlays that are missing
        self.overlays = [
            Path(target) for kind, target, *_ in mounts.steps if kind == "overlay" and Path(target) not in self.failed
        ]
        self._used = False

    def _make(self, steps: list[tuple[str, ...]], command: list[str], writable: Sequence[Path]) -> list[int]:
        pipe, environment = subprocess.PIPE, outer_environment(writable)
        with subprocess.Popen(command, 0, env=environment, cwd="/", stdin=pipe, stdout=pipe, stderr=pipe) as holder:
            assert holder.stdin and holder.stdout
            (limit := threading.Timer(_START_SECONDS, holder.kill)).start()
            try:
                with suppress(ValueError, OSError):
                    holder.stdin.write(marshal.dumps(steps))
                    pid, *failed = map(int, holder.stdout.readline().split())
                    self._user, self._mounts = (
                        self._stack.enter_context(open(f"/proc/{pid}/ns/{name}")).fileno()  # noqa: SIM115
                        for name in ("user", "mnt")
                    )
                    return failed
                said = one_line(holder.communicate()[1].decode(errors="replace").removeprefix("mounter: "), 300)
                raise Unavailable(f"no private mounts can be made here ({said or 'no reason was given'}).")
            finally:
                limit.cancel()

    def nsenter_option(self) -> str:
        return f"--mount=/proc/{os.getpid()}/fd/{self._mounts}"

    def entered(self, launch: Launch, folder: Path) -> Launch:
        """The launch, which starts in that folder of this namespace."""
        stale, self._used = self.overlays if self._used else [], True
        entering = [*PYTHON, MOUNTER, "enter", *map(str, (self._user, self._mounts, folder, *stale)), "--"]
        descriptors = (*launch.descriptors, self._user, self._mounts)
        return Launch([*entering, *launch.program], Path("/"), launch.environment, descriptors)

    def command_ended(self, was_last: bool) -> None:
        """For one that is `shared`."""

    def close(self) -> None:
        with suppress(OSError):
            self._stack.close()


_lock = threading.Lock()
_in_use: dict[Hashable, tuple[Namespace, list[None]]] = {}


@contextmanager
def shared(key: Hashable, make: Callable[[], Namespace]) -> Iterator[Namespace]:
    """One namespace for the commands that run at one time. Between them there is none, so no layer is cached."""
    with _lock:
        namespace, users = _in_use[key] = _in_use.get(key) or (make(), [])
        users.append(None)
    try:
        yield namespace
    finally:
        with _lock:
            users.pop()
            try:
                namespace.command_ended(was_last=not users)
            finally:
                if not users:
                    _in_use.pop(key)[0].close()
