"""Honouring permissions.deny and permissions.ask."""

import asyncio
from contextlib import suppress
from typing import Any

import msgspec

from sythoria_tui.agent.call import Call, Denied
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.config.permissions import Attempt, Rule
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.tools import Arguments
from sythoria_tui.features.folders.plugin import in_project
from sythoria_tui.workspace.files.paths import as_named, followed


class Rules(Plugin):
    async def vet(self, call: Call) -> None:
        setup = call.run.services.setups.known(call.run.project)
        if call.origin == "goal" or not (setup.deny or setup.ask):
            return

        def first_rules() -> list[Rule | None]:
            attempt = attempt_of(call)
            return [next((rule for rule in rules if rule.covers(attempt)), None) for rules in (setup.deny, setup.ask)]

        denying, asking = await asyncio.to_thread(first_rules)
        if denying:
            raise Denied(f"Not run: the rule {denying.text} in {denying.source} denies it. Do not try it another way.")
        if asking:
            call.verdict = "ask"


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
    attempt = Attempt(call.tool.name, arguments, call.run.project)
    if isinstance(call.arguments, Arguments) and (name := arguments.get("path") or arguments.get("folder")):
        with suppress(ToolError):  # the tool will say what is wrong with it
            named = as_named(name, context)
            paths = tuple(in_project(path, context) for path in (named, followed(named, context)))
            folder = paths[1] if "folder" in arguments else attempt.folder
            return Attempt(attempt.tool, arguments, folder, paths)
    return attempt


PLUGINS = (Rules,)
