"""A question that opens above the prompt.

No letter or digit answers it: those always go to the draft. It takes the focus only from an empty prompt that has
been left alone for a moment, so an Enter meant for the draft cannot answer anything.
"""

import asyncio
import time
from typing import Generic, TypeVar

from textual.widget import Widget

from sythoria_tui.ui.host import Host

QUIET_SECONDS = 0.5
NOT_FOCUSED = "Your keys go to the draft. Press Tab to answer."
Reply = TypeVar("Reply")


class AskingPanel(Widget, Generic[Reply], can_focus=True, can_focus_children=False):
    app: Host

    def __init__(self) -> None:
        super().__init__()
        self.answer: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._shown_at = time.monotonic()

    @property
    def _could_be_read(self) -> bool:
        """Before that, a chord may be a second press, meant for the question before."""
        return time.monotonic() >= self._shown_at + QUIET_SECONDS

    def count_waiting(self, others: int) -> None:
        self.border_subtitle = f"{others} more waiting" if others else ""

    def take_focus_when_quiet(self) -> None:
        prompt = self.app.main.prompt
        wait = max(prompt.touched, self._shown_at) + QUIET_SECONDS - time.monotonic()
        if wait > 0:
            self.set_timer(max(wait, 0.05), self.take_focus_when_quiet)  # Textual drops one that is due as it starts
        elif self.screen.focused is prompt and not prompt.text and not self.answer.done():
            self.screen.set_focus(self)

    def _give(self, reply: Reply) -> None:
        if not self.answer.done():
            self.answer.set_result(reply)
            if self.screen.focused is self:
                self.app.main.action_leave_pane()
