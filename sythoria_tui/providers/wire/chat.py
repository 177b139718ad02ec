"""OpenAI's Chat Completions, and the dialects of the services that copy it."""

from collections.abc import Set
from typing import Any

from sythoria_tui.domain.model import Message, ReasoningDelta, Request, TextDelta, Usage
from sythoria_tui.domain.thinking import Thinking
from sythoria_tui.providers.failures import Refusal
from sythoria_tui.providers.presets import Quirk
from sythoria_tui.providers.wire.base import (
    Exchange,
    Json,
    OpenCall,
    Stop,
    cache_key_field,
    count,
    data_url,
    function_tools,
    temperature_field,
)
from sythoria_tui.providers.wire.chat_reasoning import joined_details, reasoning_fields, replayable_details

_STOPS: dict[str, Stop] = {"length": "length", "model_length": "length", "content_filter": "refused"}
_FAILED = ("error", "insufficient_system_resource", "aborted", "abort")
_MALFORMED = "MALFORMED_FUNCTION_CALL"
_FOREIGN_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class Chat(Exchange):
    route = "chat/completions"

    def __init__(self, request: Request, quirks: Set[Quirk]) -> None:
        super().__init__(request, quirks)
        self._by_index: dict[int, int] = {}  # a delta's index to its place in open_calls
        self._reasoning_field = ""  # reasoning goes back the way it came
        self._details: list[Json] = []  # OpenRouter's signed reasoning
        self._signature = ""  # Mistral's
        self._extras: dict[str, Json] = {}  # Gemini's signatures, by the call's place
        # Gemini's thoughts come in the text. They are set apart here, so that a failure after them is still retried.
        self._thoughts = Thinking() if "hidden_thoughts" in quirks else None
        self._has_tags = False

    def body(self) -> Json:
        request, quirks = self.request, self.quirks
        messages = [{"role": "system", "content": request.system}] if request.system else []
        messages += map(self._message, request.messages)
        if "claude_breakpoints" in quirks and "claude" in request.model:
            _mark_for_cache(messages[0], messages[-1])
        limit = "max_completion_tokens" if "max_completion_tokens" in quirks else "max_tokens"
        publisher = "google/" if "publisher_in_name" in quirks and "/" not in request.model else ""
        body = {"model": publisher + request.model, "messages": messages, "stream": True, limit: request.max_output}
        body |= reasoning_fields(request, quirks) | temperature_field(request)
        if "cache_key" in quirks:
            body |= cache_key_field(request, quirks)
        if "no_stream_options" not in quirks:
            body["stream_options"] = {"include_usage": True}
        if "compresses" in quirks:
            body["plugins"] = [{"id": "context-compression", "enabled": False}]
        if request.tools:
            body["tools"] = function_tools(request)
            if not request.allow_calls:
                body["tool_choice"] = "none"
        return body

    def _message(self, message: Message) -> Json:
        sent: Json = {"role": message.role, "content": message.text}
        if message.role == "tool":
            sent["tool_call_id"] = message.call_id
        if message.images:
            images = ({"type": "image_url", "image_url": {"url": data_url(image)}} for image in message.images)
            sent["content"] = [{"type": "text", "text": message.text}, *images]
        if message.role != "assistant":
            return sent
        kept = message.opaque.data if message.opaque else {}
        if kept.get("details"):
            if details := replayable_details(kept["details"], self.request.model):
                sent["reasoning_details"] = details
        elif kept.get("field") == "content" and (message.reasoning or kept.get("signature")):
            signed = {"signature": kept["signature"]} if kept.get("signature") else {}
            sent["content"] = [
                {"type": "thinking", "thinking": [{"type": "text", "text": message.reasoning}], **signed}
            ]
            sent["content"] += [{"type": "text", "text": message.text}] if message.text else []
        elif kept.get("field") and message.reasoning:
            sent[kept["field"]] = message.reasoning
        if "reasoning_required" in self.quirks:
            sent.setdefault("reasoning_content", " ")
        for place, call in enumerate(message.calls):
            entry = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            if extra := kept.get("extras", {}).get(str(place)):
                entry["extra_content"] = extra
            elif place == 0 and "signature_required" in self.quirks:
                entry["extra_content"] = _FOREIGN_SIGNATURE
            sent.setdefault("tool_calls", []).append(entry)
        return sent

    def read(self, frame: Json) -> None:
        groq = frame.get("x_groq") or {}
        if frame.get("error") or frame.get("object") == "error" or groq.get("error"):
            raise Refusal(200, groq if groq.get("error") else frame)
        if usage := frame.get("usage") or groq.get("usage"):
            self.usage = _usage(usage, self.quirks)
        if not frame.get("choices"):
            return
        choice = frame["choices"][0]
        delta = choice.get("delta") or choice.get("message") or {}  # a server may ignore "stream"
        self._read_reasoning(delta)
        content = delta.get("content") or delta.get("refusal")
        if content and isinstance(content, str):
            self._read_text(content, ((delta.get("extra_content") or {}).get("google") or {}).get("thought") is True)
        elif content:
            self._read_parts(content)
        for call in delta.get("tool_calls") or ():
            self._read_call(call)
        if reason := choice.get("finish_reason"):
            if reason in _FAILED:
                raise Refusal(200, choice.get("error") or {"message": f"it stopped with {reason}", "code": 500})
            if _MALFORMED in reason:
                raise Refusal(200, {"message": f"the model wrote an invalid tool call: {_MALFORMED}", "code": 500})
            if self._thoughts:
                self._sort(self._thoughts.finish())
                self._thoughts = None
            kind, _, self.detail = reason.partition(": ")  # Gemini adds the filter's name
            self.stop = self.stop if self.stop == "length" else _STOPS.get(kind, "done")

    def is_news(self, frame: Json) -> bool:
        deltas = (choice.get("delta") or {} for choice in frame.get("choices") or ())
        return any(value for delta in deltas for name, value in delta.items() if name != "role")

    def _read_reasoning(self, delta: Json) -> None:
        self._details += map(dict, delta.get("reasoning_details") or ())
        for field in ("reasoning_content", "reasoning"):
            if thought := delta.get(field):
                self._reasoning_field = field
                self.reasoning.append(thought)
                return

    def _read_text(self, text: str, is_thought: bool) -> None:
        self._has_tags = self._has_tags or text.startswith("<thought>")
        if is_thought and not self._has_tags:  # Vertex AI only marks them
            self.reasoning.append(text)
        elif self._thoughts:
            self._sort(self._thoughts.feed(text))
        else:
            self.text.append(text)

    def _sort(self, deltas: list[TextDelta | ReasoningDelta]) -> None:
        for delta in deltas:
            (self.text if isinstance(delta, TextDelta) else self.reasoning).append(delta.text)

    def _read_parts(self, content: list[Json]) -> None:
        for part in content:  # Mistral
            if part.get("type") == "thinking":
                self._reasoning_field = "content"
                self._signature = part.get("signature") or self._signature
                self.reasoning += (piece.get("text", "") for piece in part.get("thinking") or ())
            else:
                self.text.append(part.get("text", ""))

    def _read_call(self, delta: Json) -> None:
        function = delta.get("function") or {}
        call_id = "" if delta.get("id") in (None, "null") else delta["id"]
        name, index = function.get("name") or "", delta.get("index") or 0
        if index not in self._by_index or _starts_anew(self.open_calls[self._by_index[index]], call_id, function):
            self._by_index[index] = len(self.open_calls)
            self.open_calls.append(OpenCall())
        call = self.open_calls[self._by_index[index]]
        call.id, call.name = call.id or call_id, call.name or name
        call.add(function.get("arguments") or None)
        if extra := delta.get("extra_content"):
            self._extras[str(self._by_index[index])] = extra

    def opaque(self) -> Any:
        kept = {
            "field": self._reasoning_field,
            "details": joined_details(self._details),
            "extras": self._extras,
            "signature": self._signature,
        }
        return {name: value for name, value in kept.items() if value} or None


