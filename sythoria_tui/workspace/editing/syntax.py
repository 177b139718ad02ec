"""Whether a change broke a file's syntax."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path, PurePath

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import one_line
from sythoria_tui.workspace.editing.diff import changes
from sythoria_tui.workspace.signatures.languages import syntax_of

_LONGEST_TEXT = 2 << 20
_MOST_SECONDS = 5
_BUILT_IN = {".py": "python", ".pyi": "python", ".pyw": "python", ".json": "json", ".toml": "toml"}
_JSON_WITH_COMMENTS = lazy_re(r"(?:^|/)(?:[tj]sconfig[^/]*|\.eslintrc|\.?devcontainer|\.vscode/[^/]*)\.json$")
_Errors = list[tuple[int, str]]


def introduced_error(name: str, before: str, after: str) -> str:
    """A sentence on the first syntax error that the change made; empty if there is none, or no way to tell."""
    language = _language(name)
    if not language or not after.strip() or max(len(before), len(after)) > _LONGEST_TEXT:
        return ""
    earlier, errors = _parsed(language, before, after)
    lines = after.split("\n")
    if earlier:  # a mended error brings out the next, so only one in changed lines that had none is surely new
        sound = [
            change.new
            for change in changes(before.split("\n"), lines)
            if not any(change.old.start <= line <= change.old.stop + 1 for line, _ in earlier)
        ]
        errors = [(line, message) for line, message in errors if any(line - 1 in span for span in sound)]
    if not errors:
        return ""
    line, message = errors[0]
    line = min(line, after.rstrip("\n").count("\n") + 1)
    return f"This change made a syntax error at line {line}: {message}. Mend it.\n{line}\t{_start(lines[line - 1])}"


def _start(line: str) -> str:
    return line if len(line) <= 200 else one_line(line, 200)


def _language(name: str) -> str:
    if language := _BUILT_IN.get(PurePath(name).suffix.lower()):
        return "" if _JSON_WITH_COMMENTS.search(name) else language
    syntax = syntax_of(name)
    return syntax.grammar if syntax and find_spec("tree_sitter") and find_spec(syntax.grammar.split(".")[0]) else ""


def _parsed(language: str, before: str, after: str) -> tuple[_Errors, _Errors]:
    """In a process of its own: a parser holds the interpreter's lock, and on a garbled file may hang or crash."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", str(Path(__file__).with_name("syntax_errors.py"))],
            input=json.dumps([language, before, after]).encode(),
            capture_output=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))},
            timeout=_MOST_SECONDS,
        )
        earlier, errors = json.loads(done.stdout.splitlines()[-1])
    except (OSError, subprocess.TimeoutExpired, ValueError, IndexError):
        return [], []
    return earlier, errors
