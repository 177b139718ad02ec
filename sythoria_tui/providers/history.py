"""Fitting a conversation to a service's rules. Earlier messages never change when later ones are added."""

import hashlib
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Set
from itertools import groupby

from msgspec.structs import replace

from sythoria_tui.domain.model import Image, Message, Opaque, Request, ToolCall
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.providers.presets import Quirk, WireName

_ID = lazy_re(r"[A-Za-z0-9_-]{1,40}")
_SHORT_ID = lazy_re(r"[A-Za-z0-9]{9}")
_NOT_IN_A_NAME = lazy_re(r"[^A-Za-z0-9_-]")


def fitted(request: Request, wire: WireName, quirks: Set[Quirk], readable: Callable[[Opaque], bool]) -> Request:
    """Reasoning stays only on the messages whose opaque data is `readable`."""
    messages: Iterable[Message]
    messages = (m if m.opaque and readable(m.opaque) else _without_reasoning(m) for m in request.messages)
    messages = (m for m in messages if m.role == "tool" or m.calls or m.images or m.text.strip())
    messages = _with_valid_calls(messages, _SHORT_ID if "short_ids" in quirks else _ID)
    if "calls_unasked" in quirks and not (request.tools and request.allow_calls):
        request, messages = replace(request, tools=()), map(_as_prose, messages)
    if wire == "chat":
        messages = _images_after_results(messages)
    if "bridged_results" in quirks:
        messages = _bridged(messages)
    if "merged_roles" in quirks:
        messages = _merged(messages)
    return replace(request, messages=tuple(messages))


def _as_prose(message: Message) -> Message:
    """A model that sees no calls and no tools is the least likely to make one."""
    if message.role == "tool":
        return Message("user", f"[Result of {message.tool}]\n{message.text}", images=message.images)
    calls = [f"I ran {call.name} with {call.arguments}." for call in message.calls]
    return Message("assistant", "\n".join(filter(None, [message.text, *calls]))) if calls else message


def _images_after_results(messages: Iterable[Message]) -> Iterator[Message]:
    """A result holds only text, and nothing may come between the results of one step."""
    for is_result, group in groupby(messages, lambda message: message.role == "tool"):
        images: list[Image] = []
        for message in group:
            if is_result and message.images:
                images += message.images
                message = replace(message, images=())
            yield message
        if images:
            yield Message("user", "[The images of those results, in order]", images=tuple(images))


def _without_reasoning(message: Message) -> Message:
    return replace(message, reasoning="", opaque=None) if message.reasoning or message.opaque else message


def _with_valid_calls(messages: Iterable[Message], valid: re.Pattern[str]) -> Iterator[Message]:
    used: set[str] = set()
    unanswered: defaultdict[str, deque[ToolCall]] = defaultdict(deque)
    for message in messages:
        if message.role == "tool":
            call = unanswered[message.call_id].popleft()
            text = message.text if message.text.strip() else "(no output)"
            message = replace(message, text=text, call_id=call.id, tool=call.name)
        elif message.calls:
            calls = []
            for call in message.calls:
                new_id = call.id
                while new_id in used or not valid.fullmatch(new_id):
                    new_id = hashlib.sha256(f"{len(used)} {new_id}".encode()).hexdigest()[:9]
                used.add(new_id)
                # A model can invent a name that no service would take back.
                calls.append(ToolCall(new_id, _NOT_IN_A_NAME.sub("_", call.name[:64]) or "unnamed", call.arguments))
                unanswered[call.id].append(calls[-1])
            message = replace(message, calls=tuple(calls))
        yield message


def _bridged(messages: Iterable[Message]) -> Iterator[Message]:
    previous = ""
    for message in messages:
        if (previous, message.role) == ("tool", "user"):
            yield Message("assistant", "I have the results.")
        previous = message.role
        yield message


def _merged(messages: Iterable[Message]) -> Iterator[Message]:
    for role, group in groupby(messages, lambda message: message.role):
        run = list(group)
        if role == "tool" or len(run) == 1:
            yield from run
        else:  # only the last can have calls, since results follow them
            text = "\n\n".join(message.text for message in run if message.text)
            yield replace(run[-1], text=text, images=tuple(image for message in run for image in message.images))
