"""Commands for when a turn may end."""

from sythoria_tui.agent.chat import Typed
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.text import one_line
from sythoria_tui.features.command import Command, Host
from sythoria_tui.features.goal.plugin import Goal, checked_goal


async def _until(session: Host, command: str) -> None:
    goal = session.plugin(Goal)
    if command:
        await goal.set("" if command.lower() == "off" else checked_goal(command))
    if not goal.command:
        session.notify("There is no goal, so a turn ends when the model stops.")
        return
    in_plan = " It is not run in Plan mode." * (session.chat.selection.mode == "plan")
    session.notify(f"A turn now goes on until this succeeds: {one_line(goal.command, 300)}{in_plan}")


async def _allow_test_changes(session: Host, _: str) -> None:
    goal, chat = session.plugin(Goal), session.chat
    if not goal.command:
        raise UsageError("There is no goal, so the tests may change anyway.")
    await chat.change(allows_test_changes=True)
    session.notify("This goal's tests may now change.")
    if chat.record.state == "partial":
        session.say(Typed("Your changes to the tests are allowed."))


COMMANDS = (
    Command("until", "[COMMAND|off]", "Go on until this command succeeds", _until),
    Command("allow-test-changes", "", "Let the work towards this goal change its tests", _allow_test_changes),
)
