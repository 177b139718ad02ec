"""Structural summaries of tool results that are too large to send whole."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from sythoria_tui.context.failures import find_failures, without_library_code
from sythoria_tui.context.shorten import Cost, ends, fitted, largest, recall_advice, shortened
from sythoria_tui.context.tokens import count, within
from sythoria_tui.domain.entries import ToolResult
from sythoria_tui.domain.text import counted, page_note

_HIT = re.compile(r"^(.{1,500}?):\d+:", re.M)
_PAGE_NOTE = re.compile(r"\[Lines? \d+.* of (\d+).*\]")
_LONGEST_ENDING = 240
_KEYS_NAMED = 40
_ITEMS_SAMPLED = 200
_DEPTHS = (4, 3, 2, 1)


def digest(result: ToolResult, room: int, cost: Cost) -> str:
    text, advice = result.text, recall_advice(result.seq)
    outlines = _json_outlines(text)
    failures = find_failures(text, result.is_error) if result.shape == "output" and not outlines else None
    hits = Counter(_HIT.findall(text)) if result.shape == "search" else Counter()

    def render(size: int) -> str:
        lead = ""
        if outlines:
            outline = next((each for each in outlines if len(each) <= size // 2), outlines[-1][: size // 2])
            lead = f"[JSON of this shape: {outline}]\n"
        elif hits:
            files = _leading((f"{path}: {number}" for path, number in hits.most_common()), size // 2)
            lead = "\n".join([f"[{counted(hits.total(), 'hit')} in {counted(len(hits), 'file')}]", *files, "[Hits:]\n"])
        elif failures:
            return failures.render(size, advice)
        return lead + ends(text, max(size - len(lead), 0), advice)

    return fitted(render, len(text) - 1, room, cost)


def failure_digest(output: str, tokens: int, advice: str = "") -> str:
    """What went wrong, from the output of a command that failed. It blocks while it counts."""
    if within(shorter := without_library_code(output), tokens):
        return shorter
    if failures := find_failures(output, failed=True):
        return fitted(lambda size: failures.render(size, advice), len(output) - 1, tokens, count)
    return shortened(output, tokens, count, advice)


def first_lines(read: ToolResult, room: int, cost: Cost) -> tuple[str, int]:
    """A shorter page of a file, which names the one offset that goes on from it, and how many lines it holds."""
    rows, excerpt, first = read.text.removesuffix("\n").split("\n"), read.excerpt, read.first_line
    if excerpt:
        length, total = excerpt.last - excerpt.first + 1, excerpt.total
    elif paged := _PAGE_NOTE.fullmatch(rows[-1]):
        length, total = len(rows) - 1, int(paged[1])
    else:
        length, total = len(rows), first + len(rows) - 1
    notes = [row for row in rows[length:] if row.startswith("[") and not _PAGE_NOTE.fullmatch(row)]
    body = "\n".join(rows[: max(length, 1)])

    def kept(size: int) -> str:
        return body[: body.rfind("\n", 0, size) + 1]

    def page(size: int) -> str:
        last = first + kept(size).count("\n") - 1
        return kept(size) + "\n".join([*notes, page_note(first, last, total)])

    size = largest(page, len(body), room, cost)
    if lines := kept(size).count("\n"):
        return page(size), lines
    return shortened(body, room, cost, recall_advice(read.seq)), 0


def _leading(lines: Iterable[str], size: int) -> Iterator[str]:
    for line in lines:
        size -= len(line) + 1
        if size < 0:
            return
        yield line


def _json_outlines(text: str) -> list[str]:
    """From the most detailed to the least; none where the text is not JSON. A tool's closing line may follow it."""
    text = text.lstrip()
    if not text.startswith(("{", "[")):
        return []
    try:
        value, end = json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError):
        return []
    return [_outline(value, depth) for depth in _DEPTHS] if len(text) - end < _LONGEST_ENDING < end else []


def _outline(value: object, depth: int) -> str:
    if isinstance(value, list):
        if not value or not depth:
            return f"[{counted(len(value), 'item')}]"
        sample = value[:_ITEMS_SAMPLED]
        merged = {key: inner for item in sample if isinstance(item, dict) for key, inner in item.items()}
        return f"[{counted(len(value), 'item')} like {_outline(merged or value[0], depth - 1)}]"
    if isinstance(value, dict):
        if not depth:
            return f"{{{counted(len(value), 'key')}}}"
        fields = [f"{key[:60]}: {_outline(inner, depth - 1)}" for key, inner in islice(value.items(), _KEYS_NAMED)]
        more = [f"… {len(value):,} keys in all"] if len(value) > _KEYS_NAMED else []
        return "{" + ", ".join(fields + more) + "}"
    return "string" if isinstance(value, str) and len(value) > 40 else json.dumps(value, ensure_ascii=False)[:50]
