import pytest

from sythoria_tui.domain.events import ChildChanged
from tests.support.app_driver import SMALL, WIDE, using
from tests.support.model_server import by_prompt, calls, script, stalls


@pytest.mark.parametrize("size", [WIDE, SMALL])
async def test_a_task_is_cancelled_and_resumed_from_the_list(project, server, size):
    server.respond = script(stalls(), "Found it.")
    async with using(project, server.settings(), size) as user:
        user.send(":task start Slow [/search] | Look everywhere.")
        await user.until(lambda: server.requests)
        user.press("ctrl+t")
        await user.sees("● Slow [/search]", "running", "c cancel")
        user.press("c")
        await user.until(server.requests[0].disconnected.is_set)
        await user.sees("■ Slow [/search]", "cancelled")
        user.press("r")
        await user.sees("✓ Slow [/search]")
        user.press("escape", *"back")
        await user.has_draft("back")
        await user.sees("Found it.")


async def test_the_list_opens_on_the_task_that_is_working(project, server):
    server.respond = by_prompt({"slow": script(stalls()), "quick": script("Here.")})
    async with using(project, server.settings()) as user:
        user.send(":task start Quick | quick")
        await user.sees("✓ Quick")
        user.send(":task start Slow | slow")
        await user.sees("● Slow")
        user.press("ctrl+t", "c")
        await user.sees("■ Slow", "✓ Quick")


async def test_a_transcript_is_live_and_takes_a_message(project, server):
    thinking = stalls("Halfway there.")
    server.respond = script(calls("read_file", path="app.py"), thinking, "Second look done.")
    async with using(project, server.settings()) as user:
        user.send(":task start Audit | Read app.py")
        await user.until(lambda: len(server.requests) == 2)
        user.press("ctrl+t", "enter")
        await user.sees("Read app.py", "Halfway there.", "running")
        thinking.gate.set()
        await user.sees("✓ Audit")
        user.press("m", *"Look again", "enter")
        await user.sees("Second look done.")
        assert "Look again" in server.requests[-1].last
        assert user.screen().count("Halfway there.") == 1
        user.press("escape")
        await user.sees("Team board")


async def test_subagents_show_as_a_tree(project, server):
    def starts(role):
        return calls("start_subagents", subagents=[{"role": role, "prompt": f"be the {role}"}])

    server.respond = by_prompt(
        {
            "Split": script(starts("Lead"), calls("wait_subagents")),
            "the Lead": script(starts("Scout"), calls("wait_subagents")),
            "the Scout": script(stalls()),
        }
    )
    async with using(project, server.settings()) as user:
        user.send("Split the work")
        await user.sees("● Lead", "└ ● Scout")
        user.press("ctrl+t", "c")
        await user.sees("■ Lead", "└ ■ Scout")


async def test_a_long_list_scrolls_and_keeps_work_on_top(project, server):
    async with using(project, server.settings()) as user:
        user.app.main.hear(ChildChanged("live", "Still going", "running", "task", ""))
        for number in range(500):
            user.app.main.hear(ChildChanged(f"r{number}", f"Job {number}.", "done", "task", ""))
        await user.sees("Still going", "Job 499.", "1 running · 500 ended")
        user.press("ctrl+t", "end")
        await user.sees("Job 0.")


async def test_keys_do_nothing_in_the_empty_panes(project, server):
    async with using(project, server.settings(), SMALL) as user:
        user.press("ctrl+t", "c", "m", "r", "enter", "down")
        await user.sees("No tasks yet")
        user.press("ctrl+g", "a", "space", "m", "c", "enter", "end")
        await user.sees("No teams yet")
        user.press("n")
        await user.sees("New team")
        await user.no_longer_sees("No teams yet")


async def test_quitting_with_work_running_asks_first(project, server):
    server.respond = script(stalls())
    async with using(project, server.settings()) as user:
        user.send(":task start Slow | slow")
        await user.sees("● Slow")
        await user.until(lambda: server.requests)
        user.press("ctrl+q")
        await user.sees("still running")
        user.press("enter")
        await user.no_longer_sees("still running")
        user.press("ctrl+q")
        await user.sees("still running")
        user.press("y")
        await user.until(lambda: user.app.return_code == 0)
    assert server.requests[0].disconnected.wait(10)
