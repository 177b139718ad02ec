"""The command that shows and sets the budget."""

import math

from sythoria_tui.agent.spending import PriceUnknown
from sythoria_tui.domain.model import LOCAL
from sythoria_tui.domain.text import one_line
from sythoria_tui.features.budget.plugin import Budget
from sythoria_tui.features.command import BadForm, Choices, Command, Host, first_word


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


async def _budget(session: Host, text: str) -> None:
    spending, (kind, rest) = session.services.spending, first_word(text.lower())
    if kind == "cost":
        if (dollars := _amount(rest)) is not None:
            await _require_price(session)
        await session.plugin(Budget).limit(dollars, None, kind)
    elif kind == "tokens":
        if (tokens := _amount(rest)) is not None and not tokens.is_integer():
            raise BadForm(f"A budget of tokens is a whole number, not {one_line(rest, 40)!r}.")
        await session.plugin(Budget).limit(None, None if tokens is None else int(tokens), kind)
    elif text.lower() == "off":
        await session.plugin(Budget).limit(None, None, "cost", "tokens")
    elif text:
        raise BadForm(f"There is no budget of {one_line(kind, 40)!r}.")
    await session.plugin(Budget).sync(saving=False)
    left = []
    if spending.max_cost is not None:
        left.append(f"${spending.cost_left:.2f} of ${spending.max_cost:.2f}")
    if spending.max_tokens is not None:
        left.append(f"{spending.tokens_left:,} of {spending.max_tokens:,} tokens")
    session.notify(f"Left of the budget: {' and '.join(left)}." if left else "There is no budget.")


async def _require_price(session: Host) -> None:
    choice = session.chat.selection.current
    if choice.provider == LOCAL:  # without waiting for it to load
        raise PriceUnknown(session.services.models.label(choice))
    session.services.spending.require_price(await session.services.models.ready(choice, lambda *_: None))


def _kinds(_: Host, given: list[str]) -> Choices:
    return [] if given else [("cost", "in US dollars"), ("tokens", "input plus output"), ("off", "no limit")]


COMMANDS = (Command("budget", "[cost|tokens N|off]", "Limit what is spent from now on", _budget, _kinds),)
