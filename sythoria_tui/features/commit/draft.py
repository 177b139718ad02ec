"""Working out what a commit holds, from the versions of each file that the conversation made."""

import os
import shutil
import stat
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from sythoria_tui.domain.text import one_line
from sythoria_tui.features.checkpoints.comparing import Content, Versions
from sythoria_tui.features.commit.replay import Entangled, Reached, Span, after_commit, after_state, replay
from sythoria_tui.features.commit.repository import SUBMODULE, Entry, Repository, enter, staged
from sythoria_tui.workspace.git.distrust import unsafe_filters
from sythoria_tui.workspace.git.runner import GitFailed
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from sythoria_tui.workspace.merging.versions import parents

Spans = Mapping[str, Sequence[Span]]


class Mark(Struct, frozen=True):
    """One of our commits. It is stored."""

    commit: str
    reached: dict[str, Reached]


@dataclass
class Draft:
    repository: Repository
    spans: Spans  # all of the conversation's, committed or not
    pending: Spans  # those since each file's last commit, and then one that is the file as it is now
    entries: dict[str, Entry | None]  # what differs from HEAD
    on_disk: Mapping[str, Entry]
    left_out: str  # in words

    @property
    def tree(self) -> str:
        return self.repository.tree_with(self.entries, self.repository.head_tree)

    def mark(self, commit: str) -> Mark:
        held = {path: spans for path, spans in self.spans.items() if path in self.entries}
        return Mark(commit, {path: Reached(len(spans) - 1, *spans[-1]) for path, spans in held.items()})


def draw_up(folder: Path, versions: Versions, marks: Sequence[Mark]) -> Draft:
    """Raises WorkspaceError where no commit can be made."""
    repository = Repository(folder)
    repository.refuse_unless_ready()
    spans, left_out = conversations_spans(repository, versions)
    standing = {path: far for mark in marks if repository.contains(mark.commit) for path, far in mark.reached.items()}
    latest = {path: far for mark in marks for path, far in mark.reached.items()}
    on_disk = repository.as_git_would_add({*spans, *standing}, repository.top)
    pending = {path: after_commit(each, standing[path]) if path in standing else each for path, each in spans.items()}
    for path in standing.keys() - spans.keys():  # changed back since that commit, which leaves no span
        if on_disk.get(path) == standing[path].start:
            pending[path] = [(standing[path].state, standing[path].start)]
            spans[path] = pending[path]
    entries, entangled, moved = {}, [], _moved(pending)
    pending = {path: [*each, (on_disk.get(path), on_disk.get(path))] for path, each in pending.items()}
    for path in pending:
        if on_disk.get(path) != (committed := repository.committed.get(path)):
            try:
                entry = _separated(repository, path, pending, moved.get(path), latest.get(path), on_disk.get(path))
            except Entangled:
                entangled.append(path)
                continue
            if entry != committed:
                entries[path] = entry
    if entangled:
        raise WorkspaceError(
            f"Nothing was committed: in {named(entangled)}, this conversation changed lines or a file that the user "
            "has not committed, so the two cannot be told apart. The user can commit them together with git."
        )
    if not entries:
        raise WorkspaceError(
            f"There is nothing to commit: this conversation has no uncommitted changes. {left_out}".strip()
        )
    return Draft(repository, spans, pending, entries, on_disk, left_out)


def conversations_spans(repository: Repository, versions: Versions) -> tuple[dict[str, Sequence[Span]], str]:
    """In git's terms, and with a sentence on the files that no commit can hold."""
    versions = {repository.prefix + path: pairs for path, pairs in versions.items()}
    large = [path for path, pairs in versions.items() if any(each and each.unread for pair in pairs for each in pair)]
    folders = {folder for path in versions for folder in parents(path)}
    inner = {folder for folder in folders if os.path.lexists(repository.top / folder / ".git")}
    inner |= {path for path, entry in repository.committed.items() if entry.mode == SUBMODULE}
    nested = [path for path in versions if inner.intersection([path, *parents(path)])]
    paths = versions.keys() - {*large, *nested}
    paths -= _ignored(repository, paths - repository.committed.keys())
    _refuse_planted_filters(repository, paths)
    entries = _stored(repository, {path: [each for pair in versions[path] for each in pair] for path in paths})
    spans: dict[str, Sequence[Span]] = {
        path: [(before and entries[path, before], after and entries[path, after]) for before, after in versions[path]]
        for path in sorted(paths)
    }
    reasons = ((large, "secret or too large"), (nested, "in another repository"))
    return spans, " ".join(f"Left out, as {why}: {named(names)}." for names, why in reasons if names)


