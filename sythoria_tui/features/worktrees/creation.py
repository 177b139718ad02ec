"""Making a worktree that starts from the user's files as they are."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from sythoria_tui.domain.progress import Progress
from sythoria_tui.features.worktrees import beneath, snapshot
from sythoria_tui.features.worktrees.record import Record, exclusive, make_home, save
from sythoria_tui.features.worktrees.repository import Repository
from sythoria_tui.sandbox.view import mounting
from sythoria_tui.workspace.git.runner import Git
from sythoria_tui.workspace.merging.scratch import scratch

_WORKERS = min(os.cpu_count() or 1, 8)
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
    with ThreadPoolExecutor(1) as beside:
        trial = beside.submit(mounting, record.home, repository.git_dir)
        record, ignored = _check_out(record, repository, progress)
    lacking = beneath.provide(record, ignored, wanted, trial.result(), progress)
    return save(record, phase="ready", lacking=lacking)


def _check_out(record: Record, repository: Repository, progress: Progress) -> tuple[Record, list[str]]:
    """With the project's ignored files."""
    progress("Reading your uncommitted files", 0, 0)
    git = Git(repository.top)
    with scratch(record.home) as folder:
        start = snapshot.take(repository, folder / "index")
    base = record.head
    # As a commit, the user's work outlasts a `git reset --hard`, `git stash` or `git clean` in the worktree.
    if start.tree != git.line("rev-parse", f"{base}^{{tree}}"):
        base = git.line("commit-tree", "--no-gpg-sign", "-p", base, "-m", _BASE_MESSAGE, start.tree)
    record = save(record, base=base, submodules=tuple(start.submodules))
    with exclusive():
        git.run("worktree", "add", "--no-checkout", "--no-track", "-b", record.name, "--", str(record.tree), base)
    shutil.copy(record.home / "record.json", record.git_dir)  # for removal.sweep
    replace(record.git, settings=(*record.git.settings, f"checkout.workers={_WORKERS}")).run_with_progress(
        "read-tree", "--reset", "-u", "-v", base, report=lambda done, total: progress("Checking out files", done, total)
    )
    if (record.git_dir / "info/sparse-checkout").exists():
        snapshot.copy_index(record.git.using(record.base_index), record.git_dir / "index", record.base_index)
    else:  # no file of a fresh checkout is exempt from a look
        shutil.copy2(record.git_dir / "index", record.base_index)
    (record.tree / record.prefix).mkdir(parents=True, exist_ok=True)
    return record, start.ignored
