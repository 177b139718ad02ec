"""The app, with its conversations in processes of their own."""

import os
import signal
import sys

import pytest

from sythoria_tui.jobs import roster
from sythoria_tui.ui import link
from tests.support.app_driver import commit_all, using
from tests.support.jobs import connect, ended, processes, row
from tests.support.model_server import Answer, by_prompt, calls, script, stalls

pytestmark = [pytest.mark.usefixtures("jobs"), pytest.mark.skipif(sys.platform == "win32", reason="no Unix sockets")]


async def test_new_and_quitting_leave_a_turn_running_and_stopping_ends_it(project, server, home):
    server.respond = by_prompt({"Think": script(stalls("The first half.")), "": script("Hello.")})
    settings = server.settings(notify_command="")
    async with using(project, settings, connect=connect) as user:
        user.send("Think")
        await user.sees("The first half.")
        name = user.app.link.state.conversation
        user.send(":new")
        await user.sees("that you left goes on")
        await user.no_longer_sees("Esc stop")
        user.send(":sessions")
        await user.sees("● working")
        user.press("enter")
        await user.sees("The first half.")
        await user.until(lambda: user.app.link.state.conversation == name and user.app.link.status.busy)
        user.press("ctrl+q")
        await user.sees("Leave it running")
        user.press("enter")
        await user.until(lambda: user.app.return_code == 0)
    assert user.app.link.left_working and row(name).state == "working"
    async with using(project, settings, resume="latest", connect=connect) as user:
        await user.sees("The first half.")
        user.press("ctrl+q")
        await user.sees("Stop it")
        user.press("s")
        await user.until(lambda: user.app.return_code == 0)
    assert row(name).state == "cancelled" and not processes(home) and len(server.requests) == 1


async def test_a_side_job_is_answered_from_the_list_of_jobs_and_draws_on_the_budget(project, server):
    commit_all(project)
    server.respond = script(calls("write_file", path="side.txt", content="x"), Answer("Ported."))
    settings = server.settings(notify_command="", token_budget=500_000, until="false")
    async with using(project, settings, connect=connect) as user:
        user.send(":job Port the lexer")
        await user.sees("● Port the lexer", "Needs you")
        (name,) = user.app.main.tasks.runs
        user.send(":jobs")
        await user.sees("? Port the lexer", "waits for you", "Create side.txt")
        user.press("a")
        await user.sees("▸ Allow once")
        user.press("enter")
        await user.sees("✓ Port the lexer")
        assert await ended(name) == "done" and not (project / "side.txt").exists()
        user.press("escape", "ctrl+t", "d")
        await user.sees("Worktree", "Hunk 1 of 1 · side.txt")
        user.press("escape")
        await user.sees("Ported.", "pending")
        status = user.app.link.status
        assert not status.goal and status.tokens_left == 500_000 - status.totals.input - status.totals.output


async def test_a_job_that_dies_is_opened_again_only_by_the_next_message(project, server):
    server.respond = by_prompt({"Again": script("Back."), "": script(stalls())})
    async with using(project, server.settings(), connect=connect) as user:
        user.send("Think")
        await user.sees("Looking.")
        os.kill(row(name := user.app.link.state.conversation).pid, signal.SIGKILL)
        await user.sees("has died")
        assert not user.app.link.status.busy and not roster.is_live(name)
        user.send("Again")
        await user.until(lambda: len(server.requests) == 2)
        assert server.requests[1].said("user")[0].startswith("Think")


async def test_no_key_ends_the_app_of_a_job_that_has_died(project, server):
    async with using(project, server.settings(), connect=connect) as user:
        os.kill(row(user.app.link.state.conversation).pid, signal.SIGKILL)
        await user.sees("has died")
        for keys, words in {
            ("f1",): "Help: keys",
            ("ctrl+p",): "process has ended",
            ("ctrl+o",): "process has ended",
            ("ctrl+g", "n"): "New team",
        }.items():
            user.press(*keys)
            await user.sees(words)
            user.press("escape")
            await user.until(lambda: user.app.screen is user.app.main)
            user.app.clear_notifications()
        user.press("escape", *"Still here")
        await user.has_draft("Still here")


async def test_no_key_locks_the_app_of_a_frozen_job(project, server, monkeypatch):
    async with using(project, server.settings(), connect=connect) as user:
        os.kill(pid := row(user.app.link.state.conversation).pid, signal.SIGSTOP)
        try:
            with monkeypatch.context() as patch:
                patch.setattr(link, "PATIENCE", 0.05)
                user.press("f1")
                await user.sees("Help: keys")
                user.press("escape", "ctrl+p", *"usage")
                await user.sees("Looking…")
        finally:
            os.kill(pid, signal.SIGCONT)
        await user.sees(":usage")


async def test_a_job_that_dies_before_any_message_keeps_the_launchs_bounds(project, server):
    settings = server.settings(mode="plan", token_budget=500_000, until="false")
    async with using(project, settings, connect=connect) as user:
        os.kill(row(user.app.link.state.conversation).pid, signal.SIGKILL)
        await user.sees("has died")
        user.send("Hello")
        await user.until(lambda: server.requests)
        status = user.app.link.status
        assert (status.mode, status.goal) == ("plan", "false") and status.tokens_left


async def test_a_deleted_conversation_leaves_no_title_among_the_jobs(project, server):
    async with using(project, server.settings(), connect=connect) as user:
        await user.does("About egrets")
        name = user.app.link.state.conversation
        await user.until(lambda: row(name).title)
        user.send(":delete")
        await user.sees("for good")
        user.press("y")
        await user.sees("was deleted")
    assert list(roster.jobs_folder().iterdir()) == []
