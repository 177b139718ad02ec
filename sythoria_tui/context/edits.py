"""The user's edits of what the model sees. Each is checked here, and refused with its reason. They block."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec.structs import replace

from sythoria_tui.context.budget import Budget
from sythoria_tui.context.draft import Draft
from sythoria_tui.context.head import QUOTES_SHARE, SUMMARY_SHARE, Summary
from sythoria_tui.context.view import View
from sythoria_tui.domain.entries import (
    AssistantMessage,
    Dropped,
    Entry,
    InboxItem,
    Kept,
    MessageEntry,
    NoteToModel,
    ToolResult,
    UserMessage,
)
from sythoria_tui.domain.errors import UsageError

_PINS_AND_KEEPS_SHARE = 0.4  # of the history's room
_LARGEST_PREAMBLE = 1600  # tokens, without the project's instructions
_MOST_CHARACTERS_A_TOKEN = 100


def drop(view: View, seq: int) -> Dropped:
    group = _group(view, seq)
    if seq in view.dropped:
        raise UsageError(f"Message {seq} is already dropped. :keep {seq} brings it back.")
    if view.end - 1 in group:
        raise UsageError(
            f"Message {seq} is the newest, which the next request goes on from. :rewind takes a turn back."
        )
    if view.words.newest and view.words.newest.seq == seq:
        raise UsageError(f"Message {seq} is your newest message, which always stays. :rewind takes a turn back.")
    return Dropped(group=group)


def drop_turn(view: View, entries: Sequence[Entry], turn: int) -> list[Dropped]:
    """Every group of a turn, from its message on. Pins stay, and so does our own news, such as that of an undo."""

    def stays(message: MessageEntry) -> bool:
        post = entries[message.delivers - 1] if isinstance(message, NoteToModel) and message.delivers else None
        is_news = isinstance(post, InboxItem) and post.kind == "event"
        return is_news or message.seq in view.dropped or (isinstance(message, UserMessage) and message.pinned)

    unanswered = takewhile(lambda entry: not isinstance(entry, AssistantMessage), reversed(entries[:turn]))
    first = min((entry.seq for entry in unanswered if isinstance(entry, UserMessage)), default=turn + 1)
    leaders = (m for m in view.between(first, view.end) if not isinstance(m, ToolResult) and not stays(m))
    return [Dropped(group=_group(view, message.seq), by_user=False) for message in leaders]


def outlasting(entries: Sequence[Entry], end: int) -> list[Entry]:
    """What the user did after the first `end` entries, and still holds when the chat is rewound to there."""
    return [
        replace(entry, at=0)
        for entry in entries[end:]
        if (isinstance(entry, Dropped | Kept) and entry.group[-1] <= end and getattr(entry, "by_user", True))
        or (isinstance(entry, InboxItem) and entry.kind == "event" and entry.by_user)
    ]


def keep(view: View, budget: Budget, seq: int) -> Kept:
    group = _group(view, seq)
    if group in view.kept:
        raise UsageError(f"Message {seq} is already kept. :drop {seq} leaves it out.")
    first = view.group(seq)[0]
    if isinstance(first, AssistantMessage) and len(group) <= len(first.calls):
        raise UsageError(f"Message {seq} belongs to calls whose results are not all in yet.")
    draft = Draft(view, budget)
    needed, left = draft.whole_weight(group), _room(draft, _PINS_AND_KEEPS_SHARE) - _pinned(draft) - _kept(draft)
    if needed > left:
        what = f"Message {seq}" + (" with its group" if len(group) > 1 else "")
        raise UsageError(f"{what} takes {needed:,} tokens, and what is kept has {max(left, 0):,} left. {_remedy(view)}")
    return Kept(group=group)


def check_pin(view: View, budget: Budget, text: str) -> None:
    draft = Draft(view, budget)
    room = min(_room(draft, QUOTES_SHARE), _room(draft, _PINS_AND_KEEPS_SHARE) - _kept(draft))
    if (needed := draft.pin_weight(text)) > (left := room - _pinned(draft)):
        raise UsageError(
            f"Not pinned: it takes {needed:,} tokens, and pins have {max(left, 0):,} left in this window. "
            f"Shorten it. {_remedy(view)}"
        )


def own_summary(view: View, budget: Budget, text: str) -> Summary:
    """It stands for what the last summary did, or for all that was taken out if there was none."""
    if not view.cut:
        raise UsageError("There is no summary to replace yet. :compact has one written.")
    room = Draft(view, budget).share(SUMMARY_SHARE)
    if len(text) > room * _MOST_CHARACTERS_A_TOKEN or budget.cost(text) > room:
        raise too_long(f"a summary may take {room:,} tokens in this window")
    return Summary(text, *(view.cut.summarized[-1] if view.cut.summarized else (1, view.start)))


def too_long(why: str) -> UsageError:
    return UsageError(f"That is too long for the budget: {why}. The summary stays as it was.")


def crowded_out(view: View) -> str:
    """What to tell the user when the window has shrunk under what they pinned or kept."""
    kept = [group[0] for group in view.kept if any(view.fate(seq) != "verbatim" for seq in group)]
    pins = [pin.seq for pin in view.pins if not pin.attachments and view.fate(pin.seq) != "verbatim"]
    numbers = ", ".join(map(str, sorted({*kept, *pins})))
    return numbers and (
        f"This window is too small for all that you pinned or kept, so these messages are not sent whole: {numbers}. "
        "Make room with :drop N, or use a larger window."
    )


def _group(view: View, seq: int) -> tuple[int, ...]:
    if not (group := view.group(seq)):
        raise UsageError(f"There is no message {seq}. :context lists the messages with their numbers.")
    return tuple(message.seq for message in group)


def _room(draft: Draft, share: float) -> int:
    """Before the first request the system prompt and tools are not known, and are taken at their largest."""
    room = draft.room if draft.view.preamble.system else draft.budget.input - _LARGEST_PREAMBLE
    return int(room * share)


def _pinned(draft: Draft) -> int:
    return sum(draft.pin_weight(pin.text) for pin in draft.view.pins)


def _kept(draft: Draft) -> int:
    return sum(map(draft.whole_weight, draft.view.kept))


def _remedy(view: View) -> str:
    held = sorted([*(pin.seq for pin in view.pins), *(group[0] for group in view.kept)])
    drop_one = f", and so does :drop N (held now: {', '.join(map(str, held[:20]))})" if held else ""
    return f"A larger window makes room{drop_one}."
