"""`sythoria --detach` and `sythoria jobs`."""

import asyncio
import sys
from collections.abc import Sequence

from sythoria_tui.domain.entries import AssistantMessage, Closed, NoteToUser, UserMessage
from sythoria_tui.domain.errors import SythoriaError, UsageError
from sythoria_tui.domain.events import Error, Notice
from sythoria_tui.domain.records import EXIT_CODES
from sythoria_tui.domain.store import Store
from sythoria_tui.domain.text import printable
from sythoria_tui.jobs import roster
from sythoria_tui.jobs.notifying import as_json
from sythoria_tui.jobs.reaching import Starting, reach, stop
from sythoria_tui.protocol.jobs import JobRow, Start
from sythoria_tui.protocol.requests import Attach, Submit
from sythoria_tui.store.sqlite import SqliteStore, default_database

_LOOK_SECONDS = 0.1


async def detach(start: Start, starting: Starting | None = None) -> int:
    name, client, is_new = await reach(start, starting)
    heard: list[object] = []
    client.listeners.append(heard.append)
    try:
        await client.ask(Attach())
        accepted = is_new or (await client.ask(Submit(start.message))).accepted
    except SythoriaError:  # it has ended already
        accepted = is_new
    finally:
        await client.close()
    for event in heard:
        if isinstance(event, Notice | Error):
            print(printable(f"sythoria: {event.text}"), file=sys.stderr)
    if accepted:
        print(name, flush=True)
    return 0 if accepted else 1


async def jobs(words: Sequence[str], in_json: bool) -> int:
    store = SqliteStore(default_database())
    try:
        match words:
            case [] | ["list"]:
                rows = await roster.rows(store)
                for row in rows:
                    print(as_json(row) if in_json else roster.in_words(row), flush=True)
                if not rows and not in_json:
                    print("sythoria: there are no jobs. sythoria --detach MESSAGE starts one.", file=sys.stderr)
                return 0
            case ["wait", name]:
                return await _wait(store, await _named(store, name), in_json)
            case ["stop", name]:
                if not roster.is_live(name := await _named(store, name)):
                    print(f"sythoria: job {name} had ended already.", file=sys.stderr)
                await stop(name)
                return 0
        raise UsageError("The forms are: sythoria jobs [--json], sythoria jobs wait ID, and sythoria jobs stop ID.")
    finally:
        await store.close()


async def _named(store: Store, name: str) -> str:
    if roster.is_live(name):  # which needs no database, as a newer version may have changed that
        return name
    return roster.named([each.row.id for each in roster.listings()] + [c.id for c in await store.conversations()], name)


async def _wait(store: Store, name: str, in_json: bool) -> int:
    told = ""
    while (listing := roster.read(name)) and listing.row.active:
        if listing.row.question not in ("", told):
            print(printable(f"sythoria: {listing.row.question}. To answer: sythoria --resume {name}"), file=sys.stderr)
        told = listing.row.question
        await asyncio.sleep(_LOOK_SECONDS)
    if not (records := await store.conversations(name)):
        raise SythoriaError(f"Conversation {name} was deleted, or nothing has been said in it.")
    row = listing.row if listing and listing.row.pid else roster.as_stored(records[0], listing.row if listing else None)
    print(
        as_json(row) if in_json else printable(await _closing_words(store, row, bool(records[0].worktree))), flush=True
    )
    return EXIT_CODES[row.state]


async def _closing_words(store: Store, row: JobRow, has_worktree: bool) -> str:
    entries = await store.entries(row.id)
    turn = entries[max((at for at, entry in enumerate(entries) if isinstance(entry, UserMessage)), default=0) :]
    answers = [entry.text for entry in turn if isinstance(entry, AssistantMessage) and not entry.calls]
    level = {"failed": "error", "partial": "notice"}.get(row.state)
    causes = [entry.text for entry in turn if isinstance(entry, NoteToUser) and entry.level == level]
    cards = [entry.text for entry in turn if isinstance(entry, Closed) and entry.card.state == row.state]
    card = cards[-1] if cards else "Not done" if row.state == "partial" else row.state.capitalize()
    advice = f"To go on: sythoria --resume {row.id}" * (row.state != "done")
    if has_worktree:
        advice = f"Its changes wait in a worktree. To review them: sythoria --resume {row.id}, then :worktree diff"
    return "\n\n".join(filter(None, [*answers[-1:], *causes[-1:] * (not cards), card, advice]))
