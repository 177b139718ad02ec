"""Whose change it was: after any undo, nothing of the user's is gone."""

import random
import resource
import subprocess
import sys
import time

import pytest

from sythoria_tui.features.checkpoints import all_stores, applying
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from tests.support.model_server import script
from tests.support.repositories import LINES, Checkout, edited
from tests.support.sessions import chatting, shell
from tests.support.snapshots import Keeper

KILLED = """
import os, subprocess, sys, time
from pathlib import Path
from tests.support.snapshots import Keeper

keeper = Keeper(Path(sys.argv[1]))
keeper.begin()
subprocess.run("echo x > made; rm gone", shell=True, cwd=sys.argv[1])
time.sleep(0.05)
os.kill(os.getpid(), 9)
"""


def tick():
    time.sleep(0.02)  # files' times are coarse


@pytest.mark.parametrize("later", [{"thesis": "mine", "notes.txt": "mine"}, {"sub/old": None}])
def test_a_killed_command_owns_what_changed_until_the_kill(user, later):
    user.write({"gone": "x", "sub/old": "x", "sub/other": "x"})
    expected = {name: text for name, text in (user.files() | later).items() if text}
    subprocess.run([sys.executable, "-c", KILLED, user.root], check=False)
    alive = next(all_stores.place().glob("*/alive"))
    while alive.stat().st_mtime < (user.root / "made").stat().st_mtime + 0.04:  # its watcher has yet to hear of it
        tick()
    tick()
    user.write(later)
    keeper = Keeper(user.root)
    keeper.undo()
    assert user.files() == expected and keeper.changed(late=True) == sorted(later)


def test_a_rename_after_a_kill_is_the_users(user):
    keeper = Keeper(user.root)
    keeper.begin()
    user.write({"made": "x"})
    keeper.store.close()
    tick()
    (user.root / "notes.txt").rename(user.root / "renamed.txt")
    Keeper(user.root).undo()
    assert user.files() == {"renamed.txt": LINES}


def test_what_changed_after_a_full_disk_ended_the_turn_is_not_the_turns(user, keeper):
    began = keeper.begin()
    user.write({"notes.txt": random.Random(0).randbytes(400_000)})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            keeper.store.end(began)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    tick()
    user.write({"mine": "mine"})
    keeper.undo()
    assert user.files() == {"notes.txt": LINES, "mine": "mine"}


@pytest.mark.parametrize("paths", [(), ("notes.txt", "theirs")], ids=["command", "edit"])
@pytest.mark.parametrize("ends_first", [True, False])
def test_another_conversations_work_during_a_command_stays_its_own(user, keeper, paths, ends_first):
    other, running = Keeper(user.root, "other"), keeper.begin()
    user.write({"notes.txt": edited(5), "ours": "x"})
    tick()
    theirs = other.begin(*paths)
    user.write({"notes.txt": edited(5, 20), "theirs": "x"})
    for each, name in [(other, theirs), (keeper, running)][:: 1 if ends_first else -1]:
        each.store.end(name)
    keeper.undo()
    assert user.files() == {"notes.txt": edited(20), "theirs": "x"}
    other.undo()
    assert user.files() == {"notes.txt": LINES}


def test_an_undo_on_another_branch_is_refused_but_not_on_one_that_the_turn_made(user, keeper):
    Checkout.new(user.root)
    keeper.run("rm notes.txt", "git switch -qc feature")
    user.git("switch", "-q", "main")
    with pytest.raises(WorkspaceError, match="made on feature, and you are now on main"):
        keeper.undo()
    user.git("switch", "-q", "feature")
    keeper.undo()
    assert user.read("notes.txt") == LINES


def test_a_log_that_has_grown_since_stops_no_undo_and_a_database_does(user, keeper):
    user.write({".gitignore": "*.log\n*.db\n", "dev.log": "a\n", "dev.db": "\0a"})
    keeper.run("rm notes.txt; echo b >> dev.log")
    user.write({"dev.log": "a\nb\nc\n"})
    assert list(keeper.undo()) == ["dev.log"] and user.read("notes.txt") == LINES
    keeper.run("echo b >> dev.db")
    user.write({"dev.db": "\0mine"})
    with pytest.raises(WorkspaceError, match=r"dev\.db: you have changed it since"):
        keeper.undo()


