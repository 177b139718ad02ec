"""Agent files: a prompt, a model and a choice of tools for a role."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.config.claude_names import is_named
from sythoria_tui.config.plugins import InstalledPlugin
from sythoria_tui.config.skills import as_name
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.text import one_line
from sythoria_tui.workspace.setup.setup_files import Place, skipped

_KEPT = ("recall", "team")  # how a child reads its own history, and reaches its team
_WITH = {"message_subagent": "start_subagents", "wait_subagents": "start_subagents", "background": "shell"}


class AgentFile(Struct, frozen=True):
    name: str
    description: str
    prompt: str
    source: str
    tools: tuple[str, ...] | None  # None is all of its parent's
    disallowed: tuple[str, ...]
    model: str  # empty for its parent's
    max_steps: int | None
    skills: tuple[str, ...]
    read_only: bool

    def narrowed(self, tools: Iterable[str], full_names: Mapping[str, str] | None = None) -> tuple[str, ...]:
        """Those of the tools that it may have. `Bash(git *)` gives no shell, as that would be wider than it asks."""

        def among(tool: str, names: Iterable[str]) -> bool:
            full_name = (full_names or {}).get(tool, "")
            return any(is_named(each, name, full_name) for name in names for each in (tool, _WITH.get(tool, tool)))

        barred = [name.partition("(")[0] for name in self.disallowed]
        return tuple(
            tool
            for tool in tools
            if (self.tools is None or tool in _KEPT or among(tool, self.tools)) and not among(tool, barred)
        )


def read_agents(
    places: Sequence[Place], plugins: Sequence[InstalledPlugin], problems: list[str]
) -> dict[str, AgentFile]:
    found: dict[str, AgentFile] = {}
    folders = [(place, place.claude / "agents", None) for place in places]
    for place, folder, plugin in (
        *folders,
        *((each.place, at, each) for each in plugins for at in each.paths("agents")),
    ):
        here: dict[str, AgentFile] = {}
        try:
            for path in place.markdown_files(folder):
                try:
                    if (agent := _agent(place, path)) and (first := here.setdefault(agent.name, agent)) is not agent:
                        raise SythoriaError(f"{first.source} has the same name")
                except SythoriaError as error:
                    problems.append(skipped(place.name(path), error))
        except SythoriaError as error:
            problems.append(skipped(f"The rest of {place.name(folder)}", error))
        agents = [_of_plugin(agent, plugin) if plugin else agent for agent in here.values()]
        found = {agent.name: agent for agent in agents} | found
    return dict(sorted(found.items()))


def _of_plugin(agent: AgentFile, plugin: InstalledPlugin) -> AgentFile:
    prompt = agent.prompt.replace("${CLAUDE_PLUGIN_ROOT}", plugin.variables["CLAUDE_PLUGIN_ROOT"])
    return replace(agent, name=f"{plugin.name}:{agent.name}", prompt=prompt)


def _agent(place: Place, path: Path) -> AgentFile | None:
    document = place.document(path)
    if not document.fields and path.stem.lower() == "readme":
        return None
    steps, model = document.text("maxTurns"), document.text("model")
    if steps and not (steps.isascii() and steps.isdecimal() and len(steps) < 10 and int(steps)):
        raise SythoriaError("its maxTurns is not a number above 0")
    if not document.body and not document.text("description"):
        raise SythoriaError("it is empty")
    if isinstance(document.fields.get("tools"), dict):
        raise SythoriaError("its tools are not a list of names")
    return AgentFile(
        name=as_name(one_line(document.text("name") or path.stem, 64)),
        description=one_line(document.text("description"), 1024),
        prompt=document.body or document.text("description"),
        source=place.name(path),
        tools=document.items("tools", spaced=True),
        disallowed=document.items("disallowedTools", spaced=True) or (),
        model="" if model.lower() == "inherit" else model,
        max_steps=int(steps) if steps else None,
        skills=tuple(map(as_name, document.items("skills", spaced=True) or ())),
        read_only=document.text("permissionMode").lower() == "plan",
    )
