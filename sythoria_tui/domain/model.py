"""What is sent to a model and what comes back, in no service's dialect."""

import math
from collections.abc import AsyncGenerator
from typing import Any, Literal, Protocol, get_args

from msgspec import Struct

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)  # from the least to the most
LOCAL = "local"  # the provider that is the built-in model
NO_MODEL = (
    "No model is set up. Use --local for the built-in one, --base-url URL for a server, "
    "or --provider NAME with its key. In the app, :model leads you through it."
)


class ModelChoice(Struct, frozen=True, omit_defaults=True):
    provider: str
    model: str
    effort: Effort | None = None  # None is the model's own default


class Window(Struct, frozen=True):
    tokens: int
    source: str = "server"  # or "configured", "model table", "overflow error", "assumed"
    max_output: int | None = None
    vision: bool | None = None  # None is unknown
    price_step: int | None = None  # a request with more input than this costs more a token


class Prices(Struct, frozen=True):
    """US dollars for one token of input, below any price step."""

    input: float
    cached: float
    cache_write: float


class Usage(Struct, frozen=True, omit_defaults=True):
    input: int = 0  # cached tokens included
    output: int = 0
    cached: int = 0
    cache_written: int = 0
    cost: float | None = None  # in US dollars; None is unknown, never zero


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: str  # as the model wrote it; in a Request, always a JSON object


class Opaque(Struct, frozen=True):
    """Reasoning data that only the service which wrote it can read."""

    origin: str
    data: Any


class Image(Struct, frozen=True, omit_defaults=True):
    """An entry holds it without `data`, which the store keeps once, under `key`."""

    key: str
    media_type: str
    width: int
    height: int
    data: bytes = b""

    @property
    def tokens(self) -> int:
        """By Anthropic's rule, the dearest for a large image. Others charge a least price for a small one."""
        return max(math.ceil(self.width / 28) * math.ceil(self.height / 28), 256)


class Message(Struct, frozen=True, omit_defaults=True):
    role: Literal["user", "assistant", "tool"]
    text: str
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    tool: str = ""
    is_error: bool = False
    reasoning: str = ""
    opaque: Opaque | None = None
    images: tuple[Image, ...] = ()


class Request(Struct, frozen=True, kw_only=True):
    """Starts with a user message, and each call is followed by its result. Roles may repeat."""

    model: str
    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    allow_calls: bool = True  # off keeps the definitions, and so the cache, but forbids their use
    max_output: int
    window: int
    cache_key: str = ""
    effort: Effort | None = None
    temperature: float | None = None
    extra_body: dict[str, str] = {}  # further fields, for a service that is known to take them

    @property
    def image_keys(self) -> frozenset[str]:
        return frozenset(image.key for message in self.messages for image in message.images)


class TextDelta(Struct, frozen=True):
    text: str


class ReasoningDelta(Struct, frozen=True):
    text: str


class Retrying(Struct, frozen=True):
    """A wait before another try. It voids the text and the reasoning so far."""

    seconds: float
    attempt: int
    reason: str


class Completion(Struct, frozen=True, kw_only=True):
    """The last chunk of a stream. Text and reasoning are the deltas before it, joined."""

    calls: tuple[ToolCall, ...] = ()
    stop: Literal["done", "length", "refused"] = "done"  # calls are run only when done
    usage: Usage | None = None
    opaque: Opaque | None = None
    detail: str = ""  # the service's reason for a refusal
    interim: bool = False  # the model marked its words as a remark on the way, and not as its answer


Chunk = TextDelta | ReasoningDelta | Retrying | Completion


class Provider(Protocol):
    def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """Ends with a Completion or raises ProviderError. Closing it closes the connection."""

    async def window(self, model: str) -> Window | None:
        """The model's window, or None where it cannot be learned."""


class ModelInfo(Struct, frozen=True):
    id: str
    window: int | None = None


class Offer(Struct, frozen=True):
    """A way to reach a model that was found on this machine."""

    provider: str
    label: str
    base_url: str | None = None  # set where it is not the provider's usual one


class ReadyModel(Struct, frozen=True):
    provider: Provider
    name: str
    window: Window
    effort: Effort | None = None
    temperature: float | None = None
    priced: bool = False  # its responses are expected to say what they cost
    prices: Prices | None = None
    takes_images: bool = True  # False for a host's provider, which would drop them unseen unless its window says vision
    guided: bool = False  # it writes code better than calls, so on the way to a goal they are made for it
