"""A tool's definition for the model, and the model's arguments for the tool."""

import functools
import json
import re
from contextlib import suppress
from typing import Any

import msgspec

from sythoria_tui.agent.written_calls import loose_json
from sythoria_tui.context.messages import parse_arguments
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.model import ToolSpec
from sythoria_tui.domain.text import one_line
from sythoria_tui.domain.tools import Arguments, Tool

_NOISE = ("title", "default", "minimum", "$defs")
_OPENERS = {"[": "array", "{": "object"}
_REMARKS = ("description", "explanation", "justification", "reason", "reasoning", "comment", "instruction", "thought")


def definition(tool: Tool) -> ToolSpec:
    schema = tool.arguments if isinstance(tool.arguments, dict) else _schema(tool.arguments)
    return ToolSpec(tool.name, tool.description, schema)


def arguments_for(tool: Tool, written: str) -> tuple[Any, list[str]]:
    """The arguments as the tool takes them, and what the model should be told about them."""
    try:
        given = parse_arguments(written)
    except ValueError as error:
        raise ToolError(f"The arguments are not a JSON object ({error}). Make the call again.") from None
    if isinstance(tool.arguments, dict):
        return _unwrapped(given, tool.arguments), []
    given = {key: value for key, value in given.items() if value is not None}  # null means left out
    takes, warnings = f"{tool.name} takes {', '.join(tool.arguments.__struct_fields__)}.", []
    if issubclass(tool.arguments, Arguments):
        given = tool.arguments.reshaped(_unwrapped(_in_our_names(given, tool.arguments), _schema(tool.arguments)))
        if unknown := one_line(", ".join(key for key in given if key not in tool.arguments.__struct_fields__), 200):
            if tool.effect != "read":
                raise ToolError(f"Not run, because of an unknown argument: {unknown}. {takes}")
            warnings.append(f"[An unknown argument was ignored: {unknown}. {takes}]")
    try:
        given = _unwrapped(given, _schema(tool.arguments))
        return msgspec.convert(given, tool.arguments, strict=False), warnings  # models write numbers as text
    except msgspec.ValidationError as error:
        raise ToolError(" ".join([f"Bad arguments: {error}.", *(warnings or [takes])])) from None


def _unwrapped(value: Any, schema: object) -> Any:
    """With a list or an object wherever the schema wants one and the model wrote it as JSON text."""
    if not isinstance(schema, dict):
        return value
    options = [schema, *(option for option in schema.get("anyOf") or () if isinstance(option, dict))]
    listed = (option.get("type") for option in options)
    kinds = {str(kind) for each in listed for kind in (each if isinstance(each, list) else [each])}
    if isinstance(value, str) and "string" not in kinds and _OPENERS.get(value.lstrip()[:1]) in kinds:
        with suppress(ValueError):
            value = parse_arguments(json.dumps({"value": loose_json.decode(value)}))["value"]
    for option in options:
        if isinstance(value, list) and "items" in option:
            return [_unwrapped(item, option["items"]) for item in value]
        if isinstance(value, dict) and isinstance(fields := option.get("properties"), dict):
            return {key: _unwrapped(inner, fields.get(key)) for key, inner in value.items()}
    return value


def _in_our_names(given: dict[str, object], arguments: type[Arguments]) -> dict[str, object]:
    """Without remarks. Another name stays as it is where ours was given too, with another value."""
    fields = arguments.__struct_fields__
    ours = {key: value for key, value in given.items() if key in fields}
    for key, value in given.items():
        if key not in fields and key not in _REMARKS:
            snake_case = re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower()
            name = arguments.ALIASES.get(key) or arguments.ALIASES.get(snake_case, snake_case)
            ours[name if name in fields and ours.get(name, value) == value else key] = value
    return ours


@functools.cache
def _schema(arguments: type) -> dict[str, Any]:
    """Inlined and bare: some services refuse references, and every word is paid for in each request."""
    whole = msgspec.json.schema(arguments)

    def plain(schema: dict[str, Any], inside: tuple[str, ...]) -> dict[str, Any]:
        if reference := schema.get("$ref"):
            name = reference.rpartition("/")[2]
            return {"type": "object"} if name in inside else plain(whole["$defs"][name], (*inside, name))
        if len(real := [option for option in schema.get("anyOf", ()) if option != {"type": "null"}]) == 1:
            beside = {key: value for key, value in schema.items() if key != "anyOf"}
            return plain(real[0] | beside, inside)  # a null counts as left out, so it need not be offered
        kept = {key: value for key, value in schema.items() if key not in _NOISE and value != [] and value is not False}
        if "enum" in kept and all(isinstance(choice, str) for choice in kept["enum"]):
            kept["type"] = "string"
        for key, value in kept.items():
            if key == "properties":
                kept[key] = {name: plain(field, inside) for name, field in value.items()}
            elif key in ("anyOf", "prefixItems"):
                kept[key] = [plain(option, inside) for option in value]
            elif isinstance(value, dict):
                kept[key] = plain(value, inside)
        return kept

    return plain(whole, ())
