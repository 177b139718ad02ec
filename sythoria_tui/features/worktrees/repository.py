"""Finding the user's repository, and whether it is in a state to work with."""

from pathlib import Path

from msgspec import Struct

from sythoria_tui.workspace.git.runner import Git, GitFailed
from sythoria_tui.workspace.merging.jobs import WorkspaceError

_UNFINISHED = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class Repository(Struct, frozen=True):
    top: Path
    git_dir: Path
    common_dir: Path  # differs from git_dir where the user's checkout is itself a worktree
    prefix: str  # the project's folder, from the top
    head: str


def find(project: Path) -> Repository:
    """The repository that holds the project. Raises unless its files are at rest and have a commit to start from."""
    if not project.is_dir():
        raise WorkspaceError(f"The project's folder, {project}, is gone. Put it back, or choose another with :project.")
    git = Git(project)
    try:
        top = Path(git.line("rev-parse", "--show-toplevel"))
    except GitFailed as failure:
        if "not a git repository (or any" in failure.said:
            raise WorkspaceError(
                f"A worktree needs a git repository, and {project} is not in one. Run `git init` and make a commit."
            ) from failure
        raise
    head = git.commit("HEAD")
    if head is None:
        raise WorkspaceError("A worktree starts from a commit, and this branch has no commit yet. Make one first.")
    git_dir = Path(git.line("rev-parse", "--absolute-git-dir"))
    refuse_unfinished(Git(top), git_dir, "your checkout")
    common_dir = (top / Git(top).line("rev-parse", "--git-common-dir")).resolve()
    return Repository(top, git_dir, common_dir, git.line("rev-parse", "--show-prefix").rstrip("/"), head)


def refuse_ignored_project(repository: Repository) -> None:
    if repository.prefix and Git(repository.top).ask("check-ignore", "--", f"./{repository.prefix}"):
        raise WorkspaceError(
            f"The repository at {repository.top} ignores {repository.prefix}, so a worktree would not hold the "
            "project. Run `git init` in the project and make a commit."
        )


def refuse_unfinished(git: Git, git_dir: Path, place: str) -> None:
    for marker, command in _UNFINISHED.items():
        if (git_dir / marker).exists():
            raise WorkspaceError(
                f"A git {command} is in progress in {place}. Finish it, or run `git {command} --abort` there."
            )
    if unmerged := git.fields("ls-files", "-z", "--unmerged"):
        path = unmerged[0].partition("\t")[2]
        raise WorkspaceError(f"{path} has an unresolved conflict in {place}. Resolve it and `git add` it.")
