"""Drives a real session, in this process or as the command."""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import asynccontextmanager

from sythoria_tui import SessionController
from sythoria_tui.protocol.client import Answering
from sythoria_tui.protocol.documented import documented
from sythoria_tui.protocol.requests import Attend, TranscriptSoFar
from tests.support.model_server import calls

READ = calls("read_file", path="app.py")
FIX = calls("edit_file", path="app.py", old="a - b", new="a + b")
COMMAND = [sys.executable, "-m", "sythoria_tui"]


def shell(command, **more):
    return calls("shell", command=command, **more)


def starts(*roles):
    return calls("start_subagents", subagents=[{"role": role, "prompt": f"Be {role}."} for role in roles])


def prose(seed, words):
    return " ".join(f"{('alpha', 'river', 'stone', 'cloud', 'ember')[(seed + n * n) % 5]}" for n in range(words))


async def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "still not true"
        await asyncio.sleep(0.005)
    return value


class Client:
    def __init__(self, session):
        self.session, self.events = session, []
        self.ask = session.engine.ask
        session.engine.session.listeners.append(self._hear)

    @property
    def status(self):
        return self.session.engine.session.status()

    def _hear(self, event):
        """The engine's own events, and those that the SDK derives from them."""
        promised = documented(event)
        self.events += [event] if promised in (None, event) else [event, promised]

    def attend(self, consent=None, confirm=None, ask=None):
        """As a person who types, and answers with these functions."""
        engine = self.session.engine
        engine.attend(Attend(consents=bool(consent), answers=bool(ask), in_app=bool(confirm)))
        listeners = engine.session.listeners
        listeners[:] = [each for each in listeners if not isinstance(each, Answering)]
        listeners.append(Answering(engine.ask, consent, ask, confirm))

    async def _heard(self, text, errors):
        start = len(self.events)
        await self.session.send(text)
        heard = self.events[start:]
        assert any(event.type == "error" for event in heard) == errors, [e for e in heard if e.type != "status"]
        return "".join(
            e.text if e.type == "text" else f"{e.text}\n" for e in heard if e.type in ("text", "notice", "error")
        )

    async def send(self, text):
        """The words that came back, none of them an error."""
        return await self._heard(text, errors=False)

    async def refused(self, text):
        return await self._heard(text, errors=True)

    def of(self, kind):
        return [event for event in self.events if event.type == kind]

    def run(self, title):
        return next((event for event in reversed(self.of("run")) if event.title == title), None)

    async def reaches(self, title, state):
        await until(lambda: self.run(title) and self.run(title).state == state)
        return self.run(title).id

    def board(self):
        return {item.id: (item.state, item.owner) for item in self.of("team")[-1].items}

    async def entries(self, kind, run=""):
        return [entry for entry in (await self.ask(TranscriptSoFar(run))).entries if isinstance(entry, kind)]


@asynccontextmanager
async def chatting(project, settings, resume="", fork=False, **options):
    client = Client(SessionController(project, settings, **options))
    try:
        await client.session.open(resume, fork)
        yield client
    finally:
        await client.session.close()


def run_command(project, *flags, stdin=b""):
    done = subprocess.run([*COMMAND, *flags], cwd=project, input=stdin, capture_output=True, timeout=120)
    assert b"Traceback" not in done.stderr, done.stderr.decode()
    return done.returncode, done.stdout.decode(), done.stderr.decode()


class Rpc:
    def __init__(self, project, *flags):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen([*COMMAND, "--rpc", *flags], cwd=project, **pipes)
        self.opening = self.until_ready()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def write(self, text):
        self.process.stdin.write(json.dumps({"input": text}) + "\n")
        self.process.stdin.flush()

    def until_ready(self):
        """The events up to the next `ready`, or up to the end of the process."""
        events = []
        while (line := self.process.stdout.readline()).endswith("\n") and json.loads(line)["type"] != "ready":
            events.append(json.loads(line))
        return events

    def send(self, text):
        self.write(text)
        return self.until_ready()
