"""The request for a view and a budget. Nothing here changes its input or does I/O."""

import math
from typing import Literal

from msgspec import Struct

from sythoria_tui.context.budget import SMALLEST_TURN, Budget
from sythoria_tui.context.draft import Draft, with_slack
from sythoria_tui.context.head import HeadWriter, Materials, Summary
from sythoria_tui.context.messages import FRAMING, Item
from sythoria_tui.context.view import View, preamble_most_tokens, preamble_size
from sythoria_tui.domain.entries import AssistantMessage, Clip, Cut, ToolResult, UserMessage

Compaction = Literal["agentic", "basic", "off"]

# Shares of the history's room.
_SUMMARY_DUE = 0.85
_AFTER_REWRITE = 0.45  # a rewrite empties the provider's cache, so it frees enough to be rare
_AFTER_CUT = 0.25
_RECENT = 0.06
_READS_KEPT = 0.35
_LEFT_BESIDE_READS = 0.05
_LEAST_FREED = 0.25
_FRESH_RESULTS = 0.55
_FRESH_PAGE = 0.65
_FRESH_MESSAGE = 0.8
_OLD_MESSAGE = 0.25
_BARE_HEAD, _SMALLEST_HEAD, _LARGEST_HEAD = 0.06, 0.2, 0.5
_PLAINLY_FITS = 0.7  # of the input
_BYTES_PER_TOKEN = 4
_PAGE = 3000  # tokens of a file that are worth sending at once, since each further page costs a request
_AMPLE_DIGEST = 2000  # tokens; output that cannot be sent whole gains little from more
_WORTH_A_SUMMARY = 100  # tokens


class Assembly(Struct, frozen=True):
    view: View  # with the rewrites applied
    rewrites: tuple[Clip | Cut, ...]  # to be stored, so that the next request extends this one
    tokens: int
    full: bool = False  # the window was, so older history has changed

    @property
    def cut(self) -> Cut | None:
        return next((entry for entry in self.rewrites if isinstance(entry, Cut)), None)


def plainly_fits(view: View, budget: Budget) -> bool:
    """Whether the bytes alone show that nothing needs cutting, so that a short chat need not be counted."""
    if view.cut or any(item.clip for item in view.items.values()):
        return False
    fresh_from = view.fresh_from
    results = [item for seq, item in view.items.items() if seq > fresh_from and isinstance(item.entry, ToolResult)]
    small_results = all(item.most_tokens <= budget.reserve for item in results)
    return small_results and _most_tokens(view) + SMALLEST_TURN <= budget.input * _PLAINLY_FITS


