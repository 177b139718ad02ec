"""A conversation's store as the event loop uses it. Nothing is made on disk before the first change."""

import asyncio
import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.store import Store
from sythoria_tui.domain.tools import FileChange
from sythoria_tui.domain.waiting import stop, uninterrupted
from sythoria_tui.features.checkpoints import all_stores, folder_state
from sythoria_tui.features.checkpoints.contents import Contents
from sythoria_tui.features.checkpoints.folder_state import Draft
from sythoria_tui.features.checkpoints.journal import Began, Branched
from sythoria_tui.features.checkpoints.store import ShadowStore
from sythoria_tui.features.checkpoints.survey import holds_home
from sythoria_tui.workspace.files.threads import in_thread
from sythoria_tui.workspace.git.runner import has_git
from sythoria_tui.workspace.merging.jobs import attempt
from sythoria_tui.workspace.merging.scratch import delete
from sythoria_tui.workspace.scanner import Scanner

T = TypeVar("T")
_KEY = "snapshots"
_TIDY_SECONDS_AT_EXIT = 2


class Snapshots:
    """Where the database is not durable, they lie in a temporary folder while it is open, and else in the database."""

    def __init__(
        self, database: Store, owner: str, secrets: Callable[[], Iterable[str]], scanners: Callable[[str], Scanner]
    ) -> None:
        self.store: ShadowStore | None = None  # once it has been used
        self._database, self._owner, self._secrets = database, owner, secrets
        self._scanners = scanners
        temporary = Path(tempfile.gettempdir(), f"sythoria-{os.urandom(8).hex()}") if not database.durable else None
        self._home = all_stores.home_of(temporary or all_stores.place(), owner)
        self._contents = Contents(self._home)
        self._turn = asyncio.Lock()
        self._prepared: set[str] = set()
        self._tidying: asyncio.Task[None] | None = None
        self._draft: tuple[str, Draft, asyncio.Task[None]] | None = None

    async def exist(self) -> bool:
        return bool(self.store or os.path.lexists(self._home) or await self._put_away())  # noqa: ASYNC240 (one stat)

    async def use(self, purpose: str, work: Callable[[ShadowStore], T]) -> T:
        """`purpose` completes "Cannot …"."""
        async with self._turn:
            archive = None if self.store else await self._put_away()
            self._contents.hide(self._secrets())

            def opened() -> T:
                if not self.store:
                    for folder in (self._home.parent.parent, self._home.parent, self._home):
                        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                    if archive:
                        all_stores.unpack(archive, self._home)
                    self.store = ShadowStore(self._home, self._contents, self._scanners)
                return work(self.store)

            return await attempt(purpose, opened)

    async def prepare(self, folder: str) -> None:
        """Starts reading the folder for its first snapshot. Until that is taken, nothing is stored."""
        if folder in self._prepared or holds_home(Path(folder)):
            return
        await self._take_draft("")
        self._prepared.add(folder)
        draft, spill = Draft(), self._home.parent.parent
        scanner = self._scanners(folder)
        (contents := Contents(spill)).hide(self._secrets())

        def fill(_: object) -> None:
            try:
                if has_git() and not folder_state.bases_for(Path(folder), self._home.parent):
                    draft.fill(scanner, contents, spill)
            except (OSError, SythoriaError):  # the snapshot itself tells of it
                draft.close()

        self._draft = folder, draft, asyncio.create_task(in_thread(fill, finish=True))

    async def begin(self, wish: Began, paths: Iterable[str]) -> Began:
        draft = await self._take_draft(wish.folder) if wish.whole else None
        begun: list[Began] = []
        try:
            await self.use("store a snapshot", lambda store: begun.append(store.begin(wish, paths, draft)))
        except asyncio.CancelledError:
            if begun:  # left open, it would claim all that the user does from now on
                with suppress(SythoriaError):
                    await self.end(begun[0])
            raise
        finally:
            if draft:
                draft.close()
        return begun[0]

    async def end(self, began: Began, reported: FileChange | None = None) -> None:
        await uninterrupted(self.use("record what has changed", lambda store: store.end(began.name, reported)))

    def tidy_soon(self) -> None:
        """Packs this store when that is due, and the first time also prunes those of other conversations."""

        async def tidy(prune: bool) -> None:
            with suppress(SythoriaError):  # it only saves room
                await self.use("pack the snapshots", ShadowStore.tidy)
                if prune:
                    await attempt("prune the snapshots", lambda: all_stores.prune(self._home.parent))

        if self.store and (not self._tidying or (self._tidying.done() and self.store.is_untidy)):
            self._tidying = asyncio.create_task(tidy(prune=not self._tidying))

    async def copy_to(self, other: "Snapshots", seq: int) -> None:
        """For a copy of the conversation that ends at this entry."""
        if await self.exist():
            await self.use("copy the snapshots", lambda _: all_stores.copy(self._home, other._home))
            await other.use("copy the snapshots", lambda store: store.write(Branched(seq)))

    async def close(self) -> None:
        await self._take_draft("")
        if self._tidying:
            await asyncio.wait([self._tidying], timeout=_TIDY_SECONDS_AT_EXIT)
            await stop(self._tidying)
        if self.store and not self._database.durable:
            with suppress(SythoriaError):
                await self._database.put(self._owner, _KEY, await self.use("keep the snapshots", _archived))
        await self._let_go(remove=not self._database.durable)

    async def delete(self) -> None:
        await self._take_draft("")
        await stop(self._tidying)
        await self._let_go(remove=True)

    async def _let_go(self, remove: bool) -> None:
        async with self._turn:
            if self.store:
                self.store.close()
                self.store = None
            if remove and self._database.durable:
                await attempt("remove the snapshots", lambda: all_stores.remove(self._home))
            elif remove:
                await attempt("remove the snapshots", lambda: delete(self._home.parent))

    async def _put_away(self) -> bytes | None:
        return None if self._database.durable else await self._database.get(self._owner, _KEY)

    async def _take_draft(self, wanted: str) -> Draft | None:
        if not self._draft:
            return None
        (folder, draft, reading), self._draft = self._draft, None
        await stop(reading)
        if folder == wanted and draft.is_sound:
            return draft
        draft.close()
        return None


async def settle_restores() -> list[str]:
    """Takes back every undo that was killed half-way. Returns notices."""
    if not os.path.lexists(folder := all_stores.place()):  # noqa: ASYNC240 (one stat costs less than a thread)
        return []
    return await attempt("take back an undo that was cut short", lambda: all_stores.settle(folder))


def _archived(store: ShadowStore) -> bytes:
    store.forget(None)
    store.tidy()
    return all_stores.packed(store.home)
