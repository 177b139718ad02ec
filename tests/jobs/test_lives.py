"""Real jobs, from their start to their end."""

import asyncio
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from msgspec.structs import replace

import sythoria_tui
from sythoria_tui.domain.consent import Consent
from sythoria_tui.domain.errors import SessionBusy, SythoriaError, UsageError
from sythoria_tui.domain.events import Asked, Notice, Opened
from sythoria_tui.domain.settings import Settings
from sythoria_tui.jobs import notifying, reaching, roster, subcommand
from sythoria_tui.jobs.reaching import stop
from sythoria_tui.protocol.jobs import JobRow, Leave
from sythoria_tui.protocol.requests import Answer, Submit
from tests.support.jobs import WAITS, attached, detach, ended, processes, row, start_for
from tests.support.model_server import script, stalls
from tests.support.sessions import FIX, READ, chatting, shell, until
from tests.support.sites import free_port

pytestmark = [pytest.mark.usefixtures("jobs"), pytest.mark.skipif(sys.platform == "win32", reason="no Unix sockets")]
HOLDS = {"type": "command", "command": WAITS}


def notices(client):
    return "\n".join(event.text for event in client.heard if isinstance(event, Notice))


async def test_a_question_waits_for_whoever_comes_and_the_user_is_told(project, server, home, capsys):
    server.respond = script(READ, FIX, "Fixed.")
    told = home / "told"
    start = start_for(project, server, {"notify_command": f"cat >> {told}"})
    name = await detach(replace(start, message="Fix add."))
    await until(lambda: told.exists() and told.read_text())
    assert stat.S_IMODE(os.stat(roster.read(name).socket).st_mode) == 0o600

    others = replace(start.settings, auto=True)
    async with attached(replace(start, resume="latest", settings=others, flags=("auto", "model"))) as client:
        assert "Not applied: --auto." in notices(client) and "2 steps, 1 call. The job waits" in notices(client)
        (asked,) = client.state.all(Asked)
        server.respond = script(READ, FIX, last := stalls("Fixed."))
        await client.ask(Answer(asked.id, Consent("once")))
        assert not await client.ask(Leave())
    await asyncio.sleep(0.1)
    last.gate.set()
    assert await subcommand.jobs(["wait", name[:4]], False) == 0
    assert capsys.readouterr().out.startswith("Fixed.\n\nDone · 1 file changed")
    async with chatting(project, server.settings(), name):  # it is free as soon as the wait is over
        await until(lambda: not processes(home))
    assert [(each["id"], each["state"]) for each in map(json.loads, told.read_text().splitlines())] == [
        (name, "waiting"),
        (name, "done"),
    ]


async def test_two_apps_that_open_one_conversation_at_once_share_a_job(project, server, home):
    async with chatting(project, server.settings()) as chat:
        await chat.send("Hello")
        start = start_for(project, server, resume=chat.session.conversation)
        with pytest.raises(SessionBusy):
            await detach(start)

    async def open_and_leave(turn):
        async with attached(start) as client:
            await both.wait()
            assert len(processes(home)) == 1
            await both.wait()
            if turn:
                await has_left.wait()
            ends = await client.ask(Leave())
            await asyncio.wait([client.reading], timeout=30 * ends)
        has_left.set()
        return ends

    both, has_left = asyncio.Barrier(2), asyncio.Event()
    assert await asyncio.gather(open_and_leave(0), open_and_leave(1)) == [False, True]
    assert not processes(home)


async def test_strangers_are_turned_away_and_a_frozen_job_of_another_version_can_be_stopped(project, server, home):
    server.respond = script(shell(WAITS))
    start = start_for(project, server, {"yes": True})
    name = await detach(replace(start, message="Wait."))
    await until((project / "pid").exists)
    for said in (b"\xff\x00\n", b'{"key": "", "wants": "stop"}\n', b'["request", 1, "protocol.requests:Cancel", {}]\n'):
        reader, writer = await asyncio.open_unix_connection(roster.read(name).socket)
        writer.write(said)
        assert await reader.read() == b""
        writer.close()
    assert row(name).state == "working"

    file = roster.jobs_folder() / f"{name}.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"revision": 99, "version": "9.0", "new": 1}))
    with pytest.raises(SythoriaError, match=rf"another version \(9.0\).*jobs stop {name}"):
        await detach(replace(start, resume=name))
    os.kill(row(name).pid, signal.SIGSTOP)
    await stop(name)
    assert row(name).state == "cancelled" and not processes(home)


async def test_what_a_killed_job_left_is_no_obstacle_and_its_pid_is_never_signalled(project, server, capsys):
    server.respond = script(stalls())
    name = await detach(start := start_for(project, server, message="Think."))
    await until(lambda: server.requests)
    left = roster.read(name).socket
    os.kill(row(name).pid, signal.SIGKILL)
    assert await ended(name) == "interrupted"
    file = roster.jobs_folder() / f"{name}.json"
    stored = json.loads(file.read_text())
    file.write_text(json.dumps(stored | {"row": stored["row"] | {"pid": os.getpid()}}))
    (roster.jobs_folder() / "torn.json").write_text('{"row": {"i')
    assert [await subcommand.jobs(words, True) for words in ([], ["stop", name], ["wait", name])] == [0, 0, 1]
    listed = json.loads(capsys.readouterr().out.splitlines()[0])
    assert listed["state"] == "interrupted" and "pid" not in listed and len(server.requests) == 1

    shutil.rmtree(project)
    elsewhere = replace(start, project=str(project.parent), resume=name, message="")
    async with attached(elsewhere) as client:
        assert isinstance(client.heard[0], Opened) and not os.path.exists(left)
        await client.ask(Leave())
    await ended(name)


