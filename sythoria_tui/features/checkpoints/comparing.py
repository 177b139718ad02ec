"""Two versions of a file, and the lines by which they differ."""

import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct

from sythoria_tui.features.checkpoints.contents import NotCovered
from sythoria_tui.features.checkpoints.history import Chains, changes_of
from sythoria_tui.features.checkpoints.journal import Change, Held
from sythoria_tui.features.checkpoints.store import ShadowStore
from sythoria_tui.workspace.editing import diff
from sythoria_tui.workspace.files.text import NotText, reading_of
from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.files.whole import LARGEST_FILE

LARGEST_COMPARED, MOST_COMPARED = 8 << 20, 128 << 20  # bytes of one file, and of all
_WIDE = {f"utf-{bits}-{order}" for bits in (16, 32) for order in ("le", "be")}
_MOST_TRIED = 2500  # pairs of a deleted and a new file that are tried for a rename


class Content(NamedTuple):
    data: bytes
    mode: int  # with the type's bits
    unread: str = ""  # where the data is left out for its size: what tells this version from others


Versions = dict[str, list[tuple[Content | None, Content | None]]]


class Pair(Struct, frozen=True):
    path: str
    before: Content | None
    after: Content | None
    old_path: str = ""
    note: str = ""  # for the user


class Lines(NamedTuple):
    old: list[str]
    new: list[str]
    changes: list[diff.Change]
    codec: str  # turns them into the file's exact bytes
    read_as: tuple[str, str]  # the encodings in which those are to be shown, before and after

    @property
    def counts(self) -> tuple[int, int]:
        """Added and removed."""
        return sum(len(each.new) for each in self.changes), sum(len(each.old) for each in self.changes)


def contents_of(
    store: ShadowStore, helds: Iterable[Held | None], largest: int = LARGEST_COMPARED, room: int = MOST_COMPARED
) -> dict[Held | None, Content | None]:
    """A folder has none."""
    wanted = dict.fromkeys(helds)
    found: dict[Held | None, Content | None] = dict.fromkeys(wanted)
    blobs = store.objects.read((held.blob for held in wanted if held and held.blob), largest, room)
    for held in wanted:
        if held and not held.is_folder and not stat.S_ISCHR(held.mode):
            found[held] = Content(b"", held.mode, held.blob or f"unknown {held.looks}")
            if (data := blobs.get(held.blob)) is not None:
                with suppress(NotCovered):
                    found[held] = Content(store.contents.unmasked(data) if held.masked else data, held.mode)
    return found


def versions(store: ShadowStore, folder: str) -> Versions:
    """Each file's changes, oldest first: at least one for each turn, and one for the hunks that a review took back."""
    store.catch_up()
    kept = (turn for turn in store.history.kept if turn.folder == folder and not turn.is_late)
    chains: Chains = {}
    for turn in sorted(kept, key=lambda turn: turn.number):
        for change in changes_of([turn]):
            if change.path not in turn.ignored:
                chains.setdefault(change.path, []).append(change)
    ends = {path: chain[-1].after for path, chain in chains.items()}
    now = ends | store.hold(folder, (path for path, held in ends.items() if not (held and held.why)), ends, False)
    hunks = {
        (each.path, each.before): each.after for undo in store.history.undos if undo.amends for each in undo.changes
    }
    helds = [held for chain in chains.values() for change in chain for held in change.sides]
    contents = contents_of(store, [*helds, *hunks.values()], LARGEST_FILE, 16 * LARGEST_FILE)
    found: Versions = {}
    for path, chain in chains.items():
        spans = []
        for change, following in zip(chain, [*(each.before for each in chain[1:]), now[path]], strict=True):
            spans.append((contents[change.before], left := contents[last := change.after]))
            while last != following and (path, last) in hunks:
                last = hunks.pop((path, last))
            spans.append((left, contents[last]))
        if spans := [(before, after) for before, after in spans if before != after]:
            found[path] = spans
    return found


def pairs_of(store: ShadowStore, changes: Sequence[Change]) -> list[Pair]:
    contents = contents_of(store, (held for change in changes for held in change.sides))
    pairs = (Pair(change.path, contents[change.before], contents[change.after]) for change in changes)
    return with_renames([pair for pair in pairs if pair.before != pair.after])


def with_renames(pairs: Sequence[Pair]) -> list[Pair]:
    """A deleted file and a new one become one pair where they share at least half of their lines."""
    gone = {pair.path: pair.before for pair in pairs if pair.before and not pair.after and any(pair.before[::2])}
    new = {pair.path: pair.after for pair in pairs if pair.after and not pair.before}
    by_content, sources = {content[::2]: path for path, content in gone.items()}, {}
    for path, content in new.items():
        if source := by_content.pop(content[::2], None):
            sources[path] = source
    spare = {path: content.data.splitlines() for path, content in gone.items() if content[::2] in by_content}
    if spare and 0 < len(spare) * (len(new) - len(sources)) <= _MOST_TRIED:
        from rapidfuzz.distance import Indel

        for path in current_stop().guard(sorted(new.keys() - sources.keys())):
            lines = new[path].data.splitlines()
            small = (each for each in spare if 0 < len(lines) * len(spare[each]) < 10**8)
            score, source = max(((Indel.normalized_similarity(spare[x], lines), x) for x in small), default=(0, ""))
            if score >= 0.5:
                sources[path] = source
                del spare[source]
    moved = set(sources.values())
    return [
        Pair(pair.path, gone[source], pair.after, source) if (source := sources.get(pair.path)) else pair
        for pair in pairs
        if pair.after or pair.path not in moved
    ]


def lines_of(pair: Pair, legacy: str) -> Lines | None:
    """None for what is binary or too large."""
    if any(content and content.unread for content in (pair.before, pair.after)):
        return None
    sides = [content.data if content else b"" for content in (pair.before, pair.after)]
    try:
        was, now = (reading_of(data, legacy).codec for data in sides)
        was, now = was if sides[0] else now, now if sides[1] else was
        if (wide := {was, now} & _WIDE) and was != now:
            return None
        codec = now if wide else "latin-1"  # in all others a line ends with the same byte
        old, new = (diff.lines_of(data.decode(codec)) for data in sides)
    except (NotText, UnicodeError):
        return None
    return Lines(old, new, diff.changes(old, new), codec, (was, now))
