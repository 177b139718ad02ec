"""The state that a session's commands and queries share, and the moves between conversations."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from sythoria_tui.agent.chat import Chat, Outfit, Typed, new_record, next_record
from sythoria_tui.agent.consent import Gate
from sythoria_tui.agent.grants import StandingGrants
from sythoria_tui.agent.rights import WriteAccess
from sythoria_tui.agent.services import Person, Services
from sythoria_tui.agent.spending import Spending
from sythoria_tui.agent.workspace import Workspaces
from sythoria_tui.config.setups import Setups
from sythoria_tui.context.prompt import PromptBuilder
from sythoria_tui.domain.entries import Undone
from sythoria_tui.domain.errors import StoreError, SythoriaError, UsageError
from sythoria_tui.domain.events import Error, Event, Notice, Opened, Status
from sythoria_tui.domain.model import LOCAL, Provider, Window
from sythoria_tui.domain.records import Conversation, Mode
from sythoria_tui.domain.settings import Settings
from sythoria_tui.domain.store import Store
from sythoria_tui.domain.text import counted, one_line
from sythoria_tui.domain.tools import Tool
from sythoria_tui.domain.views import Snapshot, page_before
from sythoria_tui.features import gathered
from sythoria_tui.features.budget.plugin import Budget
from sythoria_tui.features.checkpoints.earlier import standing_edits
from sythoria_tui.features.command import P
from sythoria_tui.features.goal.plugin import Goal, checked_goal
from sythoria_tui.features.worktrees.plugin import Isolation
from sythoria_tui.jobs import roster
from sythoria_tui.protocol.client import tell
from sythoria_tui.protocol.jobs import Start
from sythoria_tui.session.built_in import BuiltIn
from sythoria_tui.session.finding import find_chat
from sythoria_tui.session.inputs import Inputs
from sythoria_tui.session.models import ModelNotChosen, ModelPool
from sythoria_tui.session.preferences import Preferences
from sythoria_tui.session.selection import ModeModelState, Selection
from sythoria_tui.session.turn import Turn
from sythoria_tui.session.work import Job, WorkQueue
from sythoria_tui.workspace.files.typed_paths import readable_folder

_ENDING = 100  # entries, which is more than a screen shows


class Session:
    def __init__(
        self,
        project: Path,
        settings: Settings,
        *,
        provider: Provider | None,
        tools: Sequence[Tool] | None,
        store: Store,
        models: ModeModelState | None,
        prompt: PromptBuilder,
        saves_config: bool,
        spending: Spending | None = None,
    ) -> None:
        self.settings, self.store = settings, store
        self.listeners: list[Callable[[Event], None]] = []
        self.person = Person()
        self._is_users_own = saves_config and tools is None
        self.selection = Selection(settings, models, hosted=provider is not None)
        self.models = ModelPool(settings, self.selection, provider, BuiltIn(settings, store, self.notify, self.agrees))
        self.preferences = Preferences(saves_config, self.notify)
        self.inputs = Inputs(store)
        self.gate = Gate(settings, StandingGrants(settings.grants, self.preferences.save_grants), self.changed)
        self.setups = Setups(settings)
        for name in settings.add_dirs:
            self.setups.add_folder(readable_folder(name, project))
        self.spending = Spending(settings.max_cost, settings.token_budget, within=spending)
        self.work = WorkQueue(self.answer, self._job_ended, self.changed)
        self.services = Services(
            settings,
            store,
            self.models,
            Workspaces(settings, self.notify),
            WriteAccess(settings.mode),
            self.spending,
            self.emit,
            self.changed,
            self.person,
            self.setups,
            self._wake,
        )
        self._outfit = Outfit(self.services, self.selection, self.gate, prompt, gathered("plugin", "PLUGINS"), tools)
        self._turn: Turn | None = None
        self._shown: Status | None = None
        self._needs_model = False
        self.chat = self.new_chat(new_record(project, settings.worktree))
        if settings.until is not None:
            self.chat.transcript.update(goal=checked_goal(settings.until))

    @property
    def working(self) -> bool:
        """Whether the chat or any child is running."""
        return self.work.busy or bool(self.chat.tree.active)

    @property
    def has_work(self) -> bool:
        """Whether a job must go on. Getting a model ready does not count."""
        return self.work.is_wanted or bool(self.chat.tree.active) or self.status().other_work

    @property
    def has_budget(self) -> bool:
        return bool(self.spending.is_limited or self.settings.max_cost or self.settings.token_budget)

    def settings_in_use(self) -> Settings:
        """With what commands have changed since the start."""
        choice = self.selection.of("agent")
        now = {"mode": self.selection.mode, "auto": self.gate.auto, "model": choice.model, "effort": choice.effort}
        return replace(self.models.settings, until=self.chat.record.goal, worktree=self.chat.record.isolated, **now)

    async def successor(self, resume: str = "", is_side_job: bool = False) -> Start:
        """How to start another process like this one, on that conversation or a new one."""
        if not self._is_users_own:
            raise UsageError("A job cannot share the provider, tools or store of the program that runs this session.")
        chat = self.chat
        start = Start(
            project=str(chat.project),
            settings=replace(
                self.settings_in_use(),
                until=None,
                trust=False,  # it would cover what has been written since
                add_dirs=tuple(map(str, self.setups.added_folders)),
                grants=dict(self.gate.grants.saved),
            ),
            models=self.selection.chosen(),
            trusted=self.setups.trust.lent(chat.project),
            budget=next_record(chat.record).budget if is_side_job or self.has_budget else "",
        )
        return start.for_resuming(resume) if resume else start

    def plugin(self, kind: type[P]) -> P:
        return self.chat.plugin(kind)

    def queue(self, work: Callable[[], Awaitable[None]], typed: str = "") -> None:
        self.work.add(Job(typed, work))

    def say(self, typed: Typed) -> None:
        self.work.add(typed)

    def emit(self, event: Event) -> None:
        tell(self.listeners, event)

    def notify(self, text: str) -> None:
        self.emit(Notice(self.chat.agent.without_keys(text)))

    def fail(self, error: BaseException) -> None:
        self.emit(Error(self.chat.agent.explain(error)))

    async def agrees(self, question: str) -> bool:
        """Where nobody can be asked, the command itself was the answer."""
        return await self.person.confirm(question) if self.person.confirm else True

    def changed(self) -> None:
        if (status := self.status()) != self._shown:
            self._shown = status
            self.emit(status)

    def status(self) -> Status:
        chat, choice, window = self.chat, self.selection.current, self._window()
        status = Status(
            mode=self.selection.mode,
            provider=choice.provider,
            model=self.models.label(choice),
            project=str(chat.project),
            folder=chat.folder,
            busy=self.work.busy,
            busy_since=self.work.since,
            activity=chat.agent.activity.label if self.work.busy else "",
            phase=chat.agent.activity.phase if self.work.busy else "working",
            progress=chat.agent.activity.progress if self.work.busy else None,
            summarizing=chat.engine.summarizing,
            queued=self.work.queued,
            can_continue=chat.can_continue and not self.work.busy,
            tokens=chat.engine.tokens,
            window=window.tokens,
            window_source=window.source,
            totals=chat.agent.totals,
            worktree=chat.record.isolated,
            title=chat.record.title,
            runs=(self._turn.number, self._turn.most_runs) if self._turn else None,
            cost_left=self.spending.cost_left,
            tokens_left=self.spending.tokens_left,
            auto=self.gate.auto,
            effort=choice.effort or "",
            needs_model=self._needs_model and not choice.model,
            plan_ready=chat.agent.spec.mode == self.selection.mode == "plan" and bool(chat.last_answer),
        )
        for plugin in chat.plugins:
            status = plugin.status(status)
        return status

    def switch_mode(self, mode: Mode) -> None:
        self.selection.mode = mode
        self.services.write_access.switch(mode)
        self.chat.transcript.update(mode=mode)

    async def answer(self, typed: Typed) -> None:
        self.chat.apply_choices()
        await self.chat.say(typed)
        await self.take_turn()

    async def take_turn(self) -> None:
        self._turn = Turn(self.chat, self.work)
        try:
            await self._turn.take()
        finally:
            self._turn = None

    def _wake(self, is_still_wanted: Callable[[], bool]) -> None:
        async def go_on() -> None:
            if is_still_wanted():
                await self.take_turn()

        self.queue(go_on)

    def interrupt(self) -> None:
        """Stops the chat's work so that it can be taken up again."""
        if self._turn:
            self._turn.interrupt()
        self.work.cancel()

    def refuse_if_busy(self, command: str) -> None:
        if self.work.busy:
            raise SythoriaError(f"The chat is still working. Wait for it, or stop it with Esc; then run {command}.")

    def warm_up(self) -> None:
        """In the app, gets the model ready while the user types."""

        async def prepare() -> None:
            try:
                await self.models.ready(self.selection.current, self.chat.agent.doing)
            except ModelNotChosen:
                self._needs_model = True

        if self.person.in_app and not self.work.busy:
            self.work.add(Job("", prepare, is_chore=True))

    def new_chat(self, record: Conversation) -> Chat:
        return Chat(self._outfit, [record], stored=False)

    async def open(self, resume: str, fork: bool) -> None:
        self.person.scripted = self.chat.record.scripted
        wanted = await self.find(resume) if resume else None
        if resume and not wanted:
            self.notify("There is no earlier conversation in this project, so this is a new one.")
        chat = self.chat if not wanted else await (self.forked_chat(wanted) if fork else self.stored_chat(wanted))
        if self.settings.worktree:
            chat.transcript.update(isolated=True)
        is_resumed = bool(chat.transcript.entries)  # a side job's record has none, and has all that it is to have
        if is_resumed and self.settings.until is not None:
            await chat.plugin(Goal).set(checked_goal(self.settings.until))
        if is_resumed and (self.selection.mode == "plan" or not self.settings.restore_mode):
            chat.transcript.update(mode=self.selection.mode)
        await self.setups.launched(chat.project)
        await self.switch_to(chat)
        if is_resumed:
            await chat.plugin(Budget).renew()
            self.changed()
        choice = self.selection.current
        if is_resumed and not choice.provider:
            return  # the setup would cover what the user came back to read; their next message opens it
        if choice.provider == LOCAL or not choice.model:
            self.warm_up()

    async def conversations_here(self) -> list[Conversation]:
        return [chat for chat in await self.store.conversations() if chat.project == str(self.chat.project)]

    async def find(self, name: str) -> Conversation | None:
        chats = await self.store.conversations()
        if self._is_users_own and self.person.in_app:
            chats[:0] = await asyncio.to_thread(roster.not_yet_stored, chats)
        return find_chat(chats, name, self.chat.project, self.person.in_app)

    async def stored_chat(self, record: Conversation) -> Chat:
        await self.store.lock(record.id)
        try:
            records = await self.store.conversations(record.id)  # as the lock's last holder left them
            if not records:
                raise UsageError(f"Conversation {record.id} has just been deleted.")
            chat = Chat(self._outfit, records, stored=True)
            await chat.load()
        except BaseException:
            await self.store.unlock(record.id)
            raise
        return chat

    async def may_leave(self) -> bool:
        running = len(self.chat.tree.active)
        question = (
            f"Leaving interrupts {counted(running, 'task')}, which can be resumed later. Leave this conversation?"
        )
        return not running or await self.agrees(question)

    def opening(self) -> Opened:
        entries, activity = self.chat.transcript.entries, self.chat.agent.activity
        ending = page_before(entries, len(entries) + 1, _ENDING)
        return Opened(self.chat.id, Snapshot(ending, activity.text, activity.reasoning))

    async def switch_to(self, chat: Chat, draft: str = "") -> None:
        left, running = self.chat, len(self.chat.tree.active)
        if chat is not left:
            await left.close()
        self.chat = chat
        self.switch_mode(chat.record.mode or self.selection.mode)
        if chat.project != left.project:
            self.gate.forget_session()
        if self.person.in_app:
            with suppress(StoreError):  # the first message reports it
                await self.inputs.prepare_draft(chat.transcript, draft)
        self.emit(self.opening())
        self._shown = None
        self.changed()
        await chat.opened()
        await self.services.workspaces.keep_only(chat.folder)
        if running:
            self.notify(f"{counted(running, 'task')} interrupted in the conversation that you left: :resume {left.id}")
        if chat is not left and left.plugin(Isolation).pending:
            self.notify(f"The worktree's changes wait in the conversation that you left: :resume {left.id}")
        if chat.project != left.project:
            self.notify(f"This conversation works in {chat.project}. :project changes that.")
        self.changed()

    async def close(self) -> None:
        self.interrupt()
        try:
            await self.work.finished()
            await self.chat.close()
        finally:
            await asyncio.gather(self.services.workspaces.keep_only(), self.models.aclose())

    async def forked_chat(self, source: Conversation, end: int | None = None, keeps_goal: bool = False) -> Chat:
        """The transcript alone: children, the worktree and what can be undone stay with the source."""
        entries = (await self.store.entries(source.id))[:end]
        entries += [Undone(turn=turn) for turn in dict.fromkeys(edit.turn for edit in standing_edits(entries))]
        chat = self.new_chat(replace(next_record(source, keeps_goal), title=source.title))
        await chat.transcript.adopt(entries)
        await chat.load()
        if source.goal and not (keeps_goal or self.settings.until):
            self.notify(f"The copy has no goal. To give it the same: :until {one_line(source.goal, 300)}")
        return chat

    def _job_ended(self, error: BaseException | None) -> None:
        self.chat.agent.activity.idle()
        if isinstance(error, asyncio.CancelledError):
            self.notify("Stopped.")
        elif error:
            self.fail(error)

    def _window(self) -> Window:
        agent = self.chat.agent
        if model := self.models.known(self.selection.current):
            return agent.engine.budget(model, has_tools=True).window
        if self.settings.context_size:
            return Window(self.settings.context_size, "configured")
        sent = agent.transcript.last_sent
        return (
            Window(sent.window, sent.window_source)
            if sent and sent.model == self.selection.current.model
            else Window(0, "")
        )
