import asyncio
import subprocess
import sys

import pytest

from sythoria_tui.domain.errors import ToolError
from sythoria_tui.sandbox.processes import guarded
from sythoria_tui.tools.running import start_command
from sythoria_tui.tools.shell import Stopped, run_command
from tests.support.processes import is_alive
from tests.support.sessions import until
from tests.support.toolbox import Toolbox

STUBBORN = "sh -c 'trap \"\" TERM; echo $$ >>pids; exec sleep 300'"
DETACHED = f"env -i setsid -f {STUBBORN}; timeout 300 {STUBBORN} & until [ $(wc -l <pids) = 2 ]; do sleep 0.01; done"


@pytest.fixture
def pieces():
    return []


@pytest.fixture
def box(tmp_path, pieces):
    return Toolbox(tmp_path / "project", show_output=pieces.append)


async def test_output_is_shown_while_it_runs_and_can_be_sent_elsewhere(box, pieces):
    running = await start_command("printf first; until [ -e go ]; do sleep 0.01; done; echo last; exit 7", box.context)
    await until(lambda: pieces)
    assert (await running.wait(0), running.code, running.output()) == (False, None, "first")
    running.show_output = (later := []).append
    box.put("go")
    assert await running.wait(None)
    assert (pieces, later, running.code) == (["first"], ["last\n"], 7)
    assert running.result().text == "firstlast\n[exit code 7]"


async def test_a_cancel_carries_the_output_so_far(box, pieces):
    async def caught():
        with pytest.raises(Stopped) as stopped:
            await run_command("echo so far; sleep 300", box.context)
        return stopped.value.output

    call = asyncio.create_task(caught())
    await until(lambda: pieces)
    call.cancel()
    assert (await call).text.startswith("so far\n[Stopped")


async def test_a_stopped_command_does_not_go_on_to_its_next_part(box, pieces):
    running = await start_command("for n in $(seq 20); do (sleep 300; touch next) & done; echo up; wait", box.context)
    await until(lambda: pieces)
    await running.stop()
    assert running.output() == "up\n" and not (box.context.root / "next").exists()


@pytest.mark.parametrize("stopped", [False, True])
async def test_detached_and_stubborn_processes_end_with_their_command(box, pieces, stopped):
    pids = box.put("pids")
    running = await start_command(f"{DETACHED}; echo up; {'sleep 300' * stopped}", box.context)
    await until(lambda: pieces)
    await (running.stop() if stopped else running.wait())
    assert [is_alive(pid) for pid in pids.read_text().split()] == [False, False]


async def test_a_guarded_program_keeps_its_streams_and_ends_when_its_owner_is_killed(box):
    assert subprocess.run(guarded(["sh", "-c", "cat; exit 4"]), input=b"in", capture_output=True).stdout == b"in"
    pids = box.put("pids")
    script = (
        "import subprocess, sys; from sythoria_tui.sandbox.processes import guarded;"
        "subprocess.run(guarded(['bash', '-c', sys.argv[1]]), start_new_session=True)"
    )
    with subprocess.Popen([sys.executable, "-c", script, f"{DETACHED}; sleep 300"], cwd=box.root) as owner:
        await until(lambda: len(pids.read_text().split()) == 2)
        owner.kill()
    await until(lambda: not any(map(is_alive, pids.read_text().split())))


async def test_a_closed_pipe_ends_its_writer_as_in_a_terminal(box):
    assert (await run_command("yes | head -1", box.context)).text == "y\n[exit code 0]"


async def test_a_command_starts_in_a_folder_of_the_project_and_no_other(box):
    box.put("a b/file")
    (box.root / "out").symlink_to(box.root.parent)
    assert (await box.lines("shell", command="pwd", folder="a b"))[0] == str(box.root / "a b")
    assert (await box.preview("shell", command="pwd", folder="a b")).title == "Run a command in a b"
    for folder, cause in [("..", "outside"), ("out", "outside"), ("a b/file", "no folder")]:
        with pytest.raises(ToolError, match=cause):
            await box.preview("shell", command="pwd", folder=folder)