def assemble(view: View, budget: Budget, compaction: Compaction, materials: Materials) -> Assembly:
    if plainly_fits(view, budget):
        images = sum(item.image_tokens for item in view.items.values())
        return Assembly(view, (), (_most_tokens(view) - images) // _BYTES_PER_TOKEN + images)
    draft = _draft(view, budget)
    _cap_fresh(draft)
    if draft.excess > 0:
        draft.trim_fresh_calls(budget.window.tokens // 10)
    if draft.excess <= 0:
        return _finished(draft)
    draft.trim_images()
    if _has_freed_enough(draft):
        return _finished(draft, full=True)
    if compaction == "off":
        return _finished(_cut_oldest(draft, materials, [], brief=True), full=True)
    recent, most = draft.reads(only_recent=True), max(draft.share(_READS_KEPT), _PAGE)
    in_hand = _leading(draft, recent, most)
    lean = draft.copy()
    lean.trim()
    if not _has_freed_enough(lean):
        draft.trim(sparing={item.seq for item in in_hand})
        return _finished(_cut_oldest(draft, materials, in_hand, brief=False), full=True)
    # Reads stay while there is room: the latest ones almost to the brim, and older ones while most stays free.
    older = draft.share(_READS_KEPT) - lean.weight(lean.before(view.fresh_from))
    spared = _leading(draft, recent, min(most, -lean.excess - draft.share(_LEFT_BESIDE_READS)))
    others = [item for item in draft.reads(only_recent=False) if item not in spared]
    spared += _leading(draft, others, min(older, -lean.excess - draft.share(_LEAST_FREED)) - draft.weight(spared))
    draft.trim(sparing={item.seq for item in spared})
    return _finished(draft if draft.excess <= 0 else lean, full=True)


def compact(view: View, budget: Budget, unfinished: bool, materials: Materials) -> Assembly:
    """Replaces all of the history with the summary turn, between two turns. A request that is still open stays."""
    draft, newest = _draft(view, budget), view.words.newest.seq if view.words.newest else 0
    answered = any(isinstance(said, AssistantMessage) and not said.calls for said in view.between(newest, view.end))
    is_open = (unfinished or not answered) and newest not in view.words.stopped
    kept_user = newest if is_open and newest in view.items else 0
    draft.cut(HeadWriter(draft, materials).cut(view.end, draft.share(_LARGEST_HEAD), kept_user))
    return _finished(draft)


def rewrite_head(view: View, budget: Budget, compaction: Compaction, materials: Materials) -> Assembly:
    """Writes the summary turn anew, and leaves the history after it alone."""
    draft = _draft(view, budget)
    kept_user = view.cut.kept_user if view.cut and view.cut.kept_user in view.items else 0
    writer = HeadWriter(draft, materials, brief=compaction == "off")
    draft.cut(writer.cut(view.start, draft.share(_LARGEST_HEAD), kept_user))
    return _finished(draft)


def as_it_stands(view: View, budget: Budget) -> Assembly:
    return _finished(Draft(view, budget))


def summary_due(view: View, budget: Budget, ready: Summary | None) -> bool:
    """Whether the window is filling up, and neither trimming nor the summary in hand will be enough."""
    if plainly_fits(view, budget):
        return False
    draft = Draft(view, budget)
    old = draft.weight(draft.before(view.fresh_from))
    if draft.used < draft.share(_SUMMARY_DUE) or not worth_a_summary(view, view.fresh_from):
        return False
    if _is_enough(draft, (old - draft.trim_would_save()) * draft.room // draft.used):
        return False
    if not ready:
        return True
    return draft.weight(draft.since(ready.after)) - draft.trim_would_save(ready.after) > draft.share(_AFTER_REWRITE)


def worth_a_summary(view: View, end: int, first: int = 0) -> bool:
    span = range(max(first, view.start), end)
    return sum(item.size.tokens for seq, item in view.items.items() if seq in span) >= _WORTH_A_SUMMARY


def most_output(view: View, budget: Budget) -> int:
    """The model's own output limit, as far as this request leaves room for it."""
    if budget.configured_output or not budget.window.max_output:
        return budget.output
    draft = None if plainly_fits(view, budget) else Draft(view, budget)
    used = draft.fixed + draft.used if draft else _most_tokens(view)
    return max(budget.output, min(budget.window.max_output, budget.window.tokens - budget.reserve - used))


def counted_tokens(view: View) -> int:
    """Ours, before any correction."""
    return preamble_size(view.preamble).tokens + sum(item.size.tokens for item in view.sent_items())


def _most_tokens(view: View) -> int:
    return preamble_most_tokens(view.preamble) + sum(item.most_tokens for item in view.items.values())


def _draft(view: View, budget: Budget) -> Draft:
    draft = Draft(view, budget)
    if draft.room < SMALLEST_TURN:
        raise budget.refusal(draft.fixed)
    return draft


def _finished(draft: Draft, full: bool = False) -> Assembly:
    tokens = math.ceil(counted_tokens(draft.view) * draft.budget.ratio)
    return Assembly(draft.view, tuple(draft.rewrites()), tokens, full)


def _leading(draft: Draft, items: list[Item], room: int) -> list[Item]:
    """Those that fit, in their order."""
    taken = []
    for item in items:
        if (weight := draft.weight([item])) <= room:
            taken.append(item)
            room -= weight
    return taken


def _has_freed_enough(draft: Draft) -> bool:
    return draft.excess <= 0 and _is_enough(draft, draft.weight(draft.before(draft.view.fresh_from)))


def _is_enough(draft: Draft, old: int) -> bool:
    """Whether trimming to `old` tokens frees enough. A fresh result counts for little: it is the next to be trimmed."""
    view = draft.view
    held = draft.weight(item for item in draft.before(view.fresh_from) if item.seq in draft.held)
    head = draft.weight([view.head]) if view.head else 0
    return head + old - held <= (draft.room - held) * _AFTER_REWRITE


def _could_fit(draft: Draft, results: list[Item]) -> bool:
    """Whether these fresh results could be sent as they are, if all that may give way to them did."""
    view, fresh_from = draft.view, draft.view.fresh_from
    staying = {*draft.held, *(item.seq for item in results), view.words.newest.seq if view.words.newest else 0}
    others = [item for item in (*draft.before(fresh_from), *draft.fresh_results()) if item.seq not in staying]
    head = min(draft.weight([view.head]), draft.share(_SMALLEST_HEAD)) if view.head else draft.share(_BARE_HEAD)
    return draft.excess <= max(draft.weight([*others, *filter(None, [view.head])]) - head, 0)


def _cap_fresh(draft: Draft) -> None:
    budget, reads = draft.budget, False
    for item in draft.fresh_results():
        if not isinstance(result := item.entry, ToolResult):
            continue
        reads |= result.shape in ("file", "report", "instructions")
        if result.shape not in ("report", "instructions"):
            most = max(budget.window.tokens // 10, _PAGE if result.shape == "file" else 0)
            beside = budget.cost(result.addendum) + math.ceil(item.image_tokens * budget.ratio)
            weight = draft.weight([item])
            if weight > with_slack(most, result.shape == "file") + beside or (
                weight > most + beside and not _could_fit(draft, [item])
            ):
                digest = min(most, max(budget.window.tokens // 15, _AMPLE_DIGEST))
                draft.cap([item], (digest if result.shape == "output" else most) + beside)
    results = draft.fresh_results()
    room = draft.share(_FRESH_RESULTS)
    if reads or any(item.image_tokens for item in results):
        free = draft.room - draft.used + draft.weight(results)
        room = max(room, min(max(free, draft.share(_FRESH_PAGE)) + draft.result_room, _PAGE))
    if draft.weight(results) > with_slack(room, reads) or not _could_fit(draft, results):
        draft.squeeze(results, room)
    said = [
        item for item in draft.since(draft.view.fresh_from) if not isinstance(item.entry, ToolResult | AssistantMessage)
    ]
    draft.cap(said, draft.share(_FRESH_MESSAGE))


def _cut_oldest(draft: Draft, materials: Materials, in_hand: list[Item], brief: bool) -> Draft:
    """Omits whole groups, or replaces them with their summary, and then makes what must stay fit."""
    view, summary, fresh_from = draft.view, materials.summary, draft.view.fresh_from
    newest = view.words.newest.seq if view.words.newest and view.words.newest.seq in view.items else 0
    whole = {newest, *(item.seq for item in in_hand)}
    draft.cap([item for item in draft.before(fresh_from) if item.seq not in whole], draft.share(_OLD_MESSAGE))
    draft.cap([item for item in draft.before(fresh_from) if item.seq == newest], draft.share(_LARGEST_HEAD))
    leaving = [item for item in draft.before(fresh_from) if item.seq != newest and item.seq not in draft.held]
    leavable = draft.weight([*leaving, *filter(None, [view.head])])
    free = leavable + draft.room - draft.used
    free += min(draft.weight(draft.fresh_results()), draft.result_room)
    allowance = max(draft.share(_SMALLEST_HEAD), min(free - draft.share(0.05), draft.share(_LARGEST_HEAD)))
    # Copies of files come last: after the fresh results, and the reads that the model has in hand.
    unclaimed = leavable - draft.excess - draft.weight(in_hand) - draft.share(_LEFT_BESIDE_READS)
    writer = HeadWriter(draft, materials, brief, copies_within=unclaimed)

    def cut_at(place: int) -> Cut:
        return writer.cut(place, allowance, newest if newest < place else 0)

    spare = free - draft.budget.cost(cut_at(fresh_from).head) - FRAMING
    recent = max(spare - draft.share(1 - _AFTER_CUT), min(draft.share(_RECENT), spare - draft.share(_LEAST_FREED)))
    start = draft.boundary(fresh_from, recent)
    if summary and start > summary.after:  # it is better to free less than to lose what no summary covers
        start = max(summary.after, draft.boundary(fresh_from, spare - draft.share(_LEAST_FREED)))
    if reachable := [
        item.seq for item in in_hand if item.seq > draft.boundary(fresh_from, spare - draft.share(_LEFT_BESIDE_READS))
    ]:
        start = min(start, view.group(min(reachable))[0].seq)
    groups = [item.seq for item in draft.since(fresh_from + 1) if not isinstance(item.entry, ToolResult)]
    for place in dict.fromkeys([start, fresh_from, *groups[len(groups) // 2 :][:1], *groups[-1:], view.end]):
        attempt = draft.copy()
        if view.cut or any(item.seq != newest and item.seq not in draft.held for item in draft.before(place)):
            attempt.cut(cut_at(place))
        if place >= fresh_from:
            _squeeze_all(attempt)
        if attempt.excess <= 0:
            return attempt
    raise draft.budget.refusal(draft.fixed)


def _squeeze_all(draft: Draft) -> None:
    """The user's words give way last. Some messages cannot shrink to their share, so each round asks for more."""
    others = [item for item in draft.view.items.values() if not isinstance(item.entry, UserMessage)]
    floor = min(draft.share(_OLD_MESSAGE), draft.weight(others) // 2)
    if (excess := draft.excess) > 0:
        draft.squeeze(others, max(draft.weight(others) - excess, floor))
    for pressure in (1, 2, 4, 16):
        if (excess := draft.excess) > 0:
            items = list(draft.view.items.values())
            draft.squeeze(items, max(draft.weight(items) - excess * pressure, draft.weight(items) // 2))
