import os
import random
import shutil
import time

import pytest

from sythoria_tui.features.checkpoints import contents, survey
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from tests.support.repositories import LINES, Checkout, edited
from tests.support.snapshots import Keeper

KEY = "sk-made-up-4f9a1c07d2b84e6f9a1c07d2"


def test_nested_repositories_and_submodules_are_plain_files_and_no_git_folder_is_touched(user, keeper, tmp_path):
    Checkout.new(user.root)
    user.git("submodule", "add", str(Checkout.new(tmp_path / "library").root), "library")
    Checkout.new(user.root / "nested")
    user.git("init", "unborn")
    user.write({"unborn/notes.txt": LINES})
    before, state = user.everything(), user.git_state()
    keeper.run("rm */notes.txt")
    assert keeper.changed() == ["library/notes.txt", "nested/notes.txt", "unborn/notes.txt"]
    keeper.undo()
    assert user.everything() == before and user.git_state() == state


def test_the_projects_attributes_and_the_users_settings_change_no_byte(user, keeper, home):
    (home / ".gitconfig").write_text(
        '[core]\nautocrlf = true\n[filter "lfs"]\nclean = false\nsmudge = false\nrequired\n'
    )
    rules = "* text=auto eol=crlf ident\n*.bin filter=lfs diff=lfs\n*.u working-tree-encoding=UTF-16\n"
    user.write({".gitattributes": rules, ".config/git/attributes": rules, "a.bin": "$Id$\n", "b.u": "x\r\ny\n"})
    Checkout(home).write({".config/git/attributes": rules})
    before = user.everything()
    keeper.run("rm a.bin b.u notes.txt")
    keeper.undo()
    assert user.everything() == before


def test_ignored_files_and_secrets_are_covered_only_for_a_file_tool(user, keeper):
    private = {
        "build/out": "hush 1",
        ".env": "hush 2",
        "data.csv": "hush 3",
        "deploy": "-----BEGIN PRIVATE KEY-----hush",
    }
    user.write(private | {".gitignore": "build/\n", ".sythoriaignore": "*.csv\n"})
    keeper.run("rm -r build .env data.csv deploy notes.txt")
    assert keeper.changed() == ["notes.txt"] and b"hush" not in keeper.stored()
    assert keeper.standing()[-1].lost == {"build", ".env", "data.csv", "deploy"}
    user.write(private)
    before = user.everything()
    with keeper.turn(".env", "build/deep/new"):
        user.write({".env": "changed", "build/deep/new": "new"})
    keeper.undo()
    assert user.everything() == before


def test_only_a_tracked_file_is_covered_past_the_size_limit(user, keeper, monkeypatch):
    monkeypatch.setattr(survey, "LARGEST_UNTRACKED", 1000)
    Checkout.new(user.root, {"tracked": "x" * 2000, "kept.log": "x"})
    user.write({"untracked": "y" * 2000, ".gitignore": "*.log\n"})
    keeper.run("rm tracked untracked kept.log; yes | head -c 2000 > notes.txt")
    assert keeper.changed() == ["kept.log", "notes.txt", "tracked"]


@pytest.mark.parametrize(
    "command", ["rm .gitignore", "mv venv elsewhere", "mv .env settings", "mv venv/a a; mv a venv"]
)
def test_an_undo_never_removes_what_a_command_only_brought_into_view(user, keeper, command):
    user.write({".gitignore": "venv/\n*.db\n", "venv/a": "precious", "my.db": "precious", ".env": "precious"})
    keeper.run(f"{command}; touch new")
    keeper.undo()
    assert list(user.files().values()).count("precious") == 3 and "new" not in user.files()


def test_a_command_cannot_hide_a_change_by_ignoring_the_file(user, keeper):
    keeper.run(
        "echo '*.txt' > .gitignore; echo modules >> .gitignore; echo x > notes.txt; mkdir modules; touch modules/a"
    )
    assert keeper.changed() == [".gitignore", "notes.txt"]
    keeper.undo()
    assert user.read("notes.txt") == LINES


def test_the_users_change_to_the_ignore_rules_holds_from_the_next_snapshot(user, keeper):
    user.write({".gitignore": "a/\n", "a/file": "a", "b/file": "b"})
    keeper.run("touch first")
    user.write({".gitignore": "b/\n"})
    keeper.run("rm a/file b/file")
    assert keeper.changed() == ["a/file"]


def test_a_file_is_covered_once_git_tracks_it(user, keeper, monkeypatch):
    monkeypatch.setattr(survey, "LARGEST_UNTRACKED", 1000)
    Checkout.new(user.root, {".gitignore": "*.log\nbuild/\n"})
    user.write({"sub/a.log": "a", "build/deep/b": "b", "large": "x" * 2000})
    time.sleep(0.05)  # past the tick in which times are not trusted
    for _ in range(2):
        keeper.run("true")
    user.git("add", "-f", ".")
    keeper.run("rm sub/a.log build/deep/b large")
    assert keeper.changed() == ["build/deep/b", "large", "sub/a.log"]


