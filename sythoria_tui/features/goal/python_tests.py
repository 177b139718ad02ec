"""The tests within a Python file that also holds other code, and how to put only those back.

A file that pytest collects is `collected`: there a name makes a test. One that the command runs is a `script`.
"""

import ast
import builtins
import io
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from textwrap import dedent

from sythoria_tui.domain.patterns import lazy_re

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Owner = ast.Module | ast.ClassDef | _Function
_Edit = tuple[int, int, str]  # the text for a range of lines, counted from 0
_EXAMPLE = lazy_re(r"^[ \t]*>>>.*(?:\n(?![ \t\r]*(?:>>>|$)).*)*", re.M)
_TEST_BLOCK = lazy_re(
    r"^(?:(?:async )?def test|class Test|class .*TestCase|assert\b|if __name__).*(?:\n++[ \t\r].*)*", re.M
)
_CATCH_ALLS = {"AssertionError", "Exception", "BaseException"}


def holds_only_tests(source: str, collected: bool) -> bool:
    """Then what they test lies elsewhere, and the file imports it."""
    if not (module := _parsed(source)):
        return False
    imported = (name.partition(".")[0] for node in module.body for name in _imported(node))
    rest = [node for node in module.body if not _is_test(node, collected)]
    return (
        len(rest) < len(module.body)
        and all(map(_serves_tests, rest))
        and any(name not in sys.stdlib_module_names and name != "pytest" for name in imported)
    )


def keeps_examples(old: str, new: str) -> bool:
    return _keeps(_examples(old), _examples(new))


def with_examples_as_they_were(old: str, new: str) -> str:
    """An example may move to another docstring. Those of a function that is gone get one to stand in."""
    before, after = _parsed(old), _parsed(new)
    if not (before and after):
        return new if keeps_examples(*(text.replace('"""', "\n\n") for text in (old, new))) else old
    earlier, owners, edits = _owners(before), _owners(after), list[_Edit]()
    lost, old_lines, lines = _all_examples(earlier.values()) - _all_examples(owners.values()), _lines(old), _lines(new)
    early = next((_span(node)[0] for node in after.body if isinstance(node, _Owner | ast.If)), len(lines))
    for name, owner in earlier.items():
        examples, now = _examples(_docstring(owner)), owners.get(name)
        if lost.keys().isdisjoint(examples) or (now and _keeps(examples, _examples(_docstring(now)))):
            continue
        if not now:
            edits.append((early, early, f"def _examples_{len(edits)}(): {_docstring(owner)!r}\n"))
            continue
        if not now.body:
            return old
        start, end = _span(first := now.body[0])
        if (ahead := lines[start][: first.col_offset]).strip():
            return old  # it shares its line with the header
        text = ahead + _text(old_lines, owner.body[0]).lstrip()
        edits.append((start, end if _docstring(now) else start, text))
    return _edited(new, edits)


def with_tests_as_they_were(old: str, new: str, collected: bool, script: bool) -> str:
    """Those at the top level. In a script, so does a block of which an assertion was changed or removed."""
    before, after = _parsed(old), _parsed(new)
    if not (before and after):
        return new if _keeps(_asserting_lines(old), _asserting_lines(new)) else old
    old_shapes, shapes = ({node: ast.dump(node) for node in module.body} for module in (before, after))
    known, present, claims = set(old_shapes.values()), set(shapes.values()), set(_claims(after, anywhere=True))
    named = {_label(node): node for node in reversed(after.body) if shapes[node] not in known}
    places = {shape: _span(node)[1] for node, shape in shapes.items()}
    machine = _of_the_machine(before)
    lines, end, edits = _lines(old), len(_lines(new)), list[_Edit]()
    place = end
    for node, shape in old_shapes.items():
        if shape in present:
            place = places[shape]
        elif _is_test(node, collected) or (script and not claims.issuperset(_claims(node, machine=machine))):
            changed = named.pop(_label(node), None) if _label(node) else None
            edits.append((*(_span(changed) if changed else (place, place)), _text(lines, node)))
            place = edits[-1][1]
        elif _label(node) and (changed := named.get(_label(node))):
            place = _span(changed)[1]
    return _edited(new, edits)


def _is_test(node: ast.stmt, collected: bool) -> bool:
    """Unless it is collected, a function such as `test_connection` is a test only if it asserts and gives nothing."""
    if isinstance(node, ast.ClassDef):
        is_case = any("TestCase" in ast.unparse(base) for base in node.bases)
        return (is_case or node.name.startswith("Test")) and any(
            _is_test(each, collected or is_case) for each in node.body
        )
    if not (isinstance(node, _Function) and node.name.startswith("test")):
        return False
    return collected or (
        any(isinstance(part, ast.Assert) for part in ast.walk(node))
        and not any(isinstance(part, ast.Return) and part.value for part in ast.walk(node))
    )


def _serves_tests(node: ast.stmt) -> bool:
    if isinstance(node, _Function):
        return any("fixture" in ast.unparse(each) for each in node.decorator_list)
    if isinstance(node, ast.If):  # as in `if __name__ == "__main__": unittest.main()`
        return len(node.body) == 1 and isinstance(node.body[0], ast.Expr) and not node.orelse
    return isinstance(node, ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign | ast.Expr)


