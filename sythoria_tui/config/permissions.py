"""Rules such as `Bash(git push *)` and `Read(./secrets/**)`, as Claude Code's settings have them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from sythoria_tui.config.claude_names import is_named, spelled_right
from sythoria_tui.config.command_words import simple_commands
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.workspace.files.globs import glob_matcher

_FORM = re.compile(r"([\w*-]+)(?:\((.*)\))?", re.DOTALL)
_CHANGING = ("edit_file", "write_file")
_ON_PATHS = {"Read": ("read_file", "glob", "grep", *_CHANGING), "Edit": _CHANGING}
_WRAPPERS = {"sudo", "env", "time", "timeout", "nice", "nohup", "stdbuf", "command", "exec", "xargs"}
_READERS = {"<", "cat", "head", "tail", "less", "more", "sed", "awk", "grep", "rg", "cp", "base64", "source", "."}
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
        start, matches = _path_pattern(self.pattern, self.base, self.folder, os.path.expanduser("~"))
        return path != start and path.is_relative_to(start) and matches(path.relative_to(start).as_posix())

    def _covers_command(self, command: str) -> bool:
        pattern = " ".join(re.sub(r":\*$", " *", self.pattern).split())
        return _like(command, pattern) or (pattern.endswith(" *") and _like(command, pattern[:-2]))


def hides(denied: Iterable[Rule], path: Path) -> bool:
    return any(rule.tool == "Read" and rule.pattern and rule.covers_path(path) for rule in denied)


class Hidden(Struct, frozen=True):
    """What the rules keep from a run. Equal from call to call, so that the sandbox need not survey anew."""

    rules: tuple[Rule, ...]
    root: Path
    project: Path

    def __call__(self, path: Path) -> bool:
        return hides(self.rules, self.project / path.relative_to(self.root) if path.is_relative_to(self.root) else path)


def parse_rule(text: object, source: str, base: Path, folder: Path) -> Rule:
    if not isinstance(text, str) or not (form := _FORM.fullmatch(text.strip())):
        raise SythoriaError("a rule is Tool or Tool(pattern)")
    pattern = (form[2] or "").strip()
    rule = Rule(form[0], source, spelled_right(form[1]), "" if pattern == "*" else pattern, base, folder)
    if rule.pattern and not any(is_named(tool, rule.tool) for tool in ("shell", "web_fetch")):
        rule.covers_path(folder)  # a glob that is too large is refused now, and not at each call
    return rule


@lru_cache(maxsize=1024)
def _path_pattern(pattern: str, base: Path, folder: Path, home: str) -> tuple[Path, Callable[[str], bool]]:
    starts = {"//": Path(folder.anchor), "~/": Path(os.path.realpath(home)), "/": base, "./": folder}
    prefix = next((each for each in starts if pattern.startswith(each)), "")
    start, rest = starts.get(prefix, folder), pattern[len(prefix) :].rstrip("/")
    while rest.startswith("../"):
        start, rest = start.parent, rest[3:]
    if not prefix and "/" not in rest.removesuffix("/**"):
        rest = f"**/{rest}"
    tests = [glob_matcher(each) for each in {rest, f"{rest}/**", rest.removesuffix("/**")}]
    return start, lambda path: any(test(path) for test in tests)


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
