import errno
import os
import random
import unicodedata

import pytest

from sythoria_tui.domain.errors import ToolError
from sythoria_tui.workspace.editing.edits import Original
from sythoria_tui.workspace.files.text import reading_of
from sythoria_tui.workspace.files.whole import digest
from tests.support.toolbox import Toolbox


@pytest.fixture
def box(tmp_path):
    return Toolbox(tmp_path / "project")


FIX = {"path": "app.py", "old": "a - b", "new": "a + b"}
NFD = unicodedata.normalize("NFD", "café")


async def test_a_preview_shows_the_diff_that_the_edit_then_makes(box):
    path = box.put("app.py", "def add(a, b):\n    return a - b\n")
    preview = await box.preview("edit_file", **FIX)
    assert preview.diff.endswith("@@ -1,2 +1,2 @@\n def add(a, b):\n-    return a - b\n+    return a + b\n")
    assert "a - b" in path.read_text()
    output = await box.call("edit_file", **FIX)
    assert (output.diff, output.path) == (preview.diff, "app.py")
    assert (output.change.path, output.change.before) == (str(path), b"def add(a, b):\n    return a - b\n")
    assert output.change.after == digest(path.read_bytes()) == digest(b"def add(a, b):\n    return a + b\n")


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\nc\r\n"),
        (b"a\r\nb\r\n", "a\r\nb", "x\r\ny", b"x\r\ny\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\nb\r\nc\nd\r\n", "a\nb\nc\nd", "new\nA\nb\nc\nD", b"new\nA\nb\r\nc\nD\r\n"),
        (b"a\rb\rc\r", "a\nb", "x\ny", b"x\ry\rc\r"),
        (b"\xef\xbb\xbfa = 1", "a", "é", b"\xef\xbb\xbf\xc3\xa9 = 1"),
        (b"# caf\xe9\nx = 1\n", "x = 1", "x = 'è'", b"# caf\xe9\nx = '\xe8'\n"),
        (b"# caf\xe9\n", "café", "thé", b"# th\xe9\n"),
        (b"caf\xc3\xa9 \xff\x81\nx\n", "x", "y", b"caf\xc3\xa9 \xff\x81\ny\n"),
        (b"\x81\xe9\xff\nx\n", "x", "y", b"\x81\xe9\xff\ny\n"),
        (b"\xef\xbb\xbfx\xff\n", "x", "y", b"\xef\xbb\xbfy\xff\n"),
        ("\ufeffa\r\né\r\n".encode("utf-16-be"), "a\né", "語\né", "\ufeff語\r\né\r\n".encode("utf-16-be")),
        ("a\n".encode("utf-32"), "a", "b", "b\n".encode("utf-32")),
        (f"{NFD} = 1\n".encode(), "café = 1", "café = 2", f"{NFD} = 2\n".encode()),
        (b"a\n", "a", r"\1 \g<0>", b"\\1 \\g<0>\n"),
        (b"", "", "first\n", b"first\n"),
    ],
)
async def test_an_edit_changes_only_the_bytes_that_it_means_to(box, before, old, new, after):
    path = box.put("a.txt", before)
    await box.call("edit_file", path="a.txt", old=old, new=new)
    assert path.read_bytes() == after


def test_any_edit_of_a_file_with_mixed_endings_leaves_the_rest_alone():
    pick = random.Random(1)
    for _ in range(500):
        units = [pick.choice(["\n", "\r\n", f"<{number}é>", f"<{number}>"]) for number in range(20)]
        start, end = sorted(pick.sample(range(21), 2))
        head, old, tail = "".join(units[:start]), "".join(units[start:end]) + "!", "".join(units[end:]) + "\n"
        new = "".join(pick.choices(["\n", "new", *units[start:end]], k=5)).replace("\r", "")
        data = (head + old + tail).encode()
        after = Original("a.txt", data, reading_of(data)).edited(old.replace("\r", ""), new, False).data.decode()
        assert after.startswith(head) and after.endswith(tail)
        assert after.replace("\r\n", "\n") == (head + new + tail).replace("\r\n", "\n")


async def test_replace_all_keeps_each_lines_ending(box):
    path = box.put("a.txt", b"x\r\nx\nx\r\n")
    output = await box.call("edit_file", path="a.txt", old="x", new="y\nz", replace_all=True)
    assert path.read_bytes() == b"y\r\nz\r\ny\nz\ny\r\nz\r\n"
    assert "3 replacements" in output.text


@pytest.mark.parametrize(
    ("before", "old", "new", "cause"),
    [
        (b"x\ny\nx\n", "x", "z", "2 times, first at lines 1, 3"),
        (b"aaa", "aa", "b", "2 times"),
        (b"x\n", "y", "z", "not in the file"),
        (b"top\nif x:\n\tgo(1)\n", "if x:\n    go(2)", "z", "nearest text.*\n1\ttop\n2\tif x:\n3\t\tgo"),
        (b"x\n", "", "z", "is empty"),
        (b"", "x", "y", "The file is empty"),
        (b"x\n", "x", "x", "the same"),
        (b"x\0\n", "x", "y", "binary"),
        (b"x\xe9\n", "x", "語", "windows-1252 .the legacy_encoding setting"),
    ],
)
async def test_an_edit_that_would_fail_fails_in_its_preview(box, before, old, new, cause):
    path = box.put("a.txt", before)
    for step in (box.preview, box.call):
        with pytest.raises(ToolError, match=cause):
            await step("edit_file", path="a.txt", old=old, new=new)
    assert path.read_bytes() == before


