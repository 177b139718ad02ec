"""What the user has typed: the history of the prompt in each project, and the draft."""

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
        self._draft = ("", ""), ""  # where it was last saved, and its text
        self._waiting: tuple[str, str] | None = None

    async def history(self, project: Path) -> list[str]:
        return [text for _, text in await self._lines(project)]

    async def remember(self, project: Path, conversation: str, text: str) -> None:
        if len(text) <= _LONGEST:
            lines = [line for line in await self._lines(project) if line[1] != text]
            await self._save(project, [*lines, (conversation, text)][-_REMEMBERED:])

    async def forget(self, project: Path, conversation: str) -> None:
        await self._save(project, [line for line in await self._lines(project) if line[0] != conversation])

    async def draft(self, chat: Transcript) -> str:
        """The conversation's own, else one that was typed before any conversation had begun."""
        self._draft = _draft_slot(chat), ""
        for slot in (_draft_slot(chat), _project_slot(chat)):
            if text := (await self._store.get(*slot) or b"").decode():
                self._draft = slot, text
                break
        return self._draft[1]

    async def save_draft(self, chat: Transcript, text: str) -> None:
        (old_slot, old_text), slot = self._draft, _draft_slot(chat)
        self._draft = slot, text
        if text and (slot, text) != (old_slot, old_text):
            await self._store.put(*slot, text.encode())
        if old_text and (not text or slot != old_slot):
            await self._store.put(*old_slot, b"")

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
