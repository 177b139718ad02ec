"""What a command line runs in order to check, as against the files that are merely its subject."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.features.goal import conventions
from sythoria_tui.workspace.files.whole import read_limited

_LARGEST_SCRIPT, _MOST_FOLLOWED = 1 << 20, 200
_PYTHONS = {"python", "py", "pypy"}
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "source", "."}
_MAKEFILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "gmake": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
}
_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all", "turbo"}
_WRAPPERS = {"env", "time", "timeout", "nice", "exec", "command", "xvfb-run", "npx", "uvx", "!"}
_WRAPPERS |= {"if", "then", "else", "elif", "do", "while", "until", "{"}
_RUN_WRAPPERS = {"uv", "poetry", "pipenv", "pdm", "hatch", "coverage"}  # as in `uv run pytest`
_COMPARING = {"grep", "egrep", "rg", "diff", "cmp"}
_PLAIN = {"cd", "test", "[", "[[", "true", "false", ":", "echo", "printf", "exit", "cat", "head", "tail", "wc", "tee"}
_PLAIN |= {"set", "export", "ls", "fi", "done", "}", *_COMPARING}
_SETTINGS_OPTION = lazy_re(r"-c|--(?:config|config-file|rcfile|settings)")
_ASSIGNMENT = lazy_re(r"\w+=.*", re.S)
_SHELL_SCRIPT = lazy_re(r"#![^\n]*\b(?:ba|z|da|k)?sh\b")
_SILENCED = lazy_re(  # Maven's quiet mode, and a runner whose output goes to a file or a variable
    r"""\bmvnw?\b.*\s(?:-q|--quiet)\b|(?:test|jest|mocha)\b[^;|>]*(?<!2)>>? *[^&\s]|="?\$\(.*(?:test|jest|mocha)\b"""
)
_MAKE_INCLUDE = lazy_re(r"^-?include +(.+)", re.M)


class CommandFiles(Struct):
    """Paths are relative to the folder in which the command runs, and need not exist."""

    scripts: set[str] = set()
    settings: set[str] = set()
    package_scripts: dict[str, set[str]] = {}  # the names that are run, for each package.json
    programs: set[str] = set()
    given: set[str] = set()  # to Python, which runs them, be they tests or its subject
    collected: set[str] = set()  # by pytest, whatever their names
    tests: set[str] = set()  # whose names do not say so
    with_tests: set[str] = set()  # source that holds tests too
    with_examples: set[str] = set()  # which doctest runs
    runs_tests: bool = False  # false where it only reads the code, and so the tests are its subject too
    may_be_silent: bool = False  # the runner's totals may be printed only when it fails


def command_files(command: str, root: Path, project: Path | None = None) -> CommandFiles:
    """Follows shell scripts, Makefiles and package.json scripts. `root` may be a worktree of `project`. It blocks."""
    reader = _Reader(root, project or root)
    reader.read_line(command, "", in_script=False)
    targets = (Path(os.path.realpath(root / path)) for path in reader.found.scripts)
    reader.found.scripts |= {target.relative_to(root).as_posix() for target in targets if root in target.parents}
    return reader.found


