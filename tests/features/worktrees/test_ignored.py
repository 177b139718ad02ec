import pytest

from sythoria_tui.domain.tools import FileChange
from sythoria_tui.features.worktrees import beneath, creation, lifecycle
from sythoria_tui.workspace.merging import transaction
from tests.support.repositories import LINES, OWNER, edited


async def test_a_commands_changes_to_copied_files_are_applied(user):
    user.commit({".gitignore": "local/\n*.cfg\n"})
    user.write({"a.cfg": LINES, "local/b": LINES, "local/gone": "x", "same.cfg": "s"})
    worktree, agent = await user.branch_off(copy=("*.cfg", "local"))
    agent.write({"a.cfg": edited(25), "local/b": edited(25), "local/gone": None, "same.cfg": "s"})
    user.write({"a.cfg": edited(5)})
    assert await worktree.apply() == ("a.cfg", "local/b", "local/gone")
    assert (user.read("a.cfg"), user.read("local/b")) == (edited(5, 25), edited(25))
    assert "local/gone" not in user.files()


@pytest.mark.parametrize("followed", [1, 200], ids=["dependencies", "a few files"])
async def test_an_edit_after_a_command_brings_both(user, monkeypatch, followed):
    monkeypatch.setattr(beneath, "_MOST_FOLLOWED", followed)
    user.write({"modules/a": LINES, "modules/b": LINES})
    user.commit({".gitignore": "modules/\n"})
    worktree, agent = await user.branch_off(copy=("modules",))
    agent.write({"modules/a": edited(5, 25), "modules/b": edited(1)})
    await worktree.track(FileChange(str(agent.root / "modules/a"), edited(5).encode(), ""))
    await worktree.apply()
    assert user.read("modules/a") == edited(5, 25)
    assert user.read("modules/b") == edited(1)


async def test_an_apply_that_was_taken_back_does_not_count_as_the_users_change(user, monkeypatch):
    def fails(*_):
        raise OSError("the disk is full")

    user.commit({".gitignore": "*.db\n"})
    user.write({"dev.db": "old"})
    worktree, agent = await user.branch_off()
    agent.write({"dev.db": "new"})
    with monkeypatch.context() as patch, pytest.raises(lifecycle.WorktreeError):
        patch.setattr(transaction, "_move", fails)
        await worktree.apply()
    assert await worktree.apply() == ("dev.db",) and user.read("dev.db") == "new"


async def test_it_knows_which_ignored_things_it_lacks(user, monkeypatch):
    monkeypatch.setattr(creation, "mounting", lambda *_: "")
    user.commit({".gitignore": ".venv/\nnode_modules/\n.env\n*.cfg\n__pycache__/\n*.log\n", "web/app.js": ""})
    ignored = [".venv/bin/python", "web/node_modules/x/y", ".env", "copied.cfg", "__pycache__/a.pyc", "run.log"]
    user.write(dict.fromkeys(ignored, "x"))
    worktree, _ = await user.branch_off(copy=("copied.cfg",))
    assert worktree.lacking == (".venv/", ".env", "web/node_modules/")
    assert (await lifecycle.recover(OWNER))[0].lacking == worktree.lacking
