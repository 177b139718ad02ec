"""One turn of the chat: all the work on a message, and the truth about how it ended."""

import asyncio
import logging
import time
from contextlib import suppress

from msgspec import UNSET
from msgspec.structs import asdict, replace

from sythoria_tui.agent.answer import final_answer
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.course import Course
from sythoria_tui.agent.repeats import Repeats
from sythoria_tui.domain.card import Card
from sythoria_tui.domain.entries import Changed, Clip, Closed, Cut, Entry, NoteToModel, Sent, ToolResult
from sythoria_tui.domain.errors import StoreError, SythoriaError
from sythoria_tui.domain.events import Result
from sythoria_tui.domain.records import AgentState, Outcome, Totals
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.session.work import WorkQueue

_STOPPED = "[The user stopped this turn before it was finished. Do not take that request up again unless asked.]"
_log = logging.getLogger(__name__)


class Turn(Course):
    def __init__(self, chat: Chat, work: WorkQueue) -> None:
        super().__init__(chat.agent, chat.services.settings.max_runs or 1)
        self._chat, self._work = chat, work
        self._stopped_as: AgentState = "cancelled"
        self._began, self._totals_before = time.monotonic(), chat.agent.totals
        self._first_entry, self._first_denial = len(chat.transcript.entries), len(chat.loop.pipeline.denials)
        self._first_host = len(chat.agent.refused_hosts)

    def interrupt(self) -> None:
        """The next cancel is the session's closing, and not the user's wish to drop the work."""
        self._stopped_as = "interrupted"

    async def take(self) -> None:
        outcome, loop = Outcome("failed"), self._chat.loop
        try:
            await self._chat.prepare_turn()
            await loop.begin(self.agent)
            outcome = await loop.work(self)
            if outcome.reason in (None, "goal") and not outcome.checked and self._lacked_consent():
                outcome = Outcome("partial", "denied")
        except asyncio.CancelledError:
            outcome = Outcome(self._stopped_as)
        except Exception as error:
            _log.error("A turn failed: %s", error, exc_info=not isinstance(error, SythoriaError))
            outcome = Outcome("failed", why=self.agent.explain(error))
            await self.agent.remark(outcome.why, error=True)
        finally:
            await uninterrupted(self._end(outcome))

    def superseded(self) -> bool:
        self.gave_way = self.gave_way or (self._work.message_is_next and self._chat.choices_changed)
        return self.gave_way

    async def take_typed(self) -> bool:
        took = False
        while not self.superseded() and (typed := self._work.take_message()):
            try:
                await self._chat.say(typed)
                took = True
            except StoreError:
                raise
            except SythoriaError as refusal:
                await self.agent.remark(self.agent.explain(refusal), error=True)
        if took:
            self.number, self.renewals, self.repeats = 1, self.renewals + 1, Repeats(self.agent.transcript.view)
            self._chat.tree.allow_new_starts()
            self.agent.begin_turn()
        return took

    @property
    def _entries(self) -> list[Entry]:
        return self.agent.transcript.entries[self._first_entry :]

    def _lacked_consent(self) -> bool:
        """Whether an edit, or the turn's last call, was denied because nobody could be asked."""
        last = next((entry for entry in reversed(self._entries) if isinstance(entry, ToolResult)), None)
        denials = [denial for denial in self._chat.loop.pipeline.denials[self._first_denial :] if denial.unasked]
        ends_so = last is not None and last.denied and any(denial.call == last.call_id for denial in denials)
        return ends_so or any(denial.effect == "write" for denial in denials)

    async def _end(self, outcome: Outcome) -> None:
        chat, agent, state = self._chat, self.agent, outcome.state
        await chat.tree.settle(agent, state)
        agent.transcript.update(state=state)
        text = outcome.why if self.ending and outcome.reason == "blocked" else final_answer(self._entries)
        with suppress(StoreError):  # the turn has reported it
            await agent.transcript.append(*[NoteToModel(text=_STOPPED, stops=True)] * (state == "cancelled"))
        if state == "cancelled":
            await agent.remark("Stopped.")
        card = Card(state="cancelled" if self.gave_way else state, reason=outcome.reason, why=outcome.why)
        try:
            await chat.plugins.agent_ended(agent, text)
            card = await self._filled(card)
            rewrote = any(isinstance(entry, Clip | Cut) for entry in self._entries)
            if card.goal or card.files or card.unchecked or rewrote or card.reason in ("denied", "blocked"):
                with suppress(StoreError):
                    await agent.transcript.append(Closed(card=card))
        finally:
            status = card.state if card.state in ("done", "partial", "failed") else "cancelled"
            denied = len(chat.loop.pipeline.denials) - self._first_denial
            tests = card.tests or UNSET
            agent.services.emit(
                Result(status, card.reason, text, denied, card.files, card.check_changed, tests, card.why)
            )

    async def _filled(self, card: Card) -> Card:
        agent, entries, before = self.agent, self._entries, asdict(self._totals_before)
        changed = next((entry for entry in reversed(entries) if isinstance(entry, Changed)), None)
        sent = next((entry for entry in reversed(entries) if isinstance(entry, Sent)), None)
        card = replace(
            card,
            files=changed.paths if changed else (),
            turn=changed.turn if changed else 0,
            denied=tuple(dict.fromkeys(each.title for each in self._chat.loop.pipeline.denials[self._first_denial :])),
            refused_hosts=tuple(dict.fromkeys(agent.refused_hosts[self._first_host :])),
            context=sent.counts.text if sent and sent.counts.changed else "",
            seconds=round(time.monotonic() - self._began, 1),
            spent=Totals(**{name: now - before[name] for name, now in asdict(agent.totals).items()}),
        )
        for plugin in self._chat.plugins:
            card = await plugin.fill_card(card)
        return card
