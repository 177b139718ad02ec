"""Matching paths against a glob."""

import fnmatch
import re
from collections.abc import Callable
from functools import lru_cache

from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.workspace.files.text import folded

_LONGEST_GLOB = 1024
_MOST_ALTERNATIVES = 128
_BRACES = lazy_re(r"\{([^{},]*,[^{}]*)\}")
_WILDCARD = lazy_re(r"[*?\[{]")


def split_glob(pattern: str) -> tuple[str, str]:
    """The folder that the pattern names outright, with its slash, and the rest."""
    wildcard = _WILDCARD.search(pattern)
    cut = pattern.rfind("/", 0, wildcard.start() if wildcard else len(pattern)) + 1
    return pattern[:cut], pattern[cut:]


def glob_matcher(pattern: str) -> Callable[[str], bool]:
    """A test of relative paths that knows `*`, `?`, `[a-z]`, `**` and `{a,b}`, in any letter case."""
    if len(pattern) > _LONGEST_GLOB:
        raise ToolError(f"The glob is over {_LONGEST_GLOB:,} characters long. Shorten it.")
    tests = [_matcher(each) for each in _alternatives(folded(pattern))]
    return lambda path: any(test(folded(path)) for test in tests)


def _alternatives(pattern: str) -> set[str]:
    done: set[str] = set()
    pending = {pattern}
    while pending:
        each = pending.pop()
        if braces := _BRACES.search(each):
            pending.update(each[: braces.start()] + choice + each[braces.end() :] for choice in braces[1].split(","))
        else:
            done.add(each)
        if len(done) + len(pending) > _MOST_ALTERNATIVES:
            raise ToolError(f"The glob's braces give over {_MOST_ALTERNATIVES} alternatives. Use fewer.")
    return done


def _matcher(pattern: str) -> Callable[[str], bool]:
    """Steps through the path a part at a time: as one regular expression, several `**` would backtrack without end."""
    pattern = re.sub(r"(?<![^/])\*\*(?=[^/])", "**/*", pattern)
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    if not parts or parts[-1] == "**":
        parts.append("*")
    tests = [re.compile(fnmatch.translate(part)).match for part in parts]
    last = len(parts) - 1

    def fits(index: int, name: str) -> bool:
        return name == parts[index] or tests[index](name) is not None  # a folder may really be called [id]

    @lru_cache(maxsize=1)  # a walk gives each folder's files in a row
    def reaches_last_part(folder: str) -> bool:
        places = {0}
        for name in [*filter(None, folder.split("/")), None]:
            for index in range(last):
                if index in places and parts[index] == "**":
                    places.add(index + 1)
            if name is not None:
                places = {index + (parts[index] != "**") for index in places if index < last and fits(index, name)}
        return last in places

    def matches(path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return fits(last, name) and reaches_last_part(folder)

    return matches
