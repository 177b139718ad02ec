"""Image files as people have them, and the ways of naming one in a message."""

import io
import os
import random
import struct
import subprocess
import sys
import zlib
from dataclasses import replace

import PIL.Image
import pytest

from sythoria_tui.domain.errors import ToolError
from sythoria_tui.workspace.attaching.attachments import attach
from sythoria_tui.workspace.files.images import prepare_image, read_image
from tests.support.pictures import opened, picture
from tests.support.toolbox import Toolbox

SHOT = "Screen Shot (1) at 9.41\u202fAM.png"


@pytest.fixture
def box(tmp_path):
    return Toolbox(tmp_path / "project")


def claiming(width, height):
    """A PNG whose header alone is that large."""
    data = picture()
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize("kind", ["png", "jpeg"])
def test_a_full_hd_screenshot_is_sent_as_it_is(box, kind):
    image = prepare_image(data := picture((1920, 1080), kind), "shot", box.context)
    assert (image.data, image.media_type, image.tokens) == (data, f"image/{kind}", 69 * 39)


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("gif", "RGB"), ("webp", "RGBA"), ("bmp", "RGB"), ("tiff", "CMYK"), ("jpeg", "CMYK"), ("png", "P"), ("png", "1")],
)
def test_other_forms_become_png_or_jpeg(box, kind, mode):
    image = prepare_image(picture(kind=kind, mode=mode), "shot", box.context)
    sent = opened(image.data)
    assert (sent.get_format_mimetype(), sent.mode, sent.size) == (image.media_type, "RGB", (64, 48))
    assert sent.format == ("JPEG" if kind == "jpeg" else "PNG")


@pytest.mark.parametrize(
    ("mode", "colour", "seen"), [("RGBA", (0, 0, 0, 0), (255, 255, 255)), ("I;16", 0x8000, (128, 128, 128))]
)
def test_transparent_and_deep_pixels_look_as_they_do_on_a_page(box, mode, colour, seen):
    image = prepare_image(picture(mode=mode, colour=colour), "shot", box.context)
    assert opened(image.data).getpixel((0, 0)) == seen


@pytest.mark.parametrize("kind", ["png", "gif", "webp"])
def test_an_animation_gives_its_first_frame(box, kind):
    data = picture(kind=kind, save_all=True, append_images=[opened(picture(colour="blue"))])
    sent = opened(prepare_image(data, "clip", box.context).data)
    assert sent.n_frames == 1 and sent.getpixel((0, 0))[0] > 250


def test_a_png_without_its_end_is_written_anew(box):
    assert prepare_image(picture()[:-12], "shot", box.context).data.endswith(picture()[-12:])


def test_a_photo_is_turned_upright_and_loses_its_exif(box):
    exif = PIL.Image.Exif()
    exif.update({0x0112: 6, 0x010F: "Camera maker"})
    image = prepare_image(picture(kind="jpeg", exif=exif), "photo", box.context)
    assert (image.width, image.height) == opened(image.data).size == (48, 64)
    assert b"Camera maker" not in image.data


@pytest.mark.parametrize(
    ("size", "window", "most"), [((3840, 2160), 200_000, 2700), ((9000, 3), 200_000, 256), ((1920, 1080), 4096, 1024)]
)
def test_a_large_image_is_scaled_to_suit_the_window(box, size, window, most):
    image = prepare_image(picture(size, "jpeg"), "shot", replace(box.context, result_tokens=window // 10))
    assert (image.width, image.height) == opened(image.data).size
    assert 0.9 * most < image.tokens <= most and image.width <= 2000
    assert abs(image.height - image.width * size[1] / size[0]) <= 1


def test_a_png_that_is_too_heavy_becomes_a_jpeg(box):
    PIL.Image.frombytes("RGB", (700, 700), random.Random(1).randbytes(3 * 700**2)).save(buffer := io.BytesIO(), "png")
    image = prepare_image(buffer.getvalue(), "noise", box.context)
    assert (image.media_type, image.width) == ("image/jpeg", 700) and len(image.data) <= 1 << 20


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "damaged, or not a PNG"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a PNG"),
        (picture((400, 400))[:200], "damaged"),
        (claiming(9000, 9000), "64 million pixels"),
        (claiming(12_000, 12_000), "64 million pixels"),
        (claiming(60_000, 60_000), "64 million pixels"),
    ],
    ids=["empty", "postscript", "cut", "large", "larger", "huge"],
)
def test_a_bad_image_is_refused_with_its_cause_and_nothing_else(box, recwarn, data, cause):
    with pytest.raises(ToolError, match=f"shot.png: .*{cause}"):
        prepare_image(data, "shot.png", box.context)
    assert not recwarn


def test_a_huge_file_is_refused_unread(box):
    os.truncate(path := box.put("shot.png"), 1 << 32)
    with pytest.raises(ToolError, match="32 MiB"):
        read_image(path, "shot.png", box.context)


@pytest.mark.parametrize(
    "form",
    [
        'What is wrong in @"{path}"?',
        "What is wrong in {path} here?",
        "'{path}' Compare it with /etc and ./src.",
        'Look: "{path}".',
        "See /tmp first, then {escaped} please",
        "{uri}\r\nWhat is this?",
        "请看{path}的内容",
        '{path} and again @"{path}"',
    ],
)
async def test_an_image_is_attached_however_its_path_was_pasted(box, tmp_path, form):
    (path := tmp_path / SHOT).write_bytes(picture())
    escaped = "".join(f"\\{letter}" if letter in " ()" else letter for letter in str(path))
    attached = await attach(form.format(path=path, escaped=escaped, uri=path.as_uri()), box.context)
    assert [(file.text, file.image.data) for file in attached.attachments] == [("[image, 64×48]", picture())]
    assert (attached.problems, box.context.attached, box.context.seen) == ((), {path}, {})


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("img/a.PNG", 1),
        ("Compare ./img/a.PNG with ./img/b.jpg.", 2),
        ("@img/", 2),
        ("Delete img/b.jpg and rename it to ./new.png", 0),
        ("Run `open ./img/b.jpg`\n```\n./img/b.jpg\n```", 0),
        ("https://example.com/img/b.jpg ./img/b.jpg.bak ./folder.png", 0),
    ],
)
async def test_an_image_that_is_only_spoken_of_stays_text(box, text, count):
    for name in ("img/a.PNG", "img/b.jpg", "folder.png/c.png"):
        box.put(name, picture())
    attached = await attach(text, box.context)
    assert (len(attached.attachments), attached.problems) == (count, ())


def test_pillow_is_imported_only_for_an_image():
    code = "import sys, sythoria_tui.session.controller; print('PIL' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