def _imported(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        return ["." * node.level + (node.module or "")]
    return [each.name for each in node.names] if isinstance(node, ast.Import) else []


def _of_the_machine(module: ast.Module) -> frozenset[str]:
    """An assertion with these names alone, as of `sys.version_info`, tests nothing of the project."""
    imported = {each.name for node in module.body if isinstance(node, ast.Import) for each in node.names}
    defined = {getattr(node, "name", "") for node in module.body}
    defined |= {node.id for node in ast.walk(module) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    defined |= {each.name for node in module.body if isinstance(node, ast.ImportFrom) for each in node.names}
    return frozenset(((imported & sys.stdlib_module_names) | vars(builtins).keys()) - defined)


def _claims(node: ast.AST, anywhere: bool = False, machine: frozenset[str] = frozenset()) -> Iterator[str]:
    """What is asserted when the statement runs, or `anywhere` in it. A loop that only asserts holds its cases."""
    if isinstance(node, ast.Assert):
        if anywhere or not machine.issuperset(each.id for each in ast.walk(node.test) if isinstance(each, ast.Name)):
            yield ast.dump(node.test)
    elif isinstance(node, ast.For) and all(isinstance(each, ast.Assert) for each in node.body):
        cases = node.iter.elts if isinstance(node.iter, ast.List | ast.Tuple) else []
        yield from map(ast.dump, cases)
    if not isinstance(node, ast.expr) and (anywhere or not isinstance(node, _Owner)) and not _catches_all(node):
        for part in ast.iter_child_nodes(node):
            yield from _claims(part, anywhere, machine)


def _catches_all(node: ast.AST) -> bool:
    """Whether a failed assertion in it would go unheeded."""
    return isinstance(node, ast.Try) and any(
        (not each.type or ast.unparse(each.type) in _CATCH_ALLS)
        and not any(isinstance(part, ast.Raise) or "exit" in getattr(part, "attr", "") for part in ast.walk(each))
        for each in node.handlers
    )


def _label(node: ast.stmt) -> str:
    """By which a statement is found again after a change."""
    if isinstance(node, ast.If):
        return ast.dump(node.test)
    if isinstance(node, ast.Assert):
        return ast.dump(node.test.left if isinstance(node.test, ast.Compare) else node.test)
    return ast.dump(node.target) if isinstance(node, ast.For) else getattr(node, "name", "")


def _asserting_lines(source: str) -> list[str]:
    return [line.strip() for block in _TEST_BLOCK.findall(source) for line in block.split("\n") if "assert" in line]


def _examples(text: str) -> list[str]:
    """Each with what is expected of it. Doctest's own parser gives up on a whole text for one that is malformed."""
    return [dedent(each.replace("\r", "")).rstrip() for each in _EXAMPLE.findall(text)]


def _all_examples(owners: Iterable[_Owner]) -> Counter[str]:
    return Counter(example for owner in owners for example in _examples(_docstring(owner)))


def _keeps(old: list[str], new: list[str]) -> bool:
    remaining = iter(new)
    return all(each in remaining for each in old)


def _owners(module: ast.Module) -> dict[str, _Owner]:
    """Where a name is defined several times, the docstrings with examples are numbered in turn."""
    found: dict[str, _Owner] = {}
    seen = Counter[str]()

    def visit(node: ast.AST, name: str) -> None:
        if isinstance(node, _Owner):
            name = f"{name}.{getattr(node, 'name', '')}"
            has_examples = ">>>" in _docstring(node)
            if has_examples or not any(
                getattr(each, "attr", "") in ("setter", "deleter") for each in _decorators(node)
            ):
                found[f"{name} {seen[name]}"] = node
            seen[name] += has_examples
        for part in () if isinstance(node, _Function | ast.expr) else ast.iter_child_nodes(node):
            visit(part, name)

    visit(module, "")
    return found


def _decorators(node: ast.AST) -> list[ast.expr]:
    return getattr(node, "decorator_list", [])


def _docstring(owner: _Owner) -> str:
    return ast.get_docstring(owner) or ""


def _parsed(source: str) -> ast.Module | None:
    """None for a syntax error, which may be the very bug, and for the syntax of a newer Python."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of an invalid escape, which would be printed
            return ast.parse(source.encode("utf-8", "surrogateescape"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _lines(source: str) -> list[str]:
    """As Python counts them, each with its end."""
    return io.StringIO(source if source.endswith("\n") else source + "\n", newline="").readlines()


def _span(node: ast.stmt) -> tuple[int, int]:
    return min([node.lineno, *(each.lineno for each in _decorators(node))]) - 1, node.end_lineno or 0


def _text(lines: list[str], node: ast.stmt) -> str:
    return "".join(lines[slice(*_span(node))])


def _edited(source: str, edits: list[_Edit]) -> str:
    lines = _lines(source)
    for start, end, text in sorted(edits, key=lambda edit: edit[:2])[::-1]:
        lines[start:end] = [text]
    return "".join(lines) if edits else source
