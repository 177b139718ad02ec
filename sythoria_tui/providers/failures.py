"""What a service's refusal means, and what to tell the user about it."""

import email.utils
import re
import time
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from sythoria_tui.domain.errors import AllowanceExceeded, ContextOverflow, ProviderError, ToolsUnsupported, Transient
from sythoria_tui.domain.model import Request
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.providers.endpoint import Endpoint
from sythoria_tui.providers.frames import parse_json


def any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns).replace("<N>", r"(\d[\d,]{0,12})"), re.IGNORECASE)


_OVERFLOW = any_of(
    r"context.length.exceeded|exceed_context_size|maximum context length|(?:prompt|input) (?:is )?too long",
    r"exceeds? (?:the |available |maximum |model's ){0,3}context|exceed the configured limit",
    r"exceeds the maximum number of tokens|reduce the length of the messages|context length of only",
    r"(?:greater|longer) than the (?:context|maximum model) length|context size has been exceeded|context overflow",
)
_LIMIT = any_of(
    r'"n_ctx":<N>|n_ctx[ :(]{1,3}<N>|maximum context length (?:is|of) <N>|configured limit of <N>',
    r"tokens > <N> maximum|\+ \d{1,12} > <N>|tokens allowed \(?<N>|model with <N> maximum",
    r"length of only <N>|context (?:size|length|window) (?:\(|of )<N>|maximum model length of <N>",
)
_PROMPT_TOKENS = any_of(
    r'"n_prompt_tokens":<N>|resulted in <N>|\(<N> in the messages|request has <N> input|too long: <N>',
    r"context limit: <N>|input token count \(<N>|prompt contains <N>",
)
_PROMPT_AND_OUTPUT = any_of(r"you requested (?:about )?<N> tokens")
_TOO_LARGE_A_MINUTE = any_of(r"request too large.{0,400}?limit:? <N>, requested")
_REQUESTED = any_of(r"limit:? [\d,]+, requested:? ~?<N>")
_TOO_MANY_TOOLS = any_of(r"tools.{0,80}(?:maximum (?:number of items is|length)|at most|limit of) <N>")
_BILLING = any_of(
    r"insufficient[_ ](?:quota|balance|credits)|credit[_ ]balance|spend_limit|billing_(?:error|hard_limit|not_active)",
    r"specified (?:api|workspace api) usage limits|PerDay",
)
_POLICY = any_of(
    r'"code":"(?:(?:cyber|bio)_policy|(?:misalignment|content)_policy_violation|content_filter)"',
    r'(?s:^(?=.*"code":"invalid_prompt").*(?:flagged|usage polic|safety reasons))',
)
_BAD_KEY = any_of(r"api[_ ]key[_ ](?:not valid|invalid|expired)|(?:valid|incorrect)[_ ]api[_ ]key|authentication_error")
_NO_TOOLS = any_of(
    r"(?:not|n't) support (?:tool|function)|(?:tools?|tool (?:use|calling)|function calling)\W{1,2}(?:is |are )?not "
    r"(?:supported|enabled)|enable-auto-tool-choice|requires --jinja|no endpoints found that support tool"
)
_NO_MODEL = any_of(
    r"model_not_found|DeploymentNotFound",
    r"(?:unknown|invalid|no such|not a valid)[_ ]model|model.{0,120}?(?:not (?:found|exist))|\"model: ",
)
_UNSERVED = any_of(r"no endpoints found")  # OpenRouter has nobody who serves such a request
_LIMITED = any_of(r"rate[_ ]?limit|slow_down")
_PASSING = any_of(_LIMITED.pattern, r"overloaded|server_error|api_error|timeout|unavailable|tool_use_failed|try again")
_BAD_CALL = any_of(r"tool_use_failed|invalid tool call|failed to parse (?:tool call|input)|error parsing tool call")
_SPAN = lazy_re(r"(\d{1,9}(?:\.\d{1,9})?) ?(ms|milli|[hms])[a-z]*", re.IGNORECASE)
_WAIT_IN_WORDS = any_of(rf"(?:try again|retry) (?:in|after) ((?:{_SPAN.pattern} ?){{1,3}})")
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}
_RETRY_DELAY = lazy_re(r'"retryDelay":"([\d.]{1,12})s"')
_HTML = lazy_re(r"\s*<")
_TITLE = lazy_re(r"<title[^>]{0,100}>([^<]{1,200})", re.IGNORECASE)


