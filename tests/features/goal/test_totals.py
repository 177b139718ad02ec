from pathlib import Path

import pytest

from sythoria_tui.features.goal.totals import Totals, read_totals

OUTPUTS = Path(__file__).parents[2] / "context" / "outputs"


@pytest.mark.parametrize(
    ("tool", "totals"),
    [
        *((name, Totals(37, 3, 0, 1)) for name in ("pytest-q", "pytest-s", "pytest-v")),
        ("unittest", Totals(32, 3)),
        ("jest", Totals(33, 3)),
        ("node-tap", Totals(32, 2)),
        ("cargo-test", Totals(32, 2)),
        ("go-v", Totals(32, 4)),
        *((name, None) for name in ("cargo-build", "gcc", "go-build", "javac", "ld", "tsc")),
    ],
)
def test_the_totals_of_real_runs(tool, totals):
    output = (OUTPUTS / f"{tool}.txt").read_text("utf-8")
    assert read_totals(output) == read_totals(output.replace("\n", "\r\n")) == totals


@pytest.mark.parametrize(
    ("output", "totals"),
    [
        ("no tests ran in 0.01s", Totals()),
        ("2 deselected in 0.01s", Totals()),
        ("\x1b[32m=== 4000 passed, 1 skipped, 2 xfailed in 75.10s (0:01:15) ===\x1b[0m", Totals(4000, 0, 3)),
        ("SUBFAILED(n=1) a.py::t\nSUBFAILED(n=2) a.py::t\n3 failed, 1 subtests passed in 0.10s", Totals(0, 1)),
        ("--- Captured stdout call ---\n9 passed in 0.20s\n1 failed in 0.50s", Totals(0, 1)),
        ("1 passed in 0.10s\n2 passed in 0.10s", Totals(3)),
        ("Ran 3 tests in 0.000s\n\nOK (skipped=1, expected failures=1)", Totals(1, 0, 2)),
        ("Ran 1 test in 0.000s\n\nFAILED (failures=4)", Totals(0, 1)),
        (" Test Files  1 failed (1)\n      Tests  1 failed | 2 passed | 1 skipped (4)", Totals(2, 1, 1)),
        ("  2 passing (5ms)\n  1 pending\n  1 failing\n", Totals(2, 1, 1)),
        ("ℹ tests 3\nℹ pass 2\nℹ fail 0\nℹ skipped 1", Totals(2, 0, 1)),
        ("ok  \tshop\t0.002s", None),
        ("ok  \tshop\t0.002s [no tests to run]\n?   \tshop/cmd\t[no test files]", Totals()),
        ("No tests found, exiting with code 0", Totals()),
        (
            "[INFO] Tests run: 3, Failures: 1, Errors: 0, Skipped: 1, Time elapsed: 0.1 s\n"
            "[ERROR] Tests run: 3, Failures: 1, Errors: 0, Skipped: 1",
            Totals(1, 1, 1),
        ),
        ("67% tests passed, 1 tests failed out of 3\n\t  2 - slow (Skipped)", Totals(1, 1, 1)),
        ("100% tests passed out of 3\n\t  3 - c (Skipped)\n\t  4 - d (Disabled)", Totals(2, 0, 2)),
        ("100% tests passed out of 2\n\t  2 - c (Skipped)\n100% tests passed out of 4", Totals(5, 0, 1)),
        ("[WARNING] Tests run: 3, Failures: 0, Errors: 0, Skipped: 1, Flakes: 1", Totals(2, 0, 1)),
        ("      Tests  11 passed | 2 expected fail | 1 todo (14)", Totals(11, 0, 3)),
        (" Test Files  1 passed (1)\n      Tests  no tests", Totals()),
        ("3 files in 0.20s\n" + "9" * 9000 + " passed in 0.10s", None),
    ],
)
def test_the_totals_of_each_runner(output, totals):
    assert read_totals(output) == totals


def test_an_error_beside_a_passed_test_is_no_further_test_but_a_skip_in_its_place_is_one_fewer():
    first = Totals(passed=2, errors=1)
    assert not Totals(passed=2).is_short_of(first)
    assert Totals(passed=2, skipped=1).is_short_of(first) and Totals(passed=1).is_short_of(first)


def test_counts_from_an_output_whose_middle_is_gone_are_not_compared():
    one = "=== RUN   TestIt\n--- PASS: TestIt (0.00s)\n"
    assert not read_totals(one * 30_000).is_short_of(read_totals(one * 30_001))
