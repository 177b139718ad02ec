"""What an editor shows around the chat: the mode, model and effort, the commands, the title and the usage."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable

from acp import schema

from sythoria_tui.acp.wire import Update
from sythoria_tui.domain.errors import SythoriaError, UsageError
from sythoria_tui.domain.model import EFFORTS
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.views import CommandHelp
from sythoria_tui.protocol.client import Client
from sythoria_tui.protocol.requests import Choose, Commands, Models

Option = schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean
_MODES = {"plan": "Reads and plans; cannot edit or run commands", "agent": "Edits and runs commands, with consent"}
_THE_EDITORS_OWN = ("new", "sessions", "resume", "delete", "quit")
_LISTING_SECONDS = 3
_log = logging.getLogger(__name__)


class Options:
    def __init__(self, client: Client, send: Callable[[Update], None]) -> None:
        self._client, self._send = client, send
        self._models: dict[str, list[str]] = {}  # by provider
        self._commands: list[CommandHelp] = []
        self._told: dict[str, object] = {}

    def modes(self) -> schema.SessionModeState:
        modes = [schema.SessionMode(id=mode, name=mode.title(), description=about) for mode, about in _MODES.items()]
        return schema.SessionModeState(current_mode_id=self._client.state.status.mode, available_modes=modes)

    def config(self) -> list[Option]:
        status = self._client.state.status
        listed = self._models.get(status.provider, [])
        model = status.model or (listed[0] if len(listed) == 1 else "default")
        return [
            _select("mode", "mode", status.mode, _MODES, str.title),
            *([_select("model", "model", model, dict.fromkeys([model, *listed]), str)] if status.provider else []),
            _select("effort", "thought_level", status.effort or "default", ("default", *EFFORTS), str.title),
        ]

    async def choose(self, name: str, value: str) -> None:
        """For this session alone. The commands also save a choice."""
        option = next((each for each in self.config() if each.id == name), None)
        if not isinstance(option, schema.SessionConfigOptionSelect):
            raise UsageError(
                f"There is no option {one_line(name)!r}. There are mode, effort and, with a provider, model."
            )
        values = [each.value for each in option.options if isinstance(each, schema.SessionConfigSelectOption)]
        unlisted = name == "model" and not self._models.get(self._client.state.status.provider) and value.strip()
        if value not in values and not unlisted:
            raise UsageError(f"There is no {name} {one_line(value)!r}. Choose from {one_line(', '.join(values), 300)}.")
        if value != option.current_value:
            await self._client.ask(Choose(**{name: value}))
            await self.refresh()

    async def refresh(self) -> None:
        """A provider is asked for its models once. Without an answer, only the model in use is offered."""
        self._commands = await self._client.ask(Commands())
        if (provider := self._client.state.status.provider) and provider not in self._models:
            self._models[provider] = []
            try:
                listed = await asyncio.wait_for(self._client.ask(Models(provider)), _LISTING_SECONDS)
                self._models[provider] = [model.id for model in listed]
            except (SythoriaError, TimeoutError) as error:
                _log.info("The models of %s could not be listed: %s", provider, error)

    def announce(self, again: bool = False) -> None:
        if again:
            self._told.clear()
        if self._is_news("commands", self._commands):
            self._send(schema.AvailableCommandsUpdate(available_commands=_available(self._commands)))
        self.announce_status()

    def announce_status(self) -> None:
        status, started = self._client.state.status, "mode" in self._told  # at the start, the response has these two
        if self._is_news("mode", status.mode) and started:
            self._send(schema.CurrentModeUpdate(current_mode_id=status.mode))
        choices = (status.mode, status.provider, status.model, status.effort, self._models.get(status.provider))
        if self._is_news("choices", choices) and started:
            self._send(schema.ConfigOptionUpdate(config_options=self.config()))
        if status.title and self._is_news("title", status.title):
            self._send(schema.SessionInfoUpdate(title=status.title))
        totals = status.totals
        if status.window and self._is_news("usage", (status.tokens, status.window, totals.cost)):
            cost = schema.Cost(amount=totals.cost, currency="USD") if totals.priced and not totals.unpriced else None
            self._send(schema.UsageUpdate(used=status.tokens, size=status.window, cost=cost))

    def _is_news(self, topic: str, value: object) -> bool:
        before, self._told[topic] = self._told.get(topic), value
        return value != before


def _select(name: str, category: str, current: str, values: Iterable[str], label: Callable[[str], str]) -> Option:
    options = [schema.SessionConfigSelectOption(value=value, name=label(value)) for value in values]
    return schema.SessionConfigOptionSelect(
        id=name, name=name.title(), category=category, current_value=current, options=options
    )


def _available(commands: Iterable[CommandHelp]) -> list[schema.AvailableCommand]:
    """A command's name is one word here, so the second word of `task start` is part of the hint."""
    by_word: defaultdict[str, list[CommandHelp]] = defaultdict(list)
    for command in commands:
        by_word[command.name.partition(" ")[0]].append(command)
    available = []
    for word, forms in by_word.items():
        if word not in _THE_EDITORS_OWN:
            actions = "|".join(filter(None, (form.name.partition(" ")[2] for form in forms)))
            hint = f"{actions} …" if actions else forms[0].arguments
            given = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=hint)) if hint else None
            available.append(schema.AvailableCommand(name=word, description=forms[0].summary, input=given))
    return available
