"""What the file tools make of a call that is nearly right."""

import random

import pytest

from sythoria_tui.domain.errors import ToolError
from tests.support.toolbox import Toolbox

ADD = "def add(a, b):\n    return a - b\n"
METHOD = "class A:\n    def f(self):\n        if x:\n            go()\n\n        stop()\n"


@pytest.fixture
def box(tmp_path):
    return Toolbox(tmp_path / "project")


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (ADD, "1\tdef add(a, b):\n2\t  return a - b", "def add(a, b):\n    return a + b", ADD.replace("-", "+")),
        (ADD, "2\t    return a - b", "2\t    c = a\n3\t    return c", "def add(a, b):\n    c = a\n    return c\n"),
        (ADD, "2: return a - b", "2: return a + b", ADD.replace("-", "+")),
        (ADD, "2    return a - b\n", "2    return a + b\n", ADD.replace("-", "+")),
        (ADD, "b):\n2\t    return a - b", "b):\n2\t    return a + b", ADD.replace("-", "+")),
        (ADD, "def add(a, b):\\n    return a - b", "def add(a, b):\\n    return a + b", ADD.replace("-", "+")),
        (
            ADD,
            "def add(a, b):\n  return a - b",
            "def add(a, b):\n  if a:\n    return 1\n  return 2",
            "def add(a, b):\n    if a:\n        return 1\n    return 2\n",
        ),
        (
            METHOD,
            "if x:\n    go()\nstop()",
            "if y:\n    if z:\n        go()\nstop()",
            METHOD.replace("if x:\n", "if y:\n            if z:\n    "),
        ),
        (METHOD, "if x:  \n            go()", "while x:\n            go()", METHOD.replace("if", "while")),
        (METHOD, "\t\tstop()\n", "", METHOD.replace("        stop()\n", "")),
        ("if x:\n\tgo()\n", "if x:\n    go()", "if x:\n    if y:\n        go()", "if x:\n\tif y:\n\t\tgo()\n"),
        ("if x:\r\n\tgo()\r\n", "    go()", "    go()\n    stop()", "if x:\r\n\tgo()\r\n\tstop()\r\n"),
        ("Press “Save” to keep 5.\n", '"Save" to keep 5', '"Save" to keep 9', "Press “Save” to keep 9.\n"),
        ("a = 'x'\nb = 'y'\n", 'a = "x"\nb = "y"', 'a = "x"\nb = "it\'s"', "a = 'x'\nb = \"it's\"\n"),
        ("if a:\n    f('x')\n", 'f("x")', 'if b:\n    f("x")', 'if a:\n    if b:\n        f("x")\n'),
        ("if a:\n    f('x')\n", 'f("x")', 'g()\n    f("x")', 'if a:\n    g()\n    f("x")\n'),
    ],
)
async def test_an_old_that_is_nearly_right_applies_in_the_files_own_style(box, before, old, new, after):
    path = box.put("a.txt", before)
    await box.call("edit_file", path="a.txt", old=old, new=new)
    assert path.read_bytes().decode() == after


@pytest.mark.parametrize(
    ("before", "old", "new", "shown"),
    [
        ("if a:\n  f('x')\nif b:\n    f('x')\n", 'f("x")', "g()", "2\t  f('x')"),
        (ADD, "return a * b", "return a + b", "2\t    return a - b"),
        ("6\tapple\n", "5\tapple", "5\tpear", "1\t6\tapple"),
        ("retries\n", "10 retries", "20 retries", "1\tretries"),
        (METHOD, "if x:\ngo()\nstop()", "if x:\ngo()\nwait()\nstop()", "4\t            go()"),
        ("total = price(item) * count + shipping(address, weight)\n", "shiping(address", "", "1\ttotal"),
    ],
)
async def test_in_doubt_the_nearest_real_text_is_shown(box, before, old, new, shown):
    path = box.put("a.txt", before)
    with pytest.raises(ToolError, match="nearest text") as error:
        await box.call("edit_file", path="a.txt", old=old, new=new)
    assert shown in str(error.value) and path.read_text() == before


async def test_a_block_in_any_other_indentation_gives_what_the_exact_one_would(box):
    pick = random.Random(3)
    for _ in range(150):
        depths = [1]
        for _ in range(11):
            depths.append(pick.randint(1, depths[-1] + 1))
        rows = [(depth, f"step_{number}_()") for number, depth in enumerate(depths)]
        start = pick.randrange(9)
        old = rows[start : start + 3]
        new = [*old[:2], (pick.choice(old)[0], "added()"), (old[2][0], "changed()")]
        real, theirs = pick.sample(["\t", "  ", "    "], 2)

        def spelled(rows, unit):
            return "".join(f"{unit * depth}{text}\n" for depth, text in rows)

        path = box.put("a.txt", spelled(rows, real))
        if spelled(old, theirs) not in path.read_text():
            await Toolbox(box.root).call("edit_file", path="a.txt", old=spelled(old, theirs), new=spelled(new, theirs))
            assert path.read_text() == spelled([*rows[:start], *new, *rows[start + 3 :]], real)


async def test_an_edits_result_shows_the_lines_as_they_now_are(box):
    box.put("a.txt", "".join(f"line {number}\n" for number in range(1, 100)))
    lines = await box.lines("edit_file", path="a.txt", old="line 50\n", new="x\ny\n")
    assert lines[1:] == ["48\tline 48", "49\tline 49", "50\tx", "51\ty", "52\tline 51", "53\tline 52"]
    box.put("b.txt", "x" * 5000 + "old" + "y" * 5000)
    _, row = await box.lines("edit_file", path="b.txt", old="old", new="new")
    assert "xnewy" in row and len(row) < 400
    assert len(await box.lines("edit_file", path="a.txt", old="line", new="row", replace_all=True)) == 42


@pytest.mark.parametrize(
    ("guess", "advice"),
    [
        ("/home/user/project/app.py", "Did you mean src/app.py?"),
        ("C:\\work\\app.py", "Did you mean src/app.py?"),
        ("src/utlis.py", "Did you mean src/utils.py or tests/utils.py?"),
        ("app.js", "Did you mean src/app.py?"),
        ("test", "Did you mean tests/?"),
        ("conf/server.key.txt", "glob lists its files."),
    ],
)
async def test_a_guessed_path_names_the_nearest_real_ones(box, guess, advice):
    for name in ("src/app.py", "src/utils.py", "tests/utils.py", "server.key"):
        box.put(name)
    with pytest.raises(ToolError) as error:
        await box.call("read_file", path=guess)
    assert str(error.value).endswith(advice)
