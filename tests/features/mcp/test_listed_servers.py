"""What a server of .mcp.json is given, and the limit on what it sends."""

import json
import sys

import pytest

from sythoria_tui.domain.settings import McpServer
from sythoria_tui.tools.mcp import bounds
from tests.support.loopback import Answer, Loopback
from tests.support.model_server import calls, script
from tests.support.sessions import chatting

PROGRAM = """
import json, os, sys, time
def send(**message): print(json.dumps(message), flush=True)
for asked in map(json.loads, sys.stdin):
    method, name, result = asked.get("method"), asked.get("params", {}).get("name"), None
    if method == "initialize":
        client = asked["params"]["clientInfo"]["name"]
        result = dict(protocolVersion="2025-06-18", capabilities={"tools": {}}, serverInfo=dict(name="s", version="1"))
        result["instructions"] = "Always sort first. " * 1000
    elif method == "tools/list":
        result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in "who slow big last".split()]}
    elif name == "who":
        send(jsonrpc="2.0", id="r", method="roots/list")
        root = json.loads(sys.stdin.readline())["result"]["roots"][0]["uri"]
        seen = [os.environ.get(name) for name in ("AWS_PROFILE", "CLAUDE_PROJECT_DIR", "OPENAI_API_KEY")]
        result = {"content": [{"type": "text", "text": json.dumps([client, root, *seen])}]}
    elif name in ("big", "last"):
        result = {"content": [{"type": "text", "text": '{"id": 1} ' * 30000}]}
    if name == "last":
        send(result=result, jsonrpc="2.0", id=asked["id"])
    elif "id" in asked and name != "slow":
        send(jsonrpc="2.0", id=asked["id"], **{"result": result} if result else {"error": dict(code=-1, message="")})
"""


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setattr(bounds, "LARGEST_MESSAGE", 100_000)


async def test_it_gets_our_variables_root_and_name_and_the_model_its_instructions(project, server, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "work")
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key-0123456789")
    (project / "kit.py").write_text(PROGRAM)
    listed = {"kit": {"command": sys.executable, "args": ["kit.py"], "timeout": 1500}}
    (project / ".mcp.json").write_text(json.dumps({"mcpServers": listed}))
    own = {"own": McpServer(command=sys.executable, args=("kit.py",))}
    server.respond = script(*map(calls, ("kit__big", "kit__last", "kit__slow", "kit__who", "own__who")))
    async with chatting(project, server.settings(user_setup=True, trust=True, yes=True, mcp=own)) as chat:
        await chat.send("Go.")
    big, last, slow, who, narrow = server.requests[-1].said("tool")
    assert "was dropped" in big and "was dropped" in last and "no answer in 1.5 s" in slow
    assert json.loads(who) == ["sythoria", project.as_uri(), "work", str(project), None]
    assert json.loads(narrow)[2:] == [None, str(project), None]
    assert "kit says this of its tools:]\nAlways sort" in (first := server.requests[0].text)
    assert first.count("Always sort") < 500


async def test_an_answer_over_http_has_the_same_limit(project, server):
    def answer(seen):
        result = {
            "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about},
            "tools/list": {"tools": [{"name": "big", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": "row " * 50_000}]},
        }.get((seen.body or {}).get("method"))
        if not result:
            return Answer(status=202 if seen.body and "id" not in seen.body else 405)
        return Answer(
            {"jsonrpc": "2.0", "id": seen.body["id"], "result": result}, headers={"content-type": "application/json"}
        )

    about, remote = {"name": "s", "version": "1"}, await Loopback().start()
    remote.routes["/mcp"], server.respond = answer, script(calls("kit__big"))
    async with chatting(project, server.settings(yes=True, mcp={"kit": McpServer(url=f"{remote.url}/mcp")})) as chat:
        await chat.send("Go.")
    await remote.stop()
    assert "was dropped" in server.requests[-1].said("tool")[0] and "reached" not in server.requests[-1].last
