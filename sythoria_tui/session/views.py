"""What a screen asks of its session, and the few settings that a screen changes."""

import os

from msgspec.structs import replace

from sythoria_tui.agent.run import Run
from sythoria_tui.domain.entries import Entry, Sent
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.model import ModelInfo, Offer
from sythoria_tui.domain.records import Conversation, PendingChange
from sythoria_tui.domain.settings import ProviderSettings
from sythoria_tui.domain.views import CommandHelp, PastTurn, RequestReport, Snapshot, Span, Suggestion
from sythoria_tui.features.background.plugin import BackgroundCommands
from sythoria_tui.features.checkpoints.plugin import Checkpoints
from sythoria_tui.features.checkpoints.timeline import Timeline
from sythoria_tui.features.worktrees.plugin import Isolation
from sythoria_tui.providers import discovery
from sythoria_tui.providers.endpoint import parse_url, same_server
from sythoria_tui.providers.keys import save_key
from sythoria_tui.providers.presets import provider_names
from sythoria_tui.session.commands.table import COMMANDS, users_commands
from sythoria_tui.session.core import Session
from sythoria_tui.session.suggestions import Suggestions


class Views:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._suggestions = Suggestions(session)

    async def snapshot(self, run: str = "") -> Snapshot:
        """For the chat it never suspends, so no event falls between it and its caller."""
        if command := self._session.plugin(BackgroundCommands).by_id.get(run):
            return Snapshot((), command.running.output())
        found = await self._run(run)
        return Snapshot(tuple(found.transcript.entries), found.activity.text, found.activity.reasoning)

    async def requests(self, seq: int | None = None, run: str = "") -> list[Sent]:
        return (await self._run(run)).transcript.requests_of_turn(seq)

    async def report(self, seq: int, run: str = "") -> RequestReport:
        return await (await self._run(run)).engine.report(seq)

    async def upcoming(self, run: str = "") -> RequestReport | None:
        """The next request, if an edit or :compact has changed it since the last one."""
        return await (await self._run(run)).engine.upcoming()

    async def summary(self) -> str:
        cut = self._session.chat.transcript.view.cut
        return cut.summary if cut else ""

    async def suggest(self, text: str) -> list[Suggestion]:
        return await self._suggestions.after(text)

    def commands(self) -> list[CommandHelp]:
        return [CommandHelp(command.name, command.arguments, command.summary) for command in COMMANDS.values()]

    async def all_commands(self) -> list[CommandHelp]:
        """With the user's skills, commands and agents."""
        return self.commands() + await users_commands(self._session)

    async def sessions(self) -> list[Conversation]:
        return await self._session.conversations_here()

    async def entries_of(self, conversation: str) -> list[Entry]:
        """Any stored conversation's, without opening it."""
        return await self._session.store.entries(conversation)

    async def changes(self) -> list[PendingChange]:
        worktree = await self._session.plugin(Isolation).current()
        return await worktree.changes(self._session.settings.legacy_encoding) if worktree else []

    async def turns(self) -> list[PastTurn]:
        return await (await self._session.plugin(Checkpoints).undoing()).ask(Timeline.listed)

    async def diff(self, span: Span, number: int) -> list[PendingChange]:
        return await self._session.plugin(Checkpoints).diff(span, number)

    async def history(self) -> list[str]:
        return await self._session.inputs.history(self._session.chat.project)

    async def draft(self) -> str:
        return await self._session.inputs.draft(self._session.chat.transcript)

    async def save_draft(self, text: str) -> None:
        chat = self._session.chat
        await self._session.inputs.save_draft(chat.transcript, chat.run.without_keys(text))

    async def save_theme(self, theme: str) -> None:
        await self._session.preferences.save_theme(theme)

    async def offers(self) -> list[Offer]:
        probing = os.environ.get("SYTHORIA_DISCOVERY", "").strip().lower() != "off"
        return await discovery.offers(self._session.models.settings, discovery.USUAL_SERVERS if probing else ())

    async def providers(self) -> list[str]:
        return provider_names(self._session.models.settings)

    async def models(self, provider: str) -> list[ModelInfo]:
        return await self._session.models.listed(provider)

    async def add_provider(self, name: str, base_url: str, key: str) -> None:
        """Either the address or the key may be empty."""
        session = self._session
        settings = session.models.settings
        if base_url:
            url = parse_url(base_url).geturl()
            own = settings.providers.get(name, ProviderSettings())
            own = own if not own.base_url or same_server(own.base_url, url) else ProviderSettings(like=own.like)
            settings = replace(settings, providers=settings.providers | {name: replace(own, base_url=url)})
            if name == (settings.provider or "custom"):
                settings = replace(settings, base_url=None, key_env=None, key_command=None)
            await session.preferences.save_address(name, url)
        if key and not await save_key(settings, name, key):
            session.notify("This system has no keyring, so the key holds only until you quit.")
        session.models.reconnect(name, settings)

    async def _run(self, name: str) -> Run:
        chat = self._session.chat
        if not (run := chat.tree.children.get(name) if name else chat.run):
            raise SythoriaError(f"There is no task {name} in this conversation.")
        await run.transcript.load()
        return run
