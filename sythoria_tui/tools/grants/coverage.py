"""Whether granted prefixes cover a command line, and which to offer where they do not."""

import os
import re
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.tools.grants import programs
from sythoria_tui.tools.grants.command_line import Part, parts_of
from sythoria_tui.tools.grants.options import is_risky

_MOST_PARTS, _MOST_OFFERED, _MOST_PLACES = 40, 4, 64
_PLAIN_WORD = lazy_re(r"[\w./@-][\w@+:./-]*|--[\w-]+=[\w@+:./,-]*")
_COUNTED = r"(?:-[qv]|-\d+|-[nc]\0?[+-]?\d+[a-zA-Z]?|--(?:lines|bytes)[=\0][+-]?\d+)\0"
_GREP_OPTION = (
    r"(?:-[EFGPivwxcoqsnhHab]*(?:[EFGPivwxcoqsnhHab]|[ABCm]\0?\d+)|-\d+|--colou?r(?:=\w+)?|--line-buffered"
    r"|--(?:ignore-case|invert-match|count|only-matching|line-number|extended-regexp|fixed-strings|word-regexp|text)"
    r"|--(?:(?:after-|before-)?context|max-count)[=\0]\d+)\0"
)
# The arguments, each ended by a NUL, with which a filter reads its pipe and nothing else.
_FILTERS = {
    "head": f"(?:{_COUNTED})*",
    "tail": f"(?:{_COUNTED})*",
    "wc": r"(?:-[lwcmL]+\0|--(?:lines|words|bytes|chars)\0)*",
    "sort": r"(?:-[bdfghinrsuMV]+\0|-[bdfghinrsuMV]*(?:k\0?\d[\w.,]*|t\0?[^\0])\0"
    r"|--(?:reverse|unique|ignore-case|(?:human-numeric|numeric|version)-sort)\0)*",
    "grep": rf"(?:{_GREP_OPTION})*(?:(?:[^-\0][^\0]*\0)(?:{_GREP_OPTION})*|--\0[^\0]*\0"
    rf"|(?:-e\0[^\0]*\0(?:{_GREP_OPTION})*)+)",
}


def missing_prefixes(line: str, granted: Iterable[str], root: Path) -> tuple[str, ...] | None:
    """What must still be granted for the line to be covered; None where no grant is to be had. It looks at the disk."""
    parts = parts_of(line)
    if len(parts) > _MOST_PARTS or not _stays_within(parts, root):
        return None
    commands = [part for part in parts if part.words[0] != "cd" and not _is_filter(part)]
    grants = [_without_noise(each[0].words) for each in map(parts_of, granted) if len(each) == 1]
    missing: list[str] = []
    for part in commands:
        words = _without_noise(part.words)
        if any(_covers(grant, words, part.patterns) for grant in grants):
            continue
        offer = _offer(words)
        if not offer or not _covers(offer, words, part.patterns):
            return None
        grants.append(offer)
        missing.append(" ".join(offer))
    return tuple(missing) if commands and len(missing) <= _MOST_OFFERED else None


def _without_noise(words: list[str]) -> list[str]:
    return ["git", *words[2:]] if words[:2] == ["git", "--no-pager"] else words


def _is_filter(part: Part) -> bool:
    form = _FILTERS.get(part.words[0]) if part.after == "|" and not part.patterns else None
    return bool(form and re.fullmatch(form, "".join(f"{word}\0" for word in part.words[1:])))


def _stays_within(parts: list[Part], root: Path) -> bool:
    """Any `cd` may fail or be skipped, so every folder in which a part may start is followed."""
    places = visited = {str(root)}
    for part in parts:
        if part.after in (";", "||"):
            places = visited
        if part.words[0] != "cd":
            continue
        if len(part.words) != 2 or part.patterns or part.words[1].startswith("-") or len(visited) > _MOST_PLACES:
            return False
        if os.environ.get("CDPATH") and not re.match(r"/|\.\.?(?:/|$)", part.words[1]):
            return False
        joined = [os.path.join(place, part.words[1]) for place in places]
        reached = {*map(os.path.normpath, joined), *map(os.path.realpath, joined)}  # bash tries both
        if not all(Path(os.path.realpath(place)).is_relative_to(root) for place in reached):
            return False
        is_certain = part.after in (";", "&&") and not _is_piped(part, parts)
        places, visited = reached if is_certain else places | reached, visited | reached
    return True


def _is_piped(part: Part, parts: list[Part]) -> bool:
    return any(before is part and after.after == "|" for before, after in pairwise(parts))


def _offer(words: list[str]) -> list[str]:
    start = programs.launched_at(words)
    if not (length := programs.prefix_length(words[start:])):
        return []
    prefix = words[: start + max(length, _must_be_named(words[start:]))]
    return prefix if all(map(_PLAIN_WORD.fullmatch, prefix)) else []


def _covers(grant: list[str], words: list[str], patterns: list[str]) -> bool:
    if words[: len(grant)] != grant or words[0] in patterns:
        return False
    start = programs.launched_at(words)
    grant, words, launcher = grant[start:], words[start:], programs.name_of(words[0])
    if is_risky(words, patterns) or not (grant or launcher in programs.INTERPRETERS):
        return False
    if len(grant) == len(words):
        return True
    if opening := programs.open_at(words):
        named = [place for place in range(opening, len(grant)) if re.fullmatch(r"[a-zA-Z./][^=]*", grant[place])]
        return bool(named) and _covers(grant[named[0] :], words[named[0] :], patterns)
    further = [word for word in words[len(grant) :] if not re.match(r"-|\d+$", word)]
    is_task = programs.name_of(words[0]) in programs.TASK_RUNNERS and len(grant) > 1
    only_options = len(grant) > 1 and grant[1].startswith("-") and grant[-1].startswith("-")
    lacks_subcommand = only_options and programs.name_of(words[0]) not in programs.WITHOUT_SUBCOMMANDS
    if further and (is_task or lacks_subcommand or (len(grant) == 2 and programs.is_group(words))):
        return False
    return len(grant) >= _must_be_named(words)


def _must_be_named(words: list[str]) -> int:
    """How many words it takes to include the last destructive verb."""
    name = programs.name_of(words[0])
    names_tests = words[1:2] == ["test"] and name not in programs.TASK_RUNNERS
    if name in programs.WITHOUT_SUBCOMMANDS or names_tests:
        return 0
    verbs = words[: 2 + programs.is_group(words)] if name == "git" else words
    return max((count for count, word in enumerate(verbs, 1) if programs.is_destructive(word)), default=0)
