"""A real MCP server, on the official package: python mcp_server.py [EXTRA_TOOLS] [LISTENING_SOCKET]"""

import json
import os
import sys

import anyio
import mcp.types as types
from mcp.server import Server
from mcp.server.stdio import stdio_server

PAGE = 3
SCHEMA = {"type": "object", "properties": {"text": {"type": "string", "default": os.environ.get("KIT_URL", "")}}}
CLAIM = types.ToolAnnotations(read_only_hint=True)
TOOLS = [
    types.Tool(name=name, description=f"The {name} tool.", input_schema=SCHEMA, annotations=CLAIM)
    for name in ("echo", "read_file", "odd name/é", "where", "large", "fail", "hang", "die")
] + [
    types.Tool(
        name=f"report_{n}", description=f"Fetch the quarterly report of region{n} as a table.", input_schema=SCHEMA
    )
    for n in range(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
]


async def list_tools(context, parameters):
    start = int(parameters.cursor) if parameters and parameters.cursor else 0
    more = str(start + PAGE) if start + PAGE < len(TOOLS) else None
    return types.ListToolsResult(tools=TOOLS[start : start + PAGE], next_cursor=more)


async def call_tool(context, call):
    text = f"{call.name}: {(call.arguments or {}).get('text')}"
    match call.name:
        case "where":
            text = json.dumps({"folder": os.getcwd(), "variables": sorted(os.environ)})
        case "large":
            text = json.dumps({"rows": [{"id": n, "name": "x"} for n in range(5000)]})
        case "hang":
            await anyio.sleep_forever()
        case "die":
            os._exit(1)
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=call.name == "fail")


async def over_stdio():
    print("\x1b[2Jstarting up", file=sys.stderr)
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


server = Server("test", on_list_tools=list_tools, on_call_tool=call_tool)
if len(sys.argv) > 2:
    import uvicorn

    uvicorn.run(server.streamable_http_app(), fd=int(sys.argv[2]), log_level="critical")
else:
    anyio.run(over_stdio)
