"""The life of the process: it serves until the client goes away or a signal comes."""

import asyncio
import signal
import sys
from typing import cast

import acp
from acp.agent.connection import AgentSideConnection

from sythoria_tui.acp.agent import Agent, Engines
from sythoria_tui.acp.wire import Wire
from sythoria_tui.domain.waiting import stop


def serve(engines: Engines) -> int:
    if sys.stdin.isatty():
        print("sythoria: waiting for an editor's messages on stdin. Ctrl+D quits.", file=sys.stderr)
    return asyncio.run(_serve(engines))


async def _serve(engines: Engines) -> int:
    code = 0

    def end(with_code: int = 0) -> None:
        nonlocal code
        code = with_code
        listening.cancel()

    wire = Wire(unheard=end)
    agent = Agent(wire, engines)
    connection = AgentSideConnection(cast(acp.Agent, agent), wire, listening=False)
    listening = asyncio.create_task(connection.listen())
    if sys.platform != "win32":
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, end, 128 + number)
    try:
        await asyncio.wait([listening])
    finally:
        await stop(listening)
        await agent.close_all()
        await wire.finish_answers()
        await connection.close()
        await agent.close_all()  # those that were still opening
    return code
