"""Finding the paths of a folder that are not as they were listed, and judging which of them a snapshot is to hold.

Git itself would not do: it sees no permission but the execute bit, no empty folder and no file in a nested repository.
"""

import os
import stat
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.features.checkpoints import coverage
from sythoria_tui.features.checkpoints.journal import Held, Why
from sythoria_tui.workspace.files.ignore import Rules, names_in
from sythoria_tui.workspace.files.remade import PACKAGES, remade
from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.files.times import born
from sythoria_tui.workspace.git.repository import Repository
from sythoria_tui.workspace.scanner import Scanner, Stamp, Tree, is_recent

MOST_LISTED = 50_000  # files in one folder of data, at any depth; a larger one is left out unseen
_ENTERED_IF_TRACKED = tuple(f"{name}/" for name in PACKAGES)
_WORDS: dict[Why, str] = {
    "large": "is too large for a snapshot",
    "unread": "cannot be read for a snapshot",
    "key": "is a private key, which no snapshot keeps",
}


class Seen(Struct, frozen=True, array_like=True, gc=False):
    stamp: Stamp
    held: Held | None = None
    why: Why = ""  # it is not held

    @property
    def version(self) -> Held:
        return self.held or Held.by_its_looks(self.why, self.stamp)


class _Quiet(NamedTuple):
    """A folder that was found just as it is listed."""

    stamps: Mapping[str, Stamp]
    rules: Rules | None  # by which all of its entries were judged
    folders: list[str]


@dataclass
class Findings:
    unread: dict[str, Stamp] = field(default_factory=dict)  # paths to hold, which may have changed
    uncovered: dict[str, Seen] = field(default_factory=dict)
    gone: list[str] = field(default_factory=list)  # nothing is listed under them any more, either


def holds_home(root: Path) -> bool:
    return Path.home().resolve().is_relative_to(root)


def ignored_among(root: Path, paths: Iterable[str]) -> list[str]:
    """For a few paths, without reading the tree."""

    @cache
    def rules_in(folder: str) -> Rules:
        above, _, name = folder.rpartition("/")
        rules = rules_in(above).below(name) if folder else Rules.above(root, root)
        with suppress(SythoriaError):  # the edit may have broken an ignore file, and must still be recorded
            return rules.with_files(root / folder, names_in(root / folder))
        return rules

    parts = ((path, *path.rpartition("/")[::2]) for path in paths)
    return [path for path, folder, name in parts if rules_in(folder).ignores(name, os.path.isdir(root / path))]


