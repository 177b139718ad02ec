"""Every job, those that wait first, and a waiting one's question."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import PurePath
from typing import Any

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from sythoria_tui.domain.consent import Answer as ConsentAnswer
from sythoria_tui.domain.consent import Consent
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.text import age, duration
from sythoria_tui.protocol.jobs import AnswerJob, JobRow, Jobs, OpenQuestions, StopJob
from sythoria_tui.protocol.requests import Answer
from sythoria_tui.ui.panes.asking import QUIET_SECONDS, AskingPanel
from sythoria_tui.ui.panes.consent import ConsentPanel
from sythoria_tui.ui.panes.question import QuestionPanel
from sythoria_tui.ui.panes.states import state_sign, state_word
from sythoria_tui.ui.parts.keys import CONSENT_CHORDS, KeyBar, key
from sythoria_tui.ui.parts.rows import Row, Rows
from sythoria_tui.ui.parts.text import MUTED, dotted, label, paragraphs, spread
from sythoria_tui.ui.parts.work import restart_work
from sythoria_tui.ui.screens.page import Page

_EMPTY = "There are no jobs. :job TEXT starts one beside this conversation, and sythoria --detach TEXT from a shell."


class _Consent(ConsentPanel):
    BINDINGS = [key("escape", "screen.leave_pane", "later")]  # denying and stopping would stop this conversation


class _Question(QuestionPanel):
    BINDINGS = [key("escape", "screen.leave_pane", "later")]


class _Rows(Rows[str]):
    BINDINGS = [
        key("enter", "choose", "switch to it"),
        key("a", "screen.answer", "answer"),
        key("c", "screen.stop", "stop"),
    ]

    def __init__(self, here: str) -> None:
        super().__init__()
        self.jobs: dict[str, JobRow] | None = None
        self._here = here

    async def action_choose(self) -> None:
        await self.screen.run_action("switch")

    def build(self, width: int) -> Iterator[Row[str]]:
        if self.jobs == {}:
            yield from (Row(None, line) for line in paragraphs(_EMPTY, width, MUTED))
        for job in (self.jobs or {}).values():
            yield Row(job.id, partial(_heading, job))
            yield Row(job.id, partial(_detail, job, job.id == self._here))
            if job.question:
                yield Row(job.id, label(job.question, "$warning").pad_left(2))


def _heading(job: JobRow, width: int) -> Content:
    if job.state == "waiting":
        sign, word = Content.styled("?", "bold $warning"), Content.styled("waits for you", "bold $warning")
    elif job.state == "working":
        sign, word = state_sign("running"), Content.styled("working", "$primary")
    else:
        sign, word = state_sign(job.state), state_word(job.state)
    return spread(Content.assemble(sign, " ", label(job.title, "bold" if job.active else "")), word, width)


def _detail(job: JobRow, is_here: bool, width: int) -> Content:
    about = [job.id, "open here" * is_here, PurePath(job.project).name, f"goal: {job.goal}" * bool(job.goal)]
    when = duration(max(time.time() - job.started, 0)) if job.active else age(time.time() - job.updated)
    right = dotted(label(part, MUTED) for part in (when, job.totals.cost_text * bool(job.totals.input)))
    return spread(dotted(label(part, MUTED) for part in about).pad_left(2), right, width)


class JobsScreen(Page):
    DEFAULT_CSS = "JobsScreen > Rows { height: 1fr; }"
    BINDINGS = [*(key(chord, f"consent({answer!r})") for answer, chord in CONSENT_CHORDS.items())]

    def __init__(self, here: str) -> None:
        super().__init__()
        self._heading = Static(label("Jobs", "bold"), classes="heading")
        self._rows = _Rows(here)
        self._panel: AskingPanel[Any] | None = None

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._rows, KeyBar())

    def on_mount(self) -> None:
        self.set_focus(self._rows)
        self._look()
        self.set_interval(1, self._look)

    @property
    def _job(self) -> JobRow | None:
        return (self._rows.jobs or {}).get(self._rows.cursor or "")

    def action_switch(self) -> None:
        if job := self._job:
            self.action_close()
            self.app.link.act(f":resume {job.id}")

    def action_answer(self) -> None:
        if (job := self._job) and job.state == "waiting":
            restart_work(self._rows, self._answer, job)
        elif job:
            self.app.toast("That job has no question.")

    def action_stop(self) -> None:
        if (job := self._job) and job.pid:
            self.app.attempt(self._stop(job))
        elif job:
            self.app.toast("That job has ended.")

    def action_consent(self, answer: ConsentAnswer) -> None:
        if isinstance(self._panel, ConsentPanel):
            self._panel.answer_by_chord(answer)

    def action_close(self) -> None:
        if self._panel:
            self.action_leave_pane()
        else:
            super().action_close()

    def action_leave_pane(self) -> None:
        self.workers.cancel_node(self._rows)

    def _look(self) -> None:
        restart_work(self, self._load)

    async def _load(self) -> None:
        try:
            jobs = await self.app.link.ask(Jobs())
        except SythoriaError as error:
            self._heading.update(label(str(error), "$error"))
            return
        counts = {state: sum(job.state == state for job in jobs) for state in ("waiting", "working")}
        counts["ended"] = len(jobs) - sum(counts.values())
        totals = (label(f"{count} {name}") for name, count in counts.items() if count)
        self._heading.update(dotted([label("Jobs", "bold"), *totals]))
        self._rows.jobs = {job.id: job for job in jobs}
        self._rows.invalidate()

    async def _stop(self, job: JobRow) -> None:
        if await self.app.confirm(f"Stop the job “{job.title}”? What it has done so far stays.", "Stop it", "Leave it"):
            await self.app.link.ask(StopJob(job.id))

    async def _answer(self, job: JobRow) -> None:
        link = self.app.link
        try:
            for asked in (await link.ask(OpenQuestions(job.id)))[:1]:
                reply: Consent | str | bool | None
                if asked.consent:
                    reply = await self._put(_Consent(asked.consent))
                elif asked.question:
                    reply = await self._put(_Question(asked.question))
                else:
                    reply = await self.app.confirm(asked.confirm)
                if not await link.ask(AnswerJob(job.id, Answer(asked.id, reply))):
                    self.app.toast("That question had been answered already.")
        except SythoriaError as error:
            self.app.toast(str(error), error=True)
        self._look()

    async def _put(self, panel: AskingPanel[Any]) -> Any:
        self._panel = panel
        try:
            await self.mount(panel, after=self._rows)
            self.set_focus(None)  # an Enter that was meant for the list must not answer
            panel.set_timer(QUIET_SECONDS, partial(self.set_focus, panel))
            return await panel.answer
        finally:
            self._panel = None
            if self.is_attached:
                self.set_focus(self._rows)
                panel.remove()
