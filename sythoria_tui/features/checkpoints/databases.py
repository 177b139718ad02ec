"""SQLite databases that a running program has open with a write-ahead log, as a development server does.

The latest rows are then in the log, and the program goes on with the files that it opened, whatever is renamed over
them. So the log is emptied into the database before that is stored or compared, and SQLite itself puts a version back.
"""

import errno
import os
import sqlite3
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

_MAGIC = b"SQLite format 3\0"
_COUNTERS = (24, 40, 92, 96)  # in the header: changes, the schema's version, and which SQLite wrote it and when
_IN_USE_BYTE = 128  # of the -shm file, which every connection keeps locked
_PATIENCE = 2.0


def is_database(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file() and not path.is_symlink():
            with open(path, "rb") as file:
                return file.read(len(_MAGIC)) == _MAGIC
    return False


def is_open(database: Path) -> bool:
    if sys.platform == "win32" or not is_database(database):  # Windows refuses to replace an open file
        return False
    import fcntl

    try:
        with open(os.open(f"{database}-shm", os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as index:
            try:
                fcntl.lockf(index, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _IN_USE_BYTE)
            except OSError as error:
                return error.errno in (errno.EAGAIN, errno.EACCES)
    except OSError:
        pass
    return False


def empty_log(database: Path, if_closed_too: bool = False) -> bool:
    """It changes no row, and SQLite does the same whenever it likes. Says whether there was anything to do.

    One that seems closed may be open in a virtual machine, whose locks do not reach us, and must then be left alone.
    """
    is_wanted = False
    with suppress(OSError, sqlite3.Error):  # the log is then stored as any file is
        if os.path.getsize(f"{database}-wal") and (is_database if if_closed_too else is_open)(database):
            is_wanted = True
            with closing(_connect(database, "mode=rw", timeout=0.25)) as connection:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return is_wanted


def refill(database: Path, source: Path) -> None:
    """In one transaction, which the program that has it open sees. Raises OSError."""
    deadline = time.monotonic() + _PATIENCE

    def give_up_in_time(status: int, *_: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED) and time.monotonic() > deadline:
            raise sqlite3.OperationalError("it is locked")

    try:
        with closing(_connect(source, "immutable=1")) as old, closing(_connect(database, "mode=rw")) as live:
            old.backup(live, progress=give_up_in_time, sleep=0.05)
    except sqlite3.Error as error:
        raise OSError(errno.EBUSY, f"another program has the database open, and {error}", str(database)) from error
    empty_log(database)


def are_alike(one: Path, other: Path) -> bool:
    """Whether these are one database but for the counters, which a refill must move on."""
    with open(one, "rb") as first, open(other, "rb") as second:
        headers = [bytearray(file.read(100)) for file in (first, second)]
        if not all(header.startswith(_MAGIC) and len(header) == 100 for header in headers):
            return False
        for header in headers:
            for start in _COUNTERS:
                header[start : start + 4] = bytes(4)
        while (piece := first.read(1 << 20)) == (its := second.read(1 << 20)) and piece:
            pass
        return headers[0] == headers[1] and piece == its


def _connect(database: Path, option: str, timeout: float = 0) -> sqlite3.Connection:
    return sqlite3.connect(f"{database.as_uri()}?{option}", timeout, uri=True)
