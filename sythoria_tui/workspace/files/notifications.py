"""Linux's word on which folders have changed, so that the others need not be read again."""

import os
import struct
import sys
from contextlib import suppress

_CONTENT = 0x2 | 0x4 | 0x8  # IN_MODIFY, IN_ATTRIB, IN_CLOSE_WRITE
_NAMES = 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800  # moves, IN_CREATE, IN_DELETE, and the folder's own removal
_ONLY_A_FOLDER = 0x1000000 | 0x2000000  # IN_ONLYDIR, IN_DONT_FOLLOW
_OVERFLOW, _WATCH_ENDED = 0x4000, 0x8000
_EVENT = struct.Struct("iIII")
_SHARE = 4  # the user's editor needs watches too, so we take this part of their allowance at most


class Notifications:
    """Unlike a library's watcher thread, it can be asked for all that has happened up to this moment."""

    def __init__(self) -> None:
        self._handle, self._room = -1, 0
        self._watches: dict[str, int] = {}
        self._names: dict[int, str] = {}
        if sys.platform == "linux":
            with suppress(OSError, ImportError, AttributeError), open("/proc/sys/fs/inotify/max_user_watches") as most:
                import ctypes

                self._libc, self._room = ctypes.CDLL(None), int(most.read()) // _SHARE
                self._handle = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def watch(self, name: str, path: str) -> None:
        if self._handle < 0 or (name not in self._watches and len(self._watches) >= self._room):
            return
        number = self._libc.inotify_add_watch(self._handle, os.fsencode(path), _CONTENT | _NAMES | _ONLY_A_FOLDER)
        if self._watches.get(name) != number:
            self.drop(name)
            if number >= 0:
                self._watches.pop(self._names.get(number, name), None)  # it was renamed
                self._watches[name], self._names[number] = number, name

    def drop(self, name: str) -> None:
        if (number := self._watches.pop(name, None)) is not None:
            del self._names[number]
            self._libc.inotify_rm_watch(self._handle, number)

    @property
    def watched(self) -> dict[str, int]:
        return self._watches

    def changed(self) -> set[str]:
        """The folders in which anything has happened since the last call."""
        found: set[str] = set()
        with suppress(BlockingIOError):
            while self._handle >= 0 and (events := os.read(self._handle, 1 << 16)):
                at = 0
                while at < len(events):
                    number, what, _, length = _EVENT.unpack_from(events, at)
                    at += _EVENT.size + length
                    if what & _OVERFLOW:
                        found.update(self._watches)
                    elif (name := self._names.get(number)) is not None:
                        found.add(name)
                        if what & _WATCH_ENDED:
                            self.drop(name)
        return found

    def close(self) -> None:
        if self._handle >= 0:
            os.close(self._handle)
        self._handle, self._watches, self._names = -1, {}, {}

    __del__ = close
