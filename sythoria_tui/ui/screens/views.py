"""Opens the screen that a command or a key names."""

import re
from contextlib import suppress

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.review import Subject
from sythoria_tui.protocol.requests import Commands, ToTrust
from sythoria_tui.ui.host import Host
from sythoria_tui.ui.main_screen import MainScreen


async def open_for_command(app: Host, main: MainScreen, words: list[str]) -> bool:
    """Whether the command has a screen. Any other goes to the engine, which answers in words."""
    match words:
        case [("help" | "context" | "sessions" | "jobs" | "rewind" | "quit") as view]:
            await open_view(app, main, view, "")
        case ["model"] | ["model", "plan" | "agent" | "summary"]:
            await open_view(app, main, "models", "".join(words[1:]))
        case ["diff", *number] if re.fullmatch(r"(?:[1-9][0-9]{0,8})?", " ".join(number)):
            await open_review(app, Subject("last", int("".join(number) or 0)))
        case ["diff", team, item] if team in main.board.teams:
            await open_review(app, Subject("item", team=team, item=item))
        case ["undo"]:
            await _go_back(app, 0, False)
        case ["rewind", *_] if asked := re.fullmatch(r"([1-9][0-9]{0,8})? ?(files|both)?", " ".join(words[1:]).lower()):
            await _go_back(app, int(asked[1] or 1), asked[2] != "files")
        case ["rewind", "files" | "both", number] if re.fullmatch(r"[1-9][0-9]{0,8}", number):
            await _go_back(app, int(number), words[1] == "both")
        case ["worktree", "diff"]:
            await open_review(app, Subject("worktree"))
        case ["task", "show", name] if len(runs := [run for run in main.tasks.runs if run.startswith(name)]) == 1:
            await open_view(app, main, "run", runs[0])
        case ["trust", *given] if given != ["off"] and len(given) < 2:
            from sythoria_tui.ui.screens.trust import TrustView

            offer = await app.link.ask(ToTrust(everything=given == ["show"]))
            if not offer or given == [offer.code] or (offer.was_seen and not given):
                return False
            await app.show(TrustView(offer))
        case _:
            return False
    return True


async def _go_back(app: Host, back: int, with_chat: bool) -> None:
    from sythoria_tui.ui.screens.undo import go_back

    await go_back(app, back, with_chat)


async def open_review(app: Host, subject: Subject) -> None:
    from sythoria_tui.ui.review.screen import ReviewScreen

    await app.show(ReviewScreen(app.link.state.conversation, subject))


async def _review_job(app: Host, job: str) -> None:
    """It switches to the job, which then also gets the comments."""
    app.main.action_leave_pane()
    if app.link.state.conversation != job:
        await app.link.command(f":resume {job}")
    if app.link.state.conversation == job:
        await open_review(app, Subject())


async def open_view(app: Host, main: MainScreen, view: str, target: str) -> None:
    match view:
        case "help":
            from sythoria_tui.ui.screens.help import Help

            if isinstance(app.screen, Help):
                app.screen.dismiss(None)
            else:
                commands = []
                with suppress(SythoriaError):  # the keys are still worth showing
                    commands = await app.link.ask_now(Commands())
                await app.show(Help(commands, target))
        case "context":
            from sythoria_tui.ui.screens.inspector import Inspector

            await app.show(Inspector())
        case "jobs":
            from sythoria_tui.ui.screens.jobs import JobsScreen

            await app.show(JobsScreen(app.link.state.conversation))
        case "run" if target in main.tasks.runs and main.tasks.runs[target].kind == "job":
            main.action_leave_pane()
            app.link.act(f":resume {target}")
        case "run":
            from sythoria_tui.ui.screens.child import ChildScreen

            if target in main.tasks.runs:
                await app.show(ChildScreen(target, main.tasks))
        case "turn":  # a worktree is reviewed whole, as it is applied
            await open_review(app, Subject() if app.link.status.worktree else Subject("turn", int(target)))
        case "review":
            app.attempt(_review_job(app, target) if target else open_review(app, Subject()))
        case "rewind":
            from sythoria_tui.ui.screens.rewind import Rewind

            await app.show(Rewind())
        case "models":
            from sythoria_tui.ui.screens.models import choose_model

            app.attempt(choose_model(app, target))
        case "setup":
            from sythoria_tui.ui.screens.models import set_up

            app.attempt(set_up(app))
        case "sessions":
            from sythoria_tui.ui.screens.sessions import SessionPicker

            await app.show(SessionPicker(), lambda chat: app.link.act(f":resume {chat}"))
        case "quit":
            await app.action_quit()
