"""What is known of one model's rules: first from its preset and its name, then from its refusals."""

import re
from collections.abc import Collection

from msgspec.structs import replace

from sythoria_tui.domain.errors import (
    EffortUnsupported,
    ImagesUnsupported,
    ProviderError,
    TemperatureUnsupported,
    Transient,
)
from sythoria_tui.domain.model import EFFORTS, Effort, Request
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.providers.catalog import Facts
from sythoria_tui.providers.failures import Refusal, any_of, number_in, without_name
from sythoria_tui.providers.families import family_of
from sythoria_tui.providers.presets import Lane, Quirk, WireName

_LEVEL = lazy_re(rf"\b(?:{'|'.join(EFFORTS)})\b")
_TOWARDS_MEDIUM: dict[Effort, Effort] = {"none": "minimal", "minimal": "low", "max": "xhigh", "xhigh": "high"}
_LEAST_OUTPUT = 1024

# A refusal in these words shows a quirk that no preset could know of, since it depends on the model or the server.
_QUIRK_SIGNS: dict[Quirk, str] = {
    "merged_roles": r"roles must alternate|successive user|consecutive user",
    "bridged_results": r"roles must alternate|role 'user' after role 'tool'",
    "short_ids": r"length of 9|length 9",
    "no_stream_options": r"stream_options",
    "no_cache_key": r"prompt_cache_key",
    "max_completion_tokens": r"use 'max_completion_tokens'",
    "no_thinking": r"adaptive thinking|'adaptive'|thinking\.(?:type|adaptive(?!\.display))|thinking: extra"
    r"|reasoning.summar|parameter: 'reasoning|encrypted content is not supported|(?<!custom .)thinking_config"
    r"|include_thoughts|reasoning_format",
    "no_display": r"thinking\.(?:adaptive\.)?display",
    "no_eager_input": r"eager_input_streaming",
    "effort_in_config": r"reasoning_effort.{0,20} custom .thinking_config",
    "no_think_levels": r"think value.{0,20} is not supported",
    "reasoning_required": r"reasoning_content.{0,80}(?:must be passed|missing)|missing.{0,10}reasoning_content",
    "calls_unasked": r"tool choice is none",
}
_OUTPUT_LIMIT = any_of(
    r"supports at most <N> completion|max_tokens: \d+ > <N>|range of max_tokens (?:is|should be) \[1, <N>",
    r"max_(?:completion_|output_)?tokens\W{0,3} must be less than or equal to \W?<N>",
)
_ALWAYS_THINKS = any_of(
    r"thinking.{0,80}disabled|disabled.{0,80}thinking|between_tools|reasoning is mandatory|cannot be disabled",
    r"turn(?:ed|ing)? (?:thinking off|off thinking)|thinking.{0,40}turned off",
)
_NO_NOTES = any_of(r"thinking\.(?:adaptive\.)?display|thinking-display-updates|anthropic.beta|invalid beta")
_EFFORT = any_of(r"effort|think value|support thinking|thinking.?(?:level|type)|budget_tokens|output_config")
_WANTS_RESPONSES = any_of(r"(?:use|only supported in|only available in) (?:the )?/?(?:v1/)?responses")
_LACKS_RESPONSES = any_of(r"(?:not support|unsupported|not available).{0,40}responses|operation is unsupported")
_NO_VISION = any_of(
    r"image_url is only supported|support (?:image|vision|multimodal)|not a multimodal|required for image input",
    r"(?:image|vision|multimodal)[a-z ]{0,20} not (?:supported|enabled)|unknown variant .image_url",
    r"content must be a string",
)
_OF_AN_IMAGE = any_of(r"\b(?:image|vision|multimodal|mmproj)")
_BAD_REQUEST, _OTHER_FAULTS = (400, 415, 422), (200, 404, 500)


