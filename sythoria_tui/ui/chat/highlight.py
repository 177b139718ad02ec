"""Syntax colours, from Pygments."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from itertools import groupby
from typing import TYPE_CHECKING

from sythoria_tui.ui.chat.lines import Span

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_LONGEST_LINE = 500  # some lexers take quadratic time in a line's length
_LOOKS = {
    ("Comment",): "comment",
    ("Comment", "Preproc"): "keyword",
    ("Generic", "Deleted"): "error",
    ("Generic", "Heading"): "strong",
    ("Generic", "Inserted"): "success",
    ("Generic", "Prompt"): "muted",
    ("Generic", "Subheading"): "function",
    ("Keyword",): "keyword",
    ("Keyword", "Constant"): "number",
    ("Keyword", "Type"): "type",
    ("Literal", "Number"): "number",
    ("Literal", "String"): "string",
    ("Name", "Attribute"): "type",
    ("Name", "Builtin"): "type",
    ("Name", "Class"): "type",
    ("Name", "Constant"): "number",
    ("Name", "Decorator"): "function",
    ("Name", "Exception"): "type",
    ("Name", "Function"): "function",
    ("Name", "Tag"): "function",
    ("Operator", "Word"): "keyword",
}
_loaded: set[str] = set()
_missing: list[set[str]] = []


@lru_cache(maxsize=64)
def _lexer(language: str) -> "Lexer | None":
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


@cache
def _languages() -> dict[str, str]:
    """By the pattern of a file's name. Pygments' own look-up compiles every pattern, which is slow."""
    from pygments.lexers import get_all_lexers

    languages: dict[str, str] = {}
    for _, aliases, patterns, _ in get_all_lexers(plugins=False):
        for pattern in patterns if aliases else ():
            if pattern not in languages or pattern[2:] in aliases:
                languages[pattern] = aliases[0]
    return languages


def language_of(path: str) -> str:
    name = path.rpartition("/")[2]
    return _languages().get(name) or _languages().get("*." + name.rpartition(".")[2].lower(), "")


@cache
def _look(kind: tuple[str, ...]) -> str:
    return _LOOKS.get(kind[:2]) or _LOOKS.get(kind[:1], "")


@contextmanager
def without_loading() -> Iterator[set[str]]:
    """A lexer takes some 50 ms to load. In here, code that may wait for one stays plain, and its language is noted."""
    _missing.append(missing := set[str]())
    try:
        yield missing
    finally:
        _missing.pop()


def load_lexers(languages: Iterable[str]) -> None:
    for language in languages:
        _lexer(language)
        _loaded.add(language)


def highlighted(code: str, language: str, may_wait: bool = False) -> list[Span]:
    if may_wait and language and _missing and language not in _loaded:
        _missing[-1].add(language)
        return [(code, "")]
    if language and max(map(len, code.split("\n"))) <= _LONGEST_LINE and (lexer := _lexer(language)):
        runs = groupby(lexer.get_tokens(code + "\n"), lambda token: _look(token[0]))
        spans = [("".join([text for _, text in tokens]), look) for look, tokens in runs]
        if "".join([text for text, _ in spans]) == code + "\n":  # a few lexers drop or rewrite text
            return [*spans[:-1], (spans[-1][0][:-1], spans[-1][1])]
    return [(code, "")]
