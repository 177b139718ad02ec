"""Making a worktree that starts from the user's files as they are."""

import os
import re
import shutil
import unicodedata
from collections import Counter
from pathlib import Path, PurePath

from sythoria_tui.domain.progress import Progress
from sythoria_tui.features.worktrees import snapshot
from sythoria_tui.features.worktrees.record import Record, exclusive, make_home, save
from sythoria_tui.features.worktrees.repository import Repository
from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.git.runner import Git
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from sythoria_tui.workspace.merging.scratch import scratch
from sythoria_tui.workspace.merging.versions import parents

_BASE_MESSAGE = "Uncommitted work at the start of this worktree"
_MADE_AGAIN = re.compile(r"(?:(?:^|/)(?:\.sythoria/.*|__pycache__/|\.\w+[-_]cache/|\.DS_Store)|\.(?:pyc|log|swp))$")
_MOST_LACKING = 12
_MOST_FOLLOWED = 200  # a copied folder of more files holds dependencies, which a package manager changes as a whole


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
    patterns = [pathspec for name in copy if name.strip() for pathspec in _pathspecs(name)]
    make_home(record.owner)
    save(record)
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
    record.git.run_with_progress(
        "read-tree", "--reset", "-u", "-v", base, report=lambda done, total: progress("Checking out files", done, total)
    )
    snapshot.copy_index(record.git.using(record.base_index), record.git_dir / "index", record.base_index)
    (record.tree / record.prefix).mkdir(parents=True, exist_ok=True)

    # Without its .sythoriaignore, the worktree would show the model what the checkout hides.
    wanted = [path for path in start.ignored if path.rpartition("/")[2].lower() == ".sythoriaignore"]
    if patterns:
        listing = ("ls-files", "-z", "--full-name", "--others", "--ignored", "--exclude-standard")
        wanted += Git(repository.top / record.prefix).fields(*listing, "--", *patterns)
    _copy_in(record, wanted, set(start.ignored), progress)
    return save(record, phase="ready", lacking=_lacking(record, start.ignored))


def _lacking(record: Record, ignored: list[str]) -> tuple[str, ...]:
    """The outermost first."""
    paths = (
        path
        for path in ignored
        if path.startswith(os.path.join(record.prefix, ""))
        and not _MADE_AGAIN.search(path)
        and not os.path.lexists(record.tree / path)
    )
    return tuple(
        sorted(paths, key=lambda path: (path.rstrip("/").count("/"), not path.endswith("/"), path))[:_MOST_LACKING]
    )


def _pathspecs(name: str) -> set[str]:
    path = PurePath(name.strip())
    if path.anchor or ".." in path.parts or "\0" in name:
        raise WorkspaceError(f"worktree_copy names {name!r}, which is outside the project. Give a path inside it.")
    forms = (unicodedata.normalize("NFC", path.as_posix()), unicodedata.normalize("NFD", path.as_posix()))
    return {f":(glob){form}{contents}" for form in forms for contents in ("", "/**")}


def _copy_in(record: Record, paths: list[str], ignored: set[str], progress: Progress) -> None:
    within = {path: next((each for each in parents(path) if f"{each}/" in ignored), path) for path in paths}
    sizes = Counter(within.values())
    for done, path in enumerate(paths):
        current_stop().check()
        if done % 200 == 0:
            progress("Copying ignored files", done, len(paths))
        source, target = Path(record.top, path), record.tree / path
        if os.path.lexists(target):
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if path.endswith("/"):  # git does not look into a nested repository
            shutil.copytree(source, target, symlinks=True)
        elif sizes[within[path]] > _MOST_FOLLOWED:
            shutil.copy2(source, target, follow_symlinks=False)
        else:
            original = record.originals / path  # a second copy, since a command may change the first in place
            original.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, original, follow_symlinks=False)
            shutil.copy2(original, target, follow_symlinks=False)
