"""How many tests passed, failed and were skipped, from what their runner printed."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from msgspec import Struct

from sythoria_tui.domain.card import Tests
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import printable

_COUNT = r"\d{1,9} [a-z]+(?: [a-z]+)?"
_PYTEST = lazy_re(
    rf"^(?:=+ )?((?:{_COUNT}, )*{_COUNT}|no tests ran) in \d+\.\d+(?:s| seconds)(?: \([\d:]+\))?(?: =+)?$", re.M
)
_UNITTEST = lazy_re(r"^Ran (\d{1,9}) tests? in [\d.]+s\n\n(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$", re.M)
_JEST = lazy_re(rf"^ *Tests:? +((?:{_COUNT}(?:, | \| ))*{_COUNT})(?: \(\d+\))?$", re.M)  # and vitest
_MOCHA = lazy_re(r"^ +(\d{1,9} passing) \(\w+\)\n((?: +\d{1,9} (?:pending|failing)\n)*)", re.M)
_NODE = lazy_re(r"^[#ℹ] +(pass|fail|cancelled|skip|skipped|todo) +(\d{1,9})$", re.M)
_NODE_FILE = lazy_re(r"^(?:ok \d+ -|✔) (.{1,1000}\.[cm]?[jt]s)(?: \([\d.]+ms\))?$", re.M)
_NODE_PARENT = lazy_re(r"^(?:▶ (.+)|# Subtest: (.+)\n )", re.M)  # it has tests within it, and may be named as its file
_CARGO = lazy_re(r"^test result: \w+\. (\d{1,9} passed; \d{1,9} failed; \d{1,9} ignored)", re.M)
_GO = lazy_re(r"^ *--- (PASS|FAIL|SKIP): ", re.M)
_MAVEN = lazy_re(
    r"Tests run: (\d{1,9}), Failures: (\d{1,9}), Errors: (\d{1,9}), Skipped: (\d{1,9})(?:, Flakes: \d+)?$", re.M
)
_CTEST = lazy_re(r"^\d+% tests passed(?:, (\d{1,9}) tests? failed)? out of (\d{1,9})$", re.M)
_CTEST_NOT_RUN = lazy_re(r"^\t *\d+ - .* \((Skipped|Disabled)\)", re.M)
_NONE_FOUND = lazy_re(
    r"^No tests? (?:files |were )?found\b|^\[INFO\] (?:Tests are skipped|No tests to run)|^ +Tests +no tests$", re.M
)
_GO_PACKAGE = lazy_re(r"^(?:ok  |\?   |FAIL)\t.*", re.M)
_NEARLY_ALL_KEPT = 1_000_000  # bytes; of a longer output the middle is gone, where some runners have counts too
_MEANINGS = {
    **dict.fromkeys(("passed", "xpassed", "passing", "pass"), "passed"),
    **dict.fromkeys(("failed", "failing", "fail", "cancelled"), "failed"),
    **dict.fromkeys(("skipped", "skip", "xfailed", "todo", "pending", "ignored", "expected fail"), "skipped"),
    **dict.fromkeys(("error", "errors"), "errors"),
}


class Totals(Struct, frozen=True):
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    errors: int = 0  # pytest's, which may stand for a whole file or for a test that is also counted as passed
    is_partial: bool = False  # some were in the part of the output that was not kept

    @property
    def ran(self) -> int:
        return self.passed + self.failed + self.errors

    @property
    def tests(self) -> Tests:
        return Tests(self.passed, self.failed + self.errors, self.skipped)

    def is_short_of(self, first: "Totals") -> bool:
        if self.is_partial or first.is_partial:
            return False
        return self.ran < first.ran - (0 if self.skipped > first.skipped else first.errors)


def read_totals(output: str, read: Callable[[str], str] = lambda _: "") -> Totals | None:
    """The sum over all runners and their runs. None where no totals are recognised. `read` gives a file's text."""
    text = printable(output) if "\x1b" in output or "\r" in output else output
    if reports := list(_reports(text)):
        counts = sum(reports, Counter[str]())
        # Node counts a file as one passed test if it exits with 0 before any test of its own has run.
        parents = set(map("".join, _NODE_PARENT.findall(text)))
        files = (path for path in _NODE_FILE.findall(text) if path not in parents)
        counts -= Counter(passed=sum("node:test" in read(path) for path in files))
        is_partial = len(output.encode(errors="replace")) > _NEARLY_ALL_KEPT and any(
            each.search(text) for each in (_GO, _CARGO, _MAVEN)
        )
        return Totals(counts["passed"], counts["failed"], counts["skipped"], counts["errors"], is_partial)
    packages = _GO_PACKAGE.findall(text)
    found_none = _NONE_FOUND.search(text) or (packages and all("[no test" in line for line in packages))
    return Totals() if found_none else None


def _reports(text: str) -> Iterator[Counter[str]]:
    subtests = len(re.findall(r"^SUBFAIL", text, re.M))  # pytest counts each as a failed test
    # What a failing test printed may hold the totals of a runner that it started.
    if (captured := text.rfind("- Captured std")) >= 0 and (ends := list(_PYTEST.finditer(text, captured))):
        text = text[: text.find("- Captured std")] + "\n" + text[ends[-1].start() :]
    for line in _PYTEST.findall(text):
        if (counts := _counts(line)) or re.match(r"no tests|\d+ (?:deselected|warning)", line):
            yield counts - Counter(failed=subtests)
    for ran, details in _UNITTEST.findall(text):
        given = Counter({name: int(number) for name, number in re.findall(r"(\w[\w ]*)=(\d{1,9})", details)})
        skipped = given["skipped"] + given["expected failures"]
        failed = min(given["failures"] + given["errors"], max(int(ran) - skipped, 0))  # subtests fail one by one
        yield Counter(passed=max(int(ran) - skipped - failed, 0), failed=failed, skipped=skipped)
    yield from map(_counts, [*_JEST.findall(text), *map(" ".join, _MOCHA.findall(text)), *_CARGO.findall(text)])
    yield from (Counter({_MEANINGS[word]: int(number)}) for word, number in _NODE.findall(text))
    if (verdicts := _GO.findall(text)) and ("=== RUN" in text or set(verdicts) != {"FAIL"}):  # not so without -v
        yield Counter(_MEANINGS[verdict.lower()] for verdict in verdicts)
    for ran, failures, errors, skipped in (map(int, numbers) for numbers in _MAVEN.findall(text)):
        yield Counter(passed=ran - failures - errors - skipped, failed=failures + errors, skipped=skipped)
    if runs := _CTEST.findall(text):  # its total holds the skipped tests, as passed, and not the disabled ones
        failed, ran = (sum(int(number or 0) for number in column) for column in zip(*runs, strict=True))
        not_run = _CTEST_NOT_RUN.findall(text)
        yield Counter(passed=ran - failed - not_run.count("Skipped"), failed=failed, skipped=len(not_run))


def _counts(line: str) -> Counter[str]:
    counts = Counter[str]()
    for number, word in re.findall(r"(\d+) ([a-z]+(?: [a-z]+)?)", line):
        if word in _MEANINGS:
            counts[_MEANINGS[word]] += int(number)
    return counts
