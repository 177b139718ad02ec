"""The differences between two git trees, with diffs of a size that a screen can show."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Literal

from sythoria_tui.domain.records import PendingChange
from sythoria_tui.domain.text import encodable
from sythoria_tui.workspace.files.text import NotText, decode
from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.git.runner import Git

_LARGEST_DIFFED = "core.bigFileThreshold=8m"  # git calls a larger file binary
_MOST_PER_FILE = 256 << 10
_MOST_IN_ALL = 4 << 20
_CUT = "… The rest of this diff is too long to show.\n"


@dataclass(frozen=True)
class Difference:
    old: str  # empty for a new file
    new: str  # empty for a deleted one


def differences(git: Git, before: str, after: str) -> list[Difference]:
    fields = iter(_compare(git, before, after, "--name-status"))
    found = []
    for letter in fields:
        path = next(fields)
        new = next(fields) if letter[0] == "R" else path
        found.append(Difference("" if letter == "A" else path, "" if letter == "D" else new))
    return found


def line_counts(git: Git, before: str, after: str) -> Iterator[tuple[int, int]]:
    """The lines added to and removed from each file."""
    fields = iter(_compare(git, before, after, "--numstat"))
    for field in fields:
        added, removed, path = field.split("\t", 2)
        if not path:  # a rename's two names follow
            next(fields), next(fields)
        yield (0, 0) if added == "-" else (int(added), int(removed))


def changes(
    git: Git, before: str, after: str, patch: Path, legacy: str, shown: Callable[[str], str] = str
) -> list[PendingChange]:
    """`patch` is a scratch file, `legacy` the legacy_encoding, and `shown` gives a path as the user knows it."""
    _compare(git, before, after, "--patch", f"--output={patch}")
    with open(patch, "rb") as file:
        found = zip(differences(git, before, after), line_counts(git, before, after), _diffs(file, legacy), strict=True)
        return [
            PendingChange(
                path=encodable(shown(difference.new or difference.old)),
                status=(status := _status(difference)),
                diff=diff,
                old_path=encodable(shown(difference.old)) if status == "renamed" else "",
                added=added,
                removed=removed,
            )
            for difference, (added, removed), diff in found
        ]


def _compare(git: Git, before: str, after: str, *options: str) -> list[str]:
    """Every comparison goes through here, so that all of them list the same files in the same order."""
    options = ("--find-renames", "-l1000", "--ignore-submodules=all", *options)
    git = replace(git, settings=(*git.settings, _LARGEST_DIFFED))
    return git.fields("diff-tree", "-z", "-r", *options, before, after, "--")


def _status(difference: Difference) -> Literal["added", "modified", "deleted", "renamed"]:
    if difference.old and difference.new:
        return "modified" if difference.old == difference.new else "renamed"
    return "added" if difference.new else "deleted"


def _diffs(patch: BinaryIO, legacy: str) -> Iterator[str]:
    """One text for each file. A file that changed type has two sections, under the same header."""
    header, kept, is_cut, room = b"", bytearray(), False, _MOST_IN_ALL
    for line in patch:
        if line.startswith(b"diff --git ") and line != header:
            current_stop().check()
            if header:
                yield _text(kept, is_cut, legacy)
            header, kept, is_cut, room = line, bytearray(), False, room - len(kept)
        is_cut = is_cut or len(kept) + len(line) > min(room, _MOST_PER_FILE)
        if not is_cut:
            kept += line
    if header:
        yield _text(kept, is_cut, legacy)


def _text(diff: bytearray, is_cut: bool, legacy: str) -> str:
    try:
        return (decode(bytes(diff), legacy) if diff else "") + (_CUT if is_cut else "")
    except NotText:
        return "Binary files differ\n"
