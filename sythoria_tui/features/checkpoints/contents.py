"""Reading a path into the store and writing it out again, with a stand-in where it holds a provider's key."""

import io
import os
import stat
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from sythoria_tui.domain.text import real_keys
from sythoria_tui.features.checkpoints.journal import Held, Why
from sythoria_tui.features.checkpoints.objects import CHUNK, Put, blob_name
from sythoria_tui.workspace.files.ignore import is_private_key
from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.files.whole import digest

# A file may have become a link or a pipe since it was listed.
_FLAGS = os.O_RDONLY | sum(getattr(os, name, 0) for name in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
_STAND_IN = b"[key removed: "
_KEY_HEADER = 1024


class NotCovered(Exception):
    def __init__(self, message: str, why: Why = "unread") -> None:
        super().__init__(message)  # why no snapshot holds the path
        self.why = why


class Contents:
    def __init__(self, spill: Path | None) -> None:
        self.keys: dict[bytes, bytes] = {}  # every one seen so far, the longest first, with its stand-in
        self._spill = spill  # where a large file waits while it is read

    def hide(self, secrets: Iterable[str]) -> None:
        new = (key.encode(errors="replace") for key in real_keys(secrets))
        keys = sorted({*self.keys, *new}, key=len, reverse=True)
        self.keys = {key: b"%b%b]" % (_STAND_IN, digest(key)[:12].encode()) for key in keys}

    def hold(self, path: str, mode: int, put: Put, known: Held | None = None, secrets: bool = True) -> Held:
        """Stores what is at the path, unless it is what is `known`. A failure to store it raises OSError."""
        if stat.S_ISDIR(mode):
            return Held(mode)
        if stat.S_ISLNK(mode) or stat.S_ISREG(mode):
            return self.of(_read(path, mode, secrets), mode, put, known)
        if stat.S_ISCHR(mode) and not os.lstat(path).st_rdev:  # an overlay's note that a file is deleted
            return self.of([], mode, put, known)
        raise NotCovered("it is not a regular file", "special")

    def of(self, pieces: Iterable[bytes], mode: int, put: Put, known: Held | None = None) -> Held:
        keys, masked, waiting = self.keys, False, b""
        overlap = max(map(len, keys), default=0)
        copy: IO[bytes] = io.BytesIO()
        try:
            for piece in pieces:
                if len(waiting) >= CHUNK:
                    if isinstance(copy, io.BytesIO):
                        copy = tempfile.TemporaryFile(dir=self._spill)  # noqa: SIM115 (closed below)
                    copy.write(waiting[: len(waiting) - overlap])
                    waiting = waiting[len(waiting) - overlap :]
                    current_stop().check()
                waiting += piece
                for key, stand_in in keys.items():
                    if key in waiting:
                        masked, waiting = True, waiting.replace(key, stand_in)
            copy.write(waiting)
            blob = blob_name(copy, size := copy.tell())
            if not known or known.blob != blob:
                put(blob, copy, size)
        finally:
            copy.close()
        return Held(mode, blob, masked)

    def unmasked(self, data: bytes) -> bytes:
        for key, stand_in in self.keys.items():
            data = data.replace(stand_in, key)
        if _STAND_IN in data:
            raise NotCovered("it held a provider's key, which is never stored; set that key again")
        return data


def _read(path: str, mode: int, secrets: bool) -> Iterator[bytes]:
    try:
        if stat.S_ISLNK(mode):
            yield os.fsencode(os.readlink(path))
            return
        handle = os.open(path, _FLAGS)
        try:
            piece = os.read(handle, 1 << 16)
            if not secrets and is_private_key(piece[:_KEY_HEADER].decode("latin-1")):
                raise NotCovered("it is a private key", "key")
            while piece:
                yield piece
                piece = os.read(handle, CHUNK if len(piece) >= 1 << 16 else 1 << 12)
        finally:
            os.close(handle)
    except OSError as error:
        raise NotCovered(str(error.strerror)) from error
