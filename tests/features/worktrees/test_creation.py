import asyncio
import os
import shutil
import stat
import threading
from pathlib import Path

import pytest

from sythoria_tui.features.worktrees import lifecycle
from sythoria_tui.folders import data_folder
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from tests.support.repositories import LINES, OWNER, Checkout, edited


async def refuse(project, cause):
    with pytest.raises(WorkspaceError, match=cause):
        await lifecycle.check(project)
    with pytest.raises(WorkspaceError, match=cause):
        await lifecycle.create(project, OWNER, (), lambda *_: None)
    assert not (data_folder() / "worktrees" / OWNER).exists()


async def test_it_starts_from_uncommitted_and_untracked_files_and_leaves_the_checkout_alone(user):
    user.commit({"gone.txt": "x", "staged.txt": "1", "swapped": "file", ".gitignore": "*.log\n"})
    user.write({"notes.txt": "stashed"})
    user.git("stash")
    user.write({"staged.txt": "2", "intended.txt": "soon"})
    user.git("add", "staged.txt")
    user.git("add", "-N", "intended.txt")
    user.write({"staged.txt": "3", "gone.txt": None, "swapped": None, "swapped/new.txt": "n", "link": Path("nowhere")})
    expected = user.files()
    user.write({"__pycache__/run.log": "ignored"})
    before = user.everything(), user.git_state()

    worktree, agent = await user.branch_off()

    assert agent.files() == expected
    assert (user.everything(), user.git_state()) == before
    assert await worktree.pending() == ()
    assert agent.git("branch", "--show-current") == worktree.branch
    assert agent.git("status", "--porcelain") == ""
    assert stat.S_IMODE((data_folder() / "worktrees").stat().st_mode) == 0o700


async def test_edits_that_git_was_told_to_overlook_are_there_too(user):
    user.commit({"assumed": "1", "skipped": "1"})
    user.git("update-index", "--assume-unchanged", "assumed")
    user.git("update-index", "--skip-worktree", "skipped")
    user.write({"assumed": "22", "skipped": "22"})
    _, agent = await user.branch_off()
    assert agent.files() == user.files()


async def test_it_starts_from_a_detached_head(user):
    user.commit({"later.txt": "x"})
    user.git("checkout", "--detach", "HEAD~")
    _, agent = await user.branch_off()
    assert agent.files() == {"notes.txt": LINES}
    assert agent.git("rev-parse", "HEAD") == user.git("rev-parse", "HEAD")


async def test_the_project_may_be_a_subfolder(user):
    user.commit({"app/main.py": "1"})
    worktree, agent = await user.branch_off(folder="app")
    assert (worktree.project, agent.files()) == (user.root / "app", {"main.py": "1"})
    agent.write({"main.py": "2", "../notes.txt": "3"})
    assert await worktree.pending() == ("../notes.txt", "main.py")
    assert await worktree.apply() == ("../notes.txt", "main.py")
    assert user.files() == {"app/main.py": "2", "notes.txt": "3"}


async def test_an_empty_project_folder_is_made_and_never_removed(user):
    (user.root / "empty").mkdir()
    worktree, agent = await user.branch_off(folder="empty")
    agent.write({"a": "1"})
    await worktree.apply()
    worktree, agent = await user.branch_off(folder="empty")
    shutil.rmtree(agent.root)
    await worktree.apply()
    assert list((user.root / "empty").iterdir()) == []


@pytest.mark.parametrize("kind", ["worktree", "submodule", "sha256", "linked folder"])
async def test_other_kinds_of_checkout(user, tmp_path, kind):
    other = Checkout(tmp_path / "other")
    if kind == "worktree":
        user.git("worktree", "add", str(other.root))
    elif kind == "submodule":
        Checkout.new(other.root).git("submodule", "add", str(user.root), "inner")
        other = Checkout(other.root / "inner")
    elif kind == "sha256":
        Checkout.new(other.root, options=["--object-format=sha256"])
    else:
        other.root.symlink_to(user.root)
    other.write({"notes.txt": edited(1)})
    worktree, agent = await other.branch_off()
    agent.commit({"notes.txt": edited(1, 20)})
    assert other.read("notes.txt") == edited(1)
    await worktree.apply()
    assert other.files() == {"notes.txt": edited(1, 20)}
    assert other.strays() == user.strays() == []


