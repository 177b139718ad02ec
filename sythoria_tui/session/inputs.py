"""What the user has typed: the history of the prompt in each project, and the draft."""

import asyncio
from pathlib import Path

import msgspec

from sythoria_tui.context.transcript import Transcript
from sythoria_tui.domain.store import Store

_REMEMBERED = 200
_LONGEST = 20_000  # characters; a longer message is in its conversation
_decode = msgspec.json.Decoder(list[tuple[str, str]]).decode  # a conversation's id, and the text


class Inputs:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: tuple[str, str] | None = None
        self._saving = asyncio.Lock()

    async def history(self, project: Path) -> list[str]:
        return [text for _, text in await self._lines(project)]

    async def remember(self, project: Path, conversation: str, text: str) -> None:
        if len(text) <= _LONGEST:
            await self._add(project, conversation, text)

    async def forget(self, project: Path, conversation: str) -> None:
        await self._save(project, [line for line in await self._lines(project) if line[0] != conversation])

    async def draft(self, chat: Transcript) -> str:
        """The conversation's own, else one that was typed before any conversation had begun."""
        return await self._text(_draft_slot(chat)) or await self._text(_project_slot(chat))

    async def save_draft(self, chat: Transcript, text: str, over: str) -> None:
        """Another app's draft stays until a newer one takes its place, and then goes to the history."""
        slot, before_any = _draft_slot(chat), _project_slot(chat)
        async with self._saving:
            stored = await self._text(slot)
            is_anothers = stored not in ("", over)
            if text != stored and not (is_anothers and text in ("", over)):
                if is_anothers:
                    await self._add(Path(chat.record.project), chat.record.id, stored)
                await self._store.put(*slot, text.encode())
            if over and slot != before_any and await self._text(before_any) == over:
                await self._store.put(*before_any, b"")

    async def save_waiting(self, chat: Transcript, texts: tuple[str, ...]) -> None:
        """Input that is queued, and so in no transcript yet."""
        old, self._waiting = self._waiting, _waiting_slot(chat) if texts else None
        if self._waiting:
            await self._store.put(*self._waiting, "\n".join(texts).encode())
        if old and old != self._waiting:
            await self._store.put(*old, b"")

    async def prepare_draft(self, chat: Transcript, text: str) -> None:
        """Before a conversation is opened. What was still queued when its last process ended goes back to the draft."""
        waiting = await self._store.get(*_waiting_slot(chat))
        if waiting or text:
            parts = waiting, text.encode() or await self._store.get(*_draft_slot(chat))
            await self._store.put(*_draft_slot(chat), b"\n".join(filter(None, parts)))
            await self._store.put(*_waiting_slot(chat), b"")

    async def _text(self, slot: tuple[str, str]) -> str:
        return (await self._store.get(*slot) or b"").decode()

    async def _add(self, project: Path, conversation: str, text: str) -> None:
        lines = [line for line in await self._lines(project) if line[1] != text]
        await self._save(project, [*lines, (conversation, text)][-_REMEMBERED:])

    async def _lines(self, project: Path) -> list[tuple[str, str]]:
        return _decode(await self._store.get("", f"history in {project}") or b"[]")

    async def _save(self, project: Path, lines: list[tuple[str, str]]) -> None:
        await self._store.put("", f"history in {project}", msgspec.json.encode(lines))


def _project_slot(chat: Transcript) -> tuple[str, str]:
    return "", f"draft in {chat.record.project}"


def _waiting_slot(chat: Transcript) -> tuple[str, str]:
    root, key = _draft_slot(chat)
    return root, f"queued {key}"


def _draft_slot(chat: Transcript) -> tuple[str, str]:
    return (chat.record.id, "draft") if chat.stored else _project_slot(chat)
