"""A skill or command as the model gets it: with its arguments, its inline shell's output and the files it names."""

import asyncio
from pathlib import Path

from sythoria_tui.agent.agent import Agent
from sythoria_tui.config.skills import Skill
from sythoria_tui.config.templates import Values, filled, for_shell, inline_commands, with_named_files
from sythoria_tui.context.prompt import framed
from sythoria_tui.context.shorten import ends
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import printable
from sythoria_tui.features.checkpoints.plugin import Checkpoints
from sythoria_tui.features.trust.plugin import tell_once
from sythoria_tui.tools.filters import in_shell, run_filter
from sythoria_tui.tools.running import command_environment
from sythoria_tui.workspace.setup.instructions import imported_by

FRAME = lazy_re(r'<(?P<kind>skill|command) name="(?P<name>[^"]+)"')
_LONGEST_OUTPUT = 30_000  # characters


async def expanded(skill: Skill, arguments: str, agent: Agent, checkpoints: Checkpoints | None) -> str:
    """Without checkpoints to cover it, no inline shell runs."""
    variables = {
        "CLAUDE_SKILL_DIR": str(skill.folder),
        "CLAUDE_PROJECT_DIR": str(agent.project),
        "CLAUDE_SESSION_ID": agent.record.root,
        **(skill.plugin.variables if skill.plugin else {}),
    }
    values = Values(arguments, skill.argument_names, variables, bool(skill.hint or skill.argument_names))
    text = filled(skill.body, values, await _outputs(skill, values, agent, checkpoints))
    if not skill.is_command:
        return _framed(skill, text)
    # Only its own words name files: neither a command's output does, nor an argument that it puts after no @.
    own = with_named_files(skill.body, values)
    reach = agent.services.setups.known(agent.project).reach(agent.services.settings)
    named = await asyncio.to_thread(imported_by, skill.place, skill.path, own, Path(agent.spec.folder), reach)
    tell_once(agent, named.problems)
    return "\n".join([_framed(skill, text), *map(framed, named.files)])


def _framed(skill: Skill, text: str) -> str:
    if skill.is_command:
        return f'<command name="{skill.name}">\n{text}\n</command>'
    return f'<skill name="{skill.name}" folder="{skill.folder}">\n{text}\n</skill>'


async def _outputs(skill: Skill, values: Values, agent: Agent, checkpoints: Checkpoints | None) -> list[str]:
    commands, folder = inline_commands(skill.body), Path(agent.spec.folder)
    if not (runnable := skill.runnable(agent.project)):
        return []
    if not checkpoints:
        return [f"[`{command}` was not run]" for command in commands]
    if not await agent.services.setups.trust.may_run(
        agent.project, runnable.moved(agent.project, folder), agent.project
    ):
        tell_once(agent, [f"The inline shell of /{skill.name} was not run: it waits for :trust."])
        return [f"[`{command}` was not run: the user has not trusted it]" for command in commands]
    context = agent.tool_context()
    # A file may name an argument PATH or BASH_ENV, and nobody has trusted that.
    named = {name: value for name, value in values.named.items() if name == "ARGUMENTS" or name.islower()}
    environment = named | command_environment(context, folder) | dict(values.variables)
    outputs = []
    for command in commands:
        program = in_shell(for_shell(command, values), values.words or [""])
        async with checkpoints.covering(agent):
            answer = await run_filter(program, b"", folder, environment, context.command_timeout)
        ending = "it timed out" if answer.code is None else f"exit code {answer.code}"
        text = answer.out if answer.code == 0 else f"{answer.out}{answer.err}[`{command}` failed: {ending}]"
        outputs.append(ends(printable(text).strip("\n"), _LONGEST_OUTPUT))
    return outputs
