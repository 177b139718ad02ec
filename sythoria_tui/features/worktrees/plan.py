"""Working out what an apply does to each of the user's files, or why it cannot be done. It writes none of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from sythoria_tui.features.worktrees import pending, repository, snapshot
from sythoria_tui.features.worktrees.ignored import Brought
from sythoria_tui.features.worktrees.record import Record
from sythoria_tui.workspace.files.layers import layers_of
from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.git.runner import Git
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from sythoria_tui.workspace.merging.merge import Conflict, merge
from sythoria_tui.workspace.merging.plan import Plan, first
from sythoria_tui.workspace.merging.versions import fingerprint, is_folder, look, look_for_file, parents

_KEPT = "Nothing was changed, and the worktree is kept."


@dataclass(frozen=True)
class Difference:
    old: str  # empty for a new file
    new: str  # empty for a deleted one


def _differences(git: Git, before: str, after: str) -> list[Difference]:
    options = ("--find-renames", "-l1000", "--ignore-submodules=all", "--name-status")
    fields = iter(git.fields("diff-tree", "-z", "-r", *options, before, after, "--"))
    found = []
    for letter in fields:
        path = next(fields)
        new = next(fields) if letter[0] == "R" else path
        found.append(Difference("" if letter == "A" else path, "" if letter == "D" else new))
    return found


def make(
    record: Record, scratch: Path, by_user: bool, wanted: Callable[[str], bool] = bool
) -> tuple[Plan, Brought, set[str]]:
    """Also gives the worktree's own names for the files that are merged."""
    checkout = repository.find(Path(record.top))
    repository.refuse_unfinished(record.git, record.git_dir, f"the worktree at {record.tree}")
    found = pending.scan(record)
    if any(map(wanted, found.repositories)):
        raise WorkspaceError(
            f"Cannot apply changes to a submodule or a nested repository: {_named(record, found.repositories)}. "
            f"{_KEPT} In {record.tree}, move those changes out, or delete a new repository's .git to apply it as "
            "plain files."
        )
    _refuse_other_history(record, found)
    before, after = pending.trees(record, found, scratch / "index")
    differences = [each for each in _differences(record.git, before, after) if wanted(each.old) or wanted(each.new)]
    is_users = not by_user and not layers_of(checkout.top)
    theirs = [each for each in differences if is_users and each.old and look_for_file(record.originals, each.old)]
    differences = [each for each in differences if each not in theirs]
    top, bases = checkout.top, scratch / "base"
    git = record.git.using(scratch / "base.index")
    git.run("read-tree", before)
    git.run("checkout-index", f"--prefix={bases.as_posix()}/", paths=[each.old for each in differences if each.old])

    if layers := layers_of(top):  # an ignored file to merge with may lie beneath it
        for path in record.tracked:
            if layers.stack(top / path):
                layers.bring_up(top / path)
    moved = {}
    if any(each.old and each.new and not look_for_file(top, each.old) for each in differences):
        now = snapshot.take(checkout, scratch / "checkout.index").tree
        moved = {each.old: each.new for each in _differences(git, record.start, now) if each.old and each.new}

    plan, conflicts = Plan(Path(record.top)), {}
    for difference in differences:
        current_stop().check()
        try:
            _add(plan, record, difference, moved.get(difference.old, difference.old), bases, scratch)
        except Conflict as conflict:
            conflicts[difference.new or difference.old] = str(conflict)
    brought = found.ignored.add_to(plan, by_user, wanted)
    brought.apart |= {each.new: record.tree / each.new for each in theirs if each.new}
    brought.spared |= {each.old for each in theirs if not each.new}
    plan.removals -= plan.writes.keys()
    above = {parent for path in plan.removals for parent in parents(path)} - {record.prefix, *parents(record.prefix)}
    plan.remove_if_empty(folder for folder in above | brought.folders if not is_folder(record.tree, folder))
    conflicts |= plan.obstacles()
    if conflicts:
        lines = [f"{record.shown(path)}: {why}" for path, why in conflicts.items()]
        raise WorkspaceError(
            "\n  ".join(["The worktree's changes conflict with yours:", *first(lines)])
            + f"\n{_KEPT} Make the two sides agree, in your files or in {record.tree}, and apply again; or discard it."
        )
    return plan, brought, {path for each in differences for path in (each.old, each.new) if path}


def _named(record: Record, paths: Iterable[str]) -> str:
    return ", ".join(first(map(record.shown, paths)))


def _refuse_other_history(record: Record, found: pending.Pending) -> None:
    """After a switch or a reset in the worktree, the loss of the user's own work would look like a change to apply."""
    on_branch = record.git.ask("symbolic-ref", "--quiet", "HEAD") == f"refs/heads/{record.name}"
    has_base = pending.contains(record, record.base)
    if not on_branch and (not has_base or pending.left_on_branch(record)):
        raise WorkspaceError(
            f"The worktree was switched away from its branch. {_KEPT} "
            f"Run `git switch {record.name}` in {record.tree}, merge in what you want, and apply again."
        )
    if not has_base:
        uncommitted = record.git.fields("diff-tree", "-z", "-r", "--name-only", record.head, record.base, "--")
        if at_risk := (found.present | found.removed).intersection(uncommitted):
            raise WorkspaceError(
                f"The worktree's history was rewritten, so applying may take back your uncommitted work in "
                f"{_named(record, at_risk)}. {_KEPT} Read :worktree diff; if it is right, run "
                f"`git reset --soft {record.base[:12]}` in {record.tree} and apply again."
            )


def _add(plan: Plan, record: Record, difference: Difference, source: str, bases: Path, scratch: Path) -> None:
    """`source` is where the user has the old file now, which differs if they renamed it."""
    top, old, new = Path(record.top), difference.old, difference.new
    source = source or new
    target = source if new == old else new
    if old and new and source not in (old, target):
        raise Conflict(f"you renamed it to {record.shown(source)}, and the worktree gave it another name")
    if target in plan.writes:
        raise Conflict("you renamed another file to a name that the worktree uses")
    mine = look_for_file(top, source)
    plan.seen[source] = fingerprint(mine)
    base = look_for_file(bases, old) if old else None
    merged = merge(base, mine, look_for_file(record.tree, new) if new else None, scratch)
    if mine and (merged is None or target != source):
        plan.removals.add(source)
    if merged is None:
        return
    if target != source:
        there = look_for_file(top, target)
        plan.seen[target] = fingerprint(there)
        result = look(merged.source.parent, merged.source.name)
        if there and result and there.content != result.content:
            raise Conflict(f"the worktree renamed {record.shown(old)} to it, and you have a different one")
    plan.writes[target] = merged
