"""The pending changes, each as the file's version at the start and now."""

import os
import stat
from pathlib import Path

from sythoria_tui.features.checkpoints.comparing import LARGEST_COMPARED, MOST_COMPARED, Content, Pair, with_renames
from sythoria_tui.features.worktrees import pending
from sythoria_tui.features.worktrees.record import Record
from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.merging.scratch import scratch
from sythoria_tui.workspace.merging.versions import is_folder, look_for_file

_NOTES = {
    "repository": "A submodule or a nested repository: its changes cannot be applied.",
    "branch": "Committed on the worktree's branch, which is not checked out there now.",
    "ignored": "Git ignores it. An apply brings what was made or installed there.",
}


def pairs(record: Record) -> list[Pair]:
    found, git = pending.scan(record), record.git.using(record.base_index)
    changed, listed, room = found.present | found.removed, [], MOST_COMPARED
    with scratch(record.home) as start:
        known = changed.intersection(git.fields("ls-files", "-z")) if changed else ()
        git.run("checkout-index", f"--prefix={start.as_posix()}/", paths=known)
        for path in current_stop().guard(sorted(changed)):
            before = _content(record.originals, path, room) or _content(start, path, room)
            after = _content(record.tree, path, room)
            room -= sum(len(side.data) for side in (before, after) if side)
            if before and after and stat.S_IFMT(before.mode) == stat.S_IFMT(after.mode):  # git knows one bit of it
                before = before._replace(mode=after.mode) if not (before.mode ^ after.mode) & stat.S_IXUSR else before
            if before != after:
                listed.append(Pair(record.shown(path), before, after))
    notes = dict.fromkeys(pending.left_on_branch(record), "branch") | dict.fromkeys(found.repositories, "repository")
    notes |= dict.fromkeys(found.ignored.paths(), "ignored")
    was, now = (Content(b"", stat.S_IFREG, unread) for unread in ("before", "now"))
    return with_renames(listed) + [
        Pair(
            record.shown(path), None if kind == "ignored" and found.ignored.is_new(path) else was, now, "", _NOTES[kind]
        )
        for path, kind in notes.items()
        if path not in changed
    ]


def _content(top: Path, path: str, room: int) -> Content | None:
    place, folder = top / path, path.rpartition("/")[0]
    if (folder and not is_folder(top, folder)) or not os.path.lexists(place):
        return None
    if stat.S_ISLNK((status := place.lstat()).st_mode):
        return Content(os.fsencode(os.readlink(place)), status.st_mode)
    if stat.S_ISREG(status.st_mode) and status.st_size <= min(room, LARGEST_COMPARED):
        return Content(place.read_bytes(), status.st_mode)
    version = look_for_file(top, path)
    return Content(b"", version.mode, version.content) if version and version.is_file else None
