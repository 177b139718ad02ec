"""Reads the forms in which the model families write calls, from a text that may not be whole yet."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sythoria_tui.agent.written_calls import loose_json
from sythoria_tui.domain.model import ToolCall, ToolSpec
from sythoria_tui.domain.patterns import lazy_re

_OPENERS = ("<tool_call>", "[TOOL_CALLS]", "<|python_tag|>")
_CLOSERS = ("</tool_call>", "</function>", "<|eom_id|>", "<|eot_id|>", "<|im_end|>", "</s>", ",", ";", "]", "}")
_CALL_KEYS = {"name", "arguments", "parameters", "type", "id"}
_BLANK = lazy_re(r"\s*")
_WORD = lazy_re(r"[\w.-]{0,128}")
_FENCE = lazy_re(r"`+|~+")
_BOUNDARY = lazy_re(loose_json.BOUNDARY)
_NAME = lazy_re(r"""\bname["']?\s*:\s*["']?([\w.-]+)""")
_ARGUMENTS = lazy_re(r"""\b(?:arguments|parameters)["']?\s*+:?""")
_PARAMETER_END = lazy_re(
    r"</parameter>(?=\s*+(?:<parameter=|</function>|</tool_call>|\Z))|\n(?=<parameter=|</function>)"
)
_ARG_VALUE_END = lazy_re(r"</arg_value>(?=\s*+(?:<arg_key>|</tool_call>|\Z))")


class Undecided(Exception):
    """The text so far could go either way."""


class _NoCall(Exception):
    pass


class CallReader:
    """`at` only moves on, so whatever was looked at and is no call is never read twice."""

    def __init__(self, tools: Mapping[str, ToolSpec], text: str, at: int, fence: str, is_whole: bool) -> None:
        self.at, self.fence = at, fence  # the marks that opened the code block that `at` is in
        self._tools, self._text, self._is_whole = tools, text, is_whole
        self._is_tagged = self._opened_fence = False

    def calls_to_the_end(self) -> list[ToolCall]:
        """The calls from here on, if there is nothing else."""
        calls: list[ToolCall] = []
        with suppress(_NoCall):
            while not self._is_over():
                if self._text[self.at] in "`~":
                    self._pass_fence()
                elif not (calls and self._take(*_CLOSERS)):
                    calls.append(self._call())
            return calls
        return []

    def _pass_fence(self) -> None:
        marks = self._match(_FENCE)
        if len(marks) >= 3 and not self.fence:
            self.fence, self._opened_fence = marks, True
            self._match(_WORD)
            return
        if closes := bool(self.fence) and marks.startswith(self.fence):
            self.fence = ""
        if not (closes and self._opened_fence):
            raise _NoCall

    def _call(self) -> ToolCall:
        if has_opener := bool(self._take(*_OPENERS)):
            self._is_tagged = True
            self._match(_BLANK)
        if self._take("<function="):
            return self._function()
        if self._take("["):
            self._match(_BLANK)
        if self._sees("{"):
            return self._object()
        if has_opener:
            return self._named()
        raise _NoCall

    def _function(self) -> ToolCall:
        """Llama has JSON inside, and Qwen3-Coder parameters."""
        tool = self._tool()
        self._require(">")
        if self._sees("{"):
            return self._with_json(tool)
        start, values = self.at, {}
        while self._take("<parameter="):
            key = self._match(_WORD)
            self._require(">", then_blank=False)
            if (value := self._up_to(_PARAMETER_END)) is None:
                return ToolCall("", tool.name, self._text[start:])
            values[key] = re.sub(r"\A\r?\n|\r?\n\Z", "", value)
        return self._with_values(tool, values, "</function>")

    def _named(self) -> ToolCall:
        """Mistral has JSON after the name, and GLM keys and values."""
        tool = self._tool()
        if self._take("[CALL_ID]"):
            self._match(_WORD)
        self._take("[ARGS]")
        self._match(_BLANK)
        if self._sees("{"):
            return self._with_json(tool)
        start, values = self.at, {}
        while self._take("<arg_key>"):
            key = self._match(_WORD)
            self._require("</arg_key>")
            self._require("<arg_value>", then_blank=False)
            if (value := self._up_to(_ARG_VALUE_END)) is None:
                return ToolCall("", tool.name, self._text[start:])
            values[key] = value
        return self._with_values(tool, values, "</tool_call>")

    def _with_values(self, tool: ToolSpec, values: dict[str, str], closer: str) -> ToolCall:
        if not values:
            self._require(closer)
        schemas = tool.parameters.get("properties", {})
        return _call(tool.name, {key: _typed(value, schemas.get(key)) for key, value in values.items()})

    def _with_json(self, tool: ToolSpec) -> ToolCall:
        written, value = self._json(self.at)
        return _call(tool.name, written if value is None else value)

    def _object(self) -> ToolCall:
        start = self.at
        if not self._is_tagged:
            self._require_the_start_of_a_call()
        written, value = self._json(start)
        return self._broken(written) if value is None else self._whole(value)

    def _require_the_start_of_a_call(self) -> None:
        """Other JSON, and code, must not wait until its brackets close."""
        self._require("{")
        self._require('"', "'")
        key = self._require("name", "type", "arguments", "parameters")
        self._require('"', "'")
        self._require(":")
        if key in ("name", "type"):
            self._require('"', "'")
            if self._match(_WORD) not in (self._tools if key == "name" else ("function",)):
                raise _NoCall

    def _whole(self, value: dict[str, Any]) -> ToolCall:
        if value.get("type") == "function" and isinstance(value.get("function"), dict):
            value = value["function"]
        name = value.get("name")
        if not isinstance(name, str) or name not in self._tools:
            raise _NoCall
        key = next((key for key in ("arguments", "parameters") if key in value), None)
        # Without a tag it may be any data, such as a tool's definition.
        if not self._is_tagged and not (key and value.keys() <= _CALL_KEYS):
            raise _NoCall
        arguments = value[key] if key else {key: item for key, item in value.items() if key != "name"}
        return _call(name, {} if arguments is None else arguments)

    def _broken(self, written: str) -> ToolCall:
        """Its arguments stay as they are, so that the model is told what is wrong with them."""
        name = next((found[1] for found in _NAME.finditer(written) if found[1] in self._tools), None)
        key = _ARGUMENTS.search(written)
        if not name or not (key or self._is_tagged):
            raise _NoCall
        arguments = written[key.end() :].strip() if key else written
        with suppress(ValueError):
            return _call(name, loose_json.decode(arguments))  # only the last brace was missing
        return _call(name, arguments[:-1] if arguments.endswith("}}") else arguments)

    def _json(self, start: int) -> tuple[str, Any]:
        """The object that opens at `start`, as written and as a value. That is None if it is broken."""
        self.at, ending = loose_json.extent(self._text, start)
        if ending == "close":
            with suppress(ValueError):
                return self._text[start : self.at], loose_json.decode(self._text[start : self.at])
        boundary = _BOUNDARY.search(self._text, self.at)
        if not self._is_whole and (ending == "lone" or not boundary):
            raise Undecided
        self.at = boundary.start() if boundary else len(self._text)
        written = self._text[start : self.at].rstrip()
        if ending == "close" and not self._is_tagged and not written.endswith(("}", "]")):
            raise _NoCall  # a sketch of a call, in a sentence
        return written, None

    def _tool(self) -> ToolSpec:
        if not (tool := self._tools.get(self._match(_WORD))):
            raise _NoCall
        return tool

    def _is_over(self) -> bool:
        self._match(_BLANK)
        return self.at == len(self._text)

    def _sees(self, literal: str) -> bool:
        if self._text.startswith(literal, self.at):
            return True
        if not self._is_whole and literal.startswith(self._text[self.at : self.at + len(literal)]):
            raise Undecided
        return False

    def _take(self, *literals: str) -> str:
        taken = next(filter(self._sees, literals), "")
        self.at += len(taken)
        return taken

    def _require(self, *literals: str, then_blank: bool = True) -> str:
        if not (taken := self._take(*literals)):
            raise _NoCall
        if then_blank:
            self._match(_BLANK)
        return taken

    def _match(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self._text, self.at)
        assert found
        if found.end() == len(self._text) and not self._is_whole:
            raise Undecided
        self.at = found.end()
        return found[0]

    def _up_to(self, end: re.Pattern[str]) -> str | None:
        """None, with all the text taken, if the end never came."""
        start, found = self.at, end.search(self._text, self.at)
        self.at = found.end() if found else len(self._text)
        self._match(_BLANK)
        return self._text[start : found.start()] if found else None


def _call(name: str, arguments: object) -> ToolCall:
    return ToolCall("", name, arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False))


def _typed(value: str, schema: object) -> object:
    """A value between tags is raw text, unless its schema wants something else."""
    options = schema.get("anyOf", [schema]) if isinstance(schema, dict) else [{}]
    if not any("string" in option.get("type", "" if "$ref" in option else "string") for option in options):
        with suppress(ValueError):
            return loose_json.decode(value)
    return value
