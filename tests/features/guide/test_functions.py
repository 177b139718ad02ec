import random

import pytest

from sythoria_tui.features.guide.functions import as_replacement, with_functions

CLASS = '''"""Shapes.

The function side gives the width.
"""


class Box:
    @property
    def area(
        self,
    ):
        """In square metres."""
        return self.w + self.h

    def side(self):
        return self.w
'''


def test_a_method_keeps_its_place_margin_docstring_and_neighbours():
    code = "import math\n\ndef area(self):\n    return math.prod(self.sides)\n\nprint(Box().area)\n"
    assert with_functions(CLASS, code) == (
        CLASS.replace("area(\n        self,\n    )", "area(self)")
        .replace("self.w + self.h", "math.prod(self.sides)")
        .replace("class Box", "import math\nclass Box")
    )


def test_a_class_that_is_shown_in_part_loses_no_method():
    code = "class Box:\n    def side(self):\n        return self.h\n"
    assert with_functions(CLASS, code) == CLASS.replace("return self.w\n", "return self.h\n")


def test_a_new_helper_comes_along():
    code = "def half(n):\n    return n / 2\n\ndef mean(a, b):\n    return half(a + b)\n"
    scope = {}
    exec(with_functions("def mean(a, b):\n    return a\n\nONE = 1\n", code), scope)
    assert (scope["mean"](1, 3), scope["ONE"]) == (2, 1)


@pytest.mark.parametrize(
    "head",
    [
        "export async function add(a, b) {",
        "pub fn add(a: i32, b: i32) -> i32 {",
        "func (s *Sum) add(a, b int) int {",
        "static int add(int a, int b) {",
    ],
)
def test_functions_in_braces(head):
    text = f"// Sums\n{head}\n\tif (a) {{\n\t\treturn a - b;\n\t}}\n}}\n\nadd(1, 2);\n"
    new = f"{head}\n\treturn a + b;\n}}"
    assert with_functions(text, new + "\n") == f"// Sums\n{new}\n\nadd(1, 2);\n"


@pytest.mark.parametrize(
    "code", ["return 1\n", "def other():\n    pass\n", "def side(self):\n    x = 1\n    # ... as before\n", ""]
)
def test_a_fragment_has_no_place(code):
    assert with_functions(CLASS, code) is None


def test_a_name_that_two_functions_have_is_not_guessed_at():
    assert with_functions(CLASS + CLASS, "def side(self):\n    return 1\n") is None


def test_a_replacement_stands_once_and_gives_the_new_text():
    chance = random.Random(1)
    for _ in range(500):
        before, after = ("x\n" + "".join(chance.choices(["a\n", "ba\n", "\n"], k=chance.randrange(7))) for _ in "12")
        old, new = as_replacement(before, after)
        assert before.count(old) == 1 and before.replace(old, new) == after
