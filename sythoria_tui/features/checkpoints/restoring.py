"""Taking changes back: a three-way merge into the files as they are now, all or nothing."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import Struct

from sythoria_tui.features.checkpoints import journal
from sythoria_tui.features.checkpoints.contents import Contents, NotCovered
from sythoria_tui.features.checkpoints.history import Chains
from sythoria_tui.features.checkpoints.journal import Change, Held, Record, Restored
from sythoria_tui.features.checkpoints.objects import Objects
from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from sythoria_tui.workspace.merging.merge import Conflict, Merged, merge
from sythoria_tui.workspace.merging.plan import Plan, first
from sythoria_tui.workspace.merging.scratch import delete
from sythoria_tui.workspace.merging.transaction import Step, Transaction
from sythoria_tui.workspace.merging.versions import Version, fingerprint, is_folder, look, look_for_file

UNFINISHED = "*.restoring"


class _Intent(Struct, frozen=True):
    """Lies beside the stores for as long as a restore is under way. The journal's record is what makes it count."""

    top: str
    name: str
    journal: str
    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Planner:
    objects: Objects
    contents: Contents
    scratch: Path

    def plan(self, top: Path, chains: Chains) -> tuple[Plan, list[Change]]:
        """What takes the changes back, and the same as changes that a redo can take back in turn."""
        if not top.is_dir():
            raise WorkspaceError(f"Nothing was changed: the folder {top} is gone. Put it back, then try again.")
        helds = (held for chain in chains.values() for change in chain for held in (change.before, change.after))
        self.objects.export({held.blob for held in helds if held and held.blob}, self.scratch)
        plan, conflicts, made = Plan(top), {}, []
        for path, chain in current_stop().guard(chains.items()):
            try:
                self._add_file(plan, path, chain)
            except Conflict as conflict:
                conflicts[path] = conflict.since
            except NotCovered as why:
                conflicts[path] = str(why)
            if _add_folder(plan, path, chain):
                made.append(path)
        plan.remove_if_empty(made)
        _keep_read_only_folders(plan)
        if conflicts := dict(plan.obstacles()) | conflicts:
            lines = first(f"{path}: {why}" for path, why in conflicts.items())
            raise WorkspaceError("\n  ".join(["Nothing was changed, because of these files:", *lines]))
        return plan, self._as_changes(plan, chains)

    def _add_file(self, plan: Plan, path: str, chain: list[Change]) -> None:
        now = mine = look_for_file(plan.top, path)
        for change in reversed(chain):
            theirs = self._version(change.before)
            if _is_unknown(change.after) and fingerprint(now) == fingerprint(theirs):
                continue  # the user has taken it back by hand
            base = self._version(change.after)
            if base or theirs:
                merged = merge(base, now, theirs, self.scratch)
                found = look(merged.source.parent, merged.source.name) if merged else None
                now = replace(found, mode=stat.S_IFMT(found.mode) | merged.mode) if merged and found else None
        plan.seen[path] = fingerprint(mine)
        if now is None:
            plan.removals |= {path} if mine else set()
        elif not mine or (mine.content, mine.mode) != (now.content, now.mode):
            plan.writes[path] = Merged(now.path, stat.S_IMODE(now.mode), mine if mine and mine.is_file else now)

    def _version(self, held: Held | None) -> Version | None:
        if held is None or held.is_folder:
            return None
        if _is_unknown(held):
            raise NotCovered("it changed after the edit, or its earlier content was not stored")
        source = self.scratch / held.blob
        if held.masked:
            self.contents.unmask(source, source := source.with_suffix(".unmasked"))
        if stat.S_ISLNK(held.mode):
            target, source = os.fsdecode(source.read_bytes()), source.with_suffix(".link")
            if not source.is_symlink():
                source.symlink_to(target)
        found = look(self.scratch, source.name)
        return found and replace(found, mode=held.mode)

    def _as_changes(self, plan: Plan, chains: Chains) -> list[Change]:
        def hold(place: Path, known: Held | None) -> Held:
            return self.contents.hold(str(place), place.lstat().st_mode, self.objects.put, known)

        changes = []
        for path in current_stop().guard({*plan.writes, *plan.removals, *plan.emptied, *plan.needed()}):
            chain, there = chains.get(path), bool(plan.seen.get(path)) or is_folder(plan.top, path)
            before = after = hold(plan.top / path, chain[-1].after if chain else None) if there else None
            if merged := plan.writes.get(path):
                after = hold(merged.source, chain[0].before if chain else None)
                after = Held(stat.S_IFMT(after.mode) | merged.mode, after.blob, after.masked)
            elif path in plan.folders or not there:
                after = Held(stat.S_IFDIR | plan.folders.get(path, 0o755))
            elif path in plan.removals or path in plan.emptied:
                after = None
            if before != after:
                changes.append(Change(path, before, after))
        return changes


def _is_unknown(held: Held | None) -> bool:
    """Version 0.1 kept only a digest of what an edit wrote."""
    return bool(held and not held.is_folder and not held.blob)


def _add_folder(plan: Plan, path: str, chain: list[Change]) -> bool:
    """Returns whether the changes made a folder here."""
    was, left = (held if held and held.is_folder else None for held in (chain[0].before, chain[-1].after))
    now = os.lstat(plan.top / path).st_mode if is_folder(plan.top, path) else None
    if was and now == (left.mode if left else None):
        plan.folders[path] = stat.S_IMODE(was.mode)
    return bool(left and not was)


def _keep_read_only_folders(plan: Plan) -> None:
    """A command can change a file in place in a folder that takes no rename. Once in the plan, that is opened."""
    for path in {path.rpartition("/")[0] for path in plan.writes} - {""}:
        if is_folder(plan.top, path) and not (mode := os.lstat(plan.top / path).st_mode) & stat.S_IWUSR:
            plan.folders.setdefault(path, stat.S_IMODE(mode))


def carry_out(plan: Plan, record: Restored, file: Path, on_done: Callable[[Restored], None]) -> None:
    """Adds the record to the journal in `file` if, and only if, the files were restored. The stores must be locked."""
    intent = file.parent.with_suffix(".restoring")

    def note(steps: tuple[Step, ...] | None) -> None:
        if steps is None:
            intent.unlink(missing_ok=True)
        else:
            journal.append(intent, [_Intent(str(plan.top), record.name, str(file), steps)])

    transaction = Transaction(plan.top, record.name, note)
    transaction.carry_out(plan, "restore the files", lambda: journal.append(file, [record]))
    on_done(record)
    with suppress(OSError):  # `settle` tries again
        _finish(transaction)


def settle(intent: Path) -> str:
    """Deals with a restore that was killed. Returns a notice. The stores must be locked."""
    last: _Intent | None = next(reversed(list(journal.read(intent, _Intent))), None)
    if last is None or not os.path.isdir(last.top):
        intent.unlink(missing_ok=True)
        return ""
    transaction = Transaction(Path(last.top), last.name, lambda _: intent.unlink())
    if any(isinstance(each, Restored) and each.name == last.name for each in journal.read(Path(last.journal), Record)):
        _finish(transaction)
        return ""
    left = transaction.take_back(last.steps)
    return f"An undo or redo in {last.top} was cut short, so the files are as they were before it. {left}".rstrip()


def _finish(transaction: Transaction) -> None:
    delete(transaction.staging)
    transaction.record(None)
