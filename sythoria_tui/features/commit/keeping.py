"""Putting an applied worktree's commits on the user's branch, without their uncommitted work that it started from."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sythoria_tui.features.checkpoints.comparing import Versions
from sythoria_tui.features.commit.draft import Mark, Spans, conversations_spans, named
from sythoria_tui.features.commit.replay import Entangled, Reached, Span, replay
from sythoria_tui.features.commit.repository import Entries, Entry, Repository
from sythoria_tui.workspace.merging.jobs import WorkspaceError


class Kept(NamedTuple):
    repository: Repository
    tip: str
    spans: Spans
    entries: Entries
    mark: Mark


def remake(project: Path, commits: Sequence[str], versions: Versions) -> Kept:
    """Each with its message and author, as a cherry-pick would. One that already follows HEAD stays. Blocks."""
    repository = Repository(project)
    repository.refuse_unless_ready()
    git, tip, tree = repository.git, repository.head, repository.head_tree
    entries: dict[str, Entry | None] = {}
    spans: defaultdict[str, list[Span]] = defaultdict(list)
    for commit in commits:
        if not (parent := git.commit(f"{commit}^")):
            raise WorkspaceError("Git has tidied the worktree's commits away. :commit makes a new one.")
        entangled = []
        for path, span in repository.differences(parent, commit).items():
            spans[path].append(span)
            try:
                entries[path] = replay(git, [span], entries.get(path, repository.committed.get(path)))
            except Entangled:
                entangled.append(path)
        if entangled:
            raise WorkspaceError(
                f"No commit was kept: in {named(entangled)}, they change lines that your branch does not have. "
                "The changes are in your files, so you can commit them together with yours."
            )
        if tree != (tree := repository.tree_with(entries, tree)):
            message = git.run(
                "log", "-1", "--no-show-signature", "--encoding=UTF-8", "--pretty=format:%B", commit, "--"
            )
            tip = commit if parent == tip else repository.make_commit(tree, tip, message, like=commit)
    if not tip or tip == repository.head:
        raise WorkspaceError("Your branch already has all that the worktree's commits changed.")
    entries = {path: entry for path, entry in entries.items() if entry != repository.committed.get(path)}
    applied = conversations_spans(repository, versions)[0]
    reached = {path: part for path in entries if (part := _reached(repository, applied.get(path, ()), spans[path]))}
    return Kept(repository, tip, spans, entries, Mark(tip, reached))


def _reached(repository: Repository, applied: Sequence[Span], committed: Sequence[Span]) -> Reached | None:
    """The part of the apply's change to a file that the commits hold."""
    for place, (before, _) in reversed(list(enumerate(applied))):
        with suppress(Entangled):
            if (after := replay(repository.git, committed, before)) != before:
                return Reached(place, before, after)
    return None
