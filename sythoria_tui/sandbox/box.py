"""The sandbox of one workspace. Its commands share a loopback, a /tmp and a cache."""

import os
import re
import sys
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sythoria_tui.domain.confinement import Confinement, Launch, Loopback
from sythoria_tui.domain.errors import SythoriaError, ToolError
from sythoria_tui.domain.text import one_line
from sythoria_tui.folders import data_folder
from sythoria_tui.sandbox import landlock
from sythoria_tui.sandbox.bounds import Bounds, Place
from sythoria_tui.sandbox.credentials import credential_paths
from sythoria_tui.sandbox.gateway.loopback import PrivateLoopback
from sythoria_tui.sandbox.hard_links import layered
from sythoria_tui.sandbox.hints import hint
from sythoria_tui.sandbox.mounts import TMP, Layout
from sythoria_tui.sandbox.namespace import Namespace
from sythoria_tui.sandbox.network import Network
from sythoria_tui.sandbox.scratch import Scratch
from sythoria_tui.sandbox.self_test import prove
from sythoria_tui.sandbox.set_aside import Watch
from sythoria_tui.sandbox.socket_filter import SocketRules
from sythoria_tui.sandbox.system import Unavailable, outer_environment, program
from sythoria_tui.sandbox.view import redirected
from sythoria_tui.sandbox.writes import Writes
from sythoria_tui.workspace.environment import Environment

_GLANCE_SECONDS = 0.5
_NAMESPACES = ("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try")


class _Parts(NamedTuple):
    bwrap: str
    sockets: SocketRules
    network: Network
    loopback: PrivateLoopback
    scratch: Scratch
    caches: Namespace | None = None

    def entering(self) -> list[str]:
        return [*self.network.entering(), *([self.caches.nsenter_option()] if self.caches else [])]


class Sandbox:
    """Every method blocks, and any thread may call it. `warnings` names the `writable` entries that are left out."""

    def __init__(self, writable: Sequence[str] = ()) -> None:
        self._writable, self.warnings = _usable(writable)
        self._lock = threading.RLock()
        self._parts: _Parts | None = None
        self._bounds: dict[Path, Bounds] = {}
        self._watches: list[Watch] = []
        self._proven: set[Path] = set()

    def confinement(self, place: Place) -> "Confined":
        """Raises Unavailable, with the cause and its cure, where commands cannot be confined."""
        confined = Confined(self, place)
        with self._lock, _explained():
            if place.root not in self._proven:
                _check_system(place.root)
                parts = self._parts or self._start(place.root)
                self._bounds_of(place, parts).layout(place, self._writable, [], []).arguments()
                self._proven.add(place.root)
        return confined

    @property
    def loopback(self) -> Loopback | None:
        return self._parts.loopback if self._parts else None

    @property
    def has_own_sockets(self) -> bool:
        return bool(self._parts and self._parts.sockets.allows_own)

    def reasons(self, place: Place) -> Mapping[str, str]:
        return bounds.reasons if (bounds := self._bounds.get(place.root)) else {}

    def share_the_folder(self, only: Collection[Confinement] | None = None) -> None:
        """From now on, a new hook or settings file need not come from the running commands, or from those."""
        with self._lock:
            for watch in self._watches:
                if watch.alone and (only is None or watch.owner in only):
                    _check(watch)
                    watch.alone = False

    def close(self) -> None:
        with self._lock:
            if self._parts:
                if self._parts.caches:
                    self._parts.caches.close()
                self._parts.loopback.close()
                self._parts.network.close()
                self._parts.scratch.remove()
            self._parts = None
            self._proven.clear()
            self._forget_bounds()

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
        bwrap, scratch, outer = program("bwrap", writable), Scratch(root), outer_environment(writable)
        sockets, network = SocketRules(), Network(writable, outer)
        self._parts = parts = _Parts(bwrap, sockets, network, PrivateLoopback(network.entering(), outer), scratch)
        try:
            prove(lambda folder, launch: Confined(self, Place(folder), is_probe=True).around(launch, []), sockets)
            self._forget_bounds()
            self._parts = parts = parts._replace(caches=scratch.layered_caches(network.entering(), writable))
        except BaseException:
            self.close()
            raise
        return parts

    def _wrapped(self, confined: "Confined", launch: Launch, notes: list[str], stack: ExitStack) -> Launch:
        if (parts := self._parts) is None:
            raise Unavailable("its conversation has closed.")
        for watch in self._watches:
            _check(watch)
        place, more = confined.place, [] if confined.is_probe else self._writable
        bounds = self._bounds_of(place, parts)
        found = (survey := bounds.survey(place.deny)).take()
        info, ended = _in_memory(b"", stack), threading.Event()
        self._watches.append(watch := Watch(confined, place.root, survey, found, Writes(place.root, info), notes))
        stack.callback(self._end, watch, ended)
        threading.Thread(target=self._follow, args=(watch, ended), name="sythoria-watch", daemon=True).start()
        namespace, linked = self._mounted(bounds, place, parts, stack)
        environment = _environment(launch, place, bounds, parts.scratch, TMP in (place.root, *more))
        more = [*more, *(parts.caches.overlays if parts.caches else ())]
        layout = bounds.layout(place, more, linked, [*launch.program, *environment.values()])
        words = [*_NAMESPACES, "--uid", str(os.getuid()), "--gid", str(os.getgid()), "--cap-drop", "ALL"]
        words += [*layout.arguments(), "--chdir", str(bounds.seen(launch.folder)), "--unsetenv", "LC_CTYPE"]
        words += [word for variable in environment.items() for word in ("--setenv", *variable)]
        seccomp = _in_memory(parts.sockets.seccomp, stack)
        arguments = _in_memory(b"".join(os.fsencode(word) + b"\0" for word in words), stack)
        notes += _named_secrets(launch.program[-1], layout)
        bwrap = [parts.bwrap, "--args", str(arguments), "--seccomp", str(seccomp), "--info-fd", str(info), "--"]
        shared = Path(environment["TMPDIR"])
        restricting = landlock.restricting(shared, [TMP, *layout.writable]) * parts.sockets.allows_own
        wrapped = Launch(
            [*bwrap, *restricting, *launch.program],
            launch.folder,
            outer_environment(layout.writable),
            (arguments, seccomp, info),
        )
        wrapped = namespace.entered(wrapped, Path("/")) if namespace else wrapped
        return wrapped._replace(program=[*parts.entering(), *wrapped.program], stopping=watch.writes.sample)

    def _mounted(
        self, bounds: Bounds, place: Place, parts: _Parts, stack: ExitStack
    ) -> tuple[Namespace | None, list[Path]]:
        """The mounts that bubblewrap starts from, and the hard links that those do not guard."""
        writable = [place.root, *self._writable]
        if bounds.view:
            return stack.enter_context(bounds.view.mounted(parts.entering(), writable)), []
        if (linked := bounds.linked(place)).folders:
            with suppress(Unavailable), ExitStack() as attempt:
                if not (namespace := attempt.enter_context(layered(linked.folders, parts.entering(), writable))).failed:
                    stack.push(attempt.pop_all())
                    return namespace, linked.files
            linked = bounds.linked(place, has_overlays=False)
        return None, linked.files + linked.folders

    def _bounds_of(self, place: Place, parts: _Parts) -> Bounds:
        if place.root not in self._bounds:
            self._bounds[place.root] = Bounds(place, parts.scratch)
        return self._bounds[place.root]

    def _forget_bounds(self) -> None:
        while self._bounds:
            self._bounds.popitem()[1].close()

    def _follow(self, watch: Watch, ended: threading.Event) -> None:
        while not ended.wait(_GLANCE_SECONDS):
            with self._lock, suppress(OSError, SythoriaError):  # the check at its end tells of that
                if not ended.is_set():
                    watch.glance()

    def _end(self, watch: Watch, ended: threading.Event) -> None:
        with self._lock:
            ended.set()
            self._watches.remove(watch)
            _check(watch)


