"""Starts real jobs, and ends them."""

import asyncio
import os
import signal
from contextlib import asynccontextmanager, suppress

import psutil
import pytest

from sythoria_tui.folders import data_folder
from sythoria_tui.jobs import roster
from sythoria_tui.jobs.reaching import reach
from sythoria_tui.protocol.jobs import Start
from sythoria_tui.protocol.requests import Attach
from tests.support.sessions import until

WAITS = "echo $$ > pid; echo begun; until [ -e go ]; do sleep 0.05; done"


def processes(home):
    """All that run with this home folder, but this one."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get("HOME") == str(home):
                found.append(process.pid)
    return found


def end_jobs():
    for listing in roster.listings():
        with suppress(OSError):
            if listing.row.pid:
                os.kill(listing.row.pid, signal.SIGKILL)


@pytest.fixture
def jobs(home, tmp_path_factory, monkeypatch):
    """The tests share one compiled copy of the package."""
    (copies := tmp_path_factory.getbasetemp() / "code").mkdir(exist_ok=True)
    (roster.made_folder().parent / "code").symlink_to(copies)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    yield data_folder()
    end_jobs()


def start_for(project, server, settings=(), **more):
    return Start(project=str(project), settings=server.settings(**{"notify_command": "", **dict(settings)}), **more)


async def detach(start):
    name, client, _ = await reach(start)
    await client.close()
    return name


async def connect(start):
    return (await reach(start))[1]


@asynccontextmanager
async def attached(start):
    """A client, whose events are in `heard`."""
    client = await connect(start)
    client.heard = []
    client.listeners.append(client.heard.append)
    try:
        await client.ask(Attach())
        yield client
    finally:
        await client.close()
        await asyncio.sleep(0)


def row(name):
    return roster.read(name).row


async def ended(name):
    await until(lambda: not roster.is_live(name))
    return row(name).state
