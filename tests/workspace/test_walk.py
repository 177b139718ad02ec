import os
import random
import subprocess
import unicodedata

import pytest

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.workspace.files.walk import walk
from tests.support.toolbox import Toolbox


@pytest.fixture
def box(tmp_path):
    return Toolbox(tmp_path / "project")


def git(box, *arguments):
    return subprocess.run(["git", *arguments], cwd=box.root, check=True, capture_output=True, text=True).stdout


def test_the_walk_ignores_what_git_ignores(box):
    git(box, "init")
    folders = ["", "a/", "b/", "a/b/", "b/a/", "a/b/logs/", "logs/"]
    for folder in folders:
        for name in ("x.py", "y.log", "keep", "#z", "a b"):
            box.put(folder + name)
    patterns = ["*.log", "a", "/a", "b/", "a/b", "logs/**", "**/logs", "keep", "a/*", "a/**/x.py", "*", "*/", "[xy].*"]
    patterns += [r"\#z", "#z", "a b", "keep  ", "/*.py", "b/**/", "logs/keep", "[", "**", "a/*/", "**/", "/*"]
    pick = random.Random(3)
    for _ in range(100):
        lists = {
            place: "".join(pick.choice(["", "", "!"]) + each + "\n" for each in pick.sample(patterns, 3))
            for place in (".gitignore", "a/.gitignore", ".git/info/exclude")
        }
        for place, text in lists.items():
            box.put(place, text)
        assert set(walk(box.root)) == set(git(box, "ls-files", "-o", "--exclude-standard").splitlines()), lists


@pytest.mark.parametrize("name", [".gitignore", ".sythoriaignore", ".SythoriaIgnore"])
@pytest.mark.parametrize(
    "content",
    [
        "\ufeffcafé.txt\r\nout/  \r\n".encode(),
        "café.txt\r\nout/\r\n".encode("utf-16"),
        "café.txt\nout/".encode("cp1252"),
        unicodedata.normalize("NFD", "café.txt\rout/\r").encode(),
    ],
    ids=["BOM", "UTF-16", "cp1252", "NFD"],
)
def test_an_ignore_file_works_however_it_was_saved(box, name, content):
    box.put(name, content)
    for each in ("café.txt", unicodedata.normalize("NFD", "sub/café.txt"), "out/a", "kept"):
        box.put(each)
    assert list(walk(box.root)) == [name, "kept"]


def test_an_unreadable_list_of_protected_files_stops_the_walk(box):
    box.put(".sythoriaignore", "secret\n".encode("utf-16-le"))
    with pytest.raises(SythoriaError, match=r"\.sythoriaignore.*UTF-8"):
        list(walk(box.root))


def test_a_project_inside_a_repository_inherits_its_rules(box):
    box.put(".git/HEAD")
    box.put(".gitignore", "*.log\n/app/out\n")
    for name in ("app/a.py", "app/a.log", "app/out/b.py"):
        box.put(name)
    assert list(walk(box.root / "app")) == ["a.py"]


def test_the_users_global_ignore_file_counts(box, home):
    Toolbox(home).put(".config/git/ignore", "*.swp\n")
    box.put("a.swp")
    box.put("a.py")
    assert list(walk(box.root)) == ["a.py"]


def test_only_links_to_open_files_of_the_project_are_listed(box):
    box.put("a.txt")
    box.put(".env")
    box.put("../outside.txt")
    os.mkfifo(box.root / "pipe")
    for name, target in {"good": "a.txt", "secret": ".env", "out": "../outside.txt", "loop": ".", "dead": "x"}.items():
        (box.root / name).symlink_to(target)
    assert list(walk(box.root)) == ["a.txt", "good"]
