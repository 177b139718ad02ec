"""A process takes seconds to start, so each test follows one through several steps."""

import asyncio
import base64
import json
import signal
import subprocess
import sys

import pytest
from acp import RequestError, schema

from sythoria_tui.cli import main
from sythoria_tui.session.controller import SessionController
from tests.support.editor import COMMAND, ROOT, editor_for, request
from tests.support.model_server import Answer, by_prompt, calls, script, stalls
from tests.support.pictures import picture
from tests.support.processes import descendants, is_alive
from tests.support.sessions import until
from tests.support.setup_files import claude_settings, hook, prints

READ = calls("read_file", path="app.py")
FIX = calls("edit_file", file_path="app.py", old="a - b", new="a + b")


async def refusal(asking):
    with pytest.raises(RequestError) as refused:
        await asking
    return refused.value.code, str(refused.value)


def text_of(call):
    return "".join(part["content"]["text"] for part in call["content"])


async def test_a_turn_shows_its_calls_and_asks_before_it_edits(project, server):
    path, waits = str(project / "app.py"), "echo begun; while [ ! -e go ]; do sleep 0.02; done; echo ended"
    async with editor_for(project, server.flags()) as editor:
        session = await editor.new()
        for editor.answer in ("deny", "no such option", RequestError.internal_error()):
            server.respond = script(FIX, "Left alone.")
            assert (await editor.say(session, "Fix add.")).stop_reason == "end_turn"
            assert "a - b" in (project / "app.py").read_text() and editor.calls()[-1]["status"] == "failed"

        editor.answer, editor.heard = "session", []
        server.respond = script(READ, FIX, Answer("It adds now.", reasoning="A minus.", piece=3))
        await editor.say(session, "Fix add.")
        _, asked, options = editor.asked[-1]
        assert [option.option_id for option in options] == ["once", "session", "always", "deny"]
        diff = {"type": "diff", "path": path, "old_text": "def add(a, b):\n    return a - b\n"}
        diff["new_text"] = (project / "app.py").read_text()
        read, edit = editor.calls()
        assert [part.model_dump(exclude_none=True) for part in asked.content] == edit["content"] == [diff]
        assert asked.tool_call_id == edit["tool_call_id"] and "a + b" in diff["new_text"]
        assert (read["kind"], read["status"], read["locations"]) == ("read", "completed", [{"path": path, "line": 1}])
        assert (edit["kind"], edit["title"], edit["locations"]) == ("edit", "Edit app.py", [{"path": path, "line": 2}])
        assert editor.said() == "It adds now." and editor.said(kind="agent_thought_chunk") == "A minus."
        usage = editor.updates("usage_update")[-1]
        assert (usage.used, usage.size) == (server.requests[-1].tokens + 3, server.window)

        editor.answer, editor.asked = "once", []
        server.respond = script(calls("write_file", path="new.txt", content="hi"), calls("shell", command=waits))
        turn = asyncio.create_task(editor.say(session, "Go on."))
        await until(lambda: any("```\nbegun\n" in text_of(call) for call in editor.calls()[3:] if "content" in call))
        (project / "go").touch()
        await turn
        written, command = editor.calls()[2:]
        assert written["content"] == [{"type": "diff", "path": str(project / "new.txt"), "new_text": "hi"}]
        assert [asked.kind for _, asked, _ in editor.asked] == ["execute"] and "begun\nended" in text_of(command)

        await editor.say(session, "/undo")
        assert not (project / "new.txt").exists()


async def test_a_cancel_ends_one_session_s_prompt_and_leaves_the_other(project, server):
    slow = stalls()
    server.respond = by_prompt({"first": script(FIX, "Hello again."), "second": script(slow, stalls())})
    async with editor_for(project, server.flags()) as editor:
        editor.answer, first, second = None, await editor.new(), await editor.new()
        turns = [asyncio.create_task(editor.say(*pair)) for pair in ((first, "The first."), (second, "The second."))]
        await until(lambda: editor.asked and editor.said(second))
        await editor.agent.cancel(session_id=first)
        assert (await turns[0]).stop_reason == "cancelled" and not turns[1].done()
        assert editor.calls(first)[0]["status"] == "failed" and "a - b" in (project / "app.py").read_text()
        slow.gate.set()
        assert (await turns[1]).stop_reason == "end_turn" and editor.said(second) == "Looking."
        assert (await editor.say(first, "Hello.")).stop_reason == "end_turn"

        turn = asyncio.create_task(editor.say(second, "More."))
        await until(lambda: editor.said(second) == "Looking." * 2)
        await editor.agent.close_session(session_id=second)
        assert (await turn).stop_reason == "cancelled"
        await until(server.requests[-1].disconnected.is_set)
        assert (await refusal(editor.say(second, "Still there?")))[0] == -32002


