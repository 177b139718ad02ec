"""The name of the branch that is checked out, read without starting git."""

import re
from pathlib import Path

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.workspace.files.whole import read_limited

_LARGEST = 4096


def current_branch(folder: str) -> str:
    """The start of the commit's id where HEAD is detached. Empty outside a repository, or where it cannot be told."""
    try:
        git = next(found for place in (Path(folder), *Path(folder).parents) if (found := place / ".git").exists())
        if git.is_file():  # a linked worktree or a submodule
            git = git.parent / _line(git).removeprefix("gitdir: ")
        head = _line(git / "HEAD")
    except (StopIteration, OSError, ValueError, SythoriaError):
        return ""
    if branch := re.fullmatch(r"ref: refs/heads/([^.].*)", head):  # a reftable's HEAD names ".invalid"
        return branch[1]
    return head[:7] if re.fullmatch("[0-9a-f]{40,64}", head) else ""


def _line(path: Path) -> str:
    return read_limited(path, _LARGEST).decode(errors="replace").strip()
