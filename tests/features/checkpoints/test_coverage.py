import os
import random
import shutil
import time

import pytest

from sythoria_tui.features.checkpoints import contents, coverage, survey
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from sythoria_tui.workspace.merging.scratch import delete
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


def test_ignored_files_are_covered_and_secrets_only_for_a_file_tool(user, keeper):
    private = {".env": "hush 1", "data.csv": "hush 2", "deploy": "-----BEGIN PRIVATE KEY-----hush"}
    user.write(private | {".gitignore": "uploads/\n", ".sythoriaignore": "*.csv\n", "node_modules/a": "hush 3"})
    user.write({"uploads/photo": (photo := random.Random(0).randbytes(5 << 20))})
    keeper.run("rm -r uploads node_modules .env data.csv deploy notes.txt")
    assert b"hush" not in keeper.stored()
    assert keeper.undo().keys() == {"node_modules", *private} and (user.root / "uploads/photo").read_bytes() == photo
    user.write(private)
    before = user.everything()
    with keeper.turn(".env", "node_modules/deep/new"):
        user.write({".env": "changed", "node_modules/deep/new": "new"})
    keeper.undo()
    assert user.everything() == before


@pytest.fixture
def cramped(monkeypatch):
    """Room for 100,000 bytes of data."""
    monkeypatch.setattr(coverage, "MOST_DATA", 100_000)
    monkeypatch.setattr(coverage, "PER_FILE", 1)


LARGE = "x" * 150_000


@pytest.mark.parametrize(
    ("files", "left_out"),
    [
        ({"video.mp4": LARGE, "dev.db": "x" * 90_000}, ["video.mp4"]),
        ({"data/a": LARGE, "data/b": LARGE, "data/dev.db": "x" * 50_000}, ["data/a", "data/b"]),
        ({f"scans/{n % 20}/{n}.tif": "x" * 3000 for n in range(60)} | {"uploads/a": "x" * 60_000}, ["scans"]),
        ({f"src/{n}.py": "x" * 30_000 for n in range(10)} | {"src/model.bin": LARGE}, ["src/model.bin"]),
        ({"build/out": LARGE, ".gitignore": "build\n"}, []),
        ({"build/out": LARGE, "build/runs.sqlite": LARGE, ".gitignore": "build\n"}, ["build/runs.sqlite"]),
        ({"data/dist/out": LARGE, ".gitignore": "data\n"}, ["data/dist/out"]),
    ],
)
def test_the_largest_data_is_left_out_and_never_the_source(user, keeper, cramped, files, left_out):
    user.write(files)
    assert keeper.left_out() == left_out
    keeper.run("rm -r *")
    keeper.undo()
    assert user.files().keys() == {"notes.txt"} | {name for name in files if not name.startswith((*left_out, "build"))}


def test_tracked_files_have_room_of_their_own(user, keeper, cramped):
    Checkout.new(user.root, {"tracked": LARGE})
    user.write({"untracked": LARGE})
    assert keeper.left_out() == ["untracked"]


def test_a_folder_of_very_many_files_is_left_out_unseen(user, keeper, monkeypatch):
    monkeypatch.setattr(survey, "MOST_LISTED", 5)
    user.write({f"{name}/{n}.{ending}": "x" for n in range(6) for name, ending in (("images", "jpg"), ("src", "py"))})
    assert keeper.left_out() == ["images"]


def test_a_command_that_writes_too_much_costs_no_other_file_its_undo(user, keeper, cramped):
    keeper.run("rm notes.txt; head -c 200000 /dev/zero > dump")
    assert keeper.left_out() == []  # it is the turn's own so far
    assert list(keeper.undo()) == ["dump"] and user.files().keys() == {"notes.txt", "dump"}
    keeper.turns += 1
    assert keeper.left_out() == ["dump"]


def test_a_file_that_a_command_blew_up_comes_back(user, keeper, cramped):
    keeper.run("head -c 200000 /dev/zero >> notes.txt")
    keeper.undo()
    assert user.read("notes.txt") == LINES
    keeper.redo()
    assert len(user.read("notes.txt")) > 200_000


def test_what_no_snapshot_holds_goes_back_with_its_renamed_folder(user, keeper, cramped):
    user.write({f"api/{name}": LARGE for name in ("big", ".env", "node_modules/a", ".git/HEAD", "main.py")})
    before = user.everything()
    keeper.run("mkdir services; mv api services")
    after = user.everything()
    assert not keeper.undo() and user.everything() == before and not (user.root / "services").exists()
    keeper.redo()
    assert user.everything() == after


