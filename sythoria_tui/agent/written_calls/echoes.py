"""Whether a written call only repeats one that stands in a file, a tool's result or the user's words."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence

from sythoria_tui.domain.model import ToolCall, ToolSpec
from sythoria_tui.domain.patterns import lazy_re

_LINE_LABEL = lazy_re(r"^[^\s:\"'{<]{1,300}[:-]\d+[:-]", re.M)  # as in grep's results
_CODE_POINT = lazy_re(r"\\u([0-9a-fA-F]{4})")
_NOISE = lazy_re(r"\\[nrt]|</?arg_(?:key|value)>|[\W\d_]")


def any_is_echoed(calls: Sequence[ToolCall], tools: Mapping[str, ToolSpec], outside: Iterable[str]) -> bool:
    """Only letters are compared, so another form, spacing, quoting or order, or line numbers, hide nothing."""
    wanted = {(call.name, _essentials(call, tools[call.name])) for call in calls}
    names = "|".join(re.escape(name) for name in {call.name for call in calls})
    naming = re.compile(
        rf"""(?:name\\*+["']?\s*+:|<function=|<tool_call>|\[TOOL_CALLS\])(?:\\n|[\s\d\\"'|:])*+({names})(?![\w-])"""
    )
    for text in outside:
        if named := set(naming.findall(text)):
            letters = _letters(_LINE_LABEL.sub("", text)) + " " + _letters(text)
            if any(name in named and all(part in letters for part in parts) for name, parts in wanted):
                return True
    return False


def _essentials(call: ToolCall, tool: ToolSpec) -> tuple[str, ...]:
    """Its required arguments, each with its name: adding an optional one does not make it the model's own."""
    try:
        arguments = dict(json.loads(call.arguments))
    except (ValueError, TypeError, RecursionError):
        return (_letters(call.arguments),)
    required = tool.parameters.get("required", ())
    keys = required if required and all(key in arguments for key in required) else arguments
    return tuple(_letters(json.dumps({key: arguments[key]}, ensure_ascii=False)) for key in keys)


def _letters(text: str) -> str:
    return _NOISE.sub("", _CODE_POINT.sub(lambda code: chr(int(code[1], 16)), text)).casefold()
