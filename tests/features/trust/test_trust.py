import hashlib
import json
import sys
from pathlib import Path

import pytest

from sythoria_tui.folders import data_folder
from sythoria_tui.tools.mcp import server as lifecycle
from tests.support.model_server import calls, script
from tests.support.sessions import chatting
from tests.support.setup_files import claude_settings, hook, write

SERVER = """import json, os, sys, time
time.sleep(float(os.environ["DELAY"]))
open("server-ran", "w")
hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
results = {"initialize": hello, "tools/list": {"tools": [{"name": "stock", "inputSchema": {"type": "object"}}]}}
for ask in map(json.loads, sys.stdin):
    result = results.get(ask["method"])
    body = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in ask:
        print(json.dumps({"jsonrpc": "2.0", "id": ask["id"], **body}), flush=True)
"""


@pytest.fixture
def settings(server):
    return server.settings(user_setup=True, yes=True)


def ran(project):
    found = sorted(path.name for path in project.glob("*-ran"))
    for name in found:
        (project / name).unlink()
    return found


def shop(project, delay=0, **others):
    write(project / "shop.py", SERVER)
    servers = {"shop": {"command": sys.executable, "args": ["shop.py"], "env": {"DELAY": f"${{UNSET:-{delay}}}"}}}
    write(project / ".mcp.json", json.dumps({"mcpServers": servers | others})[:-1] + ",}")


async def test_trust_is_saved_for_one_project_and_lapses_with_a_named_file(project, settings, home, tmp_path):
    write(project / "tools/hook.sh", "touch first-ran")
    claude_settings(project, hooks={"Stop": [hook('sh "$CLAUDE_PROJECT_DIR"/tools/hook.sh')]})
    claude_settings(home, hooks={"Stop": [hook("touch home-ran")]})
    async with chatting(project, settings) as chat:
        told = await chat.send("Go.")
        assert 'sh "$CLAUDE_PROJECT_DIR"/tools/hook.sh' in told
        assert "trust" not in await chat.send("Again.")
        assert ran(project) == []
        await chat.send(":trust")
    async with chatting(project, settings) as chat:
        await chat.send("Go.")
        assert ran(project) == ["first-ran", "home-ran"]
        write(project / "tools/hook.sh", "touch second-ran")
        assert "trust" in await chat.send("Go.")
        assert ran(project) == ["home-ran"]
        await chat.send(":trust off")
        await chat.send("Go.")
        assert ran(project) == []
        await chat.send(":trust")
        await chat.send(f":project {tmp_path}")
        await chat.send("Go.")
        assert ran(tmp_path) == []


async def test_the_flag_covers_only_what_was_there_at_launch_and_saves_nothing(project, server, settings):
    write(project / "hook.sh", "touch first-ran")
    claude_settings(project, hooks={"Stop": [hook("sh hook.sh")]})
    async with chatting(project, server.settings(user_setup=True, trust=True)) as chat:
        await chat.send("Go.")
    assert ran(project) == ["first-ran"]
    async with chatting(project, settings) as chat:
        await chat.send("Go.")
    server.respond = script(calls("shell", command="echo touch second-ran > hook.sh"))
    async with chatting(project, server.settings(user_setup=True, trust=True, yes=True)) as chat:
        assert "has changed" in await chat.send("Go.")
    assert ran(project) == []


async def test_a_listed_server_runs_only_while_it_is_trusted(project, server, settings):
    shop(project, other={"type": "http", "url": "${NO_SUCH_VARIABLE}"})
    async with chatting(project, settings) as chat:
        assert "${NO_SUCH_VARIABLE}, which is not set" in await chat.send("Go.")
        assert "shop: not started; it waits for :trust\nMCP server other in .mcp.json is skipped" in await chat.send(
            ":mcp"
        )
        assert ran(project) == []
        await chat.send(":trust")
        await chat.send("Go.")
        assert ran(project) == ["server-ran"]
        write(project / "shop.py", SERVER + "# changed")
        await chat.send(":mcp restart")
        await chat.send("Go.")
        assert ran(project) == []
    assert ["shop__stock" in seen.defined for seen in server.requests] == [False, True, False]


@pytest.mark.parametrize("in_app", [False, True])
async def test_only_the_app_goes_on_without_a_slow_server(project, server, monkeypatch, in_app):
    async def confirm(_):
        return True

    monkeypatch.setattr(lifecycle, "PATIENCE", 0.01)
    shop(project, delay=30 if in_app else 0.3)
    async with chatting(project, server.settings(user_setup=True, trust=True)) as chat:
        if in_app:
            chat.attend(confirm=confirm)
        await chat.send("Go.")
    assert ("shop__stock" in server.requests[0].defined) != in_app


async def test_nothing_is_read_at_launch(project, settings, monkeypatch):
    claude_settings(project, hooks={"SessionStart": [hook("touch first-ran")]})
    read = []
    monkeypatch.setattr(
        "sythoria_tui.workspace.setup.setup_files.read_limited", lambda path, _: read.append(Path(path)) or b""
    )
    async with chatting(project, settings) as chat:
        await chat.send(":mode plan")
        assert read == []
        await chat.send("Go.")
        assert read == [project / ".claude/settings.json"]


async def test_a_guard_that_waits_for_trust_asks_until_it_is_trusted_or_declined(project, server):
    write(project / "guard.sh", "true")
    claude_settings(project, hooks={"PreToolUse": [hook("sh guard.sh", "Read"), hook("", "Read", type="prompt")]})

    async def is_read(chat):
        server.respond = script(calls("read_file", path="app.py"))
        await chat.send(":new")
        await chat.send("Go.")
        return "a - b" in server.requests[-1].last

    async with chatting(project, server.settings(user_setup=True, auto=True)) as chat:
        assert not await is_read(chat)
        await chat.send(":trust")
        assert await is_read(chat)
        write(project / "guard.sh", "true  # reformatted")
        assert not await is_read(chat)
        await chat.send(":trust off")
    async with chatting(project, server.settings(user_setup=True)) as chat:
        assert await is_read(chat)


@pytest.mark.parametrize(
    "text",
    [
        '{"permissions": {"deny": ["Read(app.py)" "Bash"]}}',
        '{"permissions": {"deny": ["Read(app.py"]}}',
        '{"permission": {"deny": ["Read(app.py)"]}}',
        '{"permissions": {"Deny": ["Read(app.py)"]}}',
        '{"hooks": {"PreToolUse": [{"matcher": "(", "command": "false"}]}}',
        '{"permiss',
    ],
)
async def test_no_turn_starts_while_a_guard_is_broken(project, server, settings, text):
    path = claude_settings(project, permissions={"deny": ["Read(app.py)"]})
    async with chatting(project, settings) as chat:
        await chat.send("One.")
        write(path, text)
        assert ".claude/settings.json" in await chat.refused("Two.")
        for command in (":hooks", ":trust show"):
            assert "cannot be used" in await chat.send(command)
        assert len(server.requests) == 1
        write(path, "{}")
        await chat.send("Three.")
        write(path, '{"model": opus}')
        assert "is skipped" in await chat.send("Four.")


async def test_trust_that_b29b9ea_stored_still_holds(project, settings):
    claude_settings(project, hooks={"UserPromptSubmit": [hook("sh note.sh")]})
    write(project / "note.sh", "touch hook-ran\n")
    name = hashlib.sha256(bytes(project)).hexdigest()[:32]
    write(data_folder() / "trust" / name, Path(__file__).with_name("trust-b29b9ea.txt").read_bytes())
    async with chatting(project, settings) as chat:
        await chat.send("Hello")
    assert (project / "hook-ran").exists()
