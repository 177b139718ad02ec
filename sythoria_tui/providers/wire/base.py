"""What the four protocols share."""

import base64
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import msgspec

from sythoria_tui.domain.model import Image, Message, Request, ToolCall, Usage
from sythoria_tui.providers.frames import parse_json
from sythoria_tui.providers.presets import Quirk

Json = dict[str, Any]
Stop = Literal["done", "length", "refused"]
_LONGEST_CACHE_KEY = 64


@dataclass
class OpenCall:
    """A tool call whose arguments are still arriving."""

    id: str = ""
    name: str = ""
    fragments: list[str] = field(default_factory=list)

    def add(self, arguments: Any) -> None:
        if arguments is not None:
            self.fragments.append(arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode())


class Exchange(ABC):
    """One request and the reading of its reply."""

    route: str
    json_lines: ClassVar[bool] = False

    def __init__(self, request: Request, quirks: Set[Quirk]) -> None:
        self.request = request
        self.quirks = quirks
        self.text: list[str] = []  # not yet passed on; the caller empties these two
        self.reasoning: list[str] = []
        self.open_calls: list[OpenCall] = []
        self.usage: Usage | None = None
        self.stop: Stop | None = None
        self.detail = ""  # why it refused
        self.is_interim = False  # the model marked all that it said as a remark on the way
        self.betas: list[str] = []  # Anthropic's, as the body needs them
        self.ended = False  # no frame can follow

    @abstractmethod
    def body(self) -> Json: ...

    @abstractmethod
    def read(self, frame: Json) -> None:
        """Raises Refusal for an error inside the stream."""

    @abstractmethod
    def opaque(self) -> Any:
        """What the service needs back with this message, or None."""

    def is_news(self, frame: Json) -> bool:
        """False for a frame that only keeps the connection alive."""
        return frame.get("type") not in (None, "ping", "keepalive", "response.in_progress", "response.queued")

    def calls(self) -> tuple[ToolCall, ...]:
        calls: dict[str, ToolCall] = {}
        for call in self.open_calls:
            call_id = str(call.id) if call.id and str(call.id) not in calls else secrets.token_hex(5)[:9]
            calls[call_id] = ToolCall(call_id, str(call.name), "".join(call.fragments).strip() or "{}")
        return tuple(calls.values())


def arguments_of(call: ToolCall) -> Json | None:
    try:
        arguments = parse_json(call.arguments)
    except ValueError:
        return None
    return arguments if isinstance(arguments, dict) else None


def function_tools(request: Request) -> list[Json]:
    return [{"type": "function", "function": msgspec.structs.asdict(tool)} for tool in request.tools]


def in_base64(image: Image) -> str:
    return base64.b64encode(image.data).decode()


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{in_base64(image)}"


def cache_key_field(request: Request, quirks: Set[Quirk]) -> Json:
    wanted = request.cache_key and "no_cache_key" not in quirks
    return {"prompt_cache_key": request.cache_key[:_LONGEST_CACHE_KEY]} if wanted else {}


def temperature_field(request: Request) -> Json:
    return {} if request.temperature is None else {"temperature": request.temperature}


def count(fields: Json | None, *names: str) -> int:
    """The first of these token counts that is there."""
    return next((max(0, int(fields[name])) for name in names if fields and fields.get(name)), 0)


def in_order(message: Message, layout: list[Json]) -> Iterator[tuple[Json, str | ToolCall | None]]:
    """The message's text and calls, set between its reasoning blocks as the model first wrote them.

    A layout holds reasoning blocks whole, and a slot where each text or call stood: {"slot": "text", "length": 12}
    or {"slot": "call"}. The message may have been shortened since. Reasoning that nothing follows is left out.
    """
    text, calls = message.text, iter(message.calls)
    slots: list[Json] = [*layout, *({"slot": "call"} for _ in message.calls)]
    if not any(part.get("slot") == "text" for part in layout):
        slots.insert(next((n for n, part in enumerate(slots) if "slot" in part), len(slots)), {"slot": "text"})
    last_text = next(part for part in reversed(slots) if part.get("slot") == "text")
    waiting: list[Json] = []
    for part in slots:
        content: str | ToolCall | None
        if "slot" not in part:
            waiting.append(part)
            continue
        if part["slot"] == "call":
            content = next(calls, None)
        else:
            length = len(text) if part is last_text else part["length"]
            content, text = text[:length] if text[:length].strip() else None, text[length:]
        if content:
            yield from ((block, None) for block in waiting)
            waiting.clear()
            yield part, content
