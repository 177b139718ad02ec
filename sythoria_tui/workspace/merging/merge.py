"""The three-way merge of one file.

It works on files as they are on disk, not as git would store them, so that what a filter or a line-ending rule
hides from git is kept too.
"""

import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from sythoria_tui.workspace.editing import line_endings
from sythoria_tui.workspace.editing.diff import changes, lines_of
from sythoria_tui.workspace.git.runner import Git, GitFailed
from sythoria_tui.workspace.merging.versions import Version

_LARGEST_MERGED = 64 << 20
_UNMERGEABLE = "it is binary, a link or too large to merge"
_MOST_CONFLICTS = 127  # git merge-file exits with their number, up to this


class Conflict(Exception):
    def __init__(self, sides: str, since: str = "") -> None:
        super().__init__(sides)  # what the user and a worktree did
        self.since = since  # the same, where a change is being taken back


class Merged(Struct, frozen=True):
    source: Path  # a file or a link that has the content
    mode: int  # the permissions
    like: Version  # whose owner it gets

    def write(self, target: Path) -> None:
        if stat.S_ISCHR(mode := self.source.lstat().st_mode):  # an overlay's note that a file is deleted
            os.mknod(target, mode)
            return
        shutil.copyfile(self.source, target, follow_symlinks=False)
        if target.is_symlink():
            return
        with open(target, "rb+") as file:
            os.fsync(file.fileno())
        if sys.platform != "win32":
            owner = self.like.path.lstat()
            with suppress(OSError):  # only root may give a file away
                os.chown(target, owner.st_uid, owner.st_gid)
        target.chmod(self.mode)


def merge(base: Version | None, mine: Version | None, theirs: Version | None, scratch: Path) -> Merged | None:
    """What the path should hold, given the user's version and the one that is brought in. None is no file."""
    if theirs is None:
        if mine and not (base and _is_unchanged(base, mine)):
            raise Conflict("you changed it, and the worktree deleted it", "it would go, and you have changed it since")
        return None
    if mine is None:
        if base:
            raise Conflict("you deleted it, and the worktree changed it", "you have deleted it since")
        return Merged(theirs.path, stat.S_IMODE(theirs.mode), theirs)
    if base is None:
        if mine.content != theirs.content:
            raise Conflict("the worktree added it, and you have a different one", "you have made a new one since")
        return Merged(mine.path, _with_execute(mine, mine.is_executable or theirs.is_executable), mine)

    if theirs.content in (base.content, mine.content):
        source = mine.path
    elif mine.content == base.content or (not theirs.is_file and _is_unchanged(base, mine)):
        source = theirs.path
    else:
        source = _merge_lines(base, mine, theirs, scratch)
    return Merged(source, _merge_modes(base, mine, theirs), mine if mine.is_file else theirs)


def _merge_modes(base: Version, mine: Version, theirs: Version) -> int:
    if mine.mode == base.mode and theirs.is_file:
        return stat.S_IMODE(theirs.mode)
    is_executable = mine.is_executable if theirs.is_executable == base.is_executable else theirs.is_executable
    return _with_execute(mine if mine.is_file else theirs, is_executable)


def _with_execute(version: Version, is_executable: bool) -> int:
    mode = stat.S_IMODE(version.mode)
    if is_executable == version.is_executable:
        return mode
    return mode | (mode & 0o444) >> 2 if is_executable else mode & ~0o111


def _is_unchanged(base: Version, mine: Version) -> bool:
    if base.content == mine.content:
        return True
    old, new = _text(base), _text(mine)
    return old is not None and new is not None and _with_endings(old, b"\n") == _with_endings(new, b"\n")


def _merge_lines(base: Version, mine: Version, theirs: Version, scratch: Path) -> Path:
    old, my_text, their_text = _text(base), _text(mine), _text(theirs)
    if old is None or my_text is None or their_text is None:
        raise Conflict(f"both changed it, and {_UNMERGEABLE}", f"you have changed it since, and {_UNMERGEABLE}")
    # Git may have checked the file out with other line endings than the user's copy has.
    if _is_mixed(my_text) and not _is_mixed(old) and not _is_mixed(their_text) and _ending(old) == _ending(their_text):
        old = _ended_like(my_text, old)
        their_text = _ended_like(old, their_text)
    elif b"\n" in my_text and (ending := _ending(my_text)) != _ending(old):
        old, their_text = _with_endings(old, ending), _with_endings(their_text, ending)
    merged = scratch / os.urandom(8).hex()
    if my_text == old:
        merged.write_bytes(their_text)
        return merged
    for name, text in ((merged.name, my_text), ("old", old), ("theirs", their_text)):
        (scratch / name).write_bytes(text)
    try:
        Git(scratch).run("merge-file", "--quiet", merged.name, "old", "theirs")
    except GitFailed as failure:
        if 0 < failure.status <= _MOST_CONFLICTS:
            raise Conflict("both changed the same lines", "you have changed the same lines since") from failure
        raise
    return merged


def _text(version: Version) -> bytes | None:
    if not version.is_file or version.path.stat().st_size > _LARGEST_MERGED:
        return None
    data = version.path.read_bytes()
    return None if b"\0" in data else data


def _ending(text: bytes) -> bytes:
    return b"\r\n" if 2 * text.count(b"\r\n") > text.count(b"\n") else b"\n"


def _is_mixed(text: bytes) -> bool:
    return 0 < text.count(b"\r\n") < text.count(b"\n")


def _ended_like(model: bytes, text: bytes) -> bytes:
    """The text, with each line ended as it is in the model."""
    saved, old, new = (
        lines_of(each.decode("latin-1")) for each in (model, _with_endings(model, b"\n"), _with_endings(text, b"\n"))
    )
    return "".join(line_endings.merged(saved, new, changes(old, new), _ending(model).decode())).encode("latin-1")


def _with_endings(text: bytes, ending: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\n", ending)
