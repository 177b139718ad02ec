"""One conversation's append-only record. An entry is committed before anyone hears of it."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from sythoria_tui.context.image_store import copy_images, set_images_aside
from sythoria_tui.context.view import View
from sythoria_tui.domain.entries import AssistantMessage, Entry, InboxItem, NoteToModel, Sent, ToolResult, UserMessage
from sythoria_tui.domain.model import ToolCall
from sythoria_tui.domain.records import Conversation
from sythoria_tui.domain.store import Store
from sythoria_tui.domain.waiting import uninterrupted


class Transcript:
    """`clean` takes the secrets out of what a feature has for the model, whichever feature it is."""

    def __init__(
        self,
        store: Store,
        record: Conversation,
        committed: Callable[[Entry], None],
        stored: bool,
        clean: Callable[[str], str] = str,
    ) -> None:
        self.store, self.record, self.stored = store, record, stored
        self.entries: list[Entry] = []
        self.view = View()
        self.inbox: dict[int, InboxItem] = {}  # not delivered yet
        self.open_calls: list[ToolCall] = []
        self.last_sent: Sent | None = None
        self._committed, self._clean = committed, clean
        self._loaded = not stored
        self._writing = asyncio.Lock()

    async def load(self) -> None:
        """A stored transcript is read on first need."""
        if self._loaded:
            return
        async with self._writing:
            if not self._loaded:
                await uninterrupted(self._read())

    def update(self, **changes: Any) -> None:
        """Changes the record. The next append saves it."""
        self.record = replace(self.record, **changes)

    async def append(self, *entries: Entry) -> list[Entry]:
        """With no entries, it saves the record alone."""
        return await uninterrupted(self._commit(entries))

    def requests_of_turn(self, seq: int | None = None) -> list[Sent]:
        """Those of the turn with this request, else of the last turn."""
        chosen = self.entries[seq - 1] if seq else self.last_sent
        if not isinstance(chosen, Sent):
            return []
        return [entry for entry in self.entries[chosen.turn :] if isinstance(entry, Sent) and entry.turn == chosen.turn]

    async def adopt(self, entries: Sequence[Entry]) -> None:
        """Starts a new transcript with these entries. Nobody hears of them."""
        await self._save([replace(entry, seq=seq) for seq, entry in enumerate(entries, 1)])
        await copy_images(self.store, self.record.follows, self.record, entries)
        await self._read()

    async def _save(self, entries: Sequence[Entry]) -> list[Entry]:
        self.update(updated=time.time())
        if is_new_chat := not self.stored and not self.record.parent:
            await self.store.lock(self.record.id)  # before another process can find it
        try:
            saved = await set_images_aside(self.store, self.record, entries)
            await self.store.save(self.record, saved)
        except Exception:
            if is_new_chat:
                await self.store.unlock(self.record.id)
            raise
        self.stored = True
        return list(saved)

    async def _read(self) -> None:
        await asyncio.to_thread(self._take, await self.store.entries(self.record.id))
        self._loaded = True

    async def _commit(self, entries: Sequence[Entry]) -> list[Entry]:
        if entries:
            await self.load()
        async with self._writing:
            now, first = time.time(), len(self.entries) + 1
            placed = [
                replace(self._cleaned(entry), seq=seq, at=entry.at or now) for seq, entry in enumerate(entries, first)
            ]
            placed = await self._save(placed)
            for entry in placed:
                self._take([entry])
                self._committed(entry)
        return placed

    def _cleaned(self, entry: Entry) -> Entry:
        clean = self._clean
        match entry:
            case NoteToModel():
                return replace(entry, text=clean(entry.text))
            case InboxItem():
                return replace(entry, title=clean(entry.title), text=clean(entry.text), advice=clean(entry.advice))
            case UserMessage() if entry.attachments:
                files = tuple(replace(file, text=clean(file.text)) for file in entry.attachments)
                return replace(entry, attachments=files)
        return entry

    def _take(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self.entries.append(entry)
            self.view.apply(entry)
            if isinstance(entry, Sent):
                self.last_sent = entry
            elif isinstance(entry, AssistantMessage):
                self.open_calls = list(entry.calls)
            elif isinstance(entry, ToolResult):
                self.open_calls = self.open_calls[1:]  # results are appended in the order of their calls
                for seq in entry.delivers:
                    self.inbox.pop(seq, None)
            elif isinstance(entry, InboxItem):
                self.inbox[entry.seq] = entry
            elif isinstance(entry, NoteToModel):
                self.inbox.pop(entry.delivers, None)
