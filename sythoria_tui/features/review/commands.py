"""Showing a review, and taking back one of its hunks or files."""

from functools import partial

from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.review import ChangedFile, Changes, Subject
from sythoria_tui.domain.text import encodable, one_line
from sythoria_tui.domain.waiting import uninterrupted
from sythoria_tui.features.checkpoints import taking_back
from sythoria_tui.features.checkpoints.commands import number_of_turns, own_lost_worktrees, ready, recent_turns, tell
from sythoria_tui.features.checkpoints.plugin import Checkpoints
from sythoria_tui.features.checkpoints.store import ShadowStore
from sythoria_tui.features.checkpoints.taking_back import Outcome
from sythoria_tui.features.checkpoints.timeline import starts_in
from sythoria_tui.features.checkpoints.undoing import named_in
from sythoria_tui.features.command import Command, Host
from sythoria_tui.features.review.hunks import Compared
from sythoria_tui.features.review.plugin import Place, Reviewing
from sythoria_tui.features.teams import board
from sythoria_tui.features.teams.teams import Teams
from sythoria_tui.features.worktrees.commands import existing
from sythoria_tui.protocol.requests import handles
from sythoria_tui.protocol.review import MarkSeen, PastChanges, Review, TakeBack
from sythoria_tui.workspace.merging.jobs import attempt

_MOST_TOLD = 2000  # characters of a hunk


def _as_text(file: ChangedFile) -> str:
    name = f"{file.old_path} → {file.path}" if file.old_path else file.path
    return f"{file.status} {name}\n{file.note}".strip() + "\n" + "".join(hunk.diff for hunk in file.hunks)


async def _show(session: Host, subject: Subject, if_none: str) -> None:
    changes = await session.plugin(Reviewing).changes(subject)
    session.notify("\n".join(map(_as_text, changes.files if changes else ())) or if_none)


async def _diff(session: Host, text: str) -> None:
    if len(words := text.split()) == 2:
        subject = Subject("item", team=words[0], item=words[1])
    else:
        subject = _within(session, Subject(number=number_of_turns(text) if text else 0))
    await _show(session, subject, "No files were changed.")


async def _worktree_diff(session: Host, _: str) -> None:
    await existing(session)
    await _show(session, Subject("worktree"), "Nothing is pending.")


def _within(session: Host, subject: Subject) -> Subject:
    """More turns than there are means all of them."""
    if subject.kind != "last":
        return subject
    return Subject(number=max(0, min(subject.number, len(starts_in(session.chat.transcript.entries)))))


@handles(Review)
async def _review(session: Host, request: Review) -> Changes | None:
    return await session.plugin(Reviewing).changes(_within(session, request.subject), request.unless)


@handles(PastChanges)
async def _past_changes(session: Host, request: PastChanges) -> Changes:
    return await session.plugin(Reviewing).of_past_turn(request.back)


@handles(MarkSeen)
async def _mark_seen(session: Host, request: MarkSeen) -> None:
    await session.plugin(Reviewing).mark_seen(request.hunks)


@handles(TakeBack)
async def _take_back(session: Host, request: TakeBack) -> None:
    subject, whose = _within(session, request.subject), ""
    await ready(session, "Taking a change back")
    if subject.kind == "item":
        board.refuse_if_being_built(item := board.find(session.plugin(Teams).find(subject.team), subject.item))
        whose = f", in the work on item {item.id}" * (item.state != "done")
    await own_lost_worktrees(session, {place.folder for place in await session.plugin(Reviewing).places(subject)})
    place, compared = await _find(session, subject, request)

    async def take_back() -> None:
        work = partial(_put_back, place=place, compared=compared, hunk=request.hunk)
        outcome = await session.plugin(Checkpoints).snapshots.use("restore the files", work)
        text = session.chat.agent.clean(compared.text(request.hunk)[:_MOST_TOLD]) if request.hunk else ""
        what = "this change to" if text else "all changes to"
        await tell(session, f"took back {what} {one_line(request.path, 200)}{whose}", text.rstrip("\n"), outcome)

    await uninterrupted(take_back())


async def _find(session: Host, subject: Subject, request: TakeBack) -> tuple[Place, Compared]:
    reviewing, legacy = session.plugin(Reviewing), session.services.settings.legacy_encoding
    why = "has no such change any more"
    for place in await reviewing.places(subject):
        for pair in await reviewing.pairs(place, request.path):
            if encodable(pair.path) == request.path:
                compared = await attempt("compare the files", partial(Compared, pair, legacy))
                is_whole = not request.hunk and request.hunks in ((), tuple(compared.hunks))
                if is_whole or (request.hunk and compared.is_sure(request.hunk, request.hunks)):
                    return place, compared
                why = "has changed since it was shown. Look at it again"
    raise UsageError(f"Nothing was taken back: {one_line(request.path, 200)} {why}.")


def _put_back(store: ShadowStore, place: Place, compared: Compared, hunk: str) -> Outcome:
    pair, part = compared.pair, compared.without(hunk) if hunk else None
    if part and (pair.old_path or part != pair.before):
        return taking_back.put(store, place.folder, place.turns, {pair.path: (pair.after, part)}, is_all=False)
    if any(side and side.unread for side in (pair.before, pair.after)):  # the snapshots may still have it
        paths = named_in(place.turns, [name.rstrip("/") for name in (pair.path, pair.old_path) if name])
        return taking_back.undo_singly(store, [(turn, paths) for turn in place.turns], pair.path)
    sides = {
        pair.path: (pair.after, None),
        pair.old_path or pair.path: (None if pair.old_path else pair.after, pair.before),
    }
    return taking_back.put(store, place.folder, place.turns, sides, is_all=True)


COMMANDS = (
    Command("diff", "[N|TEAM ITEM]", "Review what the last N turns changed, or all of them", _diff, recent_turns),
    Command("worktree diff", "", "Review the pending changes", _worktree_diff),
)
