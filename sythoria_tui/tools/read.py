"""read_file: one page or one definition of a text file, or an image."""

import asyncio
import os
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

from sythoria_tui.domain.entries import Excerpt, OutlineRow
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.text import counted, numbered, one_line, page_note
from sythoria_tui.domain.tools import Arguments, Tool, ToolContext, ToolOutput
from sythoria_tui.workspace.editing.marks import EMPTY_NOTE, as_shown, legacy_note, version
from sythoria_tui.workspace.files.ignore import is_private_key
from sythoria_tui.workspace.files.images import caption, read_image
from sythoria_tui.workspace.files.paths import locate, missing, on_disk, shown, withheld
from sythoria_tui.workspace.files.text import reading_of
from sythoria_tui.workspace.files.whole import LARGEST_FILE, digest, explained, is_image, read_limited, size_text
from sythoria_tui.workspace.signatures.symbols import NoSymbols, Symbol, named, outline, outline_note, symbols_of

_PAGE_LINES = 2000
_PAGE_BYTES = 64_000
_SHORTEST_PIECE = 500
_SURELY_SENT = 6000  # characters; a longer page may be cut to fit the window
_LONGEST_OUTLINE = 8000
_MOST_NAMED = 6
_STRIDE = 1 << 16
PATH_ALIASES = dict.fromkeys(
    ("file_path", "filePath", "filepath", "file", "filename", "file_name", "target_file", "absolute_path"), "path"
)


class ReadArguments(Arguments, frozen=True):
    ALIASES: ClassVar[Mapping[str, str]] = {
        **PATH_ALIASES,
        **dict.fromkeys(("start_line", "startLine", "line_offset", "line"), "offset"),
        **dict.fromkeys(("max_lines", "num_lines", "n_lines"), "limit"),
        **dict.fromkeys(("symbol_name", "function", "definition"), "symbol"),
    }

    path: str
    offset: int = 1
    limit: int = _PAGE_LINES
    column: int = 1
    symbol: str = ""


def read_bytes(path: Path, context: ToolContext, limit: int) -> bytes:
    """The content of a file that `locate` gave."""
    name, place = shown(path, context), on_disk(path, context)
    if os.path.isdir(place):
        raise ToolError(f"{name} is a folder. List it with glob.")
    with explained(f"read {name}"):
        try:
            size = place.stat().st_size
        except FileNotFoundError:
            context.seen.pop(path, None)
            raise missing(path, context) from None
        if size > limit:
            raise ToolError(f"{name} is too large: the limit is {size_text(limit)}. Use a shell command on it.")
        return read_limited(place, limit)


def check_not_a_key(text: str, path: Path, context: ToolContext) -> None:
    if path not in context.attached and is_private_key(text):
        raise withheld(shown(path, context), "it holds a private key")


async def _read_file(arguments: ReadArguments, context: ToolContext) -> ToolOutput:
    return await asyncio.to_thread(_read, arguments, context)


def _read(arguments: ReadArguments, context: ToolContext) -> ToolOutput:
    path = locate(arguments.path, context)
    name = shown(path, context)
    if is_image(path) and os.path.isfile(place := on_disk(path, context)):
        image = read_image(place, name, context)
        return ToolOutput(caption(image), path=name, images=(image,))
    data = read_bytes(path, context, LARGEST_FILE)
    context.seen[path] = digest(data)
    with explained(f"read {name}"):
        reading = reading_of(data, context.legacy_encoding)
    check_not_a_key(reading.text, path, context)
    text = as_shown(reading.text, context.secrets)
    if not text:
        return ToolOutput(EMPTY_NOTE, path=name, advice=EMPTY_NOTE)
    total = line_count(text)
    first = max(1, arguments.offset if arguments.offset >= 0 else total + 1 + arguments.offset)
    if first > total:
        raise ToolError(f"{name} has only {counted(total, 'line')}. Give a smaller offset.")
    limit = arguments.limit if 0 < arguments.limit < _PAGE_LINES else _PAGE_LINES
    symbol, others = _symbol(arguments.symbol, name, text) if arguments.symbol.strip() else (None, "")
    if symbol:
        first = first if symbol.first < first <= symbol.last else symbol.first
        limit = min(limit, symbol.last - first + 1)
    start = Excerpt(version(text), first, first - 1, total, column=max(1, arguments.column))
    rows, excerpt = _page(text, start, limit, longest_line=max(_SHORTEST_PIECE, context.result_tokens))
    end = symbol.last if symbol else total
    if symbol and excerpt.last == end:  # the usual note would send the model on
        rows[end - first + 1 :] = [f"[Lines {first}-{end} of {total}: the end of {'.'.join(symbol.names)[:100]}.]"]
    is_long = excerpt.last < end or sum(map(len, rows)) > max(_SURELY_SENT, 3 * context.result_tokens)
    if is_long and (symbol or (first, limit) == (1, _PAGE_LINES)) and not excerpt.next_column:
        excerpt = replace(excerpt, outline=_outline(name, text, first, end))
        if excerpt.last < end and (note := outline_note(excerpt.outline, excerpt.last, _LONGEST_OUTLINE)):
            rows.insert(-1, note)
    rows += filter(None, [others])
    if reading.is_legacy:
        rows.append(legacy_note(reading.codec))
    advice = "\n".join(rows[max(1, excerpt.last - first + 1) :])
    return ToolOutput("\n".join(rows), shape="file", path=name, first_line=first, excerpt=excerpt, advice=advice)