@pytest.mark.parametrize(
    "commands",
    [
        ["mv ../outside new"],
        ["mv ../outside notes.txt"],
        ["mv ../outside first", "mv first second"],
        ["mv node_modules/patched new"],
        ["cp .env new", "rm .env"],
        ["head -c 5000 big > new; rm big"],
    ],
)
def test_an_undo_keeps_what_may_be_the_only_copy(user, keeper, cramped, commands):
    only = "precious " * 10
    user.write(dict.fromkeys(["../outside", "node_modules/patched", ".env"], only) | {"big": only + LARGE})
    time.sleep(0.02)  # so that they are older than the turn
    keeper.run(*commands, "echo x > small")
    keeper.undo()
    texts = [path.read_text() for path in user.root.parent.glob("outside")] + list(user.files().values())
    assert sum(text.startswith(only) for text in texts) == 4
    assert user.read("notes.txt") == LINES and "small" not in user.files()


def test_files_that_only_look_old_are_removed(user, keeper):
    os.utime(user.root / "notes.txt", (0, 0))
    before = user.everything()
    keeper.run("mkdir out; tar c notes.txt | tar x -C out; echo x >> out/notes.txt; mv notes.txt a; echo y >> a")
    keeper.undo()
    assert user.everything() == before


@pytest.mark.parametrize(
    "command", ["rm .gitignore", "mv venv elsewhere", "mv .env settings", "mv venv/a a; mv a venv"]
)
def test_an_undo_never_removes_what_a_command_only_brought_into_view(user, keeper, command):
    user.write({".gitignore": "venv/\n*.db\n", "venv/a": "precious", "my.db": "precious", ".env": "precious"})
    keeper.run(f"{command}; touch new")
    keeper.undo()
    assert list(user.files().values()).count("precious") == 3 and "new" not in user.files()


def test_a_command_cannot_hide_a_change_by_protecting_the_file_or_calling_it_a_cache(user, keeper):
    user.write({"data/a": "a"})
    before = user.everything()
    keeper.run("echo '*.txt' > .sythoriaignore; echo x > notes.txt; rm data/a; touch data/CACHEDIR.TAG")
    keeper.undo()
    assert user.everything() == before


def test_neither_a_broken_gitignore_nor_a_stray_cache_marker_costs_an_undo(user, keeper):
    user.write({"data/a": "a"})
    before = user.everything()
    keeper.run("head -c 9 /dev/zero > .gitignore; touch data/CACHEDIR.TAG", "rm -r data")
    keeper.undo()
    assert user.everything() == before


def test_the_users_change_to_what_is_protected_holds_from_the_next_snapshot(user, keeper):
    user.write({".sythoriaignore": "a/\n", "a/file": "a", "b/file": "b"})
    keeper.run("touch first")
    user.write({".sythoriaignore": "b/\n"})
    keeper.run("rm a/file b/file")
    assert keeper.changed() == ["a/file"]


def test_dependencies_are_covered_once_git_tracks_them(user, keeper):
    Checkout.new(user.root, {".gitignore": "node_modules\n"})
    user.write({"node_modules/deep/b": "b"})
    time.sleep(0.05)  # past the tick in which times are not trusted
    keeper.run("true", "true")
    user.git("add", "-f", ".")
    keeper.run("rm node_modules/deep/b")
    assert keeper.changed() == ["node_modules/deep/b"]


@pytest.mark.parametrize("command", ["sed -i s/edited/formatted/ .tox/a .tox/new", "rm -r .tox"])
def test_a_file_that_a_file_tool_changed_is_followed_through_commands(user, keeper, command):
    user.write({".tox/a": LINES})
    before = user.everything()
    with keeper.turn(".tox/a", ".tox/new"):
        user.write({".tox/a": edited(5), ".tox/new": "edited"})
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
    assert keeper.left_out() == ["locked"]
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


@pytest.mark.parametrize("program", ["other", "git"])
def test_without_a_working_git_everything_is_still_undone(user, keeper, monkeypatch, tmp_path, program):
    (stub := tmp_path / program).write_text("#!/bin/sh\necho Install the developer tools >&2; exit 1")
    stub.chmod(0o755)
    user.write({f"many/{number}": str(number) for number in range(150)})
    before = user.everything()
    monkeypatch.setenv("PATH", str(tmp_path))
    with keeper.turn():
        shutil.rmtree(user.root / "many")
        user.write({"notes.txt": edited(5)})
    keeper.undo()
    assert user.everything() == before


def test_in_the_home_folder_only_edits_are_covered(user, keeper, monkeypatch):
    monkeypatch.setenv("HOME", str(user.root))
    keeper.run("touch new")
    assert not keeper.standing() and not keeper.stored()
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


def test_a_read_only_pack_is_deleted_where_the_system_refuses_that(tmp_path, monkeypatch):
    def as_on_windows(path, missing_ok=False):
        if not path.stat().st_mode & 0o200:
            raise PermissionError
        os.unlink(path)

    (pack := tmp_path / "a.pack").touch(0o444)
    monkeypatch.setattr(type(pack), "unlink", as_on_windows)
    delete(pack)
    assert not pack.exists()
