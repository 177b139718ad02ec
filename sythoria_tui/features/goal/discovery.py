"""Finds the tests that no name gives away, by what their files hold and by what the runner is told to collect."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.features.goal import conventions
from sythoria_tui.features.goal.command_files import CommandFiles
from sythoria_tui.features.goal.python_tests import holds_only_tests

_PYTHON_RUNNERS = {"python", "py", "pypy", "pytest", "unittest", "doctest", "tox", "nox"}
_SCRIPT_RUNNERS = {"node", "jest", "vitest", "mocha", "ava", "tap", "jasmine", "bun", "deno", "tsx"}
_SCRIPT = lazy_re(r".*\.[cm]?[jt]sx?", re.S)
SCRIPT_TESTS = lazy_re(  # a call at the top level with a name and a function, up to the next statement
    r"""^(?:await )?(?:describe|suite|test|it|Deno\.test)(?:\.\w+)?\(\s*+['"`]"""
    r"(?=(?s:.{1,500}?),\s*+(?:async\b|function\b|\(|\w++ *=>)).*(?:\n++[ \t\r})].*)*",
    re.M,
)
_MAY_TEST = lazy_re(r"\n(?:await |describe|suite|test|it|Deno)")  # its fixed start makes it quick to look for
_OWN_CODE = lazy_re(
    r"^(?:export\b|(?:async )?function\b|class\b|(?:const|let|var) \w+ = (?:async|function|class|\(|\w+ =>))"
    r"|\bmodule\.exports\b|^exports\.",
    re.M,
)
_LOCAL_IMPORT = lazy_re(r"""\b(?:from |(?:require|import)\()['"]\.""")
_TEST_CASE = lazy_re(r"^class \w+\([^)\n]*TestCase\b", re.M)
_PYTHON_TEST = lazy_re(r"^(?:(?:async )?def test|class Test|[ \t]*assert\b)", re.M)
_PATTERNS = lazy_re(
    r"""(?:\bpython_files\s*=|\bdiscover\b[^\n]{0,200} (?:-p|--pattern))((?:[\s=,\["']++[^\s,"']{1,200}\.py)+)"""
)
_TEXT = (".md", ".rst", ".txt")
_TEXT_NAME = lazy_re(r"(?<![\w.-])[\w.-]+\.(?:md|rst|txt)\b")


def discover(command: CommandFiles, instructions: str, paths: Iterable[str], read: Callable[[str], str]) -> None:
    """Adds them to `command`. `instructions` is the command line with the text of the check's other files."""
    runs_python, runs_scripts = (not command.programs.isdisjoint(each) for each in (_PYTHON_RUNNERS, _SCRIPT_RUNNERS))
    listed = _PATTERNS.findall(instructions) if "python_files" in instructions or "discover" in instructions else []
    patterns = {each for some in listed for each in re.findall(r"[^\s=,\[\"']+", some)}
    runs_examples, runs_any_text = "doctest" in instructions, "doctest-glob" in instructions
    named = {name for line in instructions.split("\n") * runs_examples for name in _text_names(line)}
    for path in paths:
        name, is_given = path.rpartition("/")[2], path in command.given or path in command.collected
        if runs_python and name.endswith(".py"):
            text = read(path)
            is_collected = path in command.collected or any(fnmatchcase(name, pattern) for pattern in patterns)
            if ("TestCase" in text and _TEST_CASE.search(text)) or (
                (is_given or is_collected) and _PYTHON_TEST.search(text)
            ):
                command.collected.update([path] * is_collected)
                (command.tests if holds_only_tests(text, is_collected) else command.with_tests).add(path)
            if ">>>" in text and (runs_examples or (is_given and "doctest" in text)):
                command.with_examples.add(path)
        elif runs_python and runs_examples and name.endswith(_TEXT):
            if (is_given or runs_any_text or name in named or fnmatchcase(name, "test*.txt")) and ">>>" in read(path):
                command.with_examples.add(path)
        elif runs_scripts and _SCRIPT.fullmatch(name) and not conventions.is_runner_settings(name):
            if "import.meta.vitest" in (text := read(path)):
                command.with_tests.add(path)
            elif _MAY_TEST.search("\n" + text) and SCRIPT_TESTS.search(text):
                is_whole = _LOCAL_IMPORT.search(text) and not _OWN_CODE.search(text)
                (command.tests if is_whole else command.with_tests).add(path)


def _text_names(line: str) -> list[str]:
    return _TEXT_NAME.findall(line) if ".md" in line or ".rst" in line or ".txt" in line else []
