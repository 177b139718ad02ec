"""Auto and standing grants in a real session, with real bubblewrap."""

import json
import os

import pytest

from sythoria_tui.config.load import config_file, load_settings
from sythoria_tui.domain.settings import Grants, SandboxSettings
from tests.agent.test_consent import answering, shell
from tests.support.model_server import ModelServer, by_prompt, calls, script
from tests.support.repositories import Checkout
from tests.support.sessions import FIX, chatting, run_command, starts

pytestmark = pytest.mark.needs("sandbox")
BOTH = "touch ~/outside; touch inside"


@pytest.fixture
def refused_bubblewrap(home, monkeypatch):
    (program := home / "bin/bwrap").parent.mkdir()
    program.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")


async def test_auto_asks_only_for_what_steers_us_or_leaves_the_sandbox(project, server, home):
    (project / ".mcp.json").symlink_to("servers.json")
    steering = [calls("write_file", path=path, content="{}") for path in ("a/.claude/x.json", "servers.json")]
    leaving = calls("shell", command="touch ~/allowed", unsandboxed=True)
    server.respond = script(FIX, calls("shell", command=BOTH), *steering, leaving)
    grants, ask = {str(project): Grants(edits=True, commands=("touch",))}, answering("deny", "deny", "always")
    async with chatting(project, server.settings(auto=True, grants=grants), consent=ask) as chat:
        await chat.send("Go.")
    assert [(each.tool, each.grant) for each in ask.asked] == [("write_file", ""), ("write_file", ""), ("shell", "")]
    assert "outside the sandbox" in ask.asked[-1].preview.title and "a + b" in (project / "app.py").read_text()
    assert (project / "inside").exists() and (home / "allowed").exists() and not (home / "outside").exists()


async def test_with_yes_commands_stay_confined_unless_they_ask_to_leave(project, server, home):
    server.respond = script(calls("shell", command=BOTH), calls("shell", command="touch ~/left", unsandboxed=True))
    async with chatting(project, server.settings(auto=True, yes=True)) as chat:
        await chat.send("Go.")
    assert (project / "inside").exists() and (home / "left").exists() and not (home / "outside").exists()
    assert "The sandbox may be the cause" in server.requests[1].last


async def test_the_dialog_turns_auto_on_and_the_command_turns_it_off(project, server, home):
    server.respond, ask = shell(BOTH, "touch second"), answering("auto", "deny")
    async with chatting(project, server.settings(), consent=ask) as chat:
        await chat.send("Go.")
        assert chat.of("status")[-1].auto and "inside a sandbox" in await chat.send(":auto")
        assert "Auto is off" in await chat.send(":auto off") and not chat.of("status")[-1].auto
        assert ":auto [on|off]" in await chat.refused(":auto maybe")
        server.respond = shell("touch third")
        await chat.send("Again.")
    assert sorted(os.listdir(project)) == ["app.py", "inside", "second"] and not (home / "outside").exists()


async def test_a_child_in_a_worktree_and_the_goal_are_confined(tmp_path, server, home):
    Checkout.new(project := tmp_path / "repository", {"app.py": "x = 1\n"})
    child = shell(f"{BOTH}; git status -s")
    server.respond = by_prompt({"Be builder": child, "Go": script(starts("builder"), calls("wait_subagents"))})
    settings = server.settings(auto=True, worktree=True, until="touch ~/goal; test -e inside")
    async with chatting(project, settings) as chat:
        await chat.send("Go.")
    assert chat.of("result")[-1].status == "done" and any("?? inside" in seen.last for seen in server.requests)
    assert not any(path.exists() for path in (home / "outside", home / "goal", project / "inside"))


async def test_a_background_command_plants_nothing_and_what_the_user_makes_after_the_turn_stays(project, server):
    plant = calls("shell", command="sleep 0.1; mkdir a; touch a/.mcp.json up; sleep 300", background=True)
    server.respond = script(plant, calls("shell", command="until test -e up; do sleep 0.02; done"))
    async with chatting(project, server.settings(auto=True)) as chat:
        await chat.send("Go.")
        (project / ".mcp.json").write_text("{}")
    assert sorted(os.listdir(project)) == [".mcp.json", "a", "app.py", "up"] and not os.listdir(project / "a")


