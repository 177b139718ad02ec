"""Paths that the user gives."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.text import encodable, one_line


def typed_path(text: str, start: Path) -> Path:
    """With `~` and any quotes around it read as a shell would."""
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return start / os.path.expanduser(text[1:-1] if quoted else text)


def typed_paths(text: str, *roots: Path) -> list[str]:
    """Each from the first of these folders that holds it. Text that is one existing path needs no quotes."""
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", "" if os.name == "nt" else "\\"
    try:
        names = [text] if text and any(os.path.lexists(root / text) for root in roots) else list(words)
    except ValueError as error:
        raise UsageError(f"Cannot read those paths: {error}. Put a name with spaces between quotes.") from error
    return [_within(name, roots) for name in names]


def as_word(path: str) -> str:
    """As `typed_paths` reads it."""
    return shlex.quote(path) if re.search(r"""[\s"'\\]""", path) else path


def _within(name: str, roots: Sequence[Path]) -> str:
    for root in roots if name else ():
        if (path := Path(os.path.normpath(root / os.path.expanduser(name)))).is_relative_to(root):
            return path.relative_to(root).as_posix()
    raise UsageError(f"{one_line(name, 200)!r} is not in the project.")


def project_folder(path: str | os.PathLike[str]) -> Path:
    return _folder(path, "work in")


def readable_folder(text: str, project: Path) -> Path:
    return _folder(typed_path(text, project), "add")


def _folder(path: str | os.PathLike[str], verb: str) -> Path:
    try:
        folder = Path(os.path.expanduser(path)).resolve(strict=True)
        if not folder.is_dir():
            raise ValueError("It is not a folder")
        if encodable(str(folder)) != str(folder):
            raise ValueError("Its name is not valid UTF-8")
    except (OSError, RuntimeError, ValueError) as error:  # the second is a loop of links
        cause = error.strerror if isinstance(error, OSError) else error
        raise UsageError(f"Cannot {verb} {one_line(str(path), 300)}: {cause}. Give the path of a folder.") from error
    return folder
