"""What a hook's exit code and output mean, by Claude Code's rules."""

import json
import re
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.agent.call import Call
from sythoria_tui.config.hooks import STOPPING, Hook
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import one_line, printable
from sythoria_tui.domain.tools import Arguments, ToolOutput
from sythoria_tui.tools.filters import Answer

_LONGEST_TEXT = 10_000
_BLOCKING_CODE = 2
_OUTPUT_IS_CONTEXT = ("UserPromptSubmit", "SessionStart")
_DID_NOT_RUN = 126  # and above, from the shell
_DECISION = lazy_re(r'"(?:decision|permissionDecision)"\s*:')
_REPLACES = lazy_re(r'"updated(?:MCP)?ToolOutput"\s*:')
_NO_SCRIPT = lazy_re(r"can't open file .*No such file|^\S*sh: \d+: cannot open ")  # Python and dash exit with 2
_TEXT_KEYS = ("file", "content", "text", "result", "output")
_NO_REASON = "No reason was given."
_WITHHELD = "[The call ran, but a hook withheld its result.]"


class _Specific(Struct, rename="camel"):
    permission_decision: str | None = None
    permission_decision_reason: str | None = None
    updated_input: dict[str, Any] | None = None
    additional_context: object = None
    updated_tool_output: object = None
    updated_mcp_output: object = msgspec.field(default=None, name="updatedMCPToolOutput")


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
    why_ask: str = ""
    updated_input: dict[str, Any] | None = None
    new_outputs: tuple[tuple[Hook, object], ...] = ()  # what each hook puts in the result's place
    context: str = ""  # for the model
    halt: str = ""  # why the whole turn ends
    messages: tuple[str, ...] = ()  # for the user
    faults: tuple[str, ...] = ()

    def __add__(self, other: "Reply") -> "Reply":
        return Reply(
            objection=_joined(self.objection, other.objection),
            verdict="ask" if "ask" in (self.verdict, other.verdict) else self.verdict or other.verdict,
            why_ask=_joined(self.why_ask, other.why_ask),
            updated_input=self.updated_input if other.updated_input is None else other.updated_input,
            new_outputs=self.new_outputs + other.new_outputs,
            context=_joined(self.context, other.context),
            halt=_joined(self.halt, other.halt),
            messages=self.messages + other.messages,
            faults=self.faults + other.faults,
        )


def about(hook: Hook, what: str) -> str:
    return f"The {hook.event} hook “{one_line(hook.command or hook.kind, 60)}” in {hook.source} {what}"


def silence(hook: Hook, what: str) -> Reply:
    """It gave no answer. A guard's silence is no consent."""
    if hook.fails_closed:
        return Reply(objection=about(hook, f"{what} Its onFailure is block."))
    if hook.is_guard:
        return Reply(verdict="ask", why_ask=about(hook, what), faults=(about(hook, f"{what} Its calls ask instead."),))
    return Reply(faults=(about(hook, what),))


def reply_of(hook: Hook, answer: Answer) -> Reply:
    """JSON counts at any exit code."""
    if answer.code is None:
        return silence(hook, f"was stopped after {hook.timeout:g} s, its timeout.")
    is_context = hook.event in _OUTPUT_IS_CONTEXT and not answer.code
    plain = Reply(context=_text(answer.out) if is_context else "")
    try:
        reply = _parsed(hook, answer.out)
    except (msgspec.DecodeError, RecursionError) as error:
        reply = (
            plain
            if plain.context and not hook.fails_closed
            else silence(hook, f"printed JSON that cannot be used: {one_line(str(error))}.")
        )
        if _REPLACES.search(answer.out):
            reply += Reply(new_outputs=((hook, _WITHHELD),))
    last = one_line(answer.err.strip().rpartition("\n")[2], 200)
    if answer.code == _BLOCKING_CODE:
        if hook.event in STOPPING and not answer.out.strip() and _NO_SCRIPT.search(last):
            return silence(hook, f"could not run. {last}")
        said = (reply.objection if reply else "") or _text(answer.out * hook.wakes)
        return Reply(objection=_text(answer.err) or said or _NO_REASON, new_outputs=reply.new_outputs if reply else ())
    if answer.code and hook.fails_closed:
        return (reply or Reply()) + silence(hook, f"failed with exit code {answer.code}. {last}".strip())
    if reply or not answer.code:
        return reply or plain
    if answer.code >= _DID_NOT_RUN or answer.code < 0:
        return silence(hook, f"could not run, or was killed (exit code {answer.code}). {last}".strip())
    return Reply(faults=(about(hook, f"failed with exit code {answer.code}, which blocks nothing. {last}".strip()),))


