"""A goal's check in the store, so that it is still as it was after a restart."""

import json
from typing import TYPE_CHECKING, Any

import msgspec

from sythoria_tui.agent.agent import Agent

if TYPE_CHECKING:
    from sythoria_tui.features.goal.check import Check

_STATE, _COPIES, _ACTING = "check", "check copies {}", "check acting"


class _Stored(msgspec.Struct):
    command: str
    project: str
    state: Any  # a baseline's
    packs: int  # of copies; each holds those that were new when it was written


class KeptCheck:
    def __init__(self, chat: Agent) -> None:
        self._chat, self._store = chat, chat.services.store
        self._packs = 0
        self._packed: set[str] = set()

    async def load(self, check: "Check") -> bool:
        """From this conversation, or else from the one that it follows. Says whether the model was left acting."""
        from sythoria_tui.features.goal.baseline import Baseline, State

        record = self._chat.record
        for source in filter(None, (record.id, record.follows)):
            if (data := await self._store.get(source, _STATE)) is None:
                continue
            stored = _decoded(data) if data else None
            if not stored or (stored.command, stored.project) != (check.command, record.project):
                return False
            copies: dict[str, bytes] = {}
            for number in range(stored.packs):
                copies |= msgspec.msgpack.decode(await self._store.get(source, _COPIES.format(number)) or b"\x80")
            check.baseline = Baseline(msgspec.convert(stored.state, State), copies, self._chat.services.models.secrets)
            self._packs, self._packed = (stored.packs, set(copies)) if source == record.id else (0, set())
            check.is_unsaved = source != record.id
            return bool(await self._store.get(source, _ACTING))
        return False

    async def save(self, check: "Check") -> None:
        if not (check.is_unsaved and check.baseline and self._chat.transcript.stored):
            return
        chat, copies = self._chat, check.baseline.copies
        if new := {digest: copies[digest] for digest in copies.keys() - self._packed}:
            await self._store.put(chat.id, _COPIES.format(self._packs), msgspec.msgpack.encode(new))
            self._packs, self._packed = self._packs + 1, self._packed | new.keys()
        stored = _Stored(check.command, chat.record.project, check.baseline.state, self._packs)
        await self._store.put(chat.id, _STATE, _encoded(stored))
        check.is_unsaved = False

    async def note_acting(self, acting: bool) -> None:
        """Whether what changes now is the model's doing. After a crash, that decides whose the last changes were."""
        if self._chat.transcript.stored:
            await self._store.put(self._chat.id, _ACTING, b"1" * acting)

    async def forget(self) -> None:
        packs, self._packs, self._packed = self._packs, 0, set()
        for key in [_STATE, _ACTING, *map(_COPIES.format, range(packs))] * self._chat.transcript.stored:
            await self._store.put(self._chat.id, key, b"")


# A file's name may hold bytes that are no UTF-8. Python's own JSON carries those, and msgspec's does not.


def _encoded(stored: _Stored) -> bytes:
    return json.dumps(msgspec.to_builtins(stored)).encode()


def _decoded(data: bytes) -> _Stored:
    return msgspec.convert(json.loads(data), _Stored)
