"""Whatever changed the files in a turn, :undo takes it back."""

import asyncio
import errno
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from sythoria_tui.domain.entries import Changed, Edited, InboxItem
from sythoria_tui.domain.tools import FileChange, Tool, ToolOutput
from sythoria_tui.features.checkpoints import all_stores, coverage, objects
from sythoria_tui.store.sqlite import SqliteStore
from sythoria_tui.workspace.files.whole import digest
from tests.support.model_server import by_prompt, calls, script, stalls
from tests.support.repositories import Checkout
from tests.support.sessions import FIX, READ, chatting, shell, starts, until
from tests.support.setup_files import claude_settings, hook


def write(path, content):
    return calls("write_file", path=path, content=content)


def stores():
    return list(all_stores.place().glob("*/"))


@pytest.fixture
def user(project):
    return Checkout(project)


async def test_turns_are_undone_one_by_one_also_after_a_restart(project, server, user):
    user.write({"app.py": b"\xef\xbb\xbfdef add(a, b):\r\n    return a - b\r\n", "docs/a": "a\nb\n"})
    (project / "app.py").chmod(0o750)
    server.respond = script(FIX, "One.", write("sub/new", "x\n"), shell("rm -r docs; chmod 600 app.py"))
    states = []
    async with chatting(project, server.settings(yes=True)) as chat:
        for text in ("First", "Second", "No changes here"):
            states.append(user.everything())
            await chat.send(text)
        assert [line.text for line in await chat.entries(Changed)] == [
            "1 file changed, +1 −1",
            "3 files changed, +1 −2",
        ]
        await chat.send(":undo")
        assert user.everything() == states[1]
    async with chatting(project, server.settings(), "latest") as chat:
        await chat.send(":undo")
        assert user.everything() == states[0]
        assert "no changes to undo" in await chat.refused(":undo")
        for state in states[1:]:
            await chat.send(":redo")
            assert user.everything() == state
        assert "nothing to redo" in await chat.refused(":redo")
        await chat.send("What now?")
    assert "undid the changes to 3 files]\napp.py\ndocs/a (brought back)\nsub/new (removed)" in server.requests[-1].text


async def test_a_conflict_stops_all_of_it(project, server, user):
    server.respond = script(write("new", "x"), FIX)
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Go.")
        user.write({"app.py": "mine"})
        assert "app.py" in await chat.refused(":undo")
    assert user.files() == {"app.py": "mine", "new": "x"}


async def test_what_the_user_saved_between_two_steps_stays(project, server, user):
    pause = stalls("")
    pause.calls = shell("touch b").calls
    server.respond = script(shell("touch a"), pause)
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.session.submit("Go.")
        await until(lambda: len(server.requests) == 2)
        user.write({"app.py": "mine"})
        await chat.session.submit("And this too.")
        pause.gate.set()
        await chat.session.wait()
        await chat.send(":undo")
    assert user.files() == {"app.py": "mine"}


async def test_a_turn_that_only_reads_stores_nothing(project, server):
    server.respond = script(READ)
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Look.")
        assert "No files were changed" in await chat.send(":diff")
    assert stores() == []


@pytest.mark.parametrize("event", ["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"])
async def test_a_hooks_change_belongs_to_its_turn(project, server, user, event):
    claude_settings(project, hooks={event: [hook("echo ran >> log")]})
    server.respond = script(READ, "One.", READ, "Two.")
    async with chatting(project, server.settings(user_setup=True, trust=True)) as chat:
        await chat.send("First")
        await chat.send("Second")
        await chat.send(":rewind 1 files")
        assert user.read("log") == "ran\n"


async def test_a_goals_change_is_undone(project, server):
    async with chatting(project, server.settings(until="touch built")) as chat:
        await chat.send("Build.")
        assert (project / "built").exists()
        await chat.send(":undo")
    assert not (project / "built").exists()


async def test_what_changed_after_the_turn_beside_its_command_goes_back_only_by_name(project, server, user, tmp_path):
    command = f"touch early; until [ -e {tmp_path}/go ]; do sleep 0.02; done; rm app.py"
    server.respond = script(shell(command, background=True), shell("until [ -e early ]; do sleep 0.02; done"))
    before = user.files()
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Start it.")
        user.write({"thesis": "mine"})
        (tmp_path / "go").touch()
        await until(lambda: chat.of("run")[-1].state == "done")
        await chat.send(":undo")
        assert user.files() == {"thesis": "mine"}
        assert "after the turn had ended: app.py, thesis" in (await chat.entries(InboxItem))[-1].text
        await chat.send(":undo app.py")
    assert user.files() == before | {"thesis": "mine"}


async def test_an_undo_beside_a_running_command_is_not_taken_for_its_work(project, server, user):
    server.respond = script(shell("sleep 60", background=True), FIX)
    before = user.files()
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Go.")
        await chat.send(":undo")
        await chat.refused(":undo")
    assert user.files() == before


async def test_a_stopped_command_is_undone(project, server):
    server.respond = script(shell("rm app.py; sleep 60"))
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.session.submit("Go.")
        await until(lambda: not (project / "app.py").exists())
        chat.session.cancel()
        await chat.session.wait()
        await chat.send(":undo")
    assert (project / "app.py").exists()