def update_index(repository: Repository, pending: Spans, entries: Mapping[str, Entry | None]) -> None:
    """Gives the user's index the commit's changes too, so that what they had staged is still all that it adds."""
    repository.wait_for_the_index()
    index, empty, updated = staged(repository.git), repository.git.line("hash-object", "--stdin"), dict(entries)
    for path in entries:
        theirs = index.get(path)
        if theirs != repository.committed.get(path) and not (theirs and theirs.blob == empty):  # as by `add -N`
            del updated[path]
            with suppress(Entangled):
                updated[path] = replay(repository.git, pending.get(path, ()), theirs)
    enter(repository.git, updated)


def named(paths: Iterable[str]) -> str:
    first, more = (listed := sorted(paths))[:20], len(listed) - 20
    return one_line(", ".join(first), 1000) + f" and {more:,} more" * (more > 0)


def _separated(
    repository: Repository, path: str, pending: Spans, source: str | None, mark: Reached | None, on_disk: Entry | None
) -> Entry | None:
    git, spans, committed = repository.git, pending[path], repository.committed.get(path)
    if source and not committed:  # the user's uncommitted lines moved with the file
        return replay(git, [*pending[source][:-2], *spans[1:]], repository.committed.get(source))
    with suppress(Entangled):
        return replay(git, spans, committed)
    earlier = repository.earlier_versions(path)  # part of it may be in a commit that has been amended or added to
    spans = after_commit(spans, mark) if mark else spans
    spans = after_state(spans, {each for span in spans for each in span if each and each.blob in earlier})
    with suppress(Entangled):
        return replay(git, spans, committed)
    if len(spans) == 2 and (before := spans[0][0]) and before.blob in earlier and spans[0][1] == on_disk:
        return on_disk  # it is a committed version with our changes, and nothing else
    raise Entangled


def _moved(pending: Spans) -> dict[str, str]:
    """Each new file that began as what a deleted one last held, with the name of that one."""
    gone = {spans[-1][0]: path for path, spans in pending.items() if spans[-1][0] and not spans[-1][1]}
    return {path: gone[spans[0][1]] for path, spans in pending.items() if not spans[0][0] and spans[0][1] in gone}


def _ignored(repository: Repository, paths: set[str]) -> set[str]:
    try:
        found = repository.git.run("check-ignore", paths=(f"./{path}" for path in paths if _is_plain(repository, path)))
    except GitFailed as failure:
        if failure.status != 1:
            raise
        return set()
    return {path.removeprefix("./") for path in os.fsdecode(found).split("\0")}


def _is_plain(repository: Repository, path: str) -> bool:
    return not any((repository.top / folder).is_symlink() for folder in parents(path))


def _refuse_planted_filters(repository: Repository, paths: set[str]) -> None:
    """Our git runs no filter that a command could have changed. Without it, a file might be committed unencrypted."""
    keys = unsafe_filters(repository.settings(r"^filter\..*\.(clean|smudge|process)$"), repository.top)
    if drivers := {key.partition(".")[2].rpartition(".")[0] for key in keys}:
        fields = os.fsdecode(repository.git.run("check-attr", "filter", paths=paths)).split("\0")
        if filtered := [path for path, driver in zip(fields[::3], fields[2::3], strict=False) if driver in drivers]:
            raise WorkspaceError(
                f"Nothing was committed: the git filter of {named(filtered)} runs code that commands can change. "
                "The user can commit with git."
            )


def _stored(repository: Repository, states: Mapping[str, Sequence[Content | None]]) -> dict[tuple[str, Content], Entry]:
    """Git takes many files at once, but only one version of each, and only paths that can lie side by side."""
    rounds: defaultdict[tuple[int, int], dict[str, Content]] = defaultdict(dict)
    for path, contents in states.items():
        for place, content in enumerate(dict.fromkeys(contents)):
            if content:
                rounds[place, path.count("/")][path] = content
    entries: dict[tuple[str, Content], Entry] = {}
    for files in rounds.values():
        with TemporaryDirectory(prefix="sythoria-commit-") as name:
            _lay_out(files, repository.top, Path(name))
            entries |= {
                (path, files[path]): entry for path, entry in repository.as_git_would_add(files, Path(name)).items()
            }
    if missing := {
        path for files in rounds.values() for path, content in files.items() if (path, content) not in entries
    }:
        raise WorkspaceError(f"Nothing was committed: git does not take the name of {named(missing)}.")
    return entries


def _lay_out(files: Mapping[str, Content], top: Path, folder: Path) -> None:
    for above in {"", *(parent for path in files for parent in parents(path))}:
        (folder / above).mkdir(parents=True, exist_ok=True)
        rules = Path(above, ".gitattributes")
        if rules.as_posix() not in files and (top / rules).is_file() and not (top / rules).is_symlink():
            shutil.copyfile(top / rules, folder / rules)
    for path, content in files.items():
        if stat.S_ISLNK(content.mode):
            (folder / path).symlink_to(os.fsdecode(content.data))
        else:
            (folder / path).write_bytes(content.data)
            (folder / path).chmod(0o700 if content.mode & stat.S_IXUSR else 0o600)
