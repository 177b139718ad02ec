"""Reading and writing whole files safely."""

import errno
import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from sythoria_tui.domain.errors import ToolError
from sythoria_tui.workspace.files.text import NotText

LARGEST_FILE = 64 << 20
_IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".heic", ".avif", ".ico"}


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Turns a file's failure into a ToolError that names the action and the cause."""
    try:
        yield
    except (OSError, NotText) as error:
        raise ToolError(f"Cannot {action}: {getattr(error, 'strerror', None) or error}.") from error


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def is_image(path: Path) -> bool:
    return path.suffix.lower() in _IMAGE_SUFFIXES


def open_regular(path: Path | str) -> BinaryIO:
    """Opens a file to read. A pipe or a device, which could wait for ever, raises OSError."""
    mode = os.stat(path).st_mode
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "It is a folder" if stat.S_ISDIR(mode) else "It is not a regular file")
    return open(path, "rb")


def read_limited(path: Path | str, limit: int) -> bytes:
    """All of a regular file. One of more than `limit` bytes raises OSError, unread."""
    with open_regular(path) as file:
        if os.fstat(file.fileno()).st_size > limit:
            raise OSError(errno.EFBIG, f"It is over the limit of {size_text(limit)}")
        return file.read()


def size_text(size: int) -> str:
    return f"{size >> 20} MiB" if size >= 1 << 20 else f"{size >> 10} KiB"


def write_atomic(path: Path, data: bytes) -> None:
    """Replaces the file, or the file that it links to, whole or not at all. Missing folders are made."""
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    old = target.stat() if target.exists() else None
    temporary = target.with_name(f".sythoria-{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if old else 0o666)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if old:
            if hasattr(os, "chown"):
                with suppress(OSError):  # only root may give a file away
                    os.chown(temporary, old.st_uid, old.st_gid)
            shutil.copystat(target, temporary)  # with the mode come extended attributes, and so access lists
            os.utime(temporary)
            if target.suffix == ".py":
                _outdate_bytecode(temporary, old)
        os.replace(temporary, target)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise


def _outdate_bytecode(written: Path, old: os.stat_result) -> None:
    """Python trusts its cache while a source has the same size and whole second, and would test the old code."""
    new = written.stat()
    if new.st_size == old.st_size and int(new.st_mtime) <= int(old.st_mtime):
        os.utime(written, (new.st_atime, int(old.st_mtime) + 1))
