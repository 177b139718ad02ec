"""The sandbox of one conversation. Its commands share a loopback, a /tmp and a cache."""

import os
import re
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sythoria_tui.domain.confinement import Confinement, Launch, Loopback
from sythoria_tui.domain.errors import SythoriaError, ToolError
from sythoria_tui.domain.text import one_line
from sythoria_tui.folders import config_folder, data_folder
from sythoria_tui.sandbox.credentials import credential_paths
from sythoria_tui.sandbox.gateway.loopback import PrivateLoopback
from sythoria_tui.sandbox.hints import hint
from sythoria_tui.sandbox.mounts import TMP, Layout
from sythoria_tui.sandbox.network import Network
from sythoria_tui.sandbox.processes import KEEPER, PYTHON
from sythoria_tui.sandbox.repository import QuietIndex, git_folders
from sythoria_tui.sandbox.scratch import Scratch
from sythoria_tui.sandbox.self_test import prove
from sythoria_tui.sandbox.set_aside import Watch
from sythoria_tui.sandbox.socket_filter import SocketRules
from sythoria_tui.sandbox.survey import Findings, Survey, secrets_above
from sythoria_tui.sandbox.system import Unavailable, outside, program
from sythoria_tui.workspace.files.ignore import repository_root

_NAMESPACES = ("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try")


class Place(NamedTuple):
    """Where a run works, as in its ToolContext."""

    root: Path
    checkout: Path | None = None
    readable: tuple[Path, ...] = ()
    denied: Callable[[Path], bool] | None = None


class _Parts(NamedTuple):
    bwrap: str
    sockets: SocketRules
    network: Network
    loopback: PrivateLoopback
    scratch: Scratch


