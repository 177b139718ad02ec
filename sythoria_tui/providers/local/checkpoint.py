"""Which safetensors repositories can be converted, and how. It is settled before their weights are downloaded."""

import json
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct

from sythoria_tui.domain.errors import ProviderError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.providers.local.names import HubName

TEMPLATE = "chat_template.jinja"
_DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json")
_SHARD = lazy_re(r"model-\d{5}-of-(\d{5})\.safetensors")


class Family(Struct, frozen=True):
    architecture: str
    splitting: tuple[str, ...]  # the steps of its pre-tokenizer
    pre_tokenizer: str  # llama.cpp's name for those
    quant: str
    converted_share: float  # of the download's size


_FAMILIES = (
    Family("llama", ("Digits", "ByteLevel"), "smollm", "Q8_0", 0.55),  # SmolLM2
    Family("smollm3", ("Split", "ByteLevel"), "smaug-bpe", "Q4_0", 0.32),
)


def files_among(name: HubName, paths: Collection[str]) -> tuple[list[str], list[str]]:
    """The small files that describe the model, and its weights."""
    if not (weights := weights_among(paths)) or not all(path in paths for path in _DESCRIPTIONS):
        raise _unsupported(name)
    return [path for path in (*_DESCRIPTIONS, TEMPLATE) if path in paths], weights


def weights_among(paths: Collection[str]) -> list[str]:
    if "model.safetensors" in paths:
        return ["model.safetensors"]
    shards = {path: int(shard[1]) for path in sorted(paths) if (shard := _SHARD.fullmatch(path))}
    return list(shards) if set(shards.values()) == {len(shards)} else []


def family_of(folder: Path) -> Family | None:
    """Another network or tokenizer might load, but would write nonsense."""
    try:
        config, tokenizer = (json.loads((folder / path).read_bytes()) for path in _DESCRIPTIONS[:2])
        found = config["model_type"], tuple(step["type"] for step in tokenizer["pre_tokenizer"]["pretokenizers"])
    except (ValueError, KeyError, TypeError):
        return None
    alike = (family for family in _FAMILIES if (family.architecture, family.splitting) == found)
    return None if config.get("rope_scaling") else next(alike, None)


def require_family(name: HubName, folder: Path) -> Family:
    if not (family := family_of(folder)):
        raise _unsupported(name)
    if name.quant.upper() not in ("", family.quant):
        raise ProviderError(
            f"{name.repo} has no GGUF files, and is converted only to {family.quant}. Drop :{name.quant}."
        )
    return family


def _unsupported(name: HubName) -> ProviderError:
    return ProviderError(
        f"{name.repo} has no GGUF files, and only SmolLM2 and SmolLM3 models can be converted here. "
        "Name a GGUF build of it: such a repository's name usually ends in -GGUF."
    )
