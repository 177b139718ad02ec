"""Commands for when a turn may end: its goal, and the budget."""

import math

from sythoria_tui.agent.spending import PriceUnknown
from sythoria_tui.domain.text import one_line
from sythoria_tui.session.commands.command import BadForm, Choices, Command, first_word
from sythoria_tui.session.core import Session
from sythoria_tui.session.selection import LOCAL


async def _until(session: Session, command: str) -> None:
    if command.lower() == "off":
        session.goal.clear()
    elif command:
        session.goal.set(command)
    if not session.goal.command:
        session.notify("There is no goal, so a turn ends when the model stops.")
        return
    in_plan = " It is not run in Plan mode." * (session.selection.mode == "plan")
    session.notify(f"A turn now goes on until this succeeds: {one_line(session.goal.command, 300)}{in_plan}")


def _amount(text: str) -> float | None:
    if text.lower() == "off":
        return None
    try:
        amount = float(text.removeprefix("$"))
    except ValueError:
        amount = math.nan
    if not 0 < amount < math.inf:
        raise BadForm(f"A budget is a number above zero, not {one_line(text, 40)!r}.")
    return amount


async def _budget(session: Session, text: str) -> None:
    spending, (kind, rest) = session.spending, first_word(text.lower())
    if kind == "cost":
        if (dollars := _amount(rest)) is not None:
            await _require_price(session)
        spending.limit(dollars, spending.max_tokens)
    elif kind == "tokens":
        if (tokens := _amount(rest)) is not None and not tokens.is_integer():
            raise BadForm(f"A budget of tokens is a whole number, not {one_line(rest, 40)!r}.")
        spending.limit(spending.max_cost, None if tokens is None else int(tokens))
    elif text.lower() == "off":
        spending.limit(None, None)
    elif text:
        raise BadForm(f"There is no budget of {one_line(kind, 40)!r}.")
    left = []
    if spending.max_cost is not None:
        left.append(f"${spending.cost_left:.2f} of ${spending.max_cost:.2f}")
    if spending.max_tokens is not None:
        left.append(f"{spending.tokens_left:,} of {spending.max_tokens:,} tokens")
    session.notify(f"Left of the budget: {' and '.join(left)}." if left else "There is no budget.")


async def _require_price(session: Session) -> None:
    choice = session.selection.current
    if choice.provider == LOCAL:  # without waiting for it to load
        raise PriceUnknown(session.models.label(choice))
    session.spending.require_price(await session.models.ready(choice, lambda *_: None))


def _kinds(_: Session, given: list[str]) -> Choices:
    return [] if given else [("cost", "in US dollars"), ("tokens", "input plus output"), ("off", "no limit")]


COMMANDS = (
    Command("until", "[COMMAND|off]", "Go on until this command succeeds", _until),
    Command("budget", "[cost|tokens N|off]", "Limit all that is spent until you quit", _budget, _kinds),
)
