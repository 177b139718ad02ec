"""The app: opening and closing its session, the keys that work everywhere, and the way to each screen."""

import asyncio
import gc
import os
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace
from textual import events
from textual.app import App, SuspendNotSupported
from textual.theme import Theme

from sythoria_tui.domain.errors import SessionBusy, SythoriaError
from sythoria_tui.domain.events import ChildChanged, Event, Status
from sythoria_tui.domain.text import command_words, one_line
from sythoria_tui.protocol.client import Answering, Client
from sythoria_tui.protocol.jobs import Move, Start
from sythoria_tui.protocol.requests import Choose, History, SaveTheme
from sythoria_tui.ui.chat.view import prepare
from sythoria_tui.ui.host import Host, Modal
from sythoria_tui.ui.link import PATIENCE, Link
from sythoria_tui.ui.main_screen import MainScreen
from sythoria_tui.ui.parts.editor import Editor, typed_character
from sythoria_tui.ui.parts.keys import key
from sythoria_tui.ui.theme import DARK, SHARED_CSS, THEMES

_TWICE = 1.5  # seconds within which a second Ctrl+C quits


class Launch(NamedTuple):
    connect: Callable[[Start], Awaitable[Client]]  # to an engine that has opened that conversation
    start: Start
    message: str = ""  # sent as soon as the conversation is open
    pick: bool = False  # the user chooses the conversation
    fork: bool = False  # and works on a copy of it


