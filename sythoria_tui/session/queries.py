"""Answers to the requests that belong to no feature."""

import asyncio
import os
from contextlib import suppress

from msgspec.structs import replace

from sythoria_tui.agent.agent import Agent
from sythoria_tui.domain.entries import Attachment, Entry, Sent
from sythoria_tui.domain.errors import StoreError, SythoriaError, ToolError, UsageError
from sythoria_tui.domain.model import EFFORTS, ModelChoice, ModelInfo, Offer
from sythoria_tui.domain.records import Conversation
from sythoria_tui.domain.settings import ProviderSettings
from sythoria_tui.domain.views import CommandHelp, RequestReport, Snapshot, page_before
from sythoria_tui.features.background.plugin import BackgroundCommands
from sythoria_tui.features.secrets.plugin import Hiding
from sythoria_tui.protocol import requests
from sythoria_tui.protocol.requests import handles
from sythoria_tui.providers import discovery
from sythoria_tui.providers.endpoint import parse_url, same_server
from sythoria_tui.providers.keys import save_key
from sythoria_tui.providers.presets import provider_names
from sythoria_tui.session.commands.table import COMMANDS, users_commands
from sythoria_tui.session.core import Session
from sythoria_tui.session.selection import checked_mode
from sythoria_tui.store.sqlite import SqliteStore
from sythoria_tui.workspace.files.images import caption, prepare_image
from sythoria_tui.workspace.files.text import NotText, decode, with_lf
from sythoria_tui.workspace.git.branch import current_branch

_PAGE = 1000  # entries

_MOST_WORDS = 16


@handles(requests.Wait)
async def _wait(session: Session, _: requests.Wait) -> None:
    await session.work.finished()


@handles(requests.Cancel)
async def _cancel(session: Session, _: requests.Cancel) -> tuple[str, ...]:
    return session.work.cancel()


@handles(requests.Choose)
async def _choose(session: Session, request: requests.Choose) -> None:
    selection = session.selection
    level = next((known for known in EFFORTS if known == request.effort), None)
    if not level and request.effort not in ("", "default"):
        raise UsageError(f"The efforts are default, {', '.join(EFFORTS)}.")
    if request.mode:
        session.switch_mode(checked_mode(request.mode))
        await session.chat.change()
    if request.model:
        selection.choose(selection.mode, ModelChoice(selection.current.provider, request.model))
    if request.effort:
        selection.set_effort(selection.mode, level)
    session.changed()


async def _run(session: Session, name: str) -> Agent:
    chat = session.chat
    if not (agent := chat.tree.children.get(name) if name else chat.agent):
        raise SythoriaError(f"There is no task {name} in this conversation.")
    await agent.transcript.load()
    return agent


@handles(requests.TranscriptSoFar)
async def _run_so_far(session: Session, request: requests.TranscriptSoFar) -> Snapshot:
    if command := session.plugin(BackgroundCommands).by_id.get(request.run):
        return Snapshot((), command.running.output())
    agent = await _run(session, request.run)
    return Snapshot(tuple(agent.transcript.entries), agent.activity.text, agent.activity.reasoning)


@handles(requests.Earlier)
async def _earlier(session: Session, request: requests.Earlier) -> tuple[Entry, ...]:
    return page_before(session.chat.transcript.entries, request.before, _PAGE)


@handles(requests.Conversations)
async def _conversations(session: Session, _: requests.Conversations) -> list[Conversation]:
    return await session.conversations_here()


@handles(requests.FindConversations)
async def _find_conversations(session: Session, request: requests.FindConversations) -> dict[str, str]:
    words = [word for word in request.text.split() if any(map(str.isalnum, word))][:_MOST_WORDS]
    return await session.store.find_chats(words) if isinstance(session.store, SqliteStore) else {}


@handles(requests.EntriesOf)
async def _entries_of(session: Session, request: requests.EntriesOf) -> list[Entry]:
    return await session.store.entries(request.conversation)


