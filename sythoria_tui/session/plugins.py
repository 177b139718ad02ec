"""The setup's plug-ins, in the order that they rely on."""

from sythoria_tui.agent.plugin import Plugin
from sythoria_tui.agent.run import Run
from sythoria_tui.domain.tools import Tool
from sythoria_tui.features.agents.plugin import Agents
from sythoria_tui.features.checkpoints.plugin import Checkpoints
from sythoria_tui.features.folders.plugin import AddedFolders, FolderInstructions
from sythoria_tui.features.hooks.plugin import Hooks
from sythoria_tui.features.questions.plugin import Questions
from sythoria_tui.features.rules.plugin import Rules
from sythoria_tui.features.skills.plugin import Skills
from sythoria_tui.features.todo.plugin import TodoList
from sythoria_tui.features.trust.plugin import Loading
from sythoria_tui.tools.web.tool import WEB_FETCH


class _Web(Plugin):
    def tools(self, run: Run) -> list[Tool]:
        return [WEB_FETCH]


def setup_plugins(chat: Run, checkpoints: Checkpoints) -> list[Plugin]:
    """They go before consent. Hooks may refuse a message before a command is expanded."""
    return [
        Loading(chat),
        AddedFolders(),
        Hooks(chat, checkpoints),
        Rules(),
        Skills(chat, checkpoints),
        Agents(chat),
        FolderInstructions(),
        TodoList(chat),
        Questions(),
        _Web(),
    ]
