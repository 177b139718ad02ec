import asyncio
import errno
import itertools
import os
import shutil
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

import pytest

from sythoria_tui.features.worktrees import lifecycle
from sythoria_tui.folders import data_folder
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from tests.support.repositories import LINES, OWNER, Checkout, edited

CHANGES = {"notes.txt": edited(25), "dir/a": None, "dir": "now a file", "new/file": "new"}
# Runs a create or an apply, and dies without any cleanup just before the nth event of a kind that names a folder.
KILLED = """
import asyncio, itertools, os, sys
from pathlib import Path
from sythoria_tui.features.worktrees import lifecycle

project, owner, events, folder, nth = sys.argv[1:]
count = itertools.count(1)

def die(event, details):
    if event in events.split() and folder in str(details[:2]) and next(count) == int(nth):
        os._exit(9)

async def main():
    worktree, _ = await lifecycle.recover(owner)
    sys.addaudithook(die)
    await (worktree.apply() if worktree else lifecycle.create(Path(project), owner, (), lambda *_: None))

asyncio.run(main())
"""


def killed(user, events, folder, nth):
    status = subprocess.run([sys.executable, "-c", KILLED, user.root, OWNER, events, folder, str(nth)]).returncode
    assert status in (0, 9)
    return status == 9


async def with_changes(user):
    user.commit({"dir/a": "a"})
    worktree, agent = await user.branch_off()
    agent.write(CHANGES)
    user.write({"notes.txt": edited(5)})
    return worktree, agent


def assert_applied(user):
    assert user.files() == {"notes.txt": edited(5, 25), "dir": "now a file", "new/file": "new"}
    assert user.strays() == []


async def test_with_nothing_on_disk_no_git_runs_and_nothing_is_made(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert await lifecycle.recover(OWNER) == (None, "")
    assert not data_folder().exists()


async def test_pending_changes_come_back(user):
    first, _ = await with_changes(user)
    user.git("gc", "--prune=now")
    worktree, notice = await lifecycle.recover(OWNER)
    assert (worktree.project, worktree.folder, worktree.branch, notice) == (user.root, first.folder, first.branch, "")
    await worktree.apply()
    assert_applied(user)


async def test_a_kill_at_any_step_of_an_apply_leaves_all_or_nothing(user):
    await with_changes(user)
    before, halfway = user.everything(), 0
    for nth in itertools.count(1):
        assert killed(user, "os.rename os.remove os.rmdir os.mkdir shutil.rmtree", str(user.root), nth)
        halfway += "dir/a" not in user.files()
        worktree, notice = await lifecycle.recover(OWNER)
        if worktree is None:
            break
        assert "taken back" in notice
        assert user.everything() == before
    assert halfway > 3
    assert "applied in full" in notice
    assert_applied(user)


async def test_an_edit_made_after_the_kill_is_not_taken_back(user):
    await with_changes(user)
    assert killed(user, "os.rename", str(user.root / "notes.txt"), 1)
    user.write({"new/file": "mine now", "notes.txt": edited(5, 10)})
    worktree, notice = await lifecycle.recover(OWNER)
    assert "new/file" in notice and "notes.txt" not in notice
    assert user.files() == {"notes.txt": edited(5, 10), "dir/a": "a", "new/file": "mine now"}
    assert "new/file" in await worktree.pending()


@pytest.mark.parametrize("before", ["commit-tree", "worktree", "read-tree"])
async def test_a_kill_during_creation_leaves_nothing(user, before):
    user.write({"untracked": "mine"})
    assert killed(user, "subprocess.Popen", f"'{before}'", 1)
    assert await lifecycle.recover(OWNER) == (None, "")
    assert user.strays() == []


@pytest.mark.parametrize("call", ["fsync", "replace"])
async def test_a_disk_that_fills_during_an_apply_changes_nothing(user, monkeypatch, call):
    worktree, _ = await with_changes(user)
    before, real, calls = user.everything(), getattr(os, call), []

    def fail_once(*arguments, **options):
        calls.append(arguments)
        if len(calls) == nth:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments, **options)

    monkeypatch.setattr(os, call, fail_once)
    for nth in itertools.count(1):  # noqa: B007 (fail_once reads it)
        calls.clear()
        try:
            await worktree.apply()
            break
        except WorkspaceError as error:
            assert "No space left" in str(error)
            assert user.everything() == before
    monkeypatch.setattr(os, call, real)
    await lifecycle.recover(OWNER)
    assert nth > 3
    assert_applied(user)


