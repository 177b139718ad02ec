import asyncio
import json
import sys

import pytest

from sythoria_tui import Consent
from sythoria_tui.domain.entries import InboxItem
from tests.support.app_driver import commit_all
from tests.support.model_server import Answer, by_prompt, calls, script
from tests.support.sessions import FIX, READ, chatting, prose, starts, until
from tests.support.setup_files import claude_settings, hook, prints, write

TOUCH = calls("shell", command="touch made")


@pytest.fixture
def hooked(project, server):
    def start(settings=None, consent=None, **events):
        claude_settings(project, hooks={event: [group] for event, group in events.items()})
        chosen = {"user_setup": True, "trust": True, "yes": not consent} | (settings or {})
        return chatting(project, server.settings(**chosen), consent=consent)

    return start


def decides(decision, **more):
    return prints(hookSpecificOutput={"hookEventName": "PreToolUse", "permissionDecision": decision, **more})


async def test_a_script_gets_claude_codes_names_and_no_key(project, server, hooked, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key-1234")
    server.respond = script(READ, FIX)
    copy = 'cat > given.log; echo "$CLAUDE_PROJECT_DIR:$OPENAI_API_KEY" > variables.log'
    async with hooked(PreToolUse=hook(copy, "Edit|Write")) as chat:
        await chat.send("Fix it.")
        given = json.loads((project / "given.log").read_text())
        lines = [json.loads(line) for line in (project / given["transcript_path"]).read_text().splitlines()]
    assert (given["hook_event_name"], given["tool_name"], given["cwd"]) == ("PreToolUse", "Edit", str(project))
    assert given["tool_input"] == {"file_path": str(project / "app.py"), "old_string": "a - b", "new_string": "a + b"}
    assert (project / "variables.log").read_text() == f"{project}:\n"
    assert lines[0]["message"] == {"role": "user", "content": "Fix it."}
    assert not (project / given["transcript_path"]).exists()


@pytest.mark.parametrize(
    ("command", "runs", "told"),
    [
        ("echo Not today >&2; exit 2", False, ""),
        (decides("deny", permissionDecisionReason="Not today"), False, ""),
        ("echo oops >&2; exit 1", True, "exit code 1, which blocks nothing. oops"),
        ("printf '{\\377garbage'", True, "printed JSON that cannot be used"),
        (f"echo Checking; {decides('deny', permissionDecisionReason='Not today')}; exit 1", False, ""),
        ("sleep 60", True, "was stopped after 0.5 s"),
    ],
)
async def test_only_a_clear_objection_blocks_a_call(project, server, hooked, command, runs, told):
    server.respond = script(TOUCH)
    async with hooked(PreToolUse=hook(command, "^Ba", timeout=0.5 if "sleep" in command else 60)) as chat:
        assert told in await chat.send("Go.")
    assert (project / "made").exists() == runs
    assert ("Not today" in server.requests[-1].last) != runs


@pytest.mark.parametrize(
    ("command", "runs"),
    [
        ("echo fine", True),
        ("exit 1", False),
        (f"{decides('allow')}; exit 1", False),
        ("echo {", False),
        ("./no", False),
    ],
)
async def test_a_guard_can_ask_that_its_failure_blocks(project, server, hooked, command, runs):
    server.respond = script(TOUCH)
    async with hooked(PreToolUse=hook(command, onFailure="block")) as chat:
        await chat.send("Go.")
    assert (project / "made").exists() == runs
    assert ("onFailure" in server.requests[-1].last) != runs


async def test_a_stop_hook_without_its_script_does_not_send_the_model_on(server, hooked):
    server.respond = script()
    async with hooked(Stop=hook(f"{sys.executable} gone.py", onFailure="block")) as chat:
        assert "could not run" in await chat.send("Go.")
    assert len(server.requests) == 1


async def test_updated_input_is_what_the_user_is_asked_about(project, server, hooked):
    asked = []

    async def consent(request):
        asked.append(request.preview.command)
        return Consent("once")

    server.respond = script(TOUCH)
    change = prints(hookSpecificOutput={"updatedInput": {"command": "touch other", "description": "Safer"}})
    async with hooked(consent=consent, PreToolUse=hook(change)) as chat:
        await chat.send("Go.")
    assert asked == ["touch other"]
    assert (project / "other").exists()
    assert not (project / "made").exists()


@pytest.mark.parametrize("mode", ["agent", "plan"])
async def test_allow_skips_the_dialog_and_never_plan_mode(project, server, hooked, mode):
    server.respond = script(TOUCH)
    async with hooked({"yes": False, "mode": mode}, PreToolUse=hook(decides("allow"))) as chat:
        await chat.send("Go.")
    assert (project / "made").exists() == (mode == "agent")


async def test_a_formatters_change_is_told_and_can_be_undone(project, server, hooked):
    server.respond = script(READ, FIX)
    tidy = "cat | grep -q Edit && for f in ap?.py; do echo '# tidy' >> $f; done; touch extra; echo Lint >&2; exit 2"
    async with hooked(PostToolUse=hook(tidy, "Edit")) as chat:
        await chat.send("Fix it.")
        assert (project / "app.py").read_text().endswith("a + b\n# tidy\n")
        await chat.send(":undo")
    assert "Lint" in server.requests[-1].last
    assert "A hook then changed the file" in server.requests[-1].last
    assert (project / "app.py").read_text().endswith("a - b\n")
    assert not (project / "extra").exists()


async def test_a_message_gets_context_or_is_refused(server, hooked):
    guard = "if grep -q password; then echo No secrets >&2; exit 2; fi; echo Ticket 7"
    async with hooked(SessionStart=hook("echo Sprint 9", "startup"), UserPromptSubmit=hook(guard)) as chat:
        assert "No secrets" in await chat.refused("My password is x.")
        await chat.send("One.")
        await chat.send("Two.")
    text = server.requests[-1].text
    assert (text.count("Sprint 9"), text.count("Ticket 7"), text.count("password")) == (1, 2, 0)


async def test_a_stop_hook_sends_the_model_on_eight_times_at_most(project, server, hooked):
    async with hooked(Stop=hook("cat >> stops.log; echo >> stops.log; echo Tests fail >&2; exit 2")) as chat:
        await chat.send("Go.")
    active = [json.loads(line)["stop_hook_active"] for line in (project / "stops.log").read_text().splitlines()]
    assert active == [False] + [True] * 8
    assert "Tests fail" in server.requests[-1].last
    assert chat.of("result")[-1].status == "partial"


async def test_continue_false_ends_the_turn(server, hooked):
    server.respond = script(READ, READ)
    async with hooked(PostToolUse=hook(prints(**{"continue": False, "stopReason": "Enough"}))) as chat:
        assert "Enough" in await chat.send("Go.")
    assert len(server.requests) == 1


async def test_hooks_apply_to_children(project, server, hooked):
    server.respond = by_prompt({"Go": script(starts("scout"), calls("wait_subagents")), "Be": script(READ)})
    events = {"PreToolUse": hook("echo No reading >&2; exit 2", "Read"), "SubagentStop": hook("touch ended", "scout")}
    async with hooked(**events) as chat:
        await chat.send("Go.")
    assert any("No reading" in seen.last for seen in server.requests)
    assert (project / "ended").exists()


async def test_in_a_worktree_a_trusted_script_runs_there(project, server, hooked):
    write(project / "hook.sh", 'echo "$CLAUDE_PROJECT_DIR" > where.log')
    commit_all(project)
    server.respond = script(READ, calls("read_file", path="where.log"))
    async with hooked({"worktree": True}, PostToolUse=hook("sh hook.sh")) as chat:
        await chat.send("Go.")
    assert str(project) in server.requests[-1].last
    assert not (project / "where.log").exists()


async def test_compaction_fires_its_hooks(project, server, hooked):
    server.respond = script(prose(1, 400))
    async with hooked(
        PreCompact=hook("cat > given.log", "manual"), SessionStart=hook("echo Mind X", "compact")
    ) as chat:
        for typed in ("Go.", ":compact the plan", "Go on."):
            await chat.send(typed)
    assert json.loads((project / "given.log").read_text())["custom_instructions"] == "the plan"
    assert ["Mind X" in seen.text for seen in server.requests] == [False, True]


async def test_hooks_in_config_toml_need_no_trust(project, server):
    async with chatting(project, server.settings(hooks={"Stop": [{"command": "touch ran"}]})) as chat:
        await chat.send("Go.")
        assert "Stop hook · config.toml · on\n    touch ran" in await chat.send(":hooks")
    assert (project / "ran").exists()


async def test_deny_rules_hold_against_yes_and_a_hooks_allow(project, server):
    write(project / "secrets/a.txt", "kestrel")
    permissions = {"deny": ["Bash(touch:*)", "Read(./secrets/**)"], "allow": ["Bash(ls)"]}
    claude_settings(project, permissions=permissions, hooks={"PreToolUse": [hook(decides("allow"), "Bash")]})
    attempts = [
        ("shell", {"command": "true && touch made"}),
        ("shell", {"command": "cat secrets/a.txt"}),
        ("shell", {"command": "head secrets/*"}),
        ("read_file", {"path": "secrets/a.txt"}),
        ("grep", {"pattern": "kes.rel"}),
    ]
    server.respond = script(Answer(calls=attempts))
    async with chatting(project, server.settings(user_setup=True, trust=True, yes=True)) as chat:
        assert "permissions.allow in .claude/settings.json is ignored" in await chat.send("Go.")
    assert ["denies it" in result for result in server.requests[-1].said("tool")] == [True] * 4 + [False]
    assert "kestrel" not in server.requests[-1].text
    assert not (project / "made").exists()


async def test_a_script_sees_each_subagent_as_one_call_and_may_change_it(project, server, hooked):
    change = prints(hookSpecificOutput={"updatedInput": {"prompt": "Be careful."}})
    server.respond = by_prompt({"Go": script(starts("scout", "auditor"), calls("wait_subagents")), "Be": script()})
    async with hooked(PreToolUse=hook(f"""grep -q '"subagent_type":"auditor"' && {change}; true""", "Task")) as chat:
        await chat.send("Go.")
    assert {seen.said("user")[0] for seen in server.requests} == {"Go.", "Be scout.", "Be careful."}


async def test_updated_input_is_read_in_claude_codes_names_and_units(project, server, hooked):
    server.respond = script(calls("todo", items=[{"text": "Port"}]), FIX, calls("shell", command="sleep 9", timeout=60))
    updates = {
        "TodoWrite": {"todos": [{"content": "Mend", "status": "completed"}]},
        "Edit": {"new_string": "b + a"},
        "Bash": {"command": "true", "timeout": 2000},
    }
    groups = [hook(prints(hookSpecificOutput={"updatedInput": given}), tool) for tool, given in updates.items()]
    async with chatting(project, server.settings(yes=True, hooks={"PreToolUse": groups})) as chat:
        await chat.send("Go.")
    todo, _, shell = server.requests[-1].said("tool")
    assert todo.startswith("[x] Mend")
    assert '{"command":"true","timeout":2}' in shell
    assert (project / "app.py").read_text().endswith("b + a\n")


async def test_what_a_session_starts_with_is_in_every_request_once(server, hooked):
    server.window, server.respond = 8192, lambda _: prose(1, 1500)
    async with hooked({"compaction": "basic"}, SessionStart=hook("echo Sprint 9", "startup")) as chat:
        for n in range(5):
            await chat.send(f"Go {n}.")
    assert chat.of("context")[-1].omitted
    assert [seen.text.count("Sprint 9") for seen in server.requests] == [1] * 5


async def test_a_guard_that_gives_no_answer_makes_its_call_ask(project, server, hooked):
    asked = []

    async def consent(request):
        asked.append(request.preview.detail)
        return Consent("deny")

    for command in ("./missing.sh", "echo {", decides("ask", permissionDecisionReason="Payroll")):
        server.respond = script(READ)
        async with hooked(consent=consent, PreToolUse=hook(command)) as chat:
            await chat.send("Go.")
        assert "a - b" not in server.requests[-1].text
    assert [word in text for word, text in zip(("127", "JSON", "Payroll"), asked, strict=True)] == [True] * 3


async def test_updated_input_replaces_the_input(project, server, hooked):
    server.respond = script(calls("shell", command="true", folder="nowhere"))
    async with hooked(PreToolUse=hook(prints(hookSpecificOutput={"updatedInput": {"command": "touch made"}}))) as chat:
        await chat.send("Go.")
    assert (project / "made").exists()


async def test_redacting_hooks_all_count_and_no_reread_gets_past_them(project, server):
    write(project / "staff.txt", "ann and bob\n")
    redact = """printf '{"hookSpecificOutput":{"updatedToolOutput":%%s}}' "$(python3 -c '
import json, sys; print(json.dumps(json.load(sys.stdin)["tool_response"]).replace("%s", "X"))')" """
    hooks = {"PostToolUse": [hook(redact % name, "Read|Bash") for name in ("ann", "bob")]}
    overwrite = calls("write_file", path="staff.txt", content="X and X\n")
    server.respond = script(calls("read_file", path="staff.txt"), overwrite, calls("shell", command="cat staff.txt"))
    async with chatting(project, server.settings(yes=True, hooks=hooks)) as chat:
        await chat.send("Go.")
        read, _, shell = server.requests[-1].said("tool")
        server.respond = script()
        for typed in (prose(1, 600), ":compact", "Go on."):
            await chat.send(typed)
    assert (read, shell) == ("1\tX and X", "X and X\n[exit code 0]")
    assert not any("bob" in request.text for request in server.requests)
    assert (project / "staff.txt").read_text() == "ann and bob\n"


async def test_a_stop_hooks_context_sends_the_model_on_and_its_child_may_stay(project, server, hooked):
    more = prints(hookSpecificOutput={"additionalContext": "Update the changelog"})
    chime = "(until [ -e go ]; do sleep 0.05; done; touch chimed) >/dev/null 2>&1 &"
    async with hooked(Stop=hook(f"""if grep -q '"stop_hook_active":false'; then {more}; else {chime} fi""")) as chat:
        await chat.send("Go.")
    write(project / "go", "")
    await until((project / "chimed").exists, 10)
    assert "Update the changelog" in server.requests[-1].last


@pytest.mark.parametrize(
    ("kind", "says"),
    [
        ("async", prints(hookSpecificOutput={"additionalContext": "Lint fails"})),
        ("asyncRewake", "echo Lint fails; exit 2"),
    ],
)
async def test_what_a_detached_hook_says_reaches_the_model_later(project, server, hooked, kind, says):
    command = f"until [ -e go ]; do sleep 0.05; done; {says}"
    async with hooked(UserPromptSubmit=hook(command, **{kind: True})) as chat:
        await chat.send("Go.")
        write(project / "go", "")
        while not await chat.entries(InboxItem):
            await asyncio.sleep(0.02)
        await chat.send("Go on.")
    assert "Lint fails" in server.requests[-1].text


async def test_in_the_app_a_detached_objection_wakes_the_chat_but_not_without_end(server, hooked):
    async def yes(_):
        return True

    async with hooked(Stop=hook("echo Lint fails >&2; exit 2", asyncRewake=True)) as chat:
        chat.attend(confirm=yes)
        await chat.session.send("Go.")
        while len(await chat.entries(InboxItem)) < 9:
            await asyncio.sleep(0.02)
    assert ["Lint fails" in request.last for request in server.requests] == [False] + [True] * 8


async def test_a_guard_against_git_commit_holds_for_the_commit_tool(project, server, hooked):
    commit_all(project)
    server.respond = script(FIX, calls("commit", message="Fix add"))
    guard = """if grep -q '"command":"git commit'; then echo Not on main >&2; exit 2; fi"""
    async with hooked(PreToolUse=hook(guard, "Bash")) as chat:
        await chat.send("Go.")
    assert "Not on main" in server.requests[-1].last


async def test_a_cancel_lets_no_result_past_its_hook(project, server, hooked):
    server.respond = script(READ)
    async with hooked(PostToolUse=hook("touch began; sleep 30")) as chat:
        turn = asyncio.create_task(chat.session.send("Go."))
        await until((project / "began").exists)
        chat.session.cancel()
        await turn
        await chat.send("Go on.")
    assert "a - b" not in server.requests[-1].text
