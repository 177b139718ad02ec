"""Paths that the user gives."""

import os
from pathlib import Path

from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.text import encodable, one_line


def typed_path(text: str, start: Path) -> Path:
    """With `~` and any quotes around it read as a shell would."""
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return start / os.path.expanduser(text[1:-1] if quoted else text)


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
