"""The simple commands of a shell line, wherever in it they stand."""

import re
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sythoria_tui.domain.patterns import lazy_re

if TYPE_CHECKING:
    from tree_sitter import Node

_SHELLS = {"sh", "bash", "zsh", "dash"}
_DEEPEST_SHELL = 4
_MOST_PARTS = 200  # of one word. Nested substitutions would take quadratic time
_FILE_SIGNS = {"<": "<", **dict.fromkeys((">", ">>", ">|", "&>", "&>>"), ">")}
_FEEDS_A_SHELL = lazy_re(r"(?<![\w.-])(?:ba|z|da)?sh(?: +-\w*)* *<<")


def simple_commands(line: str, depth: int = 0) -> list[list[str]]:
    """The words of each, unquoted. Those in substitutions and after `sh -c` count too.

    A redirection is given as a command named `<` or `>`, and a variable's value as one named `=`.
    """
    found = []
    for node in _nodes(line):
        if node.type == "command":
            parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            if words := list(map(_unquoted, parts)):
                found.append(words)
                if depth < _DEEPEST_SHELL and (script := _script(words)):
                    found += simple_commands(script, depth + 1)
        elif node.type == "file_redirect" and (sign := _FILE_SIGNS.get(_sign(node))):
            found.append([sign, *map(_unquoted, node.children_by_field_name("destination")[:1])])
        elif node.type == "heredoc_body" and depth < _DEEPEST_SHELL and _FEEDS_A_SHELL.search(line):
            found += simple_commands((node.text or b"").decode(errors="replace"), depth + 1)
        elif node.type == "variable_assignment" and (value := node.child_by_field_name("value")):
            found.append(["=", _unquoted(value)])
    return found


def unquoted_variables(line: str) -> list[tuple[int, int, str]]:
    """The start, end and name of each that the shell would split into a command's arguments."""
    found, data = [], line.encode(errors="replace")
    for node in _nodes(line):
        if node.type in ("simple_expansion", "expansion") and (around := node.parent):
            holder = around.parent if around.type in ("concatenation", "command_name") else around
            name = re.fullmatch(rb"\$\{?(\w+)\}?", node.text or b"")
            if name and holder and holder.type in ("command", "for_statement"):
                start = len(data[: node.start_byte].decode())
                found.append((start, start + len(name[0]), name[1].decode()))
    return found


def _nodes(line: str) -> Iterator["Node"]:
    import tree_sitter
    import tree_sitter_bash

    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
    pending = [parser.parse(line.encode(errors="replace")).root_node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.children)


def _sign(redirection: "Node") -> str:
    return next((child.type for child in redirection.children if not child.is_named), "")


def _unquoted(node: "Node") -> str:
    if node.descendant_count > _MOST_PARTS:  # the commands in it are found by themselves
        return "$(…)"
    text = (node.text or b"").decode(errors="replace")
    try:
        return " ".join(shlex.split(text)) if re.search(r"""['"\\]""", text) else text
    except ValueError:
        return text


def _script(words: list[str]) -> str:
    if words[0] == "eval":
        return " ".join(words[1:])
    for place, word in enumerate(words[1:-1], 1):
        if re.fullmatch(r"-[a-z]*c", word) and any(each.rpartition("/")[2] in _SHELLS for each in words[:place][-4:]):
            return words[place + 1]
    return ""
