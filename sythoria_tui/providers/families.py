"""What a model's name says of it, where neither its service nor the model table does."""

import re

from msgspec import Struct

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.providers.presets import Quirk


class Family(Struct, frozen=True):
    maker: str = ""  # its id in genai-prices
    window: int | None = None
    max_output: int | None = None
    price_step: int | None = None
    quirks: tuple[Quirk, ...] = ()  # in Messages


_AFTER_4_5 = r"(?:4[-.][6-9]|[5-9])(?!\d)"
_BUDGETED: tuple[Quirk, ...] = ("no_thinking",)  # Claude before 4.6 thinks only within a budget of tokens
_FAMILIES = {  # the first that matches
    r"claude-haiku-5[-.]5": Family("anthropic", 1_000_000, 128_000, 100_000),
    r"claude-sonnet-5[-.]5": Family("anthropic", 200_000, 128_000, quirks=("notes_in_thinking", "between_tools")),
    r"claude-(?:fable-[5-9]|mythos-5[-.][1-9]|(?:opus|sonnet)-(?:5[-.][5-9]|[6-9]))(?!\d)": Family(
        "anthropic", 200_000, 128_000, quirks=("notes_in_thinking",)
    ),
    rf"claude-[a-z]+-{_AFTER_4_5}": Family("anthropic", 200_000, 128_000),
    r"claude-opus-4(?![-.]5)": Family("anthropic", 200_000, 32_000, quirks=_BUDGETED),
    r"claude-(?:[a-z]+-4|3[-.]7)": Family("anthropic", 200_000, 64_000, quirks=_BUDGETED),
    r"claude-3": Family("anthropic", 200_000, quirks=_BUDGETED),
    r"gpt-[\d.]+-chat|gpt-4o": Family("openai", 128_000, 16_384),
    r"gpt-(?:5\.[4-9]|[6-9])": Family("openai", 272_000, 128_000, 272_000),
    r"gpt-5": Family("openai", 272_000, 128_000),
    r"gpt-4\.1": Family("openai", 1_000_000, 32_768),
    r"o[34](?:-|$)": Family("openai", 200_000, 100_000),
    r"gemini-(?:2\.5|3|3\.1)-pro": Family("google", 1_048_576, 65_536, 200_000),
    r"gemini-(?:2\.5|[3-9])": Family("google", 1_048_576, 65_536),
    r"grok-4\.\d": Family("x-ai", 256_000, price_step=200_000),
}
_PREFIXES = lazy_re(r"(?:.*/)?(?:[a-z-]+\.)*")  # "openai/" at a router, "us.anthropic." at Bedrock


def bare_name(model: str) -> str:
    return _PREFIXES.sub("", model.lower(), count=1)


def family_of(model: str) -> Family:
    name = bare_name(model)
    return next((family for pattern, family in _FAMILIES.items() if re.match(pattern, name)), Family())