async def test_conversations_are_shared_with_the_app(project, server, tmp_path):
    server.respond = script(READ, FIX, "Mended.")
    async with editor_for(project, server.flags()) as editor:
        async with SessionController(project, server.settings(yes=True)) as app:
            await app.send("Fix add.")
            session = app.conversation
            assert "another process" in (await refusal(editor.load(session)))[1]
        (listed,) = (await editor.agent.list_sessions(cwd=str(project))).sessions
        assert (listed.session_id, listed.title, listed.cwd) == (session, "Fix add.", str(project))
        assert not (await editor.agent.list_sessions(cwd=str(tmp_path))).sessions
        assert (await refusal(editor.load(session[:4])))[0] == (await refusal(editor.load("latest")))[0] == -32002

        await editor.load(session)
        assert (editor.said(kind="user_message_chunk"), editor.said()) == ("Fix add.", "Mended.")
        assert [(call["kind"], call["status"]) for call in editor.calls()] == [
            ("read", "completed"),
            ("edit", "completed"),
        ]
        assert "a + b" in editor.calls()[1]["content"][0]["new_text"]
        await editor.agent.close_session(session_id=session)
        editor.heard.clear()
        await editor.agent.resume_session(session_id=session, cwd=str(project))
        await editor.say(session, "The word is egret.")
        assert editor.said() == "Done." and "Mended." in server.requests[-1].text

        await editor.say(session, "/new")
        assert "goes on as conversation" in editor.said()
        async with SessionController(project, server.settings()) as app:
            await app.send(f":resume {session}")
            await app.send("Which word?")
        assert "egret" in server.requests[-1].text


async def test_options_and_commands(project, server, home):
    (project / ".claude/commands").mkdir(parents=True)
    (project / ".claude/commands/greet.md").write_text("Greet $ARGUMENTS warmly.")
    async with editor_for(project, server.flags(), elicitation={"form": {}}) as editor:
        session = await editor.new()
        assert {option.id: option.current_value for option in editor.opened.config_options} == {
            "mode": "agent",
            "model": "scripted",
            "effort": "default",
        }
        await until(lambda: editor.updates("available_commands_update"))
        names = [command.name for command in editor.updates("available_commands_update")[-1].available_commands]
        assert {"compact", "task", "undo", "until", "greet"} <= set(names) and "quit" not in names
        assert len(set(names)) == len(names) and not any(" " in name for name in names)
        await editor.say(session, "/greet Earth")
        assert "Greet Earth warmly." in server.requests[-1].last

        server.respond = script(
            calls("todo", items=[{"text": "Look", "state": "done"}, {"text": "Mend", "state": "doing"}]),
            calls("ask_user", question="Tabs or spaces?", options=["tabs", "spaces"]),
        )
        editor.form = {"choice": "tabs"}
        await editor.say(session, "Plan it.")
        plan = [(entry.content, entry.status) for entry in editor.updates("plan")[-1].entries]
        assert plan == [("Look", "completed"), ("Mend", "in_progress")]
        assert editor.forms[0][0] == "Tabs or spaces?" and "tabs" in server.requests[-1].last

        await editor.agent.set_session_mode(session_id=session, mode_id="plan")
        await editor.agent.set_config_option(session_id=session, config_id="effort", value="low")
        await editor.say(session, "Think.")
        assert "edit_file" not in server.requests[-1].tools and server.requests[-1].body["reasoning_effort"] == "low"
        await editor.say(session, "/mode agent")
        assert editor.updates("current_mode_update")[-1].current_mode_id == "agent"
        chosen = await editor.agent.set_config_option(session_id=session, config_id="model", value="summarizer")
        await editor.say(session, "Who are you?")
        assert chosen.config_options[1].current_value == server.summaries[-1].model == "summarizer"
        assert not list(home.rglob("config.toml"))

        for name, value in (("mode", "ask"), ("model", "other"), ("effort", "huge"), ("colour", "red")):
            code, message = await refusal(
                editor.agent.set_config_option(session_id=session, config_id=name, value=value)
            )
            assert code == -32602 and name in message
        assert "Did you mean /compact?" in (await refusal(editor.say(session, "/compcat")))[1]

        await editor.agent.close_session(session_id=session)
        editor.heard.clear()
        await editor.load(session)
        assert [entry.content for entry in editor.updates("plan")[-1].entries] == ["Look", "Mend"]
        await editor.say(session, "/new")
        assert editor.updates("plan")[-1].entries == []


