"""OpenAI's Responses, with nothing stored on the server."""

from collections.abc import Iterator, Set
from typing import Any

from msgspec.structs import asdict

from sythoria_tui.domain.model import Message, Request, ToolCall, Usage
from sythoria_tui.providers.failures import Refusal
from sythoria_tui.providers.presets import Quirk
from sythoria_tui.providers.wire.base import (
    Exchange,
    Json,
    OpenCall,
    cache_key_field,
    count,
    data_url,
    in_order,
    temperature_field,
)

_LEAST_OUTPUT = 16


class Responses(Exchange):
    route = "responses"

    def __init__(self, request: Request, quirks: Set[Quirk]) -> None:
        super().__init__(request, quirks)
        self._unfinished: dict[Any, OpenCall] = {}  # by item id
        self._layout: list[Json] = []
        self._has_thought = False
        self._gap = ""  # before the text of the message that is open, or comes next
        self._has_gap = False

    def body(self) -> Json:
        request = self.request
        body = {
            "model": request.model,
            "input": [item for message in request.messages for item in _items(message)],
            "max_output_tokens": max(request.max_output, _LEAST_OUTPUT),
            "stream": True,
            "store": False,
        }
        if request.system:
            body["instructions"] = request.system
        body |= cache_key_field(request, self.quirks) | temperature_field(request)
        reasoning: Json = {"effort": request.effort} if request.effort else {}
        if "no_thinking" not in self.quirks:
            reasoning["summary"], body["include"] = "auto", ["reasoning.encrypted_content"]
        if reasoning:
            body["reasoning"] = reasoning
        if request.tools:
            # Strict, the default, would make every optional argument required.
            body["tools"] = [{"type": "function", **asdict(tool), "strict": False} for tool in request.tools]
            if not request.allow_calls:
                body["tool_choice"] = "none"
        return body

    def read(self, frame: Json) -> None:
        if frame.get("error") or frame.get("type") == "error":
            raise Refusal(200, frame)
        match frame.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self.text.append(frame["delta"] if self._has_gap else self._gap + frame["delta"])
                self._has_gap = True
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self._has_thought = True
                self.reasoning.append(frame["delta"])
            case "response.reasoning_summary_part.added" if self._has_thought:
                self.reasoning.append("\n\n")
            case "response.output_item.added" if frame["item"]["type"] == "function_call":
                self._call(frame["item"])
            case "response.function_call_arguments.delta" if frame.get("item_id") in self._unfinished:
                self._unfinished[frame["item_id"]].add(frame["delta"])
            case "response.output_item.done":
                self._read_item(frame["item"])
            case "response.failed":
                raise Refusal(200, frame["response"].get("error") or {"message": "the response failed", "code": 500})
            case "response.completed" | "response.incomplete":
                self._read_end(frame["response"], whole=frame["type"] == "response.completed")

    def _call(self, item: Json) -> OpenCall:
        key = item.get("id") or item.get("call_id")
        if key not in self._unfinished:
            self._unfinished[key] = OpenCall(item.get("call_id", ""), item.get("name", ""))
            self.open_calls.append(self._unfinished[key])
        return self._unfinished[key]

    def _read_item(self, item: Json) -> None:
        fields = {name: item[name] for name in ("id", "phase") if item.get(name)}
        if item["type"] == "function_call":
            call = self._call(item)
            call.fragments = [item["arguments"]] if item.get("arguments") else call.fragments
            self._layout.append({"slot": "call", "fields": fields})
        elif item["type"] == "message":
            length = sum(len(part.get("text") or part.get("refusal") or "") for part in item.get("content") or ())
            gap = self._gap * self._has_gap
            self._layout.append({"slot": "text", "length": len(gap) + length, "gap": gap, "fields": fields})
            self._gap, self._has_gap = "\n\n" if self._has_gap else self._gap, False
            self.is_interim = item.get("phase") == "commentary"
        elif item["type"] == "reasoning" and item.get("encrypted_content"):  # a bare id names nothing that is stored
            self._layout.append({name: value for name, value in item.items() if name != "status" and value is not None})

    def _read_end(self, response: Json, *, whole: bool) -> None:
        if usage := response.get("usage"):
            details = usage.get("input_tokens_details")
            self.usage = Usage(
                input=count(usage, "input_tokens"),
                output=count(usage, "output_tokens"),
                cached=count(details, "cached_tokens"),
                cache_written=count(details, "cache_write_tokens"),
            )
        # llama.cpp calls a reply complete even when the limit cut it off.
        whole = whole and not (self.usage and self.usage.output >= max(self.request.max_output, _LEAST_OUTPUT))
        if (response.get("incomplete_details") or {}).get("reason") == "content_filter":
            self.stop = "refused"
        else:
            self.stop = "done" if whole and response.get("status") != "incomplete" else "length"
        self.ended = True

    def opaque(self) -> Any:
        if any("slot" not in part for part in self._layout):
            return self._layout
        # An item's id is refused without the reasoning that led to it.
        phased = [
            part | {"fields": {name: value for name, value in part["fields"].items() if name == "phase"}}
            for part in self._layout
        ]
        return phased if any(part["fields"] for part in phased) else None


def _content(message: Message) -> str | list[Json]:
    images = [{"type": "input_image", "image_url": data_url(image), "detail": "auto"} for image in message.images]
    return [{"type": "input_text", "text": message.text}, *images] if images else message.text


def _items(message: Message) -> Iterator[Json]:
    if message.role == "user":
        yield {"role": "user", "content": _content(message)}
    elif message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.call_id, "output": _content(message)}
    else:
        for part, content in in_order(message, message.opaque.data if message.opaque else []):
            if content is None:
                yield part
            elif isinstance(content, ToolCall):
                call = {"call_id": content.id, "name": content.name, "arguments": content.arguments}
                yield {"type": "function_call", **call, **part.get("fields", {})}
            else:
                text = content.removeprefix(part.get("gap", ""))
                said = {"content": [{"type": "output_text", "text": text, "annotations": []}]}
                yield {"type": "message", "role": "assistant", "status": "completed", **said, **part.get("fields", {})}
