"""The app as a process, on a pseudo-terminal."""

import asyncio
import re
import shutil
import signal
import time
from pathlib import Path

import psutil
import pytest

import sythoria_tui

termios = pytest.importorskip("termios")

from tests.support.jobs import end_jobs  # noqa: E402
from tests.support.model_server import script, stalls  # noqa: E402
from tests.support.pty_app import PtyApp  # noqa: E402
from tests.support.sessions import until  # noqa: E402

ENTER_SCREEN, LEAVE_SCREEN = b"\x1b[?1049h", b"\x1b[?1049l"


def clean_exit(app):
    code = app.wait()
    assert app.output.rindex(LEAVE_SCREEN) > app.output.rindex(ENTER_SCREEN)
    assert termios.tcgetattr(app.inner) == app.modes
    assert b"Traceback" not in app.output
    return code


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_the_terminal_as_it_was_and_no_color_has_none(project, server, number):
    with PtyApp(project, server.flags(), NO_COLOR="1") as terminal:
        terminal.sees("128.0k")
        terminal.process.send_signal(number)
        assert clean_exit(terminal) == 128 + number
        assert not re.search(rb"\x1b\[(\d+;)*[34][0-8][;m]", terminal.output)


def test_what_is_typed_before_the_first_paint_is_sent_whole(project, server):
    server.respond = script("Hello to you.")
    with PtyApp(project, server.flags()) as terminal:
        terminal.type("Typed ")
        terminal.sees(ENTER_SCREEN.decode())
        terminal.type("ahead")
        terminal.sees("Typed ahead", terminal.output.index(ENTER_SCREEN))  # the kernel's echo has it in two parts
        terminal.type("\r")
        terminal.sees("Hello to you.")
    assert server.requests[0].last == "Typed ahead"


def test_a_key_paints_its_own_row_and_then_the_rest_of_the_draft(project, server):
    with PtyApp(project, server.flags()) as terminal:
        terminal.sees("128.0k")
        terminal.type("upper\nlower")
        terminal.sees("upper")
        terminal.sees("lower")
        since = len(terminal.output)
        terminal.type("!")
        terminal.sees("lower!", since)
        terminal.sees("upper", terminal.output.index(b"lower!"))


def test_an_unknown_conversation_ends_the_app_with_one_message(project, server):
    with PtyApp(project, [*server.flags(), "--resume", "nosuch"]) as terminal:
        assert clean_exit(terminal) in (1, 2)
        assert b"nosuch" in terminal.output.rpartition(LEAVE_SCREEN)[2]


def test_a_first_message_is_sent_and_the_last_line_says_how_to_resume(project, server):
    server.respond = script(answer := stalls("Done."))
    with PtyApp(project, [*server.flags(), "Mind the \x1b[2Jgap"]) as terminal:
        terminal.sees("\x1b]2;● Working")
        terminal.type("\x1b[O")  # the terminal loses the focus
        time.sleep(0.3)
        answer.gate.set()
        terminal.sees("\x1b]9;Sythoria: The turn has ended · Mind the gap")
        terminal.sees("\x1b]2;Ready · Mind the gap")
        terminal.type("\x04")
        assert clean_exit(terminal) == 0
    last_line = terminal.output.rpartition(LEAVE_SCREEN)[2].decode()
    with PtyApp(project, [*server.flags(), *re.search(r"sythoria (--resume \w+)", last_line)[1].split()]) as terminal:
        terminal.sees("Done.")


def test_a_command_gets_the_terminal_only_when_it_needs_it(project, server, request):
    before = signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # as tmux starts a program
    request.addfinalizer(lambda: signal.signal(signal.SIGTTIN, before))
    with PtyApp(project, server.flags()) as terminal:
        terminal.sees("128.0k")
        terminal.type("!echo $((6 * 7))nd\r")
        terminal.sees("42nd")
        assert LEAVE_SCREEN not in terminal.output
        terminal.type(
            r"""!printf "Bird $((1 + 1))? "; read bird; printf '\e[?1049hdr%s\e[?1049l' awn; echo "a $bird"; exit 3"""
        )
        terminal.type("\r")
        terminal.sees(LEAVE_SCREEN.decode())
        terminal.type("heron\r")
        terminal.sees("exit code 3")
        terminal.type("Which?\r")
        terminal.sees("Done.")
        terminal.type("\x04")
        assert clean_exit(terminal) == 0
    assert "Bird 2? heron\na heron\n[exit code 3]" in server.requests[0].text
    assert b"drawn" in terminal.output and "drawn" not in server.requests[0].text


def test_an_upgrade_breaks_no_open_app_and_a_draft_outlives_its_job(project, server, tmp_path):
    shutil.copytree(Path(sythoria_tui.__file__).parent, installed := tmp_path / "site/sythoria_tui")
    server.respond = script("Hello to you.")
    with PtyApp(project, [*server.flags(), "Hello"], PYTHONPATH=str(installed.parent)) as terminal:
        terminal.sees("Hello to you.")
        app = psutil.Process(terminal.process.pid)
        asyncio.run(until(lambda: any(file.path.endswith("sythoria-version") for file in app.open_files())))
        for file in installed.rglob("*.py"):
            file.write_text("raise SystemExit('another version')")
        terminal.type("\x14")
        terminal.sees("No tasks yet.")
        end_jobs()
        terminal.sees("has died")
        terminal.type("\x14Not yet sent\x11")
        assert clean_exit(terminal) == 0
    assert b"Not yet sent" in terminal.output.rpartition(LEAVE_SCREEN)[2]
