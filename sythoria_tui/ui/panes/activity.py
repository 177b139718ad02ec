"""The line above the prompt: what the chat is waiting for, and the input that waits for the chat."""

import math
import time
from collections.abc import Sequence

from textual.content import Content
from textual.widget import Widget

from sythoria_tui.domain.events import Retry, Status
from sythoria_tui.domain.records import Todo
from sythoria_tui.domain.text import counted, duration, one_line
from sythoria_tui.ui.parts.text import MUTED, dotted, label, meter, spread

_SPINNER = "⠋⠙⠸⠴⠦⠇"
_FRAME = 0.2
_QUEUED_SHOWN = 3


class ActivityLine(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "ActivityLine { height: 1; padding: 0 1; }"

    def __init__(self) -> None:
        super().__init__()
        self.status = Status()
        self._retry: Retry | None = None
        self._retry_at = 0.0
        self._hint, self._hint_until = "", 0.0
        self._children_at_work, self._their_pane = 0, ""
        self._asking = False
        self._todo = ""

    def on_mount(self) -> None:
        self._ticker = self.set_interval(_FRAME, self.refresh, pause=True)

    @property
    def busy_seconds(self) -> float:
        return max(time.time() - self.status.busy_since, 0) if self.status.busy else 0

    def update(self, status: Status) -> None:
        if status.busy != self.status.busy:
            self._retry = None
        if len(status.queued) != len(self.status.queued):
            self.styles.height = 1 + min(len(status.queued), _QUEUED_SHOWN)
        self.status = status
        self._redraw()

    def retrying(self, retry: Retry) -> None:
        self._retry, self._retry_at = retry, time.monotonic() + retry.seconds
        self._redraw()

    def asking(self, asking: bool) -> None:
        self._asking = asking
        self._redraw()

    def count_children(self, at_work: int, pane: str) -> None:
        if at_work != self._children_at_work:
            self._children_at_work, self._their_pane = at_work, pane
            self.refresh()

    def hint(self, text: str, seconds: float) -> None:
        self._hint, self._hint_until = text, time.monotonic() + seconds
        self.refresh()
        if text:
            self.set_timer(seconds + 0.05, self.refresh)

    def set_todos(self, items: Sequence[Todo]) -> None:
        doing = next((item.text for item in items if item.state == "doing"), "")
        done = sum(item.state == "done" for item in items)
        self._todo = f"{done}/{len(items)} {one_line(doing, 30)}" if doing else ""
        self.refresh()

    def render(self) -> Content:
        status, width = self.status, self.size.width
        children = (
            f"{counted(self._children_at_work, 'task')} active ({self._their_pane})" if self._children_at_work else ""
        )
        aside = [("summarizing" if status.summarizing else "", "$accent"), (children, "$secondary")]
        if status.busy and not children:
            aside.append((self._todo, MUTED))
        lines = [spread(self._headline(), dotted(Content.styled(*part) for part in aside), width)]
        for place, text in enumerate(status.queued[:_QUEUED_SHOWN], 1):
            more = len(status.queued) - place if place == _QUEUED_SHOWN else 0
            waiting = Content.assemble(("↳ queued: ", MUTED), label(text))
            lines.append(spread(waiting, Content.styled(f"and {more} more" if more else "", MUTED), width))
        return Content("\n").join(lines)

    def _headline(self) -> Content:
        status, now = self.status, time.monotonic()
        if now < self._hint_until:
            return Content.styled(self._hint, "bold $warning")
        if self._asking:
            return Content.styled("? Waiting for your answer", "$warning")
        if status.plan_ready and not status.busy:
            return Content.styled(
                "Ctrl+S approves the plan, as does :approve fresh|board. Or say what to change.", "$accent"
            )
        if not (status.busy or status.activity):
            go_on = "The work is unfinished. Press Enter to go on."
            return Content.styled(go_on if status.can_continue else "", "$warning")
        if self._retry and now < self._retry_at:
            wait = f"Retry {self._retry.attempt} in {duration(math.ceil(self._retry_at - now))}: {self._retry.reason}"
            parts = [label(wait, "$warning")]
        else:
            doing = status.activity or "Working"
            parts = [label(doing[0].upper() + doing[1:]), _progress(status.progress)]
        if status.busy:
            skip = "Enter skips · " * (status.phase == "summary")
            parts.append(Content.styled(f"{duration(self.busy_seconds)} · {skip}Esc stops", MUTED))
        return Content.assemble((_SPINNER[int(now / _FRAME) % len(_SPINNER)], "$primary"), " ", dotted(parts))

    def _redraw(self) -> None:
        moving = (self.status.busy or self.status.activity) and not self._asking
        (self._ticker.resume if moving else self._ticker.pause)()
        self.refresh()


def _progress(progress: tuple[int, int] | None) -> Content:
    done, total = progress or (0, 0)
    if not total:
        return Content(f"{done:,}" if done else "")
    return meter(done, total, 16, "$primary") + f" {min(100, 100 * done // total)}%"
