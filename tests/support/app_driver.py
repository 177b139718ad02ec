"""Drives the real app, with a real session, by keyboard."""

import asyncio
import subprocess
import time
from contextlib import asynccontextmanager

from textual import events
from textual.keys import _character_to_key

from sythoria_tui.protocol.jobs import Start
from sythoria_tui.protocol.requests import Submit
from sythoria_tui.session.engine import in_this_process
from sythoria_tui.ui.app import Launch, SythoriaApp

WIDE, SMALL = (120, 40), (80, 24)


class User:
    """Keys are posted with no pause between them, as a fast typist or a slow link delivers them."""

    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def draft(self):
        return self.app.main.prompt.draft

    async def does(self, text):
        """Has the engine handle the text, without typing it."""
        await self.app.link.client.send(Submit(text))

    def screen(self):
        strips = self.app.screen._compositor.render_strips()
        return "\n".join(strip.text.rstrip() for strip in strips)

    def line(self, text):
        return next(line for line in self.screen().split("\n") if text in line)

    def press(self, *keys):
        for key in keys:
            character = " " if key == "space" else key if len(key) == 1 else None
            self.app.post_message(events.Key(_character_to_key(key) if len(key) == 1 else key, character))

    def type(self, text):
        self.press(*text)

    def send(self, text):
        self.press(*text, "enter")

    def paste(self, text):
        self.app.post_message(events.Paste(text))

    async def until(self, condition, seconds=30, pause=0.02):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert self.app.is_running or self.app._exception is None, self.app._exception
            assert time.monotonic() < deadline, f"Still waiting, with this on the screen:\n{self.screen()}"
            await asyncio.sleep(pause)
        return value

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen() for text in texts))

    async def no_longer_sees(self, text):
        await self.until(lambda: text not in self.screen())

    async def has_draft(self, text):
        await self.until(lambda: self.draft == text)

    async def idle(self):
        await self.until(lambda: not self.app.link.held and not self.app.link.status.busy)


@asynccontextmanager
async def using(project, settings, size=WIDE, resume="", connect=None, wait=True, **launch):
    """Without `connect` the engine runs in this process, but all that passes between the two is JSON on a socket."""
    start = Start(project=str(project), settings=settings, resume=resume)
    app = SythoriaApp(Launch(connect or in_this_process, start, **launch))
    async with app.run_test(size=size, notifications=True) as pilot:
        user = User(app, pilot)
        if wait:
            await user.until(lambda: app.link.is_open)
        yield user


def commit_all(project):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init", "-qb", "main"], ["add", "-A"], ["commit", "-qm", "Add files"]):
        subprocess.run(["git", *identity, *words], cwd=project, check=True)
