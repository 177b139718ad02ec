"""Honouring permissions.deny and permissions.ask."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from sythoria_tui.agent.call import Call, Denied
from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.config.json_files import as_list
from sythoria_tui.config.permissions import Attempt, Rule
from sythoria_tui.config.skills import meant_by
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.tools import Arguments
from sythoria_tui.features.folders.plugin import in_project
from sythoria_tui.workspace.files.paths import as_named, followed

_NAMES_FILES = lazy_re("path|file|dir|folder|source|destination", re.IGNORECASE)


class Rules(Plugin):
    def __init__(self, chat: Chat) -> None:
        self._gate = chat.gate

    async def vet(self, call: Call) -> None:
        if asking := await _judge(call, confined=self._expects_sandbox(call)):
            call.insist_on_asking(f"The rule {asking.text} in {asking.source} asks first.")

    async def starting(self, call: Call) -> None:
        if self._expects_sandbox(call) and not call.context.confinement:
            await _judge(call, confined=False)

    def _expects_sandbox(self, call: Call) -> bool:
        return self._gate.auto and call.scope.kind == "command"


async def _judge(call: Call, confined: bool) -> Rule | None:
    """Raises Denied, or gives the rule that wants a question."""
    setup = call.agent.services.setups.known(call.agent.project)
    if call.origin == "goal" or not (setup.deny or setup.ask):
        return None

    def judge() -> Rule | None:
        attempt = attempt_of(call)
        line = attempt.arguments["command"] if attempt.tool == "shell" else ""
        for rule in setup.deny:
            refusal = f"Not run: the rule {rule.text} in {rule.source} denies it"
            if rule.covers(attempt) or rule.covers_files_of(line, attempt.folder, confined=True):
                raise Denied(f"{refusal}. Do not try it another way.")
            if not confined and rule.covers_files_of(line, attempt.folder, confined=False):
                raise Denied(f"{refusal} some files in that folder. Name the others, or search with the grep tool.")
        asking = (
            rule for rule in setup.ask if rule.covers(attempt) or rule.covers_files_of(line, attempt.folder, False)
        )
        return next(asking, None)

    return await asyncio.to_thread(judge)


def plain_arguments(call: Call) -> dict[str, Any]:
    """Those that differ from their defaults."""
    if isinstance(call.arguments, dict):
        return call.arguments
    defaults = {field.encode_name: field.default for field in msgspec.structs.fields(call.arguments)}
    given: dict[str, Any] = msgspec.to_builtins(call.arguments)
    return {name: value for name, value in given.items() if value != defaults[name]}


def attempt_of(call: Call) -> Attempt:
    """It blocks."""
    arguments, context = plain_arguments(call), call.context
    if isinstance(call.arguments, Arguments):
        names = [arguments.get("path") or arguments.get("folder")]
    else:  # a server's tool
        names = [each for key, value in arguments.items() if _NAMES_FILES.search(key) for each in as_list(value)]
    skills = call.agent.services.setups.known(call.agent.project).skills
    if call.tool.name == "skill" and (skill := meant_by(arguments["name"], skills)):
        arguments["name"] = skill.name
    paths: list[Path] = []
    for name in filter(None, names):
        with suppress(ToolError):  # the tool will say what is wrong with it
            named = as_named(str(name), context)
            paths += (in_project(path, context) for path in (named, followed(named, context)))
    folder = paths[1] if paths and call.tool.name == "shell" else call.agent.project
    return Attempt(call.tool.name, arguments, folder, tuple(paths), call.tool.full_name)


PLUGINS = (Rules,)
