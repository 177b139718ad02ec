"""The command for how hard the model reasons."""

import difflib

from sythoria_tui.domain.model import EFFORTS, Effort
from sythoria_tui.domain.records import Mode
from sythoria_tui.domain.text import one_line
from sythoria_tui.features.command import BadForm, Choices, Command, first_word
from sythoria_tui.session.core import Session

_MODES: dict[str, Mode] = {"plan": "plan", "agent": "agent"}
_LEVELS: dict[str, Effort | None] = {**{level: level for level in EFFORTS}, "default": None}


async def _effort(session: Session, text: str) -> None:
    word, rest = first_word(text.lower())
    mode, level = (_MODES[word], rest) if word in _MODES else (session.selection.mode, text.lower())
    if level and level not in _LEVELS:
        close = ["none"] if level == "off" else difflib.get_close_matches(level, _LEVELS, 1)
        step = f"Did you mean {close[0]}?" if close else f"The levels are {', '.join(_LEVELS)}."
        raise BadForm(f"There is no effort {one_line(level, 40)!r}. {step}")
    if level:
        session.selection.set_effort(mode, _LEVELS[level])
        await session.preferences.save_effort(mode, _LEVELS[level])
    plan, agent = (session.selection.of(each).effort or "the model's default" for each in _MODES.values())
    session.notify(
        f"Reasoning effort: {agent}." if plan == agent else f"Reasoning effort: {agent} in Agent, {plan} in Plan."
    )


def _words(_: Session, given: list[str]) -> Choices:
    wants_level = not given or (len(given) == 1 and given[0] in _MODES)
    modes = [] if given else [(mode, "the mode to set it for") for mode in _MODES]
    return [(level, "") for level in _LEVELS if wants_level] + modes


COMMANDS = (
    Command("effort", "[plan|agent] [LEVEL]", "Set how hard the model reasons, and save the choice", _effort, _words),
)
