"""What is written down about a conversation's changes. A field is never renamed or removed."""

import json  # unlike msgspec, it carries the lone surrogates that stand for a name's undecodable bytes
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from sythoria_tui.workspace.merging.jobs import WorkspaceError

PATHS_A_LINE = 1000  # a longer line would hold up the event loop's thread

Why = Literal["", "large", "secret", "key", "remade", "git", "unread", "special"]  # a path is left out of the snapshots
# What changed a file: a file tool, a command, or anyone at all after the turn while its command still ran.
Hand = Literal["edit", "command", "late"]


class Held(Struct, frozen=True, array_like=True, gc=False):
    """What a path held."""

    mode: int  # with the type's bits
    blob: str = ""  # empty for a folder, and for a file whose content is not known
    masked: bool = False  # the blob has a stand-in for a provider's key
    why: Why = ""
    looks: tuple[int, ...] = ()  # of what is left out: its size, inode and time

    @classmethod
    def by_its_looks(cls, why: Why, stamp: Sequence[int]) -> "Held":
        return cls(stamp[0], "", False, why or "secret", (0, stamp[2], 0) if stat.S_ISDIR(stamp[0]) else (*stamp[1:4],))

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


class Change(Struct, frozen=True, array_like=True, gc=False):
    path: str
    before: Held | None
    after: Held | None

    @property
    def sides(self) -> tuple[Held | None, Held | None]:
        return self.before, self.after


class _Record(Struct, frozen=True, omit_defaults=True, tag_field="record"):
    pass


class Began(_Record, frozen=True, tag="began"):
    """Something that may change files has started. With no Ended after it, the process was killed meanwhile."""

    name: str
    turn: int
    folder: str
    whole: bool  # it may change any file, and the folder's listing has them as they were
    before: dict[str, Held | None] = {}  # those that are followed one by one
    at: int = 0  # all times are in nanoseconds
    by: Hand = "command"
    aside: bool = False  # in a child's own worktree, which no undo reaches
    branch: str = ""
    may_move_in: bool = False  # its command line moves something from outside the project


class Made(_Record, frozen=True, tag="made"):
    turn: int
    folder: str
    changes: list[Change]
    lost: list[str] = []  # in older journals, what went that no snapshot holds
    name: str = ""
    since: int = 0  # it happened between these two times
    at: int = 0
    by: Hand = "edit"
    aside: bool = False
    branch: str = ""
    ignored: list[str] = []  # the paths that git ignores
    moved_in: list[str] = []  # files that are older than the turn, and came from where no snapshot holds them


class Disowned(_Record, frozen=True, tag="disowned"):
    """Another conversation made some of the changes of the Made record with this name."""

    name: str
    changes: list[Change]  # what is left of them
    deeds: list[str]  # the names of that conversation's records


class Ended(_Record, frozen=True, tag="ended"):
    name: str
    branch: str = ""


class Restored(_Record, frozen=True, tag="restored"):
    """An undo or a redo, with what it really did."""

    name: str
    folder: str
    undone: list[int] = []  # places among the turns; none for a redo
    changes: list[Change] = []
    redoes: str = ""  # the undo's name
    kept: list[str] = []  # paths that the undone turns still have
    taken: list[tuple[int, list[str]]] = []  # single paths, from turns that stand otherwise
    follows: str = ""  # the undo in another folder that it was one with
    amends: bool = False  # it took back a part of a file's changes
    is_echo: bool = False  # it only made a worktree agree with its project
    branch: str = ""
    at: int = 0


class Applying(_Record, frozen=True, tag="applying"):
    """With no Applied or Ended of its name after it, the process was killed meanwhile."""

    name: str
    worktree: str
    project: str
    before: dict[str, Held | None]  # the user's own versions
    is_partial: bool = False
    at: int = 0


class Applied(_Record, frozen=True, tag="applied"):
    """A worktree's changes are now the project's, or another worktree's."""

    worktree: str
    project: str
    changes: list[Change]  # those that stand in for the turns' own, as the user's files underwent them
    name: str = ""
    only: list[str] | None = None  # where the worktree goes on with the rest
    dropped: list[str] = []  # paths that the apply did not change
    done: list[Change] = []  # all that it did
    branch: str = ""
    at: int = 0


class Left(_Record, frozen=True, tag="left"):
    """The conversation no longer has this worktree."""

    worktree: str
    is_discarded: bool  # by the user; otherwise a copy of the conversation took it over


class Branched(_Record, frozen=True, tag="branched"):
    """The conversation is a copy that ends at this entry."""

    seq: int


class Pruned(_Record, frozen=True, tag="pruned"):
    turns: int  # how many of the oldest are forgotten


Record = Began | Made | Disowned | Ended | Restored | Applying | Applied | Left | Branched | Pruned


def append(path: Path, lines: Iterable[object]) -> None:
    """Each goes in whole or not at all."""
    with open(path, "ab", buffering=0) as file:
        for line in lines:
            start, rest = file.tell(), memoryview(json.dumps(msgspec.to_builtins(line)).encode() + b"\n")
            try:
                while rest:
                    rest = rest[file.write(rest) :]
            except OSError:
                file.truncate(start)
                raise


def read(path: Path, kind: Any, mend: bool = False) -> Iterator[Any]:
    """A last line that a kill cut short is passed over, and with `mend` removed."""
    if not path.exists():
        return
    with open(path, "rb+" if mend else "rb") as file:
        for line in file:
            if not line.endswith(b"\n"):
                if mend:
                    file.truncate(file.tell() - len(line))
                return
            try:
                yield msgspec.convert(json.loads(line), kind)
            except (ValueError, msgspec.ValidationError) as error:
                raise WorkspaceError(
                    f"The snapshots in {path.parent} are damaged, or are a newer Sythoria's ({error}). "
                    "Delete that folder to go on without them."
                ) from error
