"""The user's skills, commands and agents, as commands beside ours."""

from collections.abc import Container

from sythoria_tui.config.setup import Setup
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.views import CommandHelp
from sythoria_tui.features.command import Command
from sythoria_tui.features.delegation.commands import start_task
from sythoria_tui.session.core import Session


def listed(setup: Setup, ours: Container[str]) -> list[CommandHelp]:
    agents = {
        name: CommandHelp(name, "PROMPT", one_line(f"Agent: {agent.description}", 120))
        for name, agent in setup.agents.items()
    }
    skills = {
        name: CommandHelp(name, skill.hint or _usual_hint(skill.body), one_line(skill.description, 120))
        for name, skill in setup.skills.items()
        if skill.for_user
    }
    return [each for name, each in sorted((agents | skills).items()) if name not in ours]


def for_agent(name: str) -> Command[Session]:
    async def start(session: Session, prompt: str) -> None:
        await start_task(session, f"{name} | {prompt}")

    return Command(name, "PROMPT", "", start)


def _usual_hint(body: str) -> str:
    return "ARGUMENTS" if "$ARGUMENTS" in body else "[arguments]"
