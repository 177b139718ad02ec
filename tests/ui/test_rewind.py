import pytest

from tests.support.app_driver import SMALL, WIDE, using
from tests.support.model_server import script
from tests.support.sessions import FIX, shell


async def two_turns(user, server):
    server.respond = script(FIX, "Fixed.", shell("echo 'fresh [/b]' > new.txt; rm app.py"), "Moved.")
    user.send("Fix add")
    await user.sees("1 file changed, +1 −1")
    await user.idle()
    user.send("Move [/it]")
    await user.sees("2 files changed, +1 −2")
    await user.idle()


@pytest.mark.parametrize("size", [WIDE, SMALL])
async def test_the_picker_shows_each_turns_diff_and_gives_the_message_back(project, server, size):
    async with using(project, server.settings(yes=True), size) as user:
        await two_turns(user, server)
        user.press("escape", "escape")
        await user.sees("Move [/it]", "2 files would go back", "deleted  app.py", "fresh [/b]")
        user.press("up")
        await user.sees("2 turns", "modified app.py", "return a - b")
        user.press("enter")
        await user.sees("Rewind 2 turns", "Changed by commands", "[x] new.txt")
        user.press("enter")
        await user.has_draft("Fix add")
        await user.sees("Rewound to before", "new.txt (removed)")
        assert "Moved." not in user.screen()
    assert "a - b" in (project / "app.py").read_text() and not (project / "new.txt").exists()


async def test_a_diff_opens_from_the_command_and_from_a_turns_line(project, server):
    async with using(project, server.settings(yes=True)) as user:
        await two_turns(user, server)
        user.send(":diff")
        await user.sees("This conversation", "2 files", "return a - b")
        assert "diff --git" not in user.screen() and "@@" not in user.screen()
        user.press("escape")
        await user.sees("Fixed.")
        row = user.screen().split("\n").index(user.line("2 files changed"))
        await user.pilot.click(user.app.main.chat, offset=(8, row))
        await user.sees("This turn", "D app.py", "return a + b")


async def test_an_undo_first_lists_what_commands_changed_and_leaves_out_what_the_user_says(project, server):
    server.respond = script(FIX, shell("touch '[a]' mine"), shell("sleep 60", background=True))
    async with using(project, server.settings(yes=True)) as user:
        user.send("Go.")
        await user.sees("3 files changed")
        await user.idle()
        (project / "late").touch()
        user.send(":undo")
        await user.sees("3 files would go back", "[x] [a]", "[x] app.py", "Changed after the turn", "[ ] late")
        user.press("down", "space", "end", "space", "enter")
        await user.sees("late (removed)")
    assert [path.name for path in sorted(project.iterdir())] == ["app.py", "mine"]