class Unsupported:
    def __init__(self, model: str, lane: Lane) -> None:
        self.wire: WireName = lane.wire
        self.quirks = set(lane.quirks)
        if lane.wire.endswith("messages"):
            self.quirks.update(family_of(model).quirks)
        self.efforts: Collection[Effort] = lane.efforts or EFFORTS
        self.sight = Sight(model)
        self.allowance: int | None = None  # the largest request that the account may make
        self._model = model
        self._max_output: int | None = None
        self._effort_faults: dict[Effort, EffortUnsupported] = {}
        self._temperature_faults: dict[Effort | None, str] = {}  # many refuse one only while they reason

    def told(self, facts: Facts) -> None:
        self.efforts = facts.efforts or self.efforts
        if self.wire.endswith("messages"):
            self.quirks = {quirk for quirk in (*self.quirks, *facts.quirks) if facts.quirks.get(quirk, True)}
        if facts.vision is False:
            self.sight.lacks_vision()

    def admit(self, request: Request) -> Request:
        """Raises for a setting that the model is known to refuse."""
        self.sight.admit(request)
        if request.temperature is not None and request.effort in self._temperature_faults:
            raise TemperatureUnsupported(self._temperature_faults[request.effort])
        if request.effort and (fault := self._effort_faults.get(request.effort)):
            raise EffortUnsupported(str(fault), fault.instead)
        if request.effort and request.effort not in self.efforts:
            levels = ", ".join(level for level in EFFORTS if level in self.efforts)
            message = f"{self._model} has no effort {request.effort} (it takes: {levels})."
            raise EffortUnsupported(message, _nearest(request.effort, self.efforts))
        return replace(request, max_output=min(request.max_output, self._max_output or request.max_output))

    def learn(self, refusal: Refusal, said: str, sent: Request, used: frozenset[Quirk]) -> bool:
        """Whether the refusal showed a rule. Another run may have learned the same one meanwhile."""
        text, effort = refusal.text, sent.effort
        shown = {quirk for quirk, sign in _QUIRK_SIGNS.items() if re.search(sign, text, re.IGNORECASE)} - used
        if self.sight.learn(refusal, said, sent):
            return True
        if sent.temperature is not None and "temperature" in text.lower():
            self._temperature_faults[effort] = f"{self._model} refuses a temperature of {sent.temperature:g} ({said})."
        elif (limit := number_in(_OUTPUT_LIMIT, text)) and limit < sent.max_output:
            self._max_output = limit
        elif (
            effort == "none"
            and "between_tools" in text
            and self.wire.endswith("messages")
            and "between_tools" not in used
        ):
            self.quirks.add("between_tools")
        elif "notes_in_thinking" in used and _NO_NOTES.search(text):
            self.quirks.discard("notes_in_thinking")
        elif effort == "none" and _ALWAYS_THINKS.search(text):
            self._refuse_effort("none", said, self._named_levels(text) | {"none"})
        elif shown:
            self.quirks |= shown
        elif effort and _is_of_the_effort(refusal, effort):
            self._refuse_effort(effort, said, self._named_levels(text))
        else:
            return False
        return True

    def _refuse_effort(self, effort: Effort, said: str, named: set[Effort]) -> None:
        """A refusal lists the levels that there are, or names this one alone, or is of the setting itself."""
        instead = _TOWARDS_MEDIUM.get(effort) if named == {effort} else _nearest(effort, named - {effort})
        if instead in self._effort_faults:
            instead = None
        self._effort_faults[effort] = EffortUnsupported(f"{self._model} refuses effort {effort} ({said}).", instead)

    def _named_levels(self, text: str) -> set[Effort]:
        return set(_LEVEL.findall(without_name(text, self._model).replace("None", "").lower()))  # that one is Python's


def other_wire(refusal: Refusal, wire: WireName) -> WireName | None:
    """Many servers that stand in for OpenAI have only Chat Completions, and some of its models only Responses."""
    if wire == "responses" and (refusal.is_wrong_route or _LACKS_RESPONSES.search(refusal.text)):
        return "chat"
    return "responses" if wire == "chat" and _WANTS_RESPONSES.search(refusal.text) else None


def output_within(allowance: int | None, requested: int | None, sent: Request) -> int | None:
    """The output limit that brings a request within a per-minute allowance, if one that is worth having does."""
    room = sent.max_output - (requested - allowance) if allowance and requested else 0
    return room if _LEAST_OUTPUT <= room < sent.max_output else None


def _is_of_the_effort(refusal: Refusal, effort: Effort) -> bool:
    """A template that rejects a level makes a local server fail with a 500, which counts only if it names the level."""
    if refusal.status == 500 and effort not in _LEVEL.findall(refusal.message):
        return False
    return bool(_EFFORT.search(refusal.text)) or f"'{effort}' is not supported" in refusal.text


def _nearest(effort: Effort, levels: Collection[Effort]) -> Effort | None:
    """Of two that are as near, the one towards high. Less reasoning never means none."""

    def distance(level: Effort) -> tuple[int, ...]:
        return tuple(abs(EFFORTS.index(level) - EFFORTS.index(other)) for other in (effort, "high"))

    return min((level for level in EFFORTS[1:] if level in levels), key=distance, default=None)


class Sight:
    def __init__(self, model: str) -> None:
        self._model = model
        self._blind = ""  # why it gets no images at all
        self._taken: set[str] = set()  # these two hold images' keys
        self._refused: dict[str, str] = {}
        self._suspected: dict[str, dict[str, str]] = {}  # by conversation, until its next request shows the truth

    def lacks_vision(self, said: str = "") -> None:
        self._blind = f"{self._model} takes no images{f' ({said})' * bool(said)}."

    def admit(self, request: Request) -> None:
        """Raises for images that the model is known to refuse."""
        keys = request.image_keys
        if keys and self._blind:
            raise ImagesUnsupported(self._blind)
        if refused := keys & self._refused.keys():
            raise ImagesUnsupported(self._refused[min(refused)], frozenset(refused))

    def learn(self, refusal: Refusal, said: str, sent: Request) -> bool:
        if is_blind := bool(sent.image_keys and _NO_VISION.search(refusal.text)):
            self.lacks_vision(said)
        return is_blind

    def blamed(self, refusal: Refusal, error: ProviderError, said: str, sent: Request) -> ProviderError:
        """An image that a service turns down in words of its own would otherwise spoil every later request."""
        self._suspected.pop(sent.cache_key, None)
        keys, status, kind = sent.image_keys, refusal.status, type(error)
        names_one = status in _OTHER_FAULTS and _OF_AN_IMAGE.search(without_name(refusal.message, self._model))
        may_be = kind in (ProviderError, Transient) if names_one else kind is ProviderError and status in _BAD_REQUEST
        if not (keys and may_be):
            return error
        suspects, message = keys - self._taken or keys, f"{self._model} refused the request with its images ({said})."
        self._suspected[sent.cache_key] = dict.fromkeys(suspects, message)
        return ImagesUnsupported(message, suspects)

    def answered(self, sent: Request) -> None:
        """Images are to blame once the request has worked without them."""
        keys = sent.image_keys
        self._taken |= keys
        self._refused |= {key: why for key, why in self._suspected.pop(sent.cache_key, {}).items() if key not in keys}
