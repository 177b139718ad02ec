"""What changes look like: their diffs, and how many lines they add and remove."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from sythoria_tui.domain.records import PendingChange
from sythoria_tui.domain.text import encodable
from sythoria_tui.features.checkpoints.history import Chains, files_in
from sythoria_tui.features.checkpoints.journal import Change, Held
from sythoria_tui.features.checkpoints.objects import Objects
from sythoria_tui.workspace.git import diffs
from sythoria_tui.workspace.git.runner import has_git

_MOST_DIFFS_A_FILE = 8
_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


def line_counts(objects: Objects, chains: Chains, scratch: Path) -> tuple[int, int]:
    counts = [each for pair in _trees(objects, chains, scratch) for each in diffs.line_counts(objects.git, *pair)]
    return sum(added for added, _ in counts), sum(removed for _, removed in counts)


def changes(objects: Objects, chains: Chains, scratch: Path, legacy: str) -> list[PendingChange]:
    """A file that the user changed in between is listed once for each stretch, so that their change is left out."""
    found = [
        change
        for pair in _trees(objects, chains, scratch)
        for change in diffs.changes(objects.git, *pair, scratch / "patch", legacy)
    ]
    shown = {path for change in found for path in (change.path, change.old_path)}
    found += (_without_diff(chains[path]) for path in files_in(chains) if encodable(path) not in shown)
    return sorted(found, key=lambda change: change.path)


def _without_diff(chain: list[Change]) -> PendingChange:
    path, before, after = encodable(chain[0].path), chain[0].before, chain[-1].after
    if before and after and not before.is_folder and not after.is_folder:
        modes = f"old mode {before.mode:o}\nnew mode {after.mode:o}\n"
        return PendingChange(path, "modified", modes * (before.mode != after.mode))
    return PendingChange(path, "deleted" if before and not before.is_folder else "added")


def _trees(objects: Objects, chains: Chains, scratch: Path) -> Iterator[tuple[str, str]]:
    """Pairs of trees that hold the changed files alone."""
    for depth in range(min(max(map(len, chains.values()), default=0), _MOST_DIFFS_A_FILE) * has_git()):
        entries: dict[str, tuple[int, str]] = {}
        for path, chain in chains.items():
            if stretch := chain[depth : None if depth + 1 == _MOST_DIFFS_A_FILE else depth + 1]:
                sides = {"a": stretch[0].before, "b": stretch[-1].after}
                files = {side: held for side, held in sides.items() if held and not held.is_folder}
                if all(held.blob for held in files.values()):
                    entries |= {f"{side}/{path}": (_git_mode(held), held.blob) for side, held in files.items()}
        if entries:
            tree, there = objects.tree(entries, scratch / os.urandom(4).hex()), {path[0] for path in entries}
            yield f"{tree}:a" if "a" in there else _EMPTY_TREE, f"{tree}:b" if "b" in there else _EMPTY_TREE


def _git_mode(held: Held) -> int:
    return stat.S_IFLNK if stat.S_ISLNK(held.mode) else 0o100755 if held.mode & stat.S_IXUSR else 0o100644
