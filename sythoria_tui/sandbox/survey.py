"""Finding what a confined command may not read and what it may not write."""

import os
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sythoria_tui.domain.confinement import STEERING
from sythoria_tui.domain.tools import nothing_denied
from sythoria_tui.workspace.files.ignore import Rules, is_private_key, names_in, repository_root
from sythoria_tui.workspace.files.remade import PACKAGES
from sythoria_tui.workspace.scanner import Folder, Scanner, Tree

_MAY_BE_A_KEY = frozenset({"", ".json", ".txt", ".priv", ".private", ".rsa", ".pk", ".bak", ".old"})
_KEY_START = 1024
_MOST_NAMES_OUTSIDE = 50_000
_ANY_NAME = "\x01"


class Steering(NamedTuple):
    """The identity of an entry with settings for us or git. It stays when a folder above it is renamed."""

    folder_inode: int
    name: str
    link: str  # where it points, if it is a link


class DenyRules(NamedTuple):
    """The user's, as in a ToolContext."""

    read: Callable[[Path], bool] = nothing_denied
    edit: Callable[[Path], bool] = nothing_denied
    roots: tuple[Path, ...] = ()


@dataclass
class Findings:
    secrets: list[str] = field(default_factory=list)
    unwritable: list[str] = field(default_factory=list)  # by an Edit rule
    steering: dict[Steering, str] = field(default_factory=dict)  # with each one's path
    unread: list[str] = field(default_factory=list)  # folders that could not be searched
    remade: list[str] = field(default_factory=list)  # the outermost folders of dependencies and caches

    def add(self, other: "Findings") -> None:
        self.secrets += other.secrets
        self.unwritable += other.unwritable
        self.steering |= other.steering
        self.remade += other.remade


class Survey:
    """Judges a folder again only when its listing has changed."""

    def __init__(self, scanner: Scanner, deny: DenyRules) -> None:
        self.scanner, self.deny = scanner, deny
        self._judged: dict[Folder, Findings] = {}
        self._last: tuple[Tree, Findings] | None = None

    def take(self) -> Findings:
        tree = self.scanner.scan()
        if self._last and self._last[0] is tree:
            return self._last[1]
        found, judged, shut, top = Findings(), dict[Folder, Findings](), set[str](), f"{self.scanner.root}/"
        for prefix, folder in tree.items():
            path = (top + prefix)[:-1]
            if path in shut or (above := path.rpartition("/")[0]) in shut:
                shut.add(path)
            elif folder.unread:
                found.unread.append(path)
            else:
                judged[folder] = own = self._judged.get(folder) or self._judge(top + prefix, folder)
                found.add(own)
                shut.update(own.secrets)
                if folder.remade and not tree[f"{above}/"[len(top) :]].remade:
                    found.remade.append(path)
        self._judged, self._last = judged, (tree, found)
        return found

    def _judge(self, start: str, folder: Folder) -> Findings:
        found, deny = Findings(), self.deny
        for names, is_folder in ((folder.files, False), (folder.folders, True)):
            for name in names:
                path = start + name
                if name.lower() in STEERING:
                    link = os.readlink(path) if os.path.islink(path) else ""
                    found.steering[Steering(folder.inode, name, link)] = path
                skipped = folder.rules.protects(name, is_folder) and not _is_environment(path)
                if is_denied := covers(deny.edit, path, is_folder):
                    found.unwritable.append(path)
                if skipped or (not is_folder and _holds_a_key(path)) or covers(deny.read, path, is_folder):
                    found.secrets.append(path)
                elif is_folder and name in PACKAGES and name != "__pycache__" and not (folder.remade or is_denied):
                    found.remade.append(path)
        return found


def denied_under(roots: Iterable[Path], denied: Callable[[Path], bool]) -> Iterator[Path]:
    """The outermost paths that rules deny, in places that no scanner reads. Each is searched from the top down."""
    for root in roots if denied is not nothing_denied else ():
        pending, room = deque([str(root)]), _MOST_NAMES_OUTSIDE
        while pending:
            is_folder = os.path.isdir(path := pending.popleft()) and not os.path.islink(path)
            if covers(denied, path, is_folder):
                yield Path(path)
            elif is_folder and room > 0 and path not in ("/proc", "/sys", "/dev"):
                room -= len(names := names_in(Path(path)))
                pending += (os.path.join(path, name) for name in names)


def secrets_above(root: Path) -> list[str]:
    """For a project within a repository that is too vast to search, those in the folders on the way down to it."""
    rules, at = Rules(), repository_root(root)
    secrets: list[str] = []
    for step in root.relative_to(at).parts:
        names = [name for name in names_in(at) if name != step]
        rules = rules.with_files(at, names)
        protected = (str(at / name) for name in names if rules.protects(name, os.path.isdir(at / name)))
        secrets += [path for path in protected if not _is_environment(path)]
        rules, at = rules.below(step), at / step
    return secrets


def covers(denied: Callable[[Path], bool], path: str, is_folder: bool) -> bool:
    """A folder is covered as a whole where all that it could hold is."""
    if denied is nothing_denied:
        return False
    return denied(Path(path)) or (is_folder and denied(Path(path, _ANY_NAME)) and denied(Path(path, *[_ANY_NAME] * 2)))


def _is_environment(path: str) -> bool:
    """Some call their virtual environment .env."""
    return os.path.basename(path).startswith(".env") and os.path.isfile(os.path.join(path, "pyvenv.cfg"))


def _holds_a_key(path: str) -> bool:
    if os.path.splitext(path)[1] not in _MAY_BE_A_KEY:
        return False
    with suppress(OSError):
        if stat.S_ISREG(os.lstat(path).st_mode):
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
                return is_private_key((file.read(_KEY_START) or b"").decode("utf-8-sig", errors="replace"))
    return False
