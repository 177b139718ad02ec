"""A command line as the simple commands that it runs, if it does nothing else."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from sythoria_tui.domain.patterns import lazy_re

_LONGEST_LINE = 4096  # on garbled text the parser's time grows fast
_BASH = Language(tree_sitter_bash.language())
_GROUPS = frozenset({"program", "list", "pipeline", "redirected_statement", "command"})
_WORDS = frozenset({"command_name", "word", "number", "string", "raw_string", "concatenation"})
_JOINS = frozenset({"&&", "||", ";", "|"})
_QUOTED = r"""'[^']*+'|"(?:[^"$`\\]|\$(?=")|\\[^$`\n])*+"|\\[^\n]"""
# The grammar is not bash's own, so a word must also be one that both read alike: nothing in it is substituted.
_LITERAL = lazy_re(rf"(?:[\w@%+=:,./*?~^\[\]-]|\{{\w*+\}}|{_QUOTED})++")
_BETWEEN_WORDS = lazy_re(rb"[ \t](?:[ \t]|\\\n)*+")
_TO_NO_FILE = lazy_re(rb"[12]?>&[12]|[12&]?> ?/dev/null|< ?/dev/null")
_FOR_CMD_EXE = lazy_re(r'[\w \t@+=:,./*?"-]++')  # it acts on much else, in quotes too


@dataclass
class Part:
    after: str  # the operator before it; ";" for the first
    words: list[str] = field(default_factory=list)
    patterns: list[str] = field(default_factory=list)  # the words that the shell may replace by names of files


def parts_of(line: str) -> list[Part]:
    """Empty for a line with any substitution, redirection to or from a file, variable, subshell or control flow."""
    line = line.strip(" \t\n")
    if len(line) > _LONGEST_LINE or not re.sub(r"[\t\n]", "", line).isprintable():
        return []
    if os.name == "nt" and not _FOR_CMD_EXE.fullmatch(line):
        return []
    source = line.encode()
    program = Parser(_BASH).parse(source).root_node
    if program.has_error:
        return []
    parts, end = [Part(";")], 0
    for node in _pieces(program):
        gap, text, end = source[end : node.start_byte], source[node.start_byte : node.end_byte], node.end_byte
        if node.type == "command_name" and parts[-1].words and b"\n" in gap and gap.isspace():
            parts.append(Part(";"))
        part = parts[-1]
        if not (_BETWEEN_WORDS.fullmatch(gap) if part.words and node.type not in _JOINS else _is_blank(gap)):
            return []
        if node.type in _JOINS and part.words:
            parts.append(Part(node.type))
        elif node.type in _WORDS and _LITERAL.fullmatch(written := text.decode()):
            part.words.append(word := shlex.split(written)[0])
            part.patterns += [word] * bool(re.search(r"[*?\[]|^~", re.sub(_QUOTED, "x", written)))
        elif not (node.type == "file_redirect" and part.words and _TO_NO_FILE.fullmatch(text)):
            return []
    return [part for part in parts if part.words] if end == len(source) else []


def _is_blank(gap: bytes) -> bool:
    return not gap.strip() or bool(_BETWEEN_WORDS.fullmatch(gap))


def _pieces(program: Node) -> Iterator[Node]:
    pending = [program]
    while pending:
        if (node := pending.pop()).type in _GROUPS:
            pending += reversed(node.children)
        else:
            yield node
