"""Taking away what a confined command made under a name that steers us or git.

Only a path that exists can be made read-only, and a placeholder would be a phantom file in the user's project.
"""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from sythoria_tui.domain.text import one_line
from sythoria_tui.folders import data_folder
from sythoria_tui.sandbox.survey import Steering, Survey

_ARCHIVE = re.compile(r"\.gitignore|transcripts(?:/[\w-]+\.md)?")


@dataclass(eq=False)
class Watch:
    """Over the folder of one running command."""

    owner: object
    root: Path
    survey: Survey
    known: dict[Steering, str]
    notes: list[str]
    alone: bool = True  # nobody else has had a turn to make such a file

    def check(self) -> None:
        now = self.survey.take().steering
        for entry, path in sorted(now.items(), key=lambda each: each[1]):
            if entry not in self.known and os.path.lexists(path) and not self._is_our_archive(Path(path)):
                name = one_line(os.path.relpath(path, self.root), 200)
                if self.alone:
                    self.notes.append(f"The sandbox allows no new {name}. {_set_aside(Path(path))}")
                else:
                    self.notes.append(f"{name} appeared while this ran. If the user did not make it, they should look.")
        for entry, path in self.known.items():  # a link cannot be made read-only either
            if self.alone and entry.link and entry not in now and _inode(os.path.dirname(path)) == entry.folder_inode:
                os.symlink(entry.link, path)
                self.notes.append(f"The sandbox put the link {one_line(os.path.relpath(path, self.root), 200)} back.")
        self.known = self.known if self.alone else now

    def _is_our_archive(self, path: Path) -> bool:
        """Another run may be compacted for the first time meanwhile."""
        if path != self.root / ".sythoria" or path.is_symlink() or not path.is_dir():
            return False
        names = [each.relative_to(path).as_posix() for each in path.rglob("*")]
        return "transcripts" in names and all(map(_ARCHIVE.fullmatch, names))


def _set_aside(path: Path) -> str:
    """It may be the user's after all, so nothing is deleted."""
    try:
        (store := data_folder() / "set-aside").mkdir(parents=True, exist_ok=True, mode=0o700)
        return f"It was moved to {shutil.move(path, Path(tempfile.mkdtemp(dir=store), path.name))}."
    except OSError:
        path.parent.chmod(path.parent.stat().st_mode | 0o700)
        return f"It was renamed to {path.rename(path.with_name(f'{path.name}.refused-{os.urandom(4).hex()}')).name}."


def _inode(path: str) -> int | None:
    return os.stat(path).st_ino if os.path.isdir(path) else None
