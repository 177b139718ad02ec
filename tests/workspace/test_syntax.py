import pytest

from sythoria_tui.workspace.editing.syntax import introduced_error
from tests.support.needs import require

ADD = "def add(a, b):\n    return a - b\n"


@pytest.mark.parametrize(
    ("name", "before", "old", "new", "line"),
    [
        ("a.py", "a = 1\nb = 2\n", "= 2", "= = 2", 2),
        ("a.py", ADD, "    return", "return", 2),
        ("a.json", '{\n"a": 1,\n"b": 2\n}\n', "1,", "1", 3),
        ("a.toml", "a = 1\nb = 2\n", "2", "two", 2),
        ("a.py", "a = 1\n\n\nb = = 2\n", "= 1", "= = 1", 1),
        ("a.py", "a = 1\nb = 2\n", "2", r"'\d'", None),
        ("a.py", "a = 1\n\n\nb = = 2\n", "a = 1", "a = 1\nc = 2", None),
        ("a.py", "a = = 1\n\n\nb = = 2\n", "= = 1", "= 1", None),
        ("tsconfig.json", "{\n}\n", "{", "{ // strict", None),
        ("a.js", "let a = 1;\nlet b = 2;\n", "= 2", "= (2", 2),
        ("a.go", "package a\n\nvar b = = 1\n\nvar c = 2\n", "c = 2", "c = 3", None),
    ],
)
def test_only_a_syntax_error_that_the_edit_made_is_reported(name, before, old, new, line):
    if name.endswith((".js", ".go")):
        require("import tree_sitter")
    text = introduced_error(name, before, before.replace(old, new))
    assert f"syntax error at line {line}:" in text if line else not text
