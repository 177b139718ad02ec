"""Filling in the body of a skill or command: its arguments, and the output of its inline shell."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from msgspec import Struct

from sythoria_tui.config.command_words import unquoted_variables
from sythoria_tui.domain.patterns import lazy_re

# A longer code span is an example, and so is all that it holds.
_INLINE = lazy_re(r"(?<!\S)!`(?P<line>[^`\n]+)`|(?<!`)(?P<ticks>``++).+?(?P=ticks)")
_PLACEHOLDER = lazy_re(
    r"(?P<escaped>\\)?\$(?:ARGUMENTS\[(?P<index>\d{1,2})\]|(?<![\w$]\$)(?P<digit>\d)(?![^\W_]|[.,]\d)"
    r"|\{(?P<braced>\w+)\}|(?P<name>\w+))"
)
# Where $1 belongs to another language: a program in quotes as for awk, a substitution, and a pattern's replacement.
_FOREIGN = lazy_re(
    r"'[^'\n{}]{0,200}\{[^'\n]{0,400}'|\b[gm]?awk\b[^'\n]{0,80}'[^']{0,2000}'|\bs([/|#])[^\n]{0,200}?\1[^\n]{0,200}?\1"
    r"|\.(?:replace|replaceAll|sub|gsub)\(.{0,200}"
)
_SHELL_FENCES = ("", "sh", "bash", "zsh", "shell", "console", "text", "markdown", "md")
_SCRIPT = lazy_re(r"^#!|^\s*(?:local|function|shift|case)\b|\w\(\) *\{|\$[@#]", re.MULTILINE)


class Values(Struct, frozen=True):
    arguments: str = ""  # as typed
    names: tuple[str, ...] = ()  # of the first few
    variables: Mapping[str, str] = {}
    is_declared: bool = False  # the file says that it takes arguments

    @property
    def words(self) -> list[str]:
        lexer = shlex.shlex(self.arguments, posix=True)
        lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
        try:
            return list(lexer)
        except ValueError:  # an apostrophe
            return self.arguments.split()

    @property
    def named(self) -> dict[str, str]:
        words = self.words + [""] * len(self.names)
        return {"ARGUMENTS": self.arguments, **dict(zip(self.names, words, strict=False))}


class _Piece(NamedTuple):
    text: str
    is_command: bool = False
    fence: str | None = None  # its language


def inline_commands(body: str) -> list[str]:
    return [piece.text for piece in _pieces(body) if piece.is_command] if "!`" in body or "```!" in body else []


def for_shell(command: str, values: Values) -> str:
    """Arguments reach the shell as variables and as $0, $1 and so on, so that they are never read as code."""
    command = re.sub(r"\$ARGUMENTS\[(\d+)\]", r"${\1}", command)
    command = re.sub(r"'(\$(?:ARGUMENTS|\d|\{\d+\}))'", r'"\1"', command)
    bare = set(values.arguments.split())  # what the user did not quote may be a wildcard
    words = [f"${{{place}}}" if word in bare else f'"${{{place}}}"' for place, word in enumerate(values.words)]
    meant = {**dict(zip(values.names, words, strict=False)), **{str(n): word for n, word in enumerate(words)}}
    meant["ARGUMENTS"] = " ".join(words)
    for start, end, name in reversed(unquoted_variables(command)):
        command = command[:start] + meant.get(name, command[start:end]) + command[end:]
    return command


def takes_arguments(command: str, names: Sequence[str]) -> bool:
    used = re.findall(r"\$\{?(\w+|[@*])", command)
    return any(name in ("ARGUMENTS", "@", "*", *names) or name.isdigit() for name in used)


def with_named_files(body: str, values: Values) -> str:
    """The body with `@$0` and its like filled in, and nothing else."""
    values = Values(values.arguments, values.names, values.variables, is_declared=True)
    return re.sub(r"(?<=@)\$\S+", lambda found: filled(found[0], values, ()).partition("\n")[0], body)


def filled(body: str, values: Values, outputs: Sequence[str]) -> str:
    """`outputs` are those of the inline commands, in order. Arguments that have no place go at the end."""
    words, named, placed = values.words, values.named, False
    pieces = _pieces(body)
    numbers = _numbered(pieces, values.is_declared)

    def fill(index: int) -> str:
        def value_of(found: re.Match[str]) -> str:
            nonlocal placed
            name, number = found["name"] or found["braced"], found["index"] or found["digit"]
            if found["digit"] and not found["escaped"] and (index, found.start()) not in numbers:
                return found[0]
            value = named.get(name, values.variables.get(name)) if name else dict(enumerate(words)).get(int(number))
            if value is None or found["escaped"]:
                return found[0] if value is None else found[0][1:]
            placed |= name not in values.variables
            return value

        return _PLACEHOLDER.sub(value_of, pieces[index].text)

    output = iter(outputs)
    text = "".join(next(output) if piece.is_command else fill(index) for index, piece in enumerate(pieces))
    # Some assistants count from $1, so an argument may have missed the place that was meant for it.
    whole = placed and ("$ARGUMENTS" in body or all(word in text for word in words))
    return text if whole or not values.arguments else f"{text}\n\nARGUMENTS: {values.arguments}"


def _numbered(pieces: Sequence[_Piece], is_declared: bool) -> set[tuple[int, int]]:
    """The piece and place of each $0 to $9 that stands for an argument, and not for a price or a script's own."""
    found: list[tuple[int, int, int]] = []
    for index, (text, is_command, fence) in enumerate(pieces):
        if is_command or (fence is not None and (_SCRIPT.search(text) or not (is_declared or fence in _SHELL_FENCES))):
            continue
        text = _FOREIGN.sub(lambda foreign: " " * len(foreign[0]), text)
        found += ((int(each["digit"]), index, each.start()) for each in _PLACEHOLDER.finditer(text) if each["digit"])
    used = {0, 1, *(number for number, *_ in found)}
    first_unused = min(set(range(11)) - used) if is_declared or any(number < 2 for number, *_ in found) else 0
    return {(index, start) for number, index, start in found if number < max(first_unused, 4 * is_declared)}


@lru_cache(maxsize=1024)  # the files are read again at each turn
def _pieces(body: str) -> list[_Piece]:
    pieces, at = list[_Piece](), 0
    for start, end, language, content in _fences(body):
        pieces += _prose(body[at:start])
        if language == "!":
            pieces += _Piece(content.strip(), is_command=True), _Piece("\n" * body[start:end].endswith("\n"))
        else:
            pieces.append(_Piece(body[start:end], fence=language))
        at = end
    return [*pieces, *_prose(body[at:])]


def _prose(text: str) -> Iterator[_Piece]:
    at = 0
    for found in _INLINE.finditer(text):
        if found["line"]:
            yield from (_Piece(text[at : found.start()]), _Piece(found["line"].strip(), is_command=True))
            at = found.end()
    yield _Piece(text[at:])


def _fences(body: str) -> Iterator[tuple[int, int, str, str]]:
    if "```" not in body and "~~~" not in body:
        return
    from markdown_it import MarkdownIt

    starts = [0, *accumulate(len(line) + 1 for line in body.split("\n"))]
    parser = MarkdownIt("zero").enable(["fence", "list", "blockquote", "heading"])
    for token in parser.disable("inline").parse(body.replace("\r", " ")):
        if token.type == "fence" and token.map:
            yield (
                starts[token.map[0]],
                starts[token.map[1]],
                token.info.strip().partition(" ")[0].lower(),
                token.content,
            )
