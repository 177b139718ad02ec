"""Anthropic's Messages."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Set
from typing import Any
from urllib.parse import quote

import msgspec

from sythoria_tui.domain.model import Message, Request, ToolCall, Usage
from sythoria_tui.providers.failures import Refusal
from sythoria_tui.providers.presets import Quirk
from sythoria_tui.providers.wire.base import (
    Exchange,
    Json,
    OpenCall,
    Stop,
    arguments_of,
    count,
    in_base64,
    in_order,
    temperature_field,
)

_STOPS: dict[str, Stop] = {
    "max_tokens": "length",
    "pause_turn": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refused",
}
_BREAKPOINT = {"cache_control": {"type": "ephemeral"}}
_NOTES_BETA = "thinking-display-updates-2026-08-18"
_LEAST_BUDGET = 1024
_BUDGETS = {"low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576, "max": 64_000}


class Messages(Exchange):
    """A thinking block is bound to all that came before it, so each is kept with a digest of that prefix."""

    route = "messages"

    def __init__(self, request: Request, quirks: Set[Quirk]) -> None:
        super().__init__(request, quirks)
        self._prefix = hashlib.sha256()
        self._layout: dict[int, Json] = {}  # these three are by block index
        self._thoughts: defaultdict[int, list[str]] = defaultdict(list)
        self._calls: dict[int, OpenCall] = {}
        self._counts: Json = {}
        self._thinking_is_notes = False
        self._notes: dict[int, str] = {}  # by block index: as each was shown, with the blank lines around it
        self._last_said: int | None = None  # the block that gave the latest text

    def body(self) -> Json:
        request = self.request
        # Otherwise a long argument is held back until it is whole, and minutes pass in silence.
        eager = {} if "no_eager_input" in self.quirks else {"eager_input_streaming": True}
        tools = [
            {"name": t.name, "description": t.description, "input_schema": t.parameters, **eager} for t in request.tools
        ]
        self._prefix.update(msgspec.json.encode([request.system, tools]))
        turns = self._turns()
        # The newest turn is written to the cache. The one before reads it, however many blocks lie between.
        for turn in [turn for turn in turns if turn["role"] == "user"][-2:]:
            turn["content"][-1] |= _BREAKPOINT
        body = {"model": request.model, "messages": turns, "max_tokens": request.max_output, "stream": True}
        if request.system:
            body["system"] = [{"type": "text", "text": request.system, **_BREAKPOINT}]
        body |= self._thinking() | temperature_field(request)
        if tools:
            body["tools"] = tools
            if not request.allow_calls:
                body["tool_choice"] = {"type": "none"}
        return body

    def _thinking(self) -> Json:
        effort, max_output = self.request.effort, self.request.max_output
        if "no_thinking" in self.quirks:
            if effort not in _BUDGETS or max_output <= _LEAST_BUDGET:
                return {}
            budget = max(min(_BUDGETS[effort], max_output * 3 // 4), _LEAST_BUDGET)  # the rest is for the answer
            return {"thinking": {"type": "enabled", "budget_tokens": budget}}
        if effort == "none":
            self._thinking_is_notes = "between_tools" in self.quirks
            return {"thinking": {"type": "between_tools" if self._thinking_is_notes else "disabled"}}
        display = {} if "no_display" in self.quirks else {"display": "summarized"}
        # Nothing would tell a note from a summary of reasoning, so the notes alone are asked for.
        if "notes_in_thinking" in self.quirks and self.request.tools:
            self._thinking_is_notes, self.betas, display = True, [_NOTES_BETA], {"display": "updates"}
        fields: Json = {"thinking": {"type": "adaptive", **display}}
        return fields | {"output_config": {"effort": effort}} if effort else fields

    def _turns(self) -> list[Json]:
        turns: list[Json] = []
        for message in self.request.messages:
            kept = message.opaque.data if message.opaque else None
            is_bound = kept and kept["prefix"] == self._prefix.hexdigest()
            blocks = (_as_written(message, kept) if kept and is_bound else []) or list(_blocks(message, []))
            role = "assistant" if message.role == "assistant" else "user"
            self._prefix.update(msgspec.json.encode([role, blocks], order="sorted"))
            if turns and turns[-1]["role"] == role:
                turns[-1]["content"] += blocks
            else:
                turns.append({"role": role, "content": blocks})
        return turns

    def read(self, frame: Json) -> None:
        if frame.get("error"):
            raise Refusal(200, frame)
        match frame.get("type"):
            case "content_block_delta":
                self._read_delta(frame["index"], frame["delta"])
            case "content_block_start":
                self._start_block(frame["index"], frame["content_block"])
            case "message_start":
                self._read_usage(frame["message"].get("usage"))
            case "message_delta":
                self._read_usage(frame.get("usage"))
                if reason := frame["delta"].get("stop_reason"):
                    if reason == "schema_enforcement_failed":
                        raise Refusal(200, {"message": "the model wrote an invalid tool call", "code": 500})
                    self.stop = _STOPS.get(reason, "done")
                    details = frame["delta"].get("stop_details") or {}
                    self.detail = ": ".join(filter(None, map(details.get, ("category", "explanation"))))
            case "message_stop":
                self.ended = True

    def _start_block(self, index: int, block: Json) -> None:
        if block["type"] == "text":
            self._layout[index] = {"slot": "text", "length": 0}
            self._read_delta(index, {"type": "text_delta", "text": block.get("text", "")})
        elif block["type"] == "tool_use":
            self._layout[index] = {"slot": "call"}
            self._calls[index] = call = OpenCall(block.get("id", ""), block["name"])
            call.add(block.get("input") or None)
            self.open_calls.append(call)
        elif block["type"] in ("thinking", "redacted_thinking"):
            self._layout[index] = block
            self._read_delta(index, {"type": "thinking_delta", "thinking": block.get("thinking", "")})

    def _read_delta(self, index: int, delta: Json) -> None:
        match delta["type"]:
            case "text_delta" if delta["text"]:
                if self._last_said in self._notes:
                    self._note(self._last_said, "\n\n")
                self._last_said = index
                self.text.append(delta["text"])
                self._layout.setdefault(index, {"slot": "text", "length": 0})["length"] += len(delta["text"])
            case "thinking_delta":
                self._thoughts[index].append(delta["thinking"])
                if not self._thinking_is_notes:
                    self.reasoning.append(delta["thinking"])
                elif delta["thinking"]:
                    self._note(index, "\n\n" * (self._last_said not in (None, index)) + delta["thinking"])
            case "signature_delta":
                self._layout[index]["signature"] = self._layout[index].get("signature", "") + delta["signature"]
            case "input_json_delta" if index in self._calls:
                self._calls[index].add(delta["partial_json"])

    def _note(self, index: int, text: str) -> None:
        self._notes[index], self._last_said = self._notes.get(index, "") + text, index
        self.text.append(text)

    def _read_usage(self, usage: Json | None) -> None:
        if not usage:
            return
        self._counts |= {name: value for name, value in usage.items() if value}
        cached = count(self._counts, "cache_read_input_tokens")
        written = count(self._counts, "cache_creation_input_tokens")
        fresh = count(self._counts, "input_tokens")
        self.usage = Usage(fresh + cached + written, count(self._counts, "output_tokens"), cached, written)

    def opaque(self) -> Any:
        layout = []
        for index, part in self._layout.items():
            if part.get("type") != "thinking":
                layout.append(part)
            elif part.get("signature"):  # a block that was cut off has none, and would be refused
                layout.append(part | {"thinking": "".join(self._thoughts[index])})
        if all("slot" in part for part in layout):
            return None
        notes = {"notes": list(self._notes.values())} if self._notes else {}
        return {"prefix": self._prefix.hexdigest(), "layout": layout, **notes}


class VertexMessages(Messages):
    """Vertex AI has the model in the route, and the version in the body."""

    def __init__(self, request: Request, quirks: Set[Quirk]) -> None:
        super().__init__(request, quirks)
        self.route = f"{quote(request.model.removeprefix('anthropic/'), safe='@')}:streamRawPredict"

    def body(self) -> Json:
        body = super().body() | {"anthropic_version": "vertex-2023-10-16"}
        del body["model"]
        return body


def _content(message: Message) -> list[Json]:
    """Claude does best with the images before the question."""
    sources = ({"type": "base64", "media_type": image.media_type, "data": in_base64(image)} for image in message.images)
    return [*({"type": "image", "source": source} for source in sources), {"type": "text", "text": message.text}]


def _as_written(message: Message, kept: Json) -> list[Json]:
    """With its thinking blocks. The notes among them were shown as text, and go back only once."""
    text = message.text
    for note in reversed(kept.get("notes", ())):
        before, _, after = text.rpartition(note)
        text = before + after
    return list(_blocks(msgspec.structs.replace(message, text=text), kept["layout"]))


def _blocks(message: Message, layout: list[Json]) -> Iterator[Json]:
    if message.role == "user":
        yield from _content(message)
    elif message.role == "tool":
        shown = _content(message) if message.images else message.text
        result = {"tool_use_id": message.call_id, "content": shown, "is_error": message.is_error}
        yield {"type": "tool_result", **result}
    else:
        for part, content in in_order(message, layout):
            if content is None:
                yield part
            elif isinstance(content, ToolCall):
                yield {"type": "tool_use", "id": content.id, "name": content.name, "input": arguments_of(content) or {}}
            else:
                yield {"type": "text", "text": content}
