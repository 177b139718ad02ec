"""What a command line's text shows that it does: which programs it runs, and which files they read or change."""

import glob
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatch
from functools import lru_cache
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from sythoria_tui.config.command_words import simple_commands
from sythoria_tui.domain.patterns import lazy_re


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WRAPPERS = _names(
    """sudo doas env time timeout nice ionice nohup setsid stdbuf command builtin exec xargs watch flock npx bunx uvx"""
)
_WRAPS_AFTER = _names("-m run exec dlx -exec -execdir")  # python -m, uv run, find -exec and their like
_LAUNCHERS = lazy_re(r"python[\d.]*|uv|poetry|pdm|hatch|pipenv|pipx|conda|bundle|npm|pnpm|yarn|find")
_GIT_TAKES_A_VALUE = _names("-C -c --git-dir --work-tree --namespace --config-env --attr-source")
_READERS = _names(
    """< . source cat bat tac nl head tail less more sed awk grep egrep fgrep rg ag cut sort uniq paste tr diff cmp
    comm jq yq od xxd hexdump strings base64 zcat sqlite3 cp mv scp rsync tar zip dd"""
)
_READS_FOLDERS = _names("rg ag tar zip rsync")  # the others only with -r
_SEARCHES = _names("grep egrep fgrep rg ag")
_CHANGERS = _names("> tee rm rmdir unlink shred truncate touch mkdir mv chmod chown patch gzip")
_COPIERS = _names("cp install ln rsync scp")  # they change only their last operand
_CHANGES_WITH = {
    **dict.fromkeys(("sed", "perl", "ruby", "yq"), r"-[nprElae0]*i.*|--in-?place.*"),
    **dict.fromkeys(("prettier", "gofmt", "eslint", "ruff"), r"-w|--write|--fix|format"),
    "black": ".*",
    "find": "-delete",
}
_GIT_CHANGES, _GIT_READS = _names("rm mv checkout restore clean"), _names("show diff blame cat-file grep")
_INTERPRETER = lazy_re(r"python[\d.]*|node|ruby|perl|php|deno|bun")
_LITERAL = lazy_re(r"""(?<=["'])[^"'\n]{1,1024}(?=["'])""")
_WRITING_CODE = lazy_re(r"""["'](?:[wax][bt+]*|r\+b?)["']|write|append|unlink|remove|rename|rmtree""", re.IGNORECASE)
_MOST_WRAPPED = 8  # words between a wrapper and its command, or a program and its subcommand
_DEEPEST = 40
_MOST_MATCHES = 1000  # of one wildcard


class Use(NamedTuple):
    path: Path
    changes: bool
    deep: bool = False  # all that is in the folder too
    only: tuple[str, ...] = ()  # the names that a search is limited to
    skipped: tuple[str, ...] = ()

    def takes(self, name: str, is_folder: bool) -> bool:
        is_wanted = is_folder or not self.only or any(fnmatch(name, each) for each in self.only)
        return is_wanted and not any(fnmatch(name, each) for each in self.skipped)


@lru_cache(maxsize=4)  # each rule asks about the same line
def spellings(line: str) -> list[list[str]]:
    """Each command, also without its program's folder and without the options before its subcommand."""
    found = [line.split()]
    for program, *rest in _commands(line):
        name = program.rpartition("/")[2]
        if name not in ("<", ">", "="):
            found += [[program, *rest], *([name, *rest[start:]] for start in _subcommand_places(name, rest))]
    return found


def uses(line: str, folder: Path) -> Iterator[Use]:
    """It blocks."""
    seen: set[Use] = set()
    folders, variables = [folder], {"HOME": os.path.expanduser("~"), "PWD": str(folder)}
    variables |= re.findall(r"""\b(\w+)=["']?([^\s"';&|$]+)""", line)

    def paths(word: str, starts: list[Path]) -> Iterator[Path]:
        word = re.sub(r"\$\{?(\w+)\}?", lambda found: variables.get(found[1], found[0]), word)
        for start in starts:
            name = os.path.expanduser(word)
            matches = list(islice(glob.iglob(name, root_dir=start), _MOST_MATCHES)) if re.search(r"[*?[]", name) else []
            yield from (Path(os.path.abspath(start / each)) for each in matches or [name])

    for program, *rest in _commands(line.replace("\0", "")):
        name, starts = program.rpartition("/")[2], folders
        if name in ("cd", "pushd") and rest:
            entered = [path for path in paths(rest[-1], folders[:1]) if len(path.parts) < _DEEPEST] or folders[:1]
            folders = [entered[0], *[*folders[:3], folder] * ("(" in line)]  # a subshell goes back
        elif name == "git":
            place = max(_subcommand_places(name, rest))
            for option, value in pairwise(rest[:place]):
                starts = list(paths(value, starts)) if option == "-C" else starts
            name, rest = " ".join(["git", *rest[place : place + 1]]), rest[place + 1 :]
        for word, use in _operands(name, rest, line):
            for path in paths(word, starts):
                if (found := use._replace(path=path)) not in seen and (use.changes or os.path.lexists(path)):
                    seen.add(found)
                    yield found


