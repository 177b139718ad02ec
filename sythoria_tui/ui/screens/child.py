"""A child's live transcript, or a background command's output."""

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.events import Appended, CallChanged, ChildChanged, Delta, Event, Opened, Output, Retry
from sythoria_tui.domain.text import duration
from sythoria_tui.protocol.requests import TranscriptSoFar
from sythoria_tui.ui.chat.blocks import Message
from sythoria_tui.ui.chat.view import ChatView
from sythoria_tui.ui.panes.states import state_sign, state_word
from sythoria_tui.ui.panes.tasks import TaskList
from sythoria_tui.ui.parts.keys import KeyBar, key
from sythoria_tui.ui.parts.text import MUTED, dotted, label, spread
from sythoria_tui.ui.parts.work import restart_work
from sythoria_tui.ui.screens.inspector import Inspector
from sythoria_tui.ui.screens.page import Page


class ChildScreen(Page, inherit_bindings=False):
    DEFAULT_CSS = "ChildScreen > ChatView { height: 1fr; }"
    BINDINGS = [
        key("escape", "close", "back"),
        key("x", "cancel", "cancel"),
        key("m", "message", "message"),
        key("r", "resume", "resume"),
        key("ctrl+o", "inspect", "context"),
    ]

    def __init__(self, run: str, tasks: TaskList) -> None:
        super().__init__()
        self._run, self._tasks = run, tasks
        self._is_command = tasks.runs[run].kind == "command"
        self._chat = ChatView(Message("It has not started yet."))
        self._heading = Static(classes="heading")
        self._last_seq: int | None = None  # None until the snapshot is in

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self._chat
        yield KeyBar()

    def on_mount(self) -> None:
        self.set_focus(self._chat)
        self.app.link.listeners.append(self._hear)
        self.set_interval(1, self._draw_heading)
        restart_work(self, self._load)

    def on_unmount(self) -> None:
        self.app.link.listeners.remove(self._hear)

    def on_resize(self) -> None:
        self._draw_heading()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if self._is_command and action in ("message", "resume", "inspect"):
            return False
        return self.focused is self._chat  # else the chat's search has the keys

    def action_cancel(self) -> None:
        self._tasks.cancel_run(self._run)

    async def action_message(self) -> None:
        await self._tasks.message_run(self._run)

    def action_resume(self) -> None:
        self._tasks.resume_run(self._run)

    async def action_inspect(self) -> None:
        await self.app.show(Inspector(run=self._run))

    async def on_chat_view_notice_opened(self, opened: ChatView.NoticeOpened) -> None:
        await self.app.show(Inspector(opened.seq, self._run))

    async def _load(self) -> None:
        try:
            snapshot = await self.app.link.ask(TranscriptSoFar(self._run))
        except SythoriaError as error:
            self._chat.say(str(error), error=True)
            return
        if self._is_command:
            self._chat.load_output(snapshot.text)
        else:
            self._chat.load(snapshot)
        for event in self.app.link.state.replay():
            if isinstance(event, CallChanged | Output) and event.run == self._run:
                self._chat.hear(event)
        self._last_seq = snapshot.entries[-1].seq if snapshot.entries else 0

    def _hear(self, event: Event) -> None:
        match event:
            case Delta(run=self._run) | CallChanged(run=self._run) | Output(run=self._run) if (
                self._last_seq is not None
            ):
                self._chat.hear(event)
            case Appended(run=self._run) if self._last_seq is not None and event.entry.seq > self._last_seq:
                self._chat.add(event.entry)
            case Retry(run=self._run):
                self._chat.say(f"Retry {event.attempt} in {duration(event.seconds)}: {event.reason}")
            case ChildChanged(id=self._run):
                self._draw_heading()
            case Opened():
                self.action_close()

    def _draw_heading(self) -> None:
        tasks = self._tasks
        if run := tasks.runs.get(self._run):
            doing = label(run.tool, "$secondary")
            name = dotted([label(run.title, "bold"), label(f"{run.kind} {run.id}", MUTED), doing])
            spent = Content(tasks.spent(run))
            left, right = Content.assemble(state_sign(run.state), " ", name), dotted([state_word(run.state), spent])
            self._heading.update(spread(left, right, self.size.width - 2), layout=False)
