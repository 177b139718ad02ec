"""Rules such as `Bash(git push *)` and `Read(./secrets/**)`, as Claude Code's settings have them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.config.claude_names import is_named, spelled_right
from sythoria_tui.config.command_words import simple_commands
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.tools import nothing_denied
from sythoria_tui.workspace.files.globs import glob_matcher, split_glob

_FORM = re.compile(r"([\w*-]+)(?:\((.*)\))?", re.DOTALL)
_CHANGING = ("edit_file", "write_file")
_ON_PATHS = {"Read": ("read_file", "glob", "grep", *_CHANGING), "Edit": _CHANGING}
_WRAPPERS = {"sudo", "env", "time", "timeout", "nice", "nohup", "stdbuf", "command", "exec", "xargs"}
_READERS = {"<", "cat", "head", "tail", "less", "more", "sed", "awk", "grep", "rg", "cp", "base64", "source", "."}
_PathTest, _NameTest = Callable[[Path], bool], Callable[[str], bool]
_MOST_WRAPPED = 8  # words between a wrapper and its command


class Attempt(Struct, frozen=True):
    """A call, as rules see it."""

    tool: str
    arguments: Mapping[str, Any]
    folder: Path  # the user's own, also for a run in a worktree
    paths: tuple[Path, ...] = ()  # the file that it names, as written and with links followed


class Rule(Struct, frozen=True):
    text: str
    source: str
    tool: str
    pattern: str  # empty for every call
    base: Path  # where a path that starts with one slash starts
    folder: Path  # and where a relative one does
    roots: tuple[Path, ...] = ()  # of a path: its start without wildcards, and that with links followed

    def covers(self, attempt: Attempt) -> bool:
        tool, arguments = attempt.tool, attempt.arguments
        if not self.pattern:
            return is_named(tool, self.tool) or (self.tool == "Edit" and tool in _CHANGING)
        if tool == "shell" and self.tool == "Read":
            return any(map(self.covers_path, _files_read(arguments["command"], attempt.folder)))
        if not (is_named(tool, self.tool) or tool in _ON_PATHS.get(self.tool, ())):
            return False
        if tool == "shell":
            return any(map(self._covers_command, _spellings(arguments["command"])))
        if tool == "web_fetch":
            return _like(_host(arguments["url"]), self.pattern.removeprefix("domain:").lower().rstrip("."))
        if tool == "start_subagents":
            return any(_like(each["role"].lower(), self.pattern.lower()) for each in arguments["subagents"])
        if tool == "skill":
            return self._covers_command(arguments["name"].strip().lstrip("/").lower())
        return any(map(self.covers_path, attempt.paths))

    def covers_path(self, path: Path) -> bool:
        """As in a .gitignore: a bare name counts at any depth, and a folder with all that is in it."""
        start, _, matches = _path_pattern(self.pattern, self.base, self.folder, os.path.expanduser("~"))
        if len(self.roots) > 1 and path.is_relative_to(self.roots[1]):
            path = self.roots[0] / path.relative_to(self.roots[1])
        return path != start and path.is_relative_to(start) and matches(path.relative_to(start).as_posix())

    def _covers_command(self, command: str) -> bool:
        pattern = " ".join(re.sub(r":\*$", " *", self.pattern).split())
        return _like(command, pattern) or (pattern.endswith(" *") and _like(command, pattern[:-2]))


def hides(denied: Iterable[Rule], path: Path) -> bool:
    return any(rule.tool == "Read" and rule.pattern and rule.covers_path(path) for rule in denied)


class _Denied(Struct, frozen=True):
    """Equal from call to call, so that the sandbox need not look at its files anew."""

    rules: tuple[Rule, ...]
    root: Path
    project: Path

    def __call__(self, path: Path) -> bool:
        path = self.project / path.relative_to(self.root) if path.is_relative_to(self.root) else path
        return any(rule.covers_path(path) for rule in self.rules)


def denied_paths(deny: Sequence[Rule], root: Path, project: Path) -> tuple[_PathTest, _PathTest, tuple[Path, ...]]:
    """For a run in `root`: what it may not read, what it may not change, and where all of that lies."""
    unreadable = tuple(rule for rule in deny if rule.roots and rule.tool == "Read")
    unwritable = tuple(rule for rule in deny if rule.roots and rule.tool in ("Edit", "Write"))
    reading, writing = (
        _Denied(rules, root, project) if rules else nothing_denied for rules in (unreadable, unwritable)
    )
    return reading, writing, tuple(dict.fromkeys(rule.roots[-1] for rule in unreadable + unwritable))


def parse_rule(text: object, source: str, base: Path, folder: Path) -> Rule:
    if not isinstance(text, str) or not (form := _FORM.fullmatch(text.strip())):
        raise SythoriaError("a rule is Tool or Tool(pattern)")
    pattern = (form[2] or "").strip()
    if "\0" in pattern:
        raise SythoriaError("it holds a NUL character")
    rule = Rule(form[0], source, spelled_right(form[1]), "" if pattern == "*" else pattern, base, folder)
    if not rule.pattern or not any(is_named(tool, rule.tool) for tool in _ON_PATHS["Read"]):
        return rule
    root = _path_pattern(rule.pattern, base, folder, os.path.expanduser("~"))[1]
    return replace(rule, roots=tuple(dict.fromkeys((root, Path(os.path.realpath(root))))))


@lru_cache(maxsize=1024)
def _path_pattern(pattern: str, base: Path, folder: Path, home: str) -> tuple[Path, Path, _NameTest]:
    starts = {"//": Path(folder.anchor), "~/": Path(os.path.realpath(home)), "/": base, "./": folder}
    prefix = next((each for each in starts if pattern.startswith(each)), "")
    start, rest = starts.get(prefix, folder), pattern[len(prefix) :].rstrip("/")
    while rest.startswith("../"):
        start, rest = start.parent, rest[3:]
    if not prefix and "/" not in rest.removesuffix("/**"):
        rest = f"**/{rest}"
    tests = [glob_matcher(each) for each in {rest, f"{rest}/**", rest.removesuffix("/**")}]
    fixed = split_glob(f"{rest}/")[0]
    return start, start / fixed, lambda path: any(test(path) for test in tests)


def _like(text: str, pattern: str) -> bool:
    """Only `*` is special."""
    return fnmatchcase(text, re.sub(r"[\[?]", r"[\g<0>]", pattern))


def _host(url: str) -> str:
    try:
        return (urlsplit(url.strip()).hostname or "").rstrip(".")
    except ValueError:
        return ""


@lru_cache(maxsize=4)  # each rule asks about the same line
def _commands(line: str) -> list[list[str]]:
    """With the commands that wrappers such as `sudo` and `timeout` run."""
    found = simple_commands(line)
    wrapping = [words for words in found if words[0].rpartition("/")[2] in _WRAPPERS]
    return found + [words[start:] for words in wrapping for start in range(1, min(len(words), _MOST_WRAPPED))]


def _spellings(line: str) -> Iterator[str]:
    yield " ".join(line.split())
    for program, *rest in _commands(line):
        yield " ".join([program, *rest])
        yield " ".join([program.rpartition("/")[2], *rest])


def _files_read(line: str, folder: Path) -> Iterator[Path]:
    for program, *rest in _commands(line):
        if program == "cd" and rest:
            folder = folder / os.path.expanduser(rest[-1])
        elif program.rpartition("/")[2] in _READERS:
            named = (folder / os.path.expanduser(word) for word in rest)
            yield from (Path(os.path.abspath(path)) for path in named if "*" in path.name or os.path.lexists(path))
