import pytest

from sythoria_tui.domain.errors import UsageError
from tests.support.model_server import Answer, calls, script
from tests.support.sessions import chatting, prose
from tests.support.setup_files import markdown, write

TAX = ("read_file", {"path": "billing/tax.py"})


@pytest.fixture
def settings(server):
    return server.settings(user_setup=True, yes=True)


async def test_a_subfolders_instructions_come_once_and_again_after_compaction(project, server, settings):
    write(project / "billing/AGENTS.md", "Count in cents.")
    write(project / "billing/tax.py", "RATE = 19\n")
    server.respond = script(
        Answer(calls=[TAX, ("glob", {"pattern": "*", "path": "billing"})]), Answer(calls=[TAX]), prose(1, 400)
    )
    async with chatting(project, settings) as chat:
        await chat.send("Look.")
        assert [seen.text.count("Count in cents.") for seen in server.requests] == [0, 1, 1]
        await chat.send(":compact")
        server.respond = script(calls("shell", command="cat billing/tax.py"))
        await chat.send("Again.")
    assert "Count in cents." in server.requests[-1].last


async def test_a_rule_with_paths_comes_only_with_its_files(project, server, settings):
    write(project / ".claude/rules/all.md", "Be plain.")
    write(project / ".claude/rules/tax.md", markdown("Round down.", paths='["billing/**/*.py"]'))
    write(project / "billing/tax.py", "RATE = 19\n")
    server.respond = script(calls("read_file", path="app.py"), Answer(calls=[TAX]))
    async with chatting(project, settings) as chat:
        await chat.send("Look.")
    assert "Be plain." in server.requests[0].text
    assert ["Round down." in seen.text for seen in server.requests] == [False, False, True]


async def test_instructions_are_reloaded_only_when_they_change(project, server, settings):
    write(project / "AGENTS.md", "Use spaces.")
    async with chatting(project, settings) as chat:
        await chat.send("One.")
        await chat.send("Two.")
        write(project / "AGENTS.md", "Use tabs.")
        await chat.send("Three.")
    first, second, third = (seen.said("system")[0] for seen in server.requests)
    assert first == second == third.replace("tabs", "spaces") != third


async def test_imports_end_at_a_cycle_a_secret_and_the_projects_edge(project, server, settings, home):
    write(project / "CLAUDE.md", f"@docs/a.md `@docs/quoted.md` @.env @{home}/private.md @link.md")
    write(project / "docs/a.md", "In Welsh. @../CLAUDE.md")
    write(project / "CLAUDE.local.md", "Port 4242.")
    write(home / ".claude/CLAUDE.md", "@~/mine.md @~/.aws/credentials")
    write(home / "mine.md", "Be terse.")
    for path in (project / ".env", project / "docs/quoted.md", home / "private.md", home / ".aws/credentials"):
        write(path, "made-up")
    (project / "link.md").symlink_to(home / "private.md")
    async with chatting(project, settings) as chat:
        assert (await chat.send("Go.")).count("is skipped") == 4
        assert "docs/a.md" in await chat.send(":context")
    text = server.requests[0].text
    assert [text.count(part) for part in ("In Welsh.", "Port 4242.", "Be terse.", "made-up")] == [1, 1, 1, 0]


async def test_an_added_folder_can_be_read_but_for_its_secrets_and_never_changed(project, server, settings):
    money = write(project.parent / "our common/money.py", "CENTS = 100\n")
    write(money.with_name(".env"), "made-up")
    attempts = [
        ("read_file", {"path": str(money)}),
        ("read_file", {"path": str(money.with_name(".env"))}),
        ("edit_file", {"path": str(money), "old": "100", "new": "1"}),
    ]
    server.respond = script(Answer(calls=attempts))
    async with chatting(project, settings) as chat:
        assert "Cannot add" in await chat.refused(":add-dir ../nowhere")
        await chat.send(':add-dir "../our common"')
        await chat.send("Look.")
    assert str(money.parent) in server.requests[0].text
    assert "CENTS = 100" in server.requests[-1].said("tool")[0]
    assert "made-up" not in server.requests[-1].text
    assert money.read_text() == "CENTS = 100\n"


async def test_a_missing_added_folder_is_bad_usage(project, server):
    with pytest.raises(UsageError, match=r"Cannot add .*nowhere"):
        async with chatting(project, server.settings(add_dirs=("nowhere",))):
            pass


async def test_a_subfolders_instructions_come_again_after_they_were_trimmed(project, server):
    write(project / "billing/AGENTS.md", f"{prose(1, 250)}\nCount in cents.\n{prose(2, 250)}")
    write(project / "billing/tax.py", "RATE = 19\n")
    for n in range(3):
        write(project / f"{n}.txt", "\n".join(prose(n + line, 12) for line in range(110)))
    reads = (calls("read_file", path=f"{n}.txt") for n in range(3))
    server.window, server.respond = 8192, script(Answer(calls=[TAX]), *reads, Answer(calls=[TAX]))
    async with chatting(project, server.settings()) as chat:
        await chat.send("Look.")
    assert ["Count in cents." in seen.text for seen in server.requests[-2:]] == [False, True]
