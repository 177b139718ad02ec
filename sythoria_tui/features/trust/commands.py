"""`:trust`, and what the other commands about the setup share."""

import asyncio
import hashlib
from collections.abc import Iterable

from sythoria_tui.config.setup import Setup
from sythoria_tui.config.trust import described
from sythoria_tui.domain.text import one_line, printable
from sythoria_tui.features.command import BadForm, Command, Host
from sythoria_tui.protocol.requests import ToTrust, TrustOffer, handles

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
        setup = await current_setup(session)
        await setups.trust.decline(project, setup.runnables.values())
        unguarded = " Calls go on without its PreToolUse hooks." * any(
            h.is_guard and h.needs_trust for h in setup.hooks
        )
        await _settle(session, f"Nothing in this project's setup is trusted now.{unguarded}", setup)
        return
    if word not in ("", "show") and len(word) != _CODE_LENGTH:
        raise BadForm(f"{one_line(word, 40)!r} is neither show nor off.")
    if not (offer := await _offer(session, ToTrust(everything=word == "show"), setup := await current_setup(session))):
        report(session, ["Nothing waits for trust."], setup)
    elif word == offer.code or (not word and (offer.was_seen or not session.services.person.in_app)):
        await setups.trust.save(project, setup.runnables.values())
        await _settle(session, f"Trusted in this project, until it changes:\n{offer.text}", setup)
    else:
        session.notify(offer.text)


async def _settle(session: Host, news: str, setup: Setup) -> None:
    if not setup.broken_guards:
        await session.services.setups.refresh(session.chat.project)
    session.notify(news)


@handles(ToTrust)
async def _offer(session: Host, request: ToTrust, setup: Setup | None = None) -> TrustOffer | None:
    setup, trust = setup or await current_setup(session), session.services.setups.trust
    waiting = trust.waiting(session.chat.project, setup)
    if not (subject := setup.runnables if request.everything else waiting):
        return None
    text = session.chat.agent.without_keys(await asyncio.to_thread(described, subject))
    code = hashlib.sha256(" ".join(setup.runnables.values()).encode()).hexdigest()[:_CODE_LENGTH]
    return TrustOffer(code, "\n".join([text, *setup.problems]), was_seen=trust.shown.issuperset(waiting.values()))


COMMANDS = (
    Command(
        "trust",
        "[show|off]",
        "Let this project's hooks, MCP servers and inline shell run",
        _trust,
        lambda _, given: [] if given else [("show", "all that would run"), ("off", "trust nothing")],
    ),
)
