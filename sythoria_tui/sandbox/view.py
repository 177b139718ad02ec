"""A worktree as its commands see it: at the project's own path, with the project's ignored files beneath it.

An editable install, a script's first line and a build cache all hold that path, so they work and run the worktree's
code. Where no mounts can be made, commands run in the worktree's own folder, and what leads to the project is bent.
"""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from sythoria_tui.domain.confinement import Launch
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.sandbox.containers import PROGRAMS, with_stand_ins
from sythoria_tui.sandbox.hints import mount_point_hint
from sythoria_tui.sandbox.namespace import Mounts, Namespace, shared
from sythoria_tui.sandbox.processes import PYTHON
from sythoria_tui.sandbox.system import Unavailable
from sythoria_tui.workspace.files.ignore import repository_root
from sythoria_tui.workspace.files.layers import Layers, layers_of
from sythoria_tui.workspace.files.whole import write_atomic

Mounting = Literal["", "binds", "overlays"]
REDIRECT = Path(__file__).resolve().with_name("redirect")
# Their work is done by a service, which has the user's own files at the project's path. Or they need real root.
_OUTSIDERS = lazy_re(rf"(?:^|[;&|(\n])\s*(?:\w+=\S*\s+)*(?:{'|'.join(PROGRAMS)}|sudo)\s")


class View:
    def __init__(self, layers: Layers) -> None:
        self.layers = layers
        self.git = layers.tree.with_name("git")  # where the repository is seen, as the worktree covers it

    @classmethod
    def of(cls, folder: Path) -> "View | None":
        return cls(layers) if (layers := layers_of(folder)) else None

    def seen(self, path: Path) -> Path:
        """Where a command finds a path of the worktree, of a layer beneath it or of the repository."""
        layers = self.layers
        if path.is_relative_to(layers.common_dir):
            return self.git / path.relative_to(layers.common_dir)
        source = next((top for top in (layers.tree, *map(Path, layers.origins)) if path.is_relative_to(top)), None)
        return layers.top / path.relative_to(source) if source else path

    def on_disk(self, seen: Path) -> Path | None:
        """What is shown at such a path. None for nothing, and where a link leads to it."""
        layers = self.layers
        if seen.is_relative_to(self.git):
            return layers.common_dir / seen.relative_to(self.git)
        if not seen.is_relative_to(layers.top):
            return seen
        path = layers.tree / seen.relative_to(layers.top)
        return next(iter(layers.stack(path)), None) if layers.resolved(path) == path else None

    def mounted(self, within: Sequence[str] = (), writable: Sequence[Path] = ()) -> AbstractContextManager[Namespace]:
        writable = [*writable, self.layers.top]
        return shared((self.layers.tree, *within), lambda: _Shown(self.layers, self._mounts(), within, writable))

    def _mounts(self) -> Mounts:
        layers, tree = self.layers, self.layers.tree
        mounts = Mounts(tree.parent)
        for name, entry in layers.in_use():
            point = tree / name
            if not (lowers := [*filter(os.path.isdir if entry.is_folder else os.path.isfile, entry.lowers)]):
                continue
            if _was_built_since(lowers, tree):
                continue
            if layers.read_only:
                mounts.bind(lowers[0], point, read_only=True)
            elif entry.is_folder:
                mounts.overlay(point, point, lowers)
                mounts.failing_that(lowers[0], point)
            else:
                (upper := layers.upper_of_file(name).parent).mkdir(parents=True, exist_ok=True)
                mounts.overlay(merged := mounts.new_folder(), upper, [os.path.dirname(lowers[0])])
                mounts.failing_that(os.path.dirname(lowers[0]), merged)
                mounts.bind(merged / point.name, point)
        if not (pointer := tree.with_name("git-file")).exists():
            self.git.mkdir(exist_ok=True)
            write_atomic(pointer, os.fsencode(f"gitdir: {self.git / 'worktrees' / tree.name}\n"))
        mounts.bind(layers.common_dir, self.git)
        mounts.bind(pointer, tree / ".git")
        mounts.bind(tree, layers.top)
        return mounts


class _Shown(Namespace):
    def __init__(self, layers: Layers, mounts: Mounts, within: Sequence[str], writable: Sequence[Path]) -> None:
        super().__init__(mounts, within, writable)
        self._layers = layers

    def command_ended(self, was_last: bool) -> None:
        if was_last:
            self._layers.take_in_files()


def _was_built_since(lowers: Sequence[str], tree: Path) -> bool:
    """Cargo goes by times, so it would take what was built from other source since then for the worktree's own."""
    built = (
        folder
        for lower in map(Path, lowers)
        if (lower / ".rustc_info.json").exists()
        for folder in (*lower.glob("*/deps"), *lower.glob("*/*/deps"))
    )
    return any(folder.stat().st_mtime_ns > (tree / ".git").stat().st_mtime_ns for folder in built)


def mounting(home: Path, lower: Path) -> Mounting:
    """What this system can mount, by a trial with an upper layer in `home`."""
    if sys.platform != "linux":
        return ""
    with suppress(Unavailable, OSError):
        mounts = Mounts(home)
        mounts.overlay(upper := mounts.new_folder(), upper, [lower])
        with closing(Namespace(mounts, writable=[lower.parent])) as namespace:
            return "binds" if namespace.failed else "overlays"
    return ""


def is_shown_to(command: str, root: Path) -> bool:
    """Whether the command finds the worktree at the project's path."""
    return layers_of(root) is not None and not _OUTSIDERS.search(command)


class Unconfined(Struct, frozen=True):
    """How a worktree's command is started outside the sandbox."""

    root: Path
    checkout: Path
    loopback: None = None

    @contextmanager
    def around(self, launch: Launch, notes: list[str]) -> Iterator[Launch]:
        if not (view := View.of(self.root)) or not is_shown_to(launch.program[-1], self.root):
            notes += ["This ran in the worktree's own folder, which lacks the project's ignored files."] * bool(view)
            yield launch._replace(environment=redirected(launch.environment, self.root, self.checkout))
            return
        with ExitStack() as stack:
            try:
                namespace = stack.enter_context(view.mounted())
            except Unavailable as error:
                raise ToolError(f"Not run, because the worktree cannot take the project's place: {error}") from error
            folder = view.seen(launch.folder)
            environment = with_stand_ins(launch.environment, view.layers.top, view.layers.tree, PYTHON)
            yield namespace.entered(launch._replace(environment=environment | {"PWD": str(folder)}), folder)

    def hint(self, output: str, failed: bool) -> str:
        return mount_point_hint(output) if layers_of(self.root) else ""


def redirected(environment: Mapping[str, str], root: Path, checkout: Path) -> dict[str, str]:
    """For a command in the worktree's own folder. No variable leads to the project, and no Python imports from it."""
    tree, top = str(repository_root(root)), str(repository_root(checkout))
    if Path(tree).is_relative_to(top):  # a home folder may be a repository
        tree, top = str(root), str(checkout)
    in_project = re.compile(rf"(?<![\w./-]){re.escape(top)}(?![^/\\:;\s\"'])")
    bent = {name: in_project.sub(lambda _: tree, value) for name, value in environment.items()}
    search = os.pathsep.join(filter(None, [str(REDIRECT), bent.get("PYTHONPATH")]))
    return bent | {"PYTHONPATH": search, "SYTHORIA_CHECKOUT": top, "SYTHORIA_WORKTREE_FOLDER": tree}