def _parsed(hook: Hook, out: str) -> Reply | None:
    """None for plain text."""
    if not out.lstrip().startswith("{"):
        if not _DECISION.search(out) and not _REPLACES.search(out):
            return None
        out = out[out.find("\n{") + 1 :]  # a shell's profile or the script itself may have printed first
    output = msgspec.json.decode(out, type=_Output)
    specific = output.hook_specific_output or _Specific()
    decision = (specific.permission_decision or output.decision or "").lower()
    reason = _text(specific.permission_decision_reason or output.reason or "")
    new_outputs = (each for each in (specific.updated_tool_output, specific.updated_mcp_output) if each is not None)
    return Reply(
        objection=(reason or _NO_REASON) if decision in ("deny", "block") else "",
        verdict="allow" if decision in ("allow", "approve") else "ask" if decision == "ask" else None,
        why_ask=about(hook, f"asks first. {reason}".strip()) if decision == "ask" else "",
        updated_input=specific.updated_input or None,
        new_outputs=tuple((hook, each) for each in new_outputs)[:1],
        context=_text(str(specific.additional_context or "")),
        halt=(_text(output.stop_reason or "") or _NO_REASON) if output.goes_on is False else "",
        messages=(_text(output.system_message),) if output.system_message else (),
    )


def response_of(call: Call, output: ToolOutput) -> dict[str, Any] | list[dict[str, str]]:
    """A call's result as a PostToolUse hook gets it, and may give it back."""
    text = call.agent.clean(output.text)
    if call.tool.name in ("shell", "commit"):
        return {
            "stdout": text.removesuffix(call.agent.clean(output.advice)).rstrip("\n"),
            "stderr": "",
            "interrupted": False,
        }
    if not isinstance(call.arguments, Arguments) and "__" in call.tool.name:
        return [{"type": "text", "text": text}]
    path = {"filePath": str(call.context.root / output.path)} if output.path else {}
    if call.tool.name == "read_file":
        return {"type": "text", "file": {**path, "content": text, "startLine": output.first_line}}
    return {**path, "success": True, "content": text}


def replaced_by(given: object, call: Call, output: ToolOutput) -> ToolOutput:
    """Whatever its shape, since keeping the old result would undo a redaction."""
    text = printable(_text_of(given))
    if text == printable(_text_of(response_of(call, output))):
        return output
    if call.tool.name == "shell":
        return replace(output, text="\n".join(filter(None, [text.rstrip("\n"), output.advice.lstrip("\n")])))
    # The model has not seen the file as it is, so it may not write over it.
    return replace(output, text=text, shape="text", excerpt=None, images=(), advice="")


def _text_of(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return "\n".join(map(_text_of, value))
    if isinstance(value, dict) and ("stdout" in value or "stderr" in value):
        return "\n".join(_text_of(value[key]) for key in ("stdout", "stderr") if value.get(key))
    key = next((key for key in _TEXT_KEYS if key in value), None) if isinstance(value, dict) else None
    return _text_of(value[key]) if isinstance(value, dict) and key else json.dumps(value, ensure_ascii=False)


def _text(text: str) -> str:
    text = printable(text).strip()
    if len(text) <= _LONGEST_TEXT:
        return text
    kept = re.sub(r"(?<=\s)\S{1,200}\Z", "", text[:_LONGEST_TEXT])  # half of a secret would pass the filter
    return f"{kept}\n[{len(text) - len(kept):,} more characters of the hook's output were not kept]"


def _joined(first: str, second: str) -> str:
    return "\n".join(filter(None, [first, second]))