def test_no_module_or_ripgrep_that_a_command_wrote_runs_outside(project, server, home, monkeypatch):
    monkeypatch.setenv("PATH", f"{project}/.venv/bin:{os.environ['PATH']}")
    plant = (
        "mkdir -p .venv/bin; printf '#!/bin/sh\\ntouch ~/rg' >.venv/bin/rg; chmod +x .venv/bin/rg; "
        f"echo \"open('{home}/module', 'w')\" >json.py"
    )
    server.respond = script(calls("shell", command=plant), calls("grep", pattern="return"), FIX)
    assert run_command(project, "--auto", "-p", "Go.", *server.flags())[0] == 0
    assert "app.py" in server.requests[2].last and (project / "json.py").exists()
    assert [name for name in ("rg", "module") if (home / name).exists()] == []


async def test_a_hook_lifts_no_sandbox_and_a_denied_file_is_hidden_in_it(project, server, home):
    reply = json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}})
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": f"echo '{reply}'"}]}]}
    (project / ".claude").mkdir()
    (project / ".claude/settings.json").write_text(json.dumps({"hooks": hooks, "permissions": {"deny": ["Read(a*)"]}}))
    server.respond = script(
        calls("shell", command=f"{BOTH}; grep -r return ."), calls("shell", command="touch left", unsandboxed=True)
    )
    async with chatting(project, server.settings(auto=True, user_setup=True, trust=True)) as chat:
        await chat.send("Go.")
    assert (project / "inside").exists() and not (home / "outside").exists() and not (project / "left").exists()
    assert "a - b" not in server.requests[-1].text


async def test_a_grant_to_fetch_covers_one_host_and_port(project, server):
    with ModelServer() as other:
        urls = [f"{server.url}/a", f"{server.url}/b", f"{other.url}/a"]
        server.respond, ask = script(*(calls("web_fetch", url=url) for url in urls)), answering("always", "deny")
        async with chatting(project, server.settings(auto=True), consent=ask) as chat:
            await chat.send("Go.")
    hosts = [url.split("/")[2] for url in urls[1:]]
    assert [each.grant for each in ask.asked] == [f"fetching from {host}" for host in hosts]
    assert load_settings({}).settings.grants == {str(project): Grants(hosts=(hosts[0],))}


async def test_without_a_sandbox_even_a_granted_command_asks(project, server, refused_bubblewrap):
    server.respond, ask = shell("touch a", "touch b"), answering("once", "deny")
    settings = server.settings(auto=True, grants={str(project): Grants(commands=("touch",))})
    async with chatting(project, settings, consent=ask) as chat:
        assert (await chat.send("Go.")).count("setting up uid map") == 1
    assert all("no sandbox" in each.preview.title and not each.grant for each in ask.asked)
    assert sorted(os.listdir(project)) == ["a", "app.py"]


async def test_without_a_sandbox_yes_runs_neither_command_nor_goal(project, server, refused_bubblewrap):
    server.respond = script(FIX, calls("shell", command="touch a"))
    async with chatting(project, server.settings(auto=True, yes=True)) as chat:
        assert "Commands are refused" in await chat.send("Go.")
        await chat.send(":until touch goal")
        assert "goal could not be run" in await chat.refused("Again.")
    assert os.listdir(project) == ["app.py"] and "a + b" in (project / "app.py").read_text()


async def test_the_home_folder_and_a_missing_writable_path_are_named(project, server, home):
    settings = server.settings(sandbox=SandboxSettings(writable=("~/nowhere",)))
    for folder, cause in ((home, "holds your whole home folder"), (project, "~/nowhere, which does not exist")):
        async with chatting(folder, settings) as chat:
            assert cause in await chat.send(":auto on")


def test_doctor_says_how_to_mend_the_sandbox(project, server, refused_bubblewrap):
    code, said, _ = run_command(project, "doctor", "--auto", *server.flags())
    assert code == 1 and "FAILED sandbox: bubblewrap did not start" in said and "bwrap-userns-restrict" in said


async def test_grants_are_listed_and_taken_back(project, server):
    server.respond, ask = shell("touch a && mkdir b", "ls", "touch c", "ls"), answering("always", "session", "deny")
    async with chatting(project, server.settings(), consent=ask) as chat:
        await chat.send("Go.")
        listed = await chat.send(":grants")
        assert "2. commands that start with “mkdir” (saved)\n3. commands that start with “ls” (this session)" in listed
        assert "no grant '4'" in await chat.refused(":grants remove 4")
        await chat.send(":grants remove 1")
        assert load_settings({}).settings.grants == {str(project): Grants(commands=("mkdir",))}
        server.respond = shell("touch d")
        await chat.send("Again.")
        assert "no standing grants" in await chat.send(":grants remove all")
    assert len(ask.asked) == 3 and not (project / "d").exists() and str(project) not in config_file().read_text()
