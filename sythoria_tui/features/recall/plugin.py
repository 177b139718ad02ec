"""The tool with which a model reads what has left its window."""

import asyncio
import re
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.context.shorten import largest
from sythoria_tui.context.tokens import measure
from sythoria_tui.context.transcript import Transcript
from sythoria_tui.domain.entries import Afresh, AssistantMessage, Entry, MessageEntry, ToolResult, full_text, speaker
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.tools import Tool, ToolContext, ToolOutput

NAME = "recall"
_HITS = 12
_WORDS = 32
_LONGEST_QUERY = 2000
_BEFORE, _AFTER = 120, 280  # characters around a match


class _Arguments(Struct, frozen=True):
    query: str
    offset: Annotated[int, Meta(ge=0)] = 0


class Recall(Plugin):
    SERVES_EVERY_HOST = True

    def tools(self, agent: Agent) -> list[Tool]:
        return [recall_tool(agent.transcript)]


def recall_tool(transcript: Transcript) -> Tool:
    async def recall(arguments: _Arguments, context: ToolContext) -> ToolOutput:
        query, entries, room = arguments.query.strip(), transcript.entries[:], context.result_tokens
        entries[: transcript.view.origin] = [Afresh()] * transcript.view.origin  # a builder's earlier items
        if not query or len(query) > _LONGEST_QUERY:
            raise ToolError(f'Give up to {_LONGEST_QUERY:,} characters to look for, or "#N" for message N.')
        if number := re.fullmatch(r"#([0-9]{1,9})", query):
            entry = entries[int(number[1]) - 1] if 0 < int(number[1]) <= len(entries) else None
            if isinstance(entry, MessageEntry):
                return await asyncio.to_thread(_page, entry, arguments.offset, room)
        words = list(dict.fromkeys(re.findall(r"\w+", query)))[:_WORDS]
        ranked = await transcript.store.search(transcript.record.id, words, _HITS * 4)
        return ToolOutput(await asyncio.to_thread(_hits, entries, query, words, ranked, room), shape="report")

    description = "Search this conversation, cut parts too. #N gives message N."
    return Tool(NAME, description, _Arguments, "read", recall)


def _cost(text: str) -> int:
    return measure(text).worst


def _page(entry: MessageEntry, offset: int, room: int) -> ToolOutput:
    text = full_text(entry)
    if offset and offset >= len(text):
        raise ToolError(f"Message #{entry.seq} has only {len(text):,} characters.")
    end = offset + max(1, largest(lambda size: text[offset : offset + size], len(text) - offset, room, _cost))
    more = (
        f'\n[{len(text) - end:,} more characters: recall "#{entry.seq}" with offset={end}]' if end < len(text) else ""
    )
    return ToolOutput(f"[#{entry.seq} {speaker(entry)}]\n{text[offset:end]}{more}", shape="report", advice=more)


def _hits(entries: Sequence[Entry], query: str, words: list[str], ranked: list[int], room: int) -> str:
    """Messages that hold the very phrase come first: the index knows no punctuation, and no Chinese words."""
    phrase = re.compile(re.escape(query), re.I)
    messages = [entry for entry in entries if isinstance(entry, MessageEntry)]
    asking = next((entry for entry in reversed(messages) if isinstance(entry, AssistantMessage)), None)
    texts = {entry.seq: text for entry in messages if entry is not asking and (text := _said(entry))}
    # The index also holds the queries of earlier calls.
    ranked = [seq for seq in ranked if seq in texts and _said_itself(entries[seq - 1], texts[seq], words)]
    exact = [seq for seq, text in texts.items() if phrase.search(text)]
    if len(exact) > _HITS:  # the newest are likely still in the window, so half are the oldest
        exact = exact[: _HITS // 2] + exact[-_HITS // 2 :]
    lines: list[str] = []
    for seq in list(dict.fromkeys([*exact, *ranked]))[:_HITS]:
        text, entry = texts[seq], entries[seq - 1]
        assert isinstance(entry, MessageEntry)
        start = max((match.start() if (match := phrase.search(text)) else _rarest_word(text, words)) - _BEFORE, 0)
        line = f"[#{seq} {speaker(entry)}, offset {start} of {len(text)}]\n{text[start : start + _BEFORE + _AFTER]}"
        room -= _cost(line)
        if lines and room < 0:
            break
        lines.append(line)
    if not lines:
        return "Nothing in this conversation matches. Try other words."
    return "\n\n".join(lines if exact else ["No message has that phrase. These have some of its words:", *lines])


def _rarest_word(text: str, words: list[str]) -> int:
    lowered = text.lower()
    present = [word for word in map(str.lower, words) if word in lowered]
    return lowered.index(min(present, key=lambda word: (lowered.count(word), -len(word)))) if present else 0


def _said(entry: MessageEntry) -> str:
    """Without this tool's own calls and results, which would make any query seem to have been said."""
    if isinstance(entry, AssistantMessage):
        return full_text(replace(entry, calls=tuple(call for call in entry.calls if call.name != NAME)))
    return "" if isinstance(entry, ToolResult) and entry.tool == NAME else full_text(entry)


def _said_itself(entry: Entry, text: str, words: list[str]) -> bool:
    recalls = isinstance(entry, AssistantMessage) and any(call.name == NAME for call in entry.calls)
    return not recalls or any(word.lower() in text.lower() for word in words)


PLUGINS = (Recall,)
