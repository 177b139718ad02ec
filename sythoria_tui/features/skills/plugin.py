"""Skills and commands in a conversation: calling them up, and keeping those in use."""

import shlex
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.call import Call
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.config.skills import Skill, called_by, meant_by
from sythoria_tui.config.templates import inline_commands, takes_arguments
from sythoria_tui.context.shorten import ends
from sythoria_tui.domain.entries import Afresh, Entry, NoteToModel, ToolResult, UserMessage
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.tools import Arguments, Tool, ToolContext, ToolOutput
from sythoria_tui.features.checkpoints.plugin import Checkpoints
from sythoria_tui.features.skills.prompts import FRAME, expanded
from sythoria_tui.tools.ranking import ranked

_NAME = "skill"
_CALLED_UP = "[The user's message calls up this. Do as it says.]\n"
_FOUND_AT_ONCE = 8
_PLAIN_WORDS = lazy_re(r"""(?:["']?[\w#](?:[\w#:,@-]|[./](?=\w))*+["']?(?:\s+|\Z))*+""")  # no option or other folder
_RUNS_ITS_ARGUMENTS = lazy_re(r"""(?:^|[;&|(\n])\s*["']?\$(?!\{?CLAUDE_)|\b(?:eval|xargs|exec|env)\b|\s-[a-z]*[ce]\s""")
_MOST_KEPT = 5  # through a compaction: the latest
_LONGEST_KEPT = 20_000  # characters


class _Load(Arguments, frozen=True):
    ALIASES: ClassVar = {**dict.fromkeys(("skill", "skill_name", "query", "keywords"), "name"), "arguments": "args"}

    name: str
    args: str = ""

    @classmethod
    def reshaped(cls, given: dict[str, Any]) -> dict[str, Any]:
        args = given.get("args") or ""
        return given | {"args": shlex.join(map(str, args)) if isinstance(args, list) else str(args)}


@dataclass
class _InUse:
    """What a transcript has called up, the latest last. It is read from the entries, so a fork or restart has it."""

    seen: int = 0
    skills: dict[str, str] = field(default_factory=dict)
    command: str = ""  # it holds until the user's next message

    def take(self, entry: Entry) -> None:
        self.seen += 1
        if isinstance(entry, Afresh):
            self.skills = {}
        elif isinstance(entry, UserMessage):
            self.command = ""
        elif isinstance(entry, NoteToModel) and entry.calls_up:
            self._use(entry.text.partition("\n")[2])
        elif isinstance(entry, ToolResult) and entry.tool == _NAME:
            self._use(entry.text)

    def _use(self, text: str) -> None:
        if (frame := FRAME.match(text)) and frame["kind"] == "command":
            self.command = text
        elif frame:
            self.skills.pop(frame["name"], None)
            self.skills[frame["name"]] = text


class Skills(Plugin):
    def __init__(self, chat: Chat) -> None:
        self._chat, self._checkpoints = chat.agent, chat.plugin(Checkpoints)
        self._in_use: defaultdict[str, _InUse] = defaultdict(_InUse)

    def tools(self, agent: Agent) -> list[Tool]:
        about = "Load a skill by name, or search skills by keywords."
        return [
            Tool(
                _NAME,
                about,
                _Load,
                "read",
                partial(_load, agent, self._checkpoints),
                alone=True,
                useful=lambda: bool(_offered(agent)),
            )
        ]

    async def user_says(self, text: str) -> str:
        chat, (name, arguments) = self._chat, called_by(text)
        skill = meant_by(name, chat.services.setups.known(chat.project).skills) if name else None
        return (
            _CALLED_UP + await expanded(skill, arguments, chat, self._checkpoints) if skill and skill.for_user else ""
        )

    async def before(self, call: Call) -> None:
        agent = call.agent
        if skills := agent.services.setups.known(agent.project).skills:
            names = {name for each in agent.lineage() for name in self._used_by(each).skills}
            names.update(frame["name"] for frame in FRAME.finditer(agent.spec.brief))
            if command := FRAME.match(self._used_by(self._chat).command):
                names.add(command["name"])
            used = [skills[name] for name in sorted(names) if name in skills]
            folders = [skill.folder for skill in used if not skill.is_command]
            folders += (skill.plugin.real_folder for skill in used if skill.plugin)
            call.context = replace(call.context, readable=(*call.context.readable, *folders))

    async def vet(self, call: Call) -> None:
        """The user trusted the inline shell, but not whatever a model may hand it."""
        if isinstance(given := call.arguments, _Load) and given.args and _may_execute(call.agent):
            skill = meant_by(given.name, _offered(call.agent))
            commands = inline_commands(skill.body) if skill else []
            for command in (each for each in commands if skill and takes_arguments(each, skill.argument_names)):
                if not _PLAIN_WORDS.fullmatch(given.args) or _RUNS_ITS_ARGUMENTS.search(command):
                    call.insist_on_asking(f"The skill passes the model's arguments to `{command}`, with no sandbox.")

    def live_work(self, agent: Agent) -> list[str]:
        used = self._used_by(agent)
        latest = list(used.skills.items())[-_MOST_KEPT:]
        texts = [f"Skill in use ({name}; load it again if cut):\n{ends(text, _LONGEST_KEPT)}" for name, text in latest]
        return [*texts, f"The user's command:\n{ends(used.command, _LONGEST_KEPT)}"] if used.command else texts

    def _used_by(self, agent: Agent) -> _InUse:
        used = self._in_use[agent.id]
        for entry in agent.transcript.entries[used.seen :]:
            used.take(entry)
        return used


def _offered(agent: Agent) -> dict[str, Skill]:
    return {name: skill for name, skill in agent.services.setups.known(agent.project).skills.items() if skill.for_model}


def _may_execute(agent: Agent) -> bool:
    return any(tool.effect == "execute" for tool in agent.rights.permitted().values())


async def _load(agent: Agent, checkpoints: Checkpoints, arguments: _Load, _: ToolContext) -> ToolOutput | str:
    skills = _offered(agent)
    if skill := meant_by(arguments.name, skills):
        text = await expanded(skill, arguments.args.strip(), agent, checkpoints if _may_execute(agent) else None)
        return ToolOutput(text, shape="instructions")
    if skill := meant_by(arguments.name, agent.services.setups.known(agent.project).skills):
        raise ToolError(f"Only the user can call up /{skill.name}.")
    found = [skill for _, skill in ranked(list(skills.values()), arguments.name)]
    if not found:
        raise ToolError(f"No skill matches. Try other keywords, or a name: {one_line(', '.join(skills), 400)}")
    lines = [f"- {skill.name}: {one_line(skill.description, 200)}" for skill in found[:_FOUND_AT_ONCE]]
    return "\n".join(["No skill has that name. These match best; load one by its name:", *lines])


PLUGINS = (Skills,)
