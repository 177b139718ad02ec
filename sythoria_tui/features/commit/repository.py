"""The user's repository, as a commit reads and changes it. Paths are from its top."""

import os
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from sythoria_tui.features.worktrees.repository import refuse_unfinished
from sythoria_tui.workspace.git.distrust import unsafe_filters
from sythoria_tui.workspace.git.runner import Git, GitFailed
from sythoria_tui.workspace.merging.jobs import WorkspaceError

SUBMODULE = "160000"
_IDENTITY = ("GIT_AUTHOR_", "GIT_COMMITTER_")
_LOCK_SECONDS = 2  # an editor's `git status` holds the index for a moment


class Entry(NamedTuple):
    mode: str
    blob: str


Entries = Mapping[str, Entry | None]  # None where the path has no file


class Repository:
    """Its methods block."""

    def __init__(self, folder: Path) -> None:
        try:
            self.top = Path(Git(folder).line("rev-parse", "--show-toplevel"))
        except GitFailed as failure:
            if "not a git repository" in failure.said:
                raise WorkspaceError(f"{folder} is not in a git repository. Run `git init` first.") from failure
            raise
        self.git_dir = Path(Git(folder).line("rev-parse", "--absolute-git-dir"))
        self.prefix = Git(folder).line("rev-parse", "--show-prefix")
        self.git = Git(self.top, self.git_dir)
        self.head = self.git.commit("HEAD")  # None on a branch with no commit yet
        self.ref = self.git.ask("symbolic-ref", "--quiet", "HEAD") or "HEAD"
        guesses = () if os.environ.get("EMAIL") else ("user.useConfigOnly=true",)  # or git makes one of the host's name
        identity = {name: value for name, value in os.environ.items() if name.startswith(_IDENTITY)}
        self._as_user = replace(self.git, identity=identity, settings=(*guesses, "i18n.commitEncoding=UTF-8"))

    @property
    def branch(self) -> str:
        return self.ref.removeprefix("refs/heads/") if self.ref != "HEAD" else "a detached HEAD"

    @cached_property
    def head_tree(self) -> str:
        return self.git.line("rev-parse", f"{self.head}^{{tree}}") if self.head else self.git.line("mktree")

    @cached_property
    def committed(self) -> dict[str, Entry]:
        rows = (row.split(None, 2) for row in self.git.fields("ls-tree", "-r", "-z", self.head_tree))
        return {path: Entry(mode, blob) for mode, _, rest in rows for blob, _, path in [rest.partition("\t")]}

    def refuse_unless_ready(self) -> None:
        refuse_unfinished(self.git, self.git_dir, str(self.top))
        try:
            for who in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"):
                self._as_user.run("var", who)
        except GitFailed as failure:
            raise WorkspaceError(
                "Git has no identity to commit with. The user can set one: "
                'git config --global user.name "Your Name" && git config --global user.email you@example.com'
            ) from failure
        self.wait_for_the_index()

    def wait_for_the_index(self) -> None:
        deadline = time.monotonic() + _LOCK_SECONDS
        while (lock := self.git_dir / "index.lock").exists():
            if time.monotonic() > deadline:
                raise WorkspaceError(f"Another git is at work: {lock} exists. Wait for it, or delete that file.")
            time.sleep(0.05)

    def settings(self, pattern: str) -> list[tuple[str, str, str]]:
        """The origin, key and value of each that matches."""
        fields = (self.git.ask("config", "-z", "--show-origin", "--get-regexp", pattern) or "").split("\0")[:-1]
        return [(origin, *each.partition("\n")[::2]) for origin, each in zip(fields[::2], fields[1::2], strict=True)]

    def contains(self, commit: str) -> bool:
        is_known = self.head and self.git.commit(commit)
        return bool(is_known) and self.git.ask("merge-base", "--is-ancestor", commit, "HEAD") is not None

    def differences(self, old: str, new: str) -> dict[str, tuple[Entry | None, Entry | None]]:
        return parse_differences(self.git.fields("diff-tree", "-r", "-z", old, new, "--"))

    def uncommitted(self) -> set[str]:
        words = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules")
        return {entry[3:] for entry in self.git.fields(*words)}

    def earlier_versions(self, path: str) -> set[str]:
        """The blobs that it had in its latest commits."""
        words = ("log", "-20", "--format=", "--raw", "--no-abbrev", "--no-renames", "--no-show-signature", "--no-color")
        rows = self.git.line(*words, "--", f":(literal){path}").split("\n") if self.head else []
        return {blob for row in rows for blob in row.split()[2:4]}

    def tree_with(self, entries: Entries, start: str) -> str:
        with self.private_index() as git:
            git.run("read-tree", start)
            enter(git, entries)
            return git.line("write-tree")

    def make_commit(self, tree: str, parent: str | None, message: bytes, like: str = "") -> str:
        """Signed as the user's settings say. `like` is a commit whose author it keeps."""
        signs = self.git.line("config", "--type=bool", "--default=false", "commit.gpgSign") == "true"
        if signs and (key := next(unsafe_filters(self.settings(r"^gpg\..*(program|command)$"), self.top), None)):
            raise WorkspaceError(f"The git setting {key} depends on a file that commands can change. Commit by hand.")
        git = self._as_user
        if like:
            author = git.line("log", "-1", "--no-show-signature", "--format=%an%n%ae%n%aI", like, "--").split("\n")
            names = ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE")
            git = replace(git, identity={**(git.identity or {}), **dict(zip(names, author, strict=True))})
        options = [*["-S"] * signs, *(["-p", parent] if parent else [])]
        return git.run("commit-tree", *options, tree, data=message).decode().strip()

    def advance(self, commit: str) -> None:
        """Fails if the branch has moved since this was made."""
        if (self.git.ask("symbolic-ref", "--quiet", "HEAD") or "HEAD") != self.ref:
            raise WorkspaceError("The branch was switched meanwhile, so nothing was committed.")
        self._as_user.run("update-ref", "-m", f"commit: {self.subject(commit)}", "HEAD", commit, self.head or "")

    def subject(self, commit: str) -> str:
        return self.git.line("log", "-1", "--no-show-signature", "--format=%s", commit, "--")

    @contextmanager
    def private_index(self, folder: Path | None = None) -> Iterator[Git]:
        with TemporaryDirectory(prefix="sythoria-commit-") as name:
            yield Git(folder or self.top, self.git_dir, Path(name, "index"))

    def as_git_would_add(self, paths: Collection[str], folder: Path) -> dict[str, Entry]:
        """The files in a folder that stands for the top, after the filters and line-ending rules. Stores them."""
        with self.private_index(folder) as git:  # what is committed decides whether CRLF stays, and the mode on FAT
            enter(git, {path: self.committed[path] for path in paths if path in self.committed})
            files = {path for path in paths if (folder / path).is_symlink() or (folder / path).is_file()}
            git.run("update-index", "--add", "--replace", paths=files)
            return {path: entry for path, entry in staged(git).items() if path in files}


def staged(git: Git) -> dict[str, Entry]:
    rows = (row.partition("\t") for row in git.fields("ls-files", "-z", "--stage"))
    return {path: Entry(*about.split()[:2]) for about, _, path in rows}


def enter(git: Git, entries: Entries) -> None:
    if entries:
        nothing = Entry("0", "0" * len(git.line("hash-object", "--stdin")))
        rows = sorted((" ".join(entry or nothing), path) for path, entry in entries.items())  # removals come first
        git.run("update-index", "-z", "--index-info", data=os.fsencode("".join(f"{a}\t{b}\0" for a, b in rows)))


def parse_differences(fields: list[str]) -> dict[str, tuple[Entry | None, Entry | None]]:
    """Of git's raw format, with -z."""

    def entry(mode: str, blob: str) -> Entry | None:
        return Entry(mode, blob) if int(mode) else None

    rows = zip((about[1:].split() for about in fields[::2]), fields[1::2], strict=True)
    return {path: (entry(about[0], about[2]), entry(about[1], about[3])) for about, path in rows}
