"""A tool's result as bounded text, with its images."""

import base64
import json

import mcp.types as types

from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.model import Image
from sythoria_tui.domain.settings import McpServer
from sythoria_tui.domain.text import encodable
from sythoria_tui.domain.tools import ToolContext, ToolOutput
from sythoria_tui.tools.mcp.launch import without_secrets
from sythoria_tui.workspace.files.images import caption, prepare_image

_MOST_BYTES = 1024 * 1024
_ROOM_FOR_THE_NOTE = 200
_MOST_IMAGES = 8


def output_of(result: types.CallToolResult, config: McpServer, context: ToolContext) -> ToolOutput:
    """It blocks."""
    images: list[Image] = []
    parts = []
    for block in result.content:
        if not (data := _image_data(block)) or len(images) == _MOST_IMAGES:
            parts.append(_block_text(block))
            continue
        try:
            images.append(prepare_image(base64.b64decode(data), "from the server", context))
            parts.append(caption(images[-1]))
        except (ToolError, ValueError) as error:
            parts.append(f"{_block_text(block)} {error}")
    # A server that gives both is meant to say the same in each.
    has_text = any(isinstance(block, types.TextContent) and block.text for block in result.content)
    if result.structured_content is not None and not has_text:
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    text = encodable("\n".join(part for part in parts if part)) or "(no output)"
    return ToolOutput(_bounded(without_secrets(text, config)), is_error=result.is_error, images=tuple(images))


def _image_data(block: types.ContentBlock) -> str:
    if isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.BlobResourceContents):
        return block.resource.blob if (block.resource.mime_type or "").startswith("image/") else ""
    return block.data if isinstance(block, types.ImageContent) else ""


def _bounded(text: str) -> str:
    data = text.encode()
    if len(data) <= _MOST_BYTES:
        return text
    end = (_MOST_BYTES - _ROOM_FOR_THE_NOTE) // 2
    note = f"\n[{len(data) - 2 * end:,} bytes left out: a result keeps 1 MiB. Ask the tool for less at a time.]\n"
    return data[:end].decode(errors="ignore") + note + data[-end:].decode(errors="ignore")


def _block_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent() | types.AudioContent():
            return _named(block.type, block.mime_type, block.data)
        case types.ResourceLink():
            return f"[link: {block.name} {block.uri}] {block.description or ''}".rstrip()
    resource = block.resource
    if isinstance(resource, types.TextResourceContents):
        return f"[resource: {resource.uri}]\n{resource.text}"
    return _named(f"resource {resource.uri}", resource.mime_type, resource.blob)


def _named(what: str, mime_type: str | None, encoded: str) -> str:
    return f"[{what}: {mime_type or 'binary'}, {len(encoded.rstrip('=')) * 3 // 4:,} bytes, not shown]"
