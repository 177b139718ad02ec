"""Finding 200 skills, what is read at launch, and the tokens of the first request.

Run: python -m tests.benchmarks.setup
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sythoria_tui import SessionController
from sythoria_tui.config.setup import read_named
from sythoria_tui.context.tokens import count
from sythoria_tui.domain.settings import Settings
from sythoria_tui.protocol.requests import Attend
from tests.support.model_server import ModelServer
from tests.support.sessions import prose
from tests.support.setup_files import claude_settings, hook, skill

SKILLS = 200
TRIES = 7


def find(project):
    """The milliseconds of CPU for the first search of a process, which imports PyYAML, and for the next."""
    for _ in range(2):
        start = time.process_time()
        assert len(read_named(Path(project), Settings()).skills) == SKILLS
        print((time.process_time() - start) * 1000)


async def first_request(project, window):
    """The setup files opened before the first message, and the tokens of the system prompt and tools."""
    opened = []
    sys.addaudithook(lambda event, given: event == "open" and "/.claude/" in str(given[0]) and opened.append(given[0]))
    with ModelServer(window=window) as server:
        async with SessionController(project, server.settings(user_setup=True)) as session:
            session.engine.attend(Attend(answers=True))
            at_launch = len(opened)
            await session.send(":team start Crew || Scout | Look.")  # so that the team tool is offered too
            await session.send("Hi")
    seen = next(seen for seen in server.requests if "You are Sythoria" in seen.text)
    tools = json.dumps(seen.body["tools"], separators=(",", ":"))
    return at_launch, len(seen.defined), count(seen.said("system")[0]) + count(tools)


def main():
    with tempfile.TemporaryDirectory() as top:
        os.environ.update(HOME=top, XDG_DATA_HOME=top, XDG_CONFIG_HOME=top)
        bare, full = Path(top, "bare"), Path(top, "full")
        bare.mkdir()
        claude_settings(full, hooks={"Stop": [hook("true")]})
        for n in range(SKILLS):
            skill(full, f"job-{n}", prose(n, 1200), prose(n, 45))
        command = [sys.executable, "-m", __spec__.name, str(full)]
        runs = [map(float, subprocess.check_output(command).split()) for _ in range(TRIES)]
        first, later = (statistics.median(times) for times in zip(*runs, strict=True))
        print(f"Finding {SKILLS} skills: {first:.0f} ms of CPU at first, then {later:.0f} ms")
        for project, window in ((bare, 128_000), (full, 8192), (full, 4096)):
            at_launch, tools, tokens = asyncio.run(first_request(project, window))
            print(f"{project.name}, window {window}: {at_launch} files read at launch, {tools} tools, {tokens} tokens")


if __name__ == "__main__":
    find(sys.argv[1]) if len(sys.argv) > 1 else main()
