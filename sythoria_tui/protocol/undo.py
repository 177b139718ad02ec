"""What the app asks before an undo, so that the user can leave files out."""

from typing import Literal

from msgspec import Struct

from sythoria_tui.protocol.requests import Request


class Undoable(Struct, frozen=True):
    path: str
    by: Literal["edit", "command", "late"]  # a file tool; commands alone; anyone, after the turn, beside its command
    effect: str = ""  # of an undo, where it is more than a change of content


class WhatGoesBack(Request[list[Undoable]], frozen=True):
    back: int = 0  # to before the Nth last turn; 0 for an undo


class GoBack(Request[None], frozen=True):
    """As :undo or :rewind."""

    back: int = 0
    with_chat: bool = False
    but: tuple[str, ...] = ()  # these files stay as they are
    also: tuple[str, ...] = ()  # these late changes go too
