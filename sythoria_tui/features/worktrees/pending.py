"""What differs between a worktree's files and its starting point, committed there or not."""

import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec import Struct

from sythoria_tui.features.worktrees import snapshot
from sythoria_tui.features.worktrees.ignored import Ignored
from sythoria_tui.features.worktrees.record import Record, save, stamp
from sythoria_tui.workspace.files.layers import is_placeholder, layers_of
from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.files.whole import write_atomic
from sythoria_tui.workspace.git.runner import Git
from sythoria_tui.workspace.merging.versions import look_for_file


class Pending(Struct, frozen=True):
    present: set[str]
    removed: set[str]
    repositories: set[str]  # submodules and nested repositories, whose changes cannot be applied
    ignored: Ignored


def scan(record: Record) -> Pending:
    """Reads only the files whose times changed, and stores nothing in the repository."""
    states = snapshot.status(record.git.using(record.base_index), "--ignore-submodules=dirty", "--ignored=matching")
    ignored = {path for path, state in states.items() if state == "!"}
    if layers := layers_of(record.tree.resolve()):  # whatever the worktree's .gitignore says of them by now
        ignored |= {path for path in states if path in layers.beneath and is_placeholder(record.tree / path)}
    states = {path: state for path, state in states.items() if path not in ignored}
    repositories = {path.rstrip("/") for path in states if path.endswith("/") or path in record.submodules}
    repositories |= {path for path, state in states.items() if state == "T" and _is_repository(record.tree / path)}
    repositories |= {path for path in record.submodules if _holds_work(record.tree / path)}
    present = {path for path, state in states.items() if state != "D" and path.rstrip("/") not in repositories}
    removed = {path for path, state in states.items() if state == "D"} - repositories
    if removed:  # a file that a sparse checkout leaves out was not deleted
        removed -= {entry[2:] for entry in record.git.fields("ls-files", "-z", "-t") if entry[0] == "S"}

    staged = record.git.fields("diff-index", "-z", "--cached", "--name-only", "--diff-filter=A", record.start, "--")
    for path in {*staged, *record.tracked, *_touched_copies(record)} - present:  # the ignored files that count
        before, after = look_for_file(record.originals, path), look_for_file(record.tree, path)
        if (before and before.content) != (after and after.content):
            (present if after else removed).add(path)
    return Pending(present, removed, repositories, Ignored(record, ignored, {*present, *removed, *record.tracked}))


def left_on_branch(record: Record) -> list[str]:
    """The paths in our branch's commits that the worktree has switched away from."""
    branch = f"refs/heads/{record.name}"
    if record.git.ask("symbolic-ref", "--quiet", "HEAD") == branch or record.git.commit(branch) is None:
        return []
    if contains(record, branch):
        return []
    return record.git.fields("diff-tree", "-z", "-r", "--name-only", record.base, branch, "--")


def contains(record: Record, commit: str) -> bool:
    """Whether the commit is in the history of the worktree's HEAD."""
    head = record.git.commit("HEAD")
    return head is not None and record.git.ask("merge-base", "--is-ancestor", commit, head) is not None


def track(record: Record, path: str, before: bytes | None) -> Record:
    """Makes an edited file count as a change although git ignores it."""
    if path in record.tracked or any(path.startswith(f"{submodule}/") for submodule in record.submodules):
        return record
    if record.git.using(record.base_index).ask("check-ignore", "--", f"./{path}") is None:
        return record
    place = layers.on_disk(Path(record.top, path)) if (layers := layers_of(Path(record.top))) else None
    users = look_for_file(place.parent, place.name) if place else look_for_file(Path(record.top), path)
    original = record.originals / path
    if before is not None and users and users.is_file and not os.path.lexists(original):  # else a command made it
        is_as_copied = users.path.stat().st_ctime_ns <= record.created
        write_atomic(original, users.path.read_bytes() if is_as_copied else before)  # a command may have come first
        shutil.copymode(record.tree / path, original)
    return save(record, tracked=(*record.tracked, path))


def trees(record: Record, pending: Pending, index: Path) -> tuple[str, str]:
    """The starting point and the present state, as git trees."""
    shutil.copy2(record.base_index, index)
    before = record.start
    if originals := [
        path for path in sorted(pending.present | pending.removed) if look_for_file(record.originals, path)
    ]:
        before = snapshot.write_tree(Git(record.originals, record.git_dir, index), originals, ())
    return before, snapshot.write_tree(record.git.using(index), sorted(pending.present), pending.removed)


def settle(record: Record, paths: Collection[str], index: Path) -> Record:
    """These files, as they are now, are no longer pending, because the project has the same changes."""
    found = scan(record)
    shutil.copy2(record.base_index, index)
    present, removed = found.present.intersection(paths), found.removed.intersection(paths)
    tree = snapshot.write_tree(record.git.using(index), sorted(present), removed)
    record.git.run("update-ref", record.settled_ref, tree)
    record = save(record, phase="ready", steps=(), settled=tree, tracked=tuple(set(record.tracked) - set(paths)))
    index.replace(record.base_index)
    for path in {*present, *removed}:
        if look_for_file(record.originals, path):
            (record.originals / path).unlink()
    return record


def _is_repository(folder: Path) -> bool:
    return not folder.is_symlink() and os.path.lexists(folder / ".git")


def _holds_work(submodule: Path) -> bool:
    """Left to itself, git would run the filters of a checked-out submodule, and not look into any other."""
    if not _is_repository(submodule):
        return submodule.is_dir() and not submodule.is_symlink() and any(submodule.iterdir())
    git = Git(submodule, foreign=True)
    return bool(git.run("status", "--porcelain", "--ignore-submodules=dirty")) or any(
        _holds_work(submodule / path) for path in snapshot.submodules(git.fields("ls-files", "-z", "-v", "--stage"))
    )


def _touched_copies(record: Record) -> Iterator[str]:
    """The ignored files that were copied in, and whose size, time or mode is no longer that of their original."""
    for folder, folders, files in os.walk(record.originals):
        above = Path(folder).relative_to(record.originals)
        for name in current_stop().guard(files + [each for each in folders if os.path.islink(Path(folder, each))]):
            if stamp(Path(folder, name)) != stamp(record.tree / above / name):
                yield (above / name).as_posix()
