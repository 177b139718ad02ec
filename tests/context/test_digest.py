import json

import pytest

from sythoria_tui.context.digest import digest
from sythoria_tui.context.pages import Page
from sythoria_tui.context.tokens import count
from sythoria_tui.domain.entries import Excerpt, ToolResult

PASSES = "".join(f"tests/test_a.py::test_{number} PASSED\n" for number in range(900))


@pytest.mark.parametrize(
    ("shape", "text", "kept"),
    [
        (
            "output",
            json.dumps({"users": [{"id": n, "name": "x"} for n in range(900)]}) + "\n[exit code 0]",
            ["900 items", "id", "name"],
        ),
        (
            "search",
            "\n\n".join(f"src/{file}.py\n" + "\n".join(f"{n}:a hit" for n in range(1, 301)) for file in range(3)),
            ["900 hits in 3 files", "src/2.py\n1:a hit", "more"],
        ),
        (
            "output",
            f"{PASSES}FAILED test_b - KeyError\n{PASSES}1 failed, 1800 passed",
            ["test_b - KeyError", "1800 passed"],
        ),
        ("text", "The start. " + "middle " * 5000 + "The end.", ["The start.", "The end."]),
        ("text", "[" * 50_000, ["[[["]),
    ],
    ids=["json", "search", "tests", "text", "nested"],
)
def test_a_summary_fits_keeps_the_structure_and_says_where_the_rest_is(shape, text, kept):
    summary = digest(ToolResult(seq=7, call_id="c", tool="t", text=text, shape=shape), 300, count)
    assert 200 < count(summary) <= 300
    assert [words for words in (*kept, 'recall "#7"') if words not in summary] == []


def test_a_cut_page_has_whole_lines_one_offset_and_its_other_notes():
    rows = [f"{number}\tline {number}" for number in range(101, 2001)]
    text = "\n".join([*rows, "[Read as legacy_encoding.]", "[Lines 101-2000 of 2500. Go on with offset=2001.]"])
    read = ToolResult(call_id="c", tool="t", text=text, first_line=101, excerpt=Excerpt("", 101, 2000, 2500))
    page, lines = Page(read).first_lines(300, count)
    footer = f"[Lines 101-{100 + lines} of 2500. Go on with offset={101 + lines}.]"
    assert page.split("\n") == [*rows[:lines], "[Read as legacy_encoding.]", footer]
    assert 270 < count(page) <= 300


def test_counts_are_those_of_cl100k_and_no_text_upsets_them():
    assert count("tiktoken is great!") == 6
    assert count("<|endoftext|>") > 1
    assert count(" " * 1_000_000) > 0


def test_a_search_with_no_room_for_a_line_keeps_where_the_hits_are():
    text = "shop/cart.py\n" + "\n".join(f"{n}:{'a long hit ' * 9}" for n in (12, 40))
    summary = digest(ToolResult(seq=7, call_id="c", tool="grep", text=text, shape="search"), 45, count)
    assert summary.startswith("shop/cart.py:12,40\n")
