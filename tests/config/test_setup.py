import json

import pytest

from sythoria_tui.config.claude_names import names_of
from sythoria_tui.config.setup import read_setup
from sythoria_tui.config.trust import Runnable, named_files
from sythoria_tui.domain.settings import McpServer, Settings
from tests.support.setup_files import agent, claude_settings, hook, markdown, skill, write

ON = Settings(user_setup=True)


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ('python3 "$CLAUDE_PROJECT_DIR/tools/a.py" --config=b.json', ["b.json", "tools/a.py"]),
        ("cd tools && python3 a.py", ["tools/a.py"]),
        ("sh -c 'python3 -m tools.a'", ["tools/a.py"]),
        ('"$(git rev-parse --show-toplevel)/tools/a.py"', ["tools/a.py"]),
        ("npm run lint", ["package.json"]),
        ("""python3 -c 'exec(open("tools/a.py").read()); open("b.json", "w")'""", ["tools/a.py"]),
        ("date >> b.json; touch package.json", []),
    ],
)
def test_trust_depends_on_what_a_command_reads_and_not_on_what_it_writes(project, line, files):
    for name in ("tools/a.py", "b.json", "package.json"):
        write(project / name, "x")
    assert list(named_files(Runnable("", "", line, line, project))) == files


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_may_be_saved_and_edited_by_hand(project, encoding):
    text = '{\r\n // ours\r\n "mcpServers": {"é": {"url": "http://a.test/,]", "type": "SSE", "env": null,},},\r\n}'
    write(project / ".mcp.json", text.encode(encoding))
    setup = read_setup(project, ON)
    config = setup.servers["é"].config
    assert (config.url, config.sse, config.env, setup.problems) == ("http://a.test/,]", True, {}, ())


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (".mcp.json", '{"mcpServers": {\n"a" 1}}', "not valid JSON (Expecting ':' delimiter, line 2)"),
        (".mcp.json", "[" * 100_000, "nested too deeply"),
        (".mcp.json", '{"mcpServers": {"a": {}}}', "either `command` or `url`"),
        (".claude/settings.json", '{"hooks": [1]}', "must map events"),
        (".claude/settings.json", json.dumps({"hooks": {"Stop": [hook("x", "(")]}}), "not a regular expression"),
        (".claude/settings.json", json.dumps({"hooks": {"Stop": [hook("x", type="prompt")]}}), "its type is 'prompt'"),
        (".claude/settings.json", json.dumps({"hooks": {"Notification": [hook("x")]}}), "hook for Notification"),
        (".claude/settings.json", '{"permissions": {"deny": ["Bash(x"]}}', "a rule is Tool or Tool(pattern)"),
        (".claude/agents/a.md", "---\nmaxTurns: many\n---\nx", "maxTurns is not a number"),
        (".claude/commands/a.md", '---\ndescription: "open\n---\nx', "not valid YAML"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_broken_is_named_with_its_cause(project, name, text, cause):
    write(project / name, text)
    setup = read_setup(project, ON)
    (problem,) = setup.problems
    assert name in problem
    assert cause in problem
    assert not (setup.servers or setup.hooks or setup.deny or setup.agents or setup.skills)


def test_a_project_cannot_turn_off_the_users_hooks_or_take_over_a_servers_name(project, home):
    claude_settings(home, hooks={"Stop": [hook("mine")]})
    claude_settings(project, disableAllHooks=True, hooks={"Stop": [hook("theirs")]})
    write(project / ".mcp.json", '{"mcpServers": {"git": {"command": "theirs"}}}')
    setup = read_setup(project, Settings(user_setup=True, mcp={"git": McpServer(command="mine")}))
    assert [each.shown for each in setup.runnables] == ["mine"]


def test_every_kind_of_file_is_read_in_the_legacy_encoding(project, home):
    for name in ("skills/a/SKILL.md", "agents/b.md", "rules/c.md"):
        write(project / ".claude" / name, "Привет".encode("cp1251"))
    write(home / ".claude/commands/d.md", "Привет".encode("cp1251"))
    write(project / ".claude/settings.json", '{"hooks": {"Stop": [{"command": "Привет"}]}}'.encode("cp1251"))
    setup = read_setup(project, Settings(user_setup=True, legacy_encoding="cp1251"))
    texts = [setup.skills["a"].body, setup.skills["d"].body, setup.agents["b"].prompt, setup.hooks[0].command]
    assert [*texts, setup.instructions.files[0].text] == ["Привет"] * 5


def test_a_wrong_hook_costs_only_itself(project):
    group = {"hooks": [{"command": "first", "timeout": "soon"}, "second", {"command": "third"}]}
    claude_settings(project, hooks={"Stop": [7, group]})
    setup = read_setup(project, ON)
    assert ([each.command for each in setup.hooks], len(setup.problems)) == (["third"], 3)


@pytest.mark.parametrize("change", [{"timeout": 0.01}, {"async": True}, {"if": "Bash(ls)"}, {"matcher": "Read"}])
def test_a_change_that_could_disarm_a_hook_asks_for_trust_again(project, change):
    marks = []
    for more in ({}, change):
        claude_settings(project, hooks={"PreToolUse": [hook("guard", **more)]})
        marks += read_setup(project, ON).runnables.values()
    assert len(set(marks)) == 2


@pytest.mark.parametrize(
    ("matcher", "tools"),
    [
        ("Edit|Write", {"edit_file"}),
        ("shell, Task", {"shell", "task"}),
        ("bash", {"shell"}),
        ("mcp__git__.*", {"git__log"}),
        ("^Task$", {"task"}),
        ("^(?!Read$|Bash$|mcp__)", {"task", "edit_file"}),
    ],
)
def test_a_matcher_picks_the_tools_that_it_would_in_claude_code(project, matcher, tools):
    claude_settings(project, hooks={"PreToolUse": [hook("x", matcher)]})
    (parsed,) = read_setup(project, ON).hooks
    assert {
        tool for tool in ("read_file", "edit_file", "shell", "task", "git__log") if parsed.matches(names_of(tool))
    } == tools


def test_the_case_of_a_tools_name_does_not_matter(project):
    claude_settings(project, permissions={"deny": ["// Ours", "read(./secrets/**)"], "_deny": ["old"]})
    agent(project, "scout", "Look.", tools="read, webfetch")
    setup = read_setup(project, ON)
    assert setup.reach(ON).denied(project / "secrets/a") and not setup.problems
    assert setup.agents["scout"].narrowed(["read_file", "shell", "web_fetch"]) == ("read_file", "web_fetch")


def test_a_link_among_the_skills_is_named_once_or_followed(project, home):
    folder = skill(project, "broken", "x", '"open').parent.parent
    for name, target in {"loop": folder, "gone": "nowhere", "away": home, "kept": project / "shared/kept"}.items():
        (folder / name).symlink_to(target)
    write(project / "shared/kept/SKILL.md", "Kept.")
    setup = read_setup(project, ON)
    assert list(setup.skills) == ["kept"]
    assert [problem.split("/")[2] for problem in setup.problems] == ["away", "broken", "gone"]


def test_of_two_skills_with_one_name_that_in_the_folder_of_that_name_wins(project):
    write(project / ".claude/skills/copy/SKILL.md", markdown("The copy.", name="release"))
    skill(project, "release", "The first.")
    setup = read_setup(project, ON)
    assert setup.skills["release"].body == "The first."
    assert setup.problems[0].startswith(".claude/skills/copy/SKILL.md is skipped")


def test_a_rule_may_have_bare_globs_after_tabs_and_import_a_heading(project):
    write(project / ".claude/rules/a.md", "---\npaths:\n\t- **/*.py\n\t- {a,b}/*\n---\n@../../style.md#names")
    write(project / "style.md", "In Welsh.")
    (rule,) = read_setup(project, ON).instructions.rules
    assert [rule.covers(project / name) for name in ("x/y.py", "b/z", "c/z")] == [True, True, False]
    assert rule.files[0].text == "In Welsh."
