"""Saves the draft as it is typed, and brings it back with its conversation."""

from contextlib import suppress

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.events import Event, Opened
from sythoria_tui.protocol.requests import Draft, SaveDraft
from sythoria_tui.ui.host import Host
from sythoria_tui.ui.prompt.prompt import Prompt

_SAVE_EVERY = 0.3  # seconds; the most typing that a crash can lose


class DraftKeeper:
    def __init__(self, app: Host, prompt: Prompt) -> None:
        self._app, self._link, self._prompt = app, app.link, prompt
        self.saved = ""
        self._saving = False

    def hear(self, event: Event) -> None:
        if isinstance(event, Opened) and self._link.is_open:
            self._app.attempt(self.load())

    def changed(self) -> None:
        if not self._link.is_open or (self._prompt.draft == self.saved and not self._link.held):
            return
        if not self._prompt.text:  # or a crash would bring back what was sent or cleared
            self._app.attempt(self.save())
        elif not self._saving:
            self._saving = True
            self._app.set_timer(_SAVE_EVERY, lambda: self._app.attempt(self.save()))

    async def load(self) -> None:
        stored = await self._link.ask(Draft())
        if self.saved and self._prompt.draft == self.saved:  # it stays with the conversation that was left
            self._prompt.set_draft("")
        self.saved = stored
        if stored != self._prompt.draft:
            self._prompt.give_back(stored)

    async def save(self) -> bool:
        """With the input that the engine has not been given yet. Says whether that worked."""
        self._saving = False
        over, self.saved = self.saved, self._prompt.draft_after(*self._link.held)
        with suppress(SythoriaError):  # a full disk is reported when the draft is sent, not at every key
            await self._link.ask(SaveDraft(self.saved, over))
            return True
        return False
