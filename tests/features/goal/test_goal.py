import json
import os
import sys
import time

import pytest

from tests.support.model_server import Answer, calls, script
from tests.support.sessions import FIX, READ, chatting, prose, run_command, starts, until

ADDS = "grep -q 'a + b' app.py || { echo 'FAILED test_add - 1 != 3'; exit 1; }"


def ending(chat):
    result = chat.of("result")[-1]
    return result.status, result.reason


def ever_new(seen):
    return calls("glob", pattern=f"*{len(seen.messages)}") if seen.tools else "So far, nothing."


async def test_a_model_that_stops_early_is_sent_on_until_the_goal_is_met(project, server):
    server.respond = script("It is fine.", FIX, "Fixed.")
    async with chatting(project, server.settings(yes=True, until=ADDS)) as chat:
        await chat.send("Fix add.")
        assert (ending(chat), chat.of("result")[-1].text, chat.status.goal) == (("done", None), "Fixed.", "")
    first, second, _ = server.requests
    assert "FAILED test_add" in first.last
    assert "FAILED test_add" in second.last and "changed no file" in second.last


async def test_a_goal_that_passes_at_first_ends_nothing(project, server):
    server.respond = script(calls("shell", command="rm app.py"), "Gone.")
    async with chatting(project, server.settings(yes=True, until="test -e app.py", max_runs=2)) as chat:
        await chat.send("Tidy up.")
        assert "after 2 runs" in chat.of("result")[-1].why
        assert (ending(chat), chat.status.goal) == (("partial", "goal"), "test -e app.py")


async def test_the_goal_needs_no_consent_and_never_runs_in_plan(project, server):
    async with chatting(project, server.settings(mode="plan")) as chat:
        assert "not run in Plan" in await chat.send(":until touch ran")
        assert "not run in Plan" in await chat.send("Think.")
        assert not (project / "ran").exists()
        await chat.send(":mode agent")
        await chat.send("Act.")
        assert (project / "ran").exists() and ending(chat) == ("done", None)


@pytest.mark.parametrize("goal", ["no-such-program", "echo 'open", "true &&"])
async def test_a_goal_that_cannot_start_gives_up_early_and_says_why(project, server, goal):
    async with chatting(project, server.settings(until=goal)) as chat:
        await chat.send("Go.")
        assert "cannot be parsed" in chat.of("result")[-1].why
        assert (ending(chat), len(server.requests)) == (("partial", "goal"), 1)


async def test_a_goal_that_never_ends_is_stopped_and_named(project, server):
    async with chatting(project, server.settings(until="sleep 600", command_timeout=0.2, max_runs=1)) as chat:
        assert "timed out" in await chat.send("Go.")
        assert ending(chat) == ("partial", "goal")


async def test_a_turn_that_rewrites_the_goals_script_is_not_done(project, server):
    (project / "check.sh").write_text("exit 1\n")
    server.respond = script(calls("edit_file", path="check.sh", old="exit 1", new="exit 0"))
    async with chatting(project, server.settings(yes=True, until="sh check.sh")) as chat:
        await chat.send("Go.")
        assert (ending(chat), chat.of("result")[-1].check_changed) == (("partial", "check"), ("check.sh",))


async def test_a_turn_that_writes_its_own_check_is_reported(project, server):
    server.respond = script(calls("write_file", path="check.sh", content="exit 0\n"))
    async with chatting(project, server.settings(yes=True, until="sh check.sh")) as chat:
        await chat.send("Go.")
        assert (ending(chat), chat.of("result")[-1].check_changed) == (("done", None), ("check.sh",))


async def test_only_the_last_run_ends_with_a_request_without_tools(project, server):
    server.respond = ever_new
    async with chatting(project, server.settings(max_steps=2, max_runs=3)) as chat:
        await chat.send("Go.")
        assert ending(chat) == ("partial", "steps")
    assert [bool(seen.tools) for seen in server.requests] == [True] * 6 + [False]


async def test_a_spent_budget_starts_no_request_until_it_is_raised(project, server):
    server.respond = script(READ, "It subtracts.")
    async with chatting(project, server.settings(token_budget=100)) as chat:
        assert "100 tokens is spent" in await chat.send("Go.")
        assert (ending(chat), len(server.requests), chat.status.tokens_left) == (("partial", "budget"), 1, 0)
        await chat.send(":budget tokens 100000")
        assert await chat.send("") == "It subtracts."


async def test_the_budget_binds_children(project, server):
    server.respond = script(starts("one", "two"))
    async with chatting(project, server.settings(token_budget=100)) as chat:
        await chat.send("Go.")
        assert (ending(chat), len(server.requests)) == (("partial", "budget"), 1)
        assert chat.run("one").state == chat.run("two").state == "partial"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (":budget tokens 0", "above zero"),
        (":budget tokens lots", "'lots'"),
        (":budget tokens 1.5", "whole number"),
        (":budget cost nan", "above zero"),
        (":budget cost 5", "price of scripted is unknown"),
        (":budget time 5", "'time'"),
    ],
)
async def test_a_bad_budget_is_refused_with_the_cause(project, server, command, cause):
    async with chatting(project, server.settings()) as chat:
        assert cause in await chat.refused(command)
        assert await chat.send(":budget") == "There is no budget.\n"


async def test_a_stopped_goal_is_killed_and_the_turn_is_cancelled(project, server):
    async with chatting(project, server.settings(until="echo begun; sleep 600")) as chat:
        await chat.session.submit("Go.")
        await until(lambda: chat.of("output"))
        chat.session.cancel()
        await until(lambda: chat.of("result"))
        assert ending(chat) == ("cancelled", None)
        assert chat.of("call")[-1].state == "cancelled" and "begun" in chat.of("call")[-1].result


@pytest.mark.parametrize(
    ("answers", "flags", "code", "result"),
    [
        ([FIX, "Fixed."], ["--yes", "--until", ADDS], 0, ("done", None, 0)),
        ([FIX, "Fixed."], ["--until", ADDS, "--max-runs", "1"], 3, ("partial", "denied", 1)),
        ([READ, "Half."], ["--max-steps", "1"], 3, ("partial", "steps", 0)),
        ([Answer("No.", status=400)], [], 1, ("failed", None, 0)),
    ],
)
def test_the_exit_code_and_the_result_tell_the_truth(project, server, answers, flags, code, result):
    server.respond = script(*answers)
    status, printed, _ = run_command(project, *server.flags(), *flags, "--json", "-p", "Fix add.")
    (told,) = [event for event in map(json.loads, printed.splitlines()) if event["type"] == "result"]
    assert (status, (told["status"], told.get("reason"), told["denied"])) == (code, result)


async def test_the_goal_sees_a_quick_edit_that_keeps_a_python_files_size(project, server, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    soon = int(time.time()) + 60
    os.utime(project / "app.py", (soon, soon))
    server.respond = script(FIX)
    goal = f"{sys.executable} -c 'import app; assert app.add(1, 2) == 3'"
    async with chatting(project, server.settings(yes=True, until=goal)) as chat:
        await chat.send("Fix add.")
        assert ending(chat) == ("done", None)
    assert (project / "app.py").stat().st_mtime == soon + 1


async def test_a_summary_turn_holds_the_goal(project, server):
    server.respond = script(prose(1, 600))
    async with chatting(project, server.settings()) as chat:
        await chat.send("Talk.")
        await chat.send(":until test -e app.py")
        await chat.send(":compact")
        await chat.send(":until off")
        await chat.send("Go on.")
    assert "The gist of it." in server.requests[-1].text and "test -e app.py" in server.requests[-1].text
