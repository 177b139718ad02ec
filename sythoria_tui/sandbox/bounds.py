"""What a command at some place may write, and what is kept from it."""

import os
import sys
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from sythoria_tui.folders import config_folder, data_folder
from sythoria_tui.sandbox.credentials import credential_paths
from sythoria_tui.sandbox.hard_links import HardLinks, Linked
from sythoria_tui.sandbox.mounts import TMP, Layout
from sythoria_tui.sandbox.processes import PYTHON
from sythoria_tui.sandbox.repository import QuietIndex, git_folders
from sythoria_tui.sandbox.scratch import Scratch
from sythoria_tui.sandbox.survey import DenyRules, Findings, Survey, covers, denied_under, secrets_above
from sythoria_tui.sandbox.system import outside
from sythoria_tui.sandbox.view import REDIRECT, View
from sythoria_tui.workspace.files.ignore import repository_root
from sythoria_tui.workspace.files.remade import PACKAGES
from sythoria_tui.workspace.scanner import Scanner
from sythoria_tui.workspace.setup.setup_files import claude_folder

_RULES_BELIEVED = 100  # times as long as it took to search where they point
_DENIED = "an Edit rule of the user's denies it"
_LINKED = "it is a hard link to a file outside the project; edit_file and write_file replace it without changing that"


class Place(NamedTuple):
    """Where an agent works, as in its ToolContext and its Workspace."""

    root: Path
    checkout: Path | None = None
    readable: tuple[Path, ...] = ()
    deny: DenyRules = DenyRules()
    scanner: Scanner | None = None
    uncovered: Callable[[], Collection[Path]] = tuple  # data that could not be taken back


