"""Structural summaries of tool results that are too large to send whole."""

import json
from itertools import islice

from sythoria_tui.context.failures import find_failures, without_library_code
from sythoria_tui.context.search_digest import Hits
from sythoria_tui.context.shorten import Cost, ends, fitted, recall_advice, shortened
from sythoria_tui.context.tokens import count, within
from sythoria_tui.domain.entries import ToolResult
from sythoria_tui.domain.text import counted

_LONGEST_ENDING = 240
_KEYS_NAMED = 40
_ITEMS_SAMPLED = 200
_DEPTHS = (4, 3, 2, 1)


def digest(result: ToolResult, room: int, cost: Cost) -> str:
    text, advice = result.text, recall_advice(result.seq)
    outlines = _json_outlines(text)
    failures = find_failures(text, result.is_error) if result.shape == "output" and not outlines else None
    if result.shape == "search" and (hits := Hits(text, advice)).files:
        own = f"\n{result.advice}" if result.advice else ""
        if cost(shorter := fitted(hits.render, len(text) - 1, room - cost(own), cost) + own) <= room:
            return shorter

    def render(size: int) -> str:
        lead = ""
        if outlines:
            outline = next((each for each in outlines if len(each) <= size // 2), outlines[-1][: size // 2])
            lead = f"[JSON of this shape: {outline}]\n"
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
