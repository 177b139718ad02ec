"""Reading a checkout's files into a tree, through a private index so that its own is never written."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from sythoria_tui.features.worktrees.repository import Repository
from sythoria_tui.folders import data_folder
from sythoria_tui.workspace.files.whole import size_text
from sythoria_tui.workspace.git.runner import Git
from sythoria_tui.workspace.merging.jobs import WorkspaceError

_MOST_UNCOMMITTED = 1 << 30


class Snapshot(Struct, frozen=True):
    tree: str
    submodules: list[str]
    ignored: list[str]  # an ignored folder stands for its contents


def take(repository: Repository, index: Path) -> Snapshot:
    """The user's files as they are now, without what git ignores and without repositories nested in theirs."""
    git = Git(repository.top, repository.git_dir, index)
    nested, flagged = copy_index(git, repository.git_dir / "index", index)
    states = status(git, "--ignore-submodules=all", "--ignored=matching")
    # A home folder may be a repository that holds our data. And our data holds the worktrees that others start from.
    data = data_folder().resolve()
    ours = (os.path.join(data, ""),) if data.is_relative_to(repository.top) else ()
    present = [
        path
        for path, state in states.items()
        if state not in "D!" and not path.endswith("/") and not str(repository.top / path).startswith(ours)
    ]
    _refuse_too_much(repository.top, present)
    removed = [path for path, state in states.items() if state == "D" and flagged.get(path) != "S"]
    ignored = [path for path, state in states.items() if state == "!"]
    return Snapshot(write_tree(git, present, removed), nested, ignored)


def copy_index(git: Git, source: Path, index: Path) -> tuple[list[str], dict[str, str]]:
    """Fills git's private index, with no file exempt from a look.

    Returns the submodules, and the files that were exempt: "S" for skip-worktree, "H" for assume-unchanged.
    """
    with suppress(FileNotFoundError):  # to git, no index is an empty one
        shutil.copy2(source, index)  # with its time, by which git knows whose times it cannot trust
    entries = git.fields("ls-files", "-z", "-v", "--stage")
    flagged = {entry.partition("\t")[2]: entry[0].upper() for entry in entries if entry[0] != "H"}
    git.run("update-index", "--no-assume-unchanged", paths=flagged)
    git.run("update-index", "--no-skip-worktree", paths=flagged)
    return submodules(entries), flagged


def submodules(entries: list[str]) -> list[str]:
    """Among the entries of `ls-files -v --stage`."""
    return [entry.partition("\t")[2] for entry in entries if entry.startswith("160000", 2)]


def status(git: Git, *options: str) -> dict[str, str]:
    """The letter of each path that differs from the index. A nested repository's path ends with a slash."""
    entries = git.fields("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", *options)
    return {entry[3:]: entry[1] for entry in entries if entry[1] != " "}


def write_tree(git: Git, present: Iterable[str], removed: Iterable[str]) -> str:
    git.run("update-index", "--force-remove", paths=removed)
    git.run("update-index", "--add", "--remove", "--replace", paths=present)
    return git.line("write-tree")


def _refuse_too_much(top: Path, paths: list[str]) -> None:
    sizes = {}
    for path in paths:
        with suppress(FileNotFoundError):
            sizes[path] = os.lstat(top / path).st_size
    if sum(sizes.values()) > _MOST_UNCOMMITTED:
        raise WorkspaceError(
            f"Uncommitted files are over the limit of {size_text(_MOST_UNCOMMITTED)} for a worktree; the largest is "
            f"{max(sizes, key=sizes.__getitem__)}. Commit the large ones, or list them in .gitignore."
        )
