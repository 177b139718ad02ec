"""Commands for the user's own setup."""

import asyncio
import hashlib
from collections.abc import Iterable, Sequence

from sythoria_tui.config.agents import Agent
from sythoria_tui.config.setup import Setup
from sythoria_tui.config.skills import Skill
from sythoria_tui.config.trust import described
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.events import Show
from sythoria_tui.domain.text import counted, one_line, printable, visible_controls
from sythoria_tui.session.commands.command import BadForm, Command
from sythoria_tui.session.core import Session
from sythoria_tui.session.selection import NO_MODEL
from sythoria_tui.session.work import Typed
from sythoria_tui.workspace.files.typed_paths import readable_folder

_INIT = (
    "Write AGENTS.md at the top of this project, for a coding assistant that is new to it. First read the README, the "
    "build and CI files and a little of the code, and any CLAUDE.md, .cursorrules or .github/copilot-instructions.md. "
    "Give the exact commands to build, lint and test, also for a single test; the layout in a few lines; and the "
    "conventions that the code does not make obvious. Write only what you have seen, in under 60 lines. If the file "
    "exists, improve it and keep its rules. It is read instead of a CLAUDE.md, so import any with a plain line "
    "`@CLAUDE.md`, without the backticks."
)
_CODE_LENGTH = 12


async def _current(session: Session) -> Setup:
    return await session.setups.read(session.chat.project)


def _report(session: Session, lines: Iterable[str], setup: Setup) -> None:
    session.setups.untold(setup.problems)
    session.notify(printable("\n".join([*lines, *setup.problems])))


async def _trust(session: Session, word: str) -> None:
    """In the app it accepts only what the user was shown: in the chat, or in the view that sends its code."""
    setups, project, word = session.setups, session.chat.project, word.lower()
    if word == "off":
        await setups.trust.save(project, ())
        await setups.refresh(project)
        session.notify("Nothing in this project's setup is trusted now.")
        return
    if word not in ("", "show") and len(word) != _CODE_LENGTH:
        raise BadForm(f"{one_line(word, 40)!r} is neither show nor off.")
    setup = await _current(session)
    waiting = setups.trust.waiting(project, setup)
    if not (subject := setup.runnables if word == "show" else waiting):
        session.notify("Nothing waits for trust.")
        return
    text = await asyncio.to_thread(described, subject)
    code = hashlib.sha256(" ".join(setup.runnables.values()).encode()).hexdigest()[:_CODE_LENGTH]
    was_seen = not session.has_screens or setups.trust.shown.issuperset(waiting.values())
    if word == code or (not word and was_seen):
        await setups.trust.save(project, setup.runnables.values())
        await setups.refresh(project)
        session.notify(f"Trusted in this project, until it changes:\n{text}")
    elif session.has_screens:
        session.emit(Show("trust", f"{code}\n{session.chat.run.clean(text)}"))
    else:
        session.notify(text)


async def _skills(session: Session, _: str) -> None:
    setup = await _current(session)
    skills = list(setup.skills.values())
    groups: dict[str, Sequence[tuple[str, Skill | Agent]]] = {
        "skill": [(f"/{each.name}" if each.for_user else each.name, each) for each in skills if not each.is_command],
        "command": [(f"/{each.name}", each) for each in skills if each.is_command],
        "agent": list(setup.agents.items()),
    }
    lines = []
    for noun, group in groups.items():
        lines += [f"{counted(len(group), noun)}:"] * bool(group)
        lines += (f"  {name} · {one_line(each.description, 100)} · {each.source}" for name, each in group)
    none = "There are no skills, commands or agents. They are read from .agents/skills and .claude, here and at home."
    _report(session, lines or [none], setup)


async def _hooks(session: Session, _: str) -> None:
    setup = await _current(session)
    waiting = session.setups.trust.waiting(session.chat.project, setup)
    lines = [
        f"{hook.title} · {hook.source} · {'waits for :trust' if hook.runnable in waiting else 'on'}\n"
        f"    {visible_controls(hook.command)}"
        for hook in setup.hooks
    ] or ["There are no hooks. They are read from .claude/settings.json and config.toml."]
    for verb, rules in (("Denied", setup.deny), ("Always asks", setup.ask)):
        lines += (f"{verb}: {rule.text} · {rule.source}" for rule in rules)
    _report(session, lines, setup)


async def _add_dir(session: Session, text: str) -> None:
    folder = await asyncio.to_thread(readable_folder, text, session.chat.project)
    session.setups.add_folder(folder)
    session.notify(f"Until you quit, the model may read {folder}. It cannot change it.")


async def _init(session: Session, focus: str) -> None:
    if not session.selection.current.provider:
        raise UsageError(NO_MODEL)
    if session.selection.mode == "plan":
        raise UsageError("Plan mode cannot write AGENTS.md. Switch with :mode agent first.")
    session.work.add(Typed(f"{_INIT}\n\n{focus}".strip()))


COMMANDS = (
    Command(
        "trust",
        "[show|off]",
        "Let this project's hooks, MCP servers and inline shell run",
        _trust,
        lambda _, given: [] if given else [("show", "all that would run"), ("off", "trust nothing")],
    ),
    Command("skills", "", "List your skills, commands and agents", _skills),
    Command("hooks", "", "List your hooks and permission rules", _hooks),
    Command("add-dir", "PATH", "Let the model read another folder", _add_dir),
    Command("init", "[what to cover]", "Have the model write a first AGENTS.md", _init),
)
