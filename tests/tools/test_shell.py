import asyncio
import subprocess
import sys

import pytest

from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.secrets import Secrets
from sythoria_tui.tools.filters import git_bash
from sythoria_tui.tools.running import RunningCommand
from sythoria_tui.tools.shell import run_command
from tests.support.processes import is_alive
from tests.support.sessions import until
from tests.support.toolbox import Toolbox


@pytest.fixture
def box(tmp_path):
    return Toolbox(tmp_path / "project")


PYTHON = f"'{sys.executable}'"
ESCAPING = f"{PYTHON} -c 'import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(300)'"


async def test_output_and_errors_come_in_order_with_the_exit_code_last(box):
    output = await box.call("shell", command="pwd; echo err >&2; printf last; exit 3")
    assert (output.text, output.is_error, output.shape) == (f"{box.root}\nerr\nlast\n[exit code 3]", True, "output")


async def test_a_signal_is_named(box):
    assert (await run_command("kill -9 $$", box.context)).text == "[killed by signal 9]"


async def test_nothing_waits_for_a_person(box):
    output = await run_command(
        "cat; read x; test -t 1 || echo no-tty; (: </dev/tty) 2>&- || echo $GIT_PAGER", box.context
    )
    assert output.text == "no-tty\ncat\n[exit code 0]"


async def test_escapes_and_broken_bytes_become_harmless_text(box):
    output = await run_command(r"printf '\033[31mred\033[0m \377 \0\r\n'", box.context)
    assert output.text == "red \ufffd ␀\n[exit code 0]"


async def test_output_is_whole_up_to_a_mebibyte(box):
    box.put("out", text := "a" + "é" * (2**19 - 1) + "\n")
    assert (await run_command("cat out", box.context)).text == text + "[exit code 0]"


async def test_longer_output_keeps_both_ends_and_counts_the_rest(box):
    text = (await run_command("echo FIRST; yes | head -c 5000000; echo LAST", box.context)).text
    assert text.startswith("FIRST\n") and text.endswith("LAST\n[exit code 0]")
    assert f"{5_000_011 - 2**20:,} bytes" in text and len(text) < 2**20 + 200


async def test_keys_reach_neither_the_command_nor_the_result(tmp_path, monkeypatch):
    box = Toolbox(tmp_path, secrets=Secrets(frozenset({"sk-1234567890", ""})))
    box.put("saved", "sk-1234567890\n")
    monkeypatch.setenv("ANY_NAME", "sk-1234567890")
    monkeypatch.setenv("HEADER", "Bearer sk-1234567890")
    monkeypatch.setenv("OTHER", "kept")
    output = await run_command('echo "${ANY_NAME-unset} ${HEADER-unset} $OTHER"; cat saved', box.context)
    assert output.text == "unset unset kept\n[key removed]\n[exit code 0]"


async def test_a_background_child_neither_hangs_the_call_nor_outlives_it(box):
    pid, note, code = (await run_command("sleep 300 & echo $!", box.context)).text.split("\n")
    assert "Background processes were stopped" in note and code == "[exit code 0]"
    assert not is_alive(pid)


async def test_a_time_out_keeps_the_output_so_far(box, monkeypatch):
    monkeypatch.setattr(RunningCommand, "started", lambda running: until(running.output))  # the limit counts from then
    output = await box.call("shell", command="trap '' TERM; echo $$; sleep 300", timeout=1)
    pid, ending = output.text.split("\n")
    assert output.is_error and "Timed out after 1 s" in ending
    assert not is_alive(pid)


async def test_a_cancel_leaves_no_orphan_in_any_group_or_session(box):
    pids = box.put("pids")
    command = f"{ESCAPING} >>pids & (set -m; sleep 300 & echo $! >>pids); trap '' TERM; echo $$ >>pids; sleep 300"
    running = asyncio.create_task(run_command(command, box.context))
    await until(lambda: len(pids.read_text().split()) == 3)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert not any(map(is_alive, pids.read_text().split()))


async def test_a_command_ends_when_the_app_is_killed(box):
    pids = box.put("pids")
    script = (
        "import asyncio, pathlib; from sythoria_tui.domain.tools import ToolContext;"
        "from sythoria_tui.tools.shell import run_command;"
        "asyncio.run(run_command('echo $$ >pids; exec sleep 300', ToolContext(root=pathlib.Path.cwd())))"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=box.root) as app:
        await until(lambda: pids.read_text())
        app.kill()
    await until(lambda: not is_alive(pids.read_text()))


@pytest.mark.parametrize(
    ("command", "cause"), [(" ", "empty"), ("a\0", "NUL"), ("x" * 200_000, "script")], ids=["empty", "NUL", "huge"]
)
async def test_a_command_that_cannot_run_fails_in_its_preview(box, command, cause):
    with pytest.raises(ToolError, match=cause):
        await box.preview("shell", command=command)


async def test_a_missing_project_folder_is_named(box):
    box.root.rmdir()
    with pytest.raises(ToolError, match="No such file"):
        await run_command("true", box.context)


async def test_cmd_exe_gets_no_command_of_several_lines(box, monkeypatch):
    monkeypatch.setattr("sythoria_tui.tools.running._IS_CMD_EXE", True)
    for ending in ("\n", "\r\n", "\r"):
        with pytest.raises(ToolError, match="only the first line"):
            await box.call("shell", command=f"echo one{ending}echo two")


@pytest.mark.parametrize("git", ["cmd/git", "mingw64/bin/git"])
def test_git_bash_is_found_beside_git(box, monkeypatch, git):
    bash = box.put("Git/bin/bash.exe")
    (program := box.put(f"Git/{git}")).chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    assert git_bash() == str(bash)
