"""The command palette: every command, and what the app's own keys do."""

from collections.abc import Awaitable, Callable

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.views import CommandHelp
from sythoria_tui.protocol.requests import Commands
from sythoria_tui.ui.host import Host
from sythoria_tui.ui.screens.picker import Choice, Picker

_ALL_OPTIONAL = lazy_re(r"(?:\[.*\])?")
_ACTIONS = [
    Choice("pane('tasks')", "Go to the task list", "Ctrl+T"),
    Choice("pane('board')", "Go to the team board", "Ctrl+G"),
    Choice("pane('chat')", "Go to the chat", "Ctrl+L"),
    Choice("search_chat", "Search the chat", "Ctrl+F"),
    Choice("copy_answer", "Copy the last answer", "Alt+W"),
    Choice("switch_mode", "Switch between Plan and Agent", "Shift+Tab"),
    Choice("app.switch_theme", "Switch between the dark and the light theme"),
    Choice("app.view('setup')", "Set up a model, a server or a key"),
    Choice("app.view('review')", "Review the changes"),
]


async def open_palette(app: Host) -> None:
    commands: dict[str, CommandHelp] = {}

    async def choices(ask: Callable[[Commands], Awaitable[list[CommandHelp]]] = app.link.ask) -> list[Choice[str]]:
        commands.update({f":{command.name}": command for command in await ask(Commands())})
        return [Choice(name, name, command.summary) for name, command in commands.items()]

    def chosen(name: str) -> None:
        if name not in commands:
            app.call_later(app.run_action, name, app.screen_stack[0])
        elif _ALL_OPTIONAL.fullmatch(commands[name].arguments):
            app.link.act(name)
        else:
            app.main.action_begin(f"{name} ")

    try:
        picker = Picker("Commands", _ACTIONS + await choices(app.link.ask_now))
    except SythoriaError:  # the job is still starting, is frozen or has died
        picker = Picker("Commands", _ACTIONS, more=choices)
    await app.show(picker, chosen)
