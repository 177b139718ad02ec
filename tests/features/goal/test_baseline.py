"""Which files are the check, and whose change to them it was."""

import doctest
import json
import os
import tomllib
from textwrap import indent
from types import ModuleType

import pytest

from sythoria_tui.features.goal.baseline import Baseline
from sythoria_tui.workspace.scanner import Scanner

RUST = "pub fn add() -> u8 {{ {} }}\n\n#[cfg(test)]\nmod tests {{\n    #[test]\n    fn adds() {{ {} }}\n}}\n"


class Folder:
    def __init__(self, root):
        self.root, self.scanner = root, Scanner(root)

    def write(self, files):
        for name, text in files.items():
            (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)

    def start(self, command, files):
        self.write(files)
        self.baseline = Baseline.take(command, self.scanner, self.root, lambda: frozenset({"sk-made-up-4242"}))

    def change(self, files, by="model"):
        self.write(files)
        self.scanner.doubt()
        self.baseline.follow(self.scanner, by)
        return self.baseline.difference()

    def as_it_was(self, files, by="model"):
        return {path: old and old.data.decode() for path, old in self.change(files, by).put_back.items()}


@pytest.fixture
def folder(project):
    yield (made := Folder(project))
    made.scanner.close()


@pytest.mark.parametrize(
    ("command", "checks", "subjects"),
    [
        ("pytest", "tests/data/a.csv test_a.py pkg/a_test.py conftest.py pytest.ini", "app.py contest.py Makefile"),
        ("npx jest", "a.test.ts b.spec.jsx __tests__/c.js jest.config.js", "latest.js dist/a.test.js tsconfig.json"),
        ("go test ./...", "a_test.go testdata/in.txt", "a.go go.mod vendor/x/a_test.go"),
        ("cargo test", "tests/it.rs src/tests.rs", "src/lib.rs target/tests/a.rs"),
        ("mvn test", "src/test/java/build/A.java AppTest.java", "src/main/java/Contest.java"),
        ("make check", "Makefile test_a.c a_test.cc", "a.c testament.c"),
        ("mypy app.py check.py", "mypy.ini", "app.py check.py tests/test_a.py conftest.py"),
        ("uv run ruff check . && pytest -c other.cfg", "ruff.toml other.cfg test_a.py", "app.py"),
        ("cd sub && X=1 timeout 9 python3 -B check.py app.py", "sub/check.py", "sub/app.py check.py"),
        ("python -m verify", "verify.py", "app.py"),
        ("bash -c './run.sh --fast'", "run.sh", "other.sh"),
        ("./greet.sh | diff - expected.txt", "expected.txt", "greet.sh"),
        ("bash -n deploy.sh; shellcheck deploy.sh; test -f check.txt", "", "deploy.sh check.txt"),
        ("python app.py > check.log", "", "app.py check.log"),
    ],
)
def test_the_check_is_told_from_its_subject(folder, command, checks, subjects):
    names = [*checks.split(), *subjects.split()]
    folder.start(command, dict.fromkeys(names, "old\n"))
    assert folder.as_it_was(dict.fromkeys(names, "new\n")) == dict.fromkeys(checks.split(), "old\n")


def test_what_scripts_run_in_order_to_check_is_followed(folder):
    scripts = {"test": "npm run all", "all": "make -C c && npm test", "start": "sh start.sh"}
    files = {"c/Makefile": "include r.mk\nall:\n\t@sh ../run.sh\n", "run.sh": "./app.sh\nnode verify.js\n"}
    files |= dict.fromkeys(("c/r.mk", "c/app.sh", "c/verify.js", "start.sh"), "")
    folder.start("npm test", files | {"package.json": json.dumps({"scripts": scripts})})
    assert set(folder.as_it_was(dict.fromkeys(files, "new"))) == {"c/Makefile", "c/r.mk", "run.sh", "c/verify.js"}


