"""What a model's name means: a file here, or some of a repository's files."""

import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from msgspec import Struct

from sythoria_tui.domain.errors import ProviderError
from sythoria_tui.domain.patterns import lazy_re

_HUB_NAME = lazy_re(
    r"(?:(?:https://)?(?:hf|huggingface)\.co/)?(?P<repo>\w[\w.-]{0,95}/\w[\w.-]{0,95})/?(?::(?P<quant>[\w.-]{1,99}))?",
    re.ASCII,
)
_SHARD = lazy_re(r"-\d{5}-of-(\d{5})\.gguf$")
_NOT_A_MODEL = lazy_re(r"mmproj|imatrix\.gguf$|(^|/)(mtp-|imatrix)", re.IGNORECASE)
_USUAL_QUANTS = ("Q4_K_M", "Q4_K_S", "Q4_0", "Q5_K_M", "Q8_0")


class HubName(Struct, frozen=True):
    repo: str
    quant: str = ""

    def __str__(self) -> str:
        return f"{self.repo}:{self.quant}" if self.quant else self.repo


def parse(name: str) -> Path | HubName:
    name = name.strip()
    try:
        path = Path(name).expanduser().absolute()
        if path.is_file():
            return path
    except (OSError, RuntimeError) as error:
        raise ProviderError(f"Cannot look for the model file: {error}. Check its path.") from error
    match = _HUB_NAME.fullmatch(name)
    if match and not match["repo"].endswith(".gguf"):
        return HubName(match["repo"], match["quant"] or "")
    raise ProviderError(
        f"There is no model file at {path}. Give --local a GGUF file, or a Hugging Face name: owner/repo[:QUANT]."
    )


def models_among(paths: Collection[str]) -> list[list[str]]:
    """The files of each whole GGUF model. A split one has several; projectors and the like are left out."""
    models: dict[str, list[str]] = {}
    for path in sorted(paths):
        if path.endswith(".gguf") and not _NOT_A_MODEL.search(path):
            models.setdefault(_SHARD.sub(".gguf", path), []).append(path)
    return [files for files in models.values() if len(files) == _shard_count(files[0])]


def choose(models: list[list[str]], quant: str) -> list[str] | None:
    """The model with this quantization. With none asked for, a usual one, or the only one."""
    for wanted in (quant,) if quant else _USUAL_QUANTS:
        ending = re.compile(rf"(?:^|[-._]){re.escape(wanted)}$", re.IGNORECASE)
        if matches := [files for files in models if ending.search(stem(files[0]))]:
            return min(matches, key=lambda files: len(stem(files[0])))
    return models[0] if len(models) == 1 and not quant else None


def stem(path: str) -> str:
    return PurePosixPath(_SHARD.sub(".gguf", path)).stem


def _shard_count(path: str) -> int:
    return int(shard[1]) if (shard := _SHARD.search(path)) else 1
