"""One folder's files as the last snapshot found them. Each snapshot stores only what has changed since.

The first one has to store everything. So it starts from the base of another conversation in the same folder, whose
packs it shares by hard links, or else from a draft that was read while the model wrote its first answer.
"""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO

from msgspec import Struct

from sythoria_tui.features.checkpoints import coverage, journal
from sythoria_tui.features.checkpoints.contents import Contents, NotCovered
from sythoria_tui.features.checkpoints.databases import empty_log
from sythoria_tui.features.checkpoints.journal import Change
from sythoria_tui.features.checkpoints.objects import LARGEST_PACKED, Objects, Pack, Put, is_plain
from sythoria_tui.features.checkpoints.survey import Findings, Seen, Survey, settled
from sythoria_tui.workspace.files.layers import layers_of
from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.files.times import file_time
from sythoria_tui.workspace.files.whole import digest
from sythoria_tui.workspace.git.runner import has_git
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from sythoria_tui.workspace.scanner import Scanner, Stamp

_FEWEST_PACKED = 100
_LARGEST_DRAFT = 256 << 20
_MOST_BASE_PACKS = 12


class _Line(Struct, frozen=True, omit_defaults=True):
    """Of a listing or a base."""

    paths: dict[str, Seen | None] = {}
    packs: list[str] = []
    plain: list[str] = []  # the blobs of a base that are in none of its packs


@dataclass
class Draft:
    """Files that are already read, and where their blobs are."""

    files: dict[str, Seen] = field(default_factory=dict)
    pack: Pack | None = None
    keys: frozenset[bytes] = frozenset()  # those that were kept out of it
    linked: list[str] = field(default_factory=list)

    def fill(self, scanner: Scanner, contents: Contents, spill: Path | None) -> None:
        """A cancel leaves it sound, with the files read so far."""
        self.keys, room = frozenset(contents.keys), _LARGEST_DRAFT
        found = Survey().look(scanner, coverage.MOST_DATA)
        self.pack = pack = Pack(spill)

        def put(blob: str, source: IO[bytes], size: int) -> None:
            if is_plain(source, size):
                raise NotCovered("it is left for the snapshot itself")
            pack.put(blob, source, size)

        for path, stamp in current_stop().guard(found.unread.items()):
            if stamp[1] <= min(room, LARGEST_PACKED):
                room -= stamp[1]
                self.files[path] = _read(scanner.root, path, stamp, None, contents, put)

    @property
    def is_sound(self) -> bool:
        return bool(self.pack and not self.pack.file.closed)

    def close(self) -> None:
        if self.pack:
            with suppress(OSError):  # a full disk refuses what was left to write
                self.pack.file.close()


def key_of(root: Path) -> str:
    return digest(os.fsencode(root))[:16]


def bases_for(root: Path, stores: Path) -> list[Path]:
    return list(stores.glob(f"*/base-{key_of(root)}"))


def blobs_in(listing: Path) -> Iterator[tuple[str, str]]:
    return ((seen.held.blob, path) for path, seen in _load(listing)[0].items() if seen.held and seen.held.blob)


def packs_in(base: Path) -> list[str]:
    return next((line.packs for line in journal.read(base, _Line)), [])


class News(Struct, frozen=True):
    """What a snapshot found changed."""

    changes: list[Change]
    before: Mapping[str, Seen | None]
    after: Mapping[str, Seen | None]


