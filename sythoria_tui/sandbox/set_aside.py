"""Taking away what a confined command made that an Edit rule denies, or that could make us or git run something.

Only a path that exists can be made read-only, and a placeholder would be a phantom file in the user's project.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sythoria_tui.domain.text import one_line
from sythoria_tui.folders import data_folder
from sythoria_tui.sandbox.runnable import git_settings, runnable_parts
from sythoria_tui.sandbox.survey import Findings, Steering, Survey, covers
from sythoria_tui.sandbox.writes import Writes
from sythoria_tui.workspace.files.ignore import repository_root
from sythoria_tui.workspace.git.runner import Git, GitError

_TICK = 10_000_000  # nanoseconds by which the clock that stamps files may lag
_LOOK = "If the user did not make it, they should look."


@dataclass(eq=False)
class Watch:
    """Over the folder of one running command."""

    owner: object
    root: Path
    survey: Survey
    found: Findings  # at its start, so these are read-only to it
    writes: Writes
    notes: list[str]
    alone: bool = True  # nobody else has had a turn to make such a file
    began: int = field(default_factory=lambda: time.time_ns() - _TICK)

    def glance(self) -> None:
        """Often, while it runs. Where the user is at work beside it, git could run a new hook at any moment."""
        if self.writes.sample() and not self.alone:
            self._judge()

    def check(self) -> None:
        self.writes.sample()
        self._judge()

    def _judge(self) -> None:
        started, now, known = time.time_ns() - _TICK, self.survey.take(), self.found.steering
        new = sorted(Path(path) for entry, path in now.steering.items() if entry not in known and os.path.lexists(path))
        for part in (part for path in new for part in runnable_parts(path, self.root) if self._may_be_ours(path, part)):
            if not self.alone and ".git" not in part.relative_to(self.root).parts:  # it runs nothing until trusted
                self._note(f"{self._named([part])} appeared while this ran. {_LOOK}")
            elif os.path.lexists(part):
                self._note(
                    f"The sandbox allows no new {self._named([part])}, as it could run something. {_set_aside(part)}"
                )
        if denied := [path for path in self._newly_denied(now) if self._may_be_ours(path, path)]:
            fate = _moved(denied, self.root) if self.alone else _LOOK
            self._note(f"An Edit rule of the user's denies the new {self._named(denied)}. {fate}")
        for entry, path in known.items() if self.alone else ():  # a link cannot be made read-only either
            if entry.link and entry not in now.steering and _inode(os.path.dirname(path)) == entry.folder_inode:
                os.symlink(entry.link, path)
                self._note(f"The sandbox put the link {self._named([Path(path)])} back.")
        self.began = self.began if self.alone else started

    def _newly_denied(self, now: Findings) -> list[Path]:
        """The outermost. What is new in a folder that was read-only to it is another's."""
        denied = set(now.unwritable)
        if not (new := denied.difference(self.found.unwritable)) or covers(self.survey.deny.edit, str(self.root), True):
            return []
        return sorted(path for path in map(Path, new) if denied.isdisjoint(map(str, path.parents)))

    def _may_be_ours(self, entry: Path, part: Path) -> bool:
        """Not if it is older than the command, as in a repository that the user has moved here."""
        with suppress(FileNotFoundError):
            changed = max(each.lstat().st_ctime_ns for each in ((entry, part) if self.alone else (part,)))
            if changed < self.began:
                return False
            is_anothers = self.writes.cannot_have_made(part) if self.alone else self.writes.was_quiet(changed, changed)
            return not is_anothers and not self._came_by_git(part)
        return False

    def _named(self, paths: Iterable[Path]) -> str:
        return one_line(", ".join(os.path.relpath(path, self.root) for path in paths), 200)

    def _note(self, text: str) -> None:
        self.notes += [text] * (text not in self.notes)

    def _came_by_git(self, path: Path) -> bool:
        """A clone, a pull or a switch brought it. Commands cannot write the project's own index."""
        if ".git" in path.relative_to(self.root).parts:
            return False
        top = repository_root(path.parent)
        if top == self.root and any(
            each.name == ".git" and each not in self.found.steering for each in self._entries_of(top)
        ):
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
    said = _moved([path], path.parent)
    for key, value, is_plain in settings or ():
        if is_plain:
            Git(Path("/"), ours=True).run("config", "--file", str(path), "--add", "--", key, value)
    return said


def _moved(paths: Sequence[Path], top: Path) -> str:
    """They keep their paths from `top`."""
    try:
        (store := data_folder() / "set-aside").mkdir(parents=True, exist_ok=True, mode=0o700)
        folder = Path(tempfile.mkdtemp(dir=store))
        for path in paths:
            (place := folder / path.relative_to(top)).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, place)
        return f"It was moved to {place}." if len(paths) == 1 else f"They were moved to {folder}."
    except OSError:
        ending = f".refused-{os.urandom(4).hex()}"
        for path in filter(os.path.lexists, paths):
            path.parent.chmod(path.parent.stat().st_mode | 0o700)
            path.rename(path.with_name(path.name + ending))
        return f"It was renamed to {paths[-1].name}{ending}."


def _inode(path: str) -> int | None:
    return os.stat(path).st_ino if os.path.isdir(path) else None
