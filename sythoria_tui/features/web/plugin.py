"""Offers the tool."""

from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.agent.run import Run
from sythoria_tui.domain.tools import Tool
from sythoria_tui.tools.web.tool import WEB_FETCH


class Web(Plugin):
    def tools(self, run: Run) -> list[Tool]:
        return [WEB_FETCH]


PLUGINS = (Web,)
