"""Taking away what a confined command made under a name that steers us or git, if it could run something.

Only a path that exists can be made read-only, and a placeholder would be a phantom file in the user's project.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sythoria_tui.domain.text import one_line
from sythoria_tui.folders import data_folder
from sythoria_tui.sandbox.runnable import git_settings, runnable_parts
from sythoria_tui.sandbox.survey import Steering, Survey
from sythoria_tui.workspace.files.ignore import repository_root
from sythoria_tui.workspace.git.runner import Git, GitError

_TICK = 10_000_000  # nanoseconds by which the clock that stamps files may lag


@dataclass(eq=False)
class Watch:
    """Over the folder of one running command."""

    owner: object
    root: Path
    survey: Survey
    known: dict[Steering, str]
    unwritable: Collection[str]
    notes: list[str]
    alone: bool = True  # nobody else has had a turn to make such a file
    began: int = field(default_factory=lambda: time.time_ns() - _TICK)

    def check(self) -> None:
        now = (found := self.survey.take()).steering
        if denied := sorted(
            os.path.relpath(path, self.root) for path in {*found.unwritable}.difference(self.unwritable)
        ):
            self.notes.append(
                f"An Edit rule of the user's denies the new {one_line(', '.join(denied), 200)}. Tell them."
            )
        self.unwritable = found.unwritable
        new = sorted(Path(path) for entry, path in now.items() if entry not in self.known and os.path.lexists(path))
        for part in (part for path in new for part in runnable_parts(path, self.root) if self._may_be_ours(path, part)):
            name = one_line(os.path.relpath(part, self.root), 200)
            if not self.alone:
                self.notes.append(f"{name} appeared while this ran. If the user did not make it, they should look.")
            elif os.path.lexists(part):
                self.notes.append(f"The sandbox allows no new {name}, as it could run something. {_set_aside(part)}")
        for entry, path in self.known.items():  # a link cannot be made read-only either
            if self.alone and entry.link and entry not in now and _inode(os.path.dirname(path)) == entry.folder_inode:
                os.symlink(entry.link, path)
                self.notes.append(f"The sandbox put the link {one_line(os.path.relpath(path, self.root), 200)} back.")
        self.known = self.known if self.alone else now

    def _may_be_ours(self, entry: Path, part: Path) -> bool:
        """Not if it is older than the command, as in a repository that the user has moved here."""
        with suppress(FileNotFoundError):
            return max(entry.lstat().st_ctime_ns, part.lstat().st_ctime_ns) >= self.began and not self._came_by_git(
                part
            )
        return False

    def _came_by_git(self, path: Path) -> bool:
        """A clone, a pull or a switch brought it. Commands cannot write the project's own index."""
        if ".git" in path.relative_to(self.root).parts:
            return False
        top = repository_root(path.parent)
        if top == self.root and any(each.name == ".git" and each not in self.known for each in self._entries_of(top)):
            return False
        with suppress(GitError, OSError):
            git, name = Git(top, foreign=True), f":(literal){path.relative_to(top)}"
            listed = git.fields("ls-files", "-z", "--stage", "--", name)
            return [each.split()[1] for each in listed] == [git.line("hash-object", "--no-filters", "--", str(path))]
        return False

    def _entries_of(self, folder: Path) -> list[Steering]:
        return [entry for entry, path in self.survey.take().steering.items() if Path(path).parent == folder]


def _set_aside(path: Path) -> str:
    """It may be the user's after all, so nothing is deleted, and a repository keeps its plain settings."""
    settings = git_settings(path) if path.name == "config" and not path.is_symlink() else None
    said = _moved(path)
    for key, value, is_plain in settings or ():
        if is_plain:
            Git(Path("/"), ours=True).run("config", "--file", str(path), "--add", "--", key, value)
    return said


def _moved(path: Path) -> str:
    try:
        (store := data_folder() / "set-aside").mkdir(parents=True, exist_ok=True, mode=0o700)
        return f"It was moved to {shutil.move(path, Path(tempfile.mkdtemp(dir=store), path.name))}."
    except OSError:
        path.parent.chmod(path.parent.stat().st_mode | 0o700)
        return f"It was renamed to {path.rename(path.with_name(f'{path.name}.refused-{os.urandom(4).hex()}')).name}."


def _inode(path: str) -> int | None:
    return os.stat(path).st_ino if os.path.isdir(path) else None