async def test_a_home_folder_that_is_a_repository_does_not_copy_our_own_data(home):
    user = Checkout.new(home)
    await user.branch_off(owner="first")
    _, agent = await user.branch_off(owner="second")
    assert agent.files() == {"notes.txt": LINES}


async def test_named_ignored_files_are_copied_in_and_are_not_changes(user):
    user.commit({".gitignore": "*.local\nvendor/\n.env\n.sythoriaignore\n"})
    wanted = {".env": "A=1", "vendor/a/b.js": "b", "vendor/bin": Path("a"), "x/café.local": "c", "-f.local": "f"}
    user.write(wanted | {"other.local": "no", ".sythoriaignore": "secret"})
    worktree, agent = await user.branch_off(copy=(".env ", "./vendor/", "**/cafe\u0301.*", "-f.local", "missing", ""))
    assert agent.files().keys() | {"other.local"} == user.files().keys()
    assert agent.files()["vendor/bin"] == Path("a")
    assert await worktree.pending() == ()


@pytest.mark.parametrize("name", ["../secret", "/etc/hosts", "a/../../b"])
async def test_a_name_to_copy_cannot_leave_the_project(user, name):
    with pytest.raises(WorkspaceError, match=r"worktree_copy.*outside the project"):
        await user.branch_off(copy=(name,))
    assert user.strays() == []


