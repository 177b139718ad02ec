"""Making a worktree that starts from the user's files as they are."""

import os
import shutil
import time
from concurrent.futures import wait
from functools import partial
from pathlib import Path

from sythoria_tui.domain.progress import Progress
from sythoria_tui.features.worktrees import beneath, snapshot
from sythoria_tui.features.worktrees.record import Record, exclusive, make_home, save
from sythoria_tui.features.worktrees.repository import Repository
from sythoria_tui.sandbox.view import Mounting, mounting
from sythoria_tui.workspace.files.threads import beside, current_stop
from sythoria_tui.workspace.git.runner import Git
from sythoria_tui.workspace.merging.scratch import scratch

_PAUSE = 0.05
_BASE_MESSAGE = "Uncommitted work at the start of this worktree"


def draft(repository: Repository, project: Path, owner: str) -> Record:
    return Record(
        owner=owner,
        name=f"sythoria-{os.urandom(5).hex()}",
        project=str(project),
        top=str(repository.top),
        common_dir=str(repository.common_dir),
        prefix=repository.prefix,
        head=repository.head,
        base=repository.head,
    )


def build(record: Record, repository: Repository, copy: tuple[str, ...], progress: Progress) -> Record:
    """The record is saved before anything that it names is made, so a failure or a kill leaves nothing unknown."""
    wanted = beneath.pathspecs(copy)
    make_home(record.owner)
    save(record)
    with exclusive():
        adding = ("worktree", "add", "--no-checkout", "--no-track", "-b", record.name)
        Git(repository.top).run(*adding, "--", str(record.tree), record.head)
    shutil.copy(record.home / "record.json", record.git_dir)  # for removal.sweep
    with beside(lambda: _read_the_project(record, repository)) as reading:
        _check_out(record, progress)
        while not wait([reading], _PAUSE).done:
            progress("Reading your uncommitted files", 0, 0)
            current_stop().check()
        start, base, can_mount = reading.result()
    record = save(record, base=base, submodules=tuple(start.submodules))
    if base != record.head:
        _move_to_base(record, progress)
    shutil.copy(record.home / "record.json", record.git_dir)
    if (record.git_dir / "info/sparse-checkout").exists():
        snapshot.copy_index(record.git.using(record.base_index), record.git_dir / "index", record.base_index)
    else:  # no file of a fresh checkout is exempt from a look
        shutil.copy2(record.git_dir / "index", record.base_index)
    (record.tree / record.prefix).mkdir(parents=True, exist_ok=True)
    lacking = beneath.provide(record, start.ignored, wanted, can_mount, progress)
    return save(record, phase="ready", lacking=lacking)


def _read_the_project(record: Record, repository: Repository) -> tuple[snapshot.Snapshot, str, Mounting]:
    """With the commit to start from."""
    git, base = Git(repository.top), record.head
    with scratch(record.home) as folder:
        start = snapshot.take(repository, folder / "index")
    # As a commit, the user's work outlasts a `git reset --hard`, `git stash` or `git clean` in the worktree.
    if start.tree != git.line("rev-parse", f"{base}^{{tree}}"):
        base = git.line("commit-tree", "--no-gpg-sign", "-p", base, "-m", _BASE_MESSAGE, start.tree)
    return start, base, mounting(record.home, repository.git_dir)


def _check_out(record: Record, progress: Progress) -> None:
    record.git.run_with_progress(
        "read-tree", "--reset", "-u", "-v", record.base, report=partial(progress, "Checking out files")
    )


def _move_to_base(record: Record, progress: Progress) -> None:
    git, index = record.git, record.git_dir / "index"
    # Git reads again each file that is as new as its index. Nobody has changed these, so it is told that none is.
    os.utime(index, (later := time.time() + 2, later))
    git.run("read-tree", "-m", "-u", record.head, record.base)
    git.run("update-ref", f"refs/heads/{record.name}", record.base)
    changed = git.fields("diff-tree", "-z", "-r", "--name-only", record.head, record.base, "--")
    if any(path.rpartition("/")[2] == ".gitattributes" for path in changed):  # they say how any file is written
        index.unlink()
        _check_out(record, progress)
