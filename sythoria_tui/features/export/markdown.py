"""A conversation as Markdown."""

import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from sythoria_tui.domain.entries import AssistantMessage, Entry, InboxItem, NoteToUser, ToolResult, UserMessage
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.records import Conversation
from sythoria_tui.domain.text import fence_for, printable


def export(record: Conversation, entries: Sequence[Entry], wanted: Path) -> Path:
    """Writes a new file: the one named, or one in that folder."""
    try:
        path = wanted
        if wanted.is_dir():
            names = (wanted / f"sythoria-{record.id}{f'-{number}' * (number > 1)}.md" for number in count(1))
            path = next(name for name in names if not name.exists())
        with open(path, "x", encoding="utf-8") as file:
            file.write(printable(f"# {_literal(record.title or record.id)}\n\n{as_markdown(entries)}\n"))
    except (OSError, ValueError) as error:
        raise SythoriaError(
            f"Cannot export to {wanted}: {getattr(error, 'strerror', error)}. Give another path."
        ) from error
    return path


def as_markdown(entries: Sequence[Entry]) -> str:
    return "\n\n".join(filter(None, (part for entry in entries for part in _parts(entry))))


def _parts(entry: Entry) -> list[str]:
    match entry:
        case UserMessage():
            files = (f"Attached {_literal(file.path)}:\n\n{_fenced(file.text)}" for file in entry.attachments)
            return ["## Pinned" if entry.pinned else "## User", _fenced(entry.text), *files]
        case AssistantMessage():
            return [
                "## Assistant",
                _contained(entry.text),
                *(f"Call of {_literal(call.name)}:\n\n{_fenced(call.arguments)}" for call in entry.calls),
            ]
        case ToolResult():
            return [
                f"{'Error from' if entry.is_error else 'Result of'} {_literal(entry.tool)}:",
                _fenced(entry.diff or entry.text),
            ]
        case InboxItem():
            return [f"## {_literal(entry.title)}", (_contained if entry.kind == "report" else _fenced)(entry.text)]
        case NoteToUser():
            return ["\\\n".join(f"> {_literal(line)}" for line in entry.text.split("\n") if line.strip())]
    return []


def _literal(text: str) -> str:
    """One line in which nothing is markup."""
    line = re.sub(r"[\\`*\[\]<>&#~|$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(printable(text).split()))
    return re.sub(r"^(\d*)([-+=.)])", r"\1\\\2", line)


def _contained(markdown: str) -> str:
    """A model's Markdown stays Markdown, unless it holds HTML or an image, or would swallow what follows it."""
    from markdown_it import MarkdownIt

    markdown = printable(markdown)
    tokens = MarkdownIt("commonmark").parse(f"{markdown}\n\n## End")
    kinds = {each.type for token in tokens for each in (token, *(token.children or ()))}
    is_plain = kinds.isdisjoint({"html_block", "html_inline", "image"}) and tokens[-1].type == "heading_close"
    return markdown if is_plain else _fenced(markdown)


def _fenced(text: str) -> str:
    text = printable(text)
    fence = fence_for(text)
    return f"{fence}\n{text.rstrip()}\n{fence}"
