"""The shorter form of one message."""

import json

from msgspec.structs import replace

from sythoria_tui.context.digest import digest
from sythoria_tui.context.failures import find_failures
from sythoria_tui.context.image_store import images_of
from sythoria_tui.context.messages import CALL_FRAMING, FRAMING, Item, parse_arguments
from sythoria_tui.context.pages import Page
from sythoria_tui.context.shorten import Cost, ends, fair_share, fitted, recall_advice, shortened
from sythoria_tui.domain.entries import (
    AssistantMessage,
    Attachment,
    Clip,
    Fate,
    MessageEntry,
    ToolResult,
    UserMessage,
    appended,
    full_text,
)
from sythoria_tui.domain.model import ToolCall
from sythoria_tui.domain.text import counted

_SHORT_VALUE = 80  # cutting a path or a name saves nothing
_PLAIN_STUB = 45  # tokens; of old output that reports no failure, it is enough to know what it was
_STUBS_FOR_ADDENDUM = 4
_STUBS_FOR_FAILURES = 5
_TEXT_BESIDE_IMAGES = 80


def clipped(item: Item, room: int, cost: Cost, fresh: bool) -> Clip:
    """Always made from the whole entry, so that cuts do not pile up. Images that the model has seen go first."""
    entry, room = item.entry, room - FRAMING
    advice = recall_advice(entry.seq)
    if isinstance(entry, AssistantMessage):
        whole = Item(entry).message
        sizes = [cost(whole.text), *(cost(call.arguments) for call in whole.calls)]
        share = fair_share(sizes, room - sum(CALL_FRAMING + cost(call.name) for call in whole.calls))
        calls = tuple(_shorter_call(call, share, cost, advice) for call in whole.calls)
        return Clip(of=entry.seq, text=shortened(whole.text, share, cost, advice), calls=calls)
    images = list(item.message.images if fresh else ())
    while images and sum(image.tokens for image in images) > room - _TEXT_BESIDE_IMAGES:
        images.pop()
    lost = _lost_images(entry, len(images))
    room -= sum(image.tokens for image in images) + cost(lost)
    clip = Clip(of=entry.seq, text="", images=tuple(images))
    if isinstance(entry, ToolResult):
        addendum = shortened(entry.addendum, max(room - cost(entry.text), room * 3 // 4), cost, advice)
        if cost(addendum) > room:  # not even its marker fits, and the text's own leads to it too
            addendum = ""
        text, lines = _result(item, entry, room - cost(addendum) - bool(addendum), cost, fresh)
        fate: Fate = "condensed" if text == entry.text else "summarized"
        return replace(clip, text=appended(text + lost, addendum), fate=fate, lines=lines)
    if isinstance(entry, UserMessage) and entry.attachments:
        return replace(clip, text=_with_attachments(entry, room, cost) + lost)
    return replace(clip, text=shortened(entry.text, room, cost, advice))


def trimmed(item: Item, stub: int, cost: Cost) -> Clip:
    """Old tool output, or an old message's call arguments, cut to a stub."""
    entry, advice = item.entry, recall_advice(item.seq)
    if isinstance(entry, ToolResult):
        # An addendum may be a folder's instructions, which still hold.
        addendum = shortened(entry.addendum, stub * _STUBS_FOR_ADDENDUM, cost, advice)
        if is_echo(item):  # the call beside it says what was changed, and the file what is there now
            text, lines = entry.text.partition("\n")[0] + "\n[… cut; read the file if needed …]", None
        else:
            text, lines = _result(item, entry, _stub_for(entry, stub, cost), cost, fresh=False)
        return Clip(of=item.seq, text=appended(text + _lost_images(entry, 0), addendum), lines=lines)
    calls = tuple(_shorter_call(call, stub, cost, advice) for call in Item(entry).message.calls)
    return Clip(of=item.seq, text=item.message.text, calls=calls)


def is_echo(item: Item) -> bool:
    """Whether it is an edit's result, which shows the changed lines."""
    entry = item.entry
    return isinstance(entry, ToolResult) and entry.excerpt is not None and bool(entry.excerpt.edited)


def is_trimmed_output(item: Item) -> bool:
    """One that names many failures is larger than a stub, and still as short as it gets."""
    entry = item.entry
    is_output = isinstance(entry, ToolResult) and entry.shape == "output" and not (entry.addendum or entry.images)
    return is_output and item.fate == "condensed"


def _stub_for(result: ToolResult, stub: int, cost: Cost) -> int:
    if result.shape == "file":
        return 0
    if result.shape == "output" and (failures := find_failures(result.text, result.is_error)):
        most = stub * _STUBS_FOR_FAILURES
        naming_all = failures.render(min(failures.size_to_name_all, most * 10), recall_advice(result.seq))
        return max(stub, min(cost(naming_all) * 11 // 10, most))  # a fit may fall a little short of its room
    return stub if result.is_error else min(stub, _PLAIN_STUB)


def without_images(item: Item) -> Clip:
    kept = item.message.images
    text = item.message.text.replace(_lost_images(item.entry, len(kept)), "") + _lost_images(item.entry, 0)
    return Clip(of=item.seq, text=text, fate=item.clip.fate if item.clip else "condensed")


def _lost_images(entry: MessageEntry, kept: int) -> str:
    lost = len(images_of(entry)) - kept
    return f"\n[… {counted(lost, 'image')} cut; to see one again, get it from where it came …]" if lost else ""


def _result(item: Item, entry: ToolResult, room: int, cost: Cost, fresh: bool) -> tuple[str, int | None]:
    """The text, and how many lines of a file the model gets or got, if not all."""
    if (entry.addendum or entry.images) and cost(entry.text) <= room:
        return entry.text, None
    if entry.shape != "file":
        return digest(entry, room, cost), None
    if fresh:
        return Page(entry).first_lines(room, cost)
    seen = item.clip.lines if item.clip else None
    return Page(entry).cut_later(seen, room, cost), seen


def _with_attachments(entry: UserMessage, room: int, cost: Cost) -> str:
    advice = recall_advice(entry.seq)
    text = shortened(entry.text, max(room * 3 // 4, room - cost(full_text(replace(entry, text="")))), cost, advice)
    bare = replace(entry, text=text, attachments=tuple(Attachment(file.name, "") for file in entry.attachments))
    share = fair_share((cost(file.text) for file in entry.attachments), room - cost(full_text(bare)))
    files = tuple(Attachment(file.name, shortened(file.text, share, cost, advice)) for file in entry.attachments)
    # The files' frames alone may be too much, and must not push out the user's words.
    return shortened(full_text(replace(entry, text="", attachments=files)), room - cost(text), cost, advice) + text


def _shorter_call(call: ToolCall, room: int, cost: Cost, advice: str) -> ToolCall:
    """Its arguments stay a JSON object, with their keys where those fit."""
    if cost(call.arguments) <= room:
        return call
    values = parse_arguments(call.arguments)

    def by_value(size: int) -> str:
        texts = {key: value if isinstance(value, str) else _json(value) for key, value in values.items()}
        keep = max(size, _SHORT_VALUE)
        return _json(
            {key: ends(text, size, advice) if len(text) > keep else values[key] for key, text in texts.items()}
        )

    def as_one_value(size: int) -> str:
        return _json({"arguments": ends(call.arguments, size, advice)})

    keyed = fitted(by_value, len(call.arguments), room, cost)
    if cost(keyed) > room:
        keyed = min(keyed, fitted(as_one_value, len(call.arguments), room, cost), key=len)
    return replace(call, arguments=keyed)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
