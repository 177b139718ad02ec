import asyncio
import os
import random
import threading
import unicodedata

import pytest

from sythoria_tui.domain.errors import ToolError
from tests.support.toolbox import Toolbox


@pytest.fixture
def box(tmp_path):
    return Toolbox(tmp_path / "project")


@pytest.fixture(params=["as installed", "without ripgrep"])
def engine(request, monkeypatch):
    if request.param == "without ripgrep":
        monkeypatch.setenv("PATH", "")


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ({"pattern": "*.py"}, ["top.py", "src/a.py", "src/deep/b.py"]),
        ({"pattern": "./*.py"}, ["top.py"]),
        ({"pattern": "src/*.py"}, ["src/a.py"]),
        ({"pattern": "src/**/*.{py,ts}"}, ["src/a.py", "src/[id]/page.ts", "src/deep/b.py"]),
        ({"pattern": "**/deep/**"}, ["src/deep/b.py"]),
        ({"pattern": "src/deep/"}, ["src/deep/b.py"]),
        ({"pattern": "src/[id]/*"}, ["src/[id]/page.ts"]),
        ({"pattern": "readme.*"}, ["README.md"]),
        ({"pattern": "?.py", "path": "src/deep"}, ["src/deep/b.py"]),
        ({"pattern": "*.py", "path": "build"}, ["build/out.py"]),
    ],
)
async def test_glob_lists_what_matches_and_is_not_ignored(box, arguments, names):
    box.put(".gitignore", "build/\n")
    for name in ("top.py", "README.md", "src/a.py", "src/deep/b.py", "src/[id]/page.ts", "build/out.py", ".git/x.py"):
        box.put(name)
    assert await box.lines("glob", **arguments) == names


async def test_glob_takes_an_absolute_pattern_only_inside_the_project(box):
    box.put("src/a.py")
    assert await box.lines("glob", pattern=f"{box.root}/src/*.py") == ["src/a.py"]
    with pytest.raises(ToolError, match="outside the project"):
        await box.call("glob", pattern="../*")


async def test_a_glob_cannot_explode(box):
    box.put("a/" * 40 + "a" * 200)
    for pattern in ("**/a/" * 20 + "b/*", "*a" * 40 + "b"):
        assert "No files match" in (await box.call("glob", pattern=pattern)).text
    with pytest.raises(ToolError, match="alternatives"):
        await box.call("glob", pattern="{a,b}" * 40)


async def test_long_results_say_that_there_is_more(box):
    for number in range(1003):
        box.put(f"{number}.txt", "hit")
    assert "3 more files" in (await box.lines("glob", pattern="*"))[1000]
    assert "Stopped at 500" in (await box.lines("grep", pattern="hit"))[-1]


async def test_grep_gives_path_line_and_text(box, engine):
    box.put(".gitignore", "*.log\n")
    box.put("a.log", "needle\n")
    box.put("a.bin", b"needle\n" * 2000 + b"\0")
    box.put("-v", "needle\n")
    box.put("src/b.py", "hay\n  Needle\nneedle --files\n")
    output = await box.call("grep", pattern="needle")
    assert (output.text, output.shape) == ("-v\n1:needle\n\nsrc/b.py\n3:needle --files", "search")
    assert await box.lines("grep", pattern="--files") == ["src/b.py", "3:needle --files"]
    assert await box.lines("grep", pattern="needle$", ignore_case=True, glob="*.py") == ["src/b.py", "2:  Needle"]
    assert await box.lines("grep", pattern="needle", glob="!*.py") == ["-v", "1:needle"]
    assert await box.lines("grep", pattern="needle", path="a.log") == ["a.log", "1:needle"]
    assert "No matches" in (await box.call("grep", pattern=r"hay\s+Needle")).text


