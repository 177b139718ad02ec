"""Tells the model that its last turn was cut off by the program's end, and not by the user's wish."""

from contextlib import suppress

from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.pipeline import abandon_open_calls
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.domain.details import Interrupted
from sythoria_tui.domain.entries import InboxItem
from sythoria_tui.domain.errors import StoreError
from sythoria_tui.domain.events import Notice

_ADVICE = "The program ended in the middle of it. The user did not stop the work, and it is unfinished."


class Interruptions(Plugin):
    def __init__(self, chat: Chat) -> None:
        self._chat = chat

    async def opened(self) -> None:
        chat = self._chat
        if chat.record.state != "interrupted":
            return
        if not any(isinstance(post.details, Interrupted) for post in chat.transcript.inbox.values()):
            title = "The last turn was interrupted"
            with suppress(StoreError):  # the conversation can still be read
                await abandon_open_calls(chat.agent, "interrupted")  # or they would be shown as waiting
                await chat.agent.post(
                    InboxItem(kind="event", title=title, text=_ADVICE, advice=_ADVICE, details=Interrupted())
                )
        if chat.record.had_auto and not chat.gate.auto and chat.services.person.in_app:
            chat.services.emit(Notice("That turn had auto on. To go on with it, type :auto on and then Enter alone."))


PLUGINS = (Interruptions,)
