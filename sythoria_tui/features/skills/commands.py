"""`:skills`."""

from collections.abc import Sequence

from sythoria_tui.config.agents import AgentFile
from sythoria_tui.config.skills import Skill
from sythoria_tui.domain.text import counted, one_line
from sythoria_tui.features.command import Command, Host
from sythoria_tui.features.trust.commands import current_setup, report


async def _skills(session: Host, _: str) -> None:
    setup = await current_setup(session)
    skills = list(setup.skills.values())
    groups: dict[str, Sequence[tuple[str, Skill | AgentFile]]] = {
        "skill": [(f"/{each.name}" if each.for_user else each.name, each) for each in skills if not each.is_command],
        "command": [(f"/{each.name}", each) for each in skills if each.is_command],
        "agent": list(setup.agents.items()),
    }
    lines = []
    for noun, group in groups.items():
        lines += [f"{counted(len(group), noun)}:"] * bool(group)
        lines += (f"  {name} · {one_line(each.description, 100)} · {each.source}" for name, each in group)
    none = "There are no skills, commands or agents. They are read from .agents/skills and .claude, here and at home."
    report(session, lines or [none], setup)


COMMANDS = (Command("skills", "", "List your skills, commands and agents", _skills),)
