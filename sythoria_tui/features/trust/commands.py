"""`:trust`, and what the other commands about the setup share."""

import asyncio
import hashlib
from collections.abc import Iterable

from sythoria_tui.config.setup import Setup
from sythoria_tui.config.trust import described
from sythoria_tui.domain.events import Show
from sythoria_tui.domain.text import one_line, printable
from sythoria_tui.features.command import BadForm, Command, Host

_CODE_LENGTH = 12


async def current_setup(session: Host) -> Setup:
    return await session.services.setups.read(session.chat.project)


def report(session: Host, lines: Iterable[str], setup: Setup) -> None:
    session.services.setups.untold(setup.problems)
    session.notify(printable("\n".join([*lines, *setup.problems])))


async def _trust(session: Host, word: str) -> None:
    """In the app it accepts only what the user was shown: in the chat, or in the view that sends its code."""
    setups, project, word = session.services.setups, session.chat.project, word.lower()
    if word == "off":
        await setups.trust.save(project, ())
        await setups.refresh(project)
        session.notify("Nothing in this project's setup is trusted now.")
        return
    if word not in ("", "show") and len(word) != _CODE_LENGTH:
        raise BadForm(f"{one_line(word, 40)!r} is neither show nor off.")
    setup = await current_setup(session)
    waiting = setups.trust.waiting(project, setup)
    if not (subject := setup.runnables if word == "show" else waiting):
        session.notify("Nothing waits for trust.")
        return
    text = await asyncio.to_thread(described, subject)
    code = hashlib.sha256(" ".join(setup.runnables.values()).encode()).hexdigest()[:_CODE_LENGTH]
    was_seen = not session.has_screens or setups.trust.shown.issuperset(waiting.values())
    if word == code or (not word and was_seen):
        await setups.trust.save(project, setup.runnables.values())
        await setups.refresh(project)
        session.notify(f"Trusted in this project, until it changes:\n{text}")
    elif session.has_screens:
        session.emit(Show("trust", f"{code}\n{session.chat.run.without_keys(text)}"))
    else:
        session.notify(text)


COMMANDS = (
    Command(
        "trust",
        "[show|off]",
        "Let this project's hooks, MCP servers and inline shell run",
        _trust,
        lambda _, given: [] if given else [("show", "all that would run"), ("off", "trust nothing")],
    ),
)
