"""Taking changes back: a three-way merge into the files as they are now, all or nothing."""

import os
import stat
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from msgspec import Struct

from sythoria_tui.features.checkpoints import databases, journal
from sythoria_tui.features.checkpoints.contents import Contents, NotCovered
from sythoria_tui.features.checkpoints.history import Chains
from sythoria_tui.features.checkpoints.journal import Change, Held, Record, Restored
from sythoria_tui.features.checkpoints.objects import Objects
from sythoria_tui.workspace.files.remade import remade
from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from sythoria_tui.workspace.merging.merge import Conflict, Merged, merge
from sythoria_tui.workspace.merging.plan import Plan
from sythoria_tui.workspace.merging.plan import first as few
from sythoria_tui.workspace.merging.scratch import delete
from sythoria_tui.workspace.merging.transaction import Step, Transaction
from sythoria_tui.workspace.merging.versions import Version, fingerprint, is_folder, look, look_for_file, parents
from sythoria_tui.workspace.scanner import stamp_of

UNFINISHED = "*.restoring"
_ONLY_COPY = "stays, as it may be the only copy"
_NOT_HELD = {
    "large": "is too large for a snapshot",
    "secret": "may hold secrets, which no snapshot keeps",
    "key": "is a private key, which no snapshot keeps",
    "remade": "holds dependencies or a cache, which no snapshot keeps",
    "git": "is a repository, which no snapshot keeps",
}


class Conflicts(WorkspaceError):
    """With the user's own later changes."""


class _Intent(Struct, frozen=True):
    """Lies beside the stores for as long as a restore is under way. The journal's record is what makes it count."""

    top: str
    name: str
    journal: str
    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Care:
    """The paths that need more than a merge."""

    moved_in: Collection[str] = ()  # from where no snapshot holds them
    maybe_copies: Collection[str] = ()  # new files that may hold what was destroyed and is in no snapshot
    optional: Collection[str] = ()  # a conflict leaves such a file alone, and stops nothing


@dataclass
class Planned:
    plan: Plan
    changes: list[Change] = field(default_factory=list)  # the same, as a redo can take it back in turn
    moves: dict[str, str] = field(default_factory=dict)  # of what no snapshot holds: from where it is, to where it was
    stays: dict[str, str] = field(default_factory=dict)
    refills: dict[str, Path] = field(default_factory=dict)  # databases that are open, each with the version to get