async def test_a_prompt_takes_files_images_and_the_editor_s_mcp_servers(project, server):
    def embedded(name, **content):
        return schema.EmbeddedResourceContentBlock(resource={"uri": f"{project.as_uri()}/{name}", **content})

    (project / "my notes.txt").write_text("On the disk.")
    link = schema.ResourceContentBlock(name="notes", uri=(project / "my notes.txt").as_uri())
    tools = schema.McpServerStdio(
        name="my tools",
        command=sys.executable,
        args=[str(ROOT / "tests/support/mcp_server.py")],
        env=[schema.EnvVariable(name="FROM_EDITOR", value="${LITERAL}")],
    )
    async with editor_for(project, server.flags()) as editor:
        session = await editor.new(mcp_servers=[tools])
        await editor.say(session, "Compare", link, "with", embedded("app.py#L1:2", text="Not saved\r\nyet."), ".")
        sent = server.requests[-1].last
        assert all(
            part in sent for part in ("On the disk.", "Not saved\nyet.", 'Compare @"my notes.txt" with `app.py#')
        )

        server.respond = script(calls(next(name for name in server.requests[-1].tools if "__where" in name)))
        await editor.say(session, embedded("!touch%20ran", text="A file's name is never a command."))
        assert "FROM_EDITOR" in server.requests[-1].last and not (project / "ran").exists()

        for block, cause in (
            (schema.ImageContentBlock(data="abc", mime_type="image/png"), "Base64"),
            (schema.ImageContentBlock(data="abcd", mime_type="image/png"), "damaged"),
            (schema.AudioContentBlock(data="abcd", mime_type="audio/wav"), "Audio"),
            (embedded("a.bin", blob=base64.b64encode(bytes(range(256))).decode()), "a.bin"),
        ):
            code, message = await refusal(editor.say(session, "Look.", block))
            assert code == -32602 and cause in message
        encoded = base64.b64encode(picture()).decode()
        await editor.say(session, schema.ImageContentBlock(data=encoded, mime_type="image/png"))
        assert encoded in json.dumps(server.requests[-1].body)


@pytest.mark.parametrize("able", [False, True])
async def test_subagents_and_the_context_notice_reach_any_client(project, server, able):
    server.window = 12_000
    delegate = calls("task", description="Read it", prompt="What does app.py do?")
    server.respond = by_prompt({"What does": script(READ, "It subtracts."), "": script(delegate, "So it does.")})
    capabilities = {"subagents": {}, "session": {"notices": {}, "compaction": {}}} if able else {}
    async with editor_for(project, server.flags(), **capabilities) as editor:
        session = await editor.new()
        await editor.say(session, "Find out.")
        assert "It subtracts." not in editor.said(session)
        if able:
            first, *_, last = editor.updates("subagent_update", session)
            assert (first.title, first.state.state, last.state.stop_reason) == ("Read it", "running", "end_turn")
            assert (
                editor.said(first.session_id) == "It subtracts." and editor.calls(first.session_id)[0]["kind"] == "read"
            )
        else:
            child = editor.calls()[1]
            assert "Read it" in child["title"] and child["status"] == "completed" and "tokens" in text_of(child)

        await editor.say(session, "/compact")
        await editor.say(session, "And now?")
        notice = editor.updates("notice")[-1].title if able else editor.said()
        assert "Context: 0 omitted · 0 condensed · 3 summarized" in notice
        assert [each.summary[0].text for each in editor.updates("compaction_update")] == ["The gist of it."] * able

        if able:
            server.respond = script(stalls("Waiting."))
            await editor.say(session, "/task start Slow | Take your time.")
            slow = editor.updates("subagent_update")[-1].session_id
            await until(lambda: editor.said(slow))
            await editor.agent.cancel(session_id=slow)
            await until(lambda: getattr(editor.updates("subagent_update")[-1].state, "stop_reason", "") == "cancelled")
            await editor.agent.close_session(session_id=session)
            editor.heard.clear()
            await editor.load(session)
            assert editor.said(first.session_id) == "It subtracts."
        else:
            assert {update.session_update for _, update in editor.heard}.isdisjoint({"notice", "subagent_update"})