def on_writing(monkeypatch, path, act):
    real = os.replace

    def replace(source, target):
        real(source, target)
        if Path(target) == path:
            act()

    monkeypatch.setattr(os, "replace", replace)


async def test_a_file_saved_during_an_apply_is_not_overwritten(user, monkeypatch):
    worktree, _ = await with_changes(user)
    on_writing(monkeypatch, user.root / "dir", lambda: user.write({"notes.txt": "just saved"}))
    with pytest.raises(WorkspaceError, match=r"notes\.txt changed while"):
        await worktree.apply()
    assert user.files() == {"notes.txt": "just saved", "dir/a": "a"}


@pytest.mark.parametrize(("at", "too_late"), [("dir", False), ("notes.txt", True)])
async def test_a_cancelled_apply_is_taken_back_or_reported_as_done(user, monkeypatch, at, too_late):
    worktree, _ = await with_changes(user)
    before, loop, cancelled = user.everything(), asyncio.get_running_loop(), threading.Event()

    async def cancel():
        applying.cancel()
        await asyncio.sleep(0)
        cancelled.set()

    on_writing(monkeypatch, user.root / at, lambda: asyncio.run_coroutine_threadsafe(cancel(), loop).result(60))
    applying = asyncio.create_task(worktree.apply())
    await asyncio.wait([applying])
    assert cancelled.is_set()
    assert applying.cancelled() == worktree.exists() == (not too_late)
    if too_late:
        assert_applied(user)
    else:
        assert user.everything() == before


async def test_discard_removes_only_its_own(user, tmp_path):
    user.git("worktree", "add", str(tmp_path / "unmounted"))
    shutil.rmtree(tmp_path / "unmounted")
    other, _ = await user.branch_off(owner="other")
    listed = user.git("worktree", "list"), user.git("branch"), user.everything()
    worktree, agent = await user.branch_off()
    agent.commit({"work": "1", "checkout": user.root, "cache/module": "x"})
    (agent.root / "cache").chmod(0o500)
    user.git("worktree", "lock", str(agent.root))
    await worktree.discard()
    assert (user.git("worktree", "list"), user.git("branch"), user.everything()) == listed
    assert other.exists() and not worktree.exists()
    assert await lifecycle.recover(OWNER) == (None, "")


async def test_a_file_that_appears_during_removal_is_removed_too(user, monkeypatch):
    worktree, agent = await user.branch_off()
    real = os.rmdir

    def write_first(*arguments, **options):
        monkeypatch.setattr(os, "rmdir", real)
        agent.write({"late": "from a git that outlived a kill"})
        real(*arguments, **options)

    monkeypatch.setattr(os, "rmdir", write_first)
    await worktree.discard()
    assert user.strays() == []


async def test_an_old_worktree_cannot_touch_its_successor(user):
    old, _ = await user.branch_off()
    await old.discard()
    new, agent = await user.branch_off()
    agent.write({"work": "1"})
    await old.discard()
    with pytest.raises(WorkspaceError, match="is gone"):
        await old.apply()
    assert await new.pending() == ("work",)


@pytest.mark.parametrize("how", ["rm", "git"])
async def test_a_worktree_removed_by_hand_is_forgotten(user, how):
    worktree, agent = await user.branch_off()
    shutil.rmtree(agent.root) if how == "rm" else user.git("worktree", "remove", str(agent.root))
    assert not worktree.exists()
    with pytest.raises(WorkspaceError, match="is gone"):
        await worktree.apply()
    found, notice = await lifecycle.recover(OWNER)
    assert found is None and "removed by hand" in notice
    assert user.strays() == []
    assert user.files() == {"notes.txt": LINES}


async def test_the_commits_of_a_worktree_removed_by_hand_are_kept(user):
    worktree, agent = await user.branch_off()
    agent.commit({"work": "1"})
    shutil.rmtree(agent.root)
    assert f"kept on the branch {worktree.branch}" in (await lifecycle.recover(OWNER))[1]
    assert user.git("show", f"{worktree.branch}:work") == "1"


