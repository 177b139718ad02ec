"""A prompt's content blocks, as text that could have been typed and its attachments."""

import asyncio
import base64
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from acp import schema

from sythoria_tui.domain.entries import Attachment
from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.text import encodable, one_line
from sythoria_tui.protocol.client import Client
from sythoria_tui.protocol.requests import AsAttachment

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)


async def message_of(blocks: Sequence[Block], client: Client) -> tuple[str, list[Attachment]]:
    project = Path(client.state.status.project)
    typed = "".join(block.text for block in blocks if isinstance(block, schema.TextContentBlock))
    pieces: list[str] = []
    attachments: list[Attachment] = []
    for block, before in zip(blocks, [None, *blocks], strict=False):
        if isinstance(block, schema.TextContentBlock):
            piece, gap = block.text, "\n" if isinstance(before, schema.TextContentBlock) else " "
        elif isinstance(block, schema.ResourceContentBlock):
            piece, gap = _mention(block, project), " "
        else:
            attachments.append(file := await _attachment(block, len(attachments) + 1, project, client))
            piece, gap = "" if file.image or file.path in typed else f"`{file.path}`", " "  # where it was mentioned
        if piece:
            pieces += [gap * bool(pieces and not pieces[-1][-1].isspace() and not piece[0].isspace()), piece]
    return "".join(pieces), attachments


def _mention(link: schema.ResourceContentBlock, project: Path) -> str:
    """A link to a file attaches it as `@` does, under the same limits."""
    path, part = _file(link.uri, project)
    if not path or '"' in path:
        return f"[{link.name}]({link.uri})"
    return f'@"{path}"' + f" ({part})" * bool(part)


async def _attachment(
    block: schema.ImageContentBlock | schema.AudioContentBlock | schema.EmbeddedResourceContentBlock,
    number: int,
    project: Path,
    client: Client,
) -> Attachment:
    if isinstance(block, schema.AudioContentBlock):
        raise UsageError("Audio cannot be sent. A prompt takes text, images and files.")
    source = block if isinstance(block, schema.ImageContentBlock) else block.resource
    path, part = _file(source.uri or "", project)
    name = encodable(f"{path}#{part}" if path and part else path or one_line(source.uri or f"image {number}", 300))
    if isinstance(source, schema.TextResourceContents):
        return Attachment(name, source.text.replace("\r\n", "\n"))
    try:
        encoded = source.data if isinstance(source, schema.ImageContentBlock) else source.blob
        data = await asyncio.to_thread(base64.b64decode, encoded)
    except ValueError as error:
        raise UsageError(f"{name} cannot be sent: its data is not Base64.") from error
    kind = source.mime_type or ""
    is_image = source is block or (kind.startswith("image/") and "svg" not in kind)
    return await client.ask(AsAttachment(name, data, is_image))


def _file(uri: str, project: Path) -> tuple[str, str]:
    """The path of a local file's URI, relative where it is in the project, and the fragment that names its lines."""
    try:
        parts = urlsplit(uri)
        if parts.scheme != "file" or parts.netloc not in ("", "localhost") or not parts.path:
            return "", ""
        path = Path(url2pathname(parts.path))
        path = Path(os.path.realpath(path.parent), path.name)  # the editor may reach the project through a link
    except ValueError:
        return "", ""
    return str(path.relative_to(project) if path.is_relative_to(project) else path), parts.fragment