@pytest.mark.parametrize("is_too_large", [False, True])
@pytest.mark.parametrize("command", ["sed -i s/edited/formatted/ build/a build/new", "rm -r build"])
def test_a_file_that_a_file_tool_changed_is_followed_through_commands(user, keeper, monkeypatch, command, is_too_large):
    monkeypatch.setattr(survey, "MOST_FILES", 0 if is_too_large else 100)
    user.write({".gitignore": "build/\n", "build/a": LINES})
    before = user.everything()
    with keeper.turn("build/a", "build/new"):
        user.write({"build/a": edited(5), "build/new": "edited"})
    between = user.everything()
    keeper.run(command)
    for state in (between, before):
        keeper.undo()
        assert user.everything() == state


def test_a_running_command_does_not_get_the_blame_for_an_undo_of_an_ignored_file(user, keeper):
    user.write({".gitignore": "*.txt\n"})
    with keeper.turn("notes.txt"):
        user.write({"notes.txt": "edited"})
    with keeper.turn():
        keeper.undo()
    assert user.read("notes.txt") == LINES and not keeper.standing()


def test_a_dummy_key_is_stored_as_the_word_that_it_is(user):
    user.write({"notes.txt": "Start lm-studio, then exit.\n"})
    keeper = Keeper(user.root, keys=["lm-studio", "x"])
    keeper.run("rm notes.txt")
    keeper.store.close()
    keeper = Keeper(user.root)
    keeper.undo()
    keeper.store.close()
    assert user.read("notes.txt") == "Start lm-studio, then exit.\n"


def test_a_pipe_and_an_unreadable_file_stop_no_snapshot(user, keeper, monkeypatch):
    os.mkfifo(user.root / "pipe")
    user.write({"locked": "x"})
    real = os.open

    def refusing(path, *arguments, **options):  # the owner of this process may be root
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return real(path, *arguments, **options)

    monkeypatch.setattr(os, "open", refusing)
    keeper.run("rm notes.txt; echo y > locked")
    assert keeper.changed() == ["notes.txt"]
    with pytest.raises(WorkspaceError, match="locked: Permission denied"), keeper.turn("locked"):
        pass
    keeper.undo()
    assert user.read("notes.txt") == LINES


@pytest.mark.parametrize("place", [0, (1 << 16) - 5, contents.CHUNK + (1 << 16) - 5])
def test_a_providers_key_is_never_stored_and_still_comes_back(user, place):
    filler = random.Random(0).randbytes(place)
    user.write({"config.py": (original := filler + KEY.encode() + filler)})
    keeper = Keeper(user.root, keys=[KEY])
    keeper.run("rm config.py")
    assert KEY.encode() not in keeper.stored()
    keeper.store.close()
    without = Keeper(user.root)
    with pytest.raises(WorkspaceError, match=r"config\.py: it held a provider's key"):
        without.undo()
    without.store.close()
    Keeper(user.root, keys=[KEY]).undo()
    assert (user.root / "config.py").read_bytes() == original


def test_without_git_everything_is_still_undone(user, keeper, monkeypatch, tmp_path):
    user.write({f"many/{number}": str(number) for number in range(150)})
    before = user.everything()
    monkeypatch.setenv("PATH", str(tmp_path))
    with keeper.turn():
        shutil.rmtree(user.root / "many")
        user.write({"notes.txt": edited(5)})
    assert len(keeper.store.diff(keeper.standing(), "cp1252")) == 151
    keeper.undo()
    assert user.everything() == before


@pytest.mark.parametrize(("limit", "why"), [("MOST_FILES", "files"), ("MOST_BYTES", "GiB"), ("HOME", "home folder")])
def test_in_too_large_a_folder_only_edits_are_covered(user, keeper, monkeypatch, limit, why):
    user.write({"other": "unread"})
    monkeypatch.setenv(limit, str(user.root)) if limit == "HOME" else monkeypatch.setattr(survey, limit, 1)
    keeper.run("touch new")
    assert why in keeper.store.too_large[str(user.root)] and not keeper.standing() and not keeper.stored()
    with keeper.turn("notes.txt"):
        user.write({"notes.txt": "new"})
    keeper.undo()
    assert user.read("notes.txt") == LINES


@pytest.mark.parametrize("command", ["touch sub/new", "rm sub/a", "echo y > sub/a", "mv sub/a sub/b", "chmod +x sub/a"])
def test_a_change_is_seen_in_a_folder_that_had_lain_quiet(user, keeper, command):
    user.write({"sub/a": "x\n"})
    before = user.everything()
    time.sleep(0.05)  # past the tick in which times are not trusted
    for _ in range(2):
        keeper.run("true")
    keeper.run(command)
    keeper.undo()
    assert user.everything() == before
