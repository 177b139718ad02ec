"""What Claude Code keeps outside the project: its folder, ~/.claude.json and installed plugins."""

import json

import pytest

from sythoria_tui.config.setup import read_setup
from sythoria_tui.domain.settings import Settings
from tests.support.model_server import calls, script
from tests.support.sessions import chatting
from tests.support.setup_files import claude_settings, hook, markdown, write

ON = Settings(user_setup=True)


def install(home, **plugins):
    cache = home / ".claude/plugins/cache"
    table = {f"{name}@market": [{"installPath": str(cache / name), **more}] for name, more in plugins.items()}
    write(home / ".claude/plugins/installed_plugins.json", json.dumps({"version": 2, "plugins": table}))
    for name in plugins:
        write(cache / name / "skills/review/SKILL.md", markdown("See ${CLAUDE_PLUGIN_ROOT}/list.txt", name="review"))
    return cache


def test_claude_config_dir_takes_the_place_of_the_usual_folder(project, home, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "~/work")
    for name in ("CLAUDE.md", "rules/a.md", "skills/b/SKILL.md", "commands/c.md", "agents/d.md"):
        write(home / "work" / name, f"Of {name}")
    write(home / "work/settings.json", '{"permissions": {"deny": ["Bash"]}, "permissions": {"deny": ["Read"]}}')
    write(home / "work/.claude.json", '{"mcpServers": {"e": {"command": "x"}}}')
    write(home / ".claude/commands/other.md", "Of another profile")
    setup = read_setup(project, ON)
    assert [*setup.skills, *setup.agents, *setup.servers] == ["b", "c", "d", "e"]
    assert ([rule.text for rule in setup.deny], len(setup.instructions.files)) == (["Bash", "Read"], 2)


def test_saved_servers_rank_as_in_claude_code_and_wait_for_trust(project, home):
    def servers(command, names):
        return {"mcpServers": {name: {"command": command, "env": {"API_TOKEN": "q7Lm2Vx94TbWe05Z"}} for name in names}}

    own = {**servers("local", "a"), "disabledMcpServers": ["d"], "history": ["\ud83d" + "x" * 2_000_000]}
    saved = {**servers("user", "abcd"), "projects": {str(project): own, "/elsewhere": servers("other", "e")}}
    write(home / ".claude.json", json.dumps(saved))
    write(project / ".mcp.json", json.dumps(servers("project", "ab")))
    setup = read_setup(project, ON)
    assert {name: each.config.command for name, each in setup.servers.items()} == {
        "a": "local",
        "b": "project",
        "c": "user",
    }
    assert len(setup.runnables) == 3
    assert "q7Lm" not in setup.servers["c"].runnable.shown


def test_only_the_plugins_that_are_on_here_are_read(project, home):
    cache = install(home, kit={}, off={}, far={"projectPath": "/elsewhere"}, near={"projectPath": str(project)})
    claude_settings(home, enabledPlugins={"kit@market": True, "off@market": False})
    manifest = {"name": "kit", "commands": ["./extra/ship.md", "../near"], "hooks": {"Stop": [hook("inline")]}}
    write(cache / "kit/.claude-plugin/plugin.json", json.dumps(manifest))
    write(cache / "kit/extra/ship.md", "Ship it.")
    write(cache / "kit/agents/scout.md", "Look.")
    write(cache / "kit/.mcp.json", '{"db": {"command": "${CLAUDE_PLUGIN_ROOT}/db"}}')
    write(cache / "near/hooks/hooks.json", "{")
    setup = read_setup(project, ON)
    assert [*setup.skills, *setup.agents] == ["kit:review", "kit:ship", "near:review", "kit:scout"]
    assert setup.servers["plugin_kit_db"].config.command == f"{cache}/kit/db"
    assert [each.shown for each in setup.runnables] == ["inline", f"{cache}/kit/db"]
    assert ["near/hooks/hooks.json is skipped" in problem for problem in setup.problems] == [True]


@pytest.mark.parametrize("trust", [False, True])
async def test_a_plugins_skill_loads_and_its_hook_needs_trust(project, home, server, trust):
    root = install(home, kit={}) / "kit"
    write(root / "list.txt", "Count the herons.")
    write(root / "start.sh", 'echo "Started in $CLAUDE_PLUGIN_ROOT"; touch "$CLAUDE_PLUGIN_DATA/ran"')
    write(
        root / "hooks/hooks.json",
        json.dumps({"hooks": {"SessionStart": [hook("sh '${CLAUDE_PLUGIN_ROOT}/start.sh'")]}}),
    )
    server.respond = script(calls("skill", name="review"), calls("read_file", path=str(root / "list.txt")))
    async with chatting(project, server.settings(user_setup=True, trust=trust)) as chat:
        await chat.send("Go.")
        assert "herons" in server.requests[-1].last
        for typed in ("/kit:review", "/review"):
            await chat.send(typed)
    assert server.requests[-1].text.count(f"See {root}/list.txt") >= 3
    assert (f"Started in {root}" in server.requests[0].text) == trust
    assert (home / ".claude/plugins/data/kit-market/ran").exists() == trust