class SythoriaApp(Host, inherit_bindings=False, inherit_css=False):
    TITLE = "Sythoria"
    DEFAULT_CSS = """
    SythoriaApp { background: $background; color: $foreground; }
    SythoriaApp:ansi { background: ansi_default; color: ansi_default; }
    """
    CSS = SHARED_CSS
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [
        key("f1", "help", "help"),
        key("ctrl+q", "quit"),
        key("ctrl+c,super+c", "interrupt"),
        key("ctrl+z", "stop_job"),
    ]

    main: MainScreen

    def __init__(self, launch: Launch) -> None:
        settings = launch.start.settings
        self._first_theme = THEMES.get(settings.theme.strip().lower(), DARK)
        # With ANSI colours, Textual's answer to NO_COLOR is no colour at all, and not shades of grey.
        super().__init__(ansi_color="NO_COLOR" in os.environ or None)
        self.animation_level = "none"
        self.link = Link(Status(mode=settings.mode, model=settings.model or ""), self.attempt, self._show_instead)
        self.failure: SythoriaError | None = None
        self.unsaved_draft = ""
        self._settings, self._launch = settings, launch
        self._interrupted_at = -_TWICE
        self._asking_to_quit = self._stops_work = False
        self._window_title = ""
        for theme in THEMES.values():
            self.register_theme(theme)
        self.set_reactive(App.theme, self._first_theme.name)  # assigning to it would parse all styles a second time

    def get_theme(self, theme_name: str) -> Theme:
        """Textual starts with a theme of its own, whose colours would be worked out for nothing."""
        return THEMES.get(theme_name, self._first_theme)

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return {name: DARK.variables[name] for name in ("muted", "rule", "picked")}

    def get_default_screen(self) -> MainScreen:
        self.main = MainScreen(self, self._retitle)
        self._answering = Answering(self.link.ask, self.main.ask_consent, self.main.ask_question, self.confirm)
        self.link.listeners.append(self._hear)
        return self.main

    def on_mount(self) -> None:
        self.call_after_refresh(lambda: self.run_worker(self._serve()))
        self.screen_change_signal.subscribe(self, lambda _: self._retitle())
        self.app_resume_signal.subscribe(self, lambda _: self._write(self._window_title))
        if self._settings.theme.strip().lower() not in THEMES:
            self.toast(
                f"There is no theme {self._settings.theme}. Set theme to dark or light in config.toml.", error=True
            )

    async def on_unmount(self) -> None:
        self._answering.withdraw()
        is_saved = False
        if self.link.is_open:
            with suppress(TimeoutError):  # a job that is frozen must not hold the terminal
                is_saved = await asyncio.wait_for(self.main.drafts.save(), PATIENCE)
        self.unsaved_draft = "" if is_saved else self.main.prompt.draft_after(*self.link.held)
        await self.link.leave(self._stops_work)

    async def on_event(self, event: events.Event) -> None:
        """Types text at once, as bindings act at once: so the two keep their order however fast keys come."""
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            await self.main.takes_keys.wait()  # what was typed ahead comes before anything has the focus
            self.app_focus = True
            text = typed_character(event) if isinstance(event, events.Key) else event.text
            if text and self.focused is not None and self.focused is self.main.consent:
                self.main.go_to(self.main.prompt)
            if text and isinstance(editor := self.focused, Editor):
                (editor.write if isinstance(event, events.Key) else editor.paste)(text)
                if not self.message_queue_size:
                    editor.paint_now()
                return
        await super().on_event(event)

    def on_app_focus(self) -> None:
        self.call_later(self.main.user_returned)

    def alert(self, text: str, ring: bool = True) -> None:
        if self._settings.bell and not self.app_focus:
            self._write(_notification_sequence(" · ".join(filter(None, [text, self.link.status.title]))))
        if self._settings.bell and ring:
            self.bell()

    async def confirm(self, question: str, yes: str = "Yes", no: str = "No") -> bool:
        from sythoria_tui.ui.screens.dialogs import Confirm

        return bool(await self.ask(Confirm(question, yes, no)))

    async def complete_command(self, title: str, start: str) -> None:
        from sythoria_tui.ui.screens.dialogs import Ask

        await self.show(Ask(title, accept=lambda text: self.link.command(start + text)))

    async def open_view(self, view: str, target: str = "") -> None:
        from sythoria_tui.ui.screens.views import open_view

        await open_view(self, self.main, view, target)

    async def action_view(self, view: str) -> None:
        if self.link.is_open:
            await self.open_view(view)

    async def action_help(self) -> None:
        await self.open_view("help")

    def action_switch_theme(self) -> None:
        self.theme = "light" if self.current_theme.dark else "dark"
        self.attempt(self.link.ask(SaveTheme(self.theme)))

    def action_stop_job(self) -> None:
        try:
            if sys.platform == "win32":
                raise SuspendNotSupported
            from sythoria_tui.ui.terminal.driver import stop_job

            stop_job(self)
        except SuspendNotSupported:
            self.toast("This terminal cannot suspend a program. Ctrl+_ undoes typing.")

    async def action_quit(self) -> None:
        has_commands = any(run.active and run.kind == "command" for run in self.link.state.all(ChildChanged))
        if self._asking_to_quit or not (self.link.is_open and (self.link.state.working or has_commands)):
            self.exit()
        else:
            self._asking_to_quit = True
            self.attempt(self._quit_if_confirmed())

    async def action_interrupt(self) -> None:
        editor, now = self.focused, time.monotonic()
        if selected := self.screen.get_selected_text() or (editor.selected_text if isinstance(editor, Editor) else ""):
            self.copy(selected)
            self.screen.clear_selection()
            if isinstance(editor, Editor):
                editor.move_cursor(editor.cursor_location)
            return
        if self._asking_to_quit or now - self._interrupted_at < _TWICE:
            await self.action_quit()
            return
        self._interrupted_at = now
        self.main.hint("Press Ctrl+C again to quit.", _TWICE)
        if self.screen is not self.main:
            self.screen.dismiss(None)
        elif self.link.status.busy:
            self.main.stop_run()
        else:
            self.main.prompt.replace_draft("")

    async def _quit_if_confirmed(self) -> None:
        from sythoria_tui.ui.screens.quitting import Quitting

        if self.link.is_remote and self.link.state.working:
            quits = bool(choice := await self.ask(Quitting()))
            self._stops_work = choice == "stop"
        else:
            what = "Work is" if self.link.state.working else "Background commands are"
            quits = await self.confirm(f"{what} still running, and would be stopped. Quit?", yes="Quit", no="Stay")
        self._asking_to_quit = False
        if quits:
            self.exit()

    async def _serve(self) -> None:
        if self._launch.message:
            self.link.held.insert(0, self._launch.message)
        if self._launch.message or self._launch.start.resume:  # an answer will be shown
            self.set_timer(
                0.015, lambda: None if self.link.client else prepare()
            )  # only while the job is still loading
        try:
            await self._open()
        except SythoriaError as error:
            self.failure = error
            self.exit()
            return
        gc.freeze()  # what launch made stays for good, and need not be walked again
        gc.enable()
        await self.link.serve(self._refused)

    async def _open(self) -> None:
        link, main, launch = self.link, self.main, self._launch
        await self._go_to(launch.start)
        if launch.pick:
            from sythoria_tui.ui.screens.sessions import SessionPicker

            if chosen := await self.ask(SessionPicker()):
                await self._go_to(replace(launch.start, resume=chosen, fork=launch.fork))
            else:  # it was not meant for a new conversation
                main.prompt.give_back(*link.held)
                link.held.clear()
        main.prompt.inputs.entries[:0] = await link.ask(History())
        await main.drafts.load()
        while mode := link.held_mode:  # before the held messages, or one that was meant for Plan could edit
            await link.ask(Choose(mode=mode))
            if link.held_mode == mode:
                link.held_mode = ""
        link.is_open = True
        main.hear(link.status)
        main.drafts.changed()

    async def _go_to(self, start: Start) -> None:
        try:
            client = await self._launch.connect(start)
        except SessionBusy as busy:
            question = f"Conversation {busy.conversation} is open in another process. Work on a copy of it?"
            if not await self.confirm(question, yes="Fork it", no="Stay here" if self.link.is_open else "Quit"):
                raise
            client = await self._launch.connect(replace(start, resume=busy.conversation, fork=True))
        await self.link.use(client)

    async def _show_instead(self, text: str) -> bool:
        link, words = self.link, command_words(text)
        if link.is_lost and words != ["quit"]:
            await self._go_to(self._start_again())
        if link.is_remote and (words == ["new"] or (len(words) == 2 and words[0] == "resume")):
            return await self._move("".join(words[1:]))
        if not words:
            return False
        from sythoria_tui.ui.screens.views import open_for_command

        return await open_for_command(self, self.main, words)

    def _start_again(self) -> Start:
        """For a job that has died. With nothing stored yet, the launch's bounds have nowhere else to come from."""
        start, status = self._launch.start, self.link.status
        if self.main.chat.has_entries:
            return start.for_resuming(self.link.state.conversation)
        until = start.settings.until if status.goal else None
        settings = replace(start.settings, until=until, mode=status.mode, worktree=status.worktree)
        return replace(start, settings=settings, resume="", fork=False)

    async def _move(self, name: str) -> bool:
        """To another process, if this conversation's is still needed or that one has its own."""
        if not (start := await self.link.ask(Move(name))):
            return False
        left, was_working = self.link.state.conversation, self.link.state.working
        await self.main.drafts.save()
        await self._go_to(start)
        if was_working:
            self.main.say(f"The conversation that you left goes on. :jobs shows it, and :resume {left} goes back.")
        return True

    def _refused(self, text: str) -> None:
        self.main.prompt.give_back(text)
        if not self.link.status.provider and not command_words(text) and self.screen is self.main:
            self.call_later(self.open_view, "setup")

    def _hear(self, event: Event) -> None:
        if self.is_running:
            self.main.hear(event)
            self._answering(event)

    def _retitle(self) -> None:
        if not self.is_running:
            return
        status = self.link.status
        waiting = self.main.consent or (status.busy and isinstance(self.screen, Modal))
        works = status.busy or any(run.active and run.is_agent for run in self.link.state.all(ChildChanged))
        state = "? Waiting" if waiting else "● Working" if works else "Ready"
        name = status.title or os.path.basename(status.project)
        if (title := _title_sequence(" · ".join(filter(None, [state, name, "Sythoria"])))) != self._window_title:
            self._window_title = title
            self._write(title)

    def _write(self, sequence: str) -> None:
        if self._driver:
            self._driver.write(sequence)


def _title_sequence(title: str) -> str:
    return f"\x1b]2;{one_line(title, 120)}\x07"


def _notification_sequence(text: str) -> str:
    """OSC 9. Our name comes first, since some terminals take a leading number for a command."""
    sequence = f"\x1b]9;Sythoria: {one_line(text, 200)}\x07"
    return f"\x1bPtmux;\x1b{sequence}\x1b\\" if os.environ.get("TMUX") else sequence
