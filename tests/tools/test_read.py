import os
import re
import unicodedata

import PIL.Image
import pytest

from sythoria_tui.domain.errors import ToolError
from sythoria_tui.workspace.editing.marks import legacy_note
from tests.support.toolbox import Toolbox


@pytest.fixture
def box(tmp_path):
    return Toolbox(tmp_path / "project")


async def test_a_small_file_comes_whole_and_numbered(box):
    box.put("src/app.py", "one\ntwo\n")
    output = await box.call("read_file", path="./src/app.py")
    assert (output.text, output.shape, output.path, output.first_line) == ("1\tone\n2\ttwo", "file", "src/app.py", 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
async def test_a_file_reads_the_same_however_it_was_saved(box, encoding, ending):
    box.put("a.txt", f"café{ending}“naïve”{ending}".encode(encoding))
    notes = [legacy_note("windows-1252")] if encoding == "cp1252" else []
    assert await box.lines("read_file", path="a.txt") == ["1\tcafé", "2\t“naïve”", *notes]


@pytest.mark.parametrize(
    ("offset", "limit", "text"),
    [
        (2, 2, "2\tb\n3\tc\n[Lines 2-3 of 4. Go on with offset=4.]"),
        (3, 2, "3\tc\n4\td\n[Lines 3-4 of 4: the end.]"),
        (0, 0, "1\ta\n2\tb\n3\tc\n4\td"),
        (-1, 9, "4\td\n[Lines 4-4 of 4: the end.]"),
    ],
)
async def test_offset_and_limit_choose_lines(box, offset, limit, text):
    box.put("a.txt", "a\nb\nc\nd\n")
    assert (await box.call("read_file", path="a.txt", offset=offset, limit=limit)).text == text


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"line {number}\n" for number in range(4500)),
        "".join(f"{number} {'語' * 300}\u2028\f\n" for number in range(200)) + "no ending",
        "start\n" + "".join(f"{number}é," for number in range(30_000)) + "\nend\n",
        "x" * 3000 + "\n" + "y" * 3001,
    ],
    ids=["many lines", "wide lines", "one huge line", "at the edge"],
)
async def test_following_the_closing_lines_gives_the_whole_file(box, text):
    box.put("a.txt", text)
    place, pieces = {}, []
    while True:
        output = await box.call("read_file", path="a.txt", **place)
        assert output.first_line == place.get("offset", 1)
        assert len(output.text.encode()) < 80_000 and output.text.count("\n") <= 2000
        closing = re.search(r"\n\[Line.*Go on with offset=(\d+)(?: column=(\d+))?.*\]\Z", output.text)
        pieces.append("\n".join(re.findall(r"(?m)^\d+\t(.*)", output.text)) + ("" if closing and closing[2] else "\n"))
        if not closing:
            break
        assert output.text.count("offset=") == 1
        place = {"offset": int(closing[1]), "column": int(closing[2] or 1)}
    assert "".join(pieces) == text.removesuffix("\n") + "\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"path": "gone.txt"}, "does not exist"),
        ({"path": "SRC/App.py"}, "Did you mean src/app.py"),
        ({"path": "src"}, "is a folder"),
        ({"path": "src/app.py/x"}, "Not a directory"),
        ({"path": "src/app.py", "offset": 3}, "only 1 line"),
        ({"path": "src/app.py", "column": 9}, "smaller column"),
        ({"path": "data.bin"}, "binary"),
        ({"path": "shot.PNG"}, "It is damaged"),
        ({"path": "huge.log"}, "limit is 64 MiB"),
        ({"path": "pipe"}, "not a regular file"),
        ({"path": "loop"}, "symbolic links"),
        ({"path": "a\0b"}, "not a valid path"),
        ({"path": "n" * 300}, "too long"),
    ],
)
async def test_a_file_that_cannot_be_read_gets_its_cause(box, arguments, cause):
    box.put("src/app.py", "pass\n")
    box.put("data.bin", b"\x7fELF\0\0\x01")
    box.put("shot.PNG", b"\x89PNG\r\n\x1a\n\0")
    os.truncate(box.put("huge.log"), 1 << 30)
    os.mkfifo(box.root / "pipe")
    (box.root / "loop").symlink_to("loop")
    if arguments["path"] == "SRC/App.py" and (box.root / "SRC").exists():
        pytest.skip("this file system ignores letter case")
    with pytest.raises(ToolError, match=cause):
        await box.call("read_file", **arguments)


async def test_an_empty_file_says_so(box):
    box.put("empty.txt")
    assert "empty" in (await box.call("read_file", path="empty.txt")).text


async def test_a_name_is_found_in_either_form_of_its_accents(box):
    box.put(unicodedata.normalize("NFD", "été/café.txt"), "found")
    assert (await box.call("read_file", path="été/café.txt")).text == "1\tfound"


async def test_an_image_comes_as_an_image(box):
    PIL.Image.new("RGB", (40, 30), "red").save(box.root / "shot.png")
    output = await box.call("read_file", path="shot.png")
    assert (output.text, [image.data for image in output.images]) == (
        "[image, 40×30]",
        [(box.root / "shot.png").read_bytes()],
    )


@pytest.mark.parametrize("space", ["\u202f", "\u00a0"])
async def test_a_name_with_a_no_break_space_is_found_by_a_plain_one(box, space):
    box.put(f"Shot at 3.04{space}PM.txt", "x")
    assert await box.lines("read_file", path="Shot at 3.04 PM.txt") == ["1\tx"]