def _starts_anew(call: OpenCall, call_id: str, function: Json) -> bool:
    """Gemini and Mistral send whole calls under one index, some without an id. Others repeat the name or the id."""
    if not function.get("name") or not call.name:
        return False
    if call_id and call.id:
        return call_id != call.id
    arguments = function.get("arguments") or ""
    opens = not isinstance(arguments, str) or arguments.lstrip().startswith("{")
    return opens and bool(call.fragments) and call.fragments[-1].rstrip().endswith("}")


def _mark_for_cache(*messages: Json) -> None:
    for message in messages:
        if isinstance(message["content"], str):
            message["content"] = [{"type": "text", "text": message["content"]}]
        message["content"][0]["cache_control"] = {"type": "ephemeral"}  # only text takes the mark


def _usage(usage: Json, quirks: Set[Quirk]) -> Usage:
    details, cost = usage.get("prompt_tokens_details"), usage.get("cost")
    prompt = count(usage, "prompt_tokens")
    output = count(usage, "completion_tokens")
    if "reasoning_uncounted" in quirks:
        output += count(usage.get("completion_tokens_details"), "reasoning_tokens")
    return Usage(
        input=prompt,
        output=max(output, count(usage, "total_tokens") - prompt),  # Gemini omits thoughts
        cached=count(details, "cached_tokens") or count(usage, "prompt_cache_hit_tokens"),
        cache_written=count(details, "cache_write_tokens"),
        cost=float(cost) if isinstance(cost, int | float) else None,
    )
