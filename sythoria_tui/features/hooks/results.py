"""A call's result as a PostToolUse hook gets it, and the result that such a hook gives back."""

import json
from typing import Any

from msgspec.structs import replace

from sythoria_tui.agent.call import Call
from sythoria_tui.domain.text import printable
from sythoria_tui.domain.tools import Arguments, ToolOutput

_TEXT_KEYS = ("file", "content", "text", "result", "output")


def response_of(call: Call, output: ToolOutput) -> dict[str, Any] | list[dict[str, str]]:
    text = call.run.clean(output.text)
    if call.tool.name == "shell":
        return {
            "stdout": text.removesuffix(call.run.clean(output.advice)).rstrip("\n"),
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
