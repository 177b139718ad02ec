"""Encodings, line endings and ignore rules, as projects really have them."""

import subprocess

import pytest

from sythoria_tui.domain.errors import ToolError
from sythoria_tui.workspace.attaching.attachments import attach
from sythoria_tui.workspace.setup.instructions import Reach, read_instructions
from tests.support.toolbox import Toolbox


@pytest.fixture
def box(tmp_path):
    box = Toolbox(tmp_path / "project")
    git(box, "init", "-q")
    return box


def git(box, *arguments):
    subprocess.run(["git", *arguments], cwd=box.root, check=True, capture_output=True)


@pytest.mark.parametrize(("encoding", "word"), [("gbk", "配置"), ("shift_jis", "ソ表"), ("cp1251", "файл")])
async def test_every_way_to_a_legacy_file_uses_the_setting(tmp_path, encoding, word):
    box = Toolbox(tmp_path, legacy_encoding=encoding)
    path = box.put("a.txt", f"{word} 1\n".encode(encoding))
    [attached] = (await attach("@a.txt", box.context)).attachments
    for text in ((await box.call("read_file", path="a.txt")).text, attached.text):
        assert f"{word} 1" in text and encoding in text and "legacy_encoding" in text
    assert await box.lines("grep", pattern=word) == ["a.txt", f"1:{word} 1"]
    await box.call("edit_file", path="a.txt", old=f"{word} 1", new=f"2 {word}")
    assert path.read_bytes() == f"2 {word}\n".encode(encoding)


async def test_a_character_with_two_spellings_keeps_its_own(tmp_path):
    box = Toolbox(tmp_path, legacy_encoding="cp932")
    path = box.put("a.txt", b"\x87\x90\nx\n")
    await box.call("edit_file", path="a.txt", old="x", new="y")
    assert path.read_bytes() == b"\x87\x90\ny\n"


@pytest.mark.parametrize(
    ("files", "name", "ending"),
    [
        ({}, "new.py", "\n"),
        ({"a.py": "1\r\n", "b.py": "1\r\n", "c.py": "1\n"}, "src/new.py", "\r\n"),
        ({"a.cs": "1\r\n", "b.cs": "1\r\n", "c.py": "1\n"}, "new.py", "\n"),
        ({"a.cs": "1\r\n"}, "new.md", "\r\n"),
        ({"a.cs": "1\r\n"}, "new.sh", "\n"),
        ({"a.csv": "1\r\n", "b.bat": "1\r\n"}, "new.py", "\n"),
        ({".gitattributes": "*.py eol=crlf\n", "a.py": "1\n"}, "new.py", "\r\n"),
        ({".gitattributes": "* text=auto eol=lf\r\n", "a.py": "1\r\n"}, "new.py", "\n"),
    ],
)
async def test_a_new_file_takes_the_repositorys_line_endings(box, files, name, ending):
    for other, content in files.items():
        box.put(other, content)
    await box.call("write_file", path=name, content="a\nb\n")
    assert (box.root / name).read_bytes() == f"a{ending}b{ending}".encode()


async def test_search_sees_what_git_sees(box, home):
    (home / "my-ignores").write_text("*.scratch\n")
    git(box, "config", "--global", "core.excludesFile", "~/my-ignores")
    for name in ("a.cfg", "b.cfg", "build/kept.js", "build/made.js", "build/deep/made.js", "c.scratch"):
        box.put(name, "pelican\n")
    git(box, "add", "a.cfg", "build/kept.js")
    box.put(".gitignore", "*.cfg\nbuild/\n")
    assert await box.lines("glob", pattern="*") == [".gitignore", "a.cfg", "build/kept.js"]
    assert await box.lines("grep", pattern="pelican") == ["a.cfg", "1:pelican", "", "build/kept.js", "1:pelican"]


@pytest.mark.parametrize("name", [".env.example", ".env.sample", ".env.local.template", ".env.dist"])
async def test_a_template_of_an_env_file_is_no_secret(box, name):
    box.put(name, "URL=fill-me-in\n")
    box.put(".env.local", "URL=private\n")
    assert await box.lines("read_file", path=name) == ["1\tURL=fill-me-in"]
    assert await box.lines("grep", pattern="URL") == [name, "1:URL=fill-me-in"]


async def test_a_project_folder_that_was_renamed_is_not_made_again(box):
    box.root.rename(box.root.with_name("renamed"))
    with pytest.raises(ToolError, match="moved or deleted"):
        await box.call("write_file", path="src/new.py", content="x = 1\n")
    assert not box.root.exists()


def test_instructions_are_read_with_the_legacy_encoding(box):
    box.put("AGENTS.md", "不要改配置".encode("gbk"))
    assert [file.text for file in read_instructions(box.root, Reach(legacy_encoding="gbk")).files] == ["不要改配置"]


async def test_a_utf_8_file_with_a_stray_byte_takes_only_ascii(tmp_path):
    box = Toolbox(tmp_path / "stray")
    path = box.put("menu.txt", "café\n".encode() + b"it\x92s\nname = x\n")
    with pytest.raises(ToolError, match="line 2 has a byte"):
        await box.call("edit_file", path="menu.txt", old="name = x", new="name = René")
    await box.call("edit_file", path="menu.txt", old="name = x", new="name = y")
    await box.call("edit_file", path="menu.txt", old="it’s", new="it's")
    await box.call("edit_file", path="menu.txt", old="name = y", new="name = René")
    assert path.read_bytes() == "café\nit's\nname = René\n".encode()
