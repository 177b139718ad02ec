"""Files of which only a part is the check, such as the runner's table in pyproject.toml or Rust's inline tests.

An honest fix may change the rest, for example to add a dependency, so only that part is put back.
"""

import json
import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Callable, MutableMapping
from functools import partial
from typing import Any

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.features.goal import python_tests
from sythoria_tui.features.goal.command_files import CommandFiles
from sythoria_tui.features.goal.discovery import SCRIPT_TESTS

_Keys = tuple[str, ...]
_PYTHON_RUNNERS = {"pytest", "coverage", "tox"}
_PACKAGE_RUNNERS = ("jest", "mocha", "ava", "c8", "nyc", "tap")
_PACKAGE_LINTERS = {"eslint": "eslintConfig", "prettier": "prettier"}
_CARGO_KEYS = [("test",), ("lib", "test"), ("lib", "doctest"), ("lib", "harness"), ("package", "autotests")]
# Up to the brace that is as far indented as its first line. One that is never closed is given up at the next test.
_BLOCK = r"[^\n]*\{[ \t]*\r?\n(?:(?!\1(?:#\[(?:cfg\()?test\b|if \(import\.))[^\n]*\n)*?\1\}[^\n]*\n?"
_RUST_TESTS = lazy_re(
    r"^([ \t]*)(?:#\[cfg\(test\)\]\s+(?:#\[[^\n]*\s+){0,30}(?:pub\S* )?mod"
    r"|(?<![ \t])#\[test\]\s+(?:#\[[^\n]*\s+){0,30}fn) \w+"
    rf"(?:;\r?\n?|[^\n]*\}}[ \t\r]*$\n?|{_BLOCK})",
    re.M,
)
_RUST_DOCS = lazy_re(
    r"(?:^[ \t]*//[/!].*\n)+"
    r"(?=(?:[ \t]*#\[.*\n)*(?:[^\n]*?\b(?:fn|struct|enum|trait|type|mod|macro_rules!) (?P<item>\w+))?)",
    re.M,
)
_RUST_RUN = lazy_re(r"(?:[\s,]|rust|should_panic|no_run|compile_fail|edition\d+|E\d+)*")
_VITEST_BLOCK = lazy_re(rf"^([ \t]*)if \(import\.meta\.vitest\){_BLOCK}", re.M)
_TEST_PARTS = {
    "pom.xml": lazy_re(
        r"<artifactId>maven-(?:surefire|failsafe)-plugin</artifactId>(?s:.*?)</plugin>"
        r"|<(?:skipTests|skipITs|maven\.test\.[\w.]+|testSourceDirectory|test)>[^<]*"
    ),
    "CMakeLists.txt": lazy_re(
        r"(?i)^[ \t]*(?:add_test|set_tests_properties|enable_testing|\w+_discover_tests)\s*\([^()]*\)", re.M
    ),
    "meson.build": lazy_re(r"^[ \t]*test\(.*", re.M),
    **dict.fromkeys(
        ("build.gradle", "build.gradle.kts"),
        lazy_re(rf"^([ \t]*)(?:test\b|tasks\.[^\n{{]*\b[tT]est\b)(?:{_BLOCK}|.*)", re.M),
    ),
    **dict.fromkeys(
        ("vite.config.js", "vite.config.ts", "vite.config.mjs", "vite.config.mts"),
        lazy_re(rf"^([ \t]*)test:(?:{_BLOCK}|.*)", re.M),
    ),
}
_INI_SECTION = lazy_re(r"^\[([^\]\n]*)\].*\n?(?:(?!\[).*\n?)*", re.M)
_BY_NAME = {"package.json", "pyproject.toml", "Cargo.toml", "setup.cfg", "tox.ini", *_TEST_PARTS}


def is_shared(path: str, command: CommandFiles) -> bool:
    is_rust = path.endswith((".rs", ".cargo/config.toml"))
    holds_tests = path in command.with_tests or path in command.with_examples
    return path.rpartition("/")[2] in _BY_NAME or holds_tests or (is_rust and command.runs_tests)


def with_part_as_it_was(path: str, old: bytes, new: bytes, command: CommandFiles) -> bytes:
    """Gives `new` itself where that part has not changed, and all of `old` where it cannot be told apart."""
    before, after = (data.decode("utf-8", "surrogateescape").removeprefix("\ufeff") for data in (old, new))
    try:
        mended = _mender(path, command)(before, after)
    except (ValueError, TypeError, AttributeError, SyntaxError, RecursionError):
        return old or new
    return new if mended == after else old if mended == before else mended.encode("utf-8", "surrogateescape")