async def test_no_git(user, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    await refuse(user.root, "not on PATH")


async def test_no_repository_no_commit_and_no_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    await refuse(tmp_path, "needs a git repository")
    Checkout(tmp_path).git("init")
    await refuse(tmp_path, "no commit yet")
    await refuse(tmp_path / "missing", "is gone")


async def test_a_project_that_its_repository_ignores(user):
    user.write({".gitignore": "scratch/\n", "scratch/app/a.py": ""})
    await refuse(user.root / "scratch/app", "ignores scratch/app")


@pytest.mark.parametrize("command", ["merge", "rebase", "cherry-pick"])
async def test_an_operation_in_progress(user, command):
    user.git("switch", "-c", "side")
    user.commit({"notes.txt": "side"})
    user.git("switch", "main")
    user.commit({"notes.txt": "main"})
    user.git(command, "side", check=False)
    await refuse(user.root, f"{command} is in progress")


async def test_an_unresolved_conflict_from_a_stash(user):
    user.write({"notes.txt": "stashed"})
    user.git("stash")
    user.commit({"notes.txt": "committed"})
    user.git("stash", "pop", check=False)
    await refuse(user.root, "notes.txt has an unresolved conflict")


async def test_too_much_uncommitted_data_is_refused_unread(user):
    with open(user.root / "data.bin", "wb") as file:
        file.truncate(2 << 30)
    with pytest.raises(WorkspaceError, match=r"over the limit.*data\.bin"):
        await user.branch_off()
    assert user.strays() == []


async def test_a_failed_checkout_names_the_cause_and_leaves_nothing(user):
    user.commit({".gitattributes": "*.txt filter=broken\n"})
    for key, value in {"clean": "cat", "smudge": "false", "required": "true"}.items():
        user.git("config", f"filter.broken.{key}", value)
    with pytest.raises(WorkspaceError, match="smudge filter broken failed"):
        await user.branch_off()
    assert user.strays() == []


async def test_a_cancel_stops_a_stuck_checkout_and_leaves_nothing(user, tmp_path):
    user.commit({".gitattributes": "*.txt filter=slow\n"})
    user.git("config", "filter.slow.smudge", f"touch '{tmp_path}/started'; sleep 600")
    creating = asyncio.create_task(user.branch_off())
    async with asyncio.timeout(60):
        while not (tmp_path / "started").exists():
            await asyncio.sleep(0.01)
        creating.cancel()
        await asyncio.wait([creating])
    assert creating.cancelled()
    assert user.strays() == []


async def test_progress_is_reported_on_the_event_loop(user):
    user.commit({f"file{number}": "x" for number in range(9)})
    seen = []
    await lifecycle.create(user.root, OWNER, (), lambda *step: seen.append((threading.current_thread(), *step)))
    assert {each[0] for each in seen} == {threading.current_thread()}
    assert ("Checking out files", 10, 10) in [each[1:] for each in seen]


async def test_several_at_once_each_get_their_own(user):
    user.write({"notes.txt": edited(1)})
    pairs = await asyncio.gather(*(user.branch_off(owner=f"owner{number}") for number in range(4)))
    for number, (_, agent) in enumerate(pairs, start=1):
        agent.write({"notes.txt": edited(1, number * 5)})
    await asyncio.gather(*(worktree.apply() for worktree, _ in pairs))
    assert user.files() == {"notes.txt": edited(1, 5, 10, 15, 20)}
    assert user.strays() == []


async def test_an_owner_has_one_worktree(user):
    worktree, agent = await user.branch_off()
    agent.write({"work": "1"})
    with pytest.raises(WorkspaceError, match="already a worktree"):
        await user.branch_off()
    assert await worktree.pending() == ("work",)


@pytest.mark.parametrize("owner", ["--force", "../up", "a b\n~^:", ""])
async def test_an_owner_is_never_an_option_or_a_path(user, owner):
    worktree, _ = await user.branch_off(owner=owner)
    assert worktree.folder.parent.parent == (data_folder() / "worktrees").resolve()
    assert (await lifecycle.recover(owner))[0].branch == worktree.branch


async def test_hooks_signing_identity_settings_and_variables_change_nothing(user, tmp_path, home, monkeypatch):
    decoy = Checkout.new(tmp_path / "decoy")
    user.git("branch", "sythoria")
    for hook in ("pre-commit", "post-checkout", "reference-transaction", "post-index-change", "fsmonitor"):
        user.write({f".git/hooks/{hook}": f"#!/bin/sh\ntouch '{tmp_path}/ran'\nexit 1\n"})
        (user.root / ".git/hooks" / hook).chmod(0o755)
    (home / ".gitconfig").write_text(
        "[user]\nuseConfigOnly\n[commit]\ngpgSign\n[gpg]\nprogram=false\n[color]\nui=always\n"
        "[diff]\nexternal=false\nnoprefix\nrenames=false\nsuppressBlankEmpty\n[status]\nshowUntrackedFiles=no\nbranch\n"
        "[branch]\nautoSetupMerge=always\n[merge]\nconflictStyle=diff3\n[index]\nversion=4\n"
        '[hook "own"]\ncommand=false\nevent=reference-transaction\n'
        "[core]\nignoreStat\nsplitIndex\nuntrackedCache=true\nsafecrlf\nautocrlf=input\n"
        f'fsmonitor="{user.root}/.git/hooks/fsmonitor"\n'
    )
    variables = {
        "GIT_DIR": decoy.root / ".git",
        "GIT_WORK_TREE": decoy.root,
        "GIT_INDEX_FILE": decoy.root / ".git/index",
        "GIT_OBJECT_DIRECTORY": tmp_path / "none",
        "GIT_AUTHOR_DATE": "nonsense",
        "GIT_DIFF_OPTS": "--unified=0",
        "GIT_LITERAL_PATHSPECS": "1",
        "GIT_TRACE": "1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, os.fspath(value))
    user.write({"notes.txt": edited(1), "dos.txt": "a\r\n"})
    before = user.git_state(), decoy.git_state(), decoy.everything()

    worktree, agent = await user.branch_off()
    agent.write({"notes.txt": edited(1, 20), "new.txt": "new\n"})
    assert [(pair.path, pair.before and pair.before.data.decode()) for pair in await worktree.pairs()] == [
        ("new.txt", None),
        ("notes.txt", edited(1)),
    ]
    await worktree.apply()

    assert user.files() == {"notes.txt": edited(1, 20), "new.txt": "new\n", "dos.txt": "a\r\n"}
    assert not (tmp_path / "ran").exists()
    assert (user.git_state(), decoy.git_state(), decoy.everything()) == before
    assert user.git("for-each-ref", "--format=%(refname:short)").split() == ["main", "sythoria"]


async def test_uncommitted_attributes_hold_for_every_file(user):
    user.write({".gitattributes": "*.txt text eol=crlf\n"})
    worktree, agent = await user.branch_off()
    assert agent.read("notes.txt").startswith("line 1\r\n") and await worktree.pending() == ()
