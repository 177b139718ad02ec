"""One turn of the chat: run after run until the work is done, and the truth about how it ended."""

import asyncio
import logging
from contextlib import suppress

from sythoria_tui.agent.answer import Asked, final_answer
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.loop import Course
from sythoria_tui.agent.preamble import Preambles
from sythoria_tui.agent.repeats import Repeats
from sythoria_tui.domain.entries import NoteToModel
from sythoria_tui.domain.errors import StoreError, SythoriaError
from sythoria_tui.domain.events import Result
from sythoria_tui.domain.records import Outcome, RunState
from sythoria_tui.domain.settings import USUAL_RUNS
from sythoria_tui.domain.text import counted
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.features.goal.plugin import Goal, GoalChecks
from sythoria_tui.features.guide.plugin import Guide
from sythoria_tui.session.work import WorkQueue

_STOPPED = "[The user stopped this turn before it was finished. Do not take that request up again unless asked.]"
_log = logging.getLogger(__name__)


class Turn(Course):
    def __init__(self, chat: Chat, goal: Goal, work: WorkQueue) -> None:
        super().__init__(chat.run)
        self.number = 1  # of the run in progress
        self._chat, self._goal, self._work = chat, goal, work
        self._checks = GoalChecks(goal, chat.run, chat.loop.pipeline)
        self._guide = Guide(chat.run, self._checks)
        self._first_entry, self._denied_before = len(chat.transcript.entries), chat.loop.pipeline.denied
        self._stopped_as: RunState = "cancelled"
        self._gave_way = False

    @property
    def most_runs(self) -> int:
        return self.run.services.settings.max_runs or (USUAL_RUNS if self._goal.command else 1)

    def interrupt(self) -> None:
        """The next cancel is the session's closing, and not the user's wish to drop the work."""
        self._stopped_as = "interrupted"

    async def take(self) -> None:
        outcome = Outcome("failed")
        try:
            await self._chat.prepare_turn()
            outcome = await self._runs()
        except asyncio.CancelledError:
            outcome = Outcome(self._stopped_as)
        except Exception as error:
            _log.error("A turn failed: %s", error, exc_info=not isinstance(error, SythoriaError))
            await self.run.remark(self.run.explain(error), error=True)
        finally:
            await uninterrupted(self._end(outcome))

    async def step(self, preambles: Preambles) -> Asked:
        return await self._guide.step(preambles) or await super().step(preambles)

    def superseded(self) -> bool:
        self._gave_way = self._gave_way or (self._work.message_is_next and self._chat.choices_changed)
        return self._gave_way

    async def take_typed(self) -> bool:
        took = False
        while not self.superseded() and (typed := self._work.take_message()):
            try:
                await self._chat.say(typed)
                took = True
            except StoreError:
                raise
            except SythoriaError as refusal:
                await self.run.remark(self.run.explain(refusal), error=True)
        if took:
            self.number, self.repeats = 1, Repeats(self.run.transcript.view)
            self._guide = Guide(self.run, self._checks)
            self._chat.tree.allow_new_starts()
            self.run.begin_turn()
        return took

    def start_next_run(self) -> bool:
        if self.number >= self.most_runs:
            return False
        self.number += 1
        return True

    async def _runs(self) -> Outcome:
        loop, checks = self._chat.loop, self._checks
        await loop.begin(self.run)
        if checks.applies:
            await checks.show_first()
        elif self._goal.command:
            await self.run.remark_once("The goal is not run in Plan mode. It waits for Agent mode.")
        while True:
            outcome = await loop.work(self)
            if self._gave_way or outcome.reason == "budget" or not checks.applies:
                return outcome
            if await checks.met():
                return Outcome("done")
            await self._guide.take_back(loop.pipeline, self.repeats)
            if outcome.state != "done":
                return outcome
            if checks.hopeless:
                advice = "Its command was not found, or cannot be parsed or run: correct it with --until or :until."
            elif self._guide.tries_again() or self.start_next_run():
                continue
            else:
                advice = f"It still fails after {counted(self.number, 'run')}; --max-runs allows more."
            await self.run.remark(f"The goal is not met. {advice}")
            return Outcome("partial", "goal")

    async def _end(self, outcome: Outcome) -> None:
        chat, run, state = self._chat, self.run, outcome.state
        await chat.tree.settle(run, state)
        run.transcript.update(state=state)
        text = final_answer(run.transcript.entries[self._first_entry :])
        with suppress(StoreError):  # the turn has reported it
            await run.transcript.append(*[NoteToModel(text=_STOPPED, stops=True)] * (state == "cancelled"))
        if state == "cancelled":
            await run.remark("Stopped.")
        try:
            await self._checks.report_changed_files()
            await chat.loop.plugins.run_ended(run, text)
        finally:
            denied = chat.loop.pipeline.denied - self._denied_before
            if state in ("done", "partial", "failed") and not self._gave_way:
                run.services.emit(Result(state, outcome.reason, text, denied))
            else:
                run.services.emit(Result("cancelled", None, text, denied))
