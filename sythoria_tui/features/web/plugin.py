"""web_fetch: a page as Markdown."""

import asyncio
import importlib
from typing import ClassVar

from sythoria_tui.agent.agent import Agent
from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.domain.tools import Arguments, Preview, Scope, Tool, ToolContext, ToolOutput


class FetchArguments(Arguments, frozen=True):
    ALIASES: ClassVar = {"uri": "url", "link": "url"}

    url: str

    def grant_scope(self) -> Scope:
        from sythoria_tui.tools.web.addresses import host_and_port, parse_url

        return Scope("host", host_and_port(parse_url(self.url)))


async def _preview(arguments: FetchArguments, _: ToolContext) -> Preview:
    return Preview(f"Fetch a page from {arguments.grant_scope().subject}", detail=arguments.url.strip())


async def _fetch(arguments: FetchArguments, context: ToolContext) -> ToolOutput:
    await asyncio.to_thread(importlib.import_module, "sythoria_tui.tools.web.reading")
    from sythoria_tui.tools.web.addresses import parse_url
    from sythoria_tui.tools.web.download import Downloader
    from sythoria_tui.tools.web.reading import output_of

    return await output_of(await Downloader().get(parse_url(arguments.url)), context)


WEB_FETCH = Tool(
    "web_fetch", "Fetch a web page as Markdown.", FetchArguments, "read", _fetch, _preview, optional=True, asks=True
)


class Web(Plugin):
    def tools(self, agent: Agent) -> list[Tool]:
        return [WEB_FETCH]


PLUGINS = (Web,)
