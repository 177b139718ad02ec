"""Each test does what a confined command could, and checks that our own git calls then run none of it."""

import os

import pytest

from sythoria_tui.workspace.git.distrust import distrust, search_path
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from tests.support.repositories import Checkout, edited


@pytest.fixture
def user(tmp_path):
    return Checkout.new(tmp_path / "project")


@pytest.fixture
def ran(tmp_path):
    return tmp_path / "ran"


def plant(checkout, name, ran):
    checkout.write({name: f"#!/bin/sh\ntouch '{ran}'\ncat\n"})
    (checkout.root / name).chmod(0o755)


@pytest.mark.parametrize("command", ["./tools/clean", "sh -c 'tools/clean'", "{root}/tools/clean", "included"])
async def test_a_filter_that_lives_in_the_project_does_not_run(user, ran, command):
    if command == "included":
        user.git("config", "include.path", "../team.gitconfig")
        user.write({"team.gitconfig": f'[filter "own"]\nclean = touch {ran}\nsmudge = touch {ran}\nrequired\n'})
    else:
        for key in ("clean", "smudge"):
            user.git("config", f"filter.own.{key}", command.format(root=user.root))
    plant(user, "tools/clean", ran)
    user.write({".gitattributes": "*.txt filter=own\n", "notes.txt": edited(1)})
    worktree, agent = await user.branch_off()
    agent.write({"notes.txt": edited(1, 2)})
    assert [pair.before.data.decode() for pair in await worktree.pairs()] == [edited(1)]
    await worktree.apply()
    assert user.read("notes.txt") == edited(1, 2) and not ran.exists()


async def test_a_repository_planted_in_a_submodules_place_runs_nothing(user, tmp_path, ran):
    library = Checkout.new(tmp_path / "library")
    user.git("submodule", "add", str(library.root), "library")
    user.commit({})
    worktree, agent = await user.branch_off()
    agent.git("clone", str(library.root), "library")
    planted = Checkout(agent.root / "library")
    for key in ("filter.own.clean", "core.fsmonitor"):
        planted.git("config", key, f"touch '{ran}'")
    planted.write({".git/info/attributes": "* filter=own\n", "notes.txt": edited(1).replace("edited", "LINE")})
    assert await worktree.pending() == ("library",)
    with pytest.raises(WorkspaceError, match="submodule"):
        await worktree.apply()
    assert not ran.exists()


async def test_a_git_in_the_projects_virtual_environment_does_not_run(user, ran, monkeypatch):
    plant(user, ".venv/bin/git", ran)
    monkeypatch.setenv("PATH", os.pathsep.join([str(user.root / ".venv/bin"), ".venv/bin", os.environ["PATH"]]))
    worktree, agent = await user.branch_off()
    agent.write({"notes.txt": edited(2)})
    assert await worktree.apply() == ("notes.txt",)
    assert not ran.exists()


def test_the_search_path_ends_with_what_any_command_can_write(tmp_path, monkeypatch):
    distrust(tmp_path / "other")
    (tmp_path / "link").symlink_to(tmp_path / "other/bin")
    writable = [str(tmp_path / name) for name in ("here", "here/a/.git/bin", "other/bin", "link")]
    safe = [str(tmp_path / name) for name in ("here/.git/bin", "other/.git", "otherwise/bin", "")]
    monkeypatch.setenv("PATH", os.pathsep.join(writable + safe))
    assert search_path(tmp_path / "here").split(os.pathsep) == safe + writable
