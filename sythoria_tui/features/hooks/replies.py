"""What a hook's exit code and output mean, by Claude Code's rules."""

import re
from typing import Any, Literal

import msgspec
from msgspec import Struct

from sythoria_tui.config.hooks import Hook
from sythoria_tui.domain.text import one_line, printable
from sythoria_tui.tools.filters import Answer

_LONGEST_TEXT = 10_000
_BLOCKING_CODE = 2
_OUTPUT_IS_CONTEXT = ("UserPromptSubmit", "SessionStart")
_DECISION = re.compile(r'"(?:decision|permissionDecision)"\s*:')  # after other text it is lost, and that must be said


class _Specific(Struct, rename="camel"):
    permission_decision: str | None = None
    permission_decision_reason: str | None = None
    updated_input: dict[str, Any] | None = None
    additional_context: object = None


class _Output(Struct, rename="camel"):
    goes_on: bool | None = msgspec.field(default=None, name="continue")
    stop_reason: str | None = None
    system_message: str | None = None
    decision: str | None = None
    reason: str | None = None
    hook_specific_output: _Specific | None = None


class Reply(Struct, frozen=True):
    """Of one hook, or the sum of all that one event ran."""

    objection: str = ""  # why it blocks
    verdict: Literal["allow", "ask"] | None = None
    updated_input: dict[str, Any] = {}
    context: str = ""  # for the model
    halt: str = ""  # why the whole turn ends
    messages: tuple[str, ...] = ()  # for the user
    faults: tuple[str, ...] = ()

    def __add__(self, other: "Reply") -> "Reply":
        return Reply(
            objection=_joined(self.objection, other.objection),
            verdict="ask" if "ask" in (self.verdict, other.verdict) else self.verdict or other.verdict,
            updated_input=self.updated_input | other.updated_input,
            context=_joined(self.context, other.context),
            halt=_joined(self.halt, other.halt),
            messages=self.messages + other.messages,
            faults=self.faults + other.faults,
        )


def fault(hook: Hook, what: str) -> Reply:
    return Reply(faults=(f"The {hook.event} hook “{one_line(hook.command, 60)}” in {hook.source} {what}",))


def reply_of(hook: Hook, answer: Answer) -> Reply:
    if answer.code is None:
        return fault(hook, f"was stopped after {hook.timeout:g} s, its timeout, and has no effect.")
    if answer.code == _BLOCKING_CODE:
        return Reply(objection=_text(answer.err) or _parsed(hook, answer.out).objection or "No reason was given.")
    if answer.code:
        last = one_line(answer.err.strip().rpartition("\n")[2], 200)
        return fault(hook, f"failed with exit code {answer.code}, which blocks nothing. {last}".strip())
    return _parsed(hook, answer.out)


def _parsed(hook: Hook, out: str) -> Reply:
    plain = Reply(context=_text(out) if hook.event in _OUTPUT_IS_CONTEXT else "")
    if not out.lstrip().startswith("{") and not _DECISION.search(out):
        return plain
    try:
        output = msgspec.json.decode(out, type=_Output)
    except (msgspec.DecodeError, RecursionError) as error:
        return plain if plain.context else fault(hook, f"printed JSON that cannot be used: {one_line(str(error))}.")
    specific = output.hook_specific_output or _Specific()
    decision = (specific.permission_decision or output.decision or "").lower()
    reason = _text(specific.permission_decision_reason or output.reason or "") or "No reason was given."
    halt = _text(output.stop_reason or "") or "No reason was given."
    return Reply(
        objection=reason if decision in ("deny", "block") else "",
        verdict="allow" if decision in ("allow", "approve") else "ask" if decision == "ask" else None,
        updated_input=specific.updated_input or {},
        context=_text(str(specific.additional_context or "")),
        halt=halt if output.goes_on is False else "",
        messages=(_text(output.system_message),) if output.system_message else (),
    )


def _text(text: str) -> str:
    text = printable(text).strip()
    if len(text) <= _LONGEST_TEXT:
        return text
    return f"{text[:_LONGEST_TEXT]}\n[{len(text) - _LONGEST_TEXT:,} more characters of the hook's output were not kept]"


def _joined(first: str, second: str) -> str:
    return "\n".join(filter(None, [first, second]))
