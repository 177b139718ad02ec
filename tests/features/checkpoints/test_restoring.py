import errno
import itertools
import os
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from sythoria_tui.features.checkpoints import all_stores, coverage
from sythoria_tui.workspace.merging.jobs import WorkspaceError
from tests.support.repositories import LINES, Checkout, edited
from tests.support.snapshots import Keeper

NAMES = ["a", "b", "-rf", ":(top)*", "new\nline", 'q"\\ ', "日本語", os.fsdecode(b"caf\xe9"), "git~1", ".gitmodules"]
CONTENTS = [b"", b"one\r\ntwo\r\n", b"one\ntwo", b"\xef\xbb\xbf\xff\0", b"$Id$\r"]
# Undoes, and dies without any cleanup just before the nth change to the project.
KILLED = """
import itertools, os, sys
from pathlib import Path
from tests.support.snapshots import Keeper

project, nth = sys.argv[1:]
keeper, count = Keeper(Path(project)), itertools.count(1)

def die(event, details):
    if event in "os.rename os.remove os.rmdir os.mkdir shutil.rmtree".split() and project in str(details[:2]):
        if next(count) == int(nth):
            os._exit(9)

sys.addaudithook(die)
keeper.undo()
"""


def scramble(root, chance):
    def clear(path):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)

    for _ in range(chance.randint(1, 8)):
        there = sorted(root.rglob("*"))
        folder = chance.choice([root, *(path for path in there if path.is_dir() and not path.is_symlink())])
        old, new = chance.choice(there or [root / "none"]), folder / chance.choice(NAMES)
        match chance.choice(["write", "write", "write", "folder", "folder", "link", "remove", "move", "mode", "same"]):
            case "remove":
                clear(old)
            case "move" if there and not new.is_relative_to(old) and not old.is_relative_to(new):
                clear(new)
                old.rename(new)
            case "mode" if there and not old.is_symlink():
                old.chmod(chance.choice([0o700, 0o750, 0o777] if old.is_dir() else [0o400, 0o600, 0o664, 0o751]))
            case "same" if old.is_file() and not old.is_symlink() and os.access(old, os.W_OK):  # size and time stay
                status = old.stat()
                old.write_bytes(chance.randbytes(status.st_size))
                os.utime(old, ns=(status.st_atime_ns, status.st_mtime_ns))
            case "folder":
                clear(new)
                new.mkdir()
            case "link":
                clear(new)
                new.symlink_to(chance.choice(["missing", "/nowhere", "../missing"]))
            case "write":
                clear(new)
                new.write_bytes(chance.choice([*CONTENTS, chance.randbytes(50)]))


@pytest.mark.parametrize("seed", range(25))
def test_any_changes_are_undone_and_redone_to_the_exact_bytes_and_modes(user, keeper, seed):
    chance = random.Random(seed)
    for _ in range(3):
        scramble(user.root, chance)
    states = [user.everything()]
    for _ in range(4):
        with keeper.turn():
            scramble(user.root, chance)
        states += [user.everything()] * (user.everything() != states[-1])
    assert len(keeper.standing()) == len(states) - 1
    for state in reversed(states[:-1]):
        keeper.undo()
        assert user.everything() == state
    for state in states[1:]:
        keeper.redo()
        assert user.everything() == state
    keeper.undo(len(states))
    assert user.everything() == states[0]


def test_what_the_user_did_between_and_after_turns_is_kept(user, keeper):
    keeper.run("sed -i 's/line 5$/edited 5/' notes.txt; mkdir made; touch made/file")
    user.write({"notes.txt": edited(5, 15), "made/mine": "mine"})
    keeper.run("sed -i 's/line 25$/edited 25/' notes.txt")
    user.write({"notes.txt": edited(1, 5, 15, 25)})
    (user.root / "notes.txt").chmod(0o600)
    keeper.undo(2)
    assert user.files() == {"notes.txt": edited(1, 15), "made/mine": "mine"}
    assert (user.root / "notes.txt").stat().st_mode & 0o777 == 0o600
    user.write({"notes.txt": edited(1, 10, 15)})
    keeper.redo()
    assert user.read("notes.txt") == edited(1, 5, 10, 15, 25)