@dataclass(frozen=True)
class Planner:
    objects: Objects
    contents: Contents
    scratch: Path

    def plan(self, top: Path, chains: Chains, care: Care) -> Planned:
        if not top.is_dir():
            raise WorkspaceError(f"Nothing was changed: the folder {top} is gone. Put it back, then try again.")
        planned = Planned(plan := Plan(top))
        chains = _without_unheld(planned, chains)
        chains, in_use = self._without_idle_journals(top, chains)
        blobs = {held.blob for chain in chains.values() for change in chain for held in change.sides if held}
        self.objects.export(blobs - {""}, self.scratch)
        restored = {held.blob for chain in chains.values() if (held := chain[0].before)}
        conflicts, made = {}, []
        for path, chain in current_stop().guard(chains.items()):
            first, last = chain[0].before, chain[-1].after
            is_unique = last and last.blob not in restored and os.path.lexists(top / path)
            if is_unique and not first and (path in care.moved_in or path in care.maybe_copies):
                planned.stays[path] = _ONLY_COPY
                continue
            try:
                self._add_file(plan, path, chain)
            except (Conflict, NotCovered) as refusal:
                why = refusal.since if isinstance(refusal, Conflict) else str(refusal)
                if path in care.optional:
                    planned.stays[path] = f"stays: {why}"
                else:
                    conflicts[path] = why
            if is_unique and path in care.moved_in and path in plan.writes and (mine := look_for_file(top, path)):
                spare = _spare_name(top, path)
                plan.writes[spare], plan.seen[spare] = Merged(mine.path, stat.S_IMODE(mine.mode), mine), ""
            if _add_folder(plan, path, chain):
                made.append(path)
        plan.remove_if_empty(made)
        _keep_read_only_folders(plan)
        if conflicts := dict(plan.obstacles()) | _open_databases(plan) | conflicts:
            lines = few(f"{path}: {why}" for path, why in conflicts.items())
            raise Conflicts("\n  ".join(["Nothing was changed, because of these files:", *lines]))
        planned.changes += (
            Change(planned.moves.get(each.path, each.path), *each.sides) for each in self._as_changes(plan, chains)
        )
        planned.refills = {path: plan.writes.pop(path).source for path in in_use if path in plan.writes}
        vacated = {folder for path in planned.moves for folder in parents(path)}.intersection(made) - plan.emptied
        planned.changes += (Change(folder, chains[folder][-1].after, None) for folder in sorted(vacated))
        return planned

    def _without_idle_journals(self, top: Path, chains: Chains) -> tuple[Chains, set[str]]:
        """Beside a database that stays, SQLite makes and removes its index and its empty log as it likes.

        Also gives those databases that are open.
        """
        empty, idle, in_use = self.contents.of([], 0, lambda *_: None).blob, set[str](), set[str]()
        for path in {path.removesuffix("-wal").removesuffix("-shm") for path in chains}:
            log, index = f"{path}-wal", f"{path}-shm"
            has_journals = log in chains or index in chains or os.path.lexists(top / index)
            if not (has_journals and databases.is_database(top / path)) or (
                path in chains and not chains[path][0].before
            ):
                continue
            databases.empty_log(top / path)
            has_rows = any(held and held.blob != empty for change in chains.get(log, ()) for held in change.sides)
            has_rows |= os.path.isfile(top / log) and os.path.getsize(top / log) > 0
            idle.update(() if has_rows else (log, index))
            if databases.is_open(top / path):
                in_use.add(path)
                if has_rows:
                    raise WorkspaceError(
                        f"Nothing was changed: another program is using {path}. End it, and try again."
                    )
        return {path: chain for path, chain in chains.items() if path not in idle}, in_use

    def _add_file(self, plan: Plan, path: str, chain: list[Change]) -> None:
        now = mine = look_for_file(plan.top, path)
        for change in reversed(chain):
            theirs = self._version(change.before)
            if _is_unknown(change.after) and fingerprint(now) == fingerprint(theirs):
                continue  # the user has taken it back by hand
            base = now if change.after and change.after.why else self._version(change.after)
            if base and now and base.is_file and now.is_file and base.content != now.content:
                base = replace(now, mode=base.mode) if databases.are_alike(base.path, now.path) else base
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
            data, source = self.contents.unmasked(source.read_bytes()), source.with_suffix(".unmasked")
            source.write_bytes(data)
        if stat.S_ISCHR(held.mode) and not (source := source.with_suffix(".deleted")).exists():
            os.mknod(source, held.mode)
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


def _without_unheld(planned: Planned, chains: Chains) -> Chains:
    """Deals with what no snapshot holds: it goes back only if it was moved. Returns the other chains."""
    top, rest = planned.plan.top, {}
    origins = {first.looks: path for path, chain in chains.items() if (first := chain[0].before) and first.why}
    for path, chain in chains.items():
        first, last = chain[0].before, chain[-1].after
        if not (why := next((held.why for change in chain for held in change.sides if held and held.why), "")):
            rest[path] = chain
            continue
        is_as_left = bool(last and last.why and _looks(top / path) == last.looks)
        origin = origins.get(last.looks, path) if last and is_as_left else path
        if origin != path and not os.path.lexists(top / origin):
            planned.moves[path] = origin
            planned.changes += Change(path, last, None), Change(origin, None, last)
            if first and first.blob:  # it was overwritten, and waits under another name until its own is free
                spare = _spare_name(top, path)
                rest[spare], planned.moves[spare] = [Change(spare, first, None)], path
            elif first and not first.why:
                planned.stays[path] = "had been overwritten by a moved file, and is missing now"
        elif first and first.blob and why == "large" and is_as_left and len(chain) == 1:
            rest[path] = chain  # the undo stores the large version, for a redo
        elif why == "remade" and remade(path.rpartition("/")[2], (), (), is_ignored=False) == "cache":
            continue  # nobody misses it
        elif first and first.why and not (last and last.looks == first.looks):
            planned.stays[path] = f"cannot come back: it {_NOT_HELD.get(why, 'could not be read')}"
        elif os.path.lexists(top / path) and not (first and first.why):
            planned.stays[path] = f"stays: it {_NOT_HELD.get(why, 'could not be read')}"
    for origin in planned.moves.values():
        planned.stays.pop(origin, None)
    return rest


