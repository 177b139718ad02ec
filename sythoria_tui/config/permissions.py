"""Rules such as `Bash(git push *)` and `Read(./secrets/**)`, as Claude Code's settings have them."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.config.claude_names import counterpart, is_like, is_named, spelled_right, to_claude
from sythoria_tui.config.command_effects import Use, spellings, uses
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.tools import nothing_denied
from sythoria_tui.workspace.files.globs import glob_matcher, split_glob
from sythoria_tui.workspace.files.remade import PACKAGES

_FORM = lazy_re(r"([\w*-]+|mcp__[^()\n]+)(?:\((.*)\))?", re.DOTALL)
_ARGUMENT = lazy_re(r"([\w-]+)\s*:\s*(.*)", re.DOTALL)
_CHANGING = ("edit_file", "write_file")
_ON_PATHS = {"Read": ("read_file", "glob", "grep", *_CHANGING), "Edit": _CHANGING}
_AGAINST_CHANGES = ("Edit", "MultiEdit", "Write", *_CHANGING)
_MOST_SEARCHED = 50_000  # entries of a folder that a command takes whole
_PathTest = Callable[[Path], bool]
_NameTest = Callable[[str], bool]


class Attempt(Struct, frozen=True):
    """A call, as rules see it."""

    tool: str
    arguments: Mapping[str, Any]
    folder: Path  # the user's own, also for an agent in a worktree
    paths: tuple[Path, ...] = ()  # the files that it names, as written and with links followed
    full_name: str = ""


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
        if (other := counterpart(tool, arguments))[0] != tool and self.covers(Attempt(*other, attempt.folder)):
            return True
        if not is_named(tool, self.tool, attempt.full_name):
            if not self.pattern:
                return self.tool == "Edit" and tool in _CHANGING
            is_on_paths = tool in _ON_PATHS.get(self.tool, ()) or (self.tool == "Read" and "__" in tool)
            return is_on_paths and any(map(self.covers_path, attempt.paths))
        if not self.pattern or self._covers_argument(attempt):
            return True
        if tool == "shell":
            return any(map(self._covers_words, spellings(arguments["command"])))
        if tool == "web_fetch":
            return self.covers_host(_host(arguments["url"]))
        if tool in ("task", "start_subagents"):
            roles = (each["subagent_type"].lower() for each in to_claude(tool, arguments))
            return any(is_like(name, self.pattern.lower()) for role in roles for name in (role, role.partition(":")[2]))
        if tool == "skill":
            name, words = arguments["name"].strip().lstrip("/").lower(), arguments.get("args", "").split()
            return any(
                self._covers_words([each, *rest])
                for each in (name, name.partition(":")[2])
                for rest in (words[:0], words)
            )
        return any(map(self.covers_path, attempt.paths))

    def covers_files_of(self, line: str, folder: Path, confined: bool) -> bool:
        """Whether a command would read or change its files. The sandbox itself guards what a folder holds."""
        if not line or not self.roots or self.tool not in ("Read", *_AGAINST_CHANGES):
            return False
        for use in uses(line, folder):
            if use.changes or self.tool == "Read":
                real = Path(os.path.realpath(use.path))
                within = islice(self._within(use, real), _MOST_SEARCHED) if use.deep and not confined else ()
                if self.covers_path(use.path) or self.covers_path(real) or any(map(self.covers_path, within)):
                    return True
        return False

    def covers_path(self, path: Path) -> bool:
        """As in a .gitignore: a bare name counts at any depth, and a folder with all that is in it."""
        start, _, matches = _path_pattern(self.pattern, self.base, self.folder, os.path.expanduser("~"))
        if len(self.roots) > 1 and path.is_relative_to(self.roots[1]):
            path = self.roots[0] / path.relative_to(self.roots[1])
        return path != start and path.is_relative_to(start) and matches(path.relative_to(start).as_posix())

    def covers_host(self, host: str) -> bool:
        return is_like(host, self.pattern.removeprefix("domain:").strip().lower().rstrip("."))

    def _within(self, use: Use, folder: Path) -> Iterator[Path]:
        root = self.roots[-1]
        if root.is_relative_to(folder):
            names = root.relative_to(folder).parts
            if not all(use.takes(name, name != root.name or root.is_dir()) for name in names):
                return
            folder = root
            yield from [root] * os.path.isfile(root)
        for at, folders, files in os.walk(folder) if folder.is_relative_to(root) else ():
            folders[:] = [name for name in folders if name not in (".git", *PACKAGES) and use.takes(name, True)]
            yield from (Path(at, name) for name in files if use.takes(name, False))

    def _covers_argument(self, attempt: Attempt) -> bool:
        """`Bash(timeout:*)` is the older way to write `Bash(timeout *)`, and no rule on an argument."""
        form = _ARGUMENT.fullmatch(self.pattern)
        if not form or (attempt.tool == "shell" and form[1] in ("command", "timeout") and form[2] == "*"):
            return False
        inputs = (*to_claude(attempt.tool, attempt.arguments), attempt.arguments)
        values = (each[form[1]] for each in inputs if form[1] in each)
        return any(is_like(value if isinstance(value, str) else json.dumps(value), form[2]) for value in values)

    def _covers_words(self, words: list[str]) -> bool:
        """The options that end a pattern may stand anywhere: `git push --force *` covers `git push origin --force`."""
        wanted = re.sub(r":\*$", " *", self.pattern).split()
        command, pattern = " ".join(words), " ".join(wanted)
        if is_like(command, pattern) or (wanted[-1] == "*" and is_like(command, pattern[:-2])):
            return True
        lead = next((place for place, word in enumerate(wanted) if word.startswith("-")), 0)
        options = wanted[lead:-1] if lead and wanted[-1] == "*" else []
        return bool(options) and words[:lead] == wanted[:lead] and all(o[0] == "-" and o in words for o in options)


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
    """For an agent in `root`: what it may not read, what it may not change, and where all of that lies."""
    unreadable = tuple(rule for rule in deny if rule.roots and rule.tool == "Read")
    unwritable = tuple(rule for rule in deny if rule.roots and rule.tool in _AGAINST_CHANGES)
    reading, writing = (_Denied(each, root, project) if each else nothing_denied for each in (unreadable, unwritable))
    return reading, writing, tuple(dict.fromkeys(rule.roots[-1] for rule in unreadable + unwritable))


def parse_rule(text: object, source: str, base: Path, folder: Path) -> Rule:
    if not isinstance(text, str) or "\0" in text or not (form := _FORM.fullmatch(text.strip())):
        raise SythoriaError("a rule is Tool or Tool(pattern)")
    pattern = (form[2] or "").strip()
    rule = Rule(form[0], source, spelled_right(form[1]), "" if pattern == "*" else pattern, base, folder)
    if not rule.pattern or not any(is_named(tool, rule.tool) for tool in _ON_PATHS["Read"]):
        return rule
    root = _path_pattern(rule.pattern, base, folder, os.path.expanduser("~"))[1]
    return replace(rule, roots=tuple(dict.fromkeys((root, Path(os.path.realpath(root))))))


@lru_cache(maxsize=4096)
def _path_pattern(pattern: str, base: Path, folder: Path, home: str) -> tuple[Path, Path, _NameTest]:
    """Where it starts, how far it leads without wildcards, and the test of a path from its start."""
    starts = {"//": Path(folder.anchor), "~/": Path(os.path.realpath(home)), "/": base, "./": folder}
    # One slash means the project, but people also write it before the full path of something of their own.
    full = {f"{each}/": each for each in (folder, Path(home)) if len(each.parts) > 2}
    prefix = next((each for each in (*full, *starts) if pattern.startswith(each)), "")
    start, rest = (full | starts).get(prefix, folder), pattern[len(prefix) :].rstrip("/")
    while rest.startswith("../"):
        start, rest = start.parent, rest[3:]
    if not prefix and not pattern.startswith("../") and "/" not in rest.removesuffix("/**"):
        rest = f"**/{rest}"
    tests = [glob_matcher(each) for each in {rest, f"{rest}/**", rest.removesuffix("/**")}]
    return start, start / split_glob(f"{rest}/")[0], lambda path: any(test(path) for test in tests)


def _host(url: str) -> str:
    try:
        return (urlsplit(url.strip()).hostname or "").rstrip(".")
    except ValueError:
        return ""
