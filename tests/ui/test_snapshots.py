"""The main screens as text. UPDATE_SNAPSHOTS=1 saves them anew."""

import os
import re
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from sythoria_tui.ui.screens.dialogs import Dialog
from tests.ui.scenes import visit, visit_review

FOLDER = Path(__file__).with_name("snapshots")
# Times depend on the machine, and counts of tokens on the project's path. Their widths would move the layout too.
FIXED = {
    "duration": ("1s", "domain.card ui.panes.activity ui.panes.tasks"),
    "age": ("just now", "ui.screens.rewind ui.screens.sessions"),
    "compact_number": ("9.9k", "domain.card domain.entries ui.panes.status ui.panes.tasks ui.screens.inspector"),
}
VARYING = {
    r"\b[bcdfghjkmnpqrstvwx2-9]{6}(?:\w\w)?\b": "id",
    r"[⠀-⣿]": "*",
    r"\b\d{3},\d{3}\b": "many",
    r"^.*(?:system prompt|▓▒|░).*$": "the budget",
}


def steady(user):
    screen = user.screen()
    if isinstance(dialog := user.app.screen, Dialog):  # what lies behind it is drawn only for a real terminal
        box = dialog.box.region
        screen = "\n".join(row[box.x : box.right] for row in screen.split("\n")[box.y : box.bottom])
    for pattern, name in VARYING.items():
        screen = re.sub(pattern, lambda found, name=name: name.rjust(len(found[0])), screen, flags=re.MULTILINE)
    return re.sub(r" +(?=the budget)", "", screen).replace("━", "─") + "\n"


async def test_the_main_screens_look_as_they_did(tmp_path, monkeypatch):
    for function, (text, modules) in FIXED.items():
        for module in modules.split():
            monkeypatch.setattr(import_module(f"sythoria_tui.{module}"), function, lambda _, text=text: text)

    async def compare(name, user):
        path = FOLDER / f"{name}.txt"
        if os.environ.get("UPDATE_SNAPSHOTS"):
            await user.pilot.pause(1)
            path.write_text(steady(user), encoding="utf-8")
        expected = path.read_text(encoding="utf-8")
        with suppress(AssertionError):  # the comparison below shows the difference
            await user.until(lambda: steady(user) == expected)
        assert steady(user) == expected

    await visit(tmp_path, compare)
    await visit_review(tmp_path, compare)
