"""A review: the changed files of some turns or of a worktree, and what the user has seen of them."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.review import ChangedFile, Changes, Hunk, Subject
from sythoria_tui.domain.text import encodable
from sythoria_tui.features.checkpoints import comparing
from sythoria_tui.features.checkpoints.comparing import Pair
from sythoria_tui.features.checkpoints.history import Turn, chained
from sythoria_tui.features.checkpoints.plugin import Checkpoints
from sythoria_tui.features.checkpoints.timeline import Timeline
from sythoria_tui.features.goal.plugin import Goal
from sythoria_tui.features.review import standing
from sythoria_tui.features.review.hunks import Compared
from sythoria_tui.features.teams import board
from sythoria_tui.features.teams.teams import Teams
from sythoria_tui.features.worktrees import lifecycle
from sythoria_tui.features.worktrees.lifecycle import Worktree
from sythoria_tui.features.worktrees.plugin import Isolation
from sythoria_tui.workspace.files.threads import current_stop
from sythoria_tui.workspace.files.whole import digest
from sythoria_tui.workspace.merging.jobs import attempt
from sythoria_tui.workspace.scanner import stamp_of

_KEY = "seen-hunks"
_MOST_SEEN = 50_000
_MOST_SHOWN, _MOST_OF_A_FILE = 16 << 20, 2 << 20  # characters of diffs


@dataclass
class Place:
    """The part of a subject that lies in one folder."""

    folder: str
    turns: list[Turn] = field(default_factory=list)
    worktree: Worktree | None = None
    only: Collection[str] = ()  # the files that count, where not all do

    @property
    def paths(self) -> set[str]:
        """Those that its turns changed."""
        changed = {path for turn in self.turns for path in turn.standing if not turn.is_by_product(path)}
        return changed.intersection(self.only) if self.only else changed


class Reviewing(Plugin):
    def __init__(self, chat: Chat) -> None:
        self._chat, self._checkpoints = chat, chat.plugin(Checkpoints)
        self._seen: dict[str, None] | None = None

    async def places(self, subject: Subject) -> list[Place]:
        undoing, own = await self._checkpoints.undoing(), await self._chat.plugin(Isolation).current()
        if subject.kind == "item":
            item = board.find(self._chat.plugin(Teams).find(subject.team), subject.item)
            if worktree := item.build and await lifecycle.find(item.build.worktree):
                return [Place(str(worktree.folder), [], worktree)]
            if not (item.build and item.build.paths):
                raise UsageError(f"No work on item {item.id} waits, and none has landed.")
            folder, landed = self._chat.folder, await undoing.ask(Timeline.remaining)
            turns = [turn for turn in landed if turn.folder == folder]
            return [Place(folder, turns, only=item.build.paths)] if turns else []
        span = "last" if subject.kind == "worktree" else subject.kind
        turns = await undoing.ask(lambda timeline: timeline.spanned(span, subject.number))
        folders = dict.fromkeys(turn.folder for turn in turns)
        if is_worktree := subject.kind == "worktree" or (subject == Subject() and own is not None):
            folders = {str(own.folder): None} if own else {}
        return [
            Place(folder, [turn for turn in turns if turn.folder == folder], own if is_worktree else None)
            for folder in folders
        ]

    async def pairs(self, place: Place, only: str = "") -> list[Pair]:
        """With `only`, it may leave out what cannot be that file or its earlier name."""
        if place.worktree:
            return await place.worktree.pairs()
        paths = place.paths
        chains = [turn.chains[only] for turn in place.turns if only in turn.chains]
        if only in paths and all(change.before and change.after for chain in chains for change in chain):
            paths = {only}
        return await self._checkpoints.snapshots.use(
            "compare the snapshots", lambda store: standing.pairs(store, place.turns, paths)
        )

    async def changes(self, subject: Subject, unless: str = "") -> Changes | None:
        """None while that stamp holds."""
        places = await self.places(subject)
        paths = [await place.worktree.pending() if place.worktree else place.paths for place in places]
        if (stamp := await attempt("read the files", lambda: _stamp(places, paths))) == unless:
            return None
        pairs = [pair for place in places for pair in await self.pairs(place)]
        ignored = {path for place in places for turn in place.turns for path in turn.ignored}
        return Changes(await self._files(pairs, ignored), any(place.worktree for place in places), stamp)

    async def of_past_turn(self, back: int) -> Changes:
        """As the Nth last turn left the files, whatever has become of them."""
        turns = await (await self._checkpoints.undoing()).ask(lambda timeline: timeline.spanned("back", back))
        chains = (chain for turn in turns for path, chain in turn.chains.items() if not turn.is_by_product(path))
        if not (
            changes := [each for chain in chained(x for chain in chains for x in chain).values() for each in chain]
        ):
            return Changes(())
        snapshots = self._checkpoints.snapshots
        pairs = await snapshots.use("compare the snapshots", lambda store: comparing.pairs_of(store, changes))
        return Changes(await self._files(pairs, set()))

    async def mark_seen(self, hunks: Iterable[str]) -> None:
        seen = await self._seen_hunks()
        seen.update(dict.fromkeys(hunk for hunk in hunks if len(hunk) < 32 and hunk.isascii()))
        if self._chat.transcript.stored:
            await self._chat.services.store.put(self._chat.id, _KEY, " ".join(list(seen)[-_MOST_SEEN:]).encode())

    async def _seen_hunks(self) -> dict[str, None]:
        if self._seen is None:
            self._seen = dict.fromkeys(
                (await self._chat.services.store.get(self._chat.id, _KEY) or b"").decode().split()
            )
        return self._seen

    async def _files(self, pairs: list[Pair], ignored: set[str]) -> tuple[ChangedFile, ...]:
        seen, is_check = set(await self._seen_hunks()), self._chat.plugin(Goal).is_check
        legacy, clean = self._chat.services.settings.legacy_encoding, self._chat.agent.clean

        def compare() -> tuple[ChangedFile, ...]:
            checks = {pair.path for pair in pairs if is_check(pair.path) or (pair.old_path and is_check(pair.old_path))}
            files, room = [], _MOST_SHOWN
            for pair in sorted(pairs, key=lambda pair: (pair.path not in checks, pair.path in ignored, pair.path)):
                current_stop().check()
                files.append(file := _as_file(Compared(pair, legacy), seen, clean, room, pair.path in checks))
                room -= sum(len(hunk.diff) for hunk in file.hunks)
            return tuple(files)

        return await attempt("compare the files", compare)


def _as_file(compared: Compared, seen: set[str], clean: Callable[[str], str], room: int, is_check: bool) -> ChangedFile:
    pair, note, texts = compared.pair, compared.note, list(map(compared.text, compared.hunks))
    if sum(map(len, texts)) > min(room, _MOST_OF_A_FILE):
        texts, note = [""] * len(texts), f"Its diff is too long to show. {note}".strip()
    hunks = tuple(Hunk(name, clean(text), name in seen) for name, text in zip(compared.hunks, texts, strict=True))
    added, removed = compared.lines.counts if compared.lines else (0, 0)
    return ChangedFile(
        encodable(pair.path), compared.status, hunks, encodable(pair.old_path), added, removed, note, is_check
    )


def _stamp(places: Sequence[Place], paths: Sequence[Iterable[str]]) -> str:
    state: list[object] = []
    for place, some in zip(places, paths, strict=True):
        state.append((place.folder, [(turn.place, len(turn.gone)) for turn in place.turns]))
        for path in sorted(some):
            try:
                state.append((path, stamp_of(os.lstat(os.path.join(place.folder, path)))))
            except OSError:
                state.append(path)
    return digest(ascii(state).encode())[:16]


PLUGINS = (Reviewing,)