class Refusal(Exception):
    """An error as the service sent it. It may hold a key, so only `explain` shows any of it."""

    def __init__(self, status: int, body: Any, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(status)
        self.headers = headers or {}
        if isinstance(body, bytes):
            try:
                body = parse_json(body)
            except ValueError:
                body = body.decode(errors="replace")
        if isinstance(body, dict) and isinstance(body.get("error"), dict):
            body["error"].pop("failed_generation", None)  # the model's own words, which could read like any error
        self.text = (body if isinstance(body, str) else msgspec.json.encode(body).decode())[:16_000]
        self.message = _message_in(body) or self.text
        self.explanation = _explanation_in(body)
        code = re.search(r'"(?:code|status_code)":"?([45]\d\d)\b', self.text)
        self.status = int(code[1]) if code and status == 200 else status

    @property
    def is_wrong_route(self) -> bool:
        return self.status in (404, 405) and not any(why.search(self.text) for why in (_NO_MODEL, _NO_TOOLS, _UNSERVED))

    @property
    def is_of_policy(self) -> bool:
        """Whether the service blocked what was said, which is a refusal by its model in all but form."""
        return bool(_POLICY.search(self.text))

    @property
    def is_stale_key(self) -> bool:
        return self.status == 401 or (self.status == 403 and "expired" in self.text.lower())

    @property
    def requested(self) -> int | None:
        """The tokens that a per-minute allowance was asked for."""
        return number_in(_REQUESTED, self.text)

    @property
    def wait(self) -> float | None:
        delay = _RETRY_DELAY.search(self.text)
        after = self.headers.get("retry-after", delay[1] if delay else "")
        for value, scale in ((self.headers.get("retry-after-ms", ""), 1000), (after, 1)):
            if re.fullmatch(r"\d{1,12}(?:\.\d+)?", value):
                return float(value) / scale
        if (date := email.utils.parsedate_tz(after)) and date[0] < 10_000:
            return max(0, email.utils.mktime_tz(date) - time.time())
        said = _WAIT_IN_WORDS.search(self.message)  # inside a stream there are no headers
        return sum(float(n) * _SECONDS[unit.lower()] for n, unit in _SPAN.findall(said[1])) if said else None


def reason_given(refusal: Refusal, quote: Callable[[str], str]) -> str:
    if _HTML.match(refusal.text):
        title = _TITLE.search(refusal.text)
        said = f'a web page titled "{quote(title[1])}"' if title else "a web page"
    else:
        said = quote(refusal.message).rstrip(".") or "no reason given"
    return said if refusal.status == 200 else f"HTTP {refusal.status}: {said}"


def explain(
    refusal: Refusal, endpoint: Endpoint, quote: Callable[[str], str], has_key: bool, request: Request | None = None
) -> ProviderError:
    who, status, text = endpoint.label, refusal.status, refusal.text
    is_page, said = bool(_HTML.match(text)), reason_given(refusal, quote)
    if _TOO_LARGE_A_MINUTE.search(text):
        message = f"The request is larger than your allowance for one minute ({said}). Send less."
        return AllowanceExceeded(message, number_in(_TOO_LARGE_A_MINUTE, text))
    if status == 402 or _BILLING.search(text):
        return ProviderError(f"{who} refused for billing or quota reasons ({said}). Check your account there.")
    if status == 413 or (status != 429 and _OVERFLOW.search(text)):
        return _overflow(text, said, request)
    if _NO_TOOLS.search(text):
        return ToolsUnsupported(f"This model takes no tools ({said}). Choose another with :model, or use --tools none.")
    if not is_page and (status == 401 or _BAD_KEY.search(text) or (status == 403 and not has_key)):
        fault = "refused the key" if has_key else "wants a key"
        step = f"Set {endpoint.key_env}" if endpoint.key_env else "Name its variable as key_env in config.toml"
        step = "Check what its key_command prints" if endpoint.key_command else step
        return ProviderError(f"{who} {fault} ({said}). {step}, or enter one with :model.")
    if most := number_in(_TOO_MANY_TOOLS, text):
        return ProviderError(f"{who} takes at most {most} tools ({said}). Choose fewer with --tools.")
    if request and status < 429 and _NO_MODEL.search(text):
        return ProviderError(f'{who} has no model "{quote(request.model)}" ({said}). Choose one with :model.')
    if _may_pass(refusal):
        return _transient(refusal, who, said)
    if is_page or refusal.is_wrong_route:
        return ProviderError(
            f"{endpoint.address} did not answer as a model server ({said}). "
            "Check the base URL, and any proxy or sign-in page on the way."
        )
    step = "Check what your key may use" if status == 403 else "Try again, or choose another model with :model"
    return ProviderError(f"{who} refused the request ({said}). {step}.")


def _overflow(text: str, said: str, request: Request | None) -> ContextOverflow:
    prompt_tokens, total = number_in(_PROMPT_TOKENS, text), number_in(_PROMPT_AND_OUTPUT, text)
    if prompt_tokens is None and request and total and total > request.max_output:
        prompt_tokens = total - request.max_output
    message = f"The request is larger than the model's window ({said}). Set --context-size lower, or use :compact."
    return ContextOverflow(message, number_in(_LIMIT, text), prompt_tokens)


def _may_pass(refusal: Refusal) -> bool:
    if (verdict := refusal.headers.get("x-should-retry")) in ("true", "false"):
        return verdict == "true"
    if refusal.status == 200:
        return not _HTML.match(refusal.text) and bool(_PASSING.search(refusal.text))
    return refusal.status in (408, 409, 429) or refusal.status >= 500 or "tool_use_failed" in refusal.text


def _transient(refusal: Refusal, who: str, said: str) -> Transient:
    wait, text = refusal.wait, refusal.text
    limited = refusal.status == 429 or bool(_LIMITED.search(text))
    busy = limited or refusal.status in (503, 529) or "overloaded" in text.lower()
    reason = "rate limit" if limited else "server busy" if busy else "server error"
    message = f"{who} could not answer ({said}). Try again later, or choose another model with :model."
    retries = 7 if limited and wait is None else 5 if busy else 3  # seven pauses outlast a limit for one minute
    lasts = not _BAD_CALL.search(text)
    return Transient(message, reason, retries=retries, wait=wait, shared=busy or wait is not None, lasts=lasts)


def number_in(pattern: re.Pattern[str], text: str) -> int | None:
    match = pattern.search(text)
    return (int(match[match.lastindex or 0].replace(",", "")) or None) if match else None


def without_name(text: str, model: str) -> str:
    """A word of a model's name, as in mistral-medium or llama-vision, says nothing of what was refused."""
    return re.sub(rf"\b{re.escape(model)}\b", "", text)


def _explanation_in(body: Any) -> str:
    for key in ("error", "misalignment", "detailed_explanation"):
        body = body.get(key, body) if isinstance(body, dict) else None
    return body if isinstance(body, str) else ""


def _message_in(body: Any, depth: int = 0) -> str:
    if depth > 6:
        return ""
    if isinstance(body, list) and body:
        return _message_in(body[0], depth + 1)
    if isinstance(body, dict):
        # OpenRouter's own message says only that the provider behind it failed.
        inner = (body.get(key) for key in ("error", "metadata", "raw", "message", "detail", "msg"))
        return next(filter(None, (_message_in(value, depth + 1) for value in inner)), "")
    return body if isinstance(body, str) else ""
