"""Finding and reading the files that people keep for coding assistants, in a project and in the home folder."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.text import encodable
from sythoria_tui.workspace.files.ignore import is_private_key, names_in, protection, repository_root
from sythoria_tui.workspace.files.text import USUAL_LEGACY, decode, with_lf
from sythoria_tui.workspace.files.whole import read_limited
from sythoria_tui.workspace.setup.front_matter import Document, parse_document

_LARGEST = 1 << 20
_MOST_ENTRIES = 5000
_PROSE = (".md", ".mdc", ".markdown", ".txt")


class Place(NamedTuple):
    """A folder whose files may hold setup. Its readers raise SythoriaError with a cause that fits after a name."""

    folder: Path
    top: Path | None  # of the repository, which a project's files cannot lead out of; None for the user's own
    legacy_encoding: str = USUAL_LEGACY

    @property
    def claude(self) -> Path:
        return self.folder / ".claude" if self.top else claude_folder()

    def name(self, path: Path) -> str:
        top = self.top
        return encodable(path.relative_to(top).as_posix() if top and path.is_relative_to(top) else str(path))

    def admit(self, path: Path) -> Path:
        """With links followed. A cloned repository must not be able to send any file of the user's to the provider."""
        target = Path(os.path.realpath(path))
        if self.top and not target.is_relative_to(self.top):
            raise SythoriaError("it leads outside the repository; put a copy in its place")
        base = self.top or target.parent
        if ".git" in target.relative_to(base).parts or protection(base, target) or _holds_logins(target, self.top):
            raise SythoriaError("it is a protected file, which may hold secrets")
        return target

    def read(self, path: Path, limit: int = _LARGEST) -> str:
        if self.top and not _is_plainly_in(self.top, path):
            self.admit(path)
        try:
            text = with_lf(decode(read_limited(path, limit), self.legacy_encoding))
        except OSError as error:
            raise SythoriaError(f"it cannot be read ({error.strerror or error})") from error
        if is_private_key(text):
            raise SythoriaError("it holds a private key")
        return text

    def document(self, path: Path) -> Document:
        return _parsed(self.read(path))

    def markdown_files(self, folder: Path) -> Iterator[Path]:
        """Those in and below the folder. A link that leaves the repository is given too, so that reading names it."""
        if folder.suffix == ".md" and os.path.isfile(folder):  # a plugin may list single files
            yield folder
        pending, seen, entries = [folder], set[str](), 0
        while pending:
            at = pending.pop(0)
            if (real := os.path.realpath(at)) in seen or not os.path.isdir(real):
                continue
            seen.add(real)
            if self.top and not Path(real).is_relative_to(self.top):
                yield at
                continue
            for name in names_in(at):
                if (entries := entries + 1) > _MOST_ENTRIES:
                    raise SythoriaError(f"it has over {_MOST_ENTRIES:,} entries")
                if name.lower().endswith(".md") and not name.startswith("."):
                    yield at / name
                elif not name.startswith("."):
                    pending.append(at / name)


class Problems(list[str]):
    """What is broken in a setup, in words for the user."""

    def __init__(self) -> None:
        self.guards: list[str] = []  # no turn starts while there is one of these

    def skip(self, name: str, cause: object, *, is_guard: bool) -> None:
        if is_guard:
            self.guards.append(f"{name} cannot be used, and no turn starts without it: {str(cause).rstrip('.')}.")
        self.append(self.guards[-1] if is_guard else skipped(name, cause))


def home_folder() -> Path:
    return Path(os.path.realpath(os.path.expanduser("~")))


def claude_folder() -> Path:
    """Where the user keeps Claude Code's files for all projects."""
    chosen = os.environ.get("CLAUDE_CONFIG_DIR", "").strip()
    return Path(os.path.abspath(os.path.expanduser(chosen))) if chosen else home_folder() / ".claude"


def project_places(folder: Path, legacy_encoding: str) -> list[Place]:
    """From the working folder up to the top of its repository."""
    top = repository_root(folder)
    return [Place(each, top, legacy_encoding) for each in (folder, *folder.parents) if each.is_relative_to(top)]


def skipped(name: str, cause: object) -> str:
    return f"{name} is skipped: {str(cause).rstrip('.')}."


_parsed = lru_cache(maxsize=1024)(parse_document)  # the files are read again at each turn


def _is_plainly_in(top: Path, path: Path) -> bool:
    """With no link on the way. Resolving the whole path instead took a fifth of the time to find skills."""
    name, end = str(path), str(top)
    while len(name) > len(end) and not name.endswith("..") and not os.path.islink(name):
        name = os.path.dirname(name)
    return name == end


def _holds_logins(path: Path, top: Path | None) -> bool:
    """Programs keep their credentials in the hidden entries of the home folder, though not as prose."""
    home = home_folder()
    if not path.is_relative_to(home) or path == home or path.suffix.lower() in _PROSE:
        return False
    first = home / path.relative_to(home).parts[0]
    return first.name.startswith(".") and not (top and top.is_relative_to(first))