class FolderState:
    def __init__(self, root: Path, home: Path, objects: Objects, contents: Contents) -> None:
        self.survey = Survey()
        self._emptied: set[str] = set()  # the logs of databases whose locks are known to reach us
        self.looked = 0  # when the last snapshot began
        self._root, self._home, self._objects, self._contents = root, home, objects, contents
        self._file, self._base = home / f"listing-{key_of(root)}", home / f"base-{key_of(root)}"
        paths, _, written = _load(self._file, mend=True)
        for path, seen in paths.items():
            self.survey.note(path, seen)
        if written > 2 * len(paths) + journal.PATHS_A_LINE:
            _write(self._file, _lines(paths.items()))

    def covers(self, path: str) -> bool:
        return bool((seen := self.survey.seen(path)) and seen.held)

    def update(
        self, scanner: Scanner, record: Callable[[News], None] | None, began: int = 0, draft: Draft | None = None
    ) -> None:
        """Takes a snapshot, whole or not at all. Without `record`, what has changed was the user's own doing."""
        now, room = file_time(), coverage.MOST_DATA
        if record:  # the command has run, so it is too late to refuse it, and its undo must still find room
            room = min(room, max(shutil.disk_usage(self._home).free // 2, 1 << 20))
        found = self.survey.look(scanner, room, began if record else None)
        if [path for path in found.unread if path.endswith("-wal") and self._empty_log(path, record is not None)]:
            found = self.survey.look(scanner, room, began if record else None)
        is_first = not self._file.exists()
        if not draft or not is_first or draft.keys != self._contents.keys.keys():
            draft = self._borrowed(found) if is_first else Draft()
        try:
            news = self._store(found, draft, is_first)
        finally:
            draft.close()
        if record and news:
            before = {path: self.survey.seen(path) for path in news}
            record(News(_changes(before, news), before, news))
        if news or is_first:
            journal.append(self._file, _lines(news.items()))
        for path, seen in news.items():
            self.survey.note(path, seen)
        self.looked = now
        if not record:
            self.survey.weighed()

    def _empty_log(self, log: str, after_command: bool) -> bool:
        """A killed program leaves its rows there, and the next to open the database would make them the user's."""
        is_new = after_command and sys.platform == "linux" and not self.survey.seen(log)
        if layers_of(self._root) or not empty_log(
            self._root / log.removesuffix("-wal"), is_new or log in self._emptied
        ):
            return False  # an overlay has locks of its own
        self._emptied.add(log)
        return True

    def _store(self, found: Findings, draft: Draft, is_first: bool) -> dict[str, Seen | None]:
        survey, objects = self.survey, self._objects
        if not draft.pack and (is_first or len(found.unread) >= _FEWEST_PACKED) and has_git():
            draft.pack = Pack(self._home)

        def put(blob: str, source: IO[bytes], size: int) -> None:
            (objects if not draft.pack or is_plain(source, size) else draft.pack).put(blob, source, size)

        untidy, packs = objects.untidy, draft.linked
        news: dict[str, Seen | None] = {**dict.fromkeys(found.gone), **found.uncovered}
        for path, stamp in current_stop().guard(found.unread.items()):
            ready = draft.files.get(path)
            if not (ready and ready.held and ready.stamp == stamp):
                ready = _read(self._root, path, stamp, survey.seen(path), self._contents, put)
            news[path] = ready
        for path, seen in list(news.items()):
            if not (seen and seen.held and seen.held.is_folder):
                news |= dict.fromkeys(survey.below(path))
        if draft.pack and draft.pack.blobs:
            packs = [*packs, objects.add(draft.pack)]
        if is_first and packs:
            _write(self._base, [_Line(packs=packs, plain=sorted(objects.plain_blobs())), *_lines(news.items())])
            objects.untidy = untidy
        return news

    def _borrowed(self, found: Findings) -> Draft:
        """The newest base of this folder, unless too little of it is still of use."""
        with suppress(OSError, WorkspaceError, ValueError):  # there is none, or its conversation has just been deleted
            base = max(bases_for(self._root, self._home.parent), key=os.path.getmtime)
            files, packs, _ = _load(base)
            plain = set(next(journal.read(base, _Line), _Line()).plain)
            stale = {path for path, seen in files.items() if found.unread.get(path) != seen.stamp}
            waste = sum(seen.stamp[1] for path in stale if (seen := files[path]).held and seen.held.blob not in plain)
            size = sum(stamp[1] for stamp in found.unread.values())
            if len(packs) < _MOST_BASE_PACKS and waste < size / 2 and has_git():
                for name in (f"{pack}.{suffix}" for pack in packs for suffix in ("pack", "idx")):
                    with suppress(FileExistsError):
                        os.link(base.parent / "objects" / "pack" / name, self._objects.packs / name)
                usable = {path: seen for path, seen in files.items() if path not in stale}
                return Draft(self._with_plain(usable, plain, base.parent), linked=packs)
        return Draft()

    def _with_plain(self, files: dict[str, Seen], plain: set[str], lender: Path) -> dict[str, Seen]:
        self._objects.plain.mkdir(exist_ok=True)
        for path, seen in list(files.items()):
            if seen.held and (blob := seen.held.blob) in plain:
                try:
                    os.link(lender / "objects" / "plain" / blob, self._objects.plain / blob)
                except FileExistsError:
                    pass
                except OSError:  # the lender no longer needed it
                    del files[path]
        return files


def _changes(before: Mapping[str, Seen | None], after: Mapping[str, Seen | None]) -> list[Change]:
    """Of what tools make again, and of repositories, only a move or a loss is worth a word."""
    went = {seen.version.looks for seen in before.values() if seen and not seen.held}
    changes = []
    for path, new in after.items():
        old, now = (seen.version if seen and seen.why != "special" else None for seen in (before[path], new))
        if now and now.why in ("remade", "git") and now.looks not in went:
            if not old or old.why:
                continue
            now = None
        if old != now:
            changes.append(Change(path, old, now))
    return changes


def _read(root: Path, path: str, stamp: Stamp, old: Seen | None, contents: Contents, put: Put) -> Seen:
    listed = settled(stamp)
    try:
        return Seen(listed, contents.hold(f"{root}/{path}", stamp[0], put, old.held if old else None, secrets=False))
    except NotCovered as refusal:
        return Seen(stamp, None, refusal.why)


def _lines(paths: Iterable[tuple[str, Seen | None]]) -> Iterator[_Line]:
    rest = iter(paths)
    while some := dict(islice(rest, journal.PATHS_A_LINE)):
        yield _Line(some)


def _write(file: Path, lines: Iterable[_Line]) -> None:
    partly = file.with_name("partly-written")
    partly.unlink(missing_ok=True)
    journal.append(partly, lines)
    partly.replace(file)


def _load(file: Path, mend: bool = False) -> tuple[dict[str, Seen], list[str], int]:
    """Its paths, its packs, and how many paths have been written to it."""
    paths: dict[str, Seen | None] = {}
    packs, written = [], 0
    for line in journal.read(file, _Line, mend):
        paths |= line.paths
        packs += line.packs
        written += len(line.paths)
    return {path: seen for path, seen in paths.items() if seen}, packs, written
