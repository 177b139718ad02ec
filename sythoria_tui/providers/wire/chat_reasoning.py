"""Reasoning in the dialects of Chat Completions: how it is asked for, and OpenRouter's signed form of it."""

from collections.abc import Set

from sythoria_tui.domain.model import Request
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.providers.presets import Quirk
from sythoria_tui.providers.wire.base import Json

_TEXT = "reasoning.text"
_SIGNS_ITS_REASONING = lazy_re("claude|gemini")
_GROQ_RAW_REASONING = lazy_re("qwen3|qwq|deepseek-r1|minimax")  # other models refuse reasoning_format
_GEMINI_BUDGETS = {"minimal": 1024, "low": 1024, "medium": 8192}  # before Gemini 3, which has levels
_GEMINI_LARGEST_BUDGET = 24_576


def reasoning_fields(request: Request, quirks: Set[Quirk]) -> Json:
    effort, thinks = request.effort, request.effort != "none"
    shows = thinks and "no_thinking" not in quirks
    fields: Json = {}
    if shows and "hidden_thoughts" in quirks and "gemini" in request.model:
        if effort and "effort_in_config" in quirks:
            budget = {"thinking_budget": _GEMINI_BUDGETS.get(effort, _GEMINI_LARGEST_BUDGET)}
            return _thinking_config(budget if "gemini-2" in request.model else {"thinking_level": effort})
        fields = _thinking_config({})
    if shows and "reasoning_format" in quirks and _GROQ_RAW_REASONING.search(request.model):
        fields["reasoning_format"] = "parsed"
    if not effort:
        return fields
    if "effort_object" in quirks:
        return fields | {"reasoning": {"effort": effort}}
    if "thinking_type" in quirks:
        fields["thinking"] = {"type": "enabled" if thinks else "disabled"}
    if "template_switch" in quirks:  # Qwen's name for it, and DeepSeek's
        fields["chat_template_kwargs"] = {"enable_thinking": thinks, "thinking": thinks}
    if thinks or "no_effort_none" not in quirks:
        fields["reasoning_effort"] = effort
    return fields


def _thinking_config(amount: Json) -> Json:
    return {"extra_body": {"google": {"thinking_config": {"include_thoughts": True, **amount}}}}


def joined_details(fragments: list[Json]) -> list[Json]:
    """A signature is for a whole block of text, which is streamed in pieces. It may come alone, and late."""
    details: list[Json] = []
    texts: list[tuple[Json, list[str]]] = []
    for fragment in fragments:
        if fragment.get("type") != _TEXT:
            details.append(fragment)
            continue
        if not texts or _opens_a_block(fragment, texts[-1][0], details[-1]):
            details.append({})
            texts.append((details[-1], []))
        block, pieces = texts[-1]
        block.update({name: value for name, value in fragment.items() if block.get(name) in (None, "")})
        pieces.append(str(fragment.get("text") or ""))
    for block, pieces in texts:
        block["text"] = "".join(pieces)
    return details


def replayable_details(details: list[Json], model: str) -> list[Json]:
    """They are joined here too, since an earlier release stored them in pieces."""
    return [
        detail
        for detail in joined_details(details)
        if detail.get("type") != _TEXT
        or detail.get("signature")
        or not _SIGNS_ITS_REASONING.search(f"{model} {detail.get('format')}")
    ]


def _opens_a_block(fragment: Json, block: Json, previous: Json) -> bool:
    indexes = fragment.get("index"), block.get("index")
    if None not in indexes and indexes[0] != indexes[1]:
        return True
    if not fragment.get("text"):
        return False
    signature = block.get("signature")
    return previous is not block or bool(signature and fragment.get("signature") not in (None, "", signature))
