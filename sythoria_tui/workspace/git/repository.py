"""What git knows of a repository, where its ignore files alone do not tell."""

import os
from bisect import bisect_left
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from sythoria_tui.workspace.files.whole import read_limited
from sythoria_tui.workspace.git.runner import Git, GitError


class Repository:
    """Without git, or outside a repository, nothing is tracked."""

    def __init__(self, top: Path, base: str = "") -> None:
        self._top = top
        self._base = base  # of a nested one: its folder in the outer one, with a slash

    def exclude_files(self) -> tuple[Path, Path]:
        """The repository's own, and the user's."""
        common = self._git_folder
        with suppress(OSError):
            common /= os.fsdecode(read_limited(common / "commondir", 4096)).strip()
        users = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git", "ignore")
        with suppress(GitError, OSError):
            if (named := Git(self._top).ask("config", "--path", "core.excludesFile")) is not None:
                users = self._top / named
        return common / "info" / "exclude", users

    def tracks(self, path: str) -> bool:
        """Whether the index has this file, or any in this folder."""
        names, name = self._tracked, os.fsencode(path[len(self._base) :])
        at, below = bisect_left(names, name), bisect_left(names, name + b"/")
        return name in names[at : at + 1] or (below < len(names) and names[below].startswith(name + b"/"))

    def as_it_is_now(self) -> "Repository":
        """This one goes on answering from the index as it first read it."""
        return Repository(self._top, self._base)

    def index_stamp(self) -> tuple[int, ...]:
        """Differs whenever other files may be tracked."""
        try:
            index = (self._git_folder / "index").stat()
        except OSError:
            return ()
        return index.st_ino, index.st_mtime_ns, index.st_size

    @cached_property
    def _git_folder(self) -> Path:
        git = self._top / ".git"
        with suppress(OSError):  # in a worktree or a submodule, .git is a file that names the real folder
            git = self._top / os.fsdecode(read_limited(git, 4096)).removeprefix("gitdir:").strip()
        return git

    @cached_property
    def _tracked(self) -> list[bytes]:
        try:
            return _index(self._top, stamp) if (stamp := self.index_stamp()) else []
        except (GitError, OSError):
            return []


@lru_cache(maxsize=4)
def _index(top: Path, _stamp: tuple[int, ...]) -> list[bytes]:
    return sorted(Git(top).run("ls-files", "-z").split(b"\0"))
