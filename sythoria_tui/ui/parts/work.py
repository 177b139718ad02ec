"""Background work that belongs to a widget."""

from collections.abc import Awaitable, Callable
from functools import partial

from textual.dom import DOMNode


def start_work(
    node: DOMNode, function: Callable[..., Awaitable[None]], *arguments: object, alone: bool = False
) -> None:
    """It ends with the node. With `alone`, it replaces the node's work in progress."""

    async def work() -> None:
        try:
            await function(*arguments)
        except Exception:
            # A closed screen's widgets go one by one, and work that touches one of the first must not end the app.
            if any(each in node.app.screen_stack for each in node.ancestors_with_self):
                raise

    node.run_worker(work, exclusive=alone, description=function.__name__)  # type: ignore[arg-type]


restart_work = partial(start_work, alone=True)
