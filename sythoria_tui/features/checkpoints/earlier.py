"""Undo data of version 0.1: an Edited entry for each edit, and the earlier content in the database."""

import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from sythoria_tui.domain.entries import Edited, Entry, Undone
from sythoria_tui.features.checkpoints.journal import Change, Held, Made
from sythoria_tui.features.checkpoints.store import ShadowStore
from sythoria_tui.workspace.files.whole import LARGEST_FILE, digest, read_limited


def standing_edits(entries: Sequence[Entry]) -> list[Edited]:
    """Those that have not been undone, oldest first."""
    edits: list[Edited] = []
    for entry in entries:
        if isinstance(entry, Edited):
            edits.append(entry)
        elif isinstance(entry, Undone):
            edits = [edit for edit in edits if edit.turn != entry.turn]
    return edits


def adopt(store: ShadowStore, edits: Sequence[Edited], contents: Mapping[str, bytes], folders: Sequence[str]) -> None:
    """Makes them turns like any other. Of what an edit wrote only a digest was kept, so its content may be unknown."""
    known, modes = dict(contents), {}
    for path in {edit.path for edit in edits}:
        with suppress(OSError):
            data = read_limited(path, 2 * LARGEST_FILE)
            known[digest(data)], modes[path] = data, Path(path).stat().st_mode
    records = []
    for edit in sorted(edits, key=lambda edit: edit.turn):
        if folder := next((each for each in folders if Path(edit.path).is_relative_to(each)), None):
            mode = modes.get(edit.path, stat.S_IFREG | 0o644)
            before, after = (
                store.keep(known[key], mode) if key in known else Held(mode) if key else None
                for key in (edit.before, edit.after)
            )
            path = Path(edit.path).relative_to(folder).as_posix()
            records.append(Made(edit.turn, folder, [Change(path, before, after)]))
    for record in records:  # last, so that a full disk leaves the adoption to be tried again
        store.write(record)
