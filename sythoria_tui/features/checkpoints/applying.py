"""Following a worktree's turns into the project, so that they can still be undone after an apply."""

import os
import stat
from collections.abc import Iterable

from sythoria_tui.features.checkpoints.history import chained, changes_of
from sythoria_tui.features.checkpoints.journal import Applied, Applying, Change, Ended, Held
from sythoria_tui.features.checkpoints.store import ShadowStore, new_name
from sythoria_tui.workspace.files.times import file_time
from sythoria_tui.workspace.git.branch import current_branch

_LARGEST_COMPARED = 16 << 20


def begin(store: ShadowStore, worktree: str, project: str, is_partial: bool) -> Applying:
    """Stores the user's own version of each file that the worktree's turns changed."""
    store.catch_up()
    changed = {path for turn in store.history.kept if turn.folder == worktree for path in turn.chains}
    before = store.hold(project, sorted(changed), strict=False)
    store.write(record := Applying(new_name(), worktree, project, before, is_partial, file_time()))
    return record


def finish(store: ShadowStore, record: Applying) -> None:
    """Git may have given the worktree other line endings and modes than the user had, and an undo must end at theirs.

    Any other difference is the user's own edit, on either side, which an undo's merge keeps.
    """
    after = store.hold(record.project, record.before, record.before, strict=False)
    done = {
        path: Change(path, record.before[path], held) for path, held in after.items() if held != record.before[path]
    }
    turns = [turn for turn in store.history.kept if turn.folder == record.worktree and not turn.is_late]
    chains, ignored = chained(changes_of(turns)), {path for turn in turns for path in turn.ignored}
    ends = {path: Change(path, chain[0].before, chain[-1].after) for path, chain in chains.items()}
    texts = _texts(store, [each for path in done.keys() & ends.keys() for each in (done[path], ends[path])])

    def is_alike(one: Held | None, other: Held | None) -> bool:
        return (
            bool(one and other and texts.get(one.blob, one.blob) == texts.get(other.blob, other.blob)) or one == other
        )

    changes = []
    for path in done.keys() & ends.keys():
        applied, own = done[path], ends[path]
        if path in ignored:  # the worktree's copy began as the project's, which its snapshots never saw
            is_deleted = own.after and stat.S_ISCHR(own.after.mode)
            changes.append(applied if is_deleted else Change(path, applied.before, own.after))
        elif len(chains[path]) == 1 and all(map(is_alike, applied.sides, own.sides)):
            changes.append(applied)
    store.write(
        Applied(
            record.worktree,
            record.project,
            changes,
            record.name,
            only=sorted(done) if record.is_partial else None,
            dropped=[] if record.is_partial else sorted(ends.keys() - done.keys()),
            done=list(done.values()),
            branch=current_branch(record.project),
            at=record.at,
        )
    )


def settle(store: ShadowStore, worktree: str) -> None:
    """Deals with an apply that a kill cut short. `worktree` is the one that the conversation has now, if any."""
    for record in list(store.history.applying.values()):
        if record.is_partial or (record.worktree != worktree and os.path.isdir(record.project)):
            finish(store, record)
        else:
            store.write(Ended(record.name))


def _texts(store: ShadowStore, changes: Iterable[Change]) -> dict[str, bytes]:
    blobs = (held.blob for change in changes for held in change.sides if held and held.blob)
    found = store.objects.read(blobs, _LARGEST_COMPARED, 16 * _LARGEST_COMPARED)
    return {blob: data.replace(b"\r\n", b"\n") for blob, data in found.items()}
