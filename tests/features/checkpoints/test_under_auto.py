"""Under auto, what a command changes can be taken back, and what could not be taken back cannot be changed."""

import pytest

from sythoria_tui.domain.settings import SandboxSettings
from sythoria_tui.features.checkpoints import coverage
from tests.support.model_server import calls, script
from tests.support.repositories import Checkout
from tests.support.sessions import chatting, shell

pytestmark = pytest.mark.needs("sandbox")


@pytest.fixture
def user(project, monkeypatch):
    monkeypatch.setattr(coverage, "MOST_DATA", 200_000)
    user = Checkout.new(project, {".gitignore": "scans/\nuploads/\n*.db\n.env\n"})
    user.write({f"scans/{number}.tif": "x" * 30_000 for number in range(12)})
    user.write({"uploads/a": "a\n", "uploads/b": "b\n", "dev.db": "rows\n", ".env": "A=1\n"})
    return user


async def test_git_clean_is_taken_back_and_both_hear_why_the_large_folder_was_spared(project, server, user):
    server.respond, before = script(shell("git clean -fdx")), user.everything()
    async with chatting(project, server.settings(auto=True)) as chat:
        said = await chat.send("Clean up.")
        assert "dev.db" not in user.files()
        await chat.send(":undo")
    assert user.everything() == before
    for text in (said, server.requests[-1].last):
        assert "scans is too large for a snapshot" in text and "[sandbox] writable" in text


async def test_a_folder_that_the_user_names_as_writable_may_change(project, server, user):
    server.respond = script(shell("rm scans/0.tif"))
    async with chatting(
        project, server.settings(auto=True, sandbox=SandboxSettings(writable=(f"{project}/scans",)))
    ) as chat:
        await chat.send("Go.")
    assert "scans/0.tif" not in user.files()


async def test_the_hooks_of_the_users_commit_cannot_change_large_data_either(project, server, user):
    user.git("config", "user.name", "Test")
    user.git("config", "user.email", "test@example.com")
    user.write({".git/hooks/pre-commit": "#!/bin/sh\nrm -r scans; touch ran\n"})
    (project / ".git/hooks/pre-commit").chmod(0o755)
    server.respond = script(calls("write_file", path="new.py", content=""))
    async with chatting(project, server.settings(auto=True)) as chat:
        await chat.send("Go.")
        await chat.send(":commit Add it")
    assert {"ran", "scans/0.tif"} <= user.files().keys()


async def test_a_file_that_was_moved_in_from_a_writable_folder_outlives_the_undo(project, home, server, user):
    (home / "inbox").mkdir()
    (home / "inbox/rows.csv").write_text("the only copy")
    server.respond = script(shell("mv ~/inbox/rows.csv ."))
    async with chatting(project, server.settings(auto=True, sandbox=SandboxSettings(writable=("~/inbox",)))) as chat:
        await chat.send("Go.")
        await chat.send(":undo")
    assert user.read("rows.csv") == "the only copy"


async def test_a_file_tools_change_among_the_large_data_is_taken_back(project, server, user):
    edit = calls("edit_file", path="scans/0.tif", old="x" * 30_000, new="y")
    server.respond, before = (
        script(shell("true"), edit, calls("write_file", path="scans/new", content="")),
        user.files(),
    )
    async with chatting(project, server.settings(auto=True)) as chat:
        await chat.send("Go.")
        assert user.read("scans/0.tif") == "y"
        await chat.send(":undo")
    assert user.files() == before


async def test_ignored_files_go_back_in_a_worktree_and_after_its_apply(project, server, user):
    change, look = shell("echo more >> dev.db; echo more >> uploads/a; rm uploads/b"), shell("cat dev.db uploads/*")
    server.respond, before = script(change, "Done.", look, "Done.", look), user.files()
    async with chatting(project, server.settings(auto=True, worktree=True)) as chat:
        await chat.send("Change.")
        for command, seen in ((":undo", "rows a b"), (":redo", "rows more a more")):
            await chat.send(command)
            await chat.send("Look.")
            assert server.requests[-1].last.partition("[")[0].split() == seen.split()
        await chat.send(":worktree apply")
        assert user.read("dev.db") == "rows\nmore\n"
        await chat.send(":undo")
    assert user.files() == before


async def test_a_private_key_of_any_name_is_in_no_snapshot_and_so_cannot_be_removed(project, server, user):
    user.write(dict.fromkeys(["deploy", "server.crt"], "-----BEGIN PRIVATE KEY-----\nmadeup\n"))
    server.respond = script(shell("wc -c < deploy; rm deploy server.crt"))
    async with chatting(project, server.settings(auto=True)) as chat:
        await chat.send("Go.")
    assert {"deploy", "server.crt"} <= user.files().keys() and server.requests[-1].last.startswith("0\n")