def _symbol(wanted: str, name: str, text: str) -> tuple[Symbol, str]:
    """The best match, and a note on any others."""
    try:
        symbols = symbols_of(name, text)
    except NoSymbols as cause:
        raise ToolError(f"{name} cannot be read by symbol: {cause}. Find it with grep, and give offset.") from None
    if not (found := named(wanted, symbols)):
        from rapidfuzz import fuzz, process

        names = dict.fromkeys(".".join(symbol.names) for symbol in symbols)
        close = process.extract(wanted[:200], list(names), scorer=fuzz.WRatio, limit=_MOST_NAMED, score_cutoff=60)
        known = f"The nearest: {', '.join(each for each, *_ in close)}." if close else "Find it with grep."
        raise ToolError(f"{name} does not define {one_line(wanted)}. {known}")
    others = [f"{'.'.join(other.names)} (lines {other.first}-{other.last})" for other in found[1 : _MOST_NAMED + 1]]
    more = f", and {len(found) - 1 - len(others)} more" * (len(found) > _MOST_NAMED + 1)
    return found[0], f"[Also of that name: {', '.join(others)}{more}.]" if others else ""


def _outline(name: str, text: str, first: int, last: int) -> tuple[OutlineRow, ...]:
    try:
        return outline([symbol for symbol in symbols_of(name, text) if first <= symbol.first <= last])
    except NoSymbols:
        return ()


def line_count(text: str) -> int:
    return text.count("\n") + (text[-1:] not in "\n")


def _page(text: str, excerpt: Excerpt, limit: int, longest_line: int) -> tuple[list[str], Excerpt]:
    """The rows from where the excerpt starts, and what they hold.

    A first line of over `longest_line` bytes comes in pieces, since a page is cut to fit between lines.
    """
    first, total = excerpt.first, excerpt.total
    line_start = _start_of_line(text, first)
    line_end = text.find("\n", line_start) + 1 or len(text)
    start = line_start + excerpt.column - 1
    if start >= line_end:
        raise ToolError(f"Line {first} is shorter than that. Give a smaller column.")
    piece = _at_most(text, start, min(longest_line, _PAGE_BYTES))
    if text[start + len(piece) : line_end] not in ("", "\n"):
        column = excerpt.column + len(piece)
        length = f"Line {first} of {total} is {line_end - line_start:,} characters long"
        note = f"[{length}. Go on with offset={first} column={column}.]"
        return [*numbered([piece], first), note], replace(excerpt, next_column=column)
    window = _at_most(text, start, _PAGE_BYTES + 1)
    *lines, rest = window.split("\n", limit)
    if start + len(window) == len(text) and len(lines) < limit and rest:
        lines.append(rest)
    last = first + len(lines) - 1
    notes = [] if start == 0 and last == total else [page_note(first, last, total)]
    return [*numbered(lines, first), *notes], replace(excerpt, last=last)


def _at_most(text: str, start: int, size: int) -> str:
    return text[start : start + size].encode()[:size].decode(errors="ignore")


def _start_of_line(text: str, number: int) -> int:
    at, ahead = 0, number - 1
    while (passed := text.count("\n", at, at + _STRIDE)) < ahead:
        at, ahead = at + _STRIDE, ahead - passed
    for _ in range(ahead):
        at = text.index("\n", at) + 1
    return at


READ_FILE = Tool(
    "read_file",
    "Read a file or image. offset, limit: lines. symbol: as Class.method",
    ReadArguments,
    "read",
    _read_file,
)
