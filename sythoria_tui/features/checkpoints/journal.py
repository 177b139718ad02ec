"""What is written down about a conversation's changes. A field is never renamed or removed."""

import json  # unlike msgspec, it carries the lone surrogates that stand for a name's undecodable bytes
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from sythoria_tui.workspace.merging.jobs import WorkspaceError

PATHS_A_LINE = 1000  # a longer line would hold up the event loop's thread


class Held(Struct, frozen=True, array_like=True, gc=False):
    """What a path held."""

    mode: int  # with the type's bits
    blob: str = ""  # empty for a folder, and for a file whose content is not known
    masked: bool = False  # the blob has a stand-in for a provider's key

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


class Change(Struct, frozen=True, array_like=True, gc=False):
    path: str
    before: Held | None
    after: Held | None


class _Record(Struct, frozen=True, omit_defaults=True, tag_field="record"):
    pass


class Began(_Record, frozen=True, tag="began"):
    """Something that may change files has started. With no Ended after it, the process was killed meanwhile."""

    name: str
    turn: int
    folder: str
    whole: bool  # it may change any file, and the folder's listing has them as they were
    before: dict[str, Held | None] = {}  # those that are followed one by one


class Made(_Record, frozen=True, tag="made"):
    turn: int
    folder: str
    changes: list[Change]
    lost: list[str] = []  # what went that no snapshot holds


class Ended(_Record, frozen=True, tag="ended"):
    name: str


class Restored(_Record, frozen=True, tag="restored"):
    """An undo or a redo, with what it really did."""

    name: str
    folder: str
    undone: list[int] = []  # places among the turns; none for a redo
    changes: list[Change] = []
    redoes: str = ""  # the undo's name


class Applied(_Record, frozen=True, tag="applied"):
    """A worktree's changes are now the project's."""

    worktree: str
    project: str
    changes: list[Change]  # as the user's own files underwent them


class Branched(_Record, frozen=True, tag="branched"):
    """The conversation is a copy that ends at this entry."""

    seq: int


class Pruned(_Record, frozen=True, tag="pruned"):
    turns: int  # how many of the oldest are forgotten


Record = Began | Made | Ended | Restored | Applied | Branched | Pruned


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
