"""What stands of some turns' changes in the files as they are now. The user's own edits are on both sides."""

import stat
from collections.abc import Sequence

from msgspec.structs import replace

from sythoria_tui.features.checkpoints import comparing
from sythoria_tui.features.checkpoints.comparing import Content, Pair
from sythoria_tui.features.checkpoints.history import Turn
from sythoria_tui.features.checkpoints.store import ShadowStore

_SHARED = "You have changed some of the same lines since."
_NOT_HELD = "No snapshot holds it, as it is too large or may hold secrets."


def pairs(store: ShadowStore, turns: Sequence[Turn], only: set[str]) -> list[Pair]:
    """The turns are of one folder."""
    chains = {path: chain for path, chain in store.history.chains(turns).items() if path in only}
    ends = {path: chain[-1].after for path, chain in chains.items()}
    unheld = {path for path, chain in chains.items() if any(x and x.why for each in chain for x in each.sides)}
    now = ends | store.hold(turns[0].folder, chains.keys() - unheld, ends, strict=False)
    helds = (held for chain in chains.values() for change in chain for held in change.sides)
    contents, found = comparing.contents_of(store, [*helds, *now.values()]), []
    for path, chain in chains.items():
        before = after = contents[now[path]]
        is_shared = False
        for change in reversed(chain):
            before, overlaps = _taken_back(before, contents[change.after], contents[change.before])
            is_shared |= overlaps
        if before != after:
            found.append(Pair(path, before, after, note=_NOT_HELD if path in unheld else _SHARED * is_shared))
    return [replace(pair, note="") if pair.old_path else pair for pair in comparing.with_renames(found)]


def _taken_back(now: Content | None, left: Content | None, was: Content | None) -> tuple[Content | None, bool]:
    """The file without the change from `was` to `left`, and whether that costs the user a later edit."""
    if now in (left, was):
        return was, False
    if not now or not left:  # the user has deleted it, or made it anew
        return now, False
    if not was:
        return None, now[::2] != left[::2]
    mode = was.mode if now.mode == left.mode else now.mode
    if was[::2] == left[::2] or now[::2] in (left[::2], was[::2]):
        return (now if was[::2] == left[::2] else was)._replace(mode=mode), False
    back, since = (comparing.lines_of(Pair("", left, other), "latin-1") for other in (was, now))
    if not (back and since and stat.S_ISREG(was.mode) and stat.S_ISREG(now.mode)):
        return was, True
    undoing = [(each.old, back.new[each.new.start : each.new.stop]) for each in back.changes]
    users = [(each.old, since.new[each.new.start : each.new.stop]) for each in since.changes]
    kept, is_shared, at = [], False, 0
    for place, lines in users:
        while at < len(undoing) and undoing[at][0].stop < place.start:
            at += 1
        near = [each for each in undoing[at : at + 2] if each[0].start <= place.stop]
        if not any(sorted(lines) == sorted(others) and len(place) == len(other) for other, others in near):
            if any(_overlap(place, other) for other, _ in near):
                is_shared = True
            else:
                kept.append((place, lines))
    text, at = list[str](), 0
    for place, lines in sorted(undoing + kept, key=lambda each: (each[0].start, each[0].stop)):
        text += back.old[at : place.start] + lines
        at = place.stop
    return Content("".join(text + back.old[at:]).encode(back.codec), mode), is_shared


def _overlap(one: range, other: range) -> bool:
    return (one.start < other.stop and other.start < one.stop) or (one.start, one.stop) == (other.start, other.stop)