def _spare_name(top: Path, path: str) -> str:
    return next(name for n in count(1) if not os.path.lexists(top / (name := f"{path}.kept-{n}")))


def _looks(path: Path) -> tuple[int, ...] | None:
    return Held.by_its_looks("", stamp_of(path.lstat())).looks if os.path.lexists(path) else None


def _move_back(planned: Planned) -> None:
    """Each is one rename onto a free name, so nothing is lost if they are cut short."""
    top = planned.plan.top
    for path, origin in planned.moves.items():
        with suppress(OSError):
            if not os.path.lexists(top / origin):
                (top / origin).parent.mkdir(parents=True, exist_ok=True)
                os.rename(top / path, top / origin)
    for change in reversed(planned.changes) if planned.moves else ():
        if change.before and change.before.is_folder and not change.before.why and not change.after:
            with suppress(OSError):  # something else is in it
                os.rmdir(top / change.path)


def _is_unknown(held: Held | None) -> bool:
    """Version 0.1 kept only a digest of what an edit wrote."""
    return bool(held and not held.is_folder and not held.blob and not held.why)


def _add_folder(plan: Plan, path: str, chain: list[Change]) -> bool:
    """Returns whether the changes made a folder here."""
    was, left = (held if held and held.is_folder else None for held in (chain[0].before, chain[-1].after))
    now = os.lstat(plan.top / path).st_mode if is_folder(plan.top, path) else None
    if was and now == (left.mode if left else None):
        plan.folders[path] = stat.S_IMODE(was.mode)
    return bool(left and not was)


def _open_databases(plan: Plan) -> dict[str, str]:
    """SQLite keeps the latest rows beside the file. On an older version of that, they would be lost or corrupt it."""
    changing = plan.writes.keys() | plan.removals
    return {
        path: f"{beside} holds later changes to this database"
        for path in changing
        for beside in (f"{path}-wal", f"{path}-journal")
        if beside not in changing and os.path.isfile(plan.top / beside) and os.path.getsize(plan.top / beside)
    }


def _keep_read_only_folders(plan: Plan) -> None:
    """A command can change a file in place in a folder that takes no rename. Once in the plan, that is opened."""
    for path in {path.rpartition("/")[0] for path in plan.writes} - {""}:
        if is_folder(plan.top, path) and not (mode := os.lstat(plan.top / path).st_mode) & stat.S_IWUSR:
            plan.folders.setdefault(path, stat.S_IMODE(mode))


def carry_out(planned: Planned, record: Restored, file: Path, on_done: Callable[[Restored], None]) -> None:
    """Adds the record to the journal in `file` if, and only if, the files were restored. The stores must be locked."""
    intent, plan = file.parent.with_suffix(".restoring"), planned.plan

    def note(steps: tuple[Step, ...] | None) -> None:
        if steps is None:
            intent.unlink(missing_ok=True)
        else:
            journal.append(intent, [_Intent(str(plan.top), record.name, str(file), steps)])

    def commit() -> None:
        for path, source in planned.refills.items():
            databases.refill(plan.top / path, source)
        journal.append(file, [record])

    transaction = Transaction(plan.top, record.name, note)
    transaction.carry_out(plan, "restore the files", commit)
    on_done(record)
    _move_back(planned)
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
