from tests.support.app_driver import SMALL, using
from tests.support.model_server import Answer, calls, script

CHECK = "echo '=== FAILURES ==='; echo 'FAILED t.py::test_add - assert 0 == 4'; exit 1\n"


async def test_the_card_shows_why_and_one_key_opens_the_diff_and_one_allows_the_changes(project, server):
    (project / "check.sh").write_text(CHECK)
    server.respond = script(calls("edit_file", path="check.sh", old="exit 1", new="exit 0"), "It passes.")
    async with using(project, server.settings(yes=True, until="sh check.sh", max_runs=1), SMALL) as user:
        user.send("Fix it.")
        await user.sees("Not done", "Failing  t.py::test_add: assert 0 == 4", "check.sh +1 −1", "F4 allow")
        assert "file changed" not in user.screen()
        user.press("f3")
        await user.no_longer_sees("Not done")
        await user.sees("exit 0")
        user.press("escape")
        await user.sees("Not done")
        user.press("f4")
        await user.sees("Done: the goal is met", "Test changes were allowed")
        assert "F4" not in user.screen()


async def test_a_failing_goal_shows_its_tests_and_not_the_runners_banners(project, server):
    async with using(project, server.settings(until=CHECK, max_runs=1)) as user:
        user.send("Fix it.")
        await user.sees("Not done", "│ t.py::test_add: assert 0 == 4")
        assert "│ ===" not in user.screen()


async def test_giving_up_gets_no_tick(project, server):
    server.respond = script(calls("blocked", reason="No spec."))
    async with using(project, server.settings(until="false")) as user:
        user.send("Fix it.")
        await user.sees("Not done: blocked", "■ Blocked: No spec.")
        assert "✓" not in user.screen()


async def test_an_investigation_that_was_cut_short_gets_no_tick(project, server):
    chat = script(calls("task", description="Look", prompt="Search on."), "Heard.")
    cut_off = Answer("So far", finish="length")
    server.respond = lambda request: cut_off if "Search on." in request.said("user")[0] else chat(request)
    async with using(project, server.settings()) as user:
        user.send("Go")
        await user.sees("Heard.", "■ Investigate Look · 0 of 1 done")
