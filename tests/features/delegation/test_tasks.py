import pytest

from sythoria_tui.protocol.requests import Conversations
from tests.support.model_server import by_prompt, calls, script, stalls
from tests.support.sessions import chatting, until


async def test_a_report_enters_the_next_request_once_and_starts_no_turn(project, server):
    server.respond = by_prompt({"Count": script(calls("shell", command="touch made"), "FINDING: two."), "": script()})
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("/task start Tests | Count a | b in @app.py")
        task = await chat.reaches("Tests", "done")
        assert len(server.requests) == 2
        assert all(part in server.requests[0].last for part in ("Count a | b", "return a - b"))
        await chat.send("What came back?")
        await chat.send("And?")
        assert "FINDING: two." in await chat.send(f":task show {task}")
    assert server.requests[-1].text.count("FINDING: two.") == 1
    assert not (project / "made").exists()


async def test_a_task_outlives_esc_and_a_restart_leaves_it_to_resume(project, server):
    server.respond = script(stalls("Half found."), "All found.")
    async with chatting(project, server.settings()) as chat:
        await chat.send(":task start Slow | Look.")
        await until(lambda: chat.of("delta"))
        chat.session.cancel()
        assert "running" in await chat.send(":task list")
    async with chatting(project, server.settings(), "latest") as chat:
        task = await chat.reaches("Slow", "interrupted")
        await chat.send(f":task resume {task}")
        await chat.reaches("Slow", "done")
        assert "done" in await chat.refused(f":task cancel {task}")
        assert ":task message" in await chat.refused(f":task resume {task}")
    assert "Half found." in server.requests[-1].text


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (":task start Title |  ", "prompt is empty"),
        (":task start | prompt", "title is empty"),
        (":task start", "missing"),
        (":task cancel nosuch", "no task 'nosuch'"),
        (":task stop x", "There is no command"),
        (":team start Alone | A plan", "1 to 4"),
        (":team start Big" + "".join(f" || S{n} | Look." for n in range(5)), "1 to 4"),
        (":team start T || A | x || a | y", "name of its own"),
        (":team start T || Coordinator | x", "name of its own"),
        (":team start T || A", "A | is missing"),
        (":team start || A | x", "name is empty"),
        (":team add t9 Something", "no team 't9'"),
    ],
)
async def test_a_bad_form_starts_nothing_and_shows_the_right_one(project, server, command, cause):
    async with chatting(project, server.settings()) as chat:
        said = await chat.refused(command)
        assert cause in said
        assert command.split()[0] in said
        assert chat.of("run") == []
        assert await chat.ask(Conversations()) == []
