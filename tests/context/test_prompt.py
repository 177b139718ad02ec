import json
from datetime import date

import pytest

from sythoria_tui.context.prompt import PromptBuilder, system_prompt
from sythoria_tui.context.tokens import count
from sythoria_tui.domain.entries import Attachment
from sythoria_tui.domain.model import ModelChoice
from sythoria_tui.domain.records import AgentSpec
from sythoria_tui.workspace.signatures.project_context import ProjectContext
from tests.support.repositories import Checkout
from tests.support.sessions import chatting


def prompt(folder, skills="", **fields):
    return system_prompt(AgentSpec(model=ModelChoice("p", "m"), project=str(folder), **fields), (), None, 500, skills)[
        0
    ]


def test_it_gives_the_date_the_shell_and_the_branch_after_what_never_changes(tmp_path, monkeypatch):
    Checkout.new(tmp_path / "a").git("checkout", "-qb", "fix/héron")
    monkeypatch.setenv("GIT_DIR", str(Checkout.new(tmp_path / "b").root / ".git"))
    before, text = date.today(), prompt(tmp_path / "a")
    constant, changing = text.split("Working folder")
    assert "fix/héron" in changing and "Shell: " in changing
    assert str(before) in changing or str(date.today()) in changing
    assert prompt(tmp_path / "b").startswith(constant)


def test_a_worktree_gives_its_own_branch(tmp_path):
    Checkout.new(tmp_path / "a").git("worktree", "add", "-q", "--detach", str(tmp_path / "b"))
    assert "detached HEAD" in prompt(tmp_path / "a", worktree=str(tmp_path / "b"))


def test_no_branch_is_named_without_a_repository_or_without_git(tmp_path, monkeypatch):
    assert "Git branch" not in prompt(tmp_path)
    Checkout.new(tmp_path)
    monkeypatch.setenv("PATH", "")
    assert "Git branch" not in prompt(tmp_path)


@pytest.mark.parametrize("kind", ["investigator", "task", "subagent", "specialist"])
def test_a_child_is_told_its_rights(tmp_path, kind):
    reader, writer = prompt(tmp_path, kind=kind), prompt(tmp_path, kind=kind, writes=True)
    assert "only read" in reader and "do not commit" not in reader
    assert "only read" not in writer and "do not commit" in writer


def test_plan_mode_is_not_told_to_make_changes(tmp_path):
    assert "Keep going" in prompt(tmp_path)
    assert "Keep going" not in prompt(tmp_path, mode="plan")


def test_a_brief_and_skills_are_added(tmp_path):
    assert prompt(tmp_path, "Skills: pdf", kind="subagent", brief="Review.\n").endswith("\n\nReview.\n\nSkills: pdf")


def test_it_leaves_room_for_the_tools(tmp_path):
    assert count(prompt(tmp_path).replace(str(tmp_path), "")) <= 250


@pytest.mark.parametrize("budget", [60, 100, 200, 1000])
def test_a_builder_keeps_to_small_budgets(budget):
    text = PromptBuilder().build(budget)
    assert count(text) <= budget and text.startswith("You are Sythoria")
    assert ("Keep going" in text) == (budget >= 200)


def test_a_builder_spends_a_small_budget_on_the_projects_instructions(tmp_path):
    rules = "Use tabs. " * 30
    builder = PromptBuilder(ProjectContext(root=tmp_path, instructions=(Attachment("AGENTS.md", rules),)))
    assert rules.strip() in builder.build(250) and count(builder.build(250)) <= 250
    assert rules.strip() in builder.build(1000) and "Keep going" in builder.build(1000)


@pytest.mark.needs("sandbox")
async def test_with_everything_on_it_and_the_tools_stay_within_1600_tokens(project, server):
    for name in (".venv/pyvenv.cfg", ".venv/bin/python", "node_modules/.bin/jest", ".claude/skills/pdf/SKILL.md"):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text("---\nname: pdf\ndescription: Reads them\n---\nRead it.\n")

    async def answer(_):
        return None

    async with chatting(project, server.settings(auto=True, user_setup=True, until="true")) as chat:
        chat.attend(ask=answer)
        await chat.send(":team start Crew || Ann | Look.")
        await chat.send("Hi.")
    body = next(seen.body for seen in reversed(server.requests) if "edit_file" in seen.defined)
    tools = json.dumps(body["tools"], separators=(",", ":"))
    assert all(f'"name":"{name}"' in tools for name in ("team", "skill", "ask_user", "blocked"))
    total = count(tools + body["messages"][0]["content"].replace(str(project), "/home/user/code/project"))
    assert total <= 1600