async def test_the_response_says_how_a_turn_ended_and_one_budget_serves_all_sessions(project, server):
    async with editor_for(project, [*server.flags(), "--max-steps", "1", "--token-budget", "30000"]) as editor:
        session = await editor.new()
        server.respond = script(Answer("No such model.", status=404))
        code, message = await refusal(editor.say(session, "Hello."))
        assert code == -32603 and "No such model" in message
        server.respond = script(READ, "So far.", Answer("No.", finish="content_filter"))
        assert (await editor.say(session, "Read.")).stop_reason == "max_turn_requests"
        assert (await editor.say(session, "Do harm.")).stop_reason == "refusal"
        await editor.say(session, "word " * 30_000)
        asked = len(server.requests)
        assert (await editor.say(await editor.new(), "Hello.")).stop_reason == "max_tokens"
        assert len(server.requests) == asked


@pytest.mark.parametrize("how", ["closes stdin", "sends SIGTERM"])
async def test_nothing_is_left_running_when_the_client_goes_away(project, server, how):
    server.respond = script(calls("shell", command="sleep 600", background=True), calls("shell", command="sleep 601"))
    async with editor_for(project, [*server.flags(), "--yes"]) as editor:
        turn = asyncio.create_task(editor.say(await editor.new(), "Wait."))
        await until(lambda: sum(line[:1] == ["sleep"] for line in descendants(editor.process.pid).values()) == 2)
        started = descendants(editor.process.pid)
        editor.process.stdin.close() if how == "closes stdin" else editor.process.terminate()
        assert (await turn).stop_reason == "cancelled"
        assert await editor.process.wait() == (0 if how == "closes stdin" else 128 + signal.SIGTERM)
    await until(lambda: not any(map(is_alive, started)))


async def test_without_a_model_a_prompt_says_how_to_get_one(project):
    async with editor_for(project, []) as editor:
        code, message = await refusal(editor.say(await editor.new(), "Hello."))
        assert code == -32000 and "--provider" in message
        for folder in ("relative", str(project / "missing")):
            assert (await refusal(editor.new(cwd=folder)))[0] == -32602


def test_each_bad_line_gets_an_error_and_stdout_has_only_the_protocol(tmp_path):
    lines = [
        "not json",
        "[" * 100_000,
        "[1]",
        '{"id": 9, "error": "unasked"}',
        request(1, "no/such"),
        request(2, "session/prompt", sessionId="none", prompt=[]),
        request(3, "session/new"),
        request(4, "session/list", cursor="?"),
        request(5, "initialize", protocolVersion=7),
    ]
    (tmp_path / "input").write_bytes(b"\xff\n\n" + "\r\n".join(lines).encode())
    noisy = "import atexit, sys; atexit.register(print, 'noise'); from sythoria_tui.cli import main; sys.exit(main())"
    with (tmp_path / "input").open() as given:
        ran = subprocess.run([COMMAND[0], "-c", noisy, "acp"], cwd=ROOT, stdin=given, capture_output=True, check=True)
    replies = [json.loads(line) for line in ran.stdout.splitlines()]
    assert [reply["error"]["code"] for reply in replies if reply["id"] is None] == [-32700, -32700, -32700, -32600]
    by_id = {reply["id"]: reply for reply in replies}
    assert [by_id[number]["error"]["code"] for number in (1, 2, 3, 4)] == [-32601, -32002, -32602, -32602]
    assert by_id[5]["result"]["protocolVersion"] == 1 and ran.stderr == b"noise\n"


def test_it_exits_when_the_client_stops_reading():
    with subprocess.Popen(COMMAND, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        program.stdout.close()
        program.stdin.write(b"not json\n")
        program.stdin.flush()
        assert program.wait(60) == 0


def test_the_missing_extra_and_flags_that_do_not_apply_are_named(monkeypatch, capsys):
    with pytest.raises(SystemExit):
        main(["acp", "--continue"])
    assert "acp" in capsys.readouterr().err.splitlines()[-1]
    monkeypatch.setitem(sys.modules, "acp", None)
    assert main(["acp"]) == 2
    assert "sythoria-tui[acp]" in capsys.readouterr().err


async def test_only_the_models_own_refusal_is_reported_as_one(project, server):
    claude_settings(project, hooks={"PostToolUse": [hook(prints(**{"continue": False}))]})
    server.respond = script(READ, Answer("No.", finish="content_filter"))
    async with editor_for(project, [*server.flags(), "--trust"]) as editor:
        session = await editor.new()
        assert [(await editor.say(session, text)).stop_reason for text in ("One.", "Two.")] == ["end_turn", "refusal"]