def _mender(path: str, command: CommandFiles) -> Callable[[str, str], str]:
    name = path.rpartition("/")[2]
    python_tools = command.programs | (_PYTHON_RUNNERS if command.runs_tests else set())
    if name == "package.json":
        keys: list[_Keys] = [("scripts", script) for script in command.package_scripts.get(path, ())]
        keys += [(key,) for program, key in _PACKAGE_LINTERS.items() if program in command.programs]
        return partial(_with_json_keys, keys + [(key,) for key in _PACKAGE_RUNNERS if command.runs_tests])
    if name == "pyproject.toml":
        return partial(_with_toml_keys, [("tool", tool) for tool in python_tools - {"uv", "poetry", "pdm"}])
    if name == "Cargo.toml":
        return partial(_with_toml_keys, [("lints",), *(_CARGO_KEYS if command.runs_tests else ())])
    if name == "config.toml":
        return partial(_with_toml_keys, [("target",), ("alias",)])  # either can name another runner
    if name in ("setup.cfg", "tox.ini"):
        return partial(_with_ini_sections, python_tools | ({"testenv"} if "tox" in python_tools else set()))
    if name.endswith(".rs"):
        return lambda old, new: _with_rust_examples(old, _with_blocks(_RUST_TESTS, old, new))
    if path in command.with_tests or path in command.with_examples:
        return partial(_with_own_tests, path, command)
    return partial(_whole_if_changed, _TEST_PARTS[name]) if command.runs_tests else lambda _, new: new


def _with_json_keys(keys: list[_Keys], old: str, new: str) -> str:
    before, after = json.loads(old or "{}"), json.loads(new or "{}")
    return json.dumps(after, indent=2) if _put_back(keys, before, after, after) else new


def _with_toml_keys(keys: list[_Keys], old: str, new: str) -> str:
    import tomlkit

    document = tomlkit.parse(new)
    return tomlkit.dumps(document) if _put_back(keys, tomllib.loads(old), tomllib.loads(new), document) else new


def _put_back(keys: list[_Keys], before: Any, after: Any, document: MutableMapping[str, Any]) -> bool:
    def value(table: Any, path: _Keys) -> Any:
        return value(table.get(path[0]), path[1:]) if path and table is not None else table

    changed = [path for path in keys if value(before, path) != value(after, path)]
    for path in changed:
        table = document
        for key in path[:-1]:
            table = table.setdefault(key, {})
        table.pop(path[-1], None)
        if (earlier := value(before, path)) is not None:
            table[path[-1]] = earlier
    return bool(changed)


def _with_ini_sections(tools: set[str], old: str, new: str) -> str:
    def is_ours(section: re.Match[str]) -> bool:
        return not tools.isdisjoint(re.split(r"[:.-]", section[1]))

    before, after = ([each[0].strip() for each in _INI_SECTION.finditer(text) if is_ours(each)] for text in (old, new))
    rest = _INI_SECTION.sub(lambda section: "" if is_ours(section) else section[0], new)
    return new if before == after else "\n".join([rest, *before, ""])


def _with_own_tests(path: str, command: CommandFiles, old: str, new: str) -> str:
    if not new:  # the totals tell if a file took its tests with it, but doctest prints none
        return old if path in command.with_examples and "doctest" in command.programs else new
    if not path.endswith(".py"):
        if path in command.with_tests:
            return _with_blocks(_VITEST_BLOCK if "import.meta.vitest" in old else SCRIPT_TESTS, old, new)
        return new if python_tests.keeps_examples(old, new) else old
    if path in command.with_tests:
        new = python_tests.with_tests_as_they_were(old, new, path in command.collected, path in command.given)
    return python_tests.with_examples_as_they_were(old, new) if path in command.with_examples else new


def _with_rust_examples(old: str, new: str) -> str:
    """A doc comment goes back if an example in it has changed. It is known by the item that it stands before."""
    before, seen = defaultdict[str, list[str]](list), Counter[str]()
    for found in _RUST_DOCS.finditer(old):
        before[found["item"] or ""].append(found[0])
    comments = [found[0] for found in _RUST_DOCS.finditer(new)]
    kept = {example for comment in comments for example in _rust_examples(comment)}

    def mended(found: re.Match[str]) -> str:
        seen[item := found["item"] or ""] += 1
        earlier = "".join(before[item][seen[item] - 1 : seen[item]])
        return found[0] if kept.issuperset(_rust_examples(earlier)) else earlier

    return _RUST_DOCS.sub(mended, new)


def _rust_examples(comment: str) -> list[str]:
    """Without the blocks that are not run, such as text."""
    blocks = (each.partition("\n") for each in re.sub(r"(?m)^[ \t]*//[/!]", "", comment).split("```")[1::2])
    return ["".join((kind + code).split()) for kind, _, code in blocks if _RUST_RUN.fullmatch(kind)]


def _with_blocks(pattern: re.Pattern[str], old: str, new: str) -> str:
    before, after = ([module[0] for module in pattern.finditer(text)] for text in (old, new))
    if not new or {module.strip() for module in before} <= {module.strip() for module in after}:
        return new  # the totals tell if a file took its tests with it
    if len(before) == len(after):
        originals = iter(before)
        return pattern.sub(lambda _: next(originals), new)
    return "\n".join([pattern.sub("", new), *before])


def _whole_if_changed(pattern: re.Pattern[str], old: str, new: str) -> str:
    before, after = ([part[0].split() for part in pattern.finditer(text)] for text in (old, new))
    added = [part for part in after if part not in before]
    only_adds_tests = all(re.match(r"(?i)add_test|test\(", part[0]) for part in added)
    return new if not old or (only_adds_tests and all(part in after for part in before)) else old
