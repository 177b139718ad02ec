import asyncio
import os
import unicodedata

import pytest

from sythoria_tui.workspace.attaching.attachments import attach
from sythoria_tui.workspace.files.completion import PathCompleter
from tests.support.toolbox import Toolbox


@pytest.fixture
def box(tmp_path):
    box = Toolbox(tmp_path)
    for name in ("README.md", "my notes.txt", ".env", "src/main.py", "src/ui/domain.py", "src/ui/main_view.py"):
        box.put(name)
    return box


@pytest.mark.parametrize(
    ("fragment", "paths"),
    [
        ("", ["README.md", '"my notes.txt"', "src/"]),
        ("read", ["README.md"]),
        ("./src/", ["src/main.py", "src/ui/", "src/ui/domain.py", "src/ui/main_view.py"]),
        ("main", ["src/main.py", "src/ui/main_view.py", "src/ui/domain.py"]),
        ("ui/d", ["src/ui/domain.py"]),
        ("smview", ["src/ui/main_view.py"]),
        ('"my n', ['"my notes.txt"']),
        (".env", []),
        ("[^]\\", []),
    ],
)
async def test_the_closest_paths_come_first(box, fragment, paths):
    assert await PathCompleter(box.root).complete(fragment, 10) == paths
    assert await PathCompleter(box.root).complete(fragment, 1) == paths[:1]


@pytest.mark.parametrize(
    "name",
    ["x y.txt", "x'y", 'x"y', "x,@y", "@x", "x[1].md", "x*", "x.", "x\u3000y", unicodedata.normalize("NFD", "xé")],
)
async def test_what_is_offered_attaches_that_file(tmp_path, name):
    box = Toolbox(tmp_path)
    box.put(name, "text")
    [offer] = await PathCompleter(box.root).complete("x", 10)
    assert [each.path for each in (await attach(f"See @{offer} now", box.context)).attachments] == [name]


async def test_a_name_with_control_characters_is_not_offered(box):
    box.put("x\ny")
    box.put("x\x1b[31m")
    assert await PathCompleter(box.root).complete("x", 10) == ['"my notes.txt"']


async def test_nothing_is_listed_until_asked_and_keys_share_one_listing(box, monkeypatch):
    listed = []
    scandir = os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
    completer = PathCompleter(box.root)
    await asyncio.sleep(0)
    assert listed == []
    first = asyncio.create_task(completer.complete("r", 5))
    await asyncio.sleep(0)
    first.cancel()
    assert await completer.complete("rea", 5) == ["README.md"]
    assert listed.count(box.root) == 1


async def test_a_new_file_turns_up(box, monkeypatch):
    monkeypatch.setattr("sythoria_tui.workspace.files.completion._FRESH_SECONDS", 0)
    completer = PathCompleter(box.root)
    assert await completer.complete("zebra", 5) == []
    box.put("zebra.py")
    async with asyncio.timeout(30):
        while await completer.complete("zebra", 5) != ["zebra.py"]:
            await asyncio.sleep(0.01)


async def test_a_loose_match_does_not_depend_on_what_was_typed_before(box, monkeypatch):
    monkeypatch.setattr("sythoria_tui.workspace.files.completion._FUZZY_STRIDE", 8)
    typing = PathCompleter(box.root)
    for fragment in ("s", "sm", "smn", "smnv", "smnvz", "smnv", "sdm", "main", "mainv"):
        assert await typing.complete(fragment, 1) == await PathCompleter(box.root).complete(fragment, 1)
    assert await typing.complete("mainvw", 5) == ["src/ui/main_view.py"]
