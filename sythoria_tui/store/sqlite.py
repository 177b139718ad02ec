"""The store, in one SQLite database that only its own thread touches."""

import asyncio
import os
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec

from sythoria_tui.domain.entries import Entry, MessageEntry, full_text
from sythoria_tui.domain.errors import SessionBusy, StoreError
from sythoria_tui.domain.records import Conversation
from sythoria_tui.folders import data_folder
from sythoria_tui.store.earlier import with_details
from sythoria_tui.store.schema import migrate

if TYPE_CHECKING:
    from filelock import BaseFileLock

T = TypeVar("T")
_BUSY_SECONDS = 10
_decode_entry = msgspec.json.Decoder(Entry).decode
_decode_conversation = msgspec.json.Decoder(Conversation).decode


def default_database() -> Path:
    return data_folder() / "sythoria.db"


class SqliteStore:
    """Kept in the file at `path`, or without one in memory."""

    def __init__(self, path: Path | str | None = None) -> None:
        self._path = Path(path) if path else None
        self.durable = self._path is not None
        self._thread = ThreadPoolExecutor(1, "store")
        self._database: sqlite3.Connection | None = None
        self._locks: dict[str, BaseFileLock | None] = {}

    async def save(self, conversation: Conversation, entries: Sequence[Entry] = ()) -> None:
        def write(database: sqlite3.Connection) -> None:
            database.execute(
                "INSERT INTO conversations VALUES (?, ?, ?, ?, ?)"
                " ON CONFLICT (id) DO UPDATE SET updated = excluded.updated, body = excluded.body",
                (
                    conversation.id,
                    conversation.root,
                    conversation.parent or None,
                    conversation.updated,
                    _json(conversation),
                ),
            )
            for entry in entries:
                row = database.execute(
                    "INSERT INTO entries VALUES (NULL, ?, ?, ?)", (conversation.id, entry.seq, _json(entry))
                )
                if isinstance(entry, MessageEntry):
                    database.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (row.lastrowid, full_text(entry)))

        await self._write(write)

    async def conversations(self, root: str = "") -> list[Conversation]:
        return await self._use(lambda database: _conversations(database, root))

    async def entries(self, conversation: str) -> list[Entry]:
        query = "SELECT body FROM entries WHERE conversation = ? ORDER BY seq"
        return await self._use(
            lambda db: [with_details(_decode_entry(body)) for (body,) in db.execute(query, (conversation,))]
        )

    async def search(self, conversation: str, words: Sequence[str], limit: int) -> list[int]:
        if not words:
            return []
        any_word = " OR ".join(map(_quoted, words))
        query = (
            "SELECT seq FROM words JOIN entries ON entries.id = words.rowid"
            " WHERE words MATCH ? AND conversation = ? ORDER BY rank LIMIT ?"
        )
        return await self._use(lambda db: [seq for (seq,) in db.execute(query, (any_word, conversation, limit))])

    async def find_chats(self, words: Sequence[str]) -> dict[str, str]:
        """The chats in which each of the words, or one that starts so, was said: their ids, with a passage."""
        first_of_each = (
            "SELECT conversation, min(entries.id) FROM words JOIN entries ON entries.id = words.rowid"
            " WHERE words MATCH ? GROUP BY conversation"
        )
        passage = "SELECT snippet(words, 0, '', '', '…', 14) FROM words WHERE words MATCH ? AND rowid = ?"
        starts = [_quoted(word) + "*" for word in sorted(words, key=len, reverse=True)]

        def find(database: sqlite3.Connection) -> dict[str, str]:
            longest, *others = (dict(database.execute(first_of_each, (start,))) for start in starts)
            chats = {chat for (chat,) in database.execute("SELECT id FROM conversations WHERE parent IS NULL")}
            found = chats.intersection(longest, *others)
            return {chat: database.execute(passage, (starts[0], longest[chat])).fetchone()[0] for chat in found}

        return await self._use(find) if words else {}

    async def put(self, root: str, key: str, value: bytes) -> None:
        def write(database: sqlite3.Connection) -> None:
            database.execute("DELETE FROM kept WHERE root IS ? AND key = ?", (root or None, key))
            database.execute("INSERT INTO kept VALUES (?, ?, ?)", (root or None, key, value))

        await self._write(write)

    async def get(self, root: str, key: str) -> bytes | None:
        query = "SELECT value FROM kept WHERE root IS ? AND key = ?"
        row = await self._use(lambda db: db.execute(query, (root or None, key)).fetchone())
        return row[0] if row else None

    async def delete(self, root: str) -> None:
        def write(database: sqlite3.Connection) -> None:
            database.execute("DELETE FROM conversations WHERE id = ?", (root,))
            database.execute("INSERT INTO words (words) VALUES ('optimize')")  # or the index keeps the words

        await self._write(write)
        await self._use(lambda db: db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall())

    async def lock(self, root: str) -> None:
        def claim(_: sqlite3.Connection) -> None:
            if root in self._locks:
                raise SessionBusy(root)
            self._locks[root] = _file_lock(self._path, root) if self._path else None

        await self._use(claim)

    async def unlock(self, root: str) -> None:
        await asyncio.wrap_future(self._thread.submit(self._release, root))

    async def close(self) -> None:
        def finish() -> None:
            for root in list(self._locks):
                self._release(root)
            if self._database:
                self._database.close()
                self._database = None

        await asyncio.wrap_future(self._thread.submit(finish))

    def _release(self, root: str) -> None:
        if lock := self._locks.pop(root, None):
            lock.release()

    async def _write(self, change: Callable[[sqlite3.Connection], None]) -> None:
        def commit(database: sqlite3.Connection) -> None:
            with database:
                database.execute("BEGIN IMMEDIATE")
                change(database)

        await self._use(commit)

    async def _use(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def attempt() -> T:
            try:
                self._database = self._database or _connect(self._path)
                return work(self._database)
            except (sqlite3.Error, OSError, msgspec.DecodeError) as error:
                raise StoreError(
                    f"The database {self._path or 'in memory'} failed: {error}. {_remedy(error)}"
                ) from error

        return await asyncio.wrap_future(self._thread.submit(attempt))


def _conversations(database: sqlite3.Connection, root: str = "") -> list[Conversation]:
    which = "root = :root ORDER BY rowid" if root else "parent IS NULL ORDER BY updated DESC"
    rows = database.execute(f"SELECT body FROM conversations WHERE {which}", {"root": root})
    return [_decode_conversation(body) for (body,) in rows]


def _quoted(word: str) -> str:
    return '"{}"'.format(word.replace('"', '""').replace("\0", " "))


def _json(record: Conversation | Entry) -> str:
    return msgspec.json.encode(record).decode()


def _connect(path: Path | None) -> sqlite3.Connection:
    if path is None:
        return _prepared(sqlite3.connect(":memory:", isolation_level=None), "memory")
    from filelock import FileLock

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(f"{path}.lock", mode=0o600):  # SQLite does not wait its turn to switch to WAL
        if not path.exists():
            os.close(os.open(path, os.O_CREAT, 0o600))  # its side files get the same mode
        return _prepared(sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None), str(path))


def _prepared(database: sqlite3.Connection, name: str) -> sqlite3.Connection:
    try:
        migrate(database, name)
        for pragma in ("journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON", "secure_delete = ON"):
            database.execute(f"PRAGMA {pragma}").fetchall()
    except BaseException:
        database.close()
        raise
    return database


def _file_lock(database: Path, root: str) -> "BaseFileLock":
    from filelock import FileLock, Timeout

    folder = database.with_name("locks")
    folder.mkdir(mode=0o700, exist_ok=True)
    lock = FileLock(folder / f"{root}.lock", mode=0o600, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise SessionBusy(root) from None
    return lock


def _remedy(error: Exception) -> str:
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or isinstance(error, msgspec.DecodeError):
        return "Restore it from a backup, or move it away to start afresh."
    if code.startswith("SQLITE_BUSY"):
        return "Another process is holding it; try again."
    return "Check that the disk has room and that the folder can be written, then try again."