class _Reader:
    def __init__(self, root: Path, project: Path) -> None:
        self.found = CommandFiles()
        self._root, self._project = root, project
        self._followed: set[str] = set()

    def read_line(self, line: str, folder: str, in_script: bool) -> None:
        commands = list(_simple_commands(line))
        self.found.may_be_silent |= any(_SILENCED.search(each[:1000]) for each in line.split("\n"))
        for (words, after), (following, _) in pairwise([*commands, ([], "")]):
            if words[0] == "cd" and words[1:]:
                folder = self._path(words[1], folder) or ""
            is_judged = after == "|" and following[:1] != [] and following[0] in _COMPARING
            self._read_command(words, folder, trusts_shell=not (in_script or is_judged or after == ")$"))

    def _read_command(self, words: list[str], folder: str, trusts_shell: bool) -> None:
        """A shell script is the check where it is trusted to be, and anywhere if it is named like one."""
        program, arguments = re.sub(r"[\d.]+$|\.exe$", "", os.path.basename(words[0])) or words[0], words[1:]
        if program in _PYTHONS and "-m" in arguments[:-1]:
            module, *arguments = arguments[arguments.index("-m") + 1 :]
            return self._read_module(module, arguments, folder)
        if program in ("cargo", "go") and conventions.only_reads(both := " ".join([program, *arguments[:1]])):
            program = both
        self.found.programs.add(program)
        if program in _SHELLS:
            self._read_shell(arguments, folder, trusts_shell)
        elif program in _MAKEFILES:
            self._read_make(program, arguments, folder)
        elif program in _PACKAGE_MANAGERS:
            self._read_package(arguments, folder)
        else:
            self._read_program(program, arguments, folder)
            if "/" in words[0] and (path := self._path(words[0], folder)):
                self._read_script(path, folder, trusts_shell and self._is_shell_script(path))

    def _read_module(self, module: str, arguments: list[str], folder: str) -> None:
        path = self._path(module.replace(".", "/"), folder)
        if path and conventions.sounds_like_a_check(path):
            self.found.scripts |= {f"{path}.py", f"{path}/__main__.py"}
        elif path and (module in ("pytest", "unittest", "doctest") or conventions.only_reads(module)):
            self.found.settings |= {f"{path}.py", f"{path}/__init__.py"}  # either would be run in its place
        if words := _unwrapped([module, *arguments]):
            self._read_command(words, folder, trusts_shell=False)

    def _read_program(self, program: str, arguments: list[str], folder: str) -> None:
        reads = conventions.only_reads(program)
        self.found.runs_tests |= not (reads or program in _PLAIN)
        parts = [part for word in arguments for part in (word.split("=", 1) if word[:2] == "--" else [word])]
        for option, word in pairwise(["", *parts]):
            if word.startswith("-") or not (path := self._path(word.partition("::")[0], folder)):
                continue
            is_file = os.path.isfile(self._root / path)
            is_source = path.endswith((".c", ".cc", ".cpp"))
            if is_file and _SETTINGS_OPTION.fullmatch(option) and not (is_source or program in _PLAIN):
                self.found.settings.add(path)
            elif reads or option in (">", ">>", "-o") or program in _PLAIN - {"diff", "cmp"}:
                continue
            elif (is_file or re.fullmatch(r"\S+\.\w+", path)) and conventions.sounds_like_a_check(path):
                self.found.scripts.add(path)
            elif is_file and program == "pytest":
                self.found.collected.add(path)
            elif program == "unittest" or (is_file and program in ("doctest", *_PYTHONS)):
                self.found.given.add(path if is_file else f"{path.replace('.', '/')}.py")

    def _read_shell(self, arguments: list[str], folder: str, trusted: bool) -> None:
        options = "".join(word[1:] for word in arguments if re.fullmatch(r"-[a-z]+", word))
        given = next((word for word in arguments if not word.startswith(("-", "<")) and word != "pipefail"), "")
        if "c" in options:
            if self._follows(f"-c {given}"):
                self.read_line(given, folder, in_script=not trusted)
        elif "n" not in options:
            self.found.runs_tests = True
            if path := self._path(given, folder):
                self._read_script(path, folder, trusted)

    def _read_script(self, path: str, folder: str, trusted: bool) -> None:
        if conventions.is_output(path.partition("/")[0], "") or "\0" in (text := text_of(self._root, path)):
            return
        if trusted or conventions.sounds_like_a_check(path):
            self.found.scripts.add(path)
            if (trusted or self._is_shell_script(path)) and self._follows(path):
                self.read_line(text, folder, in_script=True)

    def _read_make(self, program: str, arguments: list[str], folder: str) -> None:
        self.found.runs_tests = True
        values = dict(pairwise(part for word in arguments for part in word.split("=", 1)))
        folder = self._path(values.get("-C") or values.get("--directory") or ".", folder) or ""
        named = values.get("-f") or values.get("--file") or values.get("--justfile")
        paths = [path for name in ([named] if named else _MAKEFILES[program]) if (path := self._path(name, folder))]
        present = [path for path in paths if os.path.isfile(self._root / path)]
        (self.found.settings if present else self.found.scripts).update(paths)  # a new one would go before the user's
        while present:
            if not self._follows(path := present.pop()):
                continue
            text = text_of(self._root, path).replace("\\\n", " ").replace("$(MAKE)", "make")
            included = (self._path(name, folder) for line in _MAKE_INCLUDE.findall(text) for name in line.split())
            present += (more := [each for each in included if each and each.endswith(".mk")])
            self.found.scripts.update(more)
            for recipe in re.findall(r"^[\t ]+[@+-]*(.+)", text, re.M):
                self.read_line(recipe, folder, in_script=False)

    def _read_package(self, arguments: list[str], folder: str) -> None:
        values = dict(pairwise(part for word in arguments for part in word.split("=", 1)))
        place = next((values[option] for option in ("--prefix", "-C", "--cwd", "--dir") if option in values), ".")
        folder = self._path(place, folder) or ""
        manifest, scripts = os.path.join(folder, "package.json").replace(os.sep, "/"), {}
        with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
            scripts = {name: str(line) for name, line in json.loads(text_of(self._root, manifest))["scripts"].items()}
        wanted = ["test" if word == "t" else word for word in arguments]
        run = [name for name in scripts if any(fnmatchcase(name, word) for word in wanted)]
        names = [prefix + name for name in run for prefix in ("pre", "", "post")]
        self.found.package_scripts.setdefault(manifest, set()).update(names)
        for name in names:
            if name in scripts and self._follows(f"{manifest} {name}"):
                self.read_line(scripts[name], folder, in_script=False)
        if not run and (words := [word for word in arguments if word not in ("run", "exec", "dlx", "--")]):
            self.found.programs.add(words[0])
            self._read_program(words[0], words[1:], folder)

    def _follows(self, name: str) -> bool:
        is_new = name not in self._followed and len(self._followed) < _MOST_FOLLOWED
        self._followed.add(name)
        return is_new

    def _is_shell_script(self, path: str) -> bool:
        return (
            path.endswith((".sh", ".bash", ".bat", ".cmd"))
            or _SHELL_SCRIPT.match(text_of(self._root, path)) is not None
        )

    def _path(self, word: str, folder: str) -> str | None:
        """None for what lies outside the root, or cannot be a file's name."""
        word = re.sub(r"^\$HOME/", "~/", re.sub(r"^\$(?:PWD|\{PWD\}|\(pwd\))/", "", word))
        if not word or len(word) > 255 or re.search(r"[\0\n$*]", word):
            return None
        place = Path(os.path.normpath(self._root / folder / os.path.expanduser(word)))
        place = Path(os.path.realpath(place.parent), place.name)
        tops = (top for top in (self._root, self._project) if top in place.parents)
        return next((place.relative_to(top).as_posix() for top in tops), None)


