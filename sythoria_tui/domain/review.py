"""Changes to files, as the review screen shows them."""

from typing import Literal

from msgspec import Struct


class Subject(Struct, frozen=True, omit_defaults=True):
    """Whose changes are reviewed. Those of "last" are the worktree's, where the conversation works in one."""

    kind: Literal["last", "turn", "worktree", "item"] = "last"
    number: int = 0  # the last so many turns (0: all), or the `turn` of a Changed entry
    team: str = ""
    item: str = ""


class Hunk(Struct, frozen=True, omit_defaults=True):
    id: str  # of its path and changed lines, so it stays when other hunks come and go
    diff: str  # unified, from its @@ line on; empty for a change that has no lines, such as a binary file's
    seen: bool = False


class ChangedFile(Struct, frozen=True, omit_defaults=True):
    path: str
    status: Literal["added", "modified", "deleted", "renamed"]
    hunks: tuple[Hunk, ...]  # at least one
    old_path: str = ""
    added: int = 0
    removed: int = 0
    note: str = ""  # what the lines do not show: that it is binary or too large, or its mode
    is_check: bool = False  # it belongs to the tests or their settings


class Changes(Struct, frozen=True):
    """Against the files as they are now."""

    files: tuple[ChangedFile, ...]  # those of the check first
    in_worktree: bool = False  # they wait for :worktree apply
    stamp: str = ""  # it differs whenever the files or hunks do
