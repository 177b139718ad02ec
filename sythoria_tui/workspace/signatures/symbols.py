"""The definitions of one file: finding one by its name, and the outline of them all."""

import functools
import re
import subprocess
import unicodedata
from collections.abc import Iterator, Sequence
from importlib.util import find_spec

import msgspec
from msgspec.structs import replace

from sythoria_tui.domain.entries import OutlineRow
from sythoria_tui.domain.errors import how_to_install
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.workspace.signatures.languages import syntax_of
from sythoria_tui.workspace.signatures.project_context import Signature
from sythoria_tui.workspace.signatures.python_symbols import Symbol as Symbol
from sythoria_tui.workspace.signatures.python_symbols import python_symbols

OUTLINE = "[Outline of the rest, "
_LONGEST_TEXT = 4 << 20
_LONGEST_NAME = 500
_MOST_SECONDS = 10
_MOST_ROWS = 600
_SHEBANG = lazy_re(r"#!.*(?:python|uv run)")
_KEYWORDS = lazy_re(r"^(?:(?:async|def|class|function|func|fn|struct|impl|interface|type)\s+)+")
_LEAD_IN = lazy_re(r"\s*(?://|/\*|\*[ /]|\*$|@|#\[|template\b|\[\w.*\]$)")  # comments and attributes above one


class NoSymbols(Exception):
    """Why a file's definitions cannot be had."""


def symbols_of(name: str, text: str) -> Sequence[Symbol]:
    """In the order of the text, whose lines end in LF. It blocks."""
    syntax = syntax_of(name)
    if len(text) > _LONGEST_TEXT:
        raise NoSymbols(f"it is over {_LONGEST_TEXT >> 20} MiB")
    if syntax.grammar.startswith("tree_sitter_python") if syntax else _SHEBANG.match(text):
        return python_symbols(text)
    if not syntax:
        raise NoSymbols("there is no parser for its language")
    if not (find_spec("tree_sitter") and find_spec(syntax.grammar.partition(".")[0])):
        raise NoSymbols(f"its language needs an extra; {how_to_install('map')}")
    return _parsed(name.rpartition(".")[2], text)


def named(wanted: str, symbols: Sequence[Symbol]) -> list[Symbol]:
    """The best first. Neighbours of one name, such as overloads or a property's parts, come as one."""
    bare = _KEYWORDS.sub("", unicodedata.normalize("NFC", wanted[:_LONGEST_NAME]).strip())
    if not (path := re.findall(r"#?[\w$~]+", re.sub(r"(?<=\w)(?:\(.*|#)", ".", bare))):
        return []
    found: list[Symbol] = []
    previous = None
    for symbol in symbols:
        if previous and symbol.first <= previous.last and len(symbol.names) > len(previous.names):
            if _is_called(symbol, path):
                found.append(symbol)
            continue
        if previous and previous.names == symbol.names and found[-1] is previous:
            previous = found[-1] = replace(previous, last=symbol.last)
        elif previous := symbol if _is_called(symbol, path) else None:
            found.append(symbol)
    return sorted(found, key=lambda symbol: (symbol.is_minor, len(symbol.names)))


def outline(symbols: Sequence[Symbol]) -> tuple[OutlineRow, ...]:
    """Where there are very many, the inner ones give way."""
    rows = [(symbol.first, len(symbol.names) - 1, symbol.names[-1][:80]) for symbol in symbols if not symbol.is_minor]
    return tuple(sorted(sorted(rows, key=lambda row: row[1])[:_MOST_ROWS]))


def outline_note(rows: Sequence[OutlineRow], after: int, size: int) -> str:
    """Those after a line, in about `size` characters."""
    rows = [row for row in rows if row[0] > after]
    for deepest in sorted({depth for _, depth, _ in rows}, reverse=True):
        if len(text := _listed([row for row in rows if row[1] <= deepest])) <= size:
            break
    else:
        text = text[: text.rfind(",", 0, size) + 1] + " …" if rows and text.find(",", 0, size) > 0 else ""
    return f"{OUTLINE}each with its line; read one with symbol=NAME: {text}]" if text else ""


def _listed(rows: list[OutlineRow]) -> str:
    """Such as `Cart 3 (add 5, total 9), main 20`."""
    pieces: list[str] = []
    levels = [depth for _, depth, _ in rows[:1]]
    for line, depth, name in rows:
        closed = 0
        while len(levels) > 1 and depth < levels[-1]:
            closed += bool(levels.pop())
        if is_inner := depth > levels[-1]:
            levels.append(depth)
        levels[-1] = depth  # the first rows may belong to a class that began earlier
        pieces.append((" (" if is_inner else ")" * closed + ", " * bool(pieces)) + f"{name} {line}")
    return "".join(pieces) + ")" * (len(levels) - 1)


def _is_called(symbol: Symbol, path: list[str]) -> bool:
    *outer, own = path
    if unicodedata.normalize("NFC", symbol.names[-1]) != own:
        return False
    before_name = re.findall(r"\w+", re.split(rf"(?<!\w){re.escape(own)}\s*[(\[<]", symbol.header)[0])
    return set(outer) <= {*symbol.names[:-1], *before_name}


@functools.lru_cache(maxsize=8)
def _parsed(suffix: str, text: str) -> tuple[Symbol, ...]:
    """In a process of its own, as the map's files are."""
    from sythoria_tui.workspace.signatures.parser_process import COMMAND, environment

    try:
        done = subprocess.run(
            [*COMMAND, f"file.{suffix}"],
            input=text.encode(),
            capture_output=True,
            env=environment(),
            timeout=_MOST_SECONDS,
        )
        signatures = msgspec.json.decode(done.stdout.splitlines()[-1], type=list[Signature])
    except (OSError, subprocess.TimeoutExpired, msgspec.DecodeError, IndexError):
        raise NoSymbols("the parser failed on it") from None
    return tuple(_nested(signatures, text.split("\n")))


def _nested(signatures: list[Signature], lines: list[str]) -> Iterator[Symbol]:
    names: tuple[str, ...] = ()
    for signature in signatures:
        names, (first, last) = (*names[: signature.depth], signature.name), signature.span
        while first > 1 and _LEAD_IN.match(lines[first - 2]):
            first -= 1
        yield Symbol(names, first, last, signature.text)