async def test_an_edit_may_not_blow_a_file_up(box):
    box.put("a.txt", "x" * 50_000)
    with pytest.raises(ToolError, match="16 MiB"):
        await box.preview("edit_file", path="a.txt", old="x", new="y" * 100_000, replace_all=True)


async def test_mode_and_links_stay(box):
    target = box.put("bin/app.py", "a - b")
    target.chmod(0o751)
    (box.root / "app.py").symlink_to("bin/app.py")
    await box.call("edit_file", **FIX)
    assert (box.root / "app.py").is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("a + b", 0o751)


async def test_extended_attributes_stay_and_the_time_moves_on(box):
    path = box.put("app.py", "a - b")
    try:
        os.setxattr(path, "user.colour", b"red")
    except (OSError, AttributeError):
        pytest.skip("this file system has no extended attributes")
    os.utime(path, (1, 1))
    await box.call("edit_file", **FIX)
    assert os.getxattr(path, "user.colour") == b"red" and path.stat().st_mtime > 2


async def test_a_change_elsewhere_stops_a_whole_write_but_no_edit(box):
    box.put("app.py", "a - b")
    await box.call("read_file", path="app.py")
    path = box.put("app.py", "a - b # mine")
    await box.call("edit_file", **FIX)
    with pytest.raises(ToolError, match="changed since"):
        await box.call("write_file", path="app.py", content="")
    assert path.read_text() == "a + b # mine"


async def test_consent_to_an_edit_is_for_the_lines_that_were_shown(box):
    every = {**FIX, "replace_all": True}
    box.put("app.py", "a - b\n")
    await box.preview("edit_file", **every)
    path = box.put("app.py", "a - b\nmine = a - b\n")
    with pytest.raises(ToolError, match="changed since"):
        await box.call("edit_file", **every)
    await box.preview("edit_file", **every)
    box.put("app.py", "# mine\na - b\nmine = a - b\n")
    await box.call("edit_file", **every)
    assert path.read_text() == "# mine\na + b\nmine = a + b\n"


@pytest.mark.parametrize("existed", [True, False])
async def test_a_file_that_changed_while_the_user_was_asked_is_kept(box, existed):
    if existed:
        box.put("a.txt", "old")
    await box.preview("write_file", path="a.txt", content="new")
    path = box.put("a.txt", "mine")
    with pytest.raises(ToolError, match="changed since"):
        await box.call("write_file", path="a.txt", content="new")
    assert path.read_text() == "mine"


async def test_a_deleted_file_comes_back_only_on_purpose(box):
    path = box.put("a.txt", "old")
    await box.call("read_file", path="a.txt")
    path.unlink()
    with pytest.raises(ToolError, match="deleted"):
        await box.call("write_file", path="a.txt", content="new")
    await box.call("write_file", path="a.txt", content="new")
    assert path.read_text() == "new"


async def test_write_file_makes_missing_folders_but_not_in_a_preview(box):
    assert (await box.preview("write_file", path="a/b/c.txt", content="é\n")).title == "Create a/b/c.txt"
    assert os.listdir(box.root) == []
    output = await box.call("write_file", path="a/b/c.txt", content="é\n")
    assert ((box.root / "a/b/c.txt").read_bytes(), output.change.before) == ("é\n".encode(), None)


@pytest.mark.parametrize(
    ("before", "content", "after"),
    [
        (b"\xef\xbb\xbfa\r\n", "b\nc\n", b"\xef\xbb\xbfb\r\nc\r\n"),
        ("a\n".encode("utf-16"), "é\n", "é\n".encode("utf-16")),
        (b"a\n", "b\r\n", b"b\r\n"),
        (b"caf\xe9\n", "café\nthé\n", b"caf\xe9\nth\xe9\n"),
        (b"a\nb\r\nc\n", "a\nb\nC\n", b"a\nb\r\nC\n"),
        (f"{NFD}\nx\n".encode(), "café\ny\n", f"{NFD}\ny\n".encode()),
        (b"\0\1", "text", b"text"),
    ],
)
async def test_overwriting_keeps_the_way_the_file_was_saved(box, before, content, after):
    path = box.put("a.txt", before)
    await box.call("write_file", path="a.txt", content=content)
    assert path.read_bytes() == after


@pytest.mark.parametrize(("path", "cause"), [("src", "folder"), ("new/", "folder"), ("src/a.txt/b", "Not a directory")])
async def test_only_a_file_can_be_written(box, path, cause):
    box.put("src/a.txt")
    with pytest.raises(ToolError, match=cause):
        await box.preview("write_file", path=path, content="x")


async def test_a_read_only_file_is_refused_unless_the_system_would_allow_it(box):
    path = box.put("app.py", "a - b")
    path.chmod(0o444)
    if os.access(path, os.W_OK):
        await box.call("edit_file", **FIX)
        assert (path.read_text(), path.stat().st_mode & 0o777) == ("a + b", 0o444)
    else:
        with pytest.raises(ToolError, match="read-only"):
            await box.preview("edit_file", **FIX)


async def test_a_full_disk_leaves_the_old_file_and_nothing_else(box, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = box.put("app.py", "a - b")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ToolError, match="No space left"):
        await box.call("edit_file", **FIX)
    assert (path.read_text(), os.listdir(box.root)) == ("a - b", ["app.py"])
