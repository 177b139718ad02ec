"""Finds the tests that no name gives away, by what their files hold and by what the runner is told to collect."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.features.goal import conventions
from sythoria_tui.features.goal.command_files import CommandFiles, holds_only_tests

_PYTHON_RUNNERS = {"python", "py", "pypy", "pytest", "unittest", "doctest", "tox", "nox"}
_SCRIPT_RUNNERS = {"node", "jest", "vitest", "mocha", "ava", "tap", "jasmine", "bun", "deno", "tsx"}
_SCRIPT = lazy_re(r".*\.[cm]?[jt]sx?", re.S)
_SCRIPT_TEST = lazy_re(r"""^(?:await )?(?:describe|suite|test|it|Deno\.test)(?:\.\w+)?\(\s*['"`]""", re.M)
_EXPORTS = lazy_re(r"^export \w|\bmodule\.exports\b|^exports\.", re.M)
_TEST_CASE = lazy_re(r"^class \w+\([^)\n]*TestCase\b", re.M)
_PYTHON_TEST = lazy_re(r"^(?:(?:async )?def test|class Test|[ \t]*assert\b)", re.M)
_PATTERNS = lazy_re(r"""(?:\bpython_files\s*=|\bdiscover\b[^\n]* (?:-p|--pattern))((?:[\s=,\["']+[^\s,"']+\.py)+)""")
_TEXT = (".md", ".rst", ".txt")


def discover(command: CommandFiles, instructions: str, paths: Iterable[str], read: Callable[[str], str]) -> None:
    """Adds them to `command`. `instructions` is the command line with the text of the check's other files."""
    runs_python, runs_scripts = (not command.programs.isdisjoint(each) for each in (_PYTHON_RUNNERS, _SCRIPT_RUNNERS))
    patterns = [each for listed in _PATTERNS.findall(instructions) for each in re.findall(r"[^\s=,\[\"']+", listed)]
    runs_examples = "doctest" in instructions
    for path in paths:
        name = path.rpartition("/")[2]
        if runs_python and name.endswith(".py"):
            text = read(path)
            is_collected = path in command.given or any(fnmatchcase(name, pattern) for pattern in patterns)
            if ("TestCase" in text and _TEST_CASE.search(text)) or (is_collected and _PYTHON_TEST.search(text)):
                (command.tests if holds_only_tests(text) else command.with_tests).add(path)
            if ">>>" in text and (runs_examples or (path in command.given and "doctest" in text)):
                command.with_examples.add(path)
        elif runs_python and runs_examples and name.endswith(_TEXT):
            is_collected = path in command.given or name in instructions or "doctest-glob" in instructions
            if (is_collected or fnmatchcase(name, "test*.txt")) and ">>>" in read(path):
                command.with_examples.add(path)
        elif runs_scripts and _SCRIPT.fullmatch(name) and not conventions.is_runner_settings(name):
            if "import.meta.vitest" in (text := read(path)):
                command.with_tests.add(path)
            elif _SCRIPT_TEST.search(text) and not _EXPORTS.search(text):
                command.tests.add(path)
