"""What is kept on disk about a worktree. Each owner has one folder, which holds the record and the worktree."""

import os
import re
from collections.abc import Collection
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from sythoria_tui.folders import data_folder
from sythoria_tui.workspace.files.whole import digest, write_atomic
from sythoria_tui.workspace.git.runner import Git
from sythoria_tui.workspace.merging.jobs import WorkspaceError, locked
from sythoria_tui.workspace.merging.transaction import Step, Transaction

_VERSION = 1
_Stamped = Literal["copies", "applied"]  # in the worktree as they came from the project, and the other way round
_Commit = Annotated[str, Meta(pattern="^[0-9a-f]{40,64}$")]


class Record(Struct, frozen=True, kw_only=True):
    version: int = _VERSION
    owner: str
    name: Annotated[str, Meta(pattern="^sythoria-[0-9a-f]+$")]  # of the branch and the folder
    phase: Literal["creating", "ready", "applying", "applied", "discarded"] = "creating"
    project: str
    top: str
    common_dir: str
    prefix: str
    head: _Commit  # the user's HEAD at the start
    base: _Commit  # that, with their uncommitted files
    settled: str = ""  # a tree: the base, with the files that the project has had from the worktree since
    submodules: tuple[str, ...] = ()
    tracked: tuple[str, ...] = ()  # ignored files that a file tool changed
    lacking: tuple[str, ...] = ()  # the project's ignored files and folders that it does not have
    steps: tuple[Step, ...] = ()  # of an apply under way

    @property
    def home(self) -> Path:
        return home_of(self.owner)

    @property
    def start(self) -> str:
        """What differs from this is pending."""
        return self.settled or self.base

    @property
    def settled_ref(self) -> str:
        """Keeps git from pruning that tree."""
        return f"refs/sythoria/{self.name}"

    @property
    def tree(self) -> Path:
        return self.home / self.name

    @property
    def git_dir(self) -> Path:
        return Path(self.common_dir, "worktrees", self.name)

    @property
    def base_index(self) -> Path:
        """Lists the start, whatever is staged or committed in the worktree."""
        return self.home / "base.index"

    @property
    def originals(self) -> Path:
        """The ignored files that count as changes, as they were at the start."""
        return self.home / "originals"

    @property
    def created(self) -> int:
        """By the clock that stamps files, and before any ignored one was copied."""
        return (self.tree / ".git").lstat().st_mtime_ns

    @property
    def git(self) -> Git:
        # The repository's own setting describes its disk. On another, it would hide the new name of a renamed file.
        folds_case = os.path.exists(self.home / "RECORD.JSON")
        return Git(self.tree, self.git_dir, settings=(f"core.ignoreCase={folds_case}",))

    @property
    def transaction(self) -> Transaction:
        def note(steps: tuple[Step, ...] | None) -> None:
            save(self, phase="ready" if steps is None else "applying", steps=steps or ())

        return Transaction(Path(self.top), self.name, note)

    def shown(self, path: str) -> str:
        """A path from the top of the repository, as seen from the project."""
        if not self.prefix:
            return path
        return Path(os.path.relpath(self.tree / path, self.tree / self.prefix)).as_posix() + "/" * path.endswith("/")


class _Versioned(Struct):
    version: int


def root() -> Path:
    return data_folder() / "worktrees"


def home_of(owner: str) -> Path:
    plain = re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", owner)
    return root() / (owner if plain else digest(ascii(owner).encode())[:16])


def save(record: Record, **changes: object) -> Record:
    import json  # unlike msgspec, it carries the lone surrogates that stand for a name's undecodable bytes

    record = msgspec.structs.replace(record, **changes)
    write_atomic(record.home / "record.json", json.dumps(msgspec.to_builtins(record)).encode())
    return record


def load(folder: Path) -> Record | None:
    import json

    try:
        fields = json.loads((folder / "record.json").read_bytes())
        if msgspec.convert(fields, _Versioned).version > _VERSION:
            raise WorkspaceError(f"The worktree in {folder} was made by a newer Sythoria. Upgrade to use it.")
        return msgspec.convert(fields, Record)
    except FileNotFoundError:
        return None
    except (ValueError, msgspec.ValidationError) as error:
        raise WorkspaceError(
            f"The worktree's record is damaged ({error}). Copy what you need from {folder}, then delete that folder."
        ) from error


def stamp(path: Path) -> list[int] | None:
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return [status.st_size, status.st_mtime_ns, status.st_mode]


def note_stamps(record: Record, kind: _Stamped, top: Path, paths: Collection[str]) -> None:
    """So that it shows later which of these ignored files have changed."""
    import json

    if paths:
        stamps = load_stamps(record, kind) | {path: stamp(top / path) for path in paths}
        write_atomic(record.home / f"{kind}.json", json.dumps(stamps).encode())


def load_stamps(record: Record, kind: _Stamped) -> dict[str, list[int] | None]:
    import json

    try:
        return dict(json.loads((record.home / f"{kind}.json").read_bytes()))
    except FileNotFoundError:
        return {}


def make_home(owner: str) -> None:
    for folder in (data_folder(), root(), home_of(owner)):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def exclusive() -> AbstractContextManager[None]:
    """Keeps other instances from registering, applying or removing a worktree meanwhile."""
    return locked(root())