@pytest.mark.parametrize(
    ("theirs", "mine", "cause"),
    [
        ({"notes.txt": edited(5)}, {"notes.txt": edited(5, 6)}, "notes.txt: you have changed the same lines"),
        ({"notes.txt": edited(5)}, {"notes.txt": None}, "notes.txt: you have deleted it"),
        ({"notes.txt": None}, {"notes.txt": "mine"}, "notes.txt: you have made a new one"),
        ({"notes.txt": None}, {"notes.txt/mine": "x"}, "notes.txt: you have a folder"),
        ({"new": "theirs"}, {"new": "mine"}, "new: it would go"),
        ({"notes.txt": "\0a"}, {"notes.txt": "\0b"}, "notes.txt: .* binary"),
        ({"dir/a": None}, {"dir": Path("..")}, "dir/a: your dir is not a folder"),
    ],
)
def test_a_conflict_is_named_and_changes_nothing(user, keeper, theirs, mine, cause):
    user.write({"dir/a": "a"})
    with keeper.turn():
        user.write(theirs | {"0-clean.txt": "would go"})
    user.write(mine)
    before = user.everything()
    with pytest.raises(WorkspaceError, match=cause):
        keeper.undo()
    assert user.everything() == before and keeper.standing()


def test_turns_in_two_folders_with_the_same_files_go_back_together(user, keeper, tmp_path):
    other = Checkout(tmp_path / "other")
    other.write({"notes.txt": LINES})
    for root in (user.root, other.root):
        keeper.root = root
        keeper.run("rm notes.txt")
    keeper.undo(2)
    assert user.files() == other.files() == {"notes.txt": LINES}


def test_a_file_that_was_changed_in_place_in_a_read_only_folder_comes_back(user, keeper, monkeypatch):
    user.write({"locked/a": "old"})
    (user.root / "locked").chmod(0o555)
    before, real = user.everything(), os.replace
    keeper.run("echo new > locked/a")

    def refusing(source, target):  # the owner of this process may be root
        if not os.stat(os.path.dirname(target)).st_mode & 0o200:
            raise PermissionError(13, "Permission denied")
        real(source, target)

    monkeypatch.setattr(os, "replace", refusing)
    keeper.undo()
    assert user.everything() == before


def test_a_read_only_folder_comes_back_with_its_files(user, keeper):
    user.write({"cache/module/a": "a"})
    (user.root / "cache/module").chmod(0o555)
    before = user.everything()
    keeper.run("chmod -R u+w cache; rm -r cache")
    keeper.undo()
    assert user.everything() == before
    keeper.redo()
    assert list(user.everything()) == ["notes.txt"]


def test_a_kill_at_any_step_of_a_restore_leaves_all_or_nothing(user, keeper):
    user.write({"dir/a": "a"})
    (user.root / "dir").chmod(0o750)
    start = user.everything()
    keeper.run("rm -r dir; echo file > dir; mkdir new; touch new/b; chmod 600 notes.txt")
    keeper.store.close()
    changed, halfway = user.everything(), 0
    for nth in itertools.count(1):
        assert subprocess.run([sys.executable, "-c", KILLED, user.root, str(nth)]).returncode == 9
        halfway += "new/b" not in user.files()
        if not all_stores.settle(all_stores.place()):
            break
        assert user.everything() == changed
    assert halfway > 2 and user.everything() == start
    Keeper(user.root).redo()
    assert user.everything() == changed


def test_a_disk_that_fills_during_a_restore_changes_nothing(user, keeper, monkeypatch):
    user.write({"b": "b"})
    keeper.run("rm b; echo x > notes.txt")
    before, real = user.everything(), os.replace

    def full(source, target):
        if Path(target).parent == user.root and next(count) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        real(source, target)

    count = itertools.count(1)
    monkeypatch.setattr(os, "replace", full)
    with pytest.raises(WorkspaceError, match=r"No space left.*Nothing was changed"):
        keeper.undo()
    assert user.everything() == before
    keeper.undo()
    assert user.files() == {"notes.txt": LINES, "b": "b"}


