"""Git as a confined command finds it."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sythoria_tui.workspace.files.whole import read_limited
from sythoria_tui.workspace.git.runner import Git, GitError


def git_folders(dot_git: Path) -> list[Path]:
    """The folder that a .git stands for, and then, for a worktree, the repository's own."""
    folders = [dot_git]
    with suppress(OSError, ValueError):
        folders = [dot_git.parent / os.fsdecode(read_limited(dot_git, 4096)).removeprefix("gitdir:").strip()]
        folders.append(folders[0] / os.fsdecode(read_limited(folders[0] / "commondir", 4096)).strip())
    return [Path(os.path.realpath(folder)) for folder in folders if os.path.isdir(folder)]


class QuietIndex:
    """A copy of git's index that passes over tracked secrets. Else `git diff` would show each as emptied, in full."""

    def __init__(self, top: Path, scratch: Path) -> None:
        self._top, self._scratch = top, scratch
        self._made_for: object = None
        self._stand_in: dict[Path, Path] = {}

    def stand_in(self, secrets: Sequence[Path]) -> dict[Path, Path]:
        """The index and its copy; nothing where no secret is tracked."""
        names = sorted(str(path.relative_to(self._top)) for path in secrets if path.is_relative_to(self._top))
        try:
            index = git_folders(self._top / ".git")[0] / "index"
            status = index.stat()
            if (wanted := (names, status.st_ino, status.st_ctime_ns)) != self._made_for:
                self._stand_in = self._copy(index, names) if names else {}
                self._made_for = wanted
        except (IndexError, OSError, GitError):
            return {}
        return self._stand_in

    def _copy(self, index: Path, names: list[str]) -> dict[Path, Path]:
        git = Git(self._top, index.parent, foreign=True)
        if not (tracked := git.fields("ls-files", "-z", "--", *(f":(literal){name}" for name in names))):
            return {}
        copy = Path(shutil.copy2(index, tempfile.mkdtemp(dir=self._scratch)))
        git.using(copy).run("update-index", "--skip-worktree", paths=tracked)
        shutil.copystat(index, copy)  # git trusts an entry by comparing its time with the index's
        return {index: copy}
