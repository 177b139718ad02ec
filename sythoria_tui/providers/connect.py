"""Opening a provider. No request is sent, and httpx is imported off the event loop."""

import asyncio
import threading
from typing import TYPE_CHECKING

from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.settings import Settings
from sythoria_tui.providers import keys
from sythoria_tui.providers.endpoint import Endpoint, parse_url, resolve
from sythoria_tui.providers.presets import PRESETS

if TYPE_CHECKING:
    from sythoria_tui.providers.client import HttpProvider

_OUR_FIELDS = {"messages", "input", "system", "instructions", "tools", "stream"}
_loading = threading.Lock()  # two threads inside circular imports could each see half a module


async def connect(settings: Settings, name: str) -> "HttpProvider":
    endpoint = resolve(settings, name)
    key = keys.key_at_hand(endpoint)
    if key is None and endpoint.key_command:
        key = await keys.key_from_command(endpoint, settings)
    if key is None and endpoint.preset.hosted and endpoint.is_usual and not endpoint.headers:
        key = await keys.saved_key(endpoint)
        if key is None:
            raise UsageError(f"{endpoint.preset.label} needs a key. Set {endpoint.key_env}, or enter one with :model.")
    return await asyncio.to_thread(_build, endpoint, key, settings)


async def connect_to(preset_name: str, base_url: str, key: str | None, settings: Settings) -> "HttpProvider":
    """A server that the settings do not name, with this key and no other."""
    extra_body = settings.extra_body if settings.provider == "local" else {}
    preset, url = PRESETS[preset_name], parse_url(base_url)
    endpoint = Endpoint(name=preset_name, preset=preset, url=url, extra_body=extra_body, may_return=False)
    return await asyncio.to_thread(_build, endpoint, key or "", settings)


def load_http() -> None:
    """Imports what any request needs, which takes over 0.1 s the first time. Call it in a thread."""
    with _loading:
        from sythoria_tui.providers import client, transport  # noqa: F401

        transport.load_backend()


def _build(endpoint: Endpoint, key: str | None, settings: Settings) -> "HttpProvider":
    load_http()
    from sythoria_tui.providers.client import HttpProvider
    from sythoria_tui.providers.transport import Transport

    if ours := sorted(_OUR_FIELDS & endpoint.extra_body.keys()):
        raise UsageError(f"extra_body may not set {', '.join(ours)}, which the conversation fills in. Remove it.")
    return HttpProvider(Transport(endpoint, key, settings))
