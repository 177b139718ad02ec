"""Folders of our own that do not last, and deleting them."""

import errno
import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PATIENCE = 5  # seconds


@contextmanager
def scratch(home: Path) -> Iterator[Path]:
    folder = home / f"scratch-{os.urandom(4).hex()}"
    folder.mkdir()
    try:
        yield folder
    finally:
        delete(folder)


def delete(path: Path) -> None:
    """Removes a path with all that it holds, read-only folders too. Links are not followed."""
    deadline = time.monotonic() + _PATIENCE
    while path.is_dir() and not path.is_symlink():
        try:
            _remove_folder(path)
        except OSError as error:
            # A git that outlived a kill, or a command's leftover process, may still be at work in it.
            if error.errno not in (errno.ENOTEMPTY, errno.ENOENT) or time.monotonic() > deadline:
                raise
    try:
        path.unlink(missing_ok=True)
    except PermissionError:  # Windows does not delete a read-only file, such as one of git's packs
        if path.is_symlink():
            raise
        path.chmod(stat.S_IRUSR | stat.S_IWUSR)
        path.unlink()


def _remove_folder(path: Path) -> None:
    try:
        shutil.rmtree(path)
    except PermissionError:
        for folder, folders, files in os.walk(path):
            for name in (".", *folders, *(files if os.name == "nt" else ())):
                if not os.path.islink(entry := os.path.join(folder, name)):
                    os.chmod(entry, stat.S_IRWXU)
        shutil.rmtree(path)