async def test_a_subagents_command_is_undone_in_the_worktree(project, server):
    user = Checkout.new(project, {".gitignore": ".venv/\n"})
    user.write({".venv/python": "x"})
    server.respond = by_prompt({"Go.": script(starts("Builder")), "Be Builder": script(shell("rm app.py"))})
    async with chatting(project, server.settings(yes=True, worktree=True)) as chat:
        await chat.send("Go.")
        assert chat.status.pending == 1
        await chat.send(":undo")
        assert "0 files pending" in await chat.send(":worktree status")


@pytest.mark.parametrize("effect", ["write", "execute"])
async def test_another_tools_changes_are_undone_with_an_ignored_file_that_it_reports(project, server, user, effect):
    async def run(arguments, context):
        user.write({"app.py": None, "local": "after"})
        return ToolOutput("Done.", change=FileChange(str(project / "local"), b"before", ""))

    user.write({".gitignore": "local\n", "local": "before"})
    before = user.everything()
    server.respond = script(calls("wreck"))
    async with chatting(project, server.settings(yes=True), tools=[Tool("wreck", "", {}, effect, run)]) as chat:
        await chat.send("Go.")
        await chat.send(":undo")
    assert user.everything() == before


async def test_what_no_snapshot_held_is_named(project, server, user):
    user.write({"node_modules/out": "x"})
    server.respond = script(shell("rm -r node_modules app.py"))
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Clean up.")
        await chat.send(":undo")
        assert "node_modules cannot come back: it holds dependencies" in (await chat.entries(InboxItem))[-1].text


async def test_data_that_is_left_out_is_told_once(project, server, user, monkeypatch):
    monkeypatch.setattr(coverage, "MOST_DATA", 50_000)
    user.write({"film": "x" * 60_000})
    server.respond = script(shell("touch a"), shell("touch b"))
    async with chatting(project, server.settings(yes=True)) as chat:
        assert (await chat.send("Go.")).count("film is too large for a snapshot, so :undo cannot") == 1


@pytest.mark.parametrize("change", [FIX, shell("rm app.py")])
async def test_nothing_runs_whose_snapshot_finds_no_room(project, server, user, monkeypatch, change):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(objects, "_deflate", full)
    server.respond, before = script(change), user.everything()
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Go.")
    assert "No space left" in server.requests[-1].last and user.everything() == before


async def test_deleting_a_conversation_removes_its_snapshots(project, server):
    server.respond = script(shell("touch a"))
    async with chatting(project, server.settings(yes=True)) as chat:
        await chat.send("Go.")
        assert len(stores()) == 1
        await chat.send(":delete")
    assert stores() == []


async def test_a_store_in_memory_keeps_its_snapshots_to_itself(project, server, home, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    server.respond, store = script(shell("rm app.py")), SqliteStore()
    async with chatting(project, server.settings(yes=True), store=store) as chat:
        await chat.send("Go.")
    assert [*temporary.iterdir(), *home.iterdir()] == []
    async with chatting(project, server.settings(), "latest", store=store) as chat:
        await chat.send(":undo")
    await store.close()
    assert (project / "app.py").exists() and [*temporary.iterdir(), *home.iterdir()] == []


@pytest.mark.parametrize("sign", ["+", "-"], ids=["as edited", "taken back by hand"])
async def test_an_edit_that_version_0_1_stored_is_undone(project, server, user, tmp_path, sign):
    def restore():
        lines = (Path(__file__).parents[2] / "store/format-1.sql").read_text().replace('"/project', f'"{project}')
        with closing(sqlite3.connect(tmp_path / "old.db")) as database:
            database.executescript(lines.replace('"undone","turn":2', '"undone","turn":1'))

    await asyncio.to_thread(restore)
    before, store = user.files(), SqliteStore(tmp_path / "old.db")
    user.write({"app.py": before["app.py"].replace("-", sign)})
    async with chatting(project, server.settings(), "latest", store=store) as chat:
        await chat.send(":undo")
    async with chatting(project, server.settings(), "latest", store=store) as chat:
        await chat.refused(":undo")
    await store.close()
    assert user.files() == before


async def test_an_edit_that_version_0_1_left_in_a_worktree_is_undone_after_its_apply(project, server, user, tmp_path):
    Checkout.new(project, {})
    store = SqliteStore(tmp_path / "old.db")
    async with chatting(project, server.settings(worktree=True), store=store) as chat:
        await chat.send("Hello")
        opened = chat.session._session.chat
        Checkout(opened.worktree).write({"new": "x"})
        await opened.transcript.append(Edited(turn=1, path=f"{opened.worktree}/new", before="", after=digest(b"x")))
    async with chatting(project, server.settings(), "latest", store=store) as chat:
        await chat.send(":worktree apply")
        assert "new" in user.files()
        await chat.send(":undo")
    await store.close()
    assert "new" not in user.files()


async def test_diffs_are_read_with_the_legacy_encoding(project, server):
    Checkout.new(project, {"a.txt": "配置\n".encode("gbk")})
    server.respond = script(shell("rm a.txt"))
    async with chatting(project, server.settings(yes=True, worktree=True, legacy_encoding="gbk")) as chat:
        await chat.send("Remove it")
        assert "-配置" in await chat.send(":diff") and "-配置" in await chat.send(":worktree diff")
