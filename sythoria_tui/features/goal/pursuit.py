"""One agent's way to a check: it is shown the failure, and sent on until the check passes or trying on is no use."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Protocol

from sythoria_tui.agent.course import Course
from sythoria_tui.domain.details import Checked
from sythoria_tui.domain.entries import InboxItem, NoteToModel
from sythoria_tui.domain.records import Outcome
from sythoria_tui.domain.text import counted, one_line
from sythoria_tui.features.goal.check import Check, Verdict

Judge = Callable[[], Awaitable[Verdict]]
_IDLE_STOPS = 3
_FURTHER_PASSES = 2  # that a goal must give when it passes with no file changed since it failed
_BEFORE_FAILING = "[The work is done when this command succeeds: {command}\nIt fails now:]\n{failures}"
_BEFORE_PASSING = "[This command succeeds now, and must still succeed when the work is done: {command}]"
_TRY_AGAIN = "[Find the cause and change the code. Do not weaken the check.{way_out}]"
_ONLY_TALKED = "[You changed no file, and text in a reply changes nothing. Change the code with a tool.{way_out}]"
_PUT_BACK = "[The check is the user's. Put it back as it was, and change the code instead.{way_out}]"
_WAY_OUT = " If it cannot be done, call blocked."
_HOPELESS = "Its command was not found, or cannot be parsed or run: correct it with --until or :until."


class Leader(Protocol):
    """Makes the tries in the model's place."""

    @property
    def leads(self) -> bool: ...

    async def failed(self) -> bool:
        """The check has failed, and the model has been told. Says whether this run holds another try."""


class Pursuit:
    def __init__(self, course: Course, check: Check | None, judge: Judge, mark: Callable[[], int]) -> None:
        """`mark` grows whenever a file in the agent's folder changes."""
        self.course, self.check = course, check
        self.first: Verdict | None = None
        self.last: Verdict | None = None
        self.told = 0  # the message that last gave the failures to the model
        self.leader: Leader | None = None
        self._agent, self._judge, self._mark = course.agent, judge, mark
        self._marked, self._idle_stops, self._renewals = mark(), 0, course.renewals

    @property
    def is_stale(self) -> bool:
        """Whether files have changed since the check last ran."""
        return self._mark() != self._marked

    async def show_first(self) -> None:
        if not self.check:
            return
        self.first = self.last = verdict = await self.check.run_first(self._agent)
        self._marked = self._mark()
        form = _BEFORE_PASSING if verdict.passed else _BEFORE_FAILING
        title = f"The goal {'passes already' if verdict.passed else 'fails so far'}"
        await self._tell(title, verdict, form.format(command=verdict.command, failures=verdict.failures or verdict.why))

    async def judge(self, outcome: Outcome) -> Outcome | None:
        """When the steps have ended like that. None sends the model on."""
        before, changed = self.last, self.is_stale
        if outcome.reason in ("blocked", "budget"):
            if changed and self.check:  # so that the user is told how things stand
                self.last, self._marked = await self.check.run(self._agent), self._mark()
            return outcome
        verdict = await self._judge()
        if verdict.passed and before and before.reason == "goal" and not changed:
            verdict = await self._confirmed(verdict)
        self.last, self._marked = verdict, self._mark()
        if not self._agent.rights.may_write:
            return Outcome("partial", "goal", "The switch to Plan mode stopped it.")
        if verdict.passed:
            if outcome.state != "done" and not (self.first and not self.first.passed):
                return outcome
            if verdict.command:
                await self._agent.post(_posted("The goal is met", verdict))
            return Outcome("done", checked=True)
        is_hopeless = verdict.could_not_start and before is not None and before.could_not_start and not changed
        return await self._fell_short(verdict, outcome, changed, is_hopeless)

    async def _confirmed(self, verdict: Verdict) -> Verdict:
        for _ in range(_FURTHER_PASSES):
            if self.check and not (again := await self.check.run(self._agent)).passed:
                return replace(again, why="It is flaky: it passed and failed with no file changed.")
        note = "The goal failed, and then passed although the model had changed no file."
        return replace(verdict, unchecked=(note, *verdict.unchecked))

    async def _fell_short(self, verdict: Verdict, outcome: Outcome, changed: bool, hopeless: bool) -> Outcome | None:
        course, leader, is_void = self.course, self.leader, verdict.reason == "check"
        is_led = leader is not None and leader.leads
        advice = _PUT_BACK if is_void else _TRY_AGAIN if changed else _ONLY_TALKED
        advice = advice.format(way_out=_WAY_OUT * ("blocked" in self._agent.rights.permitted() and not is_led))
        title = "The goal's pass does not count" if is_void else "The goal still fails"
        await self._tell(title, verdict, f"{verdict.for_model}\n{advice}")
        if course.renewals != self._renewals:
            self._idle_stops, self._renewals = 0, course.renewals
        self._idle_stops = 0 if changed or is_led else self._idle_stops + 1
        tries_again = leader is not None and await leader.failed()
        self._marked = self._mark()
        if outcome.state != "done":
            return Outcome("partial", "check", verdict.why) if is_void else outcome
        if verdict.reason == "denied":
            why = ""
        elif hopeless:
            why = _HOPELESS
        elif self._idle_stops >= _IDLE_STOPS:
            why = "The model stopped three times in a row without changing a file."
        elif tries_again or course.start_next_run():
            return None
        else:
            why = f"It still fails after {counted(course.number, 'run')}"
            why += "." if self._agent.parent else "; --max-runs allows more."
        return Outcome("partial", verdict.reason, verdict.why if is_void else f"{why} {verdict.why}".strip())

    async def _tell(self, title: str, verdict: Verdict, for_model: str) -> None:
        (placed,) = await self._agent.transcript.append(_posted(title, verdict))
        (note,) = await self._agent.transcript.append(NoteToModel(text=for_model, delivers=placed.seq))
        self.told = note.seq


def _posted(title: str, verdict: Verdict) -> InboxItem:
    tests = verdict.totals.tests if verdict.totals else None
    details = Checked(verdict.passed, verdict.exit, tests, verdict.failing, verdict.why)
    title += f": {one_line(verdict.command, 200)}" * bool(verdict.command)
    return InboxItem(kind="command", title=title, text=verdict.failures, details=details)
