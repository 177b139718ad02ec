import re

import pytest

from tests.support.app_driver import SMALL, WIDE, commit_all, using
from tests.support.builders import build, crew, item, write
from tests.support.model_server import calls, stalls
from tests.support.sessions import shell

START = ":team start Parser review | Check parsing || Tests | Find missing cases."


@pytest.mark.parametrize("size", [WIDE, SMALL])
async def test_items_are_added_and_completed_and_mail_is_sent(project, server, size):
    server.respond = lambda seen: stalls()
    async with using(project, server.settings(), size) as user:
        user.send(START)
        await user.until(lambda: server.requests)
        user.press("ctrl+g")
        await user.sees("Parser review", "● Tests", "Doing 1", "@Tests", "a add", "Space complete")
        user.press("a", *"Review [/x]", "enter")
        await user.sees("To do 1")
        user.press("down", "space")
        await user.sees("1 of 2 done", "Done 1")
        assert re.search(r"✓ \w+ Review \[/x\]", user.screen())
        user.press("m", *"Stay narrow.", "enter")
        await user.sees("Mail ─", "narrow.")
        user.press("end", "enter")
        await user.sees("newest first", "Stay narrow.")


async def test_cancelling_a_team_asks_first_and_it_can_be_resumed(project, server):
    server.respond = lambda seen: stalls()
    async with using(project, server.settings()) as user:
        user.send(START)
        await user.until(lambda: server.requests)
        user.press("ctrl+g", "c")
        await user.sees("Cancel the team Parser review?")
        user.press("n")
        await user.no_longer_sees("Cancel the team")
        assert not server.requests[0].disconnected.is_set()
        user.press("c", "y")
        await user.until(server.requests[0].disconnected.is_set)
        await user.sees("cancelled ·", "r resume")
        user.press("r")
        await user.until(lambda: len(server.requests) == 2)
        await user.no_longer_sees("cancelled ·")


async def test_a_specialists_transcript_opens_from_the_board(project, server):
    server.respond = lambda seen: stalls("Reading the tests.")
    async with using(project, server.settings()) as user:
        user.send(START)
        await user.until(lambda: server.requests)
        user.press("ctrl+g", "home", "down", "enter")
        await user.sees("Reading the tests.")


async def test_a_refused_message_stays_in_its_dialog(project, server):
    server.respond = lambda seen: stalls()
    async with using(project, server.settings()) as user:
        user.send(START)
        await user.until(lambda: server.requests)
        user.press("ctrl+g", "m")
        user.paste("word " * 1000 + "last")
        user.press("enter")
        await user.sees("4,000", "Message to Parser review", "word last")


async def test_a_form_starts_a_team_with_one_of_the_users_agents(project, server):
    (project / ".claude/agents").mkdir(parents=True)
    (project / ".claude/agents/auditor.md").write_text("---\nname: auditor\ndescription: Finds leaks\n---\nBe wary.")
    server.respond = lambda seen: stalls()
    async with using(project, server.settings(user_setup=True), SMALL) as user:
        user.press("ctrl+g", "n")
        await user.sees("New team", "your agents: auditor")
        user.press(*"Audit", "ctrl+s")
        await user.sees("each with a name and a prompt", "New team")
        user.press("ctrl+o", *"Is a || b | c safe?", "enter")
        await user.sees("● auditor", "Doing 1")
        await user.until(lambda: server.requests)
        user.press("ctrl+t")
        await user.sees("No tasks yet")
    assert "Be wary." in server.requests[0].text and server.requests[0].said("user")[0] == "Is a || b | c safe?"


async def test_the_board_shows_how_each_item_stands(project, server):
    commit_all(project)
    plan = build(item("a", check="test -e a.txt"), item("b", check="false"), item("c", after=["b"]), item("d"))
    given_up = [write("b.txt", "half\n"), calls("blocked", reason="No spec [for] b.")]
    server.respond = crew(chat=[plan], b=given_up, d=[shell("sleep 60")])
    async with using(project, server.settings(yes=True)) as user:
        user.send("Go")
        await user.sees(
            "✓ check passed · 1 file +1 −0", "No spec [for] b.", "1 file kept", "waits for i2 b", "1 blocked"
        )
        await user.sees("Run sleep 60", "@Builder")
        user.press("ctrl+g", "f")
        await user.sees("To do 1", "Doing 1", "Blocked 1", "Done 1", "t1 · 1 of 4 done")
        user.press("d")
        await user.sees("b.txt", "half")
        user.press("escape")
        await user.sees("Blocked 1")
        user.press("right", "d")
        await user.sees("a.txt")
        user.press("escape")
        await user.sees("Blocked 1")
        user.press("enter")
        await user.sees("Build <a>.")


async def test_a_build_that_leaves_an_item_gets_no_tick(project, server):
    commit_all(project)
    server.respond = crew(chat=[build(item("a"), item("b", check="false"))], b=[calls("blocked", reason="No spec.")])
    async with using(project, server.settings(yes=True)) as user:
        user.send("Go")
        await user.sees("Not done: blocked", "■ Build a, b · 1 of 2 landed")


async def test_a_draft_is_edited_and_then_built(project, server):
    commit_all(project)
    server.respond = crew(chat=["A plan.", build(item("a"), item("b"))])
    async with using(project, server.settings(yes=True, mode="plan")) as user:
        await user.does("Plan it")
        await user.does(":approve board")
        await user.sees("draft · t1", "B starts")
        user.press("ctrl+g", "x")
        await user.sees("To do 1")
        user.press("end", "e", "tab", "tab", *"test -e b.txt", "ctrl+s")
        await user.sees("check: test -e b.txt")
        await user.no_longer_sees("Check (optional)")
        user.press("B")
        await user.sees("1 of 1 item landed")
    assert (project / "b.txt").exists() and not (project / "a.txt").exists()
