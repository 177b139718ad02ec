import pytest

from sythoria_tui.domain.entries import AssistantMessage, NoteToUser
from tests.support.model_server import Answer, calls, script, stalls
from tests.support.sessions import FIX, READ, chatting, until


async def test_it_reads_edits_and_runs(project, server):
    server.respond = script(READ, FIX, calls("shell", command="cat app.py"), "It adds now.")
    async with chatting(project, server.settings(yes=True)) as chat:
        assert await chat.send("Fix add.") == "It adds now."
    assert "a + b" in server.requests[-1].last
    assert server.requests[0].tokens <= 1600
    assert server.refusals == []


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (("read_file", '{"path": "app'), "not a JSON object"),
        (("read_file", "[1]"), "not a JSON object"),
        (("read_file", '{"path": NaN}'), "not a JSON object"),
        (("read_file", '{"path": ' + "[" * 5000), "not a JSON object"),
        (("read_file", {"path": 7}), "Bad arguments"),
        (("read_file", {}), "path"),
        (("no such tool", {}), "There is no tool"),
        (("read_file", '{"path": "\\ud800"}'), "does not exist"),
    ],
)
async def test_a_bad_call_is_an_error_result(project, server, call, told):
    server.respond = script(Answer(calls=[call, ("read_file", {"path": "app.py"})]), "Recovered.")
    async with chatting(project, server.settings()) as chat:
        assert await chat.send("Go.") == "Recovered."
    bad, good = server.requests[-1].said("tool")
    assert told in bad
    assert "a - b" in good


async def test_a_call_cut_off_by_the_output_limit_is_never_run(project, server):
    server.respond = script(Answer(calls=[("write_file", {"path": "half", "content": "x"})], finish="length"))
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Go.")
    assert not (project / "half").exists()
    assert "cut off" in server.requests[-1].last


async def test_the_step_limit_ends_with_findings_and_enter_goes_on(project, server):
    server.respond = lambda seen: calls("glob", pattern=f"*{len(seen.messages)}") if seen.tools else "So far, nothing."
    async with chatting(project, server.settings(max_steps=2)) as chat:
        await chat.send("")
        assert server.requests == []
        assert "partial" in await chat.send("Search.")
        assert [bool(seen.tools) for seen in server.requests] == [True, True, False]
        assert chat.status.can_continue
        await chat.send("")
        assert len(server.requests) == 6


async def test_a_cancel_closes_the_connection_and_keeps_the_words(project, server):
    server.respond = script(stalls("Half an answer"))
    async with chatting(project, server.settings()) as chat:
        await chat.session.submit("First")
        await until(lambda: chat.of("text"))
        await chat.session.submit("Waiting")
        assert chat.session.cancel() == ("Waiting",)
        await until(server.requests[0].disconnected.is_set)
        await chat.session.wait()
        assert [(each.text, each.stop) for each in await chat.entries(AssistantMessage)] == [
            ("Half an answer", "cancelled")
        ]
        await chat.send("Second")
    assert "Waiting" not in server.requests[-1].text


async def test_a_cancel_in_a_command_answers_every_call(project, server):
    server.respond = script(
        Answer(calls=[("shell", {"command": "touch began; sleep 60"}), ("shell", {"command": "touch late"})])
    )
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.session.submit("Go.")
        await until((project / "began").exists)
        chat.session.cancel()
        await chat.session.wait()
        await chat.send("And now?")
    assert len(server.requests[-1].said("tool")) == 2
    assert not (project / "late").exists()


async def test_a_cancel_before_the_turn_has_begun(project, server):
    async with chatting(project, server.settings()) as chat:
        await chat.session.submit("First")
        chat.session.cancel()
        assert await chat.send("Second") == "Stopped.\nDone."
    first, stopped, second = server.requests[-1].said("user")
    assert (first, second) == ("First", "Second") and "stopped this turn" in stopped


async def test_what_is_typed_meanwhile_reaches_the_next_step(project, server):
    held = stalls()
    held.calls = READ.calls
    server.respond = script(held)
    async with chatting(project, server.settings()) as chat:
        await chat.session.submit("First")
        await until(lambda: server.requests)
        await chat.session.submit("Also @app.py")
        assert chat.status.queued == ("Also @app.py",)
        held.gate.set()
        await chat.session.wait()
    assert len(server.requests) == 2
    assert server.requests[1].last.endswith("Also @app.py")
    assert "a - b" in server.requests[1].last


async def test_a_cut_stream_is_a_failure_and_retry_does_not_double_it(project, server):
    server.respond = script(Answer("Half", finish=None), "Whole.")
    async with chatting(project, server.settings()) as chat:
        await chat.refused("Go.")
        assert [each.level for each in await chat.entries(NoteToUser)] == ["fragment", "error"]
        assert await chat.send(":retry") == "Whole."
    assert server.requests[1].messages == server.requests[0].messages


async def test_a_model_without_tools_goes_on_without_them(project, server):
    server.respond = lambda seen: Answer("scripted does not support tools", status=400) if seen.defined else "Plain."
    async with chatting(project, server.settings()) as chat:
        assert "without tools" in await chat.send("Hello")
        assert await chat.send("Again") == "Plain."


async def test_instructions_load_at_the_first_request_and_again_when_edited(project, server):
    async with chatting(project, server.settings()) as chat:
        (project / "AGENTS.md").write_text("Indent with seven spaces.")
        await chat.send("One")
        (project / "AGENTS.md").write_text("Indent with tabs.")
        await chat.send("Two")
    first, second = (seen.said("system")[0] for seen in server.requests)
    assert "seven spaces" in first and "tabs" in second and "seven spaces" not in second


async def test_a_key_reaches_neither_the_store_nor_the_model(project, server, home, monkeypatch):
    key = "sk-test-0123456789abcdef"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    (project / "app.py").write_text(f"KEY = '{key}'\nresult = a - b\n")
    server.respond = script(READ, FIX, calls("shell", command="env; cat app.py"), f"It is {key}")
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send(f"My key is {key}, see @app.py")
        await chat.send(":undo")
    assert (project / "app.py").read_text() == f"KEY = '{key}'\nresult = a - b\n"
    assert not any(key in seen.text for seen in server.requests)
    assert not any(key.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())


async def test_broken_text_spoils_no_later_request(project, server):
    server.respond = script(calls("shell", command=r"printf '\xff\x00\x1b[31mred'"), "A lone \ud83d half\u2028here")
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Typed \udc80 badly")
    async with chatting(project, server.settings(), "latest") as chat:
        await chat.send("Next")
    assert "A lone \ufffd half\u2028here" in server.requests[-1].text
