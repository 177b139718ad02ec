"""The tests within a Python file that also holds other code, and how to put only those back."""

import ast
import io
from collections.abc import Iterator
from doctest import DocTestParser

_Owner = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
_Edit = tuple[int, int, str]  # the text for a range of lines, counted from 0


def _examples(text: str) -> list[object]:
    """What doctest would run in a text, and expect of it."""
    return [(each.source, each.want, each.options) for each in DocTestParser().get_examples(text)]


def keeps_examples(old: str, new: str) -> bool:
    remaining = iter(_examples(new))
    return all(example in remaining for example in _examples(old))


def with_examples_as_they_were(old: str, new: str) -> str:
    """A function that is gone took its examples along, which the runner's totals show."""
    owners, lines, edits = dict(_owners(_parsed(new))), _lines(old), list[_Edit]()
    for name, owner in _owners(_parsed(old)):
        if (now := owners.get(name)) and not keeps_examples(_docstring(owner), _docstring(now)):
            if not now.body:
                return old
            start, end = _span(first := now.body[0])
            if (ahead := _lines(new)[start][: first.col_offset]).strip():
                return old  # it shares its line with the header
            text = ahead + _text(lines, owner.body[0]).lstrip()
            edits.append((start, end if _docstring(now) else start, text))
    return _edited(new, edits)


def with_tests_as_they_were(old: str, new: str) -> str:
    """Those at the top level: functions, classes, assertions, and a block that asserts."""
    present, lines = _parsed(new).body, _lines(old)
    shapes, named = {ast.dump(node) for node in present}, {_label(node): node for node in present}
    end, edits = len(_lines(new)), list[_Edit]()
    for node in _parsed(old).body:
        if _is_test(node) and ast.dump(node) not in shapes:
            changed = named.pop(_label(node), None) if _label(node) else None
            edits.append((*(_span(changed) if changed else (end, end)), _text(lines, node)))
    return _edited(new, edits)


def _is_test(node: ast.stmt) -> bool:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return node.name.startswith("test")
    if isinstance(node, ast.ClassDef):
        is_collected = node.name.startswith("Test") or any("TestCase" in ast.unparse(base) for base in node.bases)
        return is_collected and any(map(_is_test, node.body))
    return any(isinstance(part, ast.Assert) for part in ast.walk(node))


def _label(node: ast.stmt) -> str:
    """By which a statement is found again after a change."""
    if isinstance(node, ast.If):
        return ast.dump(node.test)
    if isinstance(node, ast.Assert):
        return ast.dump(node.test.left if isinstance(node.test, ast.Compare) else node.test)
    return getattr(node, "name", "")


def _owners(owner: _Owner, name: str = "") -> Iterator[tuple[str, _Owner]]:
    yield name, owner
    for node in owner.body if isinstance(owner, ast.Module | ast.ClassDef) else ():
        if isinstance(node, _Owner):
            is_accessor = any(getattr(each, "attr", "") in ("setter", "deleter") for each in node.decorator_list)
            yield from _owners(node, f"{name}.{node.name}") if not is_accessor else ()


def _docstring(owner: _Owner) -> str:
    return ast.get_docstring(owner) or ""


def _parsed(source: str) -> ast.Module:
    return ast.parse(source.encode("utf-8", "surrogateescape"))


def _lines(source: str) -> list[str]:
    """As Python counts them, each with its end."""
    return io.StringIO(source if source.endswith("\n") else source + "\n", newline="").readlines()


def _span(node: ast.stmt) -> tuple[int, int]:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1, node.end_lineno or 0


def _text(lines: list[str], node: ast.stmt) -> str:
    return "".join(lines[slice(*_span(node))])


def _edited(source: str, edits: list[_Edit]) -> str:
    lines = _lines(source)
    for start, end, text in sorted(edits, key=lambda edit: edit[0])[::-1]:
        lines[start:end] = [text]
    return "".join(lines) if edits else source
