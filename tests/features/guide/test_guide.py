import sys
from types import SimpleNamespace

import pytest

from sythoria_tui.agent.course import Course
from sythoria_tui.domain.entries import ToolResult
from sythoria_tui.features.goal.check import Check
from sythoria_tui.features.goal.plugin import Goal
from tests.support.model_server import calls, script
from tests.support.sessions import FIX, chatting

CHECK = f"{sys.executable} -B check.py"


def shows(body, name="add"):
    return f"It subtracts.\n```python\ndef {name}(a, b):\n    return {body}\n```"


@pytest.fixture
def guided(project, server, monkeypatch):
    """The loopback server stands in for a built-in SmolLM."""

    async def nothing():
        pass

    async def launch(*_):
        facts = {"model": "smol", "window": 16_384, "tiny": False, "guided": True, "alive": True}
        return SimpleNamespace(url=server.settings().base_url, key="a-key-of-its-own", aclose=nothing, **facts)

    monkeypatch.setattr("sythoria_tui.providers.local.launch.launch", launch)
    (project / "check.py").write_text("from app import add\nassert add(1, 2) == 3\n")
    return lambda **changes: chatting(
        project, server.settings(**{"provider": "local", "base_url": None, "yes": True, "until": CHECK} | changes)
    )


async def test_a_rewritten_function_becomes_an_edit_that_can_be_undone(project, server, guided):
    server.respond, before = script(shows("a + b")), (project / "app.py").read_text()
    async with guided() as chat:
        await chat.send("check.py fails. Fix app.py.")
        assert chat.of("result")[-1].status == "done"
        assert [(r.tool, r.path) for r in await chat.entries(ToolResult)] == [
            ("read_file", "app.py"),
            ("edit_file", "app.py"),
        ]
        assert (project / "app.py").read_text() == before.replace("a - b", "a + b")
        await chat.send(":undo")
    assert (project / "app.py").read_text() == before
    (seen,) = server.requests
    assert not seen.tools and seen.body["grammar"] and "a - b" in str(seen.messages)


async def test_a_run_holds_three_tries_and_those_that_fail_leave_nothing(project, server, guided):
    server.respond, before = lambda seen: shows("a * b * 1000"), (project / "app.py").read_bytes()
    async with guided(max_runs=2) as chat:
        assert "app.py is as it was" in await chat.send("Fix app.py.")
        assert (chat.of("result")[-1].reason, len(server.requests)) == ("goal", 6)
    assert (project / "app.py").read_bytes() == before


async def test_each_try_starts_afresh_and_is_asked_another_way(server, guided):
    server.respond = script(shows("a * b"), shows("a - b"), shows("b + a"))
    async with guided() as chat:
        await chat.send("Fix app.py.")
        assert chat.of("result")[-1].status == "done"
    first, second, third = server.requests
    assert first.messages[:-1] == second.messages[:-1] == third.messages[:-1]
    assert len({seen.last for seen in server.requests}) == 3


async def test_after_three_replies_that_fit_nowhere_the_model_gets_its_tools(server, guided):
    server.respond = script(shows("1", name="other"), "No code.", "None.", FIX, "Fixed.")
    async with guided() as chat:
        await chat.send("Fix app.py.")
        assert chat.of("result")[-1].status == "done"
    assert [bool(seen.tools) for seen in server.requests] == [False, False, False, True, True]


async def test_the_edit_needs_consent_as_any_other(project, server, guided):
    server.respond = script(shows("a + b"), "I was not allowed to.")
    async with guided(yes=False, max_runs=1) as chat:
        await chat.send("Fix app.py.")
        assert (await chat.entries(ToolResult))[-1].denied
    assert "a - b" in (project / "app.py").read_text()


@pytest.mark.parametrize("asked", ["Fix it.", "Fix check.py.", "Fix test_app.py.", "Fix ../app.py and big.py."])
async def test_without_a_fit_file_to_rewrite_the_model_gets_its_tools(project, server, guided, asked):
    (project / "test_app.py").write_text("def add(a, b):\n    return 0\n")
    (project / "big.py").write_text("x = 1\n" * 5000)
    server.respond = script(calls("glob", pattern="*"), shows("a + b"))
    async with guided(max_runs=1) as chat:
        await chat.send(asked)
        assert [result.tool for result in await chat.entries(ToolResult)] == ["glob"]


@pytest.mark.parametrize("changes", [{"until": None}, {"until": "true"}, {"mode": "plan"}])
async def test_without_a_failing_goal_code_in_a_reply_changes_nothing(project, server, guided, changes):
    server.respond = script(shows("a + b"))
    async with guided(**changes) as chat:
        await chat.send("How would you fix app.py?")
    assert "a - b" in (project / "app.py").read_text() and "grammar" not in server.requests[0].body


async def test_a_child_that_is_given_a_check_works_towards_it_and_is_guided(project, server, guided):
    server.respond = script(*[shows("a - b")] * 4, shows("a + b"))
    async with guided(until=None) as user:
        chat = user.session.engine.session.chat
        tools = await chat.toolbox.for_chat(chat.agent, chat.agent.spec)
        spec = await chat.tree.child_spec(chat.agent.spec, tools, "subagent", "builder", may_write=True)
        await chat.tree.commit(child := chat.tree.draft(chat.agent, spec, "Fix"), "Fix app.py.")
        chat.plugin(Goal).assign(child, Check(CHECK, chat.loop.pipeline))
        await chat.loop.begin(child)
        outcome = await chat.loop.work(course := Course(child, most_runs=4))
    assert (outcome.state, outcome.checked, course.number) == ("done", True, 2)
    assert "a + b" in (project / "app.py").read_text()
