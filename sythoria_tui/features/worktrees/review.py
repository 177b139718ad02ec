"""The pending changes with their diffs."""

from sythoria_tui.domain.records import PendingChange
from sythoria_tui.domain.text import encodable
from sythoria_tui.features.worktrees import pending
from sythoria_tui.features.worktrees.record import Record
from sythoria_tui.workspace.git import diffs
from sythoria_tui.workspace.merging.scratch import scratch

_NOTES = {
    "repository": "A submodule or a nested repository: its changes cannot be applied.\n",
    "branch": "Committed on the worktree's branch, which is not checked out there now.\n",
    "ignored": "Git ignores it. An apply brings what was made or installed there.\n",
}


def changes(record: Record, legacy: str) -> list[PendingChange]:
    found = pending.scan(record)
    with scratch(record.home) as folder:
        listed = diffs.changes(
            record.git, *pending.trees(record, found, folder / "index"), folder / "patch", legacy, record.shown
        )
    notes = dict.fromkeys(pending.left_on_branch(record), "branch") | dict.fromkeys(found.repositories, "repository")
    notes |= dict.fromkeys(found.ignored.paths(), "ignored")
    known = {change.path for change in listed}
    listed += [
        PendingChange(shown, "added" if note == "ignored" and found.ignored.is_new(path) else "modified", _NOTES[note])
        for path, note in notes.items()
        if (shown := encodable(record.shown(path))) not in known
    ]
    return sorted(listed, key=lambda change: change.path)
