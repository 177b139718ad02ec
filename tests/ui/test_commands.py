"""Commands that take time, as the user watches them."""

from tests.support.app_driver import commit_all, using
from tests.support.model_server import by_prompt, calls, script

# Each waits for a file, so the test says when it goes on.
STEPS = "echo first-$((1+1)); until [ -e go ]; do sleep 0.05; done; echo second-$((2+2)); sleep 60"


async def test_a_command_shows_its_output_and_moves_to_the_task_list(project, server):
    server.respond = script(calls("shell", command=STEPS), "It runs on.")
    async with using(project, server.settings(yes=True)) as user:
        user.send("Go")
        await user.sees("● Run echo", "│ first-2", "Ctrl+B background")
        user.press("ctrl+b")
        await user.sees("It runs on.", "in the background as", "1 running")
        assert "You will be told" not in user.screen()
        user.press("ctrl+t", "enter")
        await user.sees("x cancel", "first-2")
        assert "m message" not in user.screen()
        (project / "go").touch()
        await user.sees("second-4")
        user.press("escape", "c")
        await user.sees("■ echo first", "■ Background command")
        user.press("escape")
        await user.sees("Enter send")
        assert "Ctrl+B" not in user.screen()


async def test_the_users_own_command_is_live_and_then_shown_once(project, server):
    async with using(project, server.settings()) as user:
        user.send("!" + STEPS.replace("sleep 60", "exit 3"))
        await user.sees("● You run echo", "│ first-2")
        assert "Ctrl+B" not in user.screen()
        (project / "go").touch()
        await user.sees("✗ You ran echo", "code 3", "│ second-4")
        assert user.screen().count("first-2") == 1


async def test_a_childs_transcript_opens_in_the_middle_of_its_command(project, server):
    commit_all(project)
    delegates = calls("start_subagents", subagents=[{"role": "Builder", "prompt": "Build it."}])
    server.respond = by_prompt({"Delegate": script(delegates), "Build it": script(calls("shell", command=STEPS))})
    async with using(project, server.settings(yes=True, worktree=True)) as user:
        user.send("Delegate")
        await user.until(lambda: any("first-2" in getattr(event, "text", "") for event in heard(user)))
        user.press("ctrl+t", "enter")
        await user.sees("x cancel", "● Run echo", "│ first-2")


def heard(user):
    return user.app.link.state.replay()


async def test_the_goal_and_the_budget_stay_in_sight_until_the_goal_is_met(project, server):
    server.respond = script("Nothing to do.", calls("shell", command="until [ -e go ]; do sleep 0.05; done"))
    async with using(project, server.settings(yes=True, until="test -e go", token_budget=500_000)) as user:
        await user.sees("Goal test -e go", "500.0k tokens left")
        user.send("Go")
        await user.sees("✗ The goal still fails", "run 2 of 8", "● Run until")
        assert "Check the goal" not in user.screen()
        (project / "go").touch()
        await user.sees("✓ The goal is met")
        await user.no_longer_sees("Goal test")
