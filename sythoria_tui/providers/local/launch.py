"""From a model's name to a running server."""

import asyncio
import secrets
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from sythoria_tui.domain.errors import ProviderError, how_to_install
from sythoria_tui.domain.progress import Progress
from sythoria_tui.providers.local import names
from sythoria_tui.providers.local.cache import fetch
from sythoria_tui.providers.local.header import Header, damaged, read_header
from sythoria_tui.providers.local.process import Child

_USUAL_WINDOW = 16_384
_TINY_BELOW = 2_000_000_000
_SMOLLM2_LEARNED_TOOLS_FROM = 1_000_000_000  # only the 1.7B model did; shown any, the others call them at random
_IN_THE_LAST_TURN = "loop.index0 > ns.last_query_index"
_SAMPLING = {"temp": 0.6}
_TINY_SAMPLING = {"temp": 0.2, "dry_multiplier": 0.8, "dry_allowed_length": 4}  # on the subject, and out of loops


@dataclass(frozen=True)
class LocalServer:
    url: str
    key: str = field(repr=False)
    model: str
    window: int
    tiny: bool
    guided: bool
    _child: Child

    @property
    def alive(self) -> bool:
        return self._child.alive

    async def aclose(self) -> None:
        await self._child.aclose()


async def launch(name: str, context_size: int | None, progress: Progress) -> LocalServer:
    """Serves a GGUF file or a Hugging Face model. The window never passes what the model was trained for."""
    if not (find_spec("xllamacpp") and find_spec("gguf")):
        raise ProviderError(f"The built-in model needs an extra; {how_to_install('local')}")
    source = names.parse(name)
    path = source if isinstance(source, Path) else await fetch(source, progress)
    model = names.stem(path.name)
    progress(f"Loading {model}", 0, 0)
    header = await asyncio.to_thread(read_header, path)
    window = min(context_size or _USUAL_WINDOW, header.trained_window)
    tiny = header.parameters is not None and header.parameters < _TINY_BELOW
    template = await asyncio.to_thread(_smollm_template, header)
    guided, template = bool(template), template or _mended_template(header)
    key = secrets.token_urlsafe(32)
    job = {
        "path": str(path),
        "alias": model,
        "key": key,
        "window": window,
        "template": template,
        "sampling": _TINY_SAMPLING if tiny else _SAMPLING,
    }
    child = await Child.start({"serve": job})
    try:
        if (address := await child.receive()) is None:
            raise _load_failure(path, child.failure)
    except BaseException:
        await child.aclose()
        raise
    return LocalServer(f"{address}/v1", key, model, window, tiny, guided, child)


def _mended_template(header: Header) -> str:
    """Qwen3.5 drops the think block from finished turns, so that the server would read each of them a second time."""
    is_affected = header.architecture.startswith("qwen35") and _IN_THE_LAST_TURN in header.template
    return header.template.replace(_IN_THE_LAST_TURN, "true") if is_affected else ""


def _smollm_template(header: Header) -> str:
    """A chat template to use in place of SmolLM's own, or "" to keep the model's."""
    if header.architecture == "smollm3":
        return Path(__file__).with_name("smollm3.jinja").read_text(encoding="utf-8")
    if "named SmolLM" not in header.template or "tools" in header.template:
        return ""
    knows_tools = (header.parameters or 0) >= _SMOLLM2_LEARNED_TOOLS_FROM
    text = Path(__file__).with_name("smollm2.jinja").read_text(encoding="utf-8")
    return f"{{%- set knows_tools = {str(knows_tools).lower()} -%}}{text}"


def _load_failure(path: Path, failure: str) -> ProviderError:
    if "corrupted or incomplete" in failure:
        return damaged(path)
    return ProviderError(
        f"llama.cpp could not load {path} ({failure}). If memory is short, lower --context-size or take a smaller "
        "model. A new kind of model may need a newer xllamacpp."
    )
