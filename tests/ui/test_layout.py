import pytest

from tests.support.app_driver import commit_all, using
from tests.support.model_server import calls, script, stalls


async def test_the_side_panes_take_room_only_while_they_have_a_use(project, server):
    commit_all(project)
    server.respond = lambda seen: stalls()
    async with using(project, server.settings()) as user:
        chat = user.app.main.chat
        await user.sees("Tasks", "Team board", "on main")
        assert chat.size.width > 100
        user.press("ctrl+t")
        await user.sees("No tasks yet")
        user.press("escape")
        await user.until(lambda: chat.size.width > 100)
        for name in ("Red", "Blue"):
            user.send(f":team start {name} || Tests | Look.")
        await user.sees("Red ━", "Blue ━")


async def test_no_width_is_too_narrow(project, server):
    server.respond = lambda seen: stalls("A **long** 語 answer\n```py\nx = 1\n```\n| a | b |\n|-|-|\n| 1 | 2 |\n")
    async with using(project, server.settings(until="false")) as user:
        user.send(":team start Red || Tests | Look.")
        user.send("Go")
        await user.sees("x = 1")
        for keys in ([], ["ctrl+t"], ["ctrl+g"], ["f1"], ["escape", "escape", "ctrl+p"], [*"sessions", "enter"]):
            await user.pilot.resize_terminal(60, 20)
            user.press(*keys)
            if "enter" in keys:
                await user.sees("❯ Go", "1 message")
            for size in ((4, 40), (1, 1)):
                await user.pilot.resize_terminal(*size)
                await user.pilot.pause()
        await user.pilot.resize_terminal(120, 40)
        user.press("escape")
        await user.sees("x = 1")


@pytest.mark.parametrize(("text", "width"), [("Mend it", 18), ("Mend it " * 20, 30)])
async def test_a_to_do_list_alone_is_narrow(project, server, text, width):
    server.respond = script(calls("todo", items=[{"text": text, "state": "doing"}]), "Planned.")
    async with using(project, server.settings()) as user:
        user.send("Go")
        await user.sees("Planned.", "● Mend it")
        assert user.app.main.board.outer_size.width == width


async def test_a_short_to_do_list_leaves_its_room_to_the_tasks(project, server):
    plan = calls("todo", items=[{"text": "Mend it", "state": "doing"}])
    server.respond = script(plan, calls("shell", command="sleep 60", background=True), "Started.")
    async with using(project, server.settings(yes=True)) as user:
        user.send("Go")
        await user.sees("Started.", "● Mend it")
        await user.until(lambda: user.app.main.board.outer_size.height == 3)
        await user.until(lambda: "Ready" in user.app._window_title)  # a command in the background is no work
