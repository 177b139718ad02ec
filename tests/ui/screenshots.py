"""Makes the pictures in screenshots/ again, from the real app: python -m tests.ui.screenshots"""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from tests.support.app_driver import SMALL, WIDE
from tests.ui.scenes import visit, visit_board, visit_review

FOLDER = Path(__file__).parents[2] / "screenshots"

EACH_WAY = ("chat", "consent", "review", "team")  # at both sizes and in both themes

RULE = re.compile(r'(<text [^>]*?) x="([\d.]+)"( y="[\d.]+") textLength="[\d.]+"([^>]*)>([─-▟]{11,})</text>')
CELL = 12.2  # pixels


async def save_scene(name, user):
    if name in EACH_WAY:
        await save_each_way(name, user)
    elif name != "welcome":
        await user.pilot.pause(0.5)
        save(name, user)


async def save_each_way(name, user):
    for size, suffix in ((SMALL, "-80x24"), (WIDE, "")):
        await user.pilot.resize_terminal(*size)
        for theme, ending in (("light", "-light"), ("dark", "")):
            user.app.theme = theme
            await user.pilot.pause(0.5)
            save(name + suffix + ending, user)


def save(name, user):
    picture = user.app.export_screenshot(title="sythoria", simplify=True)
    # The export loads its font from another host. These use the reader's own.
    picture = re.sub(r"@font-face \{.*?\}\s*|<!--.*?-->", "", picture, flags=re.DOTALL)
    picture = picture.replace("Fira Code, monospace", '"DejaVu Sans Mono", Menlo, Consolas, monospace')
    # For viewers that ignore textLength and white-space: these fonts then fill a cell exactly, and spaces stay.
    picture = picture.replace("font-size: 20px", "font-size: 20.26px").replace("<text ", '<text xml:space="preserve" ')
    picture = RULE.sub(in_pieces, picture)
    (FOLDER / f"{name}.svg").write_text(picture, encoding="utf-8")
    print(f"screenshots/{name}.svg")


def in_pieces(rule):
    """A viewer that rounds each character's width would end a long line short of its corner."""
    start, x, y, rest, text = rule.groups()
    pieces = ((float(x) + at * CELL, text[at : at + 10]) for at in range(0, len(text), 10))
    return "".join(
        f'{start} x="{left:.1f}"{y} textLength="{len(piece) * CELL:.1f}"{rest}>{piece}</text>' for left, piece in pieces
    )


def main():
    for old in FOLDER.glob("*.svg"):
        old.unlink()
    with tempfile.TemporaryDirectory() as folder:
        for name in [name for name in os.environ if name.startswith(("XDG_", "SYTHORIA_", "NO_COLOR"))]:
            del os.environ[name]
        os.environ |= {"HOME": folder, "SYTHORIA_DISCOVERY": "off"}
        asyncio.run(visit(Path(folder), save_scene))
        asyncio.run(visit_review(Path(folder), save_scene))
        asyncio.run(visit_board(Path(folder), save_scene))


if __name__ == "__main__":
    main()