class Story:
    """Random turns and edits. Each touches a line of its own, so whose it is can be read from the files."""

    NAMES = ("notes.txt", "ignored.db", "data/rows")

    def __init__(self, seed):
        self.chance, self.mine = random.Random(seed), set()
        self.lines = self.chance.sample(range(3, 200, 4), 48)
        self.files = dict.fromkeys(self.NAMES, "".join(f"line {number}\n" for number in range(200)))

    def command(self, names=NAMES):
        name, line = self.chance.choice(names), self.lines.pop()
        edit = f"sed -i 's/^line {line}$/agent {line}/' {name}"
        return self.chance.choice([edit, edit, f"echo agent > new{line}", f"mkdir d{line}; echo agent > d{line}/a.db"])

    def edit(self, user, names=NAMES):
        name, line = self.chance.choice([*names, "", ""]), self.lines.pop()
        text = user.read(name).replace(f"line {line}\n", f"mine {line}\n") if name else f"mine {line}\n"
        user.write({name or f"own{line}{self.chance.choice(['', '.db'] if len(names) > 1 else [''])}": text})
        self.mine.add(f"mine {line}\n")
        return name

    def check(self, *folders):
        text = "".join(text for folder in folders for text in folder.files().values())
        assert {line for line in self.mine if line not in text} == set()
        return text


@pytest.mark.parametrize("seed", range(8))
def test_after_any_turns_edits_and_kills_every_undo_keeps_the_users_work(user, seed):
    story = Story(seed)
    user.write(story.files | {".gitignore": "*.db\ndata/\n"})
    keeper, unsure = Keeper(user.root), set()
    for _ in range(14):
        match story.chance.choice(["turn", "turn", "edit", "edit", "server", "kill", "undo", "redo"]):
            case "turn":
                keeper.run(story.command())
            case "server" | "kill" as how:
                keeper.turns += 1
                keeper.begin()
                subprocess.run(story.command(), shell=True, cwd=user.root, check=True)
                if how == "server":
                    keeper.store.end_turn()
                else:
                    keeper.store.close()
                    tick()
                    keeper = Keeper(user.root)
                name = story.edit(user)
                unsure |= {name} if how == "kill" else set()  # a file that both changed is the user's
                keeper.store.catch_up()
            case "edit":
                story.edit(user)
            case "undo" if keeper.standing():
                keeper.undo(story.chance.randint(1, 2))
            case "redo" if keeper.store.history.undos:
                keeper.redo()
        story.check(user)
    if keeper.standing():
        keeper.undo(99)
    keeper.store.close()
    story.check(user)
    assert {name for name, text in user.files().items() if "agent" in text} <= unsure


@pytest.mark.parametrize("seed", range(2))
async def test_the_same_holds_through_worktrees_applies_and_restarts(project, server, seed):
    story, names = Story(seed), ("notes.txt",)
    user = Checkout.new(project, {"notes.txt": story.files["notes.txt"]})
    server.respond = script(*(each for _ in range(8) for each in (shell(story.command(names)), "Done.")))
    for resume in ("", "latest"):
        async with chatting(project, server.settings(yes=True, worktree=True), resume) as chat:
            for text in ("Go.", *story.chance.choices(["Go.", ":undo", ":undo", ":redo", ":worktree apply"], k=4)):
                await chat.session.send(text)
                folder = Checkout(chat.session.engine.session.chat.folder)
                story.edit(story.chance.choice([user, folder]), names)
                story.check(user, folder)
            if resume:
                await chat.session.send(":worktree apply")
                for _ in range(8):
                    await chat.session.send(":undo")
    assert "agent" not in story.check(user)


@pytest.mark.parametrize("way", [":new", ":rewind 1"])
async def test_undone_work_of_a_worktree_is_redone_after_the_conversation_was_left(project, server, way):
    user = Checkout.new(project, {})
    server.respond = script(shell("touch a"), "Done.", shell("touch b"), "Done.")
    async with chatting(project, server.settings(yes=True, worktree=True)) as chat:
        await chat.send("One.")
        await chat.send("Two.")
        old, undos = chat.session.conversation, [":undo"] * 2 * (way == ":new")
        for text in (*undos, way, f":resume {old}", *[":redo"] * (len(undos) or 1), ":worktree apply"):
            await chat.send(text)
    assert user.files().keys() == {"app.py", "a", "b"}


async def test_an_undo_after_an_apply_reaches_the_new_worktree_and_leaves_nothing_pending(project, server):
    Checkout.new(project, {})
    server.respond = script(shell("touch a"), "Done.", "Explained.")
    async with chatting(project, server.settings(yes=True, worktree=True)) as chat:
        for text in ("Build.", ":worktree apply", "Explain.", ":undo"):
            await chat.send(text)
        assert "a" not in Checkout(chat.session.engine.session.chat.folder).files() and not chat.status.pending


async def test_an_apply_that_was_not_yet_on_record_at_a_kill_is_what_undo_takes_back(project, server, monkeypatch):
    def dies(*_):
        raise OSError("killed")

    user = Checkout.new(project, {})
    server.respond = script(shell("touch first"), "Done.", shell("touch second"))
    async with chatting(project, server.settings(yes=True)) as chat:
        for text in ("One.", ":worktree on", "Two."):
            await chat.send(text)
        with monkeypatch.context() as patch:
            patch.setattr(applying, "finish", dies)
            await chat.refused(":worktree apply")
    async with chatting(project, server.settings(), "latest") as chat:
        await chat.send(":undo")
    assert user.files().keys() == {"app.py", "first"}
