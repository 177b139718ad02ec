"""The digest of test runs and builds. outputs/ holds what the real tools printed, with their paths shortened."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from sythoria_tui.context.digest import digest, failure_digest
from sythoria_tui.context.failures import failing_tests
from sythoria_tui.context.messages import Item
from sythoria_tui.context.shorten import ends
from sythoria_tui.context.shorter_forms import trimmed
from sythoria_tui.context.tokens import count
from sythoria_tui.domain.entries import ToolResult

PYTEST = (
    ["test_refund_rounding", "test_status_word", "test_lookup_currency", "test_uses_db"],
    ["(1005 // 10) == 101", "KeyError: 'EUR'", "no database on 5432", "3 failed"],
)
# What names each failure, and what explains them.
EXPECTED = {
    "pytest-v": PYTEST,
    "pytest-q": PYTEST,
    "pytest-s": PYTEST,
    "unittest": (["refund_rounding", "lookup_currency", "test_r_lines"], ["100 != 101", "KeyError", "failures=2"]),
    "jest": (["refund rounding", "lookup currency", "cart shape"], ["Received: 100", "reading 'eur'", '"qty": 2']),
    "node-tap": (["refund rounding", "lookup currency"], ["actual: 100", "reading 'eur'", "# fail 2"]),
    "cargo-test": (["refund_rounding", "lookup_currency"], ["no rate for EUR", "left: 100", "right: 101", "2 failed"]),
    "cargo-build": (["E0308", "E0382"], ["src/lib.rs:9:25", "expected `u32`", "src/lib.rs:10:"]),
    "go-v": (["TestRefundRounding", "TestTable/euro", "TestNilMap"], ["want 101", "no rate for EUR", "nil map"]),
    "go-build": (["imported and not used", "undefined: missingName"], []),
    "gcc": (["undeclared", "expected ‘;’"], ["return missing_name"]),
    "ld": (["undefined reference to `nowhere'"], ["ld returned 1"]),
    "javac": (["incompatible types", "cannot find symbol"], ["variable missingName", "2 errors"]),
    "tsc": (["'string' is not assignable", "missingName"], []),
}


def result(text, failed=True):
    return ToolResult(seq=7, call_id="c", tool="shell", text=text, shape="output", is_error=failed)


def check(shorter, output, wanted):
    assert [words for words in wanted if words not in shorter] == []
    assert [line for line in shorter.split("\n") if line not in output.split("\n") and line[:2] != "[…"] == []


@pytest.mark.parametrize("failed", [True, False], ids=["", "piped"])
@pytest.mark.parametrize("tool", EXPECTED)
def test_a_digest_explains_the_failures_and_a_stub_still_names_them(tool, failed):
    output = (Path(__file__).parent / "outputs" / f"{tool}.txt").read_text("utf-8")
    names, reasons = EXPECTED[tool]
    check(digest(result(output, failed), 400, count), output, names + reasons)
    check(trimmed(Item(result(output, failed)), 60, count).text, output, names)


def test_logged_errors_and_names_that_differ_only_late_hide_no_failure():
    names = [f"test_x.py::test_sum[a - {number}]" for number in range(12)]
    logged = [f"ERROR    root:x.py:4 no {chr(97 + number % 26) * (number // 26 + 1)}" for number in range(900)]
    output = "\n".join([*logged, *(f"FAILED {name} - assert 0" for name in names), *logged])
    check(trimmed(Item(result(output)), 60, count).text, output, names)


def test_both_ends_are_whole_words_at_any_size():
    text = "".join(f"tests/test_api.py::test_a_rather_long_name_{number} PASSED\n" for number in range(9))
    for size in range(len(text)):
        kept = [line for line in ends(text, size).split("\n") if not line.startswith("[…")]
        assert set(" ".join(kept).split()) <= set(text.split())
        assert sum(map(len, kept)) <= size
    assert ends("字" * 500, 20).count("字") == 20


@pytest.mark.parametrize("style", ["long", "short", "native"])
def test_a_goals_digest_lists_the_projects_code_and_not_a_librarys(tmp_path, style):
    (tmp_path / "test_it.py").write_text("import json\n\ndef test_it():\n    json.loads('{oops')\n")
    pytests = [sys.executable, "-B", "-m", "pytest", f"--tb={style}", "-p", "no:cacheprovider"]
    quick = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    output = subprocess.run(pytests, cwd=tmp_path, env=quick, capture_output=True, text=True).stdout
    for room in (300, 30_000):
        shorter = failure_digest(output, room)
        assert "json.loads('{oops')" in shorter and "Expecting property name" in shorter
        assert "raw_decode" in output and "raw_decode" not in shorter and "scan_once" not in shorter
    assert failing_tests(output)[0].startswith("test_it.py::test_it: json.decoder.JSONDecodeError: Expecting")


@pytest.mark.parametrize(
    ("tool", "first"),
    [
        ("pytest-q", "test_shop.py::test_refund_rounding: assert (1005 // 10) == 101"),
        ("unittest", "test_plain_refund_rounding: AssertionError: 100 != 101"),
        ("jest", "refund rounding: Expected: 101 · Received: 100"),
        ("node-tap", "refund rounding: expected: 101 · actual: 100"),
        ("cargo-test", "tests::lookup_currency: no rate for EUR"),
        ("go-v", "TestRefundRounding: shop_test.go:19: got 100, want 101"),
        ("go-build", './a.go:2:8: "os" imported and not used'),
    ],
)
def test_a_failing_test_is_one_line_with_its_reason(tool, first):
    assert failing_tests((Path(__file__).parent / "outputs" / f"{tool}.txt").read_text("utf-8"))[0] == first
