"""The program that `parser_process` runs: given an encoding and paths as JSON, it writes a line with each Extract.

Given a file's name as its argument, it writes the signatures of the text on its input instead.
"""

import importlib
import json
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import msgspec
from tree_sitter import Language, Parser

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.workspace.signatures.cache import Extract, key_of
from sythoria_tui.workspace.signatures.definitions import signatures
from sythoria_tui.workspace.signatures.languages import Syntax, syntax_of
from sythoria_tui.workspace.signatures.project_context import Signature
from sythoria_tui.workspace.signatures.references import mentions
from sythoria_tui.workspace.signatures.source import Skip, parsable, read_source

_CLOSER = {b"(": b")", b"[": b"]", b"{": b"}"}
_BLANK = bytes(byte if byte == ord("\n") else ord("~") for byte in range(256))
# A bracket, or the indentation of a line that starts something: not a label such as `public:`, nor a closer.
_EVENT = lazy_re(rb"[()\[\]{}]|\n([ \t]*+)(?=[\w@])(?!\w+:\s*\n)")


def _extract(path: Path, legacy: str) -> Extract:
    syntax, key = syntax_of(path.name), ""
    assert syntax
    try:
        data = read_source(path)
        key = key_of(data, syntax)
        source = parsable(data, legacy)
    except Skip as skip:
        return Extract(key, skipped=skip.reason)
    found = _signatures(source, syntax)
    return Extract(key, found, mentions(source, syntax, (signature.name for signature in found)))


def _signatures(source: bytes, syntax: Syntax) -> tuple[Signature, ...]:
    parser = _parser(syntax.grammar)
    root = parser.parse(source).root_node
    found = tuple(signatures(root, source, syntax))
    if root.has_error and (mended := with_brackets_closed(source, syntax)):
        found = max(found, tuple(signatures(parser.parse(mended).root_node, mended, syntax)), key=len)
    return found


@cache
def _parser(grammar: str) -> Parser:
    package, _, function = grammar.partition(".")
    return Parser(Language(getattr(importlib.import_module(package), function)()))


def _answer(line: bytes) -> None:
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def with_brackets_closed(source: bytes, syntax: Syntax) -> bytes | None:
    """Each open bracket is closed where the indentation says that it ends. Lines stay. None if all are paired."""
    code = syntax.prose.sub(lambda prose: prose[0].translate(_BLANK), source)
    if all(code.count(opener) == code.count(closer) for opener, closer in _CLOSER.items()):
        return None
    mended, copied, indent = bytearray(), 0, 0
    unclosed: list[tuple[bytes, int]] = []  # each closer that is due, with the indentation of its opener's line
    due: Counter[bytes] = Counter()

    def close() -> bytes:
        nonlocal indent
        closer, indent = unclosed.pop()  # so the brace of `    b) {` belongs to the line of its `(`
        due[closer] -= 1
        return closer

    for event in _EVENT.finditer(code):
        mended += source[copied : event.start()]
        text, copied = event[0], event.end()
        if event[1] is not None:
            while unclosed and unclosed[-1][1] >= len(event[1]):
                mended += close()
            indent = len(event[1])
        elif text in _CLOSER:
            unclosed.append((_CLOSER[text], indent))
            due[_CLOSER[text]] += 1
        elif due[text]:
            while (closer := close()) != text:
                mended += closer
        else:
            continue  # it closes nothing
        mended += text
    return bytes(mended) + source[copied:] + b"".join(closer for closer, _ in reversed(unclosed))


if __name__ == "__main__":
    _answer(b"ready")
    if sys.argv[1:] and (named := syntax_of(sys.argv[1])):
        _answer(msgspec.json.encode(_signatures(sys.stdin.buffer.read() + b"\n", named)))
    else:
        legacy, paths = json.loads(sys.stdin.buffer.readline())
        for path in paths:
            _answer(msgspec.json.encode(_extract(Path(path), legacy)))
