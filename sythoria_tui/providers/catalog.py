"""Asking a server for its models and what each can do."""

import re
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.domain.model import EFFORTS, Effort
from sythoria_tui.providers.presets import Quirk
from sythoria_tui.providers.transport import Transport
from sythoria_tui.providers.wire.base import Json

_MAX_PAGES = 50
_OLLAMA_WINDOW = 32_768  # asked for unless the model was given one; its default of 4,096 is too small to work in
# Never the size that a model was trained with, such as n_ctx_train: a server is often started with less.
_WINDOW_FIELDS = (
    "top_provider.context_length",
    "max_input_tokens",
    "max_model_len",
    "context_length",
    "context_window",
    "max_context_length",
    "inputTokenLimit",
    "meta.n_ctx",
)
_OUTPUT_FIELDS = (
    "top_provider.max_completion_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "outputTokenLimit",
)
_VISION_FIELDS = ("capabilities.image_input.supported", "capabilities.vision", "modalities.vision")


class Facts(Struct, frozen=True):
    """None, or no efforts, where the server does not say."""

    tokens: int | None = None
    max_output: int | None = None
    vision: bool | None = None
    efforts: tuple[Effort, ...] = ()
    quirks: dict[Quirk, bool] = {}  # those that it is said to have, or to lack


async def list_models(transport: Transport) -> dict[str, Facts]:
    if transport.endpoint.preset.wire == "ollama":
        return {str(entry["name"]): Facts() for entry in (await transport.fetch("/api/tags"))["models"] or ()}
    models: dict[str, Facts] = {}
    query = {"limit": "1000"} if transport.endpoint.preset.wire == "messages" else {}
    for _ in range(_MAX_PAGES):
        page = await transport.fetch("models", **query)
        page = {"data": page} if isinstance(page, list) else page
        known, entries = len(models), page["data"] or []
        models |= {entry["id"].removeprefix("models/"): _facts_in(entry) for entry in entries}
        if len(models) == known:
            break
        if page.get("has_more"):
            query["after_id"] = page.get("last_id") or entries[-1]["id"]
        elif (page.get("links") or {}).get("next"):  # the link itself could lead to another host
            query = {"offset": str(len(models)), "limit": str(len(entries))}
        else:
            break
    return models


async def _listed(transport: Transport, model: str) -> Facts | None:
    models = await list_models(transport)
    if model not in models and len(models) == 1:  # a server with one model answers to any name
        return next(iter(models.values()))
    return models.get(model) or models.get(model.partition(":")[0])  # OpenRouter's variants, such as ":nitro"


async def _entry(transport: Transport, model: str) -> Facts | None:
    """Anthropic resolves an alias here, which its list does not hold."""
    return _facts_in(await transport.fetch(f"models/{quote(model, safe='')}"))


async def _gemini(transport: Transport, model: str) -> Facts | None:
    return _facts_in(await transport.fetch(f"/models/{quote(model.removeprefix('models/'), safe='')}"))


async def _llamacpp(transport: Transport, model: str) -> Facts | None:
    props = await transport.fetch("/props")
    return Facts(_size(props, "default_generation_settings.n_ctx"), vision=_vision(props))


async def _lmstudio(transport: Transport, model: str) -> Facts | None:
    for entry in (await transport.fetch("/api/v1/models"))["models"]:
        for instance in entry.get("loaded_instances") or ():
            if model in (entry.get("key"), instance.get("id")) and (tokens := _size(instance, "config.context_length")):
                return Facts(tokens, vision=_vision(entry))
    return None


async def ollama_loaded(transport: Transport, model: str) -> Facts | None:
    """The window that the model is running with."""
    for entry in (await transport.fetch("/api/ps"))["models"] or ():
        if entry["name"].lower() in (model.lower(), f"{model.lower()}:latest"):
            return _facts_in(entry)
    return None


async def _ollama(transport: Transport, model: str) -> Facts | None:
    """The window to ask for, since each request sets it."""
    shown = await transport.fetch("/api/show", {"model": model})
    sizes = (size for name, size in (shown.get("model_info") or {}).items() if name.endswith(".context_length"))
    trained = int(next(sizes, 0))
    capabilities, levels = shown.get("capabilities"), _at(shown, "thinking.values") or ()
    efforts = tuple(level for level in EFFORTS if level in levels)
    off: tuple[Effort, ...] = ("none",) if efforts and False in levels else ()
    facts = Facts(vision="vision" in capabilities if capabilities else None, efforts=off + efforts)
    if (
        shown.get("remote_host")
        or model.endswith((":cloud", "-cloud"))
        or transport.endpoint.url.hostname == "ollama.com"
    ):
        return replace(facts, tokens=trained or None)  # it runs on their machines, whatever num_ctx says
    if own := re.search(r"^num_ctx\s+([1-9]\d*)", shown.get("parameters") or "", re.MULTILINE):
        return replace(facts, tokens=min(int(own[1]), trained or int(own[1])))
    loaded = await ollama_loaded(transport, model)
    tokens = max(min(trained, _OLLAMA_WINDOW), (loaded.tokens if loaded else None) or 0)
    return replace(facts, tokens=tokens or None)


LOOKUPS: dict[str, Callable[[Transport, str], Awaitable[Facts | None]]] = {
    "list": _listed,
    "entry": _entry,
    "gemini": _gemini,
    "llamacpp": _llamacpp,
    "lmstudio": _lmstudio,
    "ollama": _ollama,
    "ollama_loaded": ollama_loaded,
}
# These learn nothing that matters once the user has set the size.
FOR_THE_WINDOW_ALONE = ("llamacpp", "lmstudio", "ollama_loaded")


def _facts_in(entry: Json) -> Facts:
    # Only beside max_input_tokens is max_tokens known to mean the output.
    output = _size(entry, *_OUTPUT_FIELDS, *(["max_tokens"] if "max_input_tokens" in entry else []))
    efforts = tuple(level for level in EFFORTS if level in (_at(entry, "reasoning.supported_efforts") or ()))
    if efforts and "none" not in efforts and not _at(entry, "reasoning.mandatory"):
        efforts = ("none", *efforts)
    facts = Facts(_size(entry, *_WINDOW_FIELDS), output, _vision(entry), efforts)
    return _with_claudes_thinking(facts, entry) if _at(entry, "capabilities.thinking.types") else facts


def _with_claudes_thinking(facts: Facts, entry: Json) -> Facts:
    def has(capability: str) -> Any:
        return _at(entry, f"capabilities.{capability}.supported")

    if has("thinking.types.adaptive") is False:  # each effort then stands for a budget
        return replace(facts, quirks={"no_thinking": True})
    disabled, between_tools = has("thinking.types.disabled"), has("thinking.types.between_tools")
    levels = tuple(level for level in EFFORTS if has(f"effort.{level}"))
    off: tuple[Effort, ...] = ("none",) if levels and (disabled is not False or between_tools) else ()
    quirks: dict[Quirk, bool] = {} if disabled is None else {"between_tools": not disabled and bool(between_tools)}
    return replace(facts, efforts=off + levels, quirks=quirks)


def _vision(entry: Json) -> bool | None:
    if modalities := _at(entry, "architecture.input_modalities"):
        return "image" in modalities
    return next((said for path in _VISION_FIELDS if isinstance(said := _at(entry, path), bool)), None)


def _size(entry: Json, *paths: str) -> int | None:
    return next((size for path in paths if type(size := _at(entry, path)) is int and size > 0), None)


def _at(entry: Any, path: str) -> Any:
    for name in path.split("."):
        entry = entry.get(name) if isinstance(entry, dict) else None
    return entry
