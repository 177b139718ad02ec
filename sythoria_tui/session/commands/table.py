"""Every command, and the way from typed text to one. Help, completion and the palette read this table too."""

import os
from collections.abc import Iterable
from difflib import get_close_matches

from sythoria_tui.config.skills import called_by, meant_by
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.views import CommandHelp
from sythoria_tui.features import gathered
from sythoria_tui.features.command import BadForm, Command, first_word
from sythoria_tui.features.trust.plugin import tell_once
from sythoria_tui.session.commands import consent, context, conversation, editing, model, plan, users
from sythoria_tui.session.core import Session

_COMMAND = lazy_re(r"([:/])([A-Za-z][\w-]{0,40})(?:\s+|\Z)")
_ELSEWHERE = {"exit": "quit", "q": "quit", "clear": "new", "cost": "usage"}  # what other tools call them
_MISTYPED = 0.7  # how like a command a word after / must be, as it may also begin a message
_ALONE = {"task": "list", "team": "list", "worktree": "status"}


async def _help(session: Session, _: str) -> None:
    lines = [f"{command.form}\n    {command.summary}" for command in COMMANDS.values()]
    lines += [f"/{each.name} {each.arguments}\n    {each.summary}" for each in await users_commands(session)]
    session.notify("\n".join(lines))


async def _quit(session: Session, _: str) -> None:
    """Each client takes this command for itself."""


COMMANDS: dict[str, Command[Session]] = {
    command.name: command
    for command in (
        *context.COMMANDS,
        *editing.COMMANDS,
        *consent.COMMANDS,
        *gathered("commands", "COMMANDS"),
        *model.COMMANDS,
        *plan.COMMANDS,
        *conversation.COMMANDS,
        Command("help", "", "List the commands and keys", _help),
        Command("quit", "", "Quit", _quit),
    )
}

OURS = {name.partition(" ")[0] for name in COMMANDS}


async def users_commands(session: Session) -> list[CommandHelp]:
    """Ours win a clash."""
    return users.listed(await session.setups.listing(session.chat.project), OURS)


async def find(session: Session, text: str) -> tuple[Command[Session], str] | None:
    """The command with its arguments, or None for a message. One that calls up a skill is a message too."""
    name, arguments = called_by(text)
    if not name or name in OURS or not session.settings.user_setup:
        return parse(text)
    own = await session.setups.read(session.chat.project)
    if (skill := meant_by(name, own.skills)) and skill.for_user and (name in own.skills or name not in own.agents):
        return None
    if agent := meant_by(name, own.agents):
        return users.for_agent(agent.name), arguments
    tell_once(session.chat.agent, own.problems)  # its file may be among them
    return parse(text, [each.name for each in users.listed(own, OURS)])


def parse(text: str, others: Iterable[str] = ()) -> tuple[Command[Session], str] | None:
    """Knows only our commands, but may suggest one of the others."""
    if not (found := _COMMAND.match(text)):
        return None
    name, rest = found[2].lower(), text[found.end() :].strip()
    action, after = first_word(rest)
    if command := COMMANDS.get(f"{name} {action.lower() or _ALONE.get(name)}"):
        return command, after
    if name in COMMANDS:
        return COMMANDS[name], rest
    if name in _ALONE:
        forms = "\n".join(each.form for each in COMMANDS.values() if each.name.startswith(f"{name} "))
        raise UsageError(f"There is no command :{name} {one_line(action, 30)}. There are:\n{forms}")
    prefix, words = found[1], {*OURS, *others}
    close = get_close_matches(_ELSEWHERE.get(name, name), words, 1, _MISTYPED if prefix == "/" else 0.6)
    if prefix == "/" and (not close or os.path.lexists(f"/{found[2]}")):
        return None
    raise UsageError(
        f"There is no command {prefix}{name}. "
        + (f"Did you mean {prefix}{close[0]}?" if close else ":help lists them.")
    )


async def run(session: Session, command: Command[Session], arguments: str) -> None:
    try:
        if arguments and not command.arguments:
            raise BadForm("It takes nothing more.")
        if not arguments and command.arguments[:1] not in ("", "["):
            raise BadForm("Something is missing.")
        await command.run(session, arguments)
    except BadForm as error:
        raise UsageError(f"{error} The form is {command.form}") from None