def test_a_damaged_snapshot_is_never_written_out(user, keeper):
    with keeper.turn("notes.txt"):
        user.write({"notes.txt": "new"})
    for path in keeper.home.glob("objects/??/*"):
        path.write_bytes(path.read_bytes()[:12])
    with pytest.raises(WorkspaceError, match="damaged"):
        keeper.undo()
    assert user.read("notes.txt") == "new"


@pytest.fixture
def server(user):
    """A process that keeps dev.db open with a write-ahead log, and runs the SQL that it is given."""
    serving = "import sqlite3, sys\ndb = sqlite3.connect('dev.db', isolation_level=None)\n"
    serving += "for line in sys.stdin: print(db.execute(line).fetchall(), flush=True)"
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", serving], cwd=user.root, **streams) as process:

        def ask(sql):
            print(sql, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        for sql in ("pragma journal_mode=wal", "create table orders(x)", "insert into orders values (1)"):
            ask(sql)
        ask.stop = process.communicate
        yield ask


def sql(statement):
    return f"{sys.executable} -c \"import sqlite3; sqlite3.connect('dev.db').executescript('{statement}')\""


def test_a_database_that_a_server_has_open_goes_back_under_it(user, keeper, server):
    keeper.run(sql("insert into orders values (2)"))
    keeper.run(sql("drop table orders"))
    keeper.undo()
    assert server("select * from orders") == "[(1,), (2,)]"
    keeper.redo()
    assert server("select name from sqlite_master") == "[]"
    keeper.undo()
    keeper.undo()
    server("insert into orders values (3)")
    server.stop()
    with closing(sqlite3.connect(user.root / "dev.db")) as database:
        assert database.execute("select * from orders").fetchall() == [(1,), (3,)]


def test_a_dropped_table_comes_back_after_its_server_has_ended(user, keeper, server):
    keeper.run(sql("drop table orders"))
    server.stop()
    keeper.undo()
    with closing(sqlite3.connect(user.root / "dev.db")) as database:
        assert database.execute("select * from orders").fetchall() == [(1,)]


def test_a_table_comes_back_that_a_killed_program_dropped(user, keeper, server):
    server.stop()
    keeper.run(sql("drop table orders").replace("sqlite3;", "os, sqlite3; kept =")[:-1] + '; os._exit(0)"')
    subprocess.run(sql("select * from sqlite_master"), shell=True, cwd=user.root, check=True)
    keeper.undo()
    with closing(sqlite3.connect(user.root / "dev.db")) as database:
        assert database.execute("select * from orders").fetchall() == [(1,)]


def test_rows_that_a_server_added_since_stop_the_undo(keeper, server):
    keeper.run(sql("insert into orders values (2)"))
    server("insert into orders values (3)")
    with pytest.raises(WorkspaceError, match=r"dev\.db: you have changed it since"):
        keeper.undo()
    assert server("select count(*) from orders") == "[(3,)]"


def test_a_file_on_another_volume_inside_the_project_comes_back(user, keeper, monkeypatch):
    def replace(source, target, real=os.replace):
        if ("volume" in Path(source).parts) != ("volume" in Path(target).parts):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        real(source, target)

    user.write({"volume/a": "a", "volume/b": "b"})
    before = user.everything()
    keeper.run("rm volume/a; echo x >volume/b")
    monkeypatch.setattr(os, "replace", replace)
    keeper.undo()
    assert user.everything() == before


def test_a_file_comes_back_that_a_large_one_was_moved_over(user, keeper, monkeypatch):
    monkeypatch.setattr(coverage, "MOST_DATA", 100_000)
    user.write({"dump.bin": (large := "x" * 200_000)})
    before = user.everything()
    keeper.run("mv dump.bin notes.txt")
    assert not keeper.undo() and user.everything() == before
    keeper.redo()
    assert large in user.files().values()


def test_a_database_is_not_put_back_under_the_users_later_rows(user, keeper):
    user.write({"dev.db": "\0old"})
    keeper.run("echo new >> dev.db")
    user.write({"dev.db-wal": "the user's rows"})
    with pytest.raises(WorkspaceError, match=r"dev\.db-wal holds later changes"):
        keeper.undo()
