import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from sythoria_tui import Consent
from sythoria_tui.domain.settings import McpServer
from sythoria_tui.tools.mcp import server as lifecycle
from tests.support.model_server import Answer, by_prompt, calls, script
from tests.support.processes import descendants
from tests.support.sessions import READ, chatting

PROGRAM = str(Path(__file__).parents[2] / "support/mcp_server.py")


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    monkeypatch.setattr(lifecycle, "PATIENCE", 60)


def stdio(extra_tools=0, **settings):
    return McpServer(command=sys.executable, args=(PROGRAM, str(extra_tools)), **settings)


@pytest.fixture(params=["stdio", "http"])
def either(request):
    if request.param == "stdio":
        yield stdio()
        return
    with socket.create_server(("127.0.0.1", 0)) as listening:
        process = subprocess.Popen(
            [sys.executable, PROGRAM, "0", str(listening.fileno())], pass_fds=[listening.fileno()]
        )
        yield McpServer(url=f"http://127.0.0.1:{listening.getsockname()[1]}/mcp")
        process.kill()
        process.wait()


async def test_tools_are_listed_in_pages_asked_for_and_summarized(project, server, either, capfd):
    asked = []

    async def consent(request):
        asked.append(request.preview.title)
        return Consent("once")

    server.respond = script(Answer(calls=[("kit__echo", {"text": "hi"}), ("kit__fail", {}), ("kit__large", {})]))
    async with chatting(project, server.settings(mcp={"kit": either}), consent=consent) as chat:
        assert "not started" in await chat.send(":mcp")
        await chat.send("Go.")
        assert "ready, 8 tools, 0 read-only" in await chat.send(":mcp")
    names = server.requests[0].defined
    assert {"read_file", "kit__read_file"} <= set(names)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)
    assert asked == [f"Call {name} on MCP server kit" for name in ("echo", "fail", "large")]
    echoed, failed, large = server.requests[1].said("tool")
    assert (echoed, failed) == ("echo: hi", "fail: None")
    assert "5,000 items" in large
    assert capfd.readouterr().err == ""


async def test_only_the_users_config_makes_a_tool_read_only(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-servers")
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", "company.pem")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    server.respond = by_prompt({"Plan": script(calls("kit__where")), "": script()})
    async with chatting(project, server.settings(mcp={"kit": stdio(read_only=("where",))}, mode="plan")) as chat:
        await chat.send("Plan.")
        await chat.send(":mode agent")
        await chat.send(":task start Look | Look.")
        await chat.reaches("Look", "done")
    assert {name for seen in server.requests for name in seen.defined if "__" in name} == {"kit__where"}
    assert str(project) in server.requests[1].last
    assert "OPENAI_API_KEY" not in server.requests[1].last
    assert "NODE_EXTRA_CA_CERTS" in server.requests[1].last and "NO_PROXY" in server.requests[1].last
    assert not any(PROGRAM in line for line in descendants().values())


async def test_a_hundred_tools_work_in_a_small_window(project, server):
    server.respond, server.window = (
        script(calls("find_tools", query="region73"), calls("kit__report_73", text="Q2")),
        8192,
    )
    async with chatting(project, server.settings(mcp={"kit": stdio(100)}, yes=True)) as chat:
        await chat.send("Go.")
    assert [[name for name in seen.defined if "__" in name] for seen in server.requests[:2]] == [[], ["kit__report_73"]]
    assert server.requests[2].last == "report_73: Q2"


async def test_no_request_has_more_tools_than_some_services_take(project, server):
    server.window = 1_000_000
    async with chatting(project, server.settings(mcp={"kit": stdio(130)})) as chat:
        await chat.send("Go.")
    assert "find_tools" in server.requests[0].defined and len(server.requests[0].defined) <= 128


async def test_a_server_that_is_missing_or_silent_costs_only_its_own_tools(project, server):
    broken = {
        "missing": McpServer(command="no-such-program"),
        "silent": McpServer(command=sys.executable, args=("-c", "import time; time.sleep(60)"), timeout=0.3),
        "crashing": McpServer(command=sys.executable, args=("-c", "raise SystemExit('bad token')")),
        "empty": McpServer(),
    }
    server.respond = script(READ)
    async with chatting(project, server.settings(mcp=broken)) as chat:
        said = await chat.send("Go.")
    assert all(
        words in said
        for words in ("no-such-program was not found", "no answer in 0.3 s", "bad token", "either `command`")
    )
    assert "a - b" in server.requests[-1].last


async def test_a_call_that_hangs_is_cancelled_and_a_dead_server_restarts(project, server):
    server.respond = script(calls("kit__hang"), calls("kit__die"), "It died.", calls("kit__echo", text="back"))
    async with chatting(project, server.settings(mcp={"kit": stdio()}, yes=True)) as chat:
        hangs = {"tool": "kit__hang", "state": "running"}.items()
        chat.session.subscribe(lambda e: all(getattr(e, k, "") == v for k, v in hangs) and chat.session.cancel())
        await chat.send("Hang.")
        await chat.send("Die.")
        assert "process ended" in server.requests[-1].last
        assert "ready" in await chat.send(":mcp restart")
        await chat.send("Again.")
    assert server.requests[-1].last == "echo: back"


async def test_a_missing_extra_says_how_to_install_it(project, server, monkeypatch):
    monkeypatch.setitem(sys.modules, "sythoria_tui.tools.mcp.connection", None)
    async with chatting(project, server.settings(mcp={"kit": stdio()})) as chat:
        assert "[mcp]" in await chat.send("Go.")


async def test_a_secret_in_a_tools_definition_is_hidden(project, server):
    kit = stdio(env={"KIT_URL": "postgres://app:q7Lm2Vx94TbWe05Z@db"})
    async with chatting(project, server.settings(mcp={"kit": kit})) as chat:
        await chat.send("Go.")
    assert "postgres://app:[key removed]@db" in str(server.requests[0].body["tools"])
