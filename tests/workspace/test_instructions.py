import pytest

from sythoria_tui.folders import config_folder
from sythoria_tui.workspace.setup.instructions import load_instructions
from tests.support.toolbox import Toolbox


@pytest.fixture
def box(tmp_path):
    box = Toolbox(tmp_path / "project")
    box.put(".git/HEAD")
    return box


async def test_each_folders_files_load_once_from_the_users_down_to_the_deepest(box):
    Toolbox(config_folder()).put("AGENTS.md", "user")
    box.put("../AGENTS.md", "above the repository")
    box.put("AGENTS.md", "top")
    box.put("CLAUDE.md", "more")
    box.put(".github/copilot-instructions.md", "last resort")
    box.put("a/AGENTS.md", "middle\n")
    box.put("a/CLAUDE.md", "middle")
    box.put("a/b/.github/copilot-instructions.md", "deep")
    box.put("a/b/c/AGENTS.md", "below the working folder")
    loaded = await load_instructions(box.root / "a/b")
    assert [file.text for file in loaded.files] == ["user", "top", "more", "middle\n", "deep"]
    assert (loaded.files[3].path, loaded.problems) == ("a/AGENTS.md", ())


async def test_outside_a_repository_only_the_folder_itself_counts(tmp_path):
    box = Toolbox(tmp_path)
    box.put("AGENTS.md", "above")
    box.put("work/AGENTS.md", "here")
    assert [file.text for file in (await load_instructions(box.root / "work")).files] == ["here"]


@pytest.mark.parametrize("name", ["AGENTS.md", "agents.md", "Claude.MD"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
async def test_instructions_load_however_they_were_saved(box, name, encoding):
    box.put(name, "Écris en français.\r\n".encode(encoding))
    assert [file.text for file in (await load_instructions(box.root)).files] == ["Écris en français.\n"]


async def test_past_the_limit_the_deeper_file_wins_and_the_user_is_told(box):
    Toolbox(config_folder()).put("AGENTS.md", "user")
    box.put("AGENTS.md", "語" * 20_000)
    box.put("a/AGENTS.md", "deep")
    loaded = await load_instructions(box.root / "a")
    assert [file.text for file in loaded.files] == ["語" * ((32768 - 4) // 3), "deep"]
    assert "left out" in loaded.problems[0] and "AGENTS.md was cut short" in loaded.problems[1]


async def test_an_unreadable_file_is_named_and_the_others_load(box):
    box.put("AGENTS.md", "top")
    box.put("a/AGENTS.md", "deep".encode("utf-16-le"))
    loaded = await load_instructions(box.root / "a")
    assert [file.text for file in loaded.files] == ["top"]
    assert "a/AGENTS.md" in loaded.problems[0] and "UTF-8" in loaded.problems[0]


@pytest.mark.parametrize(("target", "loads"), [("docs/rules.md", True), ("../outside.md", False), (".env", False)])
async def test_a_link_is_followed_only_to_an_open_file_of_the_repository(box, target, loads):
    box.put(target, "text")
    (box.root / "AGENTS.md").symlink_to(target)
    loaded = await load_instructions(box.root)
    assert (bool(loaded.files), bool(loaded.problems)) == (loads, not loads)
