"""Unix sockets and named pipes in the real sandbox: a command's own, and those that the test makes outside."""

import os
import socket
import sys
from contextlib import closing
from tempfile import TemporaryDirectory

import pytest

from sythoria_tui.domain.tools import ToolContext
from sythoria_tui.sandbox import landlock
from sythoria_tui.sandbox.box import Place, Sandbox
from sythoria_tui.tools.running import start_command
from sythoria_tui.tools.shell import run_command
from tests.support.sessions import until

pytestmark = pytest.mark.needs("sandbox")
PYTHON = f"{sys.executable} -ISc 'import socket, sys, time; s = socket.socket(socket.AF_UNIX); %s'"
SERVE = PYTHON % 's.bind(sys.argv[1]); s.listen(); open("up", "w"); time.sleep(60)'
OWN = PYTHON % 's.bind("own"); s.listen(); socket.socket(socket.AF_UNIX).connect("own"); print(6 * 7)'
CONNECT = PYTHON % "s.connect(sys.argv[1]); print(6 * 7)"


async def test_own_sockets_work_where_the_kernel_can_keep_the_machines_closed(project, monkeypatch):
    monkeypatch.chdir(project)
    with closing(Sandbox()) as sandbox, socket.socket(socket.AF_UNIX) as machines:
        context = ToolContext(root=project, confinement=sandbox.confinement(Place(project)))
        waiting = await start_command(f"until [ -S late ]; do sleep 0.02; done; {CONNECT} late", context)
        machines.bind("late")
        machines.listen()
        await waiting.wait()
        assert "PermissionError" in waiting.result().text and "Unix socket" in waiting.result().text
        assert (await run_command(OWN, context)).text.startswith("42") == landlock.is_available()
        if landlock.is_available():
            serving = await start_command(f"{SERVE} $TMPDIR/db", context)
            await until((project / "up").exists)
            assert (await run_command(f"{CONNECT} $TMPDIR/db", context)).text.startswith("42")
            await serving.stop()
        untouched = "mkdir a b; touch a/f; ln a/f b/f; yes | head -1; echo ${LC_CTYPE-none}"
        monkeypatch.setenv("LANG", "C")
        monkeypatch.delenv("LC_CTYPE", raising=False)
        assert (await run_command(untouched, context)).text == "y\nnone\n[exit code 0]"


@pytest.mark.parametrize("right", [1 << 60, 1 << 11], ids=["unknown to the kernel", "without the effect"])
async def test_all_are_refused_unless_the_self_test_shows_that(project, monkeypatch, right):
    monkeypatch.setattr(landlock, "_RESOLVE_UNIX", right)
    with closing(Sandbox()) as sandbox:
        said = await run_command(OWN, ToolContext(root=project, confinement=sandbox.confinement(Place(project))))
    assert said.is_error and "no Unix socket can be opened" in said.text


async def test_a_named_pipe_outside_is_closed_where_the_machines_sockets_are(project):
    with closing(Sandbox()) as sandbox, TemporaryDirectory(dir="/var/tmp") as outside:
        os.mkfifo(pipe := f"{outside}/pipe")
        context = ToolContext(root=project, confinement=sandbox.confinement(Place(project)))
        own = "mkfifo own; cat own & echo 1 >own; wait; echo 2 >/dev/stdout; echo 3 >/dev/shm/a; echo 4 >/tmp/a"
        assert (await run_command(f"set -e; {own}", context)).text == "1\n2\n[exit code 0]"
        assert (await run_command(f"echo x 1<>{pipe}", context)).is_error == landlock.is_available()


async def test_a_link_in_place_of_the_temporary_folder_opens_no_socket(project, monkeypatch):
    monkeypatch.chdir(project)
    with closing(Sandbox()) as sandbox, socket.socket(socket.AF_UNIX) as machines:
        machines.bind("theirs")
        machines.listen()
        context = ToolContext(root=project, confinement=sandbox.confinement(Place(project)))
        assert not (await run_command("rm -r $TMPDIR", context)).is_error
        assert not (await run_command("rm -rf $TMPDIR; ln -s $PWD $TMPDIR", context)).is_error
        assert "PermissionError" in (await run_command(f"{CONNECT} theirs", context)).text
