"""Turning an image file into one that every service takes. Pillow is imported at the first image."""

import hashlib
import io
import threading
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.model import Image
from sythoria_tui.domain.tools import ToolContext
from sythoria_tui.workspace.files.whole import explained, read_limited, size_text

if TYPE_CHECKING:
    import PIL.Image

_LARGEST_FILE = 32 << 20
_MOST_PIXELS = 64_000_000
# Only these are decoded, whatever a file is called: some of Pillow's other readers run a program.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "ICO", "AVIF")
_PNG_END = b"IEND\xaeB`\x82"
_LONGEST_SIDE = 2000  # Anthropic's limit once a conversation has more than 20 images
_LARGEST_SENT = 1 << 20
_FEWEST_TOKENS, _MOST_TOKENS = 256, 2700  # a full HD screen is sent as it is
_RESULTS_PER_IMAGE = 2.5  # a quarter of the window
_decoding = threading.Lock()  # one at a time bounds the memory, and the warning filters are shared


def caption(image: Image) -> str:
    """What stands for the image in a message's text."""
    return f"[image, {image.width}×{image.height}]"


def read_image(path: Path, name: str, context: ToolContext) -> Image:
    """Blocks, and raises ToolError."""
    with explained(f"read the image {name}"):
        return prepare_image(read_limited(path, _LARGEST_FILE), name, context)


def prepare_image(data: bytes, name: str, context: ToolContext) -> Image:
    """An upright PNG or JPEG that suits the agent's window. Blocks, and raises ToolError."""
    import PIL.Image

    if len(data) > _LARGEST_FILE:
        raise ToolError(f"Cannot read the image {name}: It is over the limit of {size_text(_LARGEST_FILE)}.")
    room = min(max(int(context.result_tokens * _RESULTS_PER_IMAGE), _FEWEST_TOKENS), _MOST_TOKENS)
    try:
        with (
            _decoding,
            warnings.catch_warnings(action="ignore"),
            PIL.Image.open(io.BytesIO(data), formats=_FORMATS) as picture,
        ):
            if picture.width * picture.height > _MOST_PIXELS:
                raise PIL.Image.DecompressionBombError
            return _sendable(picture, data, room)
    except PIL.Image.DecompressionBombError:
        cause = f"It has over {_MOST_PIXELS // 10**6} million pixels. Crop it or scale it down"
    except PIL.UnidentifiedImageError:
        cause = "It is damaged, or not a PNG, JPEG, GIF, WebP, BMP, TIFF, ICO or AVIF file. Save it as PNG"
    except Exception as error:  # each decoder has errors of its own
        cause = f"It is damaged ({error}). Save it again"
    raise ToolError(f"Cannot read the image {name}: {cause}.")


def _sendable(picture: "PIL.Image.Image", data: bytes, room: int) -> Image:
    from PIL import ImageOps

    size, kind = _fitting(picture.size, room), "jpeg" if picture.format in ("JPEG", "MPO") else "png"
    plain = picture.format in ("PNG", "JPEG") and picture.mode in ("RGB", "L") and "transparency" not in picture.info
    if kind == "png":  # Pillow forgives a missing end, which a service may not
        plain = plain and data.endswith(_PNG_END) and not getattr(picture, "is_animated", False)
    # EXIF may turn the picture, and may say where it was taken.
    if plain and size == picture.size and len(data) <= _LARGEST_SENT and not picture.getexif():
        picture.load()
        return _image(data, kind, size)
    picture.draft("RGB", size)
    ImageOps.exif_transpose(picture, in_place=True)
    picture = _opaque(picture)
    picture.thumbnail(_fitting(picture.size, room))
    picture.info.clear()
    while len(data := _encoded(picture, kind)) > _LARGEST_SENT:
        if kind == "jpeg":
            picture.thumbnail((picture.width * 3 // 4 + 1, picture.height * 3 // 4 + 1))
        kind = "jpeg"
    return _image(data, kind, picture.size)


def _opaque(picture: "PIL.Image.Image") -> "PIL.Image.Image":
    """Services drop the alpha channel, which leaves black lines on black."""
    import PIL.Image

    if picture.mode.startswith("I;16"):  # converting would clip it to white
        picture = picture.convert("I").point(lambda value: value / 256)
    if not picture.has_transparency_data:
        return picture.convert("RGB")
    picture = picture.convert("RGBA")
    page = PIL.Image.new("RGB", picture.size, "white")
    page.paste(picture, mask=picture)
    return page


def _fitting(size: tuple[int, int], room: int) -> tuple[int, int]:
    width, height = size
    scale = min(1, _LONGEST_SIDE / max(size))
    while Image("", "", *(fitted := (max(1, int(width * scale)), max(1, int(height * scale))))).tokens > room:
        scale *= 0.99
    return fitted


def _encoded(picture: "PIL.Image.Image", kind: str) -> bytes:
    picture.save(buffer := io.BytesIO(), kind, quality=85)
    return buffer.getvalue()


def _image(data: bytes, kind: str, size: tuple[int, int]) -> Image:
    return Image(hashlib.sha256(data).hexdigest(), f"image/{kind}", *size, data)
