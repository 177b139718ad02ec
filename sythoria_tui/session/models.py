"""The providers that a session has opened, and each model's window."""

import asyncio
from collections import Counter, defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sythoria_tui.context.budget import ASSUMED_WINDOW
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.model import LOCAL, NO_MODEL, ModelChoice, ModelInfo, Provider, ReadyModel, Window
from sythoria_tui.domain.progress import Progress
from sythoria_tui.domain.settings import Settings
from sythoria_tui.domain.text import one_line
from sythoria_tui.providers.connect import connect
from sythoria_tui.providers.endpoint import resolve
from sythoria_tui.providers.keys import known_secrets
from sythoria_tui.providers.local.catalog import SHORT_LIST
from sythoria_tui.session.built_in import BuiltIn
from sythoria_tui.session.selection import HOST, Selection

if TYPE_CHECKING:
    from sythoria_tui.providers.client import HttpProvider

_WINDOW_TRIES = 2  # some servers know the window only once the model is loaded


class ModelNotChosen(UsageError):
    pass


class ModelPool:
    def __init__(self, settings: Settings, selection: Selection, host: Provider | None, built_in: BuiltIn) -> None:
        self.settings = settings
        self._selection, self._host, self._built_in = selection, host, built_in
        self._providers: dict[str, HttpProvider] = {}
        self._replaced: list[HttpProvider] = []  # an agent may still be using them
        self._ready: dict[ModelChoice, ReadyModel] = {}
        self._tries: Counter[ModelChoice] = Counter()
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        for choice in (selection.of("agent"), selection.of("plan"), selection.of("summary"), selection.of("child")):
            if choice.provider not in ("", HOST, LOCAL):
                resolve(settings, choice.provider)

    @property
    def summary(self) -> ModelChoice | None:
        return self._selection.summary

    def for_child(self, parent: ModelChoice) -> ModelChoice:
        return self._selection.for_child(parent)

    def secrets(self) -> frozenset[str]:
        return known_secrets(self.settings)

    def known(self, choice: ModelChoice) -> ReadyModel | None:
        model = self._ready.get(replace(choice, effort=None))
        return model and self._within_allowance(choice, model)

    def label(self, choice: ModelChoice) -> str:
        known = self.known(choice)
        return known.name if known else choice.model or ("built-in model" if choice.provider == LOCAL else "")

    async def ready(self, choice: ModelChoice, progress: Progress) -> ReadyModel:
        if not choice.provider:
            raise ModelNotChosen(NO_MODEL)
        effort, choice = choice.effort, replace(choice, effort=None)
        async with self._turns[choice.provider]:
            known = self._ready.get(choice)
            if choice.provider == LOCAL:
                known = await self._built_in.ready(choice.model, progress)
            elif not known or (known.window is ASSUMED_WINDOW and self._tries[choice] < _WINDOW_TRIES):
                progress("Connecting", 0, 0)
                known = await self._open(choice)
                self._tries[choice] += 1
            self._ready[choice] = known
        return replace(self._within_allowance(choice, known), effort=effort, temperature=self.settings.temperature)

    async def listed(self, provider: str) -> list[ModelInfo]:
        if provider == LOCAL:
            return [ModelInfo(model.name) for model in SHORT_LIST]
        return [] if self._host else await (await self._connected(provider)).models()

    def reconnect(self, name: str, settings: Settings) -> None:
        """After a provider's address or key has changed."""
        self.settings = settings
        self._ready = {choice: model for choice, model in self._ready.items() if choice.provider != name}
        if name in self._providers:
            self._replaced.append(self._providers.pop(name))

    async def aclose(self) -> None:
        for provider in (*self._providers.values(), *self._replaced):
            await provider.aclose()
        await self._built_in.aclose()

    async def _connected(self, name: str) -> "HttpProvider":
        async with self._turns[f"connecting to {name}"]:
            if name not in self._providers:
                self._providers[name] = await connect(self.settings, name)
        return self._providers[name]

    async def _open(self, choice: ModelChoice) -> ReadyModel:
        if self._host:  # whether it reports a cost shows only in its first response
            own = await self._host_window(self._host, choice.model)
            return ReadyModel(self._host, choice.model, own, priced=True, takes_images=bool(own.vision))
        provider = await self._connected(choice.provider)
        name = choice.model or await self._only_model(choice.provider)
        window, prices = await asyncio.gather(
            provider.window(name, self.settings.context_size), provider.input_prices(name)
        )
        priced = prices is not None or provider.reports_cost
        return ReadyModel(provider, name, window or ASSUMED_WINDOW, priced=priced, prices=prices)

    async def _host_window(self, host: Provider, model: str) -> Window:
        if not (size := self.settings.context_size):
            return await host.window(model) or ASSUMED_WINDOW
        with suppress(Exception):  # a host that sets the size need not have a window to give
            if window := await host.window(model):
                return replace(window, tokens=size, source="configured", price_step=None)
        return Window(size, "configured")

    def _within_allowance(self, choice: ModelChoice, model: ReadyModel) -> ReadyModel:
        """An account's limit is no fact about the model, so it holds for this process only."""
        provider = self._providers.get(choice.provider)
        if not provider or not (allowance := provider.allowance(model.name)) or allowance >= model.window.tokens:
            return model
        return replace(model, window=replace(model.window, tokens=allowance, source="per-minute limit"))

    async def _only_model(self, provider: str) -> str:
        names = [model.id for model in await self.listed(provider)]
        if len(names) != 1:
            offered = f"It has {one_line(', '.join(names), 300)}." if names else "It lists none."
            raise ModelNotChosen(f"Name a model of {provider} with --model or :model. {offered}")
        return names[0]
