"""Choosing an earlier conversation, with a look at how it began and ended."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from functools import partial

from textual.content import Content
from textual.widget import Widget

from sythoria_tui.domain.entries import AssistantMessage, UserMessage
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.records import Conversation
from sythoria_tui.domain.text import age, counted, one_line
from sythoria_tui.protocol.jobs import Jobs
from sythoria_tui.protocol.requests import Conversations, EntriesOf, FindConversations
from sythoria_tui.ui.chat.markdown import as_one_line
from sythoria_tui.ui.parts.pager import Pager
from sythoria_tui.ui.parts.text import MUTED, paragraphs
from sythoria_tui.ui.parts.work import restart_work
from sythoria_tui.ui.screens.picker import Choice, Picker

_RESTING = 0.05  # seconds on a row before its transcript is read


class SessionPicker(Picker[str]):
    DEFAULT_CSS = """
    SessionPicker > #box { height: 30; }
    SessionPicker Pager { height: 9; max-height: 40%; padding: 0 1; border-top: solid $rule; }
    SessionPicker Pager { border-title-color: $muted; scrollbar-size-vertical: 0; }
    """

    def __init__(self) -> None:
        super().__init__("Conversations", more=self._conversations)
        self._preview = Pager()
        self._preview.can_focus = False
        self._passages: tuple[str, dict[str, str]] = "", {}  # a text, and the conversations in which it was said

    def body(self) -> Iterable[Widget]:
        yield from super().body()
        yield self._preview

    def on_rows_moved(self) -> None:
        restart_work(self._preview, self._look_into)

    async def action_choose(self) -> None:
        await self._search_inside()
        await super().action_choose()

    def on_text_area_changed(self) -> None:
        restart_work(self._search, self._search_inside, _RESTING)
        restart_work(self._preview, self._look_into)

    def _also_found(self, text: str) -> Iterable[Choice[str]]:
        passages = self._passages[1] if self._passages[0] == text else {}
        return (
            each._replace(detail=one_line(passages[each.value], 160))
            for each in self._choices
            if each.value in passages
        )

    async def _search_inside(self, pause: float = 0) -> None:
        await asyncio.sleep(pause)
        if (text := self._search.text.strip()) != self._passages[0]:
            try:
                self._passages = text, await self.app.link.ask(FindConversations(text))
            except SythoriaError as error:
                self.app.toast(str(error), error=True)
            self._narrow_again()

    async def _conversations(self) -> list[Choice[str]]:
        link = self.app.link
        live = {job.id: job.state if job.active else "open elsewhere" for job in await link.ask(Jobs()) if job.pid}
        live = {name: f"● {state}" for name, state in live.items()} | {link.state.conversation: "open now"}
        return [_choice(chat, live.get(chat.id, "")) for chat in await link.ask(Conversations())]

    async def _look_into(self) -> None:
        await asyncio.sleep(_RESTING)
        place = self._matches.cursor
        try:
            entries = [] if place is None else await self.app.link.ask(EntriesOf(self._shown[place].value))
        except SythoriaError as error:
            self._preview.show(partial(paragraphs, str(error), style="$error"))
            return
        said = [entry for entry in entries if isinstance(entry, UserMessage | AssistantMessage) and entry.text.strip()]
        self._preview.border_title = f" {counted(len(said), 'message')} " if said else ""
        self._preview.show(partial(_both_ends, said))


def _choice(chat: Conversation, live: str) -> Choice[str]:
    notes = [live or age(time.time() - chat.updated), "from -p" * chat.scripted, chat.id]
    return Choice(chat.id, chat.title or "Untitled", " · ".join(filter(None, notes)))


def _both_ends(said: Sequence[UserMessage | AssistantMessage], width: int) -> list[Content]:
    """The first message and the last two, in eight rows at most."""
    if len(said) <= 3:
        return [line for entry in said for line in _quoted(entry, 2 if len(said) == 3 else 4, width)]
    gap = Content.styled("  …", MUTED)
    return [*_quoted(said[0], 2, width), gap, *_quoted(said[-2], 2, width), *_quoted(said[-1], 3, width)]


def _quoted(entry: UserMessage | AssistantMessage, rows: int, width: int) -> list[Content]:
    is_question = isinstance(entry, UserMessage)
    text = (one_line if is_question else as_one_line)(entry.text, width * (rows + 1))
    lines = paragraphs(text, width - 3, "bold" if is_question else "")
    if len(lines) > rows:
        lines[rows - 1] = lines[rows - 1].rstrip() + "…"
    sign = Content.styled("❯ " if is_question else "  ", "$accent")
    return [line.pad_left(2) if number else sign + line for number, line in enumerate(lines[:rows])]
