"""A budget in the store, so that it outlasts a restart and binds conversations in several processes.

Each conversation writes only its own share, so no count is lost where two spend at once.
"""

import asyncio
from contextlib import suppress
from typing import TypeVar

import msgspec

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.call import Call
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.course import Course
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.agent.spending import Limits, Spent
from sythoria_tui.domain.errors import StoreError

T = TypeVar("T")


class Budget(Plugin):
    def __init__(self, chat: Chat) -> None:
        self._chat, self._spending, self._store = chat, chat.services.spending, chat.services.store
        self._saved = Spent()  # of this conversation's share
        self._limits_are_saved = self._is_open = False
        self._syncing = asyncio.Lock()

    async def limit(self, cost: float | None, tokens: int | None, *kinds: str) -> None:
        """Sets the named kinds anew, from now on."""
        await self.sync()
        async with self._syncing:
            self._spending.limit(cost, tokens, *kinds)
            await self._put("limits", self._spending.limits)
            self._limits_are_saved = True

    async def renew(self) -> None:
        """For a conversation that is resumed with a limit among the settings. The same one goes on while it lasts."""
        settings, spending = self._chat.services.settings, self._spending
        wanted = (
            ("cost", settings.max_cost, spending.max_cost, spending.cost_left),
            ("tokens", settings.token_budget, spending.max_tokens, spending.tokens_left),
        )
        if kinds := [kind for kind, new, old, left in wanted if new is not None and (new != old or not left)]:
            await self.limit(settings.max_cost, settings.token_budget, *kinds)

    async def opened(self) -> None:
        settings, spending = self._chat.services.settings, self._spending
        spending.own = self._saved = await self._get(self._chat.id, Spent) or Spent()
        spending.others = Spent()
        spending.limits = Limits.of(settings.max_cost, settings.token_budget)
        self._is_open = True
        await self.sync(saving=False)

    async def stepping(self, course: Course) -> None:
        await self.sync()

    async def before(self, call: Call) -> None:
        if self._spending.is_limited and self._spending.own != self._saved:  # the call may take long
            await self.sync()

    async def agent_ended(self, agent: Agent, report: str) -> None:
        with suppress(StoreError):  # the turn has reported it
            await self.sync()

    async def closed(self) -> None:
        if self._is_open and self._spending.own != self._saved:
            await self.agent_ended(self._chat.agent, "")

    async def sync(self, saving: bool = True) -> None:
        """Saves this conversation's share, and reads the limits and the others' shares."""
        spending, own_name = self._spending, self._chat.id
        async with self._syncing:
            if limits := await self._get("limits", Limits):
                spending.limits, self._limits_are_saved = limits, True
            if not spending.is_limited:
                spending.own = self._saved  # what is spent before a limit is set does not count
                if not limits:
                    return
            if saving and not self._limits_are_saved:
                await self._put("limits", spending.limits)
                self._limits_are_saved = True
            members = await self._get("members", list[str]) or []
            if saving and (own := spending.own) != self._saved:
                await self._put(own_name, own)
                self._saved = own
            if saving and self._saved != Spent() and own_name not in members:  # again, if another wrote over it
                await self._put("members", [*members, own_name])
            shares = [await self._get(name, Spent) for name in members if name != own_name]
            spending.others = sum(filter(None, shares), Spent())

    def _key(self, part: str) -> str:
        return f"budget {self._chat.record.budget or self._chat.id} {part}"

    async def _get(self, part: str, kind: type[T]) -> T | None:
        data = await self._store.get("", self._key(part))
        return msgspec.json.decode(data, type=kind) if data else None

    async def _put(self, part: str, value: object) -> None:
        await self._store.put("", self._key(part), msgspec.json.encode(value))


PLUGINS = (Budget,)