@pytest.mark.parametrize("pattern", ["^café$", "^caf.$", r"(?<=ca)f\w\Z"])
async def test_grep_finds_text_however_it_was_saved(box, engine, pattern):
    text = "x\ncafé\n"
    forms = [text.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")]
    forms += [text.replace("\n", "\r\n"), text.replace("\n", "\r"), unicodedata.normalize("NFD", text)]
    for number, form in enumerate(forms):
        box.put(str(number), form)
    found = (await box.call("grep", pattern=pattern)).text
    assert found == "\n\n".join(f"{number}\n2:café" for number in range(len(forms)))


async def test_grep_shows_the_match_inside_a_huge_line_and_where_to_read_on(box, engine):
    box.put("min.js", "x=1;" * 500_000 + "NEEDLE" + "y=2;" * 500_000)
    [_, hit] = await box.lines("grep", pattern="NEEDLE")
    assert "x=1;NEEDLEy=2;" in hit and len(hit) < 500 and hit.endswith("column 2000001]")
    assert (await box.call("read_file", path="min.js", column=2000001)).text.startswith("1\tNEEDLE")


async def test_grep_names_the_files_that_were_too_large(box, engine):
    os.truncate(box.put("huge.log"), 1 << 30)
    assert "not searched: huge.log" in (await box.call("grep", pattern="x")).text


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("add(", "not a valid"), ("", "empty"), ("((a{999}){999}){999}", "counts"), ("(" * 2000, "not a valid")],
)
async def test_a_bad_pattern_gets_its_cause(box, pattern, cause):
    with pytest.raises(ToolError, match=cause):
        await box.call("grep", pattern=pattern)


CATASTROPHIC = r"^(a|aa)+\1$"


async def test_a_catastrophic_pattern_is_stopped(box, monkeypatch):
    monkeypatch.setattr("sythoria_tui.tools.line_search._SLOW_SECONDS", 0.1)
    box.put("a.txt", "a" * 90 + "!\n")
    with pytest.raises(ToolError, match=r"too long.*line 1 of a\.txt"):
        await box.call("grep", pattern=CATASTROPHIC)


async def test_a_cancelled_search_stops_working(box):
    box.put("a.txt", ("a" * 16 + "!\n") * 500_000)
    before = set(threading.enumerate())
    search = asyncio.create_task(box.call("grep", pattern=CATASTROPHIC))
    await asyncio.sleep(0)
    [worker] = set(threading.enumerate()) - before
    search.cancel()
    with pytest.raises(asyncio.CancelledError):
        await search
    worker.join(20)
    assert not worker.is_alive()


@pytest.mark.needs("rg")
async def test_ripgrep_changes_no_result(box, monkeypatch):
    pick = random.Random(2)
    for number in range(40):
        box.put(str(number), "".join(pick.choices("aabB1_ .<&-\t\n\n\f" + "\ré" * (number % 4 == 0), k=number % 9)))
    atoms = [*"abB1 .^$|*+?()<&é", r"\b", r"\s", r"\W", r"\d", r"\.", r"\<", "[^a]", "[a&&b]", "[a-b-]", "{2}", "{,2}"]

    async def outcome(**arguments):
        try:
            return await box.lines("grep", **arguments)
        except ToolError as error:
            return str(error)

    for _ in range(80):
        arguments = {"pattern": "".join(pick.choices(atoms, k=pick.randint(1, 4))), "ignore_case": pick.random() < 0.3}
        with_ripgrep = await outcome(**arguments)
        with monkeypatch.context() as patch:
            patch.setenv("PATH", "")
            assert await outcome(**arguments) == with_ripgrep, arguments


@pytest.mark.parametrize(
    ("arguments", "rows"),
    [
        ({"context": 1}, "1-a 2:hit 3-b -- 5-d 6:hit"),
        ({"after": 1}, "2:hit 3-b -- 6:hit"),
        ({"before": 3}, "1-a 2:hit 3-b 4-c 5-d 6:hit"),
        ({"context": 1, "after": 2}, "1-a 2:hit 3-b 4-c 5-d 6:hit"),
    ],
)
async def test_grep_gives_lines_on_either_side(box, arguments, rows):
    box.put("a.txt", "a\nhit\nb\nc\nd\nhit\n")
    assert await box.lines("grep", pattern="hit", **arguments) == ["a.txt", *rows.split()]


async def test_the_lines_around_hits_do_not_use_up_the_limit_on_hits(box):
    box.put("a.txt", ("hit\n" + "x\n" * 30) * 300)
    output = await box.call("grep", pattern="hit", context=20)
    assert output.text.count(":hit") == output.details.matches == 300 and "only the hits" in output.advice