@lru_cache(maxsize=4)
def _commands(line: str) -> list[list[str]]:
    """With the commands that wrappers such as `sudo` and `uv run` run."""
    found: list[list[str]] = []
    for words in simple_commands(line):
        name = words[0].rpartition("/")[2]
        starts = {0, *(range(1, min(len(words), _MOST_WRAPPED)) if name in _WRAPPERS else ())}
        if name in _WRAPPERS or _LAUNCHERS.fullmatch(name):
            after = (place for place in range(2, len(words)) if words[place - 1] in _WRAPS_AFTER)
            starts.update(islice(after, _MOST_WRAPPED))
        found += (words[start:] for start in sorted(starts))
    return found


def _subcommand_places(name: str, words: list[str]) -> list[int]:
    """Only for git do we know which options take a value."""
    places = [0]
    for place in places:
        if place < len(words) and words[place].startswith("-") and len(places) < 4 * _MOST_WRAPPED:
            steps = [1 + (words[place] in _GIT_TAKES_A_VALUE)] if name == "git" else [1, 1 + ("=" not in words[place])]
            places += {place + step for step in steps}.difference(places)
    return places


def _operands(name: str, words: list[str], line: str) -> Iterator[tuple[str, Use]]:
    """The words that may name a file, each with what is done to it."""
    plain = [word for word in words if word and not word.startswith("-")]
    deep = name.startswith("git ") or any(
        re.fullmatch(r"-[a-zA-Z]*[rR][a-zA-Z]*|-a|--recursive", word) for word in words
    )
    changing, subcommand = Use(Path(), True, deep or name == "mv"), name.removeprefix("git ")
    edits = name in _CHANGES_WITH and any(re.fullmatch(_CHANGES_WITH[name], word) for word in words)
    if name in ("sed", "perl", "ruby", "chmod", "chown") and not any(word[:2] in ("-e", "-f") for word in words):
        plain = plain[1:]  # a script or a mode
    if name == "dd":
        yield from ((word[3:], Use(Path(), word[0] == "o")) for word in words if word.startswith(("if=", "of=")))
    elif name in (*_COPIERS, "mv") and len(plain) > 1:
        *sources, target = plain
        targets = [target, *(os.path.join(target, os.path.basename(each)) for each in sources)]
        yield from ((each, Use(Path(), True)) for each in targets)
        yield from ((each, changing) for each in sources if name == "mv")
        plain = sources
    elif edits or name in _CHANGERS or (name != subcommand and subcommand in _GIT_CHANGES):
        yield from ((word, changing._replace(deep=changing.deep and name[:4] != "git ")) for word in plain)
    elif _INTERPRETER.fullmatch(name):
        code = line if "<<" in line else " ".join(words)
        use = Use(Path(), changes=bool(_WRITING_CODE.search(code)))
        yield from ((word, use) for word in _LITERAL.findall(code))
    if name in _SEARCHES:
        yield from _searched(name, words, deep)
    elif name in _READERS or (name != subcommand and subcommand in _GIT_READS):
        use = Use(Path(), False, name in _READS_FOLDERS or (deep and name in _READERS))
        yield from ((word.rpartition(":")[2], use) for word in plain)


def _searched(name: str, words: list[str], deep: bool) -> Iterator[tuple[str, Use]]:
    text = " ".join(words)
    only = re.findall(r"(?:--include|--glob|-g)[= ](?!!)(\S+)", text)
    skipped = re.findall(r"(?:--exclude(?:-dir)?[= ]|(?:--glob|-g)[= ]!)(\S+?)(?:/\**)?(?!\S)", text)
    if name in _READS_FOLDERS and not re.search(r"--hidden|(?<!\S)-(?:uu|\.)", text):
        skipped.append(".*")
    use = Use(Path(), False, deep or name in _READS_FOLDERS, tuple(only), tuple(skipped))
    takes_value = r"-[ABCmgt]|--include|--exclude|--exclude-dir|--glob"
    pairs = pairwise(["", *words])
    plain = [word for before, word in pairs if not word.startswith("-") and not re.fullmatch(takes_value, before)]
    yield from ((word, use) for word in plain[1:] or ["."] * use.deep)
