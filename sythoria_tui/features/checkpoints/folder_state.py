"""One folder's files as the last snapshot found them. Each snapshot stores only what has changed since.

The first one has to store everything. So it starts from the base of another conversation in the same folder, whose
packs it shares by hard links, or else from a draft that was read while the model wrote its first answer.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from msgspec import Struct

from sythoria_tui.features.checkpoints import journal
from sythoria_tui.features.checkpoints.contents import Contents, NotCovered
from sythoria_tui.features.checkpoints.journal import Change
from sythoria_tui.features.checkpoints.objects import Objects, Pack, Put
from sythoria_tui.features.checkpoints.survey import Findings, Seen, Stamp, Survey, settled
from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.files.whole import digest
from sythoria_tui.workspace.git.runner import has_git
from sythoria_tui.workspace.merging.jobs import WorkspaceError

_FEWEST_PACKED = 100
_LARGEST_DRAFT = 256 << 20
_MOST_BASE_PACKS = 12


class _Line(Struct, frozen=True, omit_defaults=True):
    """Of a listing or a base."""

    paths: dict[str, Seen | None] = {}
    packs: list[str] = []


@dataclass
class Draft:
    """Files that are already read, and where their blobs are."""

    files: dict[str, Seen] = field(default_factory=dict)
    pack: Pack | None = None
    keys: frozenset[bytes] = frozenset()  # those that were kept out of it
    linked: list[str] = field(default_factory=list)

    def fill(self, root: Path, contents: Contents, spill: Path | None) -> None:
        """A cancel leaves it sound, with the files read so far."""
        self.keys, room = frozenset(contents.keys), _LARGEST_DRAFT
        found = Survey(root).look(may_uncover=True)
        self.pack = Pack(spill)
        for path, stamp in current_stop().guard(found.unread.items()):
            if (room := room - stamp[1]) < 0:
                return
            self.files[path] = _read(root, path, stamp, None, contents, self.pack.put)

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


class FolderState:
    def __init__(self, root: Path, home: Path, objects: Objects, contents: Contents) -> None:
        self._root, self._home, self._objects, self._contents = root, home, objects, contents
        self._file, self._base = home / f"listing-{key_of(root)}", home / f"base-{key_of(root)}"
        self._survey = Survey(root)
        paths, _, written = _load(self._file, mend=True)
        for path, seen in paths.items():
            self._survey.note(path, seen)
        if written > 2 * len(paths) + journal.PATHS_A_LINE:
            _write(self._file, _lines(paths.items()))

    def covers(self, path: str) -> bool:
        return bool((seen := self._survey.seen(path)) and seen.held)

    def update(self, record: Callable[[list[Change], list[str]], None] | None, draft: Draft | None = None) -> None:
        """Takes a snapshot, whole or not at all. Without `record`, what has changed was the user's own doing."""
        found = self._survey.look(may_uncover=record is None)
        is_first = not self._file.exists()
        if not draft or not is_first or draft.keys != self._contents.keys.keys():
            draft = self._borrowed(found) if is_first else Draft()
        try:
            news = self._store(found, draft, is_first)
        finally:
            draft.close()
        if record:
            record(*self._changes(news))
        journal.append(self._file, _lines(news.items()))
        for path, seen in news.items():
            self._survey.note(path, seen)
        if not record:
            self._survey.judged()

    def _store(self, found: Findings, draft: Draft, is_first: bool) -> dict[str, Seen | None]:
        survey = self._survey
        if not draft.pack and (is_first or len(found.unread) >= _FEWEST_PACKED) and has_git():
            draft.pack = Pack(self._home)
        put = draft.pack.put if draft.pack else self._objects.put
        news: dict[str, Seen | None] = dict.fromkeys(found.gone)
        news |= {path: Seen(stamp) for path, stamp in found.uncovered.items()}
        for path, stamp in current_stop().guard(found.unread.items()):
            ready = draft.files.get(path)
            if not (ready and ready.held and ready.stamp == stamp):
                ready = _read(self._root, path, stamp, survey.seen(path), self._contents, put)
            news[path] = ready
        for path, seen in list(news.items()):
            if not (seen and seen.held and seen.held.is_folder):
                news |= dict.fromkeys(survey.below(path))
        untidy, packs = self._objects.untidy, draft.linked
        if draft.pack and draft.pack.blobs:
            packs = [*packs, self._objects.add(draft.pack)]
        if is_first and packs:
            _write(self._base, [_Line(packs=packs), *_lines(news.items())])
            self._objects.untidy = untidy
        return news

    def _changes(self, news: dict[str, Seen | None]) -> tuple[list[Change], list[str]]:
        changes, lost = [], []
        for path, new in news.items():
            old = self._survey.seen(path)
            before, after = old.held if old else None, new.held if new else None
            if old and ((before and new and not after) or (not before and not new)):
                lost.append(path)
            elif before != after and (before or not old):
                changes.append(Change(path, before, after))
        return changes, lost

    def _borrowed(self, found: Findings) -> Draft:
        """The newest base of this folder, unless too little of it is still of use."""
        with suppress(OSError, WorkspaceError, ValueError):  # there is none, or its conversation has just been deleted
            base = max(bases_for(self._root, self._home.parent), key=os.path.getmtime)
            files, packs, _ = _load(base)
            stale = sum(
                seen.stamp[1] for path, seen in files.items() if seen.held and found.unread.get(path) != seen.stamp
            )
            if len(packs) < _MOST_BASE_PACKS and stale < found.size / 2 and has_git():
                for name in (f"{pack}.{suffix}" for pack in packs for suffix in ("pack", "idx")):
                    with suppress(FileExistsError):
                        os.link(base.parent / "objects" / "pack" / name, self._objects.packs / name)
                return Draft(files, linked=packs)
        return Draft()


def _read(root: Path, path: str, stamp: Stamp, old: Seen | None, contents: Contents, put: Put) -> Seen:
    listed = settled(stamp)
    try:
        return Seen(listed, contents.hold(f"{root}/{path}", stamp[0], put, old.held if old else None, secrets=False))
    except NotCovered:
        return Seen(stamp)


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
