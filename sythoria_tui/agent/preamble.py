"""The system prompt and tool definitions of an agent's next request, sized to its window."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.schemas import definition
from sythoria_tui.agent.toolbox import Toolbox
from sythoria_tui.config.setup import Setup
from sythoria_tui.context.budget import Budget
from sythoria_tui.context.prompt import PromptBuilder, listings, system_prompt
from sythoria_tui.context.tokens import within
from sythoria_tui.context.view import definitions
from sythoria_tui.domain.entries import Attachment, Preamble
from sythoria_tui.domain.model import ToolSpec
from sythoria_tui.domain.secrets import Secrets
from sythoria_tui.domain.text import encodable
from sythoria_tui.domain.tools import Tool

SMALLEST_FULL_WINDOW = 8192
_MOST_EXTERNAL = 100  # some services take 128 tools in all


class Preambles:
    def __init__(self, builder: PromptBuilder, toolbox: Toolbox, confines: Callable[[], bool]) -> None:
        self._confines = confines
        self._context, self._toolbox = builder.context, toolbox
        self._without_tools: set[str] = set()
        self._found: defaultdict[str, list[str]] = defaultdict(list)  # by agent: the external tools that it has loaded
        self._last: dict[str, tuple[object, tuple[str, bool]]] = {}  # by agent: what its prompt was made from, and it
        self._prompts: dict[object, tuple[str, bool]] = {}  # by their content, so that date and branch stay

    def takes_no_tools(self, model: str) -> None:
        self._without_tools.add(model)

    async def next_for(self, agent: Agent, model: str, budget: Budget) -> tuple[Preamble, dict[str, Tool]]:
        """With the tools that the agent may call in this step, which include those that a search would find."""
        permitted = [] if model in self._without_tools else list(agent.rights.permitted().values())
        tools = [tool for tool in permitted if tool.useful()]
        window = budget.window.tokens
        if window < SMALLEST_FULL_WINDOW and (optional := [tool for tool in tools if tool.optional]):
            what = (
                "delegation tools and other optional ones" if any(t.delegates for t in optional) else "optional tools"
            )
            await agent.remark_once(f"The {what} are left out: they need a window of {SMALLEST_FULL_WINDOW:,} tokens.")
            tools = [tool for tool in tools if not tool.optional]
        offered = tools
        own = self._toolbox.own(agent)
        external = [tool for tool in tools if tool.name not in own]
        if external and not await asyncio.to_thread(_fit, external, window // 10):
            search = _finder(self._found[agent.id], external, window // 10)
            loaded = [tool for name in self._found[agent.id] for tool in external if tool.name == name]
            offered = [*(tool for tool in tools if tool.name in own), search, *loaded]
            tools = [*tools, search]
        secrets = agent.secrets
        specs = tuple(spec if spec.name in own else _hiding(secrets, spec) for spec in map(definition, offered))
        preamble = Preamble(system=await self._system(agent, budget, offered), tools=specs)
        return preamble, {tool.name: tool for tool in tools}

    async def _system(self, agent: Agent, budget: Budget, offered: Sequence[Tool]) -> str:
        setup, room = await agent.services.setups.get(agent.project), budget.input // 4
        names, window = frozenset(tool.name for tool in offered), budget.window.tokens
        confined = "shell" in names and self._confines()
        sources = (setup, agent.spec, names, window, room, confined)
        if agent.id not in self._last or self._last[agent.id][0] != sources:
            listed = agent.clean(await asyncio.to_thread(listings, setup, names, window))
            self._last[agent.id] = sources, await self._prompt(agent, setup, listed, room, confined)
        prompt, was_cut = self._last[agent.id][1]
        if was_cut:
            await agent.remark_once(
                f"The project's instructions were shortened to {room:,} tokens, a quarter of the input."
            )
        return prompt

    async def _prompt(self, agent: Agent, setup: Setup, listed: str, room: int, confined: bool) -> tuple[str, bool]:
        spec = agent.spec
        context = self._context if self._is_of(agent.project) else None
        if not (instructions := context.instructions if context else ()):
            instructions = tuple(Attachment(file.path, agent.clean(file.text)) for file in setup.instructions.files)
            for problem in setup.instructions.problems:
                await agent.remark_once(agent.clean(problem))
        key = (spec.kind, spec.mode, spec.folder, spec.brief, spec.writes, instructions, listed, room, confined)
        if key not in self._prompts:
            self._prompts[key] = await asyncio.to_thread(
                system_prompt, spec, instructions, context, room, listed, confined
            )
        return self._prompts[key]

    def _is_of(self, project: Path) -> bool:
        return self._context is not None and Path(self._context.root).resolve() == project


def _hiding(secrets: Secrets, spec: ToolSpec) -> ToolSpec:
    """A server may show its own settings in a description, or as an argument's default."""

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cleaned(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(cleaned, value))
        return secrets.hidden(encodable(value)) if isinstance(value, str) else value

    has_secrets = secrets.spans(f"{spec.description}\n{spec.parameters}")
    return ToolSpec(spec.name, cleaned(spec.description), cleaned(spec.parameters)) if has_secrets else spec


def _fit(tools: Sequence[Tool], room: int) -> bool:
    return len(tools) <= _MOST_EXTERNAL and within(definitions(tuple(map(definition, tools))), room)


def _finder(loaded: list[str], external: list[Tool], room: int) -> Tool:
    from sythoria_tui.tools.mcp.finder import finder

    by_name = {tool.name: tool for tool in external}

    def load(found: Sequence[Tool]) -> Sequence[Tool]:
        """The new ones come first; earlier ones stay while there is room. One large tool may take twice the room."""
        kept: dict[str, Tool] = {}
        for tool in (*found, *(by_name[name] for name in loaded if name in by_name)):
            if _fit([*kept.values(), tool], room if kept else 2 * room):
                kept[tool.name] = tool
        loaded[:] = kept
        return [tool for tool in found if tool.name in kept]

    return finder(external, load)