async def test_a_job_whose_files_were_removed_is_found_again(project, server):
    server.respond = script(stalls())
    name = await detach(start := start_for(project, server, message="Think."))
    await until(lambda: server.requests)
    job = psutil.Process(row(name).pid)
    try:
        roster.jobs_folder().rename(project.parent / "removed")
        await until(lambda: (listing := roster.read(name)) and os.path.exists(listing.socket))
        assert (row(name).pid, row(name).state) == (job.pid, "working")
        async with attached(replace(start, resume="latest", message="")) as client:
            assert client.state.status.busy
        await stop(name)
        assert row(name).state == "cancelled"
    finally:
        with suppress(psutil.NoSuchProcess):
            job.kill()


async def test_stopping_fails_aloud_where_the_job_cannot_be_reached(monkeypatch):
    monkeypatch.setattr(reaching, "_STOP_SECONDS", 0)
    claim = roster.Claim.take("abc")
    with pytest.raises(SythoriaError, match="does not end"):
        await stop("abc")
    claim.release()


async def test_the_list_ends_quietly_when_its_reader_has_gone(project, server):
    await ended(await detach(start_for(project, server, message="Hello.")))
    reading, writing = os.pipe()
    os.close(reading)
    command, buffered = [sys.executable, "-m", "sythoria_tui", "jobs"], os.environ | {"PYTHONUNBUFFERED": ""}
    with open(writing, "wb") as closed:
        done = subprocess.run(command, stdout=closed, stderr=subprocess.PIPE, env=buffered, check=False)
    assert (done.returncode, done.stderr) == (1, b"")


async def test_a_fault_of_the_start_is_the_callers_error(project, server, home):
    start = start_for(project, server, message="Go.")
    unserved = f"http://127.0.0.1:{free_port()}/v1"
    faults = {
        "No model is set up": replace(start, settings=Settings()),
        "Cannot connect": replace(start, settings=replace(start.settings, base_url=unserved, context_size=9000)),
        "git": replace(start, settings=replace(start.settings, worktree=True)),
        "no conversation 'nosuch'": replace(start, resume="nosuch"),
    }
    for words, bad in faults.items():
        with pytest.raises(SythoriaError, match=words):
            await detach(bad)
        assert not processes(home)
    with pytest.raises(UsageError, match="no job 'nosuch'"):
        await subcommand.jobs(["wait", "nosuch"], False)


async def test_an_upgrade_and_a_very_long_home_break_nothing(project, server, tmp_path, home, monkeypatch):
    package = Path(sythoria_tui.__file__).parent
    shutil.copytree(package, installed := tmp_path / "site/sythoria_tui")
    monkeypatch.setenv("XDG_DATA_HOME", str(home / ("long" * 30)))
    server.respond = script(first := stalls("Looking."), shell("echo ran > ran"), "Fixed.")
    first.calls = READ.calls
    command = [sys.executable, "-P", "-m", "sythoria_tui", *server.flags(), "--yes", "--detach", "Fix add."]
    variables = os.environ | {"PYTHONPATH": str(installed.parent), "PYTHONDONTWRITEBYTECODE": "1"}
    name = subprocess.check_output(command, cwd=project, env=variables, text=True).strip()
    for file in installed.rglob("*.py"):
        file.write_text("raise SystemExit('another version')")
    socket = Path(roster.read(name).socket)
    async with attached(start_for(project, server, resume=name)) as client:
        assert "another version" in notices(client)
    first.gate.set()
    assert await ended(name) == "done" and (project / "ran").exists() and not socket.parent.exists()


async def test_a_notifier_that_hangs_is_stopped_with_all_that_it_started(home, monkeypatch):
    monkeypatch.setattr(notifying, "_PATIENCE", 0.5)
    job = JobRow(id="abc", project="/was/deleted")
    assert "stopped after" in await notifying.notify(job, "sleep 60 & sleep 60", os.environ)
    assert not processes(home)


async def test_the_desktops_notifier_gets_a_title_as_plain_text(tmp_path, monkeypatch):
    (program := tmp_path / "notify-send").write_text(f'#!/bin/sh\nprintf "%s|" "$@" > {tmp_path}/said')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    await notifying.notify(JobRow(id="abc", title="<b>$(date)"), None, os.environ)
    assert (tmp_path / "said").read_text() == "--|Sythoria: done|Job abc: &lt;b>$(date)|"


async def test_continue_finds_a_job_whose_first_message_still_waits(project, server):
    start = start_for(project, server, {"hooks": {"UserPromptSubmit": [{"hooks": [HOLDS]}]}, "trust": True})
    async with attached(replace(start, settings=replace(start.settings, user_setup=True))) as first:
        first.post(Submit("Go."))
        await until(lambda: roster.read(first.state.conversation).row.active)
    async with attached(replace(start, resume="latest")) as second:
        assert second.state.conversation == first.state.conversation
        (project / "go").touch()
    assert await ended(first.state.conversation) == "done"