class Bounds:
    """Of one folder. It keeps what it has found, so that the next command need not search again."""

    def __init__(self, place: Place, scratch: Scratch) -> None:
        self.view = View.of(place.root)
        self.reasons: dict[str, str] = {}  # why a path from the root is read-only
        self._root, self._top, self._scratch = place.root, repository_root(place.root), scratch
        self._scanner = place.scanner or Scanner(place.root)
        self._scanner.twin = place.checkout
        self._own_scanners = [self._scanner] * (not place.scanner)
        self._surveys: dict[Path, Survey] = {}
        self._index = QuietIndex(self._top, scratch.folder)
        self._links = HardLinks(self._scanner)
        self._denied: tuple[object, float, list[Path], list[Path]] = None, 0, [], []

    def survey(self, deny: DenyRules, folder: Path | None = None) -> Survey:
        folder = folder or self._root
        if (known := self._surveys.get(folder)) and known.deny == deny:
            return known
        if known:
            scanner = known.scanner
        elif folder == self._root:
            scanner = self._scanner
        else:
            scanner = Scanner(folder)
            self._own_scanners.append(scanner)
        self._surveys[folder] = Survey(scanner, deny)
        return self._surveys[folder]

    def linked(self, place: Place, has_overlays: bool = True) -> Linked:
        """A worktree's files are its own, and those beneath it are copied when they are written."""
        if self.view:
            return Linked([], [])
        self._links.has_overlays &= has_overlays
        found = self.survey(place.deny).take()
        return self._links.guard(found.remade, {*place.uncovered(), *map(Path, found.secrets + found.unwritable)})

    def layout(self, place: Place, more: Sequence[Path], linked: Sequence[Path], texts: list[str]) -> Layout:
        """`more` are the writable paths besides the place. `texts` may name entries of the machine's /tmp."""
        root, top, scratch, view = self._root, self._top, self._scratch, self.view
        home, found = Path(os.path.realpath(Path.home())), self.survey(place.deny).take()
        around = self._around(place, home)
        writable = [root, *(path for path in more if os.path.exists(path) and not path.is_relative_to(root))]
        for own in (config_folder(), data_folder()):
            if not outside(writable, [str(own)]):
                own.mkdir(parents=True, exist_ok=True, mode=0o700)  # or a command could make it
        beneath = around if view else Findings()
        steering = [Path(path) for path in (*found.steering.values(), *beneath.steering.values())]
        repositories = [each for path in {top / ".git", *steering} if path.name == ".git" for each in git_folders(path)]
        # These run outside, or before the command is confined. A worktree's copy of them does not.
        ours = [PYTHON[0], sys.base_prefix, *([] if view else [sys.prefix, os.path.dirname(__file__)])]
        secrets = _existing([*found.secrets, *found.unread, *around.secrets])
        unreadable, unwritable = self._denied_elsewhere(place, writable)
        unwritable = [*unwritable, *_existing(found.unwritable + beneath.unwritable)]
        unwritable += [root] * covers(place.deny.edit, str(root), is_folder=True)
        self._note(unwritable, linked)
        hidden = [*secrets, *unreadable, *credential_paths(), scratch.folder]
        shown = [view.layers.top, view.git] if view else [top, REDIRECT]
        writes_tmp = TMP in writable
        if not writes_tmp:
            needed = [*shown, home, *place.readable, *writable, *repositories, *_existing(ours)]
            shown += scratch.borrow([*needed, *filter(None, [place.checkout])], texts, hidden)
        read_only = _existing([*steering, *repositories, *ours, *linked, claude_folder(), home / ".claude"])
        return Layout(
            scratch.tmp,
            scratch.blank,
            shown=shown,
            writable=self._as_seen(writable) + [scratch.tmp] * writes_tmp,
            read_only=self._as_seen(path for path in read_only if path != root),
            fixed=self._as_seen([*unwritable, *_existing(place.uncovered())]),
            hidden=self._as_seen(path for path in hidden if path != root),
            stand_ins={self.seen(index): copy for index, copy in self._index.stand_in(secrets).items()},
            on_disk=view.on_disk if view else Path,
        )

    def seen(self, path: Path) -> Path:
        return self.view.seen(path) if self.view else path

    def close(self) -> None:
        for scanner in self._own_scanners:
            scanner.close()

    def _as_seen(self, paths: Iterable[Path]) -> list[Path]:
        view = self.view
        return [each for each in map(view.seen, paths) if view.on_disk(each)] if view else list(paths)

    def _around(self, place: Place, home: Path) -> Findings:
        """In the rest of the repository, in what a worktree comes from and in the added folders."""
        found, folders = Findings(), [*place.readable]
        for folder in filter(None, (self._root, place.checkout)):
            is_vast = home.is_relative_to(top := repository_root(folder))
            found.secrets += secrets_above(folder) if is_vast else ()
            folders.append(folder if is_vast else top)
        folders += map(Path, self.view.layers.origins) if self.view else ()
        for folder in dict.fromkeys(folders):
            if not folder.is_relative_to(self._root) and folder.is_dir():
                found.add(self.survey(place.deny, folder).take())
        return found

    def _denied_elsewhere(self, place: Place, writable: Sequence[Path]) -> tuple[list[Path], list[Path]]:
        """What the user's rules keep from being read, and from being written, where no survey looks."""
        deny, start = place.deny, time.monotonic()
        if deny != self._denied[0] or start > self._denied[1]:
            roots = [root for root in deny.roots if not self._is_surveyed(root)]
            changeable = [
                max(root, folder)
                for root in roots
                for folder in (*writable, *filter(None, [place.checkout]))
                if root.is_relative_to(folder) or (folder.is_relative_to(root) and not self._is_surveyed(folder))
            ]
            denied = _existing(denied_under(roots, deny.read)), _existing(denied_under(changeable, deny.edit))
            self._denied = deny, start + _RULES_BELIEVED * (time.monotonic() - start), *denied
        return [*filter(os.path.exists, self._denied[2])], [*filter(os.path.exists, self._denied[3])]

    def _is_surveyed(self, path: Path) -> bool:
        return any(
            path.is_relative_to(top) and PACKAGES.isdisjoint(path.relative_to(top).parts) for top in self._surveys
        )

    def _note(self, denied: Sequence[Path], linked: Sequence[Path]) -> None:
        reasons = dict.fromkeys(denied, _DENIED) | dict.fromkeys(linked, _LINKED)
        self.reasons = {os.path.relpath(self.seen(path), self.seen(self._root)): why for path, why in reasons.items()}


def _existing(paths: Iterable[str | Path]) -> list[Path]:
    """With their links resolved."""
    return [Path(os.path.realpath(path)) for path in paths if os.path.isfile(path) or os.path.isdir(path)]
