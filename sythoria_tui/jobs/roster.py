"""Which jobs there are. Each keeps a small file in the data folder, and holds a lock beside it as its proof of life."""

import asyncio
import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.records import Conversation
from sythoria_tui.domain.store import Store
from sythoria_tui.domain.text import age, one_line
from sythoria_tui.folders import data_folder
from sythoria_tui.protocol.jobs import JobRow, JobState
from sythoria_tui.protocol.wire import line

_MOST_ENDED = 100
_RECENT_SECONDS = 14 * 86_400
_ORDER = {"waiting": 0, "working": 1}


class Listing(msgspec.Struct, frozen=True, kw_only=True):
    """Other versions read it, so a field is never renamed or removed."""

    row: JobRow
    socket: str = ""
    key: str = ""  # a client must know it. The sandbox hides the data folder, and so the key
    version: str = ""
    revision: int = 0  # of the protocol
    unseen: tuple[int, float] | None = None  # with no app attached: how many entries the last one saw, and when


def jobs_folder() -> Path:
    return data_folder() / "jobs"


def made_folder() -> Path:
    data_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    jobs_folder().mkdir(mode=0o700, exist_ok=True)
    return jobs_folder()


class Claim:
    """A job's hold on a conversation. It dies with the process."""

    def __init__(self, name: str, lock: int) -> None:
        self.id, self._lock = name, lock
        self._published: Listing | None = None

    @classmethod
    def take(cls, name: str) -> "Claim | None":
        """None where another job has it."""
        if (lock := _locked(name)) is None:
            return None
        if stale := _stored(name):  # from now on it would pass for a live one's
            remove_socket(stale.socket)
            _write(replace(stale, row=_ended(stale.row), socket=""))
        return cls(name, lock)

    def publish(self, listing: Listing) -> None:
        self._published = listing
        _write(listing)

    def mend(self) -> None:
        """Brings back what was removed, or what a full disk refused. Without it, nobody could find or stop the job."""
        if not _is_in_place(self._lock, self.id):
            if (lock := _locked(self.id)) is None:
                return
            os.close(self._lock)
            self._lock = lock
        if self._published and _stored(self.id) != self._published:
            _write(self._published)

    def release(self) -> None:
        if (left := _stored(self.id)) and left.socket:  # its process goes on with another conversation
            with suppress(OSError):
                _write(replace(left, row=replace(left.row, pid=None, state="done", updated=0), socket="", key=""))
        with suppress(OSError):
            _file(self.id, "lock").unlink()
        os.close(self._lock)


def is_live(name: str) -> bool:
    if not name.isalnum():
        return False
    with suppress(OSError), open(_file(name, "lock"), "rb") as lock:
        import fcntl

        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def read(name: str) -> Listing | None:
    lived = is_live(name)  # first, as a job writes its last state before it lets go
    if (listing := _stored(name)) and not lived and not is_live(name):
        return replace(listing, row=_ended(listing.row), socket="")
    return listing


def listings() -> list[Listing]:
    found = filter(None, (read(path.stem) for path in jobs_folder().glob("*.json")))
    return list(found)


async def rows(store: Store) -> list[JobRow]:
    """Those that wait, then those that work, then those that ended lately. Where the store is newer, it counts."""
    found = [each.row for each in await asyncio.to_thread(listings) if each.row.title]
    records = {chat.id: chat for chat in await store.conversations()} if not all(row.pid for row in found) else {}
    current = [row if row.pid else as_stored(records[row.id], row) for row in found if row.pid or row.id in records]
    recent = [row for row in current if row.pid or time.time() - row.updated < _RECENT_SECONDS]
    return sorted(recent, key=lambda row: (_ORDER.get(row.state, 2), -(row.started if row.active else row.updated)))


def not_yet_stored(stored: list[Conversation]) -> list[Conversation]:
    """Those of jobs whose first message still waits, as for a model that loads."""
    known = {chat.id for chat in stored}
    found = (read(path.stem) for path in jobs_folder().glob("*.lock") if path.stem not in known)
    rows = (each.row for each in found if each and each.row.active)
    return [Conversation(id=row.id, root=row.id, project=row.project, side_of=row.parent) for row in rows]


def in_words(row: JobRow) -> str:
    when = f"pid {row.pid}" if row.pid else age(time.time() - row.updated)
    return f"{row.id}  {row.state:<11}  {when:<14}  {one_line(row.title, 60)}  ({one_line(row.project, 200)})"


def as_stored(record: Conversation, row: JobRow | None = None) -> JobRow:
    if row and row.updated >= record.updated:
        return row
    row = row or JobRow(id=record.id, started=record.created, totals=record.totals)
    return replace(row, title=record.title, project=record.project, state=ending(record), updated=record.updated)


def ending(record: Conversation) -> JobState:
    return "interrupted" if record.state == "running" or record.state == "queued" else record.state


def named(names: list[str], name: str) -> str:
    """The one id that starts so."""
    matches = {each for each in names if name.strip() and each.startswith(name.strip().lower())}
    if len(matches) != 1:
        problem = "More than one job starts with" if matches else "There is no job"
        raise UsageError(f"{problem} {one_line(name)!r}. sythoria jobs lists them.")
    return matches.pop()


def prune() -> None:
    """Forgets the oldest jobs, and what killed ones left behind."""
    ended = sorted((each.row for each in listings() if not each.row.pid), key=lambda row: -row.updated)
    kept = {row.id for row in ended[:_MOST_ENDED] if row.title}
    for name in {row.id for row in ended} | {path.stem for path in jobs_folder().glob("*.lock")}:
        is_left_over = name not in kept or _file(name, "lock").exists()
        if is_left_over and not is_live(name) and (claim := Claim.take(name)):
            if name not in kept:
                forget(name)
            claim.release()


def forget(name: str) -> None:
    """Its file holds the title and the goal."""
    with suppress(OSError):
        _file(name, "json").unlink()


def remove_socket(path: str) -> None:
    if not path.endswith(".sock"):
        return
    with suppress(OSError):
        os.unlink(path)
    if Path(path).parent.name.startswith("sythoria-"):
        with suppress(OSError):
            Path(path).parent.rmdir()


def _ended(row: JobRow) -> JobRow:
    return replace(row, pid=None, question="", state="interrupted" if row.active else row.state)


def _file(name: str, ending: str) -> Path:
    return jobs_folder() / f"{name}.{ending}"


def _locked(name: str) -> int | None:
    import fcntl

    made_folder()
    for _ in range(5):  # whoever looks whether it lives holds the lock for a moment
        lock = os.open(_file(name, "lock"), os.O_CREAT | os.O_RDWR, 0o600)
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if _is_in_place(lock, name):
                return lock
        os.close(lock)
        time.sleep(0.01)
    return None


def _is_in_place(lock: int, name: str) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(lock), os.stat(_file(name, "lock")))
    return False


def _stored(name: str) -> Listing | None:
    with suppress(OSError, ValueError):
        return msgspec.json.decode(_file(name, "json").read_bytes(), type=Listing)
    return None


def _write(listing: Listing) -> None:
    with open(
        os.open(fresh := _file(listing.row.id, "new"), os.O_CREAT | os.O_WRONLY | os.O_TRUNC, 0o600), "wb"
    ) as file:
        file.write(line(listing))
    fresh.replace(_file(listing.row.id, "json"))