class Sandbox:
    """Every method blocks, and any thread may call it. `warnings` names the `writable` entries that are left out."""

    def __init__(self, writable: Sequence[str] = ()) -> None:
        self._writable, self.warnings = _usable(writable)
        self._lock = threading.RLock()
        self._parts: _Parts | None = None
        self._surveys: dict[tuple[Path, Path | None], Survey] = {}
        self._indexes: dict[Path, QuietIndex] = {}
        self._watches: list[Watch] = []
        self._proven: set[Path] = set()

    def confinement(self, place: Place) -> "Confined":
        """Raises Unavailable, with the cause and its cure, where commands cannot be confined."""
        confined = Confined(self, place, self._writable)
        with self._lock, _explained():
            if place.root not in self._proven:
                _check_system(place.root)
                parts = self._parts or self._start(place.root)
                found = self._survey(place.root, place.checkout, place.denied).take()
                self._layout(parts, confined, found, []).arguments()
                self._proven.add(place.root)
        return confined

    @property
    def loopback(self) -> Loopback | None:
        return self._parts.loopback if self._parts else None

    @property
    def has_own_sockets(self) -> bool:
        return bool(self._parts and self._parts.sockets.allows_own)

    def share_the_folder(self, only: Collection[Confinement] | None = None) -> None:
        """From now on, a new file that steers us need not come from the running commands, or from those."""
        with self._lock:
            for watch in self._watches:
                if watch.alone and (only is None or watch.owner in only):
                    _check(watch)
                    watch.alone = False

    def close(self) -> None:
        with self._lock:
            if self._parts:
                self._parts.sockets.close()
                self._parts.loopback.close()
                self._parts.network.close()
                self._parts.scratch.remove()
            self._parts = None
            for each in (self._proven, self._surveys, self._indexes):
                each.clear()

    @contextmanager
    def around(self, confined: "Confined", launch: Launch, notes: list[str]) -> Iterator[Launch]:
        with ExitStack() as stack:
            try:
                with self._lock, _explained():
                    launch = self._wrapped(confined, launch, notes, stack)
            except Unavailable as error:
                raise ToolError(f"Not run, because the sandbox cannot be used: {error}") from error
            yield launch

    def _start(self, root: Path) -> _Parts:
        writable = [root, *self._writable]
        bwrap, scratch, outer = program("bwrap", writable), Scratch(root), _outer_environment(writable)
        sockets, network = SocketRules(scratch.temporary), Network(writable, outer)
        self._parts = parts = _Parts(bwrap, sockets, network, PrivateLoopback(network.entering(), outer), scratch)
        try:
            prove(lambda folder, launch: Confined(self, Place(folder)).around(launch, []), sockets)
        except BaseException:
            self.close()
            raise
        return parts

    def _wrapped(self, confined: "Confined", launch: Launch, notes: list[str], stack: ExitStack) -> Launch:
        if (parts := self._parts) is None:
            raise Unavailable("its conversation has closed.")
        for watch in self._watches:
            _check(watch)
        place = confined.place
        survey = self._survey(place.root, place.checkout, place.denied)
        environment = parts.scratch.environment(launch.environment, parts.scratch.tmp if confined.writes_tmp else TMP)
        environment |= launch.proxy
        layout = self._layout(parts, confined, found := survey.take(), [*launch.program, *environment.values()])
        words = [*_NAMESPACES, "--uid", str(os.getuid()), "--gid", str(os.getgid()), "--cap-drop", "ALL"]
        words += [*layout.arguments(), "--chdir", str(launch.folder), "--unsetenv", "LC_CTYPE"]
        words += [word for variable in environment.items() for word in ("--setenv", *variable)]
        seccomp = _in_memory(parts.sockets.seccomp, stack)
        arguments = _in_memory(b"".join(os.fsencode(word) + b"\0" for word in words), stack)
        notes += _named_secrets(launch.program[-1], found)
        self._watches.append(watch := Watch(confined, place.root, survey, found.steering, notes))
        stack.callback(self._end, watch)
        bwrap = [parts.bwrap, "--args", str(arguments), "--seccomp", str(seccomp), "--"]
        command = [*parts.network.entering(), *bwrap, *parts.sockets.entering(), *launch.program]
        return Launch(
            command,
            launch.folder,
            _outer_environment(layout.writable),
            (arguments, seccomp, *parts.sockets.descriptors),
        )

    def _end(self, watch: Watch) -> None:
        with self._lock:
            self._watches.remove(watch)
            _check(watch)

    def _survey(self, root: Path, twin: Path | None = None, denied: Callable[[Path], bool] | None = None) -> Survey:
        if (survey := self._surveys.get((root, twin))) is None or survey.denied != denied:
            self._surveys[root, twin] = survey = Survey(root, twin, denied)
        return survey

    def _layout(self, parts: _Parts, confined: "Confined", found: Findings, texts: list[str]) -> Layout:
        place, scratch = confined.place, parts.scratch
        root, top, home = place.root, repository_root(place.root), Path(os.path.realpath(Path.home()))
        beside = [folder for folder in (place.checkout, *place.readable) if folder and not folder.is_relative_to(root)]
        writable = [
            root,
            *(path for path in confined.writable if os.path.exists(path) and not path.is_relative_to(root)),
        ]
        for own in (config_folder(), data_folder()):
            if not outside(writable, [str(own)]):
                own.mkdir(parents=True, exist_ok=True, mode=0o700)  # or a command could make it
        steering = [Path(path) for path in found.steering.values()]
        repositories = [each for path in {top / ".git", *steering} if path.name == ".git" for each in git_folders(path)]
        ours = [Path(path) for path in (KEEPER, PYTHON[0], sys.prefix, sys.base_prefix)]
        secrets = _resolved(found.secrets + secrets_above(root))
        hidden = secrets + _resolved(
            [path for folder in beside for path in self._survey(folder, None, place.denied).take().secrets]
        )
        hidden += [*credential_paths(), scratch.folder]
        index = self._indexes.setdefault(top, QuietIndex(top, scratch.folder))
        needed = [top, home, *beside, *writable, *repositories, *_resolved(ours)]
        return Layout(
            scratch.tmp,
            scratch.blank,
            shown=[top] if confined.writes_tmp else [top, *scratch.borrow(needed, texts, hidden)],
            writable=writable + [scratch.tmp] * confined.writes_tmp,
            read_only=[path for path in _resolved([*steering, *repositories, *ours, home / ".claude"]) if path != root],
            hidden=[path for path in hidden if path != root],
            stand_ins=index.stand_in(secrets),
        )


