"""Telling a builder's work from what checks and Python leave in its worktree. All of it blocks."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sythoria_tui.features.checkpoints.comparing import Pair
from sythoria_tui.features.goal.swap import Content
from sythoria_tui.workspace.files.whole import write_atomic
from sythoria_tui.workspace.merging.versions import look_for_file


def is_bytecode(path: str) -> bool:
    return path.endswith(".pyc") and "__pycache__" in path.split("/")


def taken_out(changes: Sequence[Pair]) -> dict[str, Content | None]:
    """The files as they were before these changes, as far as that is known."""
    inside = (pair for pair in changes if not pair.note and not pair.path.startswith("../"))
    known = [pair for pair in inside if not (pair.before and pair.before.unread)]
    earlier = {pair.old_path or pair.path: Content(pair.before.data, pair.before.mode) for pair in known if pair.before}
    return dict.fromkeys(pair.path for pair in known) | earlier


def clear(folder: Path, earlier: Sequence[Pair], now: Sequence[Pair]) -> None:
    """Takes back the changes to files that had none earlier."""
    own = {path for pair in earlier for path in (pair.path, pair.old_path)}
    for path, was in taken_out([pair for pair in now if pair.path not in own and not pair.old_path]).items():
        with suppress(OSError):
            if not was:
                _delete(folder, path)
            elif stat.S_ISREG(was.mode) and (version := look_for_file(folder, path)) and version.is_file:
                write_atomic(folder / path, was.data)


def without_bytecode(folder: Path, paths: Sequence[str], project: str) -> list[str]:
    """Deletes what is new of it, where git does not ignore it. Gives the other paths."""
    new = {path for path in paths if is_bytecode(path) and not os.path.lexists(os.path.join(project, path))}
    for path in new:
        with suppress(OSError):
            _delete(folder, path)
    return [path for path in paths if path not in new]


def _delete(folder: Path, path: str) -> None:
    if look_for_file(folder, path):  # which follows no link
        os.unlink(folder / path)
