"""Nothing that only the model's view of a file holds reaches the disk."""

import random
import re

import pytest

from sythoria_tui.context.shorten import ends, recall_advice
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.secrets import Secrets
from sythoria_tui.domain.text import HIDDEN_KEY, page_note, redacted
from sythoria_tui.workspace.editing.marks import EMPTY_NOTE, legacy_note
from tests.support.toolbox import Toolbox

KEY, OTHER = "sk-made-up-4f9a1c07d2b8", "sk-made-up-77e0b3a6c1d5"


@pytest.fixture
def box(tmp_path):
    return Toolbox(tmp_path / "project", secrets=Secrets(frozenset({KEY, OTHER})))


async def as_read(box, name):
    text = (await box.call("read_file", path=name)).text
    return "".join(f"{line}\n" for line in re.findall(r"(?m)^\d+\t(.*)", text))


@pytest.mark.parametrize("dummy", ["lm-studio", "not-needed", "sk-no-key-required", "token-abc123", "sk-xxxxxxxx"])
def test_a_dummy_key_is_not_hidden(dummy):
    assert redacted(f"{dummy} {KEY}", [dummy, KEY]) == f"{dummy} {HIDDEN_KEY}"


async def test_any_rewrite_or_edit_of_what_was_read_changes_only_its_own_bytes(box):
    pick = random.Random(3)
    pieces = [KEY.encode(), OTHER.encode(), b"\x81", b"\x8d", b"\xe9", "ï".encode(), b" ", b"word"]
    for _ in range(60):
        lines = [b"".join(pick.choices(pieces, k=pick.randrange(4))) for _ in range(6)]
        lines[pick.randrange(6)] += b"<old>"
        before = b"".join(line + pick.choice([b"\n", b"\r\n"]) for line in lines)
        path = box.put("a.cfg", before)
        seen = await as_read(box, "a.cfg")
        assert KEY not in seen and OTHER not in seen
        if pick.random() < 0.5:
            await box.call("write_file", path="a.cfg", content=seen.replace("<old>", "<new>"))
        else:
            await box.call("edit_file", path="a.cfg", old=seen, new=seen.replace("<old>", "<new>"))
        assert path.read_bytes() == before.replace(b"<old>", b"<new>")


async def test_a_hidden_key_can_be_moved_or_removed(box):
    path = box.put("a.py", f"a = '{KEY}'\nx = 1\nb = '{OTHER}'\n")
    await box.call("write_file", path="a.py", content=f"b = '{HIDDEN_KEY}'\nx = 1\na = '{HIDDEN_KEY}'\n")
    await box.call("edit_file", path="a.py", old=f"b = '{HIDDEN_KEY}'", new="b = env('KEY')")
    assert path.read_text() == f"b = env('KEY')\nx = 1\na = '{KEY}'\n"


@pytest.mark.parametrize(
    "mark",
    [
        HIDDEN_KEY,
        "\ufffd",
        EMPTY_NOTE,
        page_note(1, 2, 9),
        page_note(8, 9, 9),
        legacy_note("gbk"),
        ends("line\n" * 99, 20, recall_advice(4)),
    ],
)
async def test_a_mark_is_never_added_to_a_file(box, mark):
    path = box.put("a.py", "x = 1\n")
    for tool, arguments in [
        ("write_file", {"path": "new.py", "content": f"x = 1\n{mark}\n"}),
        ("write_file", {"path": "a.py", "content": f"x = 1\n{mark}\n"}),
        ("edit_file", {"path": "a.py", "old": "x = 1", "new": f"x = 2\n{mark}"}),
    ]:
        with pytest.raises(ToolError, match="Nothing was written"):
            await box.call(tool, **arguments)
    assert (path.read_text(), list(box.root.iterdir())) == ("x = 1\n", [path])


@pytest.mark.parametrize("mark", [HIDDEN_KEY, "\ufffd", EMPTY_NOTE])
async def test_a_file_that_really_holds_a_mark_can_be_changed(box, mark):
    path = box.put("a.md", f"We show {mark}\n")
    await box.call("edit_file", path="a.md", old=f"show {mark}", new=f"print {mark}")
    assert path.read_text() == f"We print {mark}\n"


async def test_line_numbers_are_taken_out_of_a_whole_file_and_refused_in_a_part(box):
    path = box.put("a.py", "a = 1\n\nb = 1\n")
    with pytest.raises(ToolError, match="line numbers"):
        await box.call("edit_file", path="a.py", old="a = 1", new="1\ta = 2")
    with pytest.raises(ToolError, match="line numbers"):
        await box.call("write_file", path="a.py", content="1\ta = 1\nnew = 1\n3\tb = 1\n")
    await box.call("write_file", path="a.py", content="1\ta = 1\n2\t\n3\tb = 2")
    await box.call("write_file", path="copy.py", content="1\ta = 1\n2\t\n3\tb = 2\n")
    assert path.read_text() == (box.root / "copy.py").read_text() == "a = 1\n\nb = 2\n"


async def test_numbers_that_are_a_tables_own_stay(box):
    await box.call("write_file", path="a.tsv", content="1\tash\n2\toak\n")
    await box.call("edit_file", path="a.tsv", old="2\toak", new="2\toak\n3\telm")
    assert (box.root / "a.tsv").read_text() == "1\tash\n2\toak\n3\telm\n"