@dataclass(frozen=True, eq=False)
class Confined:
    sandbox: Sandbox
    place: Place
    writable: Sequence[Path] = ()  # besides the place

    @property
    def writes_tmp(self) -> bool:
        """The machine's own, so that ours cannot take its place."""
        return TMP in (self.place.root, *self.writable)

    @property
    def loopback(self) -> Loopback | None:
        return self.sandbox.loopback

    def around(self, launch: Launch, notes: list[str]) -> AbstractContextManager[Launch]:
        return self.sandbox.around(self, launch, notes)

    def hint(self, output: str, failed: bool) -> str:
        return hint(output, failed, self.sandbox.has_own_sockets)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(f"{error.strerror or error} ({error.filename or 'while it was being set up'}).") from error
    except SythoriaError as error:
        raise Unavailable(str(error)) from error


def _check(watch: Watch) -> None:
    try:
        with _explained():
            watch.check()
    except Unavailable as error:
        watch.notes.append(f"The sandbox could not check for new files that steer us: {error}")


def _check_system(root: Path) -> None:
    if sys.platform != "linux":
        raise Unavailable("it needs Linux, so on this system auto covers edits only.")
    if Path(os.path.realpath(Path.home())).is_relative_to(root):
        raise Unavailable(f"the project, {root}, holds your whole home folder. Start in a project's own folder.")
    status = root.stat()
    if os.geteuid() == 0 != status.st_uid and not status.st_mode & (0o020 if status.st_gid == os.getegid() else 0o002):
        raise Unavailable(f"{root} is another user's, and root has no special rights inside. Run as that user.")
    worktrees = Path(os.path.realpath(data_folder()))
    for path in credential_paths():
        if root.is_relative_to(path) and (path != worktrees or root == worktrees):
            raise Unavailable(f"the project lies in {path}, which holds credentials. Work in another folder.")


def _usable(names: Sequence[str]) -> tuple[list[Path], list[str]]:
    paths, warnings = [], []
    for name in names:
        path = os.path.expanduser(name) if "\0" not in name else ""
        if os.path.isabs(path) and os.path.exists(path) and os.path.realpath(path) != os.sep:
            paths.append(Path(os.path.realpath(path)))
            continue
        fault = "is not a full path" if not os.path.isabs(path) else "does not exist"
        fault = "is the whole machine" if os.path.isabs(path) and os.path.exists(path) else fault
        warnings.append(
            f"[sandbox] writable in config.toml names {one_line(name, 300)}, which {fault}. It is left out."
        )
    return paths, warnings


def _resolved(paths: Sequence[str | Path]) -> list[Path]:
    return [Path(os.path.realpath(path)) for path in paths if os.path.isfile(path) or os.path.isdir(path)]


def _outer_environment(writable: Sequence[Path]) -> dict[str, str]:
    """For the programs that set the sandbox up, which must load nothing that a command could have written."""
    libraries = outside(writable, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    return {"LD_LIBRARY_PATH": os.pathsep.join(libraries)} if libraries else {}


def _in_memory(data: bytes, stack: ExitStack) -> int:
    descriptor = os.memfd_create("sandbox")
    stack.callback(os.close, descriptor)
    os.pwrite(descriptor, data, 0)
    return descriptor


def _named_secrets(command: str, found: Findings) -> list[str]:
    words = set(re.findall(r"[\w.@+-]+", command))
    names = sorted(words.intersection(map(os.path.basename, found.secrets)))
    return [f"In the sandbox, protected files read as empty: {one_line(', '.join(names), 200)}."] if names else []
