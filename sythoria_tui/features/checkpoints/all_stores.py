"""The folder that holds every conversation's store."""

import io
import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sythoria_tui.features.checkpoints import restoring
from sythoria_tui.folders import data_folder
from sythoria_tui.workspace.files.whole import digest
from sythoria_tui.workspace.merging.jobs import locked
from sythoria_tui.workspace.merging.scratch import delete

if TYPE_CHECKING:
    from filelock import BaseFileLock

KEPT_DAYS = 30
MOST_BYTES = 5 << 30


def place() -> Path:
    return data_folder() / "checkpoints"


def home_of(stores: Path, owner: str) -> Path:
    return stores / (owner if re.fullmatch(r"[a-z0-9]{1,64}", owner) else digest(ascii(owner).encode())[:16])


def claim(home: Path, seconds: float) -> "BaseFileLock":
    """Keeps the store from being pruned. Raises TimeoutError, an OSError, where another process has it."""
    from filelock import FileLock

    lock = FileLock(home / ".lock", mode=0o600, thread_local=False)
    lock.acquire(timeout=seconds)
    return lock


def settle(stores: Path) -> list[str]:
    """Deals with every restore that was killed, whichever conversation began it. Returns notices."""
    if not any(stores.glob(restoring.UNFINISHED)):
        return []
    with locked(stores):  # a living process has finished by now
        return list(filter(None, map(restoring.settle, list(stores.glob(restoring.UNFINISHED)))))


def remove(home: Path) -> None:
    """It is renamed first, so that a kill leaves no store that lacks some of its files."""
    if home.exists():
        delete(home.rename(home.with_name(f"{home.name}.{os.urandom(4).hex()}.removed")))


def copy(home: Path, target: Path) -> None:
    """Objects never change, so the copy shares them."""

    def share(source: str, place: str) -> None:
        if Path(source).is_relative_to(home / "objects"):
            with suppress(OSError):  # not every file system has hard links
                return os.link(source, place)
        shutil.copy2(source, place)

    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        shutil.copytree(home, target, copy_function=share, ignore=shutil.ignore_patterns(".lock", "scratch-*"))
    except BaseException:
        delete(target)
        raise


def packed(home: Path) -> bytes:
    import zipfile

    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        for path in (home / "journal", *home.glob("objects/*/*")):
            if path.exists():
                zipped.write(path, path.relative_to(home))
    return archive.getvalue()


def unpack(archive: bytes, home: Path) -> None:
    import zipfile

    with zipfile.ZipFile(io.BytesIO(archive)) as zipped:
        zipped.extractall(home)


def prune(stores: Path) -> None:
    """Removes the stores that have lain unused for long, and then the oldest while there are too many bytes."""
    used = {}
    for home in stores.glob("*/"):
        with suppress(OSError):
            used[home] = 0 if home.suffix else max(path.stat().st_mtime for path in (home, *home.glob("journal")))
    counted: set[int] = set()
    total = 0
    for home in sorted(used, key=used.__getitem__, reverse=True):
        with suppress(OSError):  # it is in use, or another process has just removed it
            for status in (path.stat() for path in home.glob("objects/*/*")):
                total += status.st_size * (status.st_ino not in counted)
                counted.add(status.st_ino)
            if total > MOST_BYTES or time.time() - used[home] > KEPT_DAYS * 86_400:
                claim(home, 0).release()
                remove(home)