def text_of(root: Path, path: str) -> str:
    """Empty for a file that is missing, or too large to be a script."""
    try:
        return read_limited(root / path, _LARGEST_SCRIPT).decode("utf-8-sig", "replace").replace("\r", "")
    except OSError:
        return ""


def _simple_commands(text: str) -> Iterator[tuple[list[str], str]]:
    """Each with the operator that follows it, which is `)$` at the end of a substitution."""
    for line in text.replace("\\\n", " ").split("\n"):
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        tokens: list[str] = []
        with suppress(ValueError):  # a quote that goes on in the next line
            tokens.extend(lexer)
        words: list[str] = []
        substituting = False
        for token in [*tokens, ";"]:
            if not token or token.strip("();|&"):
                words.append(token)
                continue
            opens = token == "(" and bool(words) and words[-1].endswith("$")
            if command := _unwrapped(words):
                yield command, ")$" if substituting else token
            words, substituting = [], opens or (substituting and ")" not in token)


def _unwrapped(words: list[str]) -> list[str]:
    """Without leading variables, and programs that only start the next one."""
    at = 0
    while at < len(words):
        name = os.path.basename(words[at])
        if name in _RUN_WRAPPERS and words[at + 1 : at + 2] == ["run"]:
            at += 2
        elif name in _WRAPPERS or _ASSIGNMENT.fullmatch(words[at]) or (at and re.match(r"-|\d", words[at])):
            at += 1
        else:
            break
    return words[at:]
