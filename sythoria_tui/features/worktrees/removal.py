"""Removing a worktree's folder, registration and branch, and nothing else.

`git worktree prune` is never run: it would also forget the user's own worktrees on a disk that is not mounted.
"""

import os
from contextlib import suppress
from pathlib import Path

from sythoria_tui.features.worktrees.record import Record, exclusive, load, root
from sythoria_tui.workspace.files.threads import run_to_the_end
from sythoria_tui.workspace.git.runner import Git
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from sythoria_tui.workspace.merging.scratch import delete


def remove(record: Record, keep_branch: bool = False) -> None:
    """Can be repeated after a kill, since the record goes last."""
    run_to_the_end()
    stored = load(record.home)
    if stored is None or stored.name != record.name:  # it is gone already, and its owner may have a new one
        return
    delete(record.tree)
    with exclusive():
        _unregister(record, keep_branch)
    delete(record.home)


def remove_remains(record: Record) -> str:
    """Tidies up after a worktree that someone else took away. Returns a notice."""
    if place := _moved_to(record):
        notice = f"The worktree was moved to {place}. It is yours now, with its branch {record.name}."
        remove(record)
        return notice
    has_commits = _has_commits(record)
    remove(record, keep_branch=has_commits)
    notice = f"The worktree at {record.tree} was removed by hand, with any changes that it held."
    return notice + (f" Its commits are kept on the branch {record.name}." if has_commits else "")


def sweep(common_dir: Path) -> None:
    """Tidies up after worktrees whose record was deleted with them, by the copy in their registration."""
    for git_dir in common_dir.glob("worktrees/sythoria-*"):
        with suppress(OSError, WorkspaceError):  # none of this should keep a new worktree from being made
            record = load(git_dir)
            if record and record.git_dir == git_dir and _is_orphan(record):
                with exclusive():
                    _unregister(record, keep_branch=_has_commits(record))


def _is_orphan(record: Record) -> bool:
    place = _registered_at(record)
    return place is not None and place.is_relative_to(root().resolve()) and not os.path.lexists(place)


def _registered_at(record: Record) -> Path | None:
    try:
        link = os.fsdecode((record.git_dir / "gitdir").read_bytes()).rstrip("\n")
    except FileNotFoundError:
        return None
    return (record.git_dir / link).resolve().parent if link else None


def _moved_to(record: Record) -> Path | None:
    place = _registered_at(record)
    return place if place and place != record.tree.resolve() and place.exists() else None


def _repository(record: Record) -> Git | None:
    common_dir = Path(record.common_dir)
    return Git(common_dir, common_dir) if (common_dir / "HEAD").exists() else None


def _has_commits(record: Record) -> bool:
    git = _repository(record)
    return git is not None and git.commit(f"refs/heads/{record.name}") not in (None, record.base)


def _unregister(record: Record, keep_branch: bool) -> None:
    git = _repository(record)
    if git is None or _moved_to(record):
        return
    delete(record.git_dir)
    with suppress(OSError):  # it holds other worktrees
        record.git_dir.parent.rmdir()
    if git.ask("rev-parse", "--quiet", "--verify", record.settled_ref):
        git.run("update-ref", "-d", record.settled_ref)
    branch = f"refs/heads/{record.name}"
    delete(Path(record.common_dir, f"{branch}.lock"))  # left by a git that was killed
    if not keep_branch and git.commit(branch):
        checked_out = git.line("worktree", "list", "--porcelain").split("\n")
        if f"branch {branch}" not in checked_out:
            git.run("update-ref", "--no-deref", "-d", branch)
