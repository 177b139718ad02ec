"""Merging what has changed in the project into a worktree, whose starting point then moves there."""

import os
import re
import stat
from pathlib import Path

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.features.worktrees import pending, repository, snapshot
from sythoria_tui.features.worktrees.record import Record, save
from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.git.runner import Git, GitFailed
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from sythoria_tui.workspace.merging.merge import Conflict, Merged, merge
from sythoria_tui.workspace.merging.plan import Plan, first
from sythoria_tui.workspace.merging.scratch import delete
from sythoria_tui.workspace.merging.transaction import Transaction
from sythoria_tui.workspace.merging.versions import Version, fingerprint, look_for_file, parents

SET_ASIDE = ".conflict"  # the ending of a file that holds the worktree's side of a conflict without lines
_BYTECODE = lazy_re(r"(?:^|/)__pycache__/")  # where git does not ignore it, every test run would conflict
_LARGEST_MARKED = 64 << 20


def catch_up(record: Record, scratch: Path) -> Record:
    """A conflict stays in the files until someone resolves it. After a kill, this can simply be repeated."""
    checkout, git = repository.find(Path(record.top)), record.git
    repository.refuse_unfinished(git, record.git_dir, f"the worktree at {record.tree}")
    now = snapshot.take(checkout, scratch / "checkout.index").tree
    compared = ("diff-tree", "-z", "-r", "--name-only", "--ignore-submodules", record.base, now)
    if paths := git.fields(*compared, "--"):
        old = _checked_out(git, record.base, git.fields(*compared, "--diff-filter=a", "--"), scratch / "old-side")
        new = _checked_out(git, now, git.fields(*compared, "--diff-filter=d", "--"), scratch / "new-side")
        transaction = Transaction(record.tree, record.name, lambda _: None)
        delete(transaction.staging)
        transaction.carry_out(_plan(record, paths, old, new, scratch), "merge into the worktree", lambda: None)
        delete(transaction.staging)
        base = git.line("commit-tree", "--no-gpg-sign", "-p", record.base, "-m", "The project's later changes", now)
        record = save(record, base=base)
    git.using(record.base_index).run("read-tree", "--reset", record.base)
    if not pending.contains(record, record.base):
        git.run("update-ref", f"refs/heads/{record.name}", record.base)
        git.run("read-tree", "--reset", "HEAD")
    return record


def unresolved(record: Record, paths: set[str]) -> list[str]:
    """Those of the changed files that `catch_up` left in conflict, and that still are."""
    marker = re.compile(rb"^(?:<{7}|>{7}) [a-z ]+ \(%s\)" % record.name.encode(), re.MULTILINE)

    def is_unresolved(path: str) -> bool:
        status = os.lstat(place := record.tree / path)
        is_read = stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_MARKED
        return path.endswith(_ending(record)) or (is_read and bool(marker.search(place.read_bytes())))

    return sorted(filter(is_unresolved, current_stop().guard(paths)))


def _ending(record: Record) -> str:
    return f".{record.name[-4:]}{SET_ASIDE}"


def _checked_out(git: Git, tree: str, paths: list[str], folder: Path) -> Path:
    folder.mkdir()
    git = git.using(folder.with_suffix(".index"))
    git.run("read-tree", tree)
    git.run("checkout-index", f"--prefix={folder.as_posix()}/", paths=paths)
    return folder


def _plan(record: Record, paths: list[str], old: Path, new: Path, scratch: Path) -> Plan:
    plan = Plan(record.tree)

    def settle(path: str, merged: Merged | None) -> None:
        plan.seen[path] = fingerprint(there := look_for_file(record.tree, path))
        if merged:
            plan.writes[path] = merged
        elif there:
            plan.removals.add(path)

    for path in current_stop().guard(paths):
        base, mine, theirs = (look_for_file(top, path) for top in (old, record.tree, new))
        try:
            settle(path, merge(mine if _BYTECODE.search(path) else base, mine, theirs, scratch))
        except Conflict:
            if mine and theirs and (marked := _marked(record, base, mine, theirs, scratch)):
                settle(path, Merged(marked, stat.S_IMODE(mine.mode), mine))
                continue
            settle(path, _whole(theirs))
            if not mine:
                (scratch / "deleted").write_text("You had deleted this file, and it has been changed since.\n")
            own = mine or look_for_file(scratch, "deleted")
            settle(path + _ending(record), _whole(own))
    plan.remove_if_empty({parent for path in plan.removals for parent in parents(path)} - {record.prefix})
    if obstacles := dict(plan.obstacles()):
        lines = (f"{record.shown(path)}: {why}" for path, why in obstacles.items())
        raise WorkspaceError("\n  ".join(["The project's later changes cannot be merged in:", *first(lines)]))
    return plan


def _whole(version: Version | None) -> Merged | None:
    return Merged(version.path, stat.S_IMODE(version.mode), version) if version else None


def _marked(record: Record, base: Version | None, mine: Version, theirs: Version, scratch: Path) -> Path | None:
    """Both sides between git's markers. None for what has no lines."""
    if not all(side.is_file and side.path.stat().st_size <= _LARGEST_MARKED for side in (base or mine, mine, theirs)):
        return None
    marked = scratch / os.urandom(8).hex()
    marked.write_bytes(mine.path.read_bytes())
    labels = (word for side in ("yours", "before", "landed meanwhile") for word in ("-L", f"{side} ({record.name})"))
    try:
        Git(scratch).run("merge-file", *labels, marked.name, str(base.path) if base else os.devnull, str(theirs.path))
    except GitFailed as failure:
        return marked if 0 < failure.status < 128 else None  # the number of conflicts
    return None
