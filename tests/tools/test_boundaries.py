import pytest

from sythoria_tui.domain.errors import ToolError
from sythoria_tui.workspace.attaching.attachments import attach
from tests.support.toolbox import Toolbox


@pytest.fixture
def box(tmp_path):
    return Toolbox(tmp_path / "project")


KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nSECRET\n"
CALLS = {
    "read_file": {},
    "grep": {"pattern": "SECRET"},
    "edit_file": {"old": "SECRET", "new": "x"},
    "write_file": {"content": "x"},
}


@pytest.mark.parametrize("tool", CALLS)
async def test_file_tools_stay_inside_the_project(box, tool):
    outside = Toolbox(box.root.parent / "project-two").put("a.txt", "SECRET")
    (box.root / "link.txt").symlink_to(outside)
    (box.root / "linked").symlink_to(outside.parent)
    for path in ("../project-two/a.txt", str(outside), "link.txt", "linked/a.txt", "linked/new.txt", "~/a.txt"):
        with pytest.raises(ToolError, match="outside the project"):
            await box.call(tool, path=path, **CALLS[tool])
    assert [(each.name, each.read_text()) for each in outside.parent.iterdir()] == [("a.txt", "SECRET")]
    assert "No matches" in (await box.call("grep", pattern="SECRET")).text


@pytest.mark.parametrize("tool", CALLS)
async def test_protected_files_are_kept_from_every_tool(box, tool):
    box.put(".sythoriaignore", "private/\n*.csv\n")
    names = [".env", "api/.ENV.local", "id_rsa", "tls.pem", "private/a.txt", "People.CSV", ".sythoria/transcripts/1"]
    for name in names:
        box.put(name, "SECRET")
    box.put("deploy", KEY)
    box.put("account.json", f'{{"type": "service_account", "private_key": "{KEY}"}}')
    box.put("wide", KEY.encode("utf-16"))
    (box.root / "harmless.txt").symlink_to(".env")
    for name in [*names, "deploy", "account.json", "wide", "harmless.txt"]:
        with pytest.raises(ToolError, match=r"protected|never write"):
            await box.call(tool, path=name, **CALLS[tool])
    assert "No matches" in (await box.call("grep", pattern="SECRET")).text


async def test_attaching_a_protected_file_opens_that_file_alone(box):
    path = box.put(".env", "PORT=1")
    box.put(".env.local", "PORT=2")
    await attach("See @.env", box.context)
    await box.call("edit_file", path=".env", old="1", new="3")
    assert (await box.call("read_file", path=".env")).text == f"1\t{path.read_text()}" == "1\tPORT=3"
    with pytest.raises(ToolError, match="protected"):
        await box.call("read_file", path=".env.local")


async def test_an_attached_file_outside_the_project_can_be_read_but_not_written(box):
    outside = Toolbox(box.root.parent / "notes").put("a.txt", "note")
    await attach("See @../notes/a.txt", box.context)
    assert (await box.call("read_file", path=str(outside))).text == "1\tnote"
    with pytest.raises(ToolError, match="outside the project"):
        await box.call("write_file", path=str(outside), content="x")


@pytest.mark.parametrize("path", [".git/config", "sub/.GIT/hooks/x", "hooks/pre-commit", ".git", ".sythoriaignore"])
async def test_nothing_is_written_in_git_or_to_the_ignore_list(box, path):
    box.put(".git/hooks/sample")
    (box.root / "hooks").symlink_to(".git/hooks")
    with pytest.raises(ToolError, match="never write"):
        await box.call("write_file", path=path, content="x")


@pytest.fixture
def worktree(box, tmp_path):
    tree = Toolbox(tmp_path / "worktree", checkout=box.root)
    for each in (box, tree):
        each.put("a.txt", "old")
    return tree


async def test_in_a_worktree_a_path_in_the_checkout_means_the_worktrees_file(box, worktree):
    (worktree.root / "link.txt").symlink_to(box.root / "a.txt")
    for path in (str(box.root / "a.txt"), "../project/a.txt", "link.txt"):
        await worktree.call("write_file", path=path, content=path)
        assert ((box.root / "a.txt").read_text(), (worktree.root / "a.txt").read_text()) == ("old", path)


async def test_in_a_worktree_a_command_may_not_name_the_checkout(box, worktree, monkeypatch):
    monkeypatch.setenv("HOME", str(box.root.parent))
    for command in (f"cd {box.root} && touch x", f"echo >'{box.root}/a.txt'", "touch ~/project/x"):
        for step in (worktree.preview, worktree.call):
            with pytest.raises(ToolError, match="worktree"):
                await step("shell", command=command)
    assert not (await worktree.call("shell", command=f"echo {box.root}-two; cat {worktree.root}/a.txt")).is_error


async def test_in_a_worktree_the_checkouts_ignore_list_holds(box, worktree):
    box.put(".sythoriaignore", "a.txt\n")
    with pytest.raises(ToolError, match="protected"):
        await worktree.call("read_file", path="a.txt")
    assert "No matches" in (await worktree.call("grep", pattern="old")).text


async def test_a_readable_folder_can_be_read_and_searched_but_not_written(tmp_path):
    library = Toolbox(tmp_path / "library")
    path = library.put("src/lib.py", "pelican = 1\n")
    library.put(".env", "pelican = 2\n")
    box = Toolbox(tmp_path / "app", readable=(library.root,))
    (library.root / "out.py").symlink_to(Toolbox(tmp_path / "other").put("x.py", "pelican = 3\n"))
    assert await box.lines("read_file", path="../library/src/lib.py") == ["1\tpelican = 1"]
    assert await box.lines("glob", pattern=f"{library.root}/**/*") == [str(path)]
    assert await box.lines("grep", pattern="pelican", path=str(library.root)) == [str(path), "1:pelican = 1"]
    assert [file.path for file in (await attach(f"@{library.root}/", box.context)).attachments] == [str(path)]
    for name, cause in ((".env", "protected"), ("out.py", "outside the project"), ("lib.py", f"mean {path}")):
        with pytest.raises(ToolError, match=cause):
            await box.call("read_file", path=str(library.root / name))
    with pytest.raises(ToolError, match="may only be read"):
        await box.call("write_file", path=str(path), content="")


async def test_what_a_deny_rule_covers_is_kept_from_every_tool(tmp_path):
    box = Toolbox(tmp_path / "app", denied=lambda path: path.name == "payroll.txt")
    box.put("open.txt", "pelican\n")
    (box.root / "link.txt").symlink_to(box.put("payroll.txt", "pelican\n"))
    assert await box.lines("glob", pattern="*") == ["open.txt"]
    assert await box.lines("grep", pattern="pelican") == ["open.txt", "1:pelican"]
    for name in ("payroll.txt", "link.txt"):
        for tool, more in (("read_file", {}), ("grep", {"pattern": "p"}), ("edit_file", {"old": "p", "new": "q"})):
            with pytest.raises(ToolError, match="deny rules"):
                await box.call(tool, path=name, **more)