@dataclass(frozen=True, eq=False)
class Confined:
    sandbox: Sandbox
    place: Place
    is_probe: bool = False  # of the self-test, for which nothing more is writable

    @property
    def loopback(self) -> Loopback | None:
        return self.sandbox.loopback

    def around(self, launch: Launch, notes: list[str]) -> AbstractContextManager[Launch]:
        return self.sandbox.around(self, launch, notes)

    def hint(self, output: str, failed: bool) -> str:
        return hint(output, failed, self.sandbox.has_own_sockets, self.sandbox.reasons(self.place))


def _environment(launch: Launch, place: Place, bounds: Bounds, scratch: Scratch, writes_tmp: bool) -> dict[str, str]:
    """Where the machine's own /tmp is writable, ours cannot take its place."""
    usual = launch.environment
    if place.checkout and not bounds.view:
        usual = redirected(usual, place.root, place.checkout)
    usual = Environment.of(place.root).activated(usual) | {"PWD": str(bounds.seen(launch.folder))}
    return scratch.environment(usual, scratch.tmp if writes_tmp else TMP) | dict(launch.proxy)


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
        watch.notes.append(f"The sandbox could not check for new settings files, such as .mcp.json: {error}")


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


def _in_memory(data: bytes, stack: ExitStack) -> int:
    descriptor = os.memfd_create("sandbox")
    stack.callback(os.close, descriptor)
    os.pwrite(descriptor, data, 0)
    return descriptor


def _named_secrets(command: str, layout: Layout) -> list[str]:
    words = set(re.findall(r"[\w.@+-]+", command))
    names = sorted(words.intersection(path.name for path in layout.hidden if path.is_relative_to(layout.writable[0])))
    return [f"In the sandbox, protected files read as empty: {one_line(', '.join(names), 200)}."] if names else []