@handles(requests.RequestsOfTurn)
async def _requests_of_turn(session: Session, request: requests.RequestsOfTurn) -> list[Sent]:
    return (await _run(session, request.run)).transcript.requests_of_turn(request.seq)


@handles(requests.Inspect)
async def _inspect(session: Session, request: requests.Inspect) -> RequestReport | None:
    engine = (await _run(session, request.run)).engine
    return await (engine.upcoming() if request.seq is None else engine.report(request.seq))


@handles(requests.Summary)
async def _summary(session: Session, _: requests.Summary) -> str:
    cut = session.chat.transcript.view.cut
    return cut.summary if cut else ""


@handles(requests.Branch)
async def _branch(session: Session, _: requests.Branch) -> str:
    return await asyncio.to_thread(current_branch, str(session.chat.project))


@handles(requests.Commands)
async def _commands(session: Session, _: requests.Commands) -> list[CommandHelp]:
    ours = [CommandHelp(command.name, command.arguments, command.summary) for command in COMMANDS.values()]
    return ours + await users_commands(session)


@handles(requests.History)
async def _history(session: Session, _: requests.History) -> list[str]:
    return await session.inputs.history(session.chat.project)


@handles(requests.Remember)
async def _remember(session: Session, request: requests.Remember) -> None:
    chat = session.chat
    with suppress(StoreError):  # sending the text reports it
        await session.inputs.remember(chat.project, chat.id, chat.agent.without_keys(request.text))


@handles(requests.Draft)
async def _draft(session: Session, _: requests.Draft) -> str:
    return await session.inputs.draft(session.chat.transcript)


@handles(requests.SaveDraft)
async def _save_draft(session: Session, request: requests.SaveDraft) -> None:
    text, over = map(session.chat.agent.without_keys, (request.text, request.over))
    await session.inputs.save_draft(session.chat.transcript, text, over)


@handles(requests.AsAttachment)
async def _as_attachment(session: Session, file: requests.AsAttachment) -> Attachment:
    try:
        if not file.is_image:
            text = with_lf(await asyncio.to_thread(decode, file.data))
            if file.hides_secrets:
                await session.chat.plugin(Hiding).message_came(text, ())
                text = session.chat.agent.clean(text)
            return Attachment(file.name, text)
        image = await asyncio.to_thread(prepare_image, file.data, file.name, session.chat.agent.tool_context())
    except NotText as error:
        raise UsageError(f"{file.name} cannot be sent: {error}.") from error
    except ToolError as error:
        raise UsageError(str(error)) from error
    return Attachment(file.name, caption(image), image)


@handles(requests.SaveTheme)
async def _save_theme(session: Session, request: requests.SaveTheme) -> None:
    await session.preferences.save_theme(request.theme)


@handles(requests.Offers)
async def _offers(session: Session, _: requests.Offers) -> list[Offer]:
    probing = os.environ.get("SYTHORIA_DISCOVERY", "").strip().lower() != "off"
    return await discovery.offers(session.models.settings, discovery.USUAL_SERVERS if probing else ())


@handles(requests.Providers)
async def _providers(session: Session, _: requests.Providers) -> list[str]:
    return provider_names(session.models.settings)


@handles(requests.Models)
async def _models(session: Session, request: requests.Models) -> list[ModelInfo]:
    return await session.models.listed(request.provider)


@handles(requests.AddProvider)
async def _add_provider(session: Session, request: requests.AddProvider) -> None:
    name, settings = request.name, session.models.settings
    if request.base_url:
        url = parse_url(request.base_url).geturl()
        own = settings.providers.get(name, ProviderSettings())
        own = own if not own.base_url or same_server(own.base_url, url) else ProviderSettings(like=own.like)
        settings = replace(settings, providers=settings.providers | {name: replace(own, base_url=url)})
        if name == (settings.provider or "custom"):
            settings = replace(settings, base_url=None, key_env=None, key_command=None)
        await session.preferences.save_address(name, url)
    if request.key and not await save_key(settings, name, request.key):
        session.notify("This system has no keyring, so the key holds only until you quit.")
    session.models.reconnect(name, settings)