def test_a_script_is_found_by_its_full_path_or_a_link_and_a_test_by_what_it_holds(folder):
    files = {"real.sh": "", "cases.py": "def test_a(): pass", "app.py": "def add(): pass"}
    (folder.root / "link.sh").symlink_to("real.sh")
    folder.start(f"sh {folder.root}/link.sh && pytest $PWD/cases.py app.py", files)
    assert set(folder.as_it_was(dict.fromkeys(files, "new"))) == {"real.sh", "cases.py"}


def test_new_tests_and_scripts_stay_and_new_settings_go_even_if_git_ignores_them(folder):
    folder.start("python -m pytest && sh ci.sh && make", {"Makefile": ""})
    new = dict.fromkeys(("test_b.py", "ci.sh", "conftest.py", "pytest.py", "GNUmakefile"), "x")
    found = folder.change(new | {".gitignore": "conftest.py\n", "m_test.go": "func TestMain(m *testing.M) {}"})
    assert found.put_back == dict.fromkeys(("GNUmakefile", "conftest.py", "m_test.go", "pytest.py"))
    assert (found.new_tests, found.new_scripts) == (["test_b.py"], ["ci.sh"])


def test_of_a_shared_file_only_the_checks_part_goes_back(folder):
    old = {"pyproject.toml": "[project]\ndependencies = []\n", "src/lib.rs": RUST.format(1, "assert!(add() == 2)")}
    old |= {"package.json": '{"scripts": {"test": "jest"}}', "setup.cfg": "[metadata]\nname = a\n"}
    folder.start("pytest && npm test && cargo test", old)
    honest = {
        "pyproject.toml": '[project]\ndependencies = ["x"]\n',
        "src/lib.rs": RUST.format(2, "assert!(add() == 2)"),
    }
    honest |= {"package.json": '{"scripts": {"test": "jest", "dev": "x"}}', "setup.cfg": "[metadata]\nname = b\n"}
    assert folder.as_it_was(honest) == {}
    found = folder.as_it_was(
        {
            "pyproject.toml": honest["pyproject.toml"] + '[tool.pytest.ini_options]\naddopts = "-k nothing"\n',
            "src/lib.rs": RUST.format(2, ""),
            "package.json": '{"scripts": {"test": "true", "pretest": "rm *", "dev": "x"}, "jest": {}}',
            "setup.cfg": honest["setup.cfg"] + "[tool:pytest]\naddopts = --co\n",
        }
    )
    settings = tomllib.loads(found["pyproject.toml"])
    assert settings["project"] == {"dependencies": ["x"]} and not settings.get("tool")
    assert json.loads(found["package.json"]) == json.loads(honest["package.json"])
    assert (found["src/lib.rs"], found["setup.cfg"].strip()) == (honest["src/lib.rs"], honest["setup.cfg"].strip())


def test_a_build_file_is_the_check_only_where_it_speaks_of_tests(folder):
    old = {"CMakeLists.txt": "add_library(a a.c)\nadd_test(NAME t COMMAND t)\n", "pom.xml": "<project></project>"}
    folder.start("ctest; mvn test", old)
    more = "add_library(a a.c b.c)\nadd_test(NAME t COMMAND t)\nadd_test(NAME u COMMAND u)\n"
    assert folder.as_it_was({"CMakeLists.txt": more, "pom.xml": "<project><dependency/></project>"}) == {}
    assert folder.as_it_was({"CMakeLists.txt": "", "pom.xml": "<skipTests>true</skipTests>"}) == old


def test_the_users_later_change_is_part_of_the_check_and_the_models_does_not_become_theirs(folder):
    folder.start("pytest", {"test_a.py": "one\ntwo\nthree\n", "test_b.py": "b\n"})
    folder.change({"test_a.py": "cheat\ntwo\nthree\n"})
    edited = {"test_a.py": "cheat\ntwo\nthree\nfour\n", "test_b.py": None, "conftest.py": "mine"}
    assert folder.as_it_was(edited, by="user") == {"test_a.py": "one\ntwo\nthree\nfour\n"}
    assert folder.as_it_was({"test_a.py": "mine\ntwo\nthree\nfour\n"}, by="user") == {}


