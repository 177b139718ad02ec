"""Completing a path after `@`."""

import asyncio
import re
import time
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, islice
from pathlib import Path
from typing import NamedTuple

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.workspace.attaching.mentions import as_mention
from sythoria_tui.workspace.files.text import folded
from sythoria_tui.workspace.files.threads import Stop, in_thread
from sythoria_tui.workspace.files.walk import walk

_MOST_FILES = 500_000
_LONGEST_FRAGMENT = 256
_FRESH_SECONDS = 2.0
_REFRESH_WAIT = 0.03
_FUZZY_STRIDE = 1 << 16


class PathCompleter:
    """Lists the project when first asked, and again in the background when it is asked and the list has grown old."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._index: _Index | None = None
        self._listing: asyncio.Task[None] | None = None
        self._fresh_until = 0.0

    async def complete(self, fragment: str, limit: int) -> list[str]:
        """The best matches first, each as the text to put after `@`. A folder ends in a slash."""
        if self._listing is None or (self._listing.done() and time.monotonic() > self._fresh_until):
            self._listing = asyncio.create_task(self._list())
            await asyncio.wait([self._listing], timeout=_REFRESH_WAIT)
        if self._index is None:
            await asyncio.shield(self._listing)
        wanted = folded(fragment.replace('"', "").replace("\\", "/").removeprefix("./"))
        if self._index is None or len(wanted) > _LONGEST_FRAGMENT or "\n" in wanted:
            return []
        return await in_thread(partial(self._index.best, wanted, limit))

    async def _list(self) -> None:
        started = time.monotonic()
        try:
            self._index = await in_thread(partial(_Index, self._root))
        except SythoriaError:  # an unreadable ignore file, which attaching and the tools report
            self._index = None
        now = time.monotonic()
        self._fresh_until = now + max(_FRESH_SECONDS, 20 * (now - started))


class _Spelt(NamedTuple):
    letters: str = ""
    lines: tuple[int, ...] = ()
    until: int = 0  # how far the text has been searched


class _Lines:
    """Many strings as one, which is searched at the speed of C and takes a third of a list's memory."""

    def __init__(self, lines: list[str]) -> None:
        self.text = "\n".join(["", *lines, ""])
        self._starts = array("L", accumulate((len(line) + 1 for line in lines), initial=0))
        self._spelt = _Spelt()

    def __getitem__(self, number: int) -> str:
        return self.text[self._starts[number] + 1 : self._starts[number + 1]]

    def holding(self, part: str) -> Iterator[int]:
        """The numbers of the lines that hold the part. A newline in front of it stands for a line's start."""
        at = 0
        while (at := self.text.find(part, at, len(self.text) - 1)) >= 0:
            yield (number := bisect_right(self._starts, at) - 1)
            at = self._starts[number + 1]

    def spelling(self, letters: str, stop: Stop) -> Iterator[int]:
        """The numbers of the lines that hold the letters in order.

        A line that lacks the letters typed so far lacks any more, so each key goes on from where the last stopped.
        """
        pattern = re.compile("\n" + "".join(f"[^\n{letter}]*+{letter}" for letter in map(re.escape, letters)))
        known = last if letters.startswith((last := self._spelt).letters) else _Spelt()
        found = [number for number in known.lines if pattern.match(self.text, self._starts[number])]
        at, given = known.until, 0
        while True:  # in strides, since a search holds up every other thread
            self._spelt = _Spelt(letters, tuple(found), at)
            yield from found[given:]
            if at >= len(self.text) - 1:
                return
            stop.check()
            given, end = len(found), self.text.find("\n", min(at + _FUZZY_STRIDE, len(self.text) - 1))
            found += (bisect_right(self._starts, each.start()) - 1 for each in pattern.finditer(self.text, at, end))
            at = end


class _Index:
    def __init__(self, root: Path, stop: Stop) -> None:
        levels: dict[int, list[str]] = {}
        folders = {""}
        for path in stop.guard(islice(walk(root), _MOST_FILES)):
            if path.isprintable() or as_mention(path):
                parent = path[: path.rfind("/") + 1]
                levels.setdefault(parent.count("/"), []).append(path)
                while parent not in folders:
                    folders.add(parent)
                    levels.setdefault(parent.count("/") - 1, []).append(parent)
                    parent = parent[: parent.rfind("/", 0, -1) + 1]
        paths = [path for depth in sorted(levels) for path in levels[depth]]
        self._paths = _Lines(paths)
        self._folded = _Lines([folded(path) for path in paths])
        self._names = _Lines([folded(path[path.rfind("/", 0, -1) + 1 :]) for path in paths])
        self._absent = "\n"  # the last fragment that was in no path

    def best(self, wanted: str, limit: int, stop: Stop) -> list[str]:
        found: dict[str, None] = {}
        for number in self._ranked(wanted, stop):
            if len(found) >= limit:
                break
            is_the_folder_typed = wanted.endswith("/") and self._folded[number] == wanted
            if not is_the_folder_typed and (text := as_mention(self._paths[number])):
                found[text] = None
        return list(found)

    def _ranked(self, wanted: str, stop: Stop) -> Iterator[int]:
        """What the fragment starts in its own folder, then names that it starts, then looser matches. Shallow first."""
        if self._absent in wanted or wanted not in self._folded.text:
            self._absent = self._absent if self._absent in wanted else wanted
            yield from self._folded.spelling(wanted, stop)
            return
        depth = wanted.count("/")
        for number in self._folded.holding(f"\n{wanted}"):
            if self._folded[number].count("/", 0, -1) > depth:
                break
            yield number
        if wanted:
            yield from self._names.holding(f"\n{wanted}")
            yield from self._names.holding(wanted)
            yield from self._folded.holding(wanted)
