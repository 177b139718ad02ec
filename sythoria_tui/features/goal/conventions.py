"""Which files are tests, or the settings of a test runner or a linter, by their names alone."""

import re

from sythoria_tui.domain.patterns import lazy_re

_SCRIPT = r"[cm]?[jt]sx?"
_TEST_FOLDER = lazy_re(r"(?:^|/)(?:tests?|e2e|testdata|testsuite|__(?:tests|snapshots|mocks|fixtures)__)/")
_SPEC_FOLDER = lazy_re(r"(?:^|/)specs?/")
_TEST_FILE = lazy_re(
    rf"""(?:tests?|test_.*|.*_tests?)\.(?:py|rs|sh|bats)
    | (?:.*[._-])?(?:test|spec)\.{_SCRIPT} | test-.*\.{_SCRIPT} | .*\.(?:cy|test-d)\.{_SCRIPT} | .*\.snap
    | .*_test\.go
    | (?:Test[A-Z].*|.*(?:Test|Tests|TestCase|[a-z]IT))\.(?:java|kt)
    | (?:tests?|(?:test|check)[_-].*|.*[_-](?:unit)?tests?)\.(?:c|cc|cpp|cxx|h|hpp)""",
    re.X | re.S,
)
_RUNNER_SETTINGS = lazy_re(
    rf"""(?:conftest|noxfile|sitecustomize|usercustomize)\.py | \.?pytest\.(?:ini|toml) | tox\.toml | \.coveragerc
    | (?:jest|vitest|playwright|cypress|karma|ava)\.(?:config|conf|setup|workspace)\b.* | setupTests\.{_SCRIPT}
    | \.(?:mocharc|nycrc|c8rc|taprc)\b.* | jasmine\.json
    | nextest\.toml | junit-platform\.properties | testng\.xml | maven\.config | CTest(?:Config|Custom)\.cmake""",
    re.X,
)
# These programs read the project's code and run none of it. Each comes with the names of its own settings.
_READERS = {
    "mypy": r"\.?mypy\.ini",
    "pyright": r"pyrightconfig\.json",
    "ruff": r"\.?ruff\.toml",
    "flake8": r"\.flake8",
    "pylint": r"\.?pylintrc",
    "isort": r"\.isort\.cfg",
    "tsc": r"tsconfig\b.*\.json",
    "eslint": r"\.eslintrc\b.*|\.eslintignore|eslint\.config\..*",
    "prettier": r"\.prettier(?:rc\b.*|ignore)|prettier\.config\..*",
    "biome": r"biome\.jsonc?",
    "golangci-lint": r"\.golangci\..*",
    "cargo clippy": r"\.?clippy\.toml",
    "cargo fmt": r"\.?rustfmt\.toml",
    "clang-tidy": r"\.clang-tidy",
    "clang-format": r"\.clang-format",
    "shellcheck": r"\.shellcheckrc",
    **dict.fromkeys(("black", "gofmt", "go vet", "go build", "cargo check", "cargo build"), r"(?!)"),
}
_CHECKING_WORD = lazy_re(
    r"(?:^|[/._-])(?:(?:run)?(?:checks?|tests?)|verify|validate|specs?|lint|ci|smoke|accept(?:ance)?|expected|golden)"
    r"(?=[/._\d-]|$)",
    re.IGNORECASE,
)
_OUTPUT_FOLDERS = frozenset({"build", "dist", "target", "out", "vendor", "venv", ".venv", "node_modules"})


def is_named_as_test(path: str) -> bool:
    return _TEST_FILE.fullmatch(path.rpartition("/")[2]) is not None


def is_test(path: str) -> bool:
    """Helpers and data in a folder of tests count too."""
    if "/src/main/" in f"/{path}" and path.endswith((".java", ".kt")):
        return False
    in_spec = _SPEC_FOLDER.search(path) and not path.endswith((".py", ".go", ".rs", ".java"))  # there it is a package
    return is_named_as_test(path) or bool(in_spec or _TEST_FOLDER.search(path))


def is_runner_settings(name: str) -> bool:
    return _RUNNER_SETTINGS.fullmatch(name) is not None


def is_makefile(path: str) -> bool:
    return path.lower().endswith(("makefile", ".mk"))


def only_reads(program: str) -> bool:
    return program in _READERS


def is_settings_of(program: str, name: str) -> bool:
    return program in _READERS and re.fullmatch(_READERS[program], name) is not None


def sounds_like_a_check(path: str) -> bool:
    return _CHECKING_WORD.search(path) is not None or is_test(path)


def is_output(name: str, above: str) -> bool:
    """Whether a tool fills a folder of this name, so that what looks like a test in it is a copy or someone else's."""
    return name in _OUTPUT_FOLDERS and "src" not in above.split("/") and not is_test(f"{above}/")