class Survey:
    def __init__(self) -> None:
        self._listing: dict[str, dict[str, Seen]] = {}  # by folder, as a prefix of paths, and then by name
        self._unheld: dict[str, Seen] = {}
        self._quiet: dict[str, _Quiet] = {}
        self._tree: Tree = {}
        self._remade: set[str] = set()
        self._is_weighed = False  # what was left out for its size has had its chance
        self._left_out: tuple[Collection[str], dict[str, str]] | None = None

    def seen(self, path: str) -> Seen | None:
        name = path.rpartition("/")[2]
        return self._listing.get(path.removesuffix(name), {}).get(name)

    def note(self, path: str, seen: Seen | None) -> None:
        name = path.rpartition("/")[2]
        self._quiet.pop(path.removesuffix(name), None)
        if seen:
            self._listing.setdefault(path.removesuffix(name), {})[name] = seen
        else:
            self._listing.get(path.removesuffix(name), {}).pop(name, None)
        if self._unheld.pop(path, None) or (seen and not seen.held):
            self._left_out = None
        if seen and not seen.held:
            self._unheld[path] = seen

    def below(self, path: str) -> Iterator[str]:
        """All that is listed under a path."""
        pending = [f"{path}/"]
        while pending:
            prefix = pending.pop()
            for name in self._listing.get(prefix, ()):
                yield prefix + name
                pending.append(f"{prefix}{name}/")

    def is_ignored(self, path: str, is_folder: bool = False) -> bool:
        folder, slash, name = path.rpartition("/")
        return self._rules_in(folder + slash).ignores(name, is_folder)

    def left_out(self, but: Collection[str]) -> dict[str, str]:
        """The user's data that is not held, in few paths, each with the reason."""
        if not self._left_out or self._left_out[0] != but:
            paths = {
                path: _WORDS[seen.why]
                for path, seen in self._unheld.items()
                if seen.why in _WORDS and path not in but and not self._is_built(path)
            }
            named = coverage.outermost(paths, self._tree)
            self._left_out = but, {path: paths.get(path, _WORDS["large"]) for path in sorted(named)}
        return self._left_out[1]

    def look(self, scanner: Scanner, room: int, after: int | None = None) -> Findings:
        """`room` is for data. After a command that began at the time `after`, each path stays held or left out as it
        was, whatever the command did to the ignore files."""
        if (tree := scanner.scan()) is not self._tree:
            special = {
                prefix for prefix, folder in tree.items() if folder.remade or prefix.endswith(_ENTERED_IF_TRACKED)
            }
            for prefix in special ^ self._remade:
                self._quiet.pop(prefix[: prefix.rfind("/", 0, -1) + 1], None)
            self._tree, self._remade = tree, special
        self._scanner, self._after, self._counts = scanner, after, Counter[str]()
        self._moved: dict[tuple[int, ...], Why] | None = None
        found, pending, stop = Findings(), [""], current_stop()
        while pending:
            stop.check()
            pending += self._look_in(pending.pop(), found)
        self._weigh(found, room)
        return found

    def weighed(self) -> None:
        """The findings of a look with no command before it have been noted."""
        self._is_weighed = True

    def _is_built(self, path: str) -> bool:
        """A build must be able to make it again, however large. Inside ignored data the name means nothing."""
        above = (folder := coverage.built_folder(path)).rpartition("/")[0]
        return bool(folder) and self.is_ignored(folder, True) and not (above and self.is_ignored(above, True))

    def _look_in(self, prefix: str, found: Findings) -> list[str]:
        """Returns the folders to look in next."""
        try:
            if (folder := self._tree.get(prefix)) and folder.unread:
                return []
            stamps = self._scanner.stamps(prefix)
        except (FileNotFoundError, NotADirectoryError):
            stamps = {}
        except OSError:  # it cannot be read, so what is listed stands
            return []
        rules, quiet, judges_all = self._rules_in(prefix), self._quiet.get(prefix), self._after is None
        if quiet and quiet.stamps is stamps and (quiet.rules is rules or not judges_all):
            return quiet.folders
        listed, folders, news = self._listing.get(prefix, {}), [], len(found.unread) + len(found.uncovered)
        for name, stamp in stamps.items():
            old, path = listed.get(name), prefix + name
            is_same = old is not None and old.stamp == stamp
            if why := self._why_not(path, name, stamp, old, rules):
                if not (old and is_same and old.why == why):
                    found.uncovered[path] = Seen(stamp, None, why)
                continue
            if not (old and is_same and old.held):
                found.unread[path] = stamp
            if stat.S_ISDIR(stamp[0]):
                folders.append(f"{path}/")
        found.gone += (gone := [prefix + name for name in listed.keys() - stamps.keys()])
        if not gone and news == len(found.unread) + len(found.uncovered):
            self._quiet[prefix] = _Quiet(stamps, rules if judges_all else None, folders)
        return folders

    def _why_not(self, path: str, name: str, stamp: Stamp, old: Seen | None, rules: Rules) -> Why:
        is_folder = stat.S_ISDIR(stamp[0])
        if old and stat.S_ISDIR(old.stamp[0]) != is_folder:
            old = None
        if self._after is not None and old:
            return "" if old.held else old.why or "secret"
        if name.lower() in (".git", ".sythoria"):
            return "git" if name.lower() == ".git" else "special"
        if self._after is not None and (why := self._was_elsewhere(path, stamp)):
            return why
        folder = self._tree.get(f"{path}/") if is_folder else None
        is_data = old and old.held and not remade(name, (), (), is_ignored=True)  # whatever marker has strayed into it
        if is_folder and (folder.remade and not is_data if folder else name in PACKAGES):
            return "remade"
        if rules.protects(name, is_folder) or (is_folder and not folder):  # the latter is our own data
            return "secret"
        if folder and folder.unread:
            return "unread"
        if old and not old.held and self._is_weighed and (old.why == "large" if is_folder else old.stamp == stamp):
            return "" if old.why == "secret" else old.why
        return "large" if folder and not (old and old.held) and self._is_bulk(path) else ""

    def _was_elsewhere(self, path: str, stamp: Stamp) -> Why:
        """For what was left out under another name, and must not be taken for new."""
        if self._moved is None:
            self._moved = {seen.stamp[1:4]: seen.why for seen in self._unheld.values()}
        why = self._moved.get(stamp[1:4], "")
        if why and stat.S_ISDIR(stamp[0]) and (born(self._scanner.root / path) or 0) >= (self._after or 0):
            return ""  # it only got the number of a deleted one
        return why

    def _is_bulk(self, path: str) -> bool:
        self._counts = self._counts or coverage.files_below(self._tree)
        if self._counts[path] <= MOST_LISTED:
            return False
        names = (name for each, folder in self._tree.items() if each.startswith(f"{path}/") for name in folder.files)
        return self.is_ignored(path, True) or not any(map(coverage.has_source_name, names))

    def _weigh(self, found: Findings, room: int) -> None:
        weights = {path: each[1] + coverage.PER_FILE for path, each in found.unread.items() if stat.S_ISREG(each[0])}
        if not self._is_weighed and any(seen.why == "large" for seen in self._unheld.values()):
            listed = ((prefix + name, seen) for prefix, names in self._listing.items() for name, seen in names.items())
            held = (seen for path, seen in listed if seen.held and path not in weights and self.is_ignored(path))
            room -= min(room // 2, sum(seen.stamp[1] for seen in held))  # or each restart would take on more
        if sum(weights.values()) <= room:
            return
        source, tracked, data = dict[str, int](), dict[str, int](), dict[str, int]()
        repositories: dict[Repository, Repository] = {}
        for path, weight in weights.items():
            name = path.rpartition("/")[2]
            rules, kind = self._rules_in(path.removesuffix(name)), data
            if weight < coverage.LARGEST_SOURCE and coverage.has_source_name(name) and not rules.ignores(name, False):
                kind = source
            elif repository := rules.repository:
                repositories[repository] = repositories.get(repository) or repository.as_it_is_now()
                kind = tracked if repositories[repository].tracks(rules.folder + name) else data
            kind[path] = weight
        for kind, its_room in ((source, coverage.MOST_SOURCE), (tracked, coverage.MOST_TRACKED), (data, room)):
            for path in coverage.too_large(kind, its_room):
                found.uncovered[path] = Seen(found.unread.pop(path), None, "large")

    def _rules_in(self, prefix: str) -> Rules:
        names = []
        while prefix not in self._tree:  # it has just gone, or is not entered
            prefix, slash, name = prefix[:-1].rpartition("/")
            prefix += slash
            names.append(name)
        rules = self._tree[prefix].rules
        for name in reversed(names):
            rules = rules.below(name)
        return rules


def settled(stamp: Stamp) -> Stamp:
    """The stamp to list for a file that is read now. If it may change again unseen, no later stamp equals this one."""
    return (*stamp[:4], -1) if is_recent(stamp) else stamp
