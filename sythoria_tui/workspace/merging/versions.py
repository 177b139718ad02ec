"""What one path holds in one folder tree. Links are never followed, at any depth."""

import hashlib
import os
import stat
from dataclasses import dataclass
from pathlib import Path

from sythoria_tui.workspace.files.whole import digest

FOLDER = "folder"


@dataclass(frozen=True)
class Version:
    path: Path
    mode: int  # with the type's bits
    content: str  # a digest of a file's bytes or a link's target

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_executable(self) -> bool:
        return self.is_file and bool(self.mode & stat.S_IXUSR)


def look(top: Path, path: str) -> Version | None:
    if "/" in path and not is_folder(top, path.rpartition("/")[0]):
        return None
    place = top / path
    try:
        mode = place.lstat().st_mode
    except FileNotFoundError:
        return None
    if stat.S_ISREG(mode):
        with open(place, "rb") as file:
            return Version(place, mode, hashlib.file_digest(file, "sha256").hexdigest())
    if stat.S_ISLNK(mode):
        return Version(place, mode, "link " + digest(os.fsencode(os.readlink(place))))
    return Version(place, mode, FOLDER if stat.S_ISDIR(mode) else "special")


def look_for_file(top: Path, path: str) -> Version | None:
    """As git sees it: a folder in a file's place means that the file is gone."""
    version = look(top, path)
    return None if version is None or version.content == FOLDER else version


def fingerprint(version: Version | None) -> str:
    """Equal for versions that git would call equal; empty for a missing one."""
    return "" if version is None else version.content + (" executable" if version.is_executable else "")


def is_folder(top: Path, path: str) -> bool:
    try:
        return all(stat.S_ISDIR(os.lstat(os.path.join(top, each)).st_mode) for each in (*parents(path), path))
    except FileNotFoundError:
        return False


def parents(path: str) -> list[str]:
    """The folders above a path, outermost first."""
    return [path[:at] for at, character in enumerate(path) if character == "/"]