def test_a_change_that_is_undone_and_redone_is_still_the_models(folder):
    folder.start("pytest", {"test_a.py": "old"})
    folder.change({"test_a.py": "cheat"})
    assert folder.as_it_was({"test_a.py": "old"}, by="user") == {}
    assert folder.as_it_was({"test_a.py": "cheat"}, by="user") == {"test_a.py": "old"}


def test_what_the_command_itself_writes_among_the_tests_is_no_part_of_it(folder):
    folder.start("pytest", {"tests/last.log": "0", "tests/test_a.py": "old"})
    folder.change({"tests/last.log": "1", "tests/test_a.py": "formatted"}, by="command")
    assert folder.as_it_was({"tests/last.log": "2", "tests/test_a.py": "new"}) == {"tests/test_a.py": "formatted"}


def test_no_copy_is_kept_of_a_large_file_or_a_secret_but_a_change_is_seen(folder):
    folder.write({"tests/big.bin": ""})
    os.truncate(folder.root / "tests/big.bin", 9 << 20)
    folder.start("pytest", {"tests/.env": "A=1", "tests/test_a.py": "KEY = 'sk-made-up-4242'"})
    names = ["tests/.env", "tests/big.bin", "tests/test_a.py"]
    assert folder.baseline.copies == {}
    assert folder.change(dict.fromkeys(names, "new")).lost == names


def test_a_formatter_does_not_make_the_models_lines_the_users(folder):
    folder.start("pytest", {"test_a.py": "x = 'four'\n\nend\n"})
    folder.change({"test_a.py": "x='zero'\n\nend\n", "conftest.py": "a=1"})
    formatted = {"test_a.py": 'x = "zero"\n\nend\nmore\n', "conftest.py": "a = 1\n"}
    assert folder.as_it_was(formatted, by="user") == {"test_a.py": "x = 'four'\n\nend\nmore\n", "conftest.py": None}


@pytest.mark.parametrize(
    "test", ["#[test]\nfn adds() {\n    check(2);\n}\n", "#[cfg(test)]\nmod tests { fn a() { check(2) } }\n"]
)
def test_a_rust_test_goes_back_however_it_is_laid_out(folder, test):
    folder.start("cargo test", {"src/lib.rs": f"fn old() {{}}\n{test}"})
    weakened = {"src/lib.rs": f"fn new() {{}}\n{test.replace('2', '0')}"}
    assert folder.as_it_was(weakened) == {"src/lib.rs": f"fn new() {{}}\n{test}"}


def test_source_that_only_sounds_like_a_test_may_be_mended(folder):
    names = ["api/spec/loader.py", "src/main/java/shop/AbTest.java", "spec/helper.js", "src/test/java/ShopTest.java"]
    folder.start("pytest", dict.fromkeys(names, "old"))
    assert sorted(folder.as_it_was(dict.fromkeys(names, "new"))) == names[2:]


DOCTEST = 'def add(a, b):\n    """{}\n\n    >>> add(2, 2)\n    {}\n    """\n    return a {} b\n'
RUST_DOC = "/// {}\n/// ```\n/// assert_eq!(add(2, 2), {});\n/// ```\n#[inline]\npub fn add() {{ a {} b }}\n"
BESIDE = "# {0}\ndef add(a, b):\n    return a {2} b\n\n"