async def test_the_next_creation_tidies_up_after_a_deleted_data_folder(user):
    await user.branch_off(owner="earlier")
    shutil.rmtree(data_folder())
    worktree, _ = await user.branch_off()
    await worktree.discard()
    assert user.strays() == []


async def test_a_worktree_that_the_user_moved_is_theirs(user, tmp_path):
    worktree, agent = await user.branch_off()
    user.git("worktree", "move", str(agent.root), str(tmp_path / "taken"))
    assert "was moved to" in (await lifecycle.recover(OWNER))[1]
    await user.branch_off()
    assert Checkout(tmp_path / "taken").git("log", "-1", "--format=%D").startswith(f"HEAD -> {worktree.branch}")


async def test_a_branch_that_the_user_checked_out_is_not_deleted(user):
    worktree, _ = await user.branch_off()
    user.git("switch", "--ignore-other-worktrees", worktree.branch)
    await worktree.discard()
    assert user.git("show", "HEAD:notes.txt") == LINES.strip()


async def test_a_moved_repository_costs_no_work(user, tmp_path):
    await with_changes(user)
    user.root.rename(tmp_path / "away")
    worktree, notice = await lifecycle.recover(OWNER)
    assert f"still in {worktree.folder}" in notice
    with pytest.raises(WorkspaceError, match="was moved"):
        await worktree.pending()
    (tmp_path / "away").rename(user.root)
    await worktree.apply()
    assert_applied(user)


async def test_a_worktree_can_be_discarded_without_its_repository(user):
    worktree, _ = await user.branch_off()
    shutil.rmtree(user.root)
    await worktree.discard()
    assert not user.root.exists() and not worktree.folder.parent.exists()


@pytest.mark.parametrize(("text", "cause"), [("{", "damaged"), ('{"version": 2}', "newer"), (None, "record is gone")])
async def test_a_record_that_cannot_be_read_loses_nothing(user, text, cause):
    _, agent = await user.branch_off()
    Checkout(agent.root.parent).write({"record.json": text})
    for attempt in (lambda: lifecycle.recover(OWNER), user.branch_off):
        with pytest.raises(WorkspaceError, match=cause):
            await attempt()
    assert agent.files() == {"notes.txt": LINES}


async def test_a_version_1_record_of_a_killed_apply_is_understood(user):
    home, name = data_folder() / "worktrees" / OWNER, "sythoria-0123456789"
    user.commit({"a.txt": "old\n"})
    user.git("worktree", "add", "-b", name, str(home / name))
    shutil.copy2(user.root / ".git/worktrees" / name / "index", home / "base.index")
    record = (Path(__file__).parent / "record-1.json").read_text()
    record = record.replace("<top>", str(user.root)).replace("<commit>", user.git("rev-parse", "HEAD"))
    Checkout(home).write({"record.json": record, f"{name}/a.txt": "new\n", f"{name}/b/c.txt": "new\n"})
    user.write({"a.txt": "new\n", f".{name}/old-1": "old\n", f".{name}/new-2": "new\n"})
    (user.root / "b").mkdir()

    worktree, notice = await lifecycle.recover(OWNER)

    assert "taken back" in notice
    assert sorted(user.everything()) == ["a.txt", "notes.txt"] and user.read("a.txt") == "old\n"
    assert await worktree.apply() == ("a.txt", "b/c.txt")


async def test_a_worktree_stored_by_b29b9ea_opens_and_applies(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parent / "stored-b29b9ea.tar.gz") as archive:
        for member in archive:
            if member.isdir():
                (tmp_path / member.name).mkdir()
            else:
                data = archive.extractfile(member).read()
                (tmp_path / member.name).write_bytes(data.replace(b"<stored>", os.fsencode(tmp_path)))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    user = Checkout(tmp_path / "project")
    user.write({"notes.txt": edited(1, 10), "local.cfg": edited(5)})

    worktree, notice = await lifecycle.recover(OWNER)

    changed = ("gone.txt", "local.cfg", "new.txt", "notes.txt", "out/report.csv", "tool.cfg")
    assert (notice, worktree.lacking, await worktree.pending()) == ("", (".venv/",), changed)
    assert await worktree.apply() == changed and not user.strays()
    assert (user.read("notes.txt"), user.read("local.cfg")) == (edited(1, 10, 25), edited(5, 25))
