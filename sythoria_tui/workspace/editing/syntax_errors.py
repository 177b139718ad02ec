"""The program that `syntax` runs: it reads a language and some texts as JSON, and writes each one's errors.

It imports nothing of ours, to start quickly.
"""

import importlib
import json
import re
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

_MOST_ERRORS = 100
_LIFETIME = 10  # seconds, should the parent be killed
Errors = Iterator[tuple[int, str]]


def _python(text: str) -> Errors:
    try:
        compile(text, "<file>", "exec", dont_inherit=True)
    except SyntaxError as error:
        yield error.lineno or 1, error.msg
        with suppress(ImportError):  # Python stops at the first, and this parser goes on
            yield from _tree("tree_sitter_python.language", text)


def _json(text: str) -> Errors:
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        yield error.lineno, error.msg


def _toml(text: str) -> Errors:
    import tomllib

    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        message, _, place = str(error).rpartition(" (at ")
        line = re.match(r"line (\d+)", place)
        yield int(line[1]) if line else text.rstrip().count("\n") + 1, message


def _tree(grammar: str, text: str) -> Errors:
    from tree_sitter import Language, Parser

    package, _, function = grammar.partition(".")
    parser = Parser(Language(getattr(importlib.import_module(package), function)()))
    pending = [parser.parse(text.encode(errors="replace") + b"\n").root_node]
    while pending:
        node = pending.pop()
        broken = [child for child in node.children if child.has_error]
        if node.has_error and not broken:
            yield node.start_point[0] + 1, f"missing {node.type}" if node.is_missing else "invalid syntax"
        pending += reversed(broken)


def _errors(language: str, text: str) -> list[tuple[int, str]]:
    check = {"python": _python, "json": _json, "toml": _toml}.get(language)
    return list(islice(check(text) if check else _tree(language, text), _MOST_ERRORS))


if __name__ == "__main__":
    if hasattr(signal, "alarm"):
        signal.alarm(_LIFETIME)
    warnings.simplefilter("ignore")
    language, before, after = json.loads(sys.stdin.buffer.read())
    now = _errors(language, after)
    print(json.dumps([_errors(language, before) if now and before.strip() else [], now]))
