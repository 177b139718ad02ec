"""The task list: the conversation's children that are in no team, as a live tree."""

import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from textual.content import Content
from textual.timer import Timer

from sythoria_tui.domain.events import ChildChanged
from sythoria_tui.domain.text import compact_number, duration
from sythoria_tui.protocol.jobs import StopJob
from sythoria_tui.ui.host import Host
from sythoria_tui.ui.panes.states import ACTIVE, RESUMABLE, state_sign, state_word
from sythoria_tui.ui.parts.keys import key
from sythoria_tui.ui.parts.rows import Row, Rows
from sythoria_tui.ui.parts.text import MUTED, dotted, label, paragraphs, spread

_EMPTY = (
    "No tasks yet. A task reads and reports while you go on chatting. Subagents and background commands show here too."
)
_EXAMPLE = ":task start PROMPT"


class TaskList(Rows[str]):
    app: Host

    BINDINGS = [
        key("enter", "choose", "open"),
        key("d", "review", "review"),
        key("c", "cancel", "cancel"),
        key("m", "message", "message"),
        key("r", "resume", "resume"),
        key("n", "screen.begin(':task start ')", "new task"),
        key("escape", "screen.leave_pane", "back"),
    ]

    def __init__(self) -> None:
        super().__init__(classes="framed")
        self.border_title = "Tasks"
        self.runs: dict[str, ChildChanged] = {}
        self.active: set[str] = set()
        self._updated_at: dict[str, float] = {}
        self._on_top: set[str] = set()
        self._clock: Timer | None = None

    def on_mount(self) -> None:
        self._clock = self.set_interval(1, self.refresh, pause=not self.active)

    def clear(self) -> None:
        self.runs, self._updated_at, self.active = {}, {}, set()
        self._changed()

    def update(self, run: ChildChanged) -> None:
        before = self.runs.get(run.id)
        self.runs[run.id], self._updated_at[run.id] = run, time.monotonic()
        if before and before.state == run.state:
            self.refresh()
            return
        (self.active.add if run.state in ACTIVE else self.active.discard)(run.id)
        self._changed()

    @property
    def listed(self) -> list[ChildChanged]:
        """A team's agents are on its board."""
        return [run for run in self.runs.values() if not run.team]

    def spent(self, run: ChildChanged) -> str:
        seconds = run.seconds + (time.monotonic() - self._updated_at[run.id] if run.state == "running" else 0)
        return duration(seconds) + ("" if run.kind == "command" else f" · {compact_number(run.tokens)} tok")

    def point_at_work(self) -> None:
        if self.cursor not in self.active:
            self.select(next((run for run in self.choices if run in self.active), self.cursor))

    def on_blur(self) -> None:
        self.invalidate()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "review":
            return self.cursor is not None and self.runs[self.cursor].kind == "job"
        if action in ("message", "resume"):
            return self.cursor is not None and self.runs[self.cursor].is_agent
        return action not in ("choose", "cancel") or self.cursor is not None

    async def action_choose(self) -> None:
        await self.app.open_view("run", self.cursor or "")

    async def action_review(self) -> None:
        await self.app.open_view("review", self.cursor or "")

    def action_cancel(self) -> None:
        self.cancel_run(self.cursor or "")

    async def action_message(self) -> None:
        await self.message_run(self.cursor or "")

    def action_resume(self) -> None:
        self.resume_run(self.cursor or "")

    def cancel_run(self, run: str) -> None:
        if run in self.active and self.runs[run].kind == "job":
            self.app.attempt(self.app.link.ask(StopJob(run)))
        elif run in self.active or self.runs[run].state == "interrupted":
            self.app.link.act(f":task cancel {run}")
        else:
            self.app.toast(f"Nothing to cancel: its state is {self.runs[run].state}.")

    def resume_run(self, run: str) -> None:
        state = self.runs[run].state
        if state in RESUMABLE:
            self.app.link.act(f":task resume {run}")
        else:
            self.app.toast(f"Nothing to resume: its state is {state}. Press m to send it a message.")

    async def message_run(self, run: str) -> None:
        await self.app.complete_command(f"Message to {self.runs[run].title}", f":task message {run} ")

    def build(self, width: int) -> Iterator[Row[str]]:
        listed = self.listed
        running, queued = (sum(run.state == state for run in listed) for state in ("running", "queued"))
        counts = {"running": running, "queued": queued, "ended": len(listed) - running - queued}
        self.border_subtitle = " · ".join(f"{count} {name}" for name, count in counts.items() if count) or "Ctrl+T"
        if self.has_class("slim"):
            yield Row(None, Content.styled("None yet", MUTED))
        elif not listed:
            lines = [*paragraphs(_EMPTY, width, MUTED), Content(), *paragraphs(_EXAMPLE, width)]
            yield from (Row(None, line) for line in lines)
        children: dict[str, list[str]] = defaultdict(list)
        for run in listed:
            children[run.parent if run.parent in self.runs else ""].append(run.id)
        # Work in progress comes first, but a row never drops away from under the cursor.
        self._on_top = self._on_top | self.active if self.has_focus else set(self.active)
        ordered = [run for run in children[""] if run in self._on_top]
        ordered += [run for run in reversed(children[""]) if run not in self._on_top]
        for root in ordered:
            yield from self._branch(root, "", "", children)

    def _branch(self, run: str, fork: str, trunk: str, children: dict[str, list[str]]) -> Iterator[Row[str]]:
        below = children.get(run, [])
        yield Row(run, partial(self._heading, run, fork))
        yield Row(run, partial(self._detail, run, trunk + ("│ " if below else "  ")))
        for child in below:
            last = child == below[-1]
            yield from self._branch(child, trunk + ("└ " if last else "├ "), trunk + ("  " if last else "│ "), children)

    def _heading(self, run_id: str, fork: str, width: int) -> Content:
        if not (run := self.runs.get(run_id)):
            return Content()
        title = label(run.title, "bold" if run.state in ACTIVE else "")
        return spread(Content.assemble((fork, MUTED), state_sign(run.state), " ", title), state_word(run.state), width)

    def _detail(self, run_id: str, trunk: str, width: int) -> Content:
        if not (run := self.runs.get(run_id)):
            return Content()
        at_work = run.state == "running" and run.tool
        doing = label(run.tool, "$secondary") if at_work else label(run.kind, MUTED)
        spent = Content.styled(self.spent(run), MUTED)
        return spread(Content.assemble((trunk, MUTED), dotted([label(run.id, MUTED), doing])), spent, width)

    def _changed(self) -> None:
        if self._clock:
            (self._clock.resume if self.active else self._clock.pause)()
        self.invalidate()
