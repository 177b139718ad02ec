"""What the inspector shows of one request, rebuilt from the entries before it."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec

from sythoria_tui.context.assemble import counted_tokens
from sythoria_tui.context.image_store import images_of
from sythoria_tui.context.prompt import framed_in
from sythoria_tui.context.tokens import count
from sythoria_tui.context.view import View, definitions, preamble_size, request_for
from sythoria_tui.domain.entries import (
    Clip,
    Cut,
    Dropped,
    Entry,
    Kept,
    MessageEntry,
    Rewrite,
    Sent,
    ToolResult,
    UserMessage,
    full_text,
    speaker,
)
from sythoria_tui.domain.text import counted, one_line
from sythoria_tui.domain.views import MessageFate, RequestReport

_FILES_NAMED = 12


def report(earlier: Sequence[Entry], sent: Sent, cache_key: str) -> RequestReport:
    view = View()
    for entry in earlier:
        view.apply(entry)
    rewrite, rewritten = _last_rewrite(earlier)
    return msgspec.structs.replace(_described(view, sent, cache_key), rewrite=rewrite, rewritten=rewritten)


def _last_rewrite(earlier: Sequence[Entry]) -> tuple[str, tuple[int, ...]]:
    """In words, and the messages that it was about."""
    steps: list[Rewrite] = []
    since = 0
    for entry in reversed(earlier):
        if isinstance(entry, Rewrite):
            steps.insert(0, entry)
        elif isinstance(entry, Sent):
            if steps:
                break
            since += 1
    clips = [step for step in steps if isinstance(step, Clip)]
    alone = {clip.of for clip in clips if clip.fate == "summarized" and not clip.lines}
    shorter = {clip.of for clip in clips} - alone
    chosen = {seq for step in steps if isinstance(step, Dropped | Kept) for seq in step.group}
    cut = next((step for step in reversed(steps) if isinstance(step, Cut)), None)
    deeds = [
        f"a compaction {'summarized' if cut.summary else 'left out'} what came before message {cut.start}"
        if cut
        else "",
        f"{counted(len(alone), 'large result')} became a structural summary, which no model wrote" * bool(alone),
        f"{counted(len(shorter), 'message')} got shorter" * bool(shorter),
        f"{counted(len(chosen), 'message')} dropped or kept" * bool(chosen),
    ]
    when = f"{counted(since, 'request')} earlier" if since else "For this request"
    words = f"{when}{'' if cut else ', with no compaction'}: {'; '.join(filter(None, deeds))}." * bool(steps)
    return words, tuple(sorted(alone | shorter | chosen))


def upcoming(view: View, last: Sent, cache_key: str) -> RequestReport:
    """The next request as it stands, in the window of the last."""
    sent = msgspec.structs.replace(last, counts=view.counts(), allow_calls=True)
    return msgspec.structs.replace(_described(view, sent, cache_key), upcoming=True)


def _described(view: View, sent: Sent, cache_key: str) -> RequestReport:
    sent = msgspec.structs.replace(sent, tokens=math.ceil(counted_tokens(view) * sent.ratio))
    request = msgspec.json.format(msgspec.json.encode(request_for(view, sent, cache_key))).decode()
    held = {seq for group in view.kept for seq in group} | {pin.seq for pin in view.pins}
    fates = tuple(_fate(view, entry, entry.seq in held) for entry in view.between(0, view.end))
    head, gist = (view.cut.head, view.cut.summary) if view.cut else ("", "")
    return RequestReport(sent, _parts(view, sent), fates, head, request, gist=gist)


def _parts(view: View, sent: Sent) -> tuple[tuple[str, int], ...]:
    tools = count(definitions(view.preamble.tools))
    items = view.items.values()
    results = sum(item.size.tokens - item.image_tokens for item in items if isinstance(item.entry, ToolResult))
    standing = _instructions([view.preamble.system])
    carriers = [(item.entry, item.clip) for item in items]
    local = _instructions(entry.addendum for entry, clip in carriers if isinstance(entry, ToolResult) and not clip)
    ours = {
        "system prompt": preamble_size(view.preamble).tokens - tools - standing.total(),
        **(standing + local),
        "tool definitions": tools,
        "summary turn": view.head.size.tokens if view.head else 0,
        "tool results": results - local.total(),
    }
    if images := sum(item.image_tokens for item in items):
        ours["images"] = images
    parts = {name: int(tokens * sent.ratio) for name, tokens in ours.items()}
    parts["messages"] = sent.tokens - sum(parts.values())
    parts["free"] = sent.window - sent.tokens - sent.max_output
    parts["kept for the answer"] = sent.max_output
    return tuple(parts.items())


def _instructions(texts: Iterable[str]) -> Counter[str]:
    """The tokens of each file. Past the largest few they are summed."""
    sizes = Counter[str]()
    for text in texts:
        sizes.update({name: count(file) for name, file in framed_in(text).items()})
    rest = dict(sizes.most_common()[_FILES_NAMED:])
    named = Counter({f"instructions: {name}": size for name, size in sizes.items() if name not in rest})
    return named + Counter({f"instructions: {counted(len(rest), 'more file')}": sum(rest.values())})


def _fate(view: View, entry: MessageEntry, held: bool) -> MessageFate:
    fate, item = view.fate(entry.seq), view.items.get(entry.seq)
    if entry.seq in view.dropped:
        why = "you dropped it"
    elif fate == "verbatim":
        why = ("sent whole" if item else "quoted whole in the summary turn") + ", and held through compaction" * held
    elif not item:
        why = "covered by the summary of a compaction" if fate == "summarized" else "dropped when the window was full"
    elif len(item.message.images) < len(images_of(entry)):
        why = "its images were taken out to make room"
    elif item.clip and item.clip.lines:
        why = f"too large; sent as its first {counted(item.clip.lines, 'line')}"
    elif fate == "summarized":
        why = "too large; sent as a structural summary"
    else:
        why = "old output, trimmed to a few lines" if isinstance(entry, ToolResult) else "too large; cut to both ends"
    preview = one_line(entry.text if isinstance(entry, UserMessage) else full_text(entry), 120)
    return MessageFate(
        entry.seq,
        entry.tool if isinstance(entry, ToolResult) else speaker(entry),
        preview,
        fate,
        why,
        held=held,
        structural=bool(item and item.clip and not item.clip.lines) and fate == "summarized",
    )