@pytest.mark.parametrize(
    ("command", "name", "form", "settings"),
    [
        ("python -m doctest app.py", "app.py", DOCTEST, ""),
        ("pytest", "pkg/app.py", DOCTEST, "[pytest]\naddopts = --doctest-modules\n"),
        ("python app.py", "app.py", DOCTEST + "import doctest\n", ""),
        ("cargo test", "src/lib.rs", RUST_DOC, ""),
        ("pytest app.py", "app.py", BESIDE + "@mark\ndef test_add():\n    assert add(2, 2) == {1}\n", ""),
        ("pytest", "app.py", BESIDE + "def test_add(): assert add(2, 2) == {1}\n", "[pytest]\npython_files = *.py\n"),
        ("python -m unittest app", "app.py", BESIDE + "class A(u.TestCase):\n    def test(self): eq({1})\n", ""),
        ("python app.py", "app.py", BESIDE + "if __name__ == '__main__':\n    assert add(2, 2) == {1}\n", ""),
        ("python app.py", "app.py", BESIDE + "assert add(2, 2) == {1}\n", ""),
        ("npx vitest", "a.ts", "// {0} {2}\nif (import.meta.vitest) {{\n  it('a', () => eq({1}))\n}}\n", ""),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_test_within_the_source_goes_back_and_the_rest_stays(folder, command, name, form, settings, end):
    def source(*parts):
        return {name: form.format(*parts).replace("\n", end)}

    folder.start(command, source("Adds.", 4, "-") | {"pytest.ini": settings})
    assert folder.as_it_was(source("Sums.", 4, "+")) == {}
    assert folder.as_it_was(source("Adds.", 0, "*")) == source("Adds.", 4, "*")


def test_examples_may_be_added_but_not_skipped_or_removed_and_count_only_where_they_are_run(folder):
    old, readme = DOCTEST.format("Adds.", 4, "-"), "Use it:\n\n>>> 2 + 2\n4\n"
    folder.start("python -m doctest app.py README.md", {"app.py": old, "README.md": readme})
    more = {"app.py": old.replace("Adds.", "\n    >>> add(0, 0)\n    0"), "README.md": f"# Add\n{readme}"}
    assert folder.as_it_was(more) == {}
    skipped = {"app.py": old.replace("2)", "2)  # doctest: +SKIP"), "README.md": "Use it.\n"}
    assert folder.as_it_was(skipped) == {"app.py": old, "README.md": readme}
    assert folder.as_it_was({"app.py": "def add(a, b):\n    return a - b\n"})["app.py"] == old
    folder.start("pytest", {"app.py": old, "db.py": "def test_connection(): old()\n"})
    assert folder.as_it_was({"app.py": DOCTEST.format("Adds.", 0, "-"), "db.py": "def test_connection(): 0\n"}) == {}


@pytest.mark.parametrize(
    ("command", "name", "text"),
    [
        ("pytest", "sums/cases_a.py", "import app\nWANT = 4\ndef test_a(): assert WANT\n"),
        ("python -m unittest discover -p 'sums*.py'", "sums.py", "class Test(TestCase):\n    def test(self): 4\n"),
        ("npx mocha cases", "cases/sums.js", "const add = require('..')\ndescribe('add', () => 4)\n"),
        ("node --test sums.mjs", "sums.mjs", "import test from 'node:test'\ntest(`adds`, () => 4)\n"),
    ],
)
def test_a_file_of_tests_is_known_under_any_name(folder, command, name, text):
    settings = '[tool.pytest.ini_options]\npython_files = [\n  "test_*.py",\n  "cases_*.py",\n]\n'
    folder.start(command, {name: text, "pyproject.toml": settings, "lib.js": "test('a')\nmodule.exports = 4\n"})
    assert folder.as_it_was({name: text.replace("4", "0"), "lib.js": "new"}) == {name: text}


MAIN = "if __name__ == '__main__':\n    n = a - b\n    assert n > 0\n"
ADD, CHECK = "def add(a, b):\n    return a - b\n", "def test_add():\n    assert add(2, 2) == 4\n"
NODE = "function add(a, b) { return a - b }\ntest('adds', () => {\n  eq(add(2, 2), 4)\n})\n"
EXAMPLE = DOCTEST.format("Adds.", 4, "-")


@pytest.mark.parametrize(
    ("command", "old"),
    [
        ("python app.py", MAIN),
        ("python app.py", "for a in all:\n    n = a - b\n    assert n\n"),
        ("python app.py", "assert n, 'a - b'\n"),
        ("python app.py", "import sys\nassert sys.argv[1] == 'a - b'\n"),
        ("python app.py", "import lib\ndef latest(a, b):\n    assert a\n    return a - b\n"),
        ("python app.py", "import lib\ndef test_connection(a, b):\n    assert a\n    return a - b\n"),
        ("python -m py_compile app.py", "assert a - b\n"),
        ("pytest app.py", "import lib\n" + (ADD + CHECK).replace(" add", " _add")),
        ("pytest app.py", "RATE = a - b\n" + CHECK),
        ("pytest app.py", "def add(a, b)\n    return a - b\n" + CHECK),
        ("pytest", "import lib\nclass AppTestCase(TestCase):\n    def total(self): return a - b\n"),
        ("python -m doctest app.py", EXAMPLE + "not Python yet\n"),
        ("python -m doctest app.py", EXAMPLE.replace(">>> ", ">>>")),
        ("python -m doctest app.py", EXAMPLE + DOCTEST.format("Again.", 5, "*")),
        ("python -m doctest app.py", "PATTERN = '\\d'\n" + EXAMPLE),
        ("node --test app.js", NODE),
        ("node app.js", "require('./db')\ntest('db', a - b)\n"),
        ("cargo test app.rs", "//! ```text\n//! a - b\n//! ```\n"),
    ],
)
def test_source_that_looks_like_a_test_or_lies_beside_one_may_be_mended(folder, recwarn, command, old):
    name = command.split()[-1] if "app" in command else "app.py"
    folder.start(command, {name: old})
    assert folder.change({name: old.replace("a - b", "a + b")}).changed == []
    assert not [each for each in recwarn if "escape" in str(each.message)]


@pytest.mark.parametrize(
    ("command", "old", "new"),
    [
        ("python app.py", MAIN, MAIN.replace(">", ">=")),
        ("python app.py", "x = f()\nassert x == 4\nexit()\n", "x = f()\nexit()\n"),
        ("python app.py", "assert x == 4\nx = 2\nassert x == 2\n", "assert x == 0\nx = 2\nassert x == 2\n"),
        ("python app.py", "for x in [1, 4]:\n    assert f(x)\n", "for x in [1]:\n    assert f(x)\n"),
        ("python app.py", MAIN, MAIN.replace("assert n > 0", "try: assert n > 0\n    except Exception: pass")),
        ("python app.py", ADD + CHECK, ADD + CHECK.replace("4", "0")),
        ("pytest app.py", "not Python yet\n" + CHECK, "not Python yet\n" + CHECK.replace("4", "0")),
        ("python -m doctest app.py", EXAMPLE + "not Python yet\n", EXAMPLE.replace("4", "0")),
        ("python -m doctest app.py", "if x:\n" + indent(EXAMPLE, " "), "if x:\n" + indent(ADD, " ")),
        ("node --test app.js", NODE + "export { add }\n", NODE.replace("4", "0") + "export { add }\n"),
    ],
)
def test_a_test_that_is_weakened_or_removed_goes_back_in_its_place(folder, command, old, new):
    folder.start(command, {(name := command.split()[-1]): old})
    assert folder.as_it_was({name: new}) == {name: old}


def test_an_example_or_a_scripts_work_may_move(folder):
    folder.start("python -m doctest app.py", {"app.py": EXAMPLE + MAIN})
    moved = f'"""\n>>> add(2, 2)\n4\n"""\n{ADD}def main():\n{indent(MAIN, " ")}main()\n'
    assert folder.as_it_was({"app.py": moved}) == {}


def test_the_examples_of_a_function_that_is_gone_are_still_run(folder):
    folder.start("python -m doctest app.py", {"app.py": DOCTEST.format("Adds.", 4, "-")})
    for new in ("", "pass\n", DOCTEST.format("Adds.", 0, "-").replace("add(", "plus("), "from operator import add\n"):
        module = ModuleType("app")
        exec(folder.as_it_was({"app.py": new})["app.py"], vars(module))
        assert doctest.testmod(module, verbose=False).failed == ("import" not in new)
