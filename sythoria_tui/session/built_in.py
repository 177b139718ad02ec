"""The built-in model as a session uses it: started on first need, with the next on the list if the hub refuses."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING

from sythoria_tui.domain.errors import StoreError
from sythoria_tui.domain.model import ReadyModel, Window
from sythoria_tui.domain.progress import Progress
from sythoria_tui.domain.settings import Settings
from sythoria_tui.domain.store import Store
from sythoria_tui.providers.connect import connect_to
from sythoria_tui.providers.local.catalog import ModelUnavailable, default_after
from sythoria_tui.providers.local.markers import MarkersAsText

if TYPE_CHECKING:
    from sythoria_tui.providers.local.launch import LocalServer

_DEFAULT_KEY = "built-in model"


class BuiltIn:
    def __init__(
        self, settings: Settings, store: Store, notify: Callable[[str], None], confirm: Callable[[str], Awaitable[bool]]
    ) -> None:
        self._settings = settings
        self._store, self._notify, self._confirm = store, notify, confirm
        self._running: dict[str, tuple[LocalServer, ReadyModel]] = {}
        self._closing = AsyncExitStack()

    async def ready(self, name: str, progress: Progress) -> ReadyModel:
        """An empty name is the default. A server that has died is started again."""
        if name not in self._running or not self._running[name][0].alive:
            server = await (self._launch(name, progress) if name else self._launch_default(progress))
            self._closing.push_async_callback(server.aclose)
            provider = await connect_to("llamacpp", server.url, server.key, self._settings)
            self._closing.push_async_callback(provider.aclose)
            source = "configured" if server.window == self._settings.context_size else "server"
            model = ReadyModel(
                MarkersAsText(provider), server.model, Window(server.window, source), guided=server.guided
            )
            self._running[name] = server, model
            if server.tiny:
                self._notify(f"{server.model} is a tiny model. It is for trying things out: expect wrong answers.")
        return self._running[name][1]

    async def aclose(self) -> None:
        await self._closing.aclose()

    async def _launch(self, name: str, progress: Progress) -> "LocalServer":
        from sythoria_tui.providers.local.launch import launch

        return await launch(name, self._settings.context_size, progress)

    async def _launch_default(self, progress: Progress) -> "LocalServer":
        name = default_after((await self._store.get("", _DEFAULT_KEY) or b"").decode())
        while True:
            try:
                server = await self._launch(name, progress)
                break
            except ModelUnavailable as refusal:
                if not refusal.next or not await self._confirm(f"{refusal.cause} Take {refusal.next.label} instead?"):
                    raise
                self._notify(f"{refusal.cause} Taking {refusal.next.label} instead.")
                name = refusal.next.name
        with suppress(StoreError):
            await self._store.put("", _DEFAULT_KEY, name.encode())
        return server
