"""The program that `parser_process` runs: given an encoding and paths as JSON, it writes a line with each Extract.

Given a file's name as its argument, it writes the signatures of the text on its input instead.
"""

import importlib
import json
import sys
from functools import cache
from pathlib import Path

import msgspec
from tree_sitter import Language, Parser

from sythoria_tui.workspace.signatures.brackets import with_brackets_closed
from sythoria_tui.workspace.signatures.cache import Extract, key_of
from sythoria_tui.workspace.signatures.definitions import signatures
from sythoria_tui.workspace.signatures.languages import Syntax, syntax_of
from sythoria_tui.workspace.signatures.project_context import Signature
from sythoria_tui.workspace.signatures.references import mentions
from sythoria_tui.workspace.signatures.source import Skip, parsable, read_source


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


if __name__ == "__main__":
    _answer(b"ready")
    if sys.argv[1:] and (named := syntax_of(sys.argv[1])):
        _answer(msgspec.json.encode(_signatures(sys.stdin.buffer.read() + b"\n", named)))
    else:
        legacy, paths = json.loads(sys.stdin.buffer.readline())
        for path in paths:
            _answer(msgspec.json.encode(_extract(Path(path), legacy)))
