import json

import pytest
from msgspec import Struct

from sythoria_tui.agent.schemas import arguments_for, definition
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.tools import Tool


class Item(Struct):
    text: str


class Plan(Struct):
    items: list[Item] | None = None
    note: str = ""


def parsed(arguments, **given):
    return arguments_for(Tool("plan", "", arguments, "read", None), json.dumps(given))[0]


@pytest.mark.parametrize("items", ['[{"text": "[1]"}]', " [{'text': '[1]'}]", ['{"text": "[1]"}']])
def test_a_list_or_object_written_as_text_is_read_and_real_text_stays(items):
    assert parsed(Plan, items=items, note="[2]") == Plan([Item("[1]")], "[2]")


def test_the_same_holds_for_a_tool_with_a_json_schema():
    schema = {"properties": {"ids": {"type": "array"}, "either": {"type": ["array", "string"]}, "any": True}}
    assert parsed(schema, ids="[1]", either="[2]", any="[3]") == {"ids": [1], "either": "[2]", "any": "[3]"}


@pytest.mark.parametrize("items", ['[{"text": ', "[" * 5000, "[NaN]"])
def test_text_that_is_no_list_is_refused(items):
    with pytest.raises(ToolError, match="Bad arguments"):
        parsed(Plan, items=items)


def test_an_optional_argument_is_defined_by_its_one_type():
    items = definition(Tool("plan", "", Plan, "read", None)).parameters["properties"]["items"]
    assert (items["type"], items["items"]["required"]) == ("array", ["text"])
