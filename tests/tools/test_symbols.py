import argparse
import ast
import dataclasses
import inspect
import typing

import pytest

from sythoria_tui.domain.errors import ToolError
from sythoria_tui.workspace.signatures.python_symbols import python_symbols
from tests.support.model_server import calls, script
from tests.support.sessions import chatting
from tests.support.toolbox import Toolbox

SHOP = '''\
LIMIT = {
    "a": 1,
}


class Cart:
    """A docstring with
def ghost():
    in it."""

    @property
    def total(self):
        return 1

    @total.setter
    def total(
        self, value
    ):
        def check():
            pass
# a comment at the margin
        check()

    async def run(self): ...


class Till:
    def run(self):
        return f"{"newer"} syntax"


def broken(:
    pass


def last[T](x: T): return x
'''
has_parsers = pytest.mark.needs("import tree_sitter_go")


@pytest.fixture
def box(tmp_path):
    return Toolbox(tmp_path / "project")


async def span(box, path, symbol):
    excerpt = (await box.call("read_file", path=path, symbol=symbol)).excerpt
    return excerpt.first, excerpt.last


@pytest.mark.parametrize(
    ("symbol", "lines"),
    [
        ("Cart", (6, 24)),
        ("Cart.total", (11, 22)),
        ("total()", (11, 22)),
        ("Cart::total.check", (19, 20)),
        ("def Till#run", (28, 29)),
        ("LIMIT", (1, 3)),
        ("last", (36, 36)),
    ],
)
@pytest.mark.parametrize("form", [("utf-8", "\n"), ("utf-16", "\r\n")])
async def test_a_python_definition_is_read_by_its_name(box, symbol, lines, form):
    box.put("shop.py", SHOP.replace("\n", form[1]).encode(form[0]))
    assert await span(box, "shop.py", symbol) == lines


async def test_a_name_that_several_have_gives_the_first_and_names_the_others(box):
    box.put("shop.py", SHOP)
    assert await box.lines("read_file", path="shop.py", symbol="run") == [
        "24\t    async def run(self): ...",
        "[Lines 24-24 of 36: the end of Cart.run.]",
        "[Also of that name: Till.run (lines 28-29).]",
    ]


@pytest.mark.parametrize(
    ("path", "symbol", "words"),
    [
        ("shop.py", "Cart.totl", "nearest: Cart.total"),
        ("shop.py", "ghost", "does not define ghost"),
        ("shop.py", "Till.total", "does not define"),
        ("shop.py", "...", "does not define"),
        ("shop.txt", "Cart", "no parser"),
    ],
)
async def test_a_symbol_that_cannot_be_had_gets_the_cause(box, path, symbol, words):
    box.put(path, SHOP)
    with pytest.raises(ToolError, match=words):
        await box.call("read_file", path=path, symbol=symbol)


@pytest.mark.parametrize("module", [argparse, dataclasses, typing])
def test_definitions_span_the_lines_that_pythons_own_parser_gives_them(module):
    source = inspect.getsource(module)
    nodes = [node for node in ast.walk(ast.parse(source)) if hasattr(node, "decorator_list")]
    theirs = {(n.name, min(part.lineno for part in (n, *n.decorator_list)), n.end_lineno) for n in nodes}
    assert theirs <= {(symbol.names[-1], symbol.first, symbol.last) for symbol in python_symbols(source)}


@has_parsers
@pytest.mark.parametrize(
    ("path", "text", "symbol", "lines"),
    [
        ("a.go", "package a\nfunc (b *B) Run() {}\n\n// Runs.\nfunc (s *Server) Run() {\n}\n", "Server.Run", (4, 6)),
        ("a.rs", "struct S;\n\nimpl S {\n    #[inline]\n    fn go(&self) {\n    }\n}\n", "S::go", (4, 6)),
        ("a.ts", "class A {\n  go() {}\n}\nexport const go = (x: number) => {\n  return x\n}\n", "go", (4, 6)),
        ("a.cpp", "int Box::area() { return 0; }\nint Shape::area() {\n  return 1;\n}\n", "Shape::area", (2, 4)),
        ("A.java", "class A {\n  @Override\n  void go() {}\n  void go(int x) {}\n  void b() {}\n}\n", "A.go", (2, 4)),
    ],
)
async def test_the_map_extra_adds_its_languages(box, path, text, symbol, lines):
    box.put(path, text)
    assert await span(box, path, symbol) == lines


@pytest.mark.parametrize("window", [8192, 400_000])
async def test_a_file_that_is_too_long_to_send_comes_with_an_outline_of_the_rest(project, server, window):
    body = "".join(f"        value = compute(value, {n})\n" for n in range(30))
    classes = (f"class C{c}:\n" + "".join(f"    def m{m}(self):\n{body}" for m in range(9)) for c in range(10))
    (project / "big.py").write_text("".join(classes))
    server.window, server.respond = window, script(calls("read_file", path="big.py"))
    async with chatting(project, server.settings()) as chat:
        await chat.send("Read it.")
    *page, outline, note = server.requests[-1].last.split("\n")
    assert "C9 2521 (m0 2522, m1 2553," in outline and "C0" not in outline and "symbol=" in outline
    assert note == f"[Lines 1-{len(page)} of 2800. Go on with offset={len(page) + 1}.]"
