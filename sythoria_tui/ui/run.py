"""The app as a process: from the first paint to the last line."""

import asyncio
import gc
import signal
import sys
from contextlib import suppress

from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.text import printable
from sythoria_tui.ui.app import Launch, SythoriaApp


def run(launch: Launch) -> int:
    """Runs the app until the user quits, and gives the exit code."""
    gc.disable()  # the app turns it on again once it is up
    gc.set_threshold(10_000)  # at the default of 700, imports and streams keep walking objects that stay
    sys.setswitchinterval(0.001)  # a thread writes to the terminal, and an echo waits for its turn
    app = SythoriaApp(launch)
    asyncio.run(_run_until_signalled(app))
    if failure := app.failure:
        print(f"sythoria: {printable(str(failure))}", file=sys.stderr)
        return 2 if isinstance(failure, UsageError) else 1
    if app.link.is_open and app.main.chat.has_entries:
        with suppress(OSError):  # the terminal has gone
            lead = "The job goes on. To come back to it" if app.link.left_working else "To resume this conversation"
            print(f"{lead}: sythoria --resume {app.link.state.conversation}", flush=True)
    if app.unsaved_draft:
        with suppress(OSError):
            print(f"This draft could not be saved:\n{printable(app.unsaved_draft)}", flush=True)
    return app.return_code or 0


async def _run_until_signalled(app: SythoriaApp) -> None:
    if sys.platform != "win32":
        from sythoria_tui.ui.terminal.driver import TerminalDriver
        from sythoria_tui.ui.terminal.lending import Lender

        app.driver_class = TerminalDriver
        app.link.offer_terminal = Lender(app).offer
        for number in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, app.exit, None, 128 + number)
    await app.run_async()
