"""The main screen: where each pane goes, which events it gets, and how the focus moves."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widget import Widget

from sythoria_tui.domain.consent import Answer, Consent, ConsentRequest, Question
from sythoria_tui.domain.entries import Entry
from sythoria_tui.domain.events import (
    Appended,
    CallChanged,
    ChildChanged,
    Delta,
    Error,
    Event,
    Notice,
    Opened,
    Output,
    Retry,
    Status,
    TeamChanged,
    TodoChanged,
)
from sythoria_tui.domain.text import one_line
from sythoria_tui.protocol.client import Disconnected
from sythoria_tui.protocol.requests import Cancel, Choose, Earlier
from sythoria_tui.ui.chat.view import ChatView
from sythoria_tui.ui.chat.welcome import Welcome
from sythoria_tui.ui.host import Host
from sythoria_tui.ui.panes.activity import ActivityLine
from sythoria_tui.ui.panes.layout import Panes
from sythoria_tui.ui.panes.states import ACTIVE
from sythoria_tui.ui.panes.status import StatusLine
from sythoria_tui.ui.parts.editor import Editor
from sythoria_tui.ui.parts.keys import ALLOW_KEY, CONSENT_CHORDS, DIFF_KEY, KeyBar, key
from sythoria_tui.ui.parts.work import restart_work
from sythoria_tui.ui.prompt.completions import Completions
from sythoria_tui.ui.prompt.keeper import DraftKeeper
from sythoria_tui.ui.prompt.prompt import Prompt

if TYPE_CHECKING:
    from sythoria_tui.domain.records import Mode
    from sythoria_tui.ui.board.pane import TeamBoard
    from sythoria_tui.ui.panes.asking import AskingPanel, Reply
    from sythoria_tui.ui.panes.tasks import TaskList

_LONG_WORK = 15  # seconds, after which its end rings the bell


class MainScreen(Screen[None]):
    app: Host

    AUTO_FOCUS = ""  # on_mount gives it, without a query
    BINDINGS = [
        Binding("escape", "leave_chat", "back"),  # without priority: the chat's search closes first
        key(DIFF_KEY, "review", "diff"),
        key(ALLOW_KEY, "allow_test_changes", "allow test changes"),
        key("ctrl+t", "pane('tasks')", "tasks"),
        key("ctrl+g", "pane('board')", "team"),
        key("ctrl+o", "app.view('context')", "context"),
        key("ctrl+l", "pane('chat')", "chat"),
        key("ctrl+p", "palette", "palette"),
        key("shift+tab", "switch_mode", "mode"),
        key("ctrl+f", "search_from_pane"),
        Binding("tab", "next_pane", show=False),
        *(key(chord, f"consent({answer!r})") for answer, chord in CONSENT_CHORDS.items()),
    ]

    def __init__(self, app: Host, state_changed: Callable[[], None]) -> None:
        """`state_changed` is called when work or a question may have begun or ended."""
        super().__init__()
        self._state_changed = state_changed
        self.chat = ChatView(Welcome(), id="chat")
        self.activity = ActivityLine()
        self._completions = Completions()
        self.prompt = Prompt(self._completions)
        self.drafts = DraftKeeper(app, self.prompt)
        self._status_line = StatusLine(app.link.status)
        self._panes = Panes(self.chat, self._completions)
        self.consent: AskingPanel[Any] | None = None  # or the model's question
        self.takes_keys = asyncio.Event()
        self._consent_turn = asyncio.Lock()
        self._consents = 0
        self._asked_for_model = False
        self._keys_shown_for = False, False  # whether it is busy, and whether a plan is ready
        self._calls_asking: set[tuple[str, str]] = set()  # the session puts their questions one at a time
        self._command_call = ""  # the id of the one that Ctrl+B would move

    @property
    def tasks(self) -> "TaskList":
        return self._panes.open_side().tasks

    @property
    def board(self) -> "TeamBoard":
        return self._panes.open_side().board

    def compose(self) -> ComposeResult:
        self._panes.share(self.prompt)
        yield self._panes
        yield self.activity
        yield self.prompt
        yield self._status_line
        yield KeyBar()

    def on_mount(self) -> None:
        self.set_focus(self.prompt)
        self.takes_keys.set()

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        if not self.stack_updates:
            event.refresh_styles = False  # they have just been applied

    def hear(self, event: Event) -> None:
        self.drafts.hear(event)
        if isinstance(event, CallChanged):
            self._track_asking(event)
        match event:
            case Delta(run="") | Appended(run="") | Output(run=""):
                self.chat.hear(event)
            case CallChanged(run=""):
                self.chat.hear(event)
                self._call_changed(event)
            case TodoChanged() if event.items or self._panes.side:
                self.board.set_todos(event.items)
                self.activity.set_todos(event.items)
                self._panes.share(self.focused)
            case Status():
                self._status_changed(event)
            case ChildChanged():
                self._run_changed(event)
            case TeamChanged():
                self.board.update(event)
                self._panes.share(self.focused)
            case Notice():
                self.say(event.text)
            case Error():
                self.say(event.text, error=True)
            case Retry(run=""):
                self.activity.retrying(event)
            case Opened():
                self._opened(event)

    def say(self, text: str, error: bool = False) -> None:
        self.chat.say(text, error=error)
        if error and not (self.is_active and self.chat.display):
            self.app.toast(text, error=True)

    def hint(self, text: str, seconds: float) -> None:
        self.activity.hint(text, seconds)

    def user_returned(self) -> None:
        self._status_line.look_for_branch()
        if self.consent:
            self.consent.take_focus_when_quiet()

    def send(self, text: str) -> None:
        link = self.app.link
        if not text.strip() and link.status.phase == "summary":
            link.act(":skip")
        elif text.strip() or link.status.can_continue:
            link.send(text if text.strip() else "")
        if not link.is_open:
            self.activity.update(replace(link.status, activity="Starting", queued=tuple(link.held)))
        self.chat.follow()

    def stop_run(self) -> None:
        async def give_back(cancelling: Awaitable[tuple[str, ...]]) -> None:
            self.prompt.give_back(*await cancelling)

        if client := self.app.link.client:  # at once, so that it comes before an answer that would let the agent go on
            self.app.attempt(give_back(client.ask(Cancel())))

    async def ask_consent(self, request: ConsentRequest) -> Consent:
        from sythoria_tui.ui.panes.consent import ConsentPanel

        return await self._ask(partial(ConsentPanel, request), f"Waiting for your consent: {request.preview.title}")

    async def ask_question(self, question: Question) -> str | None:
        from sythoria_tui.ui.panes.question import QuestionPanel

        return await self._ask(partial(QuestionPanel, question), f"The model asks: {one_line(question.text)}")

    async def _ask(self, make_panel: "Callable[[], AskingPanel[Reply]]", summons: str) -> "Reply":
        self._count_consents(1)
        try:
            async with self._consent_turn:
                self.consent = panel = make_panel()
                self._count_consents(0)
                self.mount(panel, before=self.activity)
                self.app.alert(summons)
                if not self.is_active:
                    self.app.toast(f"{summons}. Esc goes back to the chat.")
                try:
                    return await panel.answer
                finally:
                    self.consent = None
                    if self.app.is_running:
                        if self.focused is panel:
                            self.set_focus(self.prompt)
                        panel.remove()
        finally:
            self._count_consents(-1)

    def go_to(self, pane: Widget) -> None:
        self._panes.share(pane)
        self.set_focus(pane, scroll_visible=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "background":
            return bool(self._command_call)
        if action in ("review", "allow_test_changes"):
            card = self.chat.card
            return bool(card and (card.has_diff if action == "review" else card.reason == "check"))
        if action == "search_from_pane":  # in a draft, the key moves the cursor
            return not isinstance(self.focused, Editor)
        if action == "approve":
            return self.app.link.status.plan_ready and not self.app.link.status.busy
        return action != "leave_chat" or self.focused is not self.prompt

    def action_consent(self, answer: Answer) -> None:
        from sythoria_tui.ui.panes.consent import ConsentPanel

        if isinstance(self.consent, ConsentPanel):
            self.consent.answer_by_chord(answer)

    def action_leave_chat(self) -> None:
        self.action_leave_pane()

    def action_pane(self, name: str) -> None:
        pane = self.chat if name == "chat" else self.tasks if name == "tasks" else self.board
        if pane is self.focused:
            self.action_leave_pane()
            return
        if not isinstance(pane, ChatView):
            pane.point_at_work()
        self.go_to(pane)

    def action_next_pane(self) -> None:
        if self.consent:
            self.go_to(self.consent)
        elif self.focused is self.board:
            self.action_leave_pane()
        else:
            self.action_pane(
                "tasks" if self.focused is self.chat else "board" if self.focused is self.tasks else "chat"
            )

    def action_leave_pane(self) -> None:
        from_consent = self.focused is self.consent
        self.go_to(self.prompt)
        if self.consent and not from_consent:
            self.consent.take_focus_when_quiet()

    def action_begin(self, command: str) -> None:
        self.go_to(self.prompt)
        self.prompt.replace_draft(command)

    def action_switch_mode(self) -> None:
        link = self.app.link
        mode: Mode = "agent" if (link.held_mode or link.status.mode) == "plan" else "plan"
        if link.is_open:
            self.app.attempt(link.ask(Choose(mode=mode)))
        else:
            link.held_mode = mode
            self._status_line.update(replace(link.status, mode=mode))

    def action_review(self) -> None:
        if (card := self.chat.card) and set(card.check_changed) <= {file.path for file in card.files}:
            self.post_message(ChatView.ChangesOpened(card.turn))
        else:  # the work began in an earlier turn
            self.app.attempt(self.app.open_view("review"))

    def action_allow_test_changes(self) -> None:
        self.app.link.act(":allow-test-changes")

    def action_background(self) -> None:
        self.app.link.act(":background")

    def action_approve(self) -> None:
        self.app.link.act(":approve")

    def action_page_chat(self, direction: int) -> None:
        (self.chat.page_up if direction < 0 else self.chat.page_down)()

    async def action_search_chat(self) -> None:
        if not self.chat.display:
            self.go_to(self.chat)
        await self.chat.action_search()

    action_search_from_pane = action_search_chat

    def action_copy_answer(self) -> None:
        self.chat.copy_last_answer()

    async def action_palette(self) -> None:
        from sythoria_tui.ui.screens.palette import open_palette

        await open_palette(self.app)

    def on_resize(self) -> None:
        self._panes.share(self.focused)

    def on_descendant_focus(self, _: events.DescendantFocus) -> None:
        self._panes.share(self.focused)

    def on_text_area_changed(self) -> None:
        self.drafts.changed()
        if self.consent and not self.prompt.text:
            self.consent.take_focus_when_quiet()

    async def on_chat_view_changes_opened(self, opened: ChatView.ChangesOpened) -> None:
        await self.app.open_view("turn", str(opened.turn))

    async def on_chat_view_notice_opened(self, opened: ChatView.NoticeOpened) -> None:
        from sythoria_tui.ui.screens.inspector import Inspector

        await self.app.show(Inspector(opened.seq))

    def _opened(self, opened: Opened) -> None:
        if side := self._panes.side:
            side.tasks.clear()
            side.board.clear()
        self.activity.set_todos(())
        self._panes.share(self.focused)
        self.activity.count_children(0, "")
        self._calls_asking, self._command_call = set(), ""
        self.activity.update(replace(self.activity.status, busy=False))  # the work that was left has not ended
        self.chat.load(opened.ending)
        restart_work(self.chat, self._load_earlier, opened.ending.entries)

    async def _load_earlier(self, page: Sequence[Entry]) -> None:
        await self.chat.wait_for_refresh()  # the end is painted first
        with suppress(Disconnected):
            while page and page[0].seq > 1:
                page = await self.app.link.ask(Earlier(page[0].seq))
                self.chat.add_earlier(page)

    def _status_changed(self, status: Status) -> None:
        if not status.busy and self.activity.busy_seconds:
            self.app.alert("The turn has ended", ring=self.activity.busy_seconds > _LONG_WORK)
        if (status.busy, status.plan_ready) != self._keys_shown_for:
            self._keys_shown_for = status.busy, status.plan_ready
            self.refresh_bindings()
        needs_model = status.needs_model and self.app.link.is_open  # until then, the picker of --resume may be up
        if needs_model and not self._asked_for_model:
            self.app.call_later(self.app.open_view, "models")
        self._asked_for_model = needs_model
        self.activity.update(status)
        self._status_line.update(status)
        self._state_changed()

    def _call_changed(self, call: CallChanged) -> None:
        if call.tool == "shell" and (call.state == "running" or call.id == self._command_call):
            self._command_call = call.id if call.state == "running" else ""
            self.refresh_bindings()

    def _run_changed(self, run: ChildChanged) -> None:
        ended = run.id in self.tasks.active and run.state not in (*ACTIVE, "cancelled")
        if ended and run.kind in ("task", "specialist"):
            self.app.alert(f"{run.title}: {run.state}", ring=run.seconds > _LONG_WORK)
        is_first = not (run.team or self.tasks.listed)
        self.tasks.update(run)
        if is_first:
            self._panes.share(self.focused)
        self.activity.count_children(len(self.tasks.active), "Ctrl+G" if run.team else "Ctrl+T")
        self._state_changed()
        if run.team:
            self.board.refresh()

    def _track_asking(self, call: CallChanged) -> None:
        if call.consent or (call.run, call.id) in self._calls_asking:
            (self._calls_asking.add if call.consent else self._calls_asking.discard)((call.run, call.id))
            self._count_consents(0)

    def _count_consents(self, change: int) -> None:
        self._consents += change
        if self.app.is_running:
            self._state_changed()
            self.activity.asking(self._consents > 0)
            if self.consent:
                self.consent.count_waiting(max(self._consents, len(self._calls_asking)) - 1)
