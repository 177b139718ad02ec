"""A chat view alone in an app, and ways to read it."""

import asyncio
import json
from contextlib import asynccontextmanager

from textual.app import App

from sythoria_tui.domain.entries import Counts, Sent
from sythoria_tui.domain.model import ToolCall
from sythoria_tui.domain.views import Snapshot
from sythoria_tui.ui.chat.blocks import Message
from sythoria_tui.ui.chat.lines import page, plain
from sythoria_tui.ui.chat.view import ChatView
from sythoria_tui.ui.theme import THEMES


def call(call_id, tool, /, **arguments):
    return ToolCall(call_id, tool, json.dumps(arguments))


def sent(turn, seq=0, **counts):
    sizes = {"tokens": 27_100, "window": 32_768, "max_output": 100}
    return Sent(seq=seq, turn=turn, model="m", counts=Counts(**counts), window_source="server", **sizes)


def drawn(parts, width=60):
    return [(plain(row.margin) + row.text).rstrip() for part in parts for row in page(part, width).rows]


class ChatApp(App):
    def __init__(self, **options):
        super().__init__(**options)
        for theme in THEMES.values():
            self.register_theme(theme)
        self.theme = "dark"
        self.chat = ChatView(Message("Welcome in", sign=" "))
        self.opened = []

    def compose(self):
        yield self.chat

    def on_chat_view_notice_opened(self, event):
        self.opened.append(event.seq)

    @property
    def strips(self):
        return self.chat.render_lines(self.chat.size.region)

    @property
    def rows(self):
        """Without the columns of the cursor and the scroll bar."""
        return [strip.text[1:-1].rstrip() for strip in self.strips]

    @property
    def text(self):
        return "\n".join(self.rows)

    def row_of(self, text):
        return next(y for y, row in enumerate(self.rows) if text in row)

    async def see(self, text):
        async with asyncio.timeout(30):
            while text not in self.text:
                await asyncio.sleep(0.005)


@asynccontextmanager
async def chat_app(*entries, size=(60, 16), **options):
    app = ChatApp(**options)
    async with app.run_test(size=size) as pilot:
        app.chat.load(Snapshot(entries))
        await pilot.pause()
        yield app, pilot
