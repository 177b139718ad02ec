"""Giving a child the prompt, model and tools of the agent file that its role names."""

import re
from pathlib import Path

from msgspec.structs import replace

from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.config.skills import meant_by
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.model import LOCAL, ModelChoice
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.records import AgentSpec
from sythoria_tui.features.skills.prompts import expanded
from sythoria_tui.features.trust.plugin import tell_once

_ALIAS = lazy_re(r"(?P<word>[a-z]+|claude-[\w.-]+)(?:\[\w+\])?")  # which only some providers know


class Agents(Plugin):
    def __init__(self, chat: Chat) -> None:
        self._chat, self._toolbox = chat.agent, chat.toolbox
        self._models: dict[str, list[str]] = {}  # by provider

    async def shape_child(self, spec: AgentSpec, role: str) -> AgentSpec:
        chat = self._chat
        setups = chat.services.setups
        setup = await (setups.get if chat.record.state == "running" else setups.refresh)(Path(spec.project))
        if not (agent := meant_by(role, setup.agents)):
            return spec
        missing = (name for name in agent.skills if not meant_by(name, setup.skills))
        tell_once(chat, (f"{agent.source} names the skill {name}, which is not installed." for name in missing))
        found = filter(None, (meant_by(name, setup.skills) for name in agent.skills))
        skills = [await expanded(skill, "", chat, None) for skill in found]
        known = await self._toolbox.known(chat, spec)
        tools = [
            name for name in spec.tools if not agent.read_only or name not in known or known[name].effect == "read"
        ]
        return replace(
            spec,
            brief=chat.clean("\n\n".join([agent.prompt, *skills])),
            tools=agent.narrowed(tools, {name: tool.full_name for name, tool in known.items()}),
            model=await self._model(agent.model, spec.model),
            max_steps=min(spec.max_steps, agent.max_steps or spec.max_steps),
        )

    async def _model(self, name: str, inherited: ModelChoice) -> ModelChoice:
        if not name or inherited.provider == LOCAL:  # there is room for one built-in model at a time
            return inherited
        if not (alias := _ALIAS.fullmatch(name.lower())):
            return replace(inherited, model=name)
        if name in (offered := await self._offered(inherited.provider)):
            return replace(inherited, model=name)
        has_word = re.compile(rf"(?<![a-z0-9]){re.escape(alias['word'])}(?![a-z0-9])", re.IGNORECASE).search
        fitting = [model for model in offered if has_word(model)]
        if not fitting or inherited.model in fitting:
            return inherited
        return replace(inherited, model=max(fitting, key=_version))

    async def _offered(self, provider: str) -> list[str]:
        if provider not in self._models:
            try:
                self._models[provider] = [model.id for model in await self._chat.services.models.listed(provider)]
            except SythoriaError:
                return []
        return self._models[provider]


def _version(model: str) -> tuple[list[int], int]:
    """Dates do not count, and of two alike the one without a suffix wins."""
    return [int(number) for number in re.findall(r"(?<!\d)\d{1,2}(?!\d)", model)], -len(model)


PLUGINS = (Agents,)
